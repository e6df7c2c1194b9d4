"""One row as bytes: a header, and then each value, padded to a multiple of 8 bytes.

The header has the row's number, the address of its layout and its origin. A layout is JSON with an item for each
value: [NumPy type, shape], or ["bytes" | "str" | "pickle", length]. A row that a filter dropped has no values.
"""

import json
import math
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline.core.columns import Array, Column

Bytes = NDArray[np.uint8]
Form = tuple[tuple[str, Any], ...]

HEADER = 24
_NUMERIC = "biufc"
_SMALL = 32 * 1024
"""Rows up to this size are copied all at once, which costs less than a view of each."""


def padded(size: int) -> int:
    return -(-size // 8) * 8


@dataclass(frozen=True)
class Field:
    kind: str
    dtype: np.dtype[Any] | None
    shape: tuple[int, ...]
    start: int
    size: int


class RowLayout:
    def __init__(self, form: Sequence[Sequence[Any]]) -> None:
        self.fields: list[Field] = []
        self.size = HEADER
        for kind, extent in form:
            dtype = None if isinstance(extent, int) else np.dtype(kind)
            shape = () if dtype is None else tuple(extent)
            size = extent if dtype is None else math.prod(shape) * dtype.itemsize
            self.fields.append(Field(kind, dtype, shape, self.size, size))
            self.size += padded(size)
        self.small = self.size <= _SMALL and all(field.dtype is not None for field in self.fields)

    def values(self, data: Bytes, address: int, lent: Sequence[bool]) -> list[Any]:
        """One row. The `lent` arrays are read-only views of `data`."""
        row: list[Any] = []
        for field, lend in zip(self.fields, lent, strict=True):
            if field.dtype is not None:
                array: Array = np.ndarray(field.shape, field.dtype, data, address + field.start)
                row.append(array[()] if not field.shape else array if lend else array.copy())
                continue
            content = data[address + field.start : address + field.start + field.size].tobytes()
            if field.kind == "pickle":
                row.append(pickle.loads(content))
            else:
                row.append(content.decode(errors="surrogatepass") if field.kind == "str" else content)
        return row

    def columns(self, data: Bytes, addresses: NDArray[np.int64]) -> list[Column]:
        """Many rows of a small layout."""
        columns: list[Column] = []
        for field in self.fields:
            windows: Bytes = np.ndarray((len(data) - field.size + 1, field.size), np.uint8, data, strides=(1, 1))
            gathered = windows[addresses + field.start]
            columns.append(np.ndarray((len(addresses), *field.shape), field.dtype, gathered))
        return columns


def layout_text(form: Form) -> bytes:
    text = json.dumps(form, separators=(",", ":")).encode()
    return padded(len(text)).to_bytes(8, "little") + text.ljust(padded(len(text)))


def read_layout(data: Bytes, address: int) -> RowLayout:
    size = int.from_bytes(data[address : address + 8].tobytes(), "little")
    return RowLayout(json.loads(data[address + 8 : address + 8 + min(size, 2**24)].tobytes()))


def holds(data: Bytes, address: int, form: Form, buffers: Sequence[Any]) -> bool:
    """Whether the row at `address` has this layout and these values."""
    layout = int.from_bytes(data[address + 8 : address + 16].tobytes(), "little")
    expected = ((layout, layout_text(form)), (address + HEADER, b"".join(buffers)))
    return all(data[start : start + len(content)].tobytes() == content for start, content in expected)


def encode_row(values: Sequence[Any]) -> tuple[Form, list[Any]]:
    """The layout of a row, and the buffers that follow its header."""
    form, buffers = [], []
    for value in values:
        kind = type(value)
        numeric = (kind is np.ndarray and value.ndim) or isinstance(value, np.number | np.bool_)
        if numeric and value.dtype.kind in _NUMERIC:
            content: Any = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
            form.append((value.dtype.str, value.shape))
        else:
            if kind is bytes or kind is str:
                content = value if kind is bytes else value.encode(errors="surrogatepass")
            else:
                content = pickle.dumps(value, 4)
            form.append((kind.__name__ if kind is bytes or kind is str else "pickle", len(content)))
        buffers.append(content)
        if len(content) % 8:
            buffers.append(bytes(-len(content) % 8))
    return tuple(form), buffers


def encode_table(columns: Sequence[Column]) -> tuple[Form, Bytes] | None:
    """All rows at once, with room for their headers, if they have one small layout."""
    arrays = [column for column in columns if isinstance(column, np.ndarray) and column.dtype.kind in _NUMERIC]
    if not arrays or len(arrays) < len(columns):
        return None
    form = tuple((array.dtype.str, array.shape[1:]) for array in arrays)
    layout = RowLayout(form)
    if not layout.small:
        return None
    table = np.zeros((len(arrays[0]), layout.size), np.uint8)
    for field, array in zip(layout.fields, arrays, strict=True):
        content = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        table[:, field.start : field.start + field.size] = content.reshape(len(array), field.size)
    return form, table
