"""What a format must provide to be saved to."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from feedline.core.columns import as_value

T = TypeVar("T")
Row = Sequence[Any]
Counts = Sequence[int | None]


class Unfit(ValueError):
    """A value that the format cannot hold."""

    def __init__(self, column: str, row: int, cause: str) -> None:
        super().__init__(f"column {column!r} of row {row:,} {cause}")


class Writer:
    most_files = 99_999

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = tuple(columns)

    @staticmethod
    def names(name: str, count: int) -> list[str]:
        """`train.tar` becomes `train-00000-of-00004.tar` and so on."""
        stem, ending = os.path.splitext(name)
        return [name] if count == 1 else [f"{stem}-{number:05}-of-{count:05}{ending}" for number in range(count)]

    @staticmethod
    def existing(folder: str, name: str, count: int) -> list[str]:
        """The files of an earlier dataset of this name, however many it had."""
        stem, ending = map(re.escape, os.path.splitext(name))
        return sorted(filter(re.compile(rf"{stem}(-\d{{5}}-of-\d{{5}})?{ending}").fullmatch, os.listdir(folder)))

    def write(self, paths: Sequence[str], rows: Iterator[Row], counts: Counts) -> None:
        """Gives each file its count of rows. None means the rest."""
        numbered = enumerate(rows)
        for path, count in zip(paths, counts, strict=True):
            self.write_file(path, itertools.islice(numbered, count))

    def write_file(self, path: str, rows: Iterator[tuple[int, Row]]) -> None:
        raise NotImplementedError


def plain(value: Any) -> Any:
    """Bytes for the content of a file, which sources give as a uint8 vector. NumPy's form for numbers and images."""
    if isinstance(value, str | bytes | np.generic):
        return value
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    value = as_value(np.asarray(value) if hasattr(value, "__array__") or hasattr(value, "getbands") else value)
    if isinstance(value, np.ndarray) and value.dtype == np.uint8 and value.ndim == 1:
        return value.tobytes()
    return value


def kind_of(value: Any) -> str:
    """For messages."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype == np.uint64 and not is_numeric(value):
        return "uint64 past the range of int64"
    if isinstance(value, str | bytes):
        return "text" if isinstance(value, str) else "bytes"
    if isinstance(value, np.ndarray | np.generic):
        name = "text" if value.dtype.kind == "U" else value.dtype.name
        return f"{name} of shape {value.shape}" if value.ndim else name
    return "None" if value is None else f"a {type(value).__name__}"


def is_numeric(value: Any) -> bool:
    """Whether it is made of real numbers, with integers that fit int64."""
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind not in "biuf":
        return False
    return value.dtype != np.uint64 or not value.size or bool(value.max() < 2**63)
