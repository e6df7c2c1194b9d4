"""Megatron's indexed dataset: a `.bin` of tokens, and an `.idx` that says where each sequence is.

After its header, the index has the sequences' lengths (int32), their byte offsets (int64), and the number of the first
sequence of each document and of one more (int64).
"""

import array
import os
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from feedline.core.columns import Array
from feedline.core.errors import warn
from feedline.formats.writer import Counts, Row, Unfit, Writer, kind_of
from feedline.io.files import File

_MAGIC, _VERSION = b"MMIDIDX\0\0", 1
_HEADER = struct.Struct("<9sQBQQ")
_TYPES = {code: np.dtype(name) for code, name in {1: "u1", 2: "i1", 3: "<i2", 4: "<i4", 5: "<i8", 8: "<u2"}.items()}
_NARROW, _WIDE = 8, 4
_BLOCK = 2**20


def indexed_type(index: File, tokens: File) -> np.dtype[Any]:
    """The type that the index states, once it is seen to describe that file of tokens."""
    head = index.read(0, _HEADER.size)
    if len(head) < _HEADER.size or not head.startswith(_MAGIC):
        raise ValueError(f"{index} is not the index of a Megatron dataset")
    _, version, code, sequences, documents = _HEADER.unpack(head)
    if version != _VERSION or code not in _TYPES:
        raise ValueError(f"{index} has the version {version} and the type {code}; only version 1 with integers is read")
    if index.size < _HEADER.size + 12 * sequences + 8 * documents:
        raise ValueError(f"{index} is cut short, at {index.size:,} bytes for {sequences:,} sequences")
    size = 0
    if sequences:
        lasts = [(_HEADER.size + 4 * sequences - 4, 4), (_HEADER.size + 12 * sequences - 8, 8)]
        length, offset = (int.from_bytes(field, "little") for field in index.read_ranges(lasts))
        size = offset + length * _TYPES[code].itemsize
    if size != tokens.size:
        raise ValueError(f"it has {tokens.size:,} bytes, and {index} describes {size:,}")
    return _TYPES[code]


def _index_of(path: str) -> str:
    return f"{os.path.splitext(path)[0]}.idx"


def _widen(path: str) -> None:
    """In place, from the end, so that nothing is overwritten before it is read."""
    with open(path, "r+b") as file:
        end = file.seek(0, os.SEEK_END)
        for start in reversed(range(0, end, _BLOCK)):
            file.seek(start)
            narrow = np.frombuffer(file.read(min(_BLOCK, end - start)), _TYPES[_NARROW])
            file.seek(2 * start)
            file.write(narrow.astype(_TYPES[_WIDE]).data)


def _write_index(path: str, lengths: Array, code: int) -> None:
    offsets = (np.cumsum(lengths, dtype=np.int64) - lengths) * _TYPES[code].itemsize
    with open(_index_of(path), "wb") as file:
        file.write(_HEADER.pack(_MAGIC, _VERSION, code, len(lengths), len(lengths) + 1))
        for table in (lengths.astype("<i4"), offsets.astype("<i8"), np.arange(len(lengths) + 1, dtype="<i8")):
            file.write(table.data)


class TokenWriter(Writer):
    """Each row is one document. All files are uint16, unless any id needs int32."""

    def __init__(self, columns: Sequence[str]) -> None:
        super().__init__(columns)
        if len(columns) > 1 and "input_ids" not in columns:
            raise ValueError(f"a token file holds the column input_ids, or the only one; there are {list(columns)}")
        if len(columns) > 1 and "labels" in columns:
            warn("a token file holds only input_ids, so the labels are not saved; Parquet would keep them")
        self._place = self.columns.index("input_ids") if len(columns) > 1 else 0
        self._code = _NARROW
        self._lengths: dict[str, array.array[int]] = {}

    @staticmethod
    def names(name: str, count: int) -> list[str]:
        return Writer.names(name if name.lower().endswith(".bin") else f"{name.removesuffix('.idx')}.bin", count)

    @staticmethod
    def existing(folder: str, name: str, count: int) -> list[str]:
        (name,) = TokenWriter.names(name, 1)
        return Writer.existing(folder, name, count) + Writer.existing(folder, _index_of(name), count)

    def write(self, paths: Sequence[str], rows: Iterator[Row], counts: Counts) -> None:
        super().write(paths, rows, counts)
        for path, lengths in self._lengths.items():
            _write_index(path, np.asarray(lengths), self._code)

    def write_file(self, path: str, rows: Iterator[tuple[int, Row]]) -> None:
        lengths = self._lengths[path] = array.array("i")
        with open(path, "wb", buffering=_BLOCK) as file:
            for number, row in rows:
                tokens, largest = self._checked(row[self._place], number)
                if self._code == _NARROW and largest >= 2**16:
                    file.flush()
                    for written in self._lengths:
                        _widen(written)
                    file.seek(0, os.SEEK_END)
                    self._code = _WIDE
                file.write(tokens.astype(_TYPES[self._code]).data)
                lengths.append(len(tokens))

    def _checked(self, value: Any, row: int) -> tuple[Array, int]:
        column, tokens = self.columns[self._place], np.asarray(value if not isinstance(value, str | bytes) else None)
        if tokens.ndim != 1 or (tokens.size and tokens.dtype.kind not in "iu"):
            raise Unfit(column, row, f"is {kind_of(value)}, not one sequence of token ids; tokenize, and do not batch")
        least, largest = (int(tokens.min()), int(tokens.max())) if tokens.size else (0, 0)
        if least < 0 or largest >= 2**31:
            raise Unfit(column, row, f"has {least if least < 0 else largest}, and ids must be from 0 to 2**31 - 1")
        return tokens, largest
