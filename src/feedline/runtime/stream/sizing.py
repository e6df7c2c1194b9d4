"""Batches of bounded size: the cursor that chooses their members, and the steps that take them apart and back."""

import itertools
from dataclasses import replace
from typing import NotRequired, TypedDict

import numpy as np

from feedline.core.chunk import Chunk
from feedline.core.columns import Array, Column, join
from feedline.core.permutation import Positions
from feedline.plan.sequences import MEMBERSHIP, BySize, Members, Regroup
from feedline.runtime.stage.steps.groups import group_rows
from feedline.runtime.stage.task import Env, Step
from feedline.runtime.stream.cursor import Cursor, InputStates, Reader, Scope, Span, State

# The columns of a membership table.
_KEY, _ORIGIN, _SEAT, _SEATS = range(4)


def _batches(lengths: Array, max_size: float) -> list[Positions]:
    """The rows of each batch. It takes the place of one member, so batches are as shuffled as their input was."""
    ranked = np.argsort(-lengths, kind="stable")
    batches, begin = [], 0
    while begin < len(ranked):
        longest = float(lengths[ranked[begin]])
        end = begin + (len(ranked) if longest * len(ranked) <= max_size else max(1, int(max_size // longest)))
        batches.append(ranked[begin:end])
        begin = end
    return sorted(batches, key=lambda rows: int(rows[0]))


class BySizeState(TypedDict):
    given: int
    input: State
    by_first_axis: NotRequired[int]


class BySizeCursor(Cursor):
    """Its state is the input's at the start of the window, and how many of the window's batches are out.

    For a `TimedColumn`, `by_first_axis` counts batches that went out before those, measured along the first axis. In a
    state without it, all were.
    """

    form = BySizeState

    @classmethod
    def input_states(cls, node: BySize, state: BySizeState) -> InputStates:
        given = state["given"] + state.get("by_first_axis", 0)
        return super().input_states(node, state) if given < node.window else None

    def __init__(self, node: BySize, scope: Scope, state: BySizeState | None) -> None:
        self._node, self._scope, self._reaching = node, scope, scope.program.reaching
        self.inputs = (scope.open(node.input, state["input"] if state else None),)
        self._reader = Reader(self.inputs[0])
        self._given: int = state["given"] if state else 0
        self._earlier = 0
        if state and node.timed:
            self._earlier = state.get("by_first_axis", self._given)
            self._given = self._given if "by_first_axis" in state else 0

    def _rows_left(self, chunk: Chunk, earlier: int) -> Positions:
        left, timed = np.arange(len(chunk)), self._node.timed
        if not (timed and earlier):
            return left
        lengths = np.array([timed.first_axis_length(chunk.columns, row) for row in range(len(chunk))], np.float64)
        return np.delete(left, np.concatenate(_batches(lengths, self._node.max_size)[:earlier]))

    def next(self, want: int) -> Span | None:
        node = self._node
        self._reader.fill(node.window)
        if self._reader.buffered < node.window:
            self._reader.check()
        given, earlier, self._given, self._earlier = self._given, self._earlier, 0, 0
        if (window := self._reader.take(node.window)) is None:
            if given or earlier:
                self._scope.out_of_reach(node)
            return None
        left, lengths = self._rows_left(window.chunk, earlier), np.asarray(window.chunk.columns[-1], np.float64)
        batches = [left[batch] for batch in _batches(lengths[left], node.max_size)[given:]]
        if not batches:
            self._scope.out_of_reach(node, input_ended=False)
            return self.next(want)
        rows = window.chunk.take(np.concatenate(batches))
        sizes = np.array([len(batch) for batch in batches])
        edges = np.concatenate([[0], np.cumsum(sizes)])
        seats = np.arange(len(rows)) - np.repeat(edges[:-1], sizes)
        rows.columns[-1] = np.stack([rows.keys.view(np.int64), rows.origins, seats, np.repeat(sizes, sizes)], axis=1)
        groups = group_rows(rows, edges, np.arange(len(sizes)))
        inner, size, reaching = window.mark, len(window), self._reaching

        def mark(count: int) -> State:
            if count == len(sizes):
                return {"given": 0, "input": reaching(inner(size), lambda: inner(size))}
            return {
                "given": given + count,
                "input": reaching(inner(0), lambda: inner(size) if size == node.window else None),
                **({"by_first_axis": earlier} if node.timed else {}),
            }

        return Span(groups.with_columns(groups.columns[:-2]), mark)


class TakeApart(Step):
    """The columns after the membership table have one value for a whole group."""

    light = True

    def __init__(self, node: Members) -> None:
        self.table = node.columns.index(MEMBERSHIP)

    def __call__(self, chunk: Chunk, env: Env) -> Chunk:
        sizes = [len(table) for table in chunk.columns[self.table]]
        table = np.concatenate(chunk.columns[self.table])
        columns: list[Column] = [join(list(column)) for column in chunk.columns[: self.table]]
        columns += [table, *(np.repeat(column, sizes) for column in chunk.columns[self.table + 1 :])]
        return replace(
            chunk,
            columns=columns,
            keys=table[:, _KEY].astype(np.uint64),
            origins=table[:, _ORIGIN].copy(),
            positions=np.repeat(chunk.positions, sizes),
            seed_groups=None if chunk.seed_groups is None else np.repeat(chunk.seed_groups, sizes),
        )


class PutTogether(Step):
    """A bad member leaves its batch short, or is replaced by another of that batch."""

    light = True

    def __init__(self, node: Regroup) -> None:
        self.table = node.input.columns.index(MEMBERSHIP)

    def __call__(self, chunk: Chunk, env: Env) -> Chunk:
        table = np.asarray(chunk.columns[self.table])
        order = np.lexsort((table[:, _SEAT], chunk.positions))
        edges = np.append(np.unique(chunk.positions[order], return_index=True)[1], len(chunk))
        if chunk.failures and env.on_error == "replace":
            parts = [np.resize(order[a:b], table[order[a], _SEATS]) for a, b in itertools.pairwise(edges)]
            order, edges = np.concatenate(parts), np.cumsum([0, *map(len, parts)])
        if not np.array_equal(order, np.arange(len(chunk))):
            chunk = chunk.take(order)
        chunk = chunk.with_columns([column for at, column in enumerate(chunk.columns) if at != self.table])
        positions, seed_groups = (
            chunk.positions[edges[:-1]],
            None if chunk.seed_groups is None else chunk.seed_groups[edges[:-1]],
        )
        return replace(group_rows(chunk, edges, positions), positions=positions, seed_groups=seed_groups)
