"""One shard's header, checked against its file."""

import json
from typing import Any, NamedTuple

from feedline.core.errors import DataError, explain_error
from feedline.formats.records.mindrecord.fields import Field
from feedline.io.files import File

LARGEST_HEADER = 2**27
LARGEST_PAGE = 2**28
MOST_SHARDS = 1000
PREFIX = 8


class Extent(NamedTuple):
    start: int
    end: int


class Group(NamedTuple):
    rows: int
    raw: Extent
    blob: Extent


def shard_names(name: str, count: int) -> list[str]:
    return [name] if count == 1 else [f"{name}{number:0{len(str(count - 1))}}" for number in range(count)]


def _number(entry: Any, key: str, highest: int = 2**40) -> int:
    if type(value := entry[key]) is not int or not 0 <= value <= highest:
        raise ValueError(f"its {key!r} is {value!r:.40}, not a number from 0 to {highest:,}")
    return value


def _header_text(file: File) -> bytes:
    head = file.read(0, 2**14)
    length = int.from_bytes(head[:PREFIX], "little")
    if head.startswith(b"SQLite format"):
        raise DataError(f"{file} is the index of a MindRecord file; name that file, without .db.")
    if head[PREFIX : PREFIX + 1] != b"{":
        raise DataError(f"{file}, byte 0: it starts with {head[:12]!r}, so it is not MindRecord, or it is encrypted.")
    if length > min(LARGEST_HEADER, file.size - PREFIX):
        room = f"the limit is {LARGEST_HEADER:,}" if length > LARGEST_HEADER else f"the file has {file.size:,}"
        raise DataError(f"{file}, byte 0: its header claims {length:,} bytes, and {room}.")
    return head[PREFIX : PREFIX + length] if PREFIX + length <= len(head) else file.read(PREFIX, length)


class Shard:
    def __init__(self, file: File) -> None:
        self.file = file
        text = _header_text(file)
        try:
            self._parse(json.loads(text))
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else explain_error(error)
            at = PREFIX + getattr(error, "pos", getattr(error, "start", 0))
            raise DataError(f"{file}, byte {at:,}: its header is damaged: {cause}.") from None
        if (end := max((max(group.raw.end, group.blob.end) for group in self.groups), default=0)) > file.size:
            raise DataError(f"{file}, byte {file.size:,}: the file ends here, but its rows go on to byte {end:,}.")
        self.rows = sum(group.rows for group in self.groups)

    def _parse(self, header: Any) -> None:
        if header["version"] not in ("2.0", "3.0"):
            raise ValueError(f"its version is {header['version']!r:.20}, and only 2.0 and 3.0 are known")
        self.compressed = header["version"] == "3.0"
        self.header_size = _number(header, "header_size", LARGEST_HEADER)
        self.page_size = _number(header, "page_size", LARGEST_PAGE)
        self.siblings: list[str] = [name.replace("\\", "/").rpartition("/")[2] for name in header["shard_addresses"]]
        self.number = _number(header, "shard_id", len(self.siblings) - 1)
        schema = header["schema"][0]
        self.fields = {name: Field.parse(name, entry) for name, entry in sorted(schema["schema"].items())}
        self.blob_fields: list[str] = list(schema["blob_fields"] or [])
        if not self.fields or sorted(self.blob_fields) != [name for name, field in self.fields.items() if field.blob]:
            raise ValueError("its 'blob_fields' are not those of its schema")
        self.description = schema.get("desc") or ""
        self.index_fields = header.get("index_fields") or []
        self.groups = self._groups(header["page"] or [])

    def _extent(self, page: Any) -> Extent:
        start = self.header_size + _number(page, "page_id") * self.page_size
        return Extent(start, start + _number(page, "page_size", self.page_size))

    def _groups(self, pages: list[Any]) -> list[Group]:
        raw, blobs = {}, []
        for page in pages:
            if page["page_type"] == "BLOB_DATA":
                blobs.append(page)
                continue
            if page["page_type"] != "RAW_DATA":
                raise ValueError(f"a page has the unknown type {page['page_type']!r:.20}")
            start, end = self._extent(page)
            held = [(start + _number(entry, "offset"), _number(entry, "id")) for entry in page["row_group_ids"] or []]
            for begin, number in sorted(held, reverse=True):
                raw[number], end = Extent(begin, end), begin
        groups, done = [], 0
        for page in sorted(blobs, key=lambda page: _number(page, "page_type_id")):
            number, rows = page["page_type_id"], _number(page, "end_row_id") - _number(page, "start_row_id")
            blob = self._extent(page)
            if rows == 0 and blob.start == blob.end:
                continue
            fits = number in raw and all(0 < rows * PREFIX <= end - start for start, end in (raw[number], blob))
            if not fits or page["start_row_id"] != done:
                raise ValueError(f"the rows of group {number} do not fit its pages")
            groups.append(Group(rows, raw.pop(number), blob))
            done += rows
        if lost := [number for number, (start, end) in raw.items() if start != end]:
            raise ValueError(f"group {lost[0]} has no blob page")
        return groups
