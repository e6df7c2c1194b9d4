"""Packs a window of sequences into nearly full rows, and cuts only those that are longer than a row."""

import bisect
from typing import TypedDict

import numpy as np

from feedline.core.permutation import Positions
from feedline.plan.sequences import BestFit
from feedline.runtime.stream.cursor import Cursor, Reader, Scope, Span, State
from feedline.runtime.stream.packing import Pieces, packed_rows, sizes_of

_FULL_ENOUGH = 995
"""In thousandths. Changing it changes users' rows and checkpoints."""


def _best_fit(sizes: Positions, width: int) -> Pieces:
    """A row takes the place of its longest piece, so rows are as shuffled as the sequences were."""
    counts = -(-sizes // width)
    owners = np.repeat(np.arange(len(sizes)), counts)
    skipped = (np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)) * width
    lengths = np.minimum(sizes[owners] - skipped, width)
    longest_first = np.argsort(-lengths, kind="stable")
    rows = np.empty(len(owners), np.int64)
    rooms: list[tuple[int, int]] = []
    for piece, length in zip(longest_first.tolist(), lengths[longest_first].tolist(), strict=True):
        tightest = bisect.bisect_left(rooms, (length, 0))
        room, row = rooms.pop(tightest) if tightest < len(rooms) else (width, piece)
        rows[piece] = row
        if room > length:
            bisect.insort(rooms, (room - length, row))
    order = np.argsort(rows, kind="stable")
    _, firsts, rows = np.unique(rows[order], return_index=True, return_inverse=True)
    starts = np.cumsum(lengths[order]) - lengths[order]
    return Pieces(owners[order], skipped[order], lengths[order], rows * width + starts - starts[firsts][rows])


def _fill(pieces: Pieces, width: int) -> int:
    return 1000 * int(pieces.lengths.sum()) // (width * (int(pieces.begins[-1]) // width + 1))


def _fullest(sizes: Positions, width: int) -> tuple[int, Pieces]:
    """How many of a window's sequences to pack now, and how. Those that would start a last row wait for the next."""
    pieces, ends = _best_fit(sizes, width), np.cumsum(sizes)
    if ends[-1] <= width or _fill(pieces, width) >= _FULL_ENOUGH:
        return len(sizes), pieces
    count = int(np.searchsorted(ends, (ends[-1] - 1) // width * width * _FULL_ENOUGH // 1000, side="right"))
    if count and ends[count - 1] and _fill(fewer := _best_fit(sizes[:count], width), width) > _fill(pieces, width):
        return count, fewer
    return len(sizes), pieces


class BestFitState(TypedDict):
    given: int
    input: State


class BestFitCursor(Cursor):
    """Its state is the input's at the start of the window, and how many of the window's rows are out."""

    form = BestFitState

    def __init__(self, node: BestFit, scope: Scope, state: BestFitState | None) -> None:
        self._node, self._reaching, self._trace = node, scope.program.reaching, scope.program.trace
        self._scope = scope
        self.inputs = (scope.open(node.input, state["input"] if state else None),)
        self._reader = Reader(self.inputs[0])
        self._given: int = state["given"] if state else 0

    def next(self, want: int) -> Span | None:
        node, reader = self._node, self._reader
        while True:
            reader.fill(node.window)
            if last := reader.buffered < node.window:
                reader.check()
            given, self._given = self._given, 0
            if not reader.buffered:
                if given:
                    self._scope.out_of_reach(node)
                return None
            window = reader.look(min(node.window, reader.buffered))
            sizes = sizes_of(node, window.chunk)
            count, pieces = (len(sizes), _best_fit(sizes, node.size)) if last else _fullest(sizes, node.size)
            reader.take(count)
            if len(pieces.begins) and given <= pieces.begins[-1] // node.size:
                rows = self._rows(window, sizes, pieces, count)
                return rows.part(given, len(rows))
            if given:
                self._scope.out_of_reach(node, input_ended=False)

    def _rows(self, window: Span, sizes: Positions, pieces: Pieces, taken: int) -> Span:
        sources, lengths = (np.cumsum(sizes) - sizes)[pieces.owners] + pieces.skipped, pieces.lengths
        tokens = np.repeat(sources - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
        chunk = packed_rows(self._node, window.chunk, pieces, tokens, self._trace)
        inner, reaching, count, seen = window.mark, self._reaching, len(chunk), len(window)
        whole = seen == self._node.window

        def mark(done: int) -> State:
            if done == count:
                return {"given": 0, "input": reaching(inner(taken), lambda: inner(taken))}
            return {"given": done, "input": reaching(inner(0), lambda: inner(seen) if whole else None)}

        return Span(chunk, mark)
