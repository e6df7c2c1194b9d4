"""Takes rows from several streams in a given order, for a mix and for virtual shards."""

from collections.abc import Callable, Sequence

import numpy as np

from feedline.core.chunk import Chunk, concatenate
from feedline.core.permutation import Positions
from feedline.runtime.stream.cursor import Cursor, Mark, Reader, State


class Strand:
    """One of the streams, opened when it is first needed. `mark(0)` is its state after the rows that were taken."""

    def __init__(self, state: State) -> None:
        self.cursor: Cursor | None = None
        self._reader: Reader | None = None
        self.mark: Mark = lambda _: state

    def open(self) -> Cursor:
        raise NotImplementedError

    def wrapping(self) -> Callable[[int, State], State]:
        """Before rows are taken: what makes its state from a number of them, and its cursor's state after those."""
        raise NotImplementedError

    @property
    def reader(self) -> Reader:
        if self._reader is None:
            self.cursor = self.open()
            self._reader = Reader(self.cursor)
        return self._reader

    def take(self, count: int) -> tuple[Chunk | None, Mark]:
        """The rows, and the state after any number of them."""
        before = self.mark
        if not count or (span := self.reader.take(count)) is None:
            return None, before
        inner, wrap = span.mark, self.wrapping()
        self.mark = lambda _: wrap(count, inner(count))
        self.took(count)
        return span.chunk, lambda used: wrap(used, inner(used)) if used else before(0)

    def took(self, count: int) -> None:
        pass

    def close(self) -> None:
        if self.cursor is not None:
            self.cursor.close()
        self.cursor = self._reader = None


def interleave(strands: Sequence[Strand], owners: Positions) -> tuple[Chunk, Callable[[int], list[State]]]:
    """A row from each strand that `owners` names, which must be buffered, and all their states after any number."""
    counts = np.bincount(owners, minlength=len(strands)).tolist()
    chunks, marks = zip(*(strand.take(count) for strand, count in zip(strands, counts, strict=True)), strict=True)
    order = np.empty(len(owners), np.int64)
    order[np.argsort(owners, kind="stable")] = np.arange(len(owners))

    def states(count: int) -> list[State]:
        used = np.bincount(owners[:count], minlength=len(marks)).tolist()
        return [mark(rows) for mark, rows in zip(marks, used, strict=True)]

    return concatenate([chunk for chunk in chunks if chunk is not None]).take(order), states


def buffered_turns(strands: Sequence[Strand], owners: Positions) -> int:
    """Reads the rows that `owners` asks for, and says how many of the turns can be served before one cannot."""
    end = len(owners)
    for number, count in enumerate(np.bincount(owners, minlength=len(strands)).tolist()):
        if count:
            (reader := strands[number].reader).fill(count)
            if reader.buffered < count:
                end = min(end, int(np.flatnonzero(owners == number)[reader.buffered]))
    return end
