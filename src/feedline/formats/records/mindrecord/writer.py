"""MindRecord 3.0, with the index files that MindSpore insists on."""

import contextlib
import itertools
import json
import os
import re
import sqlite3
import struct
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from feedline.core.errors import DataError, require
from feedline.formats.records.mindrecord.fields import Field, join_blob, pack_integers
from feedline.formats.records.mindrecord.shard import LARGEST_PAGE, MOST_SHARDS, PREFIX, Shard, shard_names
from feedline.formats.writer import Counts, Row, Unfit, Writer, is_numeric, kind_of, plain
from feedline.io.files import find_file

_USUAL_PAGE = 2**25
_SMALLEST_PAGE = 2**15
_USUAL_HEADER = 2**22
_MOST_INDEXED = 64
_PLACES = (
    *("ROW_ID", "PAGE_ID_RAW", "PAGE_OFFSET_RAW", "PAGE_OFFSET_RAW_END"),
    *("ROW_GROUP_ID", "PAGE_ID_BLOB", "PAGE_OFFSET_BLOB", "PAGE_OFFSET_BLOB_END"),
)


class _Record(NamedTuple):
    number: int
    raw: bytes
    blob: bytes
    indexed: list[int]

    @property
    def size(self) -> int:
        return PREFIX + max(len(self.raw), len(self.blob))


def _field(name: str, row: int, value: Any) -> Field:
    """The narrowest field that holds the value."""
    if isinstance(value, str | bytes):
        return Field(name, "string" if isinstance(value, str) else "bytes")
    if not is_numeric(value):
        raise Unfit(name, row, f"is {kind_of(value)}, and MindRecord holds a text, bytes, or numbers of up to 64 bits")
    kinds = ("float32", "float64") if value.dtype.kind == "f" else ("int32", "int64")
    return Field(name, kinds[not np.can_cast(value.dtype, kinds[0])], value.shape or None)


class _Encoder:
    """The first row decides the types. A side becomes -1 once it has varied, which the rows before do not mind."""

    def __init__(self, columns: Sequence[str], first: Row) -> None:
        self._columns = columns
        self._pack = require("msgpack", "formats", "MindRecord").packb
        self.fields = {name: _field(name, 0, plain(value)) for name, value in sorted(zip(columns, first, strict=True))}
        # MindSpore looks classes up in the index. Its SQL ignores case, and quotes no names.
        integers = [name for name, field in self.fields.items() if "int" in field.type and not field.blob]
        usable = {name.lower(): name for name in integers if name[0].isalpha() and name.lower() != "inc"}
        self.indexed = sorted(usable.values())[:_MOST_INDEXED]

    def __call__(self, number: int, row: Row) -> _Record:
        values, blobs = dict(zip(self._columns, row, strict=True)), []
        scalars: dict[str, Any] = {}
        for name in self.fields:
            field = self._fit(name, number, value := plain(values[name]))
            if field.type == "bytes":
                blobs.append(value)
            elif field.type == "string":
                scalars[name] = str(value)
            elif field.shape is None:
                scalars[name] = int(value) if "int" in field.type else float(value)
            elif "int" in field.type:
                blobs.append(pack_integers(value))
            else:
                blobs.append(value.astype(np.dtype(field.type).newbyteorder("<"), copy=False).tobytes())
        return _Record(number, self._pack(scalars or {"id": 0}), join_blob(blobs), [scalars[n] for n in self.indexed])

    def _fit(self, name: str, row: int, value: Any) -> Field:
        field, found = self.fields[name], _field(name, row, value)
        if found == field and 0 not in (found.shape or ()):
            return field
        both_numbers = field.spec.dtype is not None and found.spec.dtype is not None
        if not both_numbers or len(found.shape or ()) != len(field.shape or ()) or not _holds(field.type, value):
            first = f"{field.type}{'' if field.shape is None else list(field.shape)}"
            raise Unfit(name, row, f"is {kind_of(value)}, but earlier rows made it {first}; give it one type")
        if field.shape is not None:
            shape = tuple(a if a == b != 0 else -1 for a, b in zip(field.shape, value.shape, strict=True))
            if shape.count(-1) > 1:
                cause = f"has the shape {value.shape} after {field.shape}, and MindRecord lets only one side vary"
                raise Unfit(name, row, f"{cause}; resize it, keep it encoded, or save to Parquet")
            self.fields[name] = replace(field, shape=shape)
        return self.fields[name]

    def schema(self) -> dict[str, Any]:
        blobs = [name for name, field in self.fields.items() if field.blob]
        return {"blob_fields": blobs, "desc": "", "schema": {name: f.entry() for name, f in self.fields.items()}}


def _holds(kind: str, value: Any) -> bool:
    with np.errstate(all="ignore"):
        return bool(np.array_equal(value.astype(kind), value, equal_nan=True))


