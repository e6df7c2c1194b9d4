"""Cursors that decide which rows make a batch."""

import bisect
import functools
import itertools
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from feedline.core import checks
from feedline.core.chunk import concatenate
from feedline.plan.batching import BatchInfo, Buckets, Group
from feedline.runtime.stage.steps.groups import even_edges, group_rows
from feedline.runtime.stream.cursor import Cursor, Input, InputStates, Mark, Reader, Scope, Span, State


class GroupState(TypedDict):
    batch: int
    input: State


class GroupCursor(Cursor):
    form, counter = GroupState, "batch"

    @classmethod
    def input_states(cls, node: Group, state: GroupState) -> InputStates:
        return [Input(node.input, state["input"], state["batch"])]

    def __init__(self, node: Group, scope: Scope, state: GroupState | None) -> None:
        self._node, self._epoch = node, scope.env.epoch
        self._number = state["batch"] if state else 0
        self.inputs = (
            scope.open(node.input, state["input"] if state else None, batch=None if callable(node.size) else node.size),
        )
        self._reader = Reader(self.inputs[0])

    def next(self, want: int) -> Span | None:
        size, first = self._node.size, self._number
        if callable(size):
            self._reader.fill(1)
            if self._reader.buffered:
                size = checks.integer("the result of batch_size", size(BatchInfo(self._epoch, first)), 1)
            else:
                size = 1
            span = self._reader.take(size)
        else:
            span = self._reader.take_units(size, want * size)
        if span is None:
            return None
        if len(span) < size:
            self._reader.check()
            if self._node.drop_remainder:
                return None
        edges, mark = even_edges(len(span), size), span.mark
        self._number += len(edges) - 1
        chunk = group_rows(span.chunk, edges, np.arange(first, self._number))
        return Span(chunk, lambda count: {"batch": first + count, "input": mark(int(edges[count]))})


class _Waiting(NamedTuple):
    span: Span
    row: int
    position: int


class BucketState(TypedDict):
    batch: int
    starts: list[int]
    input: State
    by_first_axis: NotRequired[list[int]]


class BucketCursor(Cursor):
    """Its state is the input's at the oldest waiting row, and for each bucket where its waiting rows start.

    For a `TimedColumn`, `by_first_axis` says the same of buckets that were filled earlier, measured along the first
    axis. In a state without it, `starts` is about those.
    """

    form, counter = BucketState, "batch"

    @classmethod
    def input_states(cls, node: Buckets, state: BucketState) -> InputStates:
        whole = len(state["starts"]) == len(state.get("by_first_axis", node.sizes)) == len(node.sizes)
        return super().input_states(node, state) if whole and min(state["starts"]) == 0 else None

    def __init__(self, node: Buckets, scope: Scope, state: BucketState | None) -> None:
        self._node, self._scope, self._reaching = node, scope, scope.program.reaching
        self.inputs = (scope.open(node.input, state["input"] if state else None),)
        self._buckets: list[list[_Waiting]] = [[] for _ in node.sizes]
        self._starts = state["starts"] if state else [0] * len(node.sizes)
        self._earlier = [0] * len(node.sizes)
        if state and node.timed:
            self._earlier = state.get("by_first_axis", self._starts)
            self._starts = self._starts if "by_first_axis" in state else [0] * len(node.sizes)
        self._earlier_end = max(self._earlier)
        self._number = state["batch"] if state else 0
        self._span: Span | None = None
        self._row = self._position = 0
        self._ended = False

    def next(self, want: int) -> Span | None:
        node = self._node
        while self._advance():
            assert self._span is not None
            bucket = bisect.bisect_right(node.boundaries, self._span.chunk.columns[-1][self._row])
            if self._position >= self._starts[bucket] and not self._went_earlier(self._span):
                self._buckets[bucket].append(_Waiting(self._span, self._row, self._position))
            self._row += 1
            self._position += 1
            if len(self._buckets[bucket]) == node.sizes[bucket]:
                self._caught_up()
                return self._emit(bucket)
        self._caught_up()
        leftover = next((bucket for bucket, rows in enumerate(self._buckets) if rows), None)
        return None if leftover is None or node.drop_remainder else self._emit(leftover)

    def _caught_up(self) -> None:
        """No bucket fills, and the input does not end, while a resume reads the waiting rows again."""
        if self._position < max(self._starts):
            self._scope.out_of_reach(self._node, input_ended=self._ended)
            self._starts = [min(start, self._position) for start in self._starts]

    def _went_earlier(self, span: Span) -> bool:
        if self._position >= self._earlier_end or self._node.timed is None:
            return False
        length = self._node.timed.first_axis_length(span.chunk.columns, self._row)
        return self._position < self._earlier[bisect.bisect_right(self._node.boundaries, length)]

    def _advance(self) -> bool:
        if not self._ended and (self._span is None or self._row == len(self._span)):
            span = self.inputs[0].next(1)
            if span is None:
                self._ended = True
            else:
                self._span, self._row = span, 0
        return not self._ended

    def _snapshot(self) -> Mark:
        assert self._span is not None
        now = _Waiting(self._span, self._row, self._position)
        firsts = [rows[0] if rows else now for rows in self._buckets]
        oldest = min(firsts, key=lambda waiting: waiting.position)
        mark, row, number = oldest.span.mark, oldest.row, self._number
        starts = [
            max(first.position, start) - oldest.position for first, start in zip(firsts, self._starts, strict=True)
        ]
        far, reaching = functools.partial(self._span.mark, self._row), self._reaching
        earlier = [max(start - oldest.position, 0) for start in self._earlier]
        more = {"by_first_axis": earlier} if self._node.timed else {}
        return lambda _: {"batch": number, "starts": starts, "input": reaching(mark(row), far), **more}

    def _emit(self, bucket: int) -> Span:
        before = self._snapshot()
        rows, self._buckets[bucket] = self._buckets[bucket], []
        runs = (list(run) for _, run in itertools.groupby(rows, key=lambda waiting: id(waiting.span)))
        chunk = concatenate([run[0].span.chunk.take(np.array([waiting.row for waiting in run])) for run in runs])
        chunk = chunk.with_columns(chunk.columns[: len(self._node.columns)])
        group = group_rows(chunk, np.array([0, len(rows)]), np.array([self._number]))
        self._number += 1
        after = self._snapshot()
        return Span(group, lambda count: (after if count else before)(0))
