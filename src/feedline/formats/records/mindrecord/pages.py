"""Rows into the pages of MindRecord 3.0, with the index files that MindSpore insists on."""

import contextlib
import json
import os
import sqlite3
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from feedline.formats.records.mindrecord.fields import Field, join_blob, pack_integers
from feedline.formats.records.mindrecord.shard import PREFIX

SMALLEST_PAGE = 2**15
MOST_INDEXED = 64
_PLACES = (
    *("ROW_ID", "PAGE_ID_RAW", "PAGE_OFFSET_RAW", "PAGE_OFFSET_RAW_END"),
    *("ROW_GROUP_ID", "PAGE_ID_BLOB", "PAGE_OFFSET_BLOB", "PAGE_OFFSET_BLOB_END"),
)
_SQL_TYPES = {"int32": "INTEGER", "int64": "INTEGER", "float32": "NUMERIC", "float64": "NUMERIC", "string": "TEXT"}


class Record(NamedTuple):
    number: int
    raw: bytes
    blob: bytes
    indexed: list[Any]

    @property
    def size(self) -> int:
        return PREFIX + max(len(self.raw), len(self.blob))


def encode(
    number: int, values: Iterable[tuple[Field, Any]], indexed: Sequence[Field], pack: Callable[[Any], bytes]
) -> Record:
    """The values fit their fields, and come in the order of their names. `pack` is MessagePack's."""
    blobs = []
    scalars: dict[str, Any] = {}
    for field, value in values:
        if field.type == "bytes":
            blobs.append(value)
        elif field.type == "string":
            scalars[field.name] = str(value)
        elif field.shape is None:
            scalars[field.name] = int(value) if "int" in field.type else float(value)
        elif "int" in field.type:
            blobs.append(pack_integers(value))
        else:
            blobs.append(value.astype(np.dtype(field.type).newbyteorder("<"), copy=False).tobytes())
    return Record(number, pack(scalars or {"id": 0}), join_blob(blobs), [scalars[field.name] for field in indexed])


def indexable(fields: Iterable[Field]) -> list[Field]:
    """MindSpore looks classes up in the index. Its SQL ignores case, and quotes no names."""
    usable = {f.name.lower(): f for f in fields if not f.blob and f.name[0].isalpha() and f.name.lower() != "inc"}
    return sorted(usable.values(), key=lambda field: field.name)[:MOST_INDEXED]


def schema_entry(fields: Mapping[str, Field], description: str = "") -> dict[str, Any]:
    blobs = [name for name, field in fields.items() if field.blob]
    return {"blob_fields": blobs, "desc": description, "schema": {name: f.entry() for name, f in fields.items()}}