class _Pages:
    """Writes one shard's rows. Blobs go straight to their page, and a group's scalars follow when that is full."""

    def __init__(self, file: BinaryIO, index: sqlite3.Connection, header_size: int, page_size: int) -> None:
        self._file, self._index, self._header_size, self._page_size = file, index, header_size, page_size
        self.entries: list[dict[str, Any]] = []
        self._blob: dict[str, Any] | None = None
        self._raw: dict[str, Any] | None = None
        self._scalars = bytearray()
        self._places: list[tuple[int, int, int, int, list[int]]] = []
        self._rows = 0

    def _new_page(self, kind: str) -> dict[str, Any]:
        number = sum(entry["page_type"] == kind for entry in self.entries)
        page = {"page_id": len(self.entries), "page_type": kind, "page_type_id": number, "page_size": 0}
        self.entries.append(page | {"start_row_id": 0, "end_row_id": 0, "row_group_ids": []})
        return self.entries[-1]

    def _seek_end(self, page: dict[str, Any]) -> None:
        self._file.seek(self._header_size + page["page_id"] * self._page_size + page["page_size"])

    def add(self, record: _Record) -> None:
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
def _index(path: str, fields: Sequence[str]) -> Iterator[sqlite3.Connection]:
    columns = [f"{name} INT NOT NULL" for name in _PLACES]
    columns += [f'INC_{number} INT, "{name}_0" INTEGER' for number, name in enumerate(fields)]
    key = ", ".join(["ROW_ID", *(f"INC_{number}" for number in range(len(fields)))])
    with contextlib.closing(sqlite3.connect(f"{path}.db")) as index, index:
        index.execute("PRAGMA journal_mode = OFF")
        index.execute("PRAGMA synchronous = OFF")
        index.execute(f"CREATE TABLE INDEXES({', '.join(columns)}, PRIMARY KEY({key}))")
        index.execute("CREATE TABLE SHARD_NAME(NAME TEXT NOT NULL)")
        index.execute("INSERT INTO SHARD_NAME VALUES (?)", [os.path.basename(path)])
        yield index


def _sizes(records: Iterator[_Record], names: Sequence[str], schema: Any) -> tuple[int, int, deque[_Record]]:
    """The sizes of the header and of a page, and the rows that were read to choose them.

    A small dataset gets small pages, since a file is padded to them. A large one leaves room for larger rows.
    """
    ahead: deque[_Record] = deque()
    total, small = 0, True
    for record in records:
        ahead.append(record)
        if not (small := (total := total + record.size) < _USUAL_PAGE and len(ahead) < 2**17):
            break
    largest = max(record.size for record in ahead)
    page = max(_SMALLEST_PAGE, largest, total // 16) if small else max(_USUAL_PAGE, 4 * largest)
    header = 2 * len(json.dumps([names, schema])) + (2**15 if small else _USUAL_HEADER)
    return -(-header // 4096) * 4096, min(1 << (page - 1).bit_length(), LARGEST_PAGE), ahead


class MindRecordWriter(Writer):
    most_files = MOST_SHARDS

    def __init__(self, columns: Sequence[str]) -> None:
        super().__init__(columns)
        for name in columns:
            if not re.fullmatch(r"\w+", name, re.ASCII):
                raise ValueError(f"a MindRecord field has only ASCII letters, digits and _, so rename {name!r}")

    names = staticmethod(shard_names)

    @staticmethod
    def existing(folder: str, name: str, count: int) -> list[str]:
        """`part12` may be a dataset of its own, so the headers say which files are shards of `part`."""
        names = {name, *shard_names(name, count)}
        for first in (f"{name}0", f"{name}00", f"{name}000"):
            with contextlib.suppress(DataError, FileNotFoundError, IsADirectoryError):
                siblings = Shard(find_file(os.path.join(folder, first))).siblings
                names.update(siblings if siblings == shard_names(name, len(siblings)) else ())
        return sorted({file + ending for file in names for ending in ("", ".db")} & set(os.listdir(folder)))

    def write(self, paths: Sequence[str], rows: Iterator[Row], counts: Counts) -> None:
        first = next(rows)
        encoder, names = _Encoder(self.columns, first), list(map(os.path.basename, paths))
        records = itertools.starmap(encoder, enumerate(itertools.chain([first], rows)))
        header_size, page_size, ahead = _sizes(records, names, encoder.schema())
        queue = itertools.chain((ahead.popleft() for _ in range(len(ahead))), records)
        shards = []
        for path, count in zip(paths, counts, strict=True):
            with open(path, "xb") as file, _index(path, encoder.indexed) as index:
                pages = _Pages(file, index, header_size, page_size)
                for record in itertools.islice(queue, count):
                    if record.size > page_size:
                        cause = f"row {record.number:,} has {record.size:,} bytes, and a page holds {page_size:,}"
                        raise ValueError(f"{cause}; put a large row first, or save to another file_type")
                    pages.add(record)
                pages.end_group()
            shards.append(pages.entries)
        # The headers come last, since any row may have opened a side of a shape.
        header = {"version": "3.0", "header_size": header_size, "page_size": page_size, "compression_size": 0}
        header |= {"schema": [encoder.schema()], "shard_addresses": names, "statistics": None}
        header["index_fields"] = [{"index_field": name, "schema_id": 0} for name in encoder.indexed] or None
        for number, (path, entries) in enumerate(zip(paths, shards, strict=True)):
            own = {"shard_id": number, "page": [entry | {"shard_id": number} for entry in entries] or None}
            text = json.dumps(header | own, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
            if PREFIX + len(text) > header_size:
                raise ValueError(f"{names[number]} has more pages than its header can list; raise num_files")
            with open(path, "r+b") as file:
                file.write(struct.pack("<Q", len(text)) + text)
