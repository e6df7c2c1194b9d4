"""Many short values of different lengths, held in a few arrays.

A million Python objects would take five times the memory, and each forked worker would copy them by merely counting
references.
"""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from feedline.core.columns import Array


def offsets_of(lengths: Iterable[int]) -> Array:
    """Where each of the consecutive runs starts, and where the last one ends."""
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(np.fromiter(lengths, np.int64))])


def digest_of(*arrays: Array) -> str:
    hasher = hashlib.blake2b(digest_size=8)
    for array in arrays:
        hasher.update(len(array).to_bytes(8, "little"))
        hasher.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).data)
    return hasher.hexdigest()


class Strings:
    def __init__(self, values: Sequence[bytes]) -> None:
        self._bytes = b"".join(values)
        self._offsets = offsets_of(map(len, values))

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> bytes:
        return self._bytes[self._offsets[index] : self._offsets[index + 1]]

    def take(self, indices: Array) -> list[bytes]:
        spans = map(slice, self._offsets[indices].tolist(), self._offsets[indices + 1].tolist())
        return list(map(self._bytes.__getitem__, spans))

    def arrays(self) -> tuple[Array, Array]:
        return np.frombuffer(self._bytes, np.uint8), self._offsets

    @classmethod
    def from_arrays(cls, data: Array, offsets: Array) -> "Strings":
        strings = cls(())
        strings._bytes, strings._offsets = data.tobytes(), offsets
        return strings


class Ragged:
    """Arrays that differ in their first axis. Each is handed out as a copy, which its user may change."""

    def __init__(self, values: Array, lengths: Iterable[int]) -> None:
        self._values = values
        self._offsets = offsets_of(lengths)

    @classmethod
    def of(cls, rows: Sequence[Sequence[Any]], dtype: Any, *shape: int) -> "Ragged":
        return cls(np.array([item for row in rows for item in row], dtype).reshape(-1, *shape), map(len, rows))

    def __getitem__(self, index: int) -> Array:
        return self._values[self._offsets[index] : self._offsets[index + 1]].copy()

    def arrays(self) -> tuple[Array, Array]:
        return self._values, self._offsets

    @classmethod
    def from_arrays(cls, values: Array, offsets: Array) -> "Ragged":
        ragged = cls(values, ())
        ragged._offsets = offsets
        return ragged


class Texts:
    """A column of `str` or of `bytes`."""

    def __init__(self, values: Sequence[Any]) -> None:
        self._text = isinstance(values[0], str)
        self._strings = Strings([value.encode(errors="surrogatepass") for value in values] if self._text else values)

    def __len__(self) -> int:
        return len(self._strings)

    def take(self, indices: Array) -> list[Any]:
        values = self._strings.take(indices)
        return [value.decode(errors="surrogatepass") for value in values] if self._text else values

    def tolist(self) -> list[Any]:
        return self.take(np.arange(len(self)))


def packed(values: Any) -> Any:
    """A list of nothing but `str`, or nothing but `bytes`, as `Texts`. Anything else stays as it is."""
    return (
        Texts(values)
        if type(values) is list and set(map(type, values)) in ({str}, {bytes}) and _short(values)
        else values
    )


def _short(values: list[Any]) -> bool:
    """A worker copies only the first page of a long value, and packing it would double its memory."""
    return sum(map(len, values)) <= 1024 * len(values)
