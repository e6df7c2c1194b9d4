"""The fields of a schema, and their values as bytes."""

import itertools
import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.core.columns import Array, Column
from feedline.core.spec import Spec
from feedline.formats.packed import offsets_of

NUMBERS = ("int32", "int64", "float32", "float64")

Buffer = bytes | memoryview
_SHIFTS = np.array([6, 4, 2, 0], np.uint8)


@dataclass(frozen=True)
class Field:
    """`shape` is None for a scalar, and may hold one -1."""

    name: str
    type: str
    shape: tuple[int, ...] | None = None

    @classmethod
    def parse(cls, name: str, entry: Any) -> "Field":
        kind, shape = entry["type"], entry.get("shape")
        if kind not in (*NUMBERS, "string", "bytes"):
            raise ValueError(f"field {name!r} has the unknown type {kind!r:.40}")
        if shape is None:
            return cls(name, kind)
        sides_fit = all(type(side) is int and (0 < side < 2**32 or side == -1) for side in shape)
        if kind not in NUMBERS or not sides_fit or shape.count(-1) > 1 or len(shape) > 32:
            raise ValueError(f"field {name!r} of type {kind} cannot have the shape {shape!r:.60}")
        return cls(name, kind, tuple(shape))

    def entry(self) -> dict[str, Any]:
        return {"type": self.type} if self.shape is None else {"type": self.type, "shape": list(self.shape)}

    @property
    def blob(self) -> bool:
        return self.type == "bytes" or self.shape is not None

    @property
    def spec(self) -> Spec:
        if self.type not in NUMBERS:
            return Spec()
        return Spec(tuple(None if side < 0 else side for side in self.shape or ()), np.dtype(self.type))

    def scalars(self, values: list[Any]) -> Column:
        """From what MessagePack gave. A number may be stored in any width, or as decimal text."""
        if self.type == "string":
            allowed: set[type] = {str}
        else:
            allowed = {int, str} if self.type.startswith("int") else {int, float, str}
        if not (kinds := set(map(type, values))) <= allowed:
            odd = next(value for value in values if type(value) not in allowed)
            raise ValueError(f"its {self.type} field {self.name!r} holds {'nothing' if odd is None else repr(odd):.60}")
        if self.type == "string":
            return values
        try:
            numbers = list(map(int if self.type.startswith("int") else float, values)) if str in kinds else values
            with np.errstate(over="raise"):
                wide = np.array(numbers, np.int64 if self.type.startswith("int") else np.float64)
                column = wide.astype(self.type)
            if self.type == "int32" and (column != wide).any():
                raise OverflowError
        except (ValueError, OverflowError, FloatingPointError):
            raise ValueError(f"its field {self.name!r} holds {values[0]!r:.60}, which is not {self.type}") from None
        return column

    def blobs(self, buffers: Sequence[Buffer], compressed: bool) -> Column:
        if self.shape is None:
            return [bytes(buffer) for buffer in buffers]
        dtype = np.dtype(self.type)
        if compressed and dtype.kind == "i":
            wide, counts = unpack_integers(buffers, self.name)
            values = wide.astype(dtype, copy=False)
            if dtype.itemsize == 4 and (values != wide).any():
                raise ValueError(f"its int32 field {self.name!r} holds a larger number")
        else:
            counts, rest = np.divmod(np.fromiter(map(len, buffers), np.int64), dtype.itemsize)
            if rest.any():
                raise ValueError(f"its field {self.name!r} ends inside a {self.type} value")
            values = np.frombuffer(bytearray().join(buffers), dtype.newbyteorder("<"))
        sizes, fixed = set(counts.tolist()), abs(math.prod(self.shape))
        for size in sizes:
            if size % fixed if -1 in self.shape else size != fixed:
                raise ValueError(f"its field {self.name!r} has {size:,} values, which do not fit {list(self.shape)}")
        if len(sizes) == 1:
            return values.reshape(len(buffers), *(sizes.pop() // fixed if side < 0 else side for side in self.shape))
        return [values[begin:end].reshape(self.shape) for begin, end in itertools.pairwise(offsets_of(counts).tolist())]


def split_blob(row: Buffer, count: int) -> list[Buffer]:
    """A single field fills its row. Each of several is behind its length."""
    if count == 1:
        return [row]
    fields, at = [], 0
    for _ in range(count):
        end = at + 8 + int.from_bytes(row[at : at + 8], "big")
        fields.append(row[at + 8 : end])
        if (at := end) > len(row):
            break
    if at != len(row):
        raise ValueError(f"the lengths of its fields come to {at:,} bytes, but it has {len(row):,}")
    return fields


def join_blob(fields: Sequence[bytes]) -> bytes:
    if len(fields) < 2:
        return fields[0] if fields else bytes(4)
    return b"".join(piece for field in fields for piece in (struct.pack(">Q", len(field)), field))


def pack_integers(array: Array) -> bytes:
    """A count, two bits for the width of each value, and then the values in those widths."""
    values = np.ascontiguousarray(array, "<i8").reshape(-1)
    magnitudes = values ^ (values >> 63)
    codes = np.zeros(-(-len(values) // 4) * 4, np.uint8)
    codes[: len(values)] = np.searchsorted([2**7, 2**15, 2**31], magnitudes, side="right")
    used = np.arange(8, dtype=np.uint8) < (1 << codes[: len(values), None])
    widths = np.bitwise_or.reduce(codes.reshape(-1, 4) << _SHIFTS, axis=1)
    return b"".join([struct.pack(">I", len(values)), widths.tobytes(), values.view(np.uint8)[used.ravel()].tobytes()])


def unpack_integers(buffers: Sequence[Buffer], name: str) -> tuple[Array, Array]:
    """The values of all the buffers at once, and how many each has."""
    damaged = ValueError(f"the compressed integers of its field {name!r} are damaged")
    counts = np.array([int.from_bytes(buffer[:4], "big") for buffer in buffers])
    heads, lengths = 4 + (counts + 3) // 4, np.fromiter(map(len, buffers), np.int64)
    if (heads + counts > lengths).any():
        raise damaged
    pairs = list(zip(buffers, heads.tolist(), strict=True))
    packed = np.frombuffer(b"".join([buffer[4:head] for buffer, head in pairs]), np.uint8)
    padding = np.stack([counts, -counts % 4], axis=1).ravel()
    codes = (packed[:, None] >> _SHIFTS & 3).ravel()[np.repeat(np.arange(len(padding)) % 2 == 0, padding)]
    widths = np.left_shift(1, codes, dtype=np.int64)
    starts = np.concatenate([[0], np.cumsum(widths)])
    if (starts[np.cumsum(counts)] != np.cumsum(lengths - heads)).any():
        raise damaged
    data = b"".join([*(buffer[head:] for buffer, head in pairs), bytes(8)])
    # Eight bytes are read at each value's start. Shifting out those that follow it also extends its sign.
    words: Array = np.ndarray(len(data) - 7, "<i8", data, strides=(1,))
    excess = 64 - 8 * widths
    return words[starts[:-1]] << excess >> excess, counts
