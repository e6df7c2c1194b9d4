"""Cuts a stream of bytes into blocks of whole records. What a record is, each format's `Framing` says."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from feedline.core.errors import PipelineMistake
from feedline.io.compression import read_up_to

Spans = NDArray[np.int64]
"""A row for each record: its first byte, the byte after its last, and its place, which is a line or a byte."""

BLOCK_BYTES = 2**20
_LONG_RECORD = 4 * 2**20


class LostRest(ValueError):
    """A file is cut short or damaged from some place on. What lies before it is sound, and so are the other files."""


class Cut(NamedTuple):
    """The whole records at the start of some bytes, with places counted from 0.

    `used` bytes and `places` are done with. The next record needs `needed` bytes, if that is known. `damage` says why
    nothing after these records can be read, and `misread` that an argument may be the cause. `blank` has the places of
    the lines that were left out.
    """

    spans: Spans
    used: int
    places: int
    needed: int = 0
    damage: str | None = None
    misread: bool = False
    blank: NDArray[np.intp] | None = None
    awaits: bytes = b""
    """If any are given, the next record cannot end before one of these bytes comes."""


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


def _read_more(stream: BinaryIO, wanted: int, awaited: bytes, most: int) -> tuple[list[bytes] | None, bool]:
    """`wanted` bytes, and more until an awaited one comes, and whether the stream has ended.

    If none comes in `most` bytes, the pieces are None: a record that is refused anyway is not worth joining.
    """
    if not awaited:
        piece = read_up_to(stream, wanted)
        return [piece], len(piece) < wanted
    pieces, size, seen = [], 0, False
    while True:
        pieces.append(piece := read_up_to(stream, BLOCK_BYTES))
        size, ended = size + len(piece), len(piece) < BLOCK_BYTES
        seen = seen or any(byte in piece for byte in awaited)
        if not seen and size > most:
            return None, False
        if ended or (seen and size >= wanted):
            return pieces, ended


def _too_long(framing: Framing, length: str = "is") -> str:
    return f"the record {length} longer than the limit of {framing.limit // 2**20:,} MiB"


def cut_stream(
    stream: BinaryIO,
    framing: Framing,
    offset: int = 0,
    place: int = 0,
    size: int | None = None,
    on_blank: Callable[[NDArray[np.intp]], None] | None = None,
    salvage: Callable[[int], bytes] | None = None,
) -> Iterator[Records]:
    """`stream` is at byte `offset` of `size`, and at `place`. Raises ValueError where no more can be read.

    After a failed read, `salvage` gives what is sound from an offset on, so that the rows do not depend on the blocks.
    """
    data, needed, awaits, final = b"", 0, b"", False
    while not final:
        lost, room = None, framing.limit - len(data)
        wanted = max(BLOCK_BYTES, needed - len(data) + BLOCK_BYTES // 16 if needed else min(len(data), room + 1))
        try:
            pieces, final = _read_more(stream, wanted, awaits if len(data) >= _LONG_RECORD else b"", room)
        except ValueError as error:
            if salvage is None or isinstance(error, PipelineMistake):
                raise
            lost, pieces = error, [salvage(offset + len(data))]
        if pieces is None:
            raise ValueError(f"at {framing.unit} {place:,}, {framing.cut(data, True).damage or _too_long(framing)}")
        data = b"".join([data, *pieces] if data else pieces)
        del pieces
        if final and size is not None and offset + len(data) != size:
            raise ValueError(f"the file ends after {offset + len(data):,} bytes, and had {size:,} when it was opened")
        spans, used, places, needed, damage, misread, blank, awaits = framing.cut(data, final)
        if blank is not None and on_blank is not None:
            on_blank(blank + place)
        if len(spans):
            spans[:, 2] += place
            yield Records(data, spans, offset)
        data, offset, place = data[used:], offset + used, place + places
        left = len(data) if final else None if size is None else size - offset
        if lost is not None:
            raise LostRest(f"at {framing.unit} {place:,}, {lost}") from lost
        if damage is None and max(needed, len(data)) > framing.limit:
            claim = f"claims {needed:,} bytes, which is" if needed > framing.limit else "is"
            damage, misread = _too_long(framing, claim), True
        if damage is None and left is not None and needed > left:
            damage = f"the file is cut short: the record needs {needed:,} bytes, and {left:,} are left"
        if damage is not None:
            raise (ValueError if misread else LostRest)(f"at {framing.unit} {place:,}, {damage}")
