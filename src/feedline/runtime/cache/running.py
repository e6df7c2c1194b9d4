"""Runs a cache, by position or over a stream.

What is beneath it runs as in epoch 0 of seed 0, so that a row is the same whoever computed it, and whenever.
"""

from dataclasses import replace
from typing import TypedDict

import numpy as np

from feedline.core.chunk import Chunk, merge
from feedline.core.rng import as_keys
from feedline.plan.caching import Cached
from feedline.plan.leaves import Leaf
from feedline.plan.node import walk
from feedline.runtime.cache.store import store_for
from feedline.runtime.index.access import Access, Builder, sample_keys
from feedline.runtime.stage.task import Env, Selection
from feedline.runtime.stream.cursor import Cursor, Scope, Span, State

_SPAN_BYTES = 4 * 2**20
_MOST_ROWS = 4096


class CacheAccess(Access):
    node: Cached

    def __init__(self, node: Cached, builder: Builder) -> None:
        super().__init__(node, builder)
        self._store = store_for(node, "")
        self._lent = [name in node.lent for name in node.columns]

    def fetch(self, selection: Selection, env: Env) -> Chunk:
        rows = self.inputs[0].fetch(selection, replace(env, only_origins=True))
        if env.only_origins:
            return rows
        found = self._store.get(selection.indices, self._lent)
        parts = [rows.take(found.kept).with_columns(found.columns)]
        if len(found.missing):
            computed = self._compute(selection.part(found.missing, selection.indices[found.missing]), env)
            parts.append(replace(computed, keys=rows.keys[np.searchsorted(rows.positions, computed.positions)]))
        return merge(parts)

    def _compute(self, selection: Selection, env: Env) -> Chunk:
        chunk = self.inputs[0].fetch(replace(selection, laps=as_keys(0)), replace(env, seed=0, epoch=0))
        places = np.searchsorted(selection.positions, chunk.positions)
        self._store.put(selection.indices[places], chunk.columns, np.zeros(len(chunk), np.int64))
        if len(chunk) < len(selection.positions):
            dropped = ~np.isin(
                selection.positions, [*chunk.positions.tolist(), *(failure.position for failure in chunk.failures)]
            )
            self._store.put(selection.indices[dropped], [], np.zeros(dropped.sum(), np.int64))
        return chunk


class CacheState(TypedDict):
    row: int
    input: State | None


class CacheCursor(Cursor):
    """Passes a stream on and keeps its rows. Once they are all kept, later passes leave the stream alone."""

    form = CacheState

    def __init__(self, node: Cached, scope: Scope, state: CacheState | None) -> None:
        self._node, self._lap = node, as_keys(scope.lap)
        self._store = store_for(node, f"-{scope.env.on_error}")
        self._base = scope.program.bases[next(part.id for part in walk(node) if isinstance(part, Leaf))]
        self._lent = [name in node.lent for name in node.columns]
        self._row = self._start = state["row"] if state else 0
        self._count = self._store.count
        self._piece = 1
        # A generator may shuffle by itself, and parts of two of its passes would then repeat and lose rows.
        self._may_vary = any(part.user_code for part in walk(node) if not part.inputs)
        if self._count is None:
            saved = state["input"] if state else None
            if saved is None:
                self._row = 0  # The state is from a cache that is gone.
            beneath = replace(scope, env=replace(scope.env, seed=0, epoch=0), lap=0)
            self.inputs = (beneath.open(node.input, saved),)

    def next(self, want: int) -> Span | None:
        if self._count is not None:
            return self._kept(self._count)
        while (span := self.inputs[0].next(want)) is not None:
            first, self._row = self._row, self._row + len(span)
            rows = np.arange(first, self._row)
            self._store.put(rows, span.chunk.columns, span.chunk.origins - self._base, renew=self._may_vary)
            if self._row > self._start:
                return self._passed_on(span, first).part(max(0, self._start - first), len(span))
        self._store.finish(self._row)
        return None

    def _passed_on(self, span: Span, first: int) -> Span:
        keys, mark = sample_keys(self._node.id, first + np.arange(len(span)), self._lap), span.mark
        return Span(replace(span.chunk, keys=keys), lambda count: {"row": first + count, "input": mark(count)})

    def _kept(self, end: int) -> Span | None:
        first = self._row
        if first >= end:
            return None
        self._row = min(end, first + self._piece)
        rows = np.arange(first, self._row)
        found = self._store.get(rows, self._lent)
        if len(found.missing):
            raise OSError(f"the index of {self._node.describe()} is cut short. Delete the cache")
        chunk = Chunk(found.columns, sample_keys(self._node.id, rows, self._lap), found.origins + self._base)
        self._piece = max(1, min(_MOST_ROWS, _SPAN_BYTES * len(rows) // max(1, chunk.estimate_bytes())))
        return Span(chunk, lambda count: {"row": first + count, "input": None})
