"""Saving a dataset as MindRecord, with the schema that its rows show."""

import contextlib
import itertools
import json
import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from feedline.core.errors import DataError, require
from feedline.formats.records.mindrecord.fields import Field
from feedline.formats.records.mindrecord.pages import SMALLEST_PAGE, Layout, Record, encode, indexable, schema_entry
from feedline.formats.records.mindrecord.shard import LARGEST_PAGE, MOST_SHARDS, Shard, shard_names
from feedline.formats.writer import Counts, Row, Unfit, Writer, is_numeric, kind_of, plain
from feedline.io.files import find_file

_USUAL_PAGE = 2**25
_USUAL_HEADER = 2**22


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
        self.indexed = indexable(field for field in self.fields.values() if "int" in field.type)

    def __call__(self, number: int, row: Row) -> Record:
        values = dict(zip(self._columns, map(plain, row), strict=True))
        fitted = [(self._fit(name, number, values[name]), values[name]) for name in self.fields]
        return encode(number, fitted, self.indexed, self._pack)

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


def _holds(kind: str, value: Any) -> bool:
    with np.errstate(all="ignore"):
        return bool(np.array_equal(value.astype(kind), value, equal_nan=True))


def _sizes(records: Iterator[Record], names: Sequence[str], schema: Any) -> tuple[int, int, deque[Record]]:
    """The sizes of the header and of a page, and the rows that were read to choose them.

    A small dataset gets small pages, since a file is padded to them. A large one leaves room for larger rows.
    """
    ahead: deque[Record] = deque()
    total, small = 0, True
    for record in records:
        ahead.append(record)
        if not (small := (total := total + record.size) < _USUAL_PAGE and len(ahead) < 2**17):
            break
    largest = max(record.size for record in ahead)
    page = max(SMALLEST_PAGE, largest, total // 16) if small else max(_USUAL_PAGE, 4 * largest)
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
        header_size, page_size, ahead = _sizes(records, names, schema_entry(encoder.fields))
        queue = itertools.chain((ahead.popleft() for _ in range(len(ahead))), records)
        layout = Layout(header_size, page_size, encoder.indexed)
        shards = [layout.write_rows(p, itertools.islice(queue, n)) for p, n in zip(paths, counts, strict=True)]
        # The headers come last, since any row may have opened a side of a shape.
        layout.write_headers(paths, shards, schema_entry(encoder.fields))
