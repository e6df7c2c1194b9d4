"""Orders over a stream, where rows can only be taken as they come."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NotRequired, TypedDict

import numpy as np

from feedline.core.chunk import Chunk, concatenate
from feedline.core.permutation import Positions, permute
from feedline.core.rng import as_keys, combine, combine_all
from feedline.plan.orders import Repeat, Shard, Slice, Split, Window
from feedline.plan.structure import Reorder
from feedline.runtime.index.access import order_keys
from feedline.runtime.stream.cursor import Cursor, Input, InputStates, Mark, Reader, Scope, Span, State


class SliceState(TypedDict):
    position: int
    input: State


class SliceCursor(Cursor):
    """Keeps rows by their position: take, skip and split."""

    form, counter = SliceState, "position"

    @classmethod
    def input_states(cls, node: Any, state: SliceState) -> InputStates:
        end = node.order.total if isinstance(node.order, Split) else node.order.stop
        return [Input(node.input, state["input"], state["position"])] if state["position"] <= end else None

    def __init__(self, node: Reorder, scope: Scope, state: SliceState | None) -> None:
        assert isinstance(node.order, Slice | Split)
        self._order = node.order
        self._position = state["position"] if state else 0
        self.inputs = (scope.open(node.input, state["input"] if state else None, failed=True),)

    def next(self, want: int) -> Span | None:
        order = self._order
        end = order.stop if isinstance(order, Slice) else order.total
        while self._position < end:
            first = self._position
            passed_over = min(order.start - first, 1024) if isinstance(order, Slice) else 0
            if (span := self.inputs[0].next(min(max(want, passed_over), end - first))) is None:
                return None
            self._position += len(span)
            if isinstance(order, Slice):
                rows = np.arange(max(0, order.start - first), min(len(span), end - first))
            else:
                rows = order.keeps(first + np.arange(len(span)))
            if len(rows):
                chunk = span.chunk if len(rows) == len(span) else span.chunk.take(rows)
                return Span(chunk, _slice_mark(span.mark, first, rows))
        self.close()
        return None


def _slice_mark(inner: Mark, first: int, rows: Positions) -> Mark:
    def mark(count: int) -> State:
        used = int(rows[count - 1]) + 1 if count else 0
        return {"position": first + used, "input": inner(used)}

    return mark


class RepeatState(TypedDict):
    lap: int
    input: State


class RepeatCursor(Cursor):
    form = RepeatState

    @classmethod
    def input_states(cls, node: Any, state: RepeatState) -> InputStates:
        return super().input_states(node, state) if state["lap"] < node.order.count else None

    def __init__(self, node: Reorder, scope: Scope, state: RepeatState | None) -> None:
        assert isinstance(node.order, Repeat)
        self._node, self._scope, self._count = node, scope, node.order.count
        self._lap = state["lap"] if state else 0
        self._open(state["input"] if state else None)

    def _open(self, state: State | None) -> None:
        self.close()
        scope = replace(self._scope, lap=combine(self._scope.lap, self._lap)) if self._lap else self._scope
        self.inputs = (scope.open(self._node.input, state, failed=True),) if self._lap < self._count else ()
        self._empty = state is None

    def next(self, want: int) -> Span | None:
        while self.inputs:
            if (span := self.inputs[0].next(want)) is not None:
                self._empty = False
                return within(span, lap=self._lap)
            # Repeating nothing for ever would hang.
            self._lap = self._count if self._empty else self._lap + 1
            self._open(None)
        return None


def within(span: Span, **position: int | None) -> Span:
    """The same rows, with marks that also say where the cursor above them is."""
    mark = span.mark
    return Span(span.chunk, lambda count: {**position, "input": mark(count)})


class ShardState(TypedDict):
    input: State
    skip: NotRequired[int]


class ShardCursor(Cursor):
    """Takes one row of each round. Its marks lie between rounds, so they hold for any rank."""

    form = ShardState

    @classmethod
    def least_taken(cls, state: ShardState, given: int) -> int:
        return given - state.get("skip", 0)  # It may have begun with fewer ranks.

    def __init__(self, node: Reorder, scope: Scope, state: ShardState | None) -> None:
        assert isinstance(node.order, Shard)
        self._order = node.order
        self.inputs = (scope.open(node.input, state["input"] if state else None, failed=True),)
        self._reader = Reader(self.inputs[0])
        self._skip = state.get("skip", 0) if state else 0

    def next(self, want: int) -> Span | None:
        if self._skip:
            self._reader.take(self._skip)
            self._skip = 0
        order = self._order
        if (span := self._reader.take_units(order.count, want * order.count)) is None:
            return None
        rows, size, mark = np.arange(order.index, len(span), order.count), len(span), span.mark
        real = len(rows) > 0
        if size < order.count:
            self._reader.check()
            if order.remainder == "drop" or (order.remainder == "uneven" and not real):
                return None
            rows = np.array([order.index % size])
        chunk = span.chunk.take(rows)
        if not real:
            chunk.keys = combine_all(chunk.keys, order.index)
        if order.mask_column:
            chunk.columns.append(np.full(len(rows), real))
        return Span(chunk, lambda count: {"input": mark(min(count * order.count, size))})


class WindowState(TypedDict):
    round: int
    given: int
    input: State


class WindowCursor(Cursor):
    """A buffer shuffle in the rounds that `Window` describes. It reads one row for each that it gives out."""

    _PIECE = 1024

    form = WindowState

    @classmethod
    def input_states(cls, node: Any, state: WindowState) -> InputStates:
        order, number = node.order, state["round"]
        read = order.size + (number - 2) * order.step if number > 1 else 0
        return [Input(node.input, state["input"], read)] if state["given"] <= order.size else None

    @classmethod
    def most_given(cls, node: Any, state: WindowState) -> int:
        return int(state["round"] * node.order.step + state["given"])

    def __init__(self, node: Reorder, scope: Scope, state: WindowState | None) -> None:
        assert isinstance(node.order, Window)
        self._node, self._scope, self._order, self._live = node, scope, node.order, node.live
        self._keys = order_keys(node, as_keys(scope.order_lap), scope.env)
        self._reaching = scope.program.reaching
        self.inputs = (scope.open(node.input, state["input"] if state else None, failed=True),)
        self._reader = Reader(self.inputs[0])
        self._round = max(0, state["round"] - 1) if state else 0
        self._resume = (state["round"], state["given"]) if state else (0, 0)
        self._held: Chunk | None = None
        self._held_from: Mark | None = None
        self._outgoing: tuple[Chunk, Positions, Callable[[int], State]] | None = None
        self._given = 0
        self._last = False

    def next(self, want: int) -> Span | None:
        while self._outgoing is None or self._given >= len(self._outgoing[1]):
            if self._last or not self._start_round():
                return None
        pool, order, mark = self._outgoing
        begin = self._given
        self._given = min(len(order), begin + (want if self._live else max(want, self._piece)))
        if not self._last:
            self._reader.fill(self._given)
        return Span(pool.take(order[begin : self._given]), lambda count: mark(begin + count))

    def _start_round(self) -> bool:
        window, number = self._order, self._round
        wanted = window.step if number else window.size
        fresh = self._read(wanted)
        self._last = fresh is None or len(fresh) < wanted
        choose, mix = window.round_keys(self._keys, np.array([number]))
        parts, start = [] if self._held is None else [self._held], self._held_from
        if fresh is not None:
            start, self._held_from = start or fresh.mark, fresh.mark
            if self._last:
                parts.append(fresh.chunk)
            else:
                ranked = permute(np.arange(wanted), wanted, choose)
                parts.append(fresh.chunk.take(ranked[window.held :]))
                self._held = fresh.chunk.take(ranked[: window.held])
        saved_round, saved_given = self._resume
        if (self._last and number < saved_round) or (number == saved_round and saved_given > sum(map(len, parts))):
            self._scope.out_of_reach(self._node)
        if start is None:
            return False
        self._round += 1
        pool = concatenate(parts)
        self._piece = max(1, min(self._PIECE, 2**22 * len(pool) // max(1, pool.estimate_bytes())))
        order = permute(np.arange(len(pool)), len(pool), mix)
        reaching, end = self._reaching, None if fresh is None or self._last else fresh.mark

        def mark(given: int) -> State:
            return {"round": number, "given": given, "input": reaching(start(0), lambda: end(wanted) if end else None)}

        self._outgoing = (pool, order, mark)
        # On a resume, the round before the saved one is read only for the rows that it holds back.
        self._given = len(pool) if number < saved_round else saved_given if number == saved_round else 0
        return True

    def _read(self, count: int) -> Span | None:
        self._reader.fill(count)
        if self._reader.buffered < count:
            self._reader.check()
        return self._reader.take(count)
