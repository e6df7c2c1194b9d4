"""Packs token sequences into rows of one length."""

from collections import deque
from typing import TypedDict

import numpy as np

from feedline.core.chunk import Chunk
from feedline.core.permutation import Positions
from feedline.core.rng import combine_all
from feedline.plan.sequences import Pack
from feedline.runtime.stream.cursor import Cursor, Scope, Span, State, join_spans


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

    def __init__(self, node: Pack, scope: Scope, state: PackState | None) -> None:
        self._node, self._reaching, self._trace = node, scope.program.reaching, scope.program.trace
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
            else:
                tokens = sum(map(len, span.chunk.columns[0])) + len(span) * (node.eos is not None)
                if not self._spans and self._offset and self._offset >= (size := self._first_size(span)):
                    # After strict=False, a changed tokenizer may have made the unfinished sequence shorter.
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
        sequences = span.chunk.columns[0]
        sizes = np.fromiter(map(len, sequences), np.int64, len(span))
        tokens = np.concatenate(sequences)
        if node.eos is not None:
            tokens, sizes = np.insert(tokens, np.cumsum(sizes), node.eos), sizes + 1
        sizes[0] -= offset
        starts = _starts(sizes, width, node.split)
        ends = starts + sizes
        count = -(-int(ends[-1]) // width) if self._ended else int(ends[-1]) // width
        edges = np.arange(count + 1) * width

        # A piece is the part of one sequence in one row.
        placed = np.flatnonzero((sizes > 0) & (starts < edges[-1]))
        begins = np.union1d(starts[placed], edges[:-1])
        owners = placed[np.searchsorted(starts[placed], begins, side="right") - 1]
        rows = begins // width
        lengths = np.minimum(ends[owners], edges[rows + 1]) - begins
        firsts = np.searchsorted(begins, edges[:-1])
        used = int(lengths.sum())
        positions = np.arange(used) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        segments = np.repeat(np.arange(len(begins)) - firsts[rows] + 1, lengths)
        columns = [tokens[offset : offset + used], segments, positions]
        if used < count * width:
            places = np.repeat(begins, lengths) + positions
            for number, fill in enumerate((node.pad_value, 0, 0)):
                padded = np.full(count * width, fill, np.int64)
                padded[places] = columns[number]
                columns[number] = padded

        unfinished = np.searchsorted(ends, edges, side="right")
        given = np.maximum(0, edges - np.append(starts, edges[-1])[unfinished]) + offset * (unfinished == 0)
        keys = combine_all(np.add.reduceat(span.chunk.keys[owners], firsts), given[:-1])
        chunk = Chunk([column.reshape(count, width) for column in columns], keys, span.chunk.origins[owners[firsts]])
        if self._trace is not None:
            chunk.origins = self._trace.joined(np.split(span.chunk.origins[owners], firsts[1:]))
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
