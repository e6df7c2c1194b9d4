"""Reads a stream source: part after part, or in waves of parts that are read side by side."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from feedline.core.chunk import Chunk, Failure, concatenate
from feedline.core.columns import as_values
from feedline.core.errors import PipelineMistake
from feedline.core.permutation import permute
from feedline.core.rng import as_keys, combine
from feedline.core.source import BadRecord, Block, ParallelStream
from feedline.plan.leaves import Scan
from feedline.runtime.access import sample_keys
from feedline.runtime.cursor import Cursor, Mark, Reader, Scope, Span, State
from feedline.runtime.cursors.registry import cursor_for, may_fault
from feedline.runtime.global_generators import IteratorContext
from feedline.runtime.origins import RECORDS_PER_PART
from feedline.runtime.read_ahead import ReadAhead
from feedline.runtime.settings import Settings

WAVE = 32
"""The most parts that are read side by side. Changing it changes users' orders and checkpoints."""

may_fault.register(Scan, lambda node: True)


class PartCursor(Cursor):
    """One part. Its state is a block's offset, the number of that block's first record, and the rows used of it."""

    def __init__(self, node: Scan, scope: Scope, state: State | None, part: int, ahead: ReadAhead | None) -> None:
        self._node, self._scope, self._part = node, scope, part
        saved: tuple[Any, int, int] = state["block"] if state else (None, 0, 0)
        self._offset, self._record, self._skip = saved
        self._blocks: Iterator[Block | BadRecord] | None = None
        if ahead is not None:
            self._blocks = ahead.start(part, self._offset)
        self._base = scope.program.bases[node.id] + part * RECORDS_PER_PART
        key = combine(scope.env.salt(node.id), scope.lap, part)
        self._context = IteratorContext(key, scope.env.epoch) if node.user_code else contextlib.nullcontext()

    def next(self, want: int) -> Span | None:
        while (block := self._read()) is not None:
            first, offset = self._record, block.offset
            chunk = self._as_chunk(block)
            self._record += len(chunk)
            skipped = min(self._skip, len(chunk))
            self._skip -= skipped
            if skipped < len(chunk):
                return Span(chunk, lambda count: {"block": [offset, first, count]}).part(skipped, len(chunk))  # noqa: B023
        return None

    def _read(self) -> Block | BadRecord | None:
        source = self._node.source
        try:
            with self._context:
                if self._blocks is None:
                    self._blocks = iter(source.read(source.parts()[self._part], self._offset))
                block = next(self._blocks, None)
            if isinstance(block, Block):
                if len(block.columns) != len(source.columns) or len(set(map(len, block.columns))) > 1:
                    raise PipelineMistake(f"a Block must have {len(source.columns)} columns of equal length")
            elif not isinstance(block, BadRecord | None):
                raise PipelineMistake(f"read() must yield Block or BadRecord objects, not {type(block).__name__}")
            return block
        except Exception as error:
            failure = Failure(self._record, self._base + self._record, source.label, error)
        raise self._scope.log.exception(failure)

    def _as_chunk(self, block: Block | BadRecord) -> Chunk:
        node = self._node
        records = self._record + np.arange(len(block.columns[0]) if isinstance(block, Block) else 1)
        keys = sample_keys(node.id, records, as_keys(self._scope.lap), self._part)
        if isinstance(block, Block):
            columns = [as_values(column) if node.named else column for column in block.columns]
            return Chunk(columns, keys, records + self._base)
        fault = Failure(0, self._base + self._record, node.source.label, block.error)
        return Chunk([[None] for _ in node.columns], keys, records + self._base, faults=[fault])

    def close(self) -> None:
        if hasattr(self._blocks, "close"):
            self._blocks.close()  # type: ignore[union-attr]


