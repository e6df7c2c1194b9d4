"""Packs token sequences into rows of one length."""

from collections import deque
from typing import NamedTuple, TypedDict

import numpy as np

from feedline.core.chunk import Chunk
from feedline.core.columns import Array, Column
from feedline.core.permutation import Positions
from feedline.core.rng import combine_all
from feedline.plan.sequences import Pack
from feedline.runtime.stream.cursor import Cursor, InputStates, Scope, Span, State, join_spans
from feedline.runtime.trace import Trace


class Pieces(NamedTuple):
    """A piece is the part of one sequence in one row. They are in the order of `begins`, and each row has some.

    Attributes:
        owners: the sequence.
        skipped: how many of its tokens come before the piece.
        begins: the piece's place, counted through all rows.
    """

    owners: Positions
    skipped: Positions
    lengths: Positions
    begins: Positions


def sizes_of(node: Pack, sequences: Chunk) -> Positions:
    return np.fromiter(map(len, sequences.columns[0]), np.int64, len(sequences)) + (node.eos is not None)


def packed_rows(node: Pack, sequences: Chunk, pieces: Pieces, tokens: slice | Positions, trace: Trace | None) -> Chunk:
    """`tokens` picks the pieces' tokens from those of all sequences, laid end to end."""
    owners, skipped, lengths, begins = pieces
    rows = begins // node.size
    count = int(rows[-1]) + 1
    firsts = np.searchsorted(rows, np.arange(count))
    positions = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    segments = np.repeat(np.arange(len(rows)) - firsts[rows] + 1, lengths)
    places = None if len(positions) == count * node.size else np.repeat(begins, lengths) + positions
    ends = np.cumsum(sizes_of(node, sequences) - 1)

    def joined(column: Column, last: float | None) -> Array:
        values = np.concatenate(column)
        return (values if node.eos is None or last is None else np.insert(values, ends, last))[tokens]

    def padded(values: Array, pad: float) -> Array:
        if places is None:
            return values.reshape(count, node.size)
        result = np.full(count * node.size, pad, values.dtype)
        result[places] = values
        return result.reshape(count, node.size)

    ids, *others = sequences.columns
    columns: list[Column] = [padded(joined(ids, node.eos), node.pad_value), padded(segments, 0), padded(positions, 0)]
    columns += [padded(joined(column, pad), pad) for column, pad in zip(others, node.aligned, strict=False)]
    for column in others[len(node.aligned) :]:
        values = [value.item() if isinstance(value, np.generic) else value for value in column]
        columns.append([[values[owner] for owner in row.tolist()] for row in np.split(owners, firsts[1:])])
    keys = combine_all(np.add.reduceat(sequences.keys[owners], firsts), skipped[firsts])
    origins = sequences.origins[owners]
    return Chunk(columns, keys, origins[firsts] if trace is None else trace.joined(np.split(origins, firsts[1:])))


def _starts(sizes: Positions, width: int, split: bool) -> Positions:
    """Where each sequence begins, counted through all rows."""
    if split:
        return np.cumsum(sizes) - sizes
    starts, end = [], 0
    for size in sizes.tolist():
        if size > (room := -end % width):
            end += room
        starts.append(end)
        end += size
    return np.array(starts)


class PackState(TypedDict):
    offset: int
    input: State


class PackCursor(Cursor):
    """Its state is the input's before the first unfinished sequence, and how many tokens of that one are out."""

    form = PackState

    @classmethod
    def input_states(cls, node: Pack, state: PackState) -> InputStates:
        return super().input_states(node, state) if node.split or state["offset"] % node.size == 0 else None

    def __init__(self, node: Pack, scope: Scope, state: PackState | None) -> None:
        self._node, self._reaching, self._trace = node, scope.program.reaching, scope.program.trace
        self._scope = scope
        self.inputs = (scope.open(node.input, state["input"] if state else None),)
        self._spans: deque[Span] = deque()
        self._row = 0
        self._offset: int = state["offset"] if state else 0
        self._waiting = -self._offset
        self._typical = node.size
        self._ended = False

    def next(self, want: int) -> Span | None:
        node = self._node
        while self._waiting < node.size and not self._ended:
            span = self.inputs[0].next(max(1, (want * node.size - self._waiting) // self._typical))
            if span is None:
                self._ended = True
                if self._offset and not self._spans:
                    self._scope.out_of_reach(node)
            else:
                tokens = sum(map(len, span.chunk.columns[0])) + len(span) * (node.eos is not None)
                if not self._spans and self._offset and self._offset >= (size := self._first_size(span)):
                    # A changed tokenizer may have made the unfinished sequence shorter.
                    self._scope.out_of_reach(node, input_ended=False)
                    self._waiting, self._offset = self._waiting + self._offset - size, size
                self._spans.append(span)
                self._waiting += tokens
                self._typical = (3 * self._typical + tokens // len(span)) // 4 + 1
        if self._waiting <= 0 or (self._ended and node.drop_remainder):
            return None
        first, *others = self._spans
        return self._pack(join_spans([first.part(self._row, len(first)), *others]))

    def _first_size(self, span: Span) -> int:
        return len(span.chunk.columns[0][0]) + (self._node.eos is not None)

    def _pack(self, span: Span) -> Span:
        node, width, offset = self._node, self._node.size, self._offset
        sizes = sizes_of(node, span.chunk)
        sizes[0] -= offset
        starts = _starts(sizes, width, node.split)
        ends = starts + sizes
        count = -(-int(ends[-1]) // width) if self._ended else int(ends[-1]) // width
        edges = np.arange(count + 1) * width

        # A piece is the part of one sequence in one row.
        placed = np.flatnonzero((sizes > 0) & (starts < edges[-1]))
        begins = np.union1d(starts[placed], edges[:-1])
        owners = placed[np.searchsorted(starts[placed], begins, side="right") - 1]
        lengths = np.minimum(ends[owners], edges[begins // width + 1]) - begins
        skipped = begins - starts[owners] + offset * (owners == 0)
        used = int(lengths.sum())
        pieces = Pieces(owners, skipped, lengths, begins)
        chunk = packed_rows(node, span.chunk, pieces, slice(offset, offset + used), self._trace)

        unfinished = np.searchsorted(ends, edges, side="right")
        given = np.maximum(0, edges - np.append(starts, edges[-1])[unfinished]) + offset * (unfinished == 0)
        self._waiting -= used
        self._offset = int(given[-1])
        self._row += int(unfinished[-1])
        while self._spans and self._row >= len(self._spans[0]):
            self._row -= len(self._spans.popleft())
        inner, reaching = span.mark, self._reaching

        def mark(done: int) -> State:
            row, out = int(unfinished[done]), int(given[done])
            return {"offset": out, "input": reaching(inner(row), lambda: inner(row + (out > 0)))}

        return Span(chunk, mark)
