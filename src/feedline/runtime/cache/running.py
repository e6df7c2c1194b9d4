"""Runs a cache, by position or over a stream.

What is beneath it runs as in epoch 0 of seed 0, so that a row is the same whoever computed it, and whenever.
"""

from dataclasses import replace
from typing import Any, TypedDict, cast

import numpy as np

from feedline.core.chunk import Chunk, merge
from feedline.core.errors import warn
from feedline.core.rng import as_keys
from feedline.plan.caching import Cached
from feedline.plan.leaves import Leaf
from feedline.plan.node import walk
from feedline.runtime.cache.store import store_for
from feedline.runtime.failures import FailureLog
from feedline.runtime.index.access import Access, Builder, sample_keys
from feedline.runtime.stage.task import Env, Selection
from feedline.runtime.stream.cursor import Cursor, Input, InputStates, Scope, Span, State
from feedline.runtime.stream.reorder import within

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
            same = rows.take(np.searchsorted(rows.positions, computed.positions))
            parts.append(replace(computed, keys=same.keys, seed_groups=same.seed_groups))
        return merge(parts)

    def _compute(self, selection: Selection, env: Env) -> Chunk:
        # Each row is seeded alone, or user code's draws would depend on which rows were missing together.
        alone = replace(selection, laps=as_keys(0), seed_groups=selection.positions)
        chunk = self.inputs[0].fetch(alone, replace(env, seed=0, epoch=0))
        places = np.searchsorted(selection.positions, chunk.positions)
        self._store.put(selection.indices[places], chunk.columns, np.zeros(len(chunk), np.int64))
        if len(chunk) < len(selection.positions):
            failed = [failure.position for failure in chunk.failures]
            dropped = ~np.isin(selection.positions, [*chunk.positions.tolist(), *failed])
            self._store.put(selection.indices[dropped], [], np.zeros(dropped.sum(), np.int64))
        return chunk


class _WatchedLog:
    """The pass's log, for the steps beneath a cache."""

    def __init__(self, log: FailureLog) -> None:
        self._log, self.failed = log, False

    def report(self, *arguments: Any, **keywords: Any) -> Any:
        self.failed = True
        return self._log.report(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._log, name)


class CacheState(TypedDict):
    """Without a `row`, the pass began before there was a cache, and ends without it."""

    row: int | None
    input: State | None


class CacheCursor(Cursor):
    """Passes a stream on and keeps its rows. Once they are all kept, later passes leave the stream alone.

    A bad sample shifts or stands in for later rows, so none is kept after one. Nor is any after a resume, since one
    may have come before it.
    """

    form, counter = CacheState, "row"

    @classmethod
    def input_states(cls, node: Cached, state: Any) -> InputStates:
        if state["input"] is None:
            return None if state["row"] is None else []
        return [Input(node.input, state["input"], state["row"] or 0)]

    def __init__(self, node: Cached, scope: Scope, state: CacheState | None) -> None:
        self._node, self._scope, self._lap = node, scope, as_keys(scope.lap)
        self._unused = state is not None and state["row"] is None
        if state and self._unused:
            self.inputs = (scope.open(node.input, state["input"]),)
            return
        self._store = store_for(node, f"-{scope.env.on_error}")
        self._base = scope.program.bases[next(part.id for part in walk(node) if isinstance(part, Leaf))]
        self._lent = [name in node.lent for name in node.columns]
        self._row = self._start = (state["row"] or 0) if state else 0
        self._count = self._store.count
        self._piece = 1
        if self._count is not None and self._start > self._count:
            scope.out_of_reach(node)
        # A generator may shuffle by itself, and parts of two of its passes would then repeat and lose rows.
        # Release 0.1.0 also kept the rows that followed a bad sample.
        self._may_vary = scope.env.on_error != "raise" or any(part.user_code for part in walk(node) if not part.inputs)
        self._log = _WatchedLog(scope.log)
        saved = state["input"] if state else None
        self._resumed = saved is not None
        if self._count is None:
            if saved is None:
                self._row = 0  # The state is from a cache that is gone.
            beneath = replace(scope, env=replace(scope.env, seed=0, epoch=0), log=cast(FailureLog, self._log), lap=0)
            self.inputs = (beneath.open(node.input, saved),)

    def next(self, want: int) -> Span | None:
        if self._unused:
            return within(span, row=None) if (span := self.inputs[0].next(want)) else None
        if self._count is not None:
            return self._kept(self._count)
        while (span := self.inputs[0].next(want)) is not None:
            first, self._row = self._row, self._row + len(span)
            if not (self._resumed or self._log.failed):
                rows = np.arange(first, self._row)
                self._store.put(rows, span.chunk.columns, span.chunk.origins - self._base, renew=self._may_vary)
            if self._row > self._start:
                return self._passed_on(span, first).part(max(0, self._start - first), len(span))
        if self._row < self._start:
            self._scope.out_of_reach(self._node)
        if self._log.failed:
            warn(f"{self._node.describe()} is not used until a pass over its stream has no bad sample")
        elif not self._resumed:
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