class WaveCursor(Cursor):
    """Parts side by side. Each round takes rows from all of them, by their weights, so that they end together.

    Its state is a round, the parts' states at the start of it (False for those that have ended), and the rows given.
    """

    def __init__(
        self, node: Scan, scope: Scope, state: State | None, parts: list[int], ahead: ReadAhead | None
    ) -> None:
        source, names = node.source, node.source.parts()
        weights = [source.weight(names[part]) if isinstance(source, ParallelStream) else 1 for part in parts]
        self._total = max(1, sum(weights))
        # The floor keeps rounds from running empty where a weight is far too low.
        self._paces = [max(weight * (node.round_rows or 1), -(-self._total // 16)) for weight in weights]
        self._round: int = state["round"] if state else 0
        self._skip: int = state["given"] if state else 0
        saved = state["parts"] if state else [None] * len(parts)
        self._starts: list[Callable[[], Any]] = [_constant(start) for start in saved]
        cursors = {
            place: PartCursor(node, scope, saved[place], part, ahead)
            for place, part in enumerate(parts)
            if saved[place] is not False
        }
        self.inputs = tuple(cursors.values())
        self._readers = {place: Reader(cursor) for place, cursor in cursors.items()}

    def next(self, want: int) -> Span | None:
        while self._readers:
            number, starts, skip = self._round, tuple(self._starts), self._skip
            chunks = [chunk for place in list(self._readers) if (chunk := self._take(place)) is not None]
            self._round, self._skip = number + 1, 0
            if (size := sum(map(len, chunks))) > skip:
                return Span(concatenate(chunks), _round_mark(number, starts)).part(skip, size)
        return None

    def _take(self, place: int) -> Chunk | None:
        pace = self._paces[place]
        count = (self._round + 1) * pace // self._total - self._round * pace // self._total
        if not count:
            return None
        if (span := self._readers[place].take(count)) is None:
            del self._readers[place]
            self._starts[place] = _constant(False)
            return None
        self._starts[place] = functools.partial(span.mark, len(span))
        return span.chunk


def _constant(value: Any) -> Callable[[], Any]:
    return lambda: value


def _round_mark(number: int, starts: tuple[Callable[[], Any], ...]) -> Mark:
    return lambda count: {"round": number, "given": count, "parts": [start() for start in starts]}


@cursor_for(Scan)
class ScanCursor(Cursor):
    def __init__(self, node: Scan, scope: Scope, state: State | None) -> None:
        self._node, self._scope = node, scope
        count, index = node.share or (1, 0)
        order = np.arange(index, len(node.source.parts()), count)
        if node.shuffle_parts and len(order):
            key = combine(scope.env.salt(node.id), scope.lap, "parts")
            order = order[permute(np.arange(len(order)), len(order), key)]
        self._order = order
        self._turns = -(-len(order) // WAVE) if node.round_rows else len(order)
        self._side_by_side = self._turns < len(order)
        settings: Settings = scope.program.settings  # type: ignore[attr-defined]
        self._ahead = None
        if isinstance(node.source, ParallelStream) and settings.place(None) != "inline":
            self._ahead = ReadAhead(node.source, settings, self._side_by_side)
        self._turn = state["part"] if state else 0
        self._open(state)

    def _cursor(self, turn: int, state: State | None) -> Cursor:
        if self._side_by_side:
            return WaveCursor(self._node, self._scope, state, self._order[turn :: self._turns].tolist(), self._ahead)
        return PartCursor(self._node, self._scope, state, int(self._order[turn]), self._ahead)

    def _open(self, state: State | None) -> None:
        """Keeps this turn's cursor open, and the next part's too, so that small or distant files leave no gaps."""
        wanted = min(2 if self._ahead and not self._side_by_side else 1, self._turns - self._turn)
        while len(self.inputs) < wanted:
            self.inputs += (self._cursor(self._turn + len(self.inputs), None if self.inputs else state),)

    def next(self, want: int) -> Span | None:
        while self.inputs:
            if (span := self.inputs[0].next(want)) is not None:
                return _in_turn(span, self._turn)
            self.inputs[0].close()
            self.inputs = self.inputs[1:]
            self._turn += 1
            self._open(None)
        return None

    def close(self) -> None:
        super().close()
        if self._ahead is not None:
            self._ahead.close()


def _in_turn(span: Span, turn: int) -> Span:
    mark = span.mark
    return Span(span.chunk, lambda count: {"part": turn, **mark(count)})