class _Pages:
    """Writes one shard's rows. Blobs go straight to their page, and a group's scalars follow when that is full."""

    def __init__(self, file: BinaryIO, index: sqlite3.Connection, header_size: int, page_size: int) -> None:
        self._file, self._index, self._header_size, self._page_size = file, index, header_size, page_size
        self.entries: list[dict[str, Any]] = []
        self._blob: dict[str, Any] | None = None
        self._raw: dict[str, Any] | None = None
        self._scalars = bytearray()
        self._places: list[tuple[int, int, int, int, list[Any]]] = []
        self._rows = 0

    def _new_page(self, kind: str) -> dict[str, Any]:
        number = sum(entry["page_type"] == kind for entry in self.entries)
        page = {"page_id": len(self.entries), "page_type": kind, "page_type_id": number, "page_size": 0}
        self.entries.append(page | {"start_row_id": 0, "end_row_id": 0, "row_group_ids": []})
        return self.entries[-1]

    def _seek_end(self, page: dict[str, Any]) -> None:
        self._file.seek(self._header_size + page["page_id"] * self._page_size + page["page_size"])

    def add(self, record: Record) -> None:
        raw, blob = PREFIX + len(record.raw), PREFIX + len(record.blob)
        if self._blob and max(self._blob["page_size"] + blob, len(self._scalars) + raw) > self._page_size:
            self.end_group()
        if self._blob is None:
            self._blob = self._new_page("BLOB_DATA")
            self._blob.update(start_row_id=self._rows, row_group_ids=[{"id": 0, "offset": 0}])
            self._seek_end(self._blob)
        used = self._blob["page_size"]
        self._places.append((len(self._scalars), len(self._scalars) + raw, used, used + blob, record.indexed))
        self._file.writelines([struct.pack("<Q", len(record.blob)), record.blob])
        self._scalars += struct.pack("<Q", len(record.raw)) + record.raw
        self._rows += 1
        self._blob.update(page_size=used + blob, end_row_id=self._rows)

    def end_group(self) -> None:
        if (blob := self._blob) is None:
            return
        if self._raw is None or self._raw["page_size"] + len(self._scalars) > self._page_size:
            self._raw = self._new_page("RAW_DATA")
        raw, base, group = self._raw, self._raw["page_size"], blob["page_type_id"]
        self._seek_end(raw)
        self._file.write(self._scalars)
        raw["row_group_ids"].append({"id": group, "offset": base})
        raw["page_size"] += len(self._scalars)
        rows = (
            (row, raw["page_id"], base + start, base + end, group, blob["page_id"], *rest, *indexed)
            for row, (start, end, *rest, indexed) in enumerate(self._places, blob["start_row_id"])
        )
        marks = ["?"] * len(_PLACES) + ["0, ?"] * len(self._places[0][-1])
        self._index.executemany(f"INSERT INTO INDEXES VALUES ({', '.join(marks)})", rows)
        self._blob, self._scalars, self._places = None, bytearray(), []


@contextlib.contextmanager
def _index(path: str, fields: Sequence[Field]) -> Iterator[sqlite3.Connection]:
    columns = [f"{name} INT NOT NULL" for name in _PLACES]
    columns += [f'INC_{n} INT, "{field.name}_0" {_SQL_TYPES[field.type]}' for n, field in enumerate(fields)]
    key = ", ".join(["ROW_ID", *(f"INC_{number}" for number in range(len(fields)))])
    with contextlib.closing(sqlite3.connect(f"{path}.db")) as index, index:
        index.execute("PRAGMA journal_mode = OFF")
        index.execute("PRAGMA synchronous = OFF")
        index.execute(f"CREATE TABLE INDEXES({', '.join(columns)}, PRIMARY KEY({key}))")
        index.execute("CREATE TABLE SHARD_NAME(NAME TEXT NOT NULL)")
        index.execute("INSERT INTO SHARD_NAME VALUES (?)", [os.path.basename(path)])
        yield index


class Layout(NamedTuple):
    """What the shards of a dataset share."""

    header_size: int
    page_size: int
    indexed: Sequence[Field]

    def write_rows(self, path: str, records: Iterable[Record]) -> list[dict[str, Any]]:
        """Makes a shard without its header, and its index. Returns the header's entries for the pages."""
        with open(path, "xb") as file, _index(path, self.indexed) as index:
            pages = _Pages(file, index, self.header_size, self.page_size)
            for record in records:
                if record.size > self.page_size:
                    cause = f"row {record.number:,} has {record.size:,} bytes, and a page holds {self.page_size:,}"
                    raise ValueError(f"{cause}; put a large row first, or save to another file_type")
                pages.add(record)
            pages.end_group()
        return pages.entries

    def write_headers(self, paths: Sequence[str], shards: Sequence[list[dict[str, Any]]], schema: Any) -> None:
        names = list(map(os.path.basename, paths))
        header = {"version": "3.0", "header_size": self.header_size, "page_size": self.page_size, "compression_size": 0}
        header |= {"schema": [schema], "shard_addresses": names, "statistics": None}
        header["index_fields"] = [{"index_field": field.name, "schema_id": 0} for field in self.indexed] or None
        for number, (path, entries) in enumerate(zip(paths, shards, strict=True)):
            own = {"shard_id": number, "page": [entry | {"shard_id": number} for entry in entries] or None}
            text = json.dumps(header | own, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
            if PREFIX + len(text) > self.header_size:
                raise ValueError(f"{names[number]} has more pages than its header can list; raise num_files")
            with open(path, "r+b") as file:
                file.write(struct.pack("<Q", len(text)) + text)
