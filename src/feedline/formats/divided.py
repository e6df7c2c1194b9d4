"""Divides a stream's parts among virtual shards by size, so that no record is drawn more often than another."""

import copy
import heapq
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from feedline.core.describe import counted
from feedline.core.errors import warn
from feedline.core.permutation import Positions
from feedline.core.rng import GOLDEN, as_keys
from feedline.core.source import BadRecord, Block, ParallelStream, ReadTask, StreamSource
from feedline.core.spec import Spec
from feedline.io.files import look_at

# Changing these changes users' orders and checkpoints.
_EVEN_ENOUGH = 1.05
_WASTEFUL = 4


class Piece(NamedTuple):
    """What lies from `begin / total` to `end / total` of a part."""

    part: Any
    begin: int = 0
    end: int = 1
    total: int = 1


def weights_of(source: StreamSource) -> list[int]:
    if isinstance(source, ParallelStream) and source.builtin:
        look_at(source.files)
    return [source.weight(part) if isinstance(source, ParallelStream) else 1 for part in source.parts()]


def resumes_at(source: StreamSource, offset: Any, record: int, part: Any) -> bool:
    """Whether a block can start there, as far as a built-in source sees at once. `part` is None if it is not known."""
    judge = getattr(source, "resumes_at", None) if source.builtin else None
    return judge is None or bool(judge(offset, record, part))


def _whole_parts(weights: Sequence[int], count: int) -> list[list[int]] | None:
    """The largest first, each to the shard that has least. None unless that comes out even."""
    loads, shards = [(0, shard) for shard in range(count)], [list[int]() for _ in range(count)]
    for part in sorted(range(len(weights)), key=lambda part: -weights[part]):
        load, shard = loads[0]
        heapq.heapreplace(loads, (load + weights[part], shard))
        shards[shard].append(part)
    return list(map(sorted, shards)) if max(loads)[0] <= _EVEN_ENOUGH * loads[0][0] else None


def _pieces(source: StreamSource, count: int) -> list[list[Piece]]:
    parts, weights = source.parts(), weights_of(source)
    if (whole := _whole_parts(weights, count)) is not None:
        return [[Piece(parts[part]) for part in shard] for shard in whole]
    shards, each, start = [list[Piece]() for _ in range(count)], sum(weights), 0
    for part, weight in zip(parts, weights, strict=True):
        total = weight * count
        for shard in range(start // each, (start + total - 1) // each + 1) if total else ():
            shards[shard].append(
                Piece(part, max(0, shard * each - start), min(total, (shard + 1) * each - start), total)
            )
        start += total
    return shards


class Divided(StreamSource, builtin=True):
    """Its parts are pieces of another stream's. Whole parts are used where they come out even.

    A piece is a range of bytes or rows if the format has those. Otherwise each shard that has a piece of a part reads
    all of it, and keeps its own records.
    """

    def __init__(self, source: Any, shards: int) -> None:
        self.source, self.shards = source, shards
        self.columns, self.label_columns = source.columns, source.label_columns
        pieces = _pieces(source, shards)
        self._parts = [piece for shard in pieces for piece in shard]
        self._edges = np.cumsum([0, *map(len, pieces)])
        self._ranged: dict[int, bool] = {}
        if 0 < _WASTEFUL * len(source.parts()) <= shards and not any(map(self._is_range, self._parts[:1])):
            warn(
                f"{self.label} has {counted(len(source.parts()), 'part')} for {shards} virtual shards, and cannot read "
                "a part from the middle, so each shard reads far more than it keeps. "
                "Use more files, or uncompressed ones"
            )

    @property
    def label(self) -> str:
        return str(self.source.label)

    @property
    def user_code(self) -> bool:
        return bool(self.source.user_code)

    def identity(self) -> str:
        return str(self.source.identity())

    def specs(self) -> Sequence[Spec]:
        return list(self.source.specs())

    def begin_epoch(self, epoch: int) -> None:
        self.source.begin_epoch(epoch)

    def narrowed(self, names: Collection[str]) -> Self | None:
        if (source := self.source.narrowed(names)) is None:
            return None
        narrow = copy.copy(self)
        narrow.source, narrow.columns = source, source.columns
        return narrow

    def parts(self) -> Sequence[Piece]:
        return self._parts

    def parts_of(self, shard: int) -> Positions:
        return np.arange(self._edges[shard], self._edges[shard + 1])

    def _is_range(self, piece: Piece) -> bool:
        if piece.end - piece.begin == piece.total or not isinstance(self.source, ParallelStream):
            return False
        if id(piece.part) not in self._ranged:
            self._ranged[id(piece.part)] = self.source.has_ranges(piece.part)
        return self._ranged[id(piece.part)]

    def kept(self, piece: Piece, records: Positions) -> Positions | None:
        """Which of these records that were read belong to the piece, or None if all do."""
        if piece.end - piece.begin == piece.total or self._is_range(piece):
            return None
        # Multiples of the golden ratio spread evenly over any run of records.
        places = (as_keys(records) * np.uint64(GOLDEN)) >> np.uint64(32)
        begin, end = (edge * 2**32 // piece.total for edge in (piece.begin, piece.end))
        return np.flatnonzero((begin <= places) & (places < end))

    def read(self, part: Piece, offset: Any) -> Iterator[Block | BadRecord]:
        blocks: Iterator[Block | BadRecord] = self.source.read(part.part, offset)
        return blocks

    def resumes_at(self, offset: Any, record: int, part: Piece | None) -> bool:
        return resumes_at(self.source, offset, record, part and part.part)

    def locate(self, part: Piece, record: int) -> str:
        if self._is_range(part):
            return str(self.source.locate_in_range(part.part, part.begin // self.shards, record))
        return str(self.source.locate(part.part, record))


class DividedFiles(Divided, ParallelStream, builtin=True):
    read = ParallelStream.read

    def __init__(self, source: ParallelStream, shards: int) -> None:
        super().__init__(source, shards)
        self.files = source.files

    def read_tasks(self, part: Piece, offset: Any) -> Iterator[ReadTask]:
        if self._is_range(part):
            yield from self.source.range_tasks(part.part, part.begin // self.shards, part.end // self.shards, offset)
        else:
            yield from self.source.read_tasks(part.part, offset)

    def remote_ranges(self, part: Piece) -> Iterable[Any]:
        return list(self.source.remote_ranges(part.part)) if part.end - part.begin == part.total else ()

    def weight(self, part: Piece) -> int:
        return max(1, int(self.source.weight(part.part)) * (part.end - part.begin) // part.total)

    def row_bytes(self) -> int:
        return int(self.source.row_bytes())


def divided(source: StreamSource, shards: int) -> Divided:
    return DividedFiles(source, shards) if isinstance(source, ParallelStream) else Divided(source, shards)
