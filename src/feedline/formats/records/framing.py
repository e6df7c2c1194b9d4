"""Cuts a stream of bytes into blocks of whole records. What a record is, each format's `Framing` says."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from feedline.io.compression import read_up_to

Spans = NDArray[np.int64]
"""A row for each record: its first byte, the byte after its last, and its place, which is a line or a byte."""

BLOCK_BYTES = 2**20


class Cut(NamedTuple):
    """The whole records at the start of some bytes, with places counted from 0.

    `used` bytes and `places` are done with. The next record needs `needed` bytes, if that is known. `damage` says why
    nothing after these records can be read.
    """

    spans: Spans
    used: int
    places: int
    needed: int = 0
    damage: str | None = None


class Framing(Protocol):
    @property
    def unit(self) -> str:
        """What a place counts: "line" or "byte"."""

    @property
    def limit(self) -> int:
        """The most bytes in a record."""

    def cut(self, data: bytes, final: bool) -> Cut: ...


@dataclass(frozen=True)
class Records:
    """`base` is where `data` starts in its file's content."""

    data: bytes | memoryview
    spans: Spans
    base: int = 0

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> "Records":
        return Records(self.data, self.spans[rows], self.base)

    def __iter__(self) -> Iterator[bytes]:
        return (bytes(self.data[begin:end]) for begin, end, _ in self.spans.tolist())

    @property
    def array(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.data, np.uint8)

    @property
    def place(self) -> int:
        """That of the first record."""
        return int(self.spans[0, 2])

    @property
    def offset(self) -> list[int]:
        """What `cut_stream` needs to start at the first record."""
        return [self.base + int(self.spans[0, 0]), self.place]


def as_spans(rows: object) -> Spans:
    return np.asarray(rows, np.int64).reshape(-1, 3)


def cut_stream(
    stream: BinaryIO, framing: Framing, offset: int = 0, place: int = 0, size: int | None = None
) -> Iterator[Records]:
    """`stream` is at byte `offset` of `size`, and at `place`. Raises ValueError where no more can be read."""
    data, needed, final = b"", 0, False
    while not final:
        wanted = max(BLOCK_BYTES, needed - len(data) + BLOCK_BYTES // 16 if needed else len(data))
        fresh = read_up_to(stream, wanted)
        data, final = data + fresh, len(fresh) < wanted
        if final and size is not None and offset + len(data) != size:
            raise ValueError(f"the file ends after {offset + len(data):,} bytes, and had {size:,} when it was opened")
        spans, used, places, needed, damage = framing.cut(data, final)
        if len(spans):
            spans[:, 2] += place
            yield Records(data, spans, offset)
        data, offset, place = data[used:], offset + used, place + places
        left = len(data) if final else None if size is None else size - offset
        if damage is None and max(needed, len(data)) > framing.limit:
            length = f"claims {needed:,} bytes, which is" if needed > framing.limit else "is"
            damage = f"the record {length} longer than the limit of {framing.limit // 2**20:,} MiB"
        if damage is None and left is not None and needed > left:
            damage = f"the file is cut short: the record needs {needed:,} bytes, and {left:,} are left"
        if damage is not None:
            raise ValueError(f"at {framing.unit} {place:,}, {damage}")
