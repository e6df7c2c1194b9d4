"""A plan made ready to run: what lasts from pass to pass, and the choice of a cursor for each node."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from feedline.core.launchers import warn_if_sharded_too_early
from feedline.plan.analysis.ranks import shares
from feedline.plan.analysis.traps import check_own_generators
from feedline.plan.batching import Group
from feedline.plan.mixing import Mix
from feedline.plan.node import Node, walk
from feedline.plan.rowwise import split_row_wise
from feedline.plan.virtual_shards import VirtualShards
from feedline.runtime.epochs import Checkpoint, begin_epoch
from feedline.runtime.failures import FailureLog
from feedline.runtime.index.access import Access
from feedline.runtime.origins import Origins
from feedline.runtime.settings import Settings
from feedline.runtime.stage.cursor import Stage
from feedline.runtime.stage.feeds import Feed, IndexFeed, StreamFeed
from feedline.runtime.stage.layout import StageLayout, lay_out
from feedline.runtime.stage.on_demand import OnDemand, samples_beneath
from feedline.runtime.stage.task import Env, Step
from feedline.runtime.state.mix_records import reaching, with_history
from feedline.runtime.stats.clock import ConsumerClock, Timed
from feedline.runtime.stream.cursor import Cursor, Reaching, Scope, Span, State
from feedline.runtime.table import implementation
from feedline.runtime.trace import Trace
from feedline.runtime.workers.base import Executor
from feedline.runtime.workers.buffers import BufferPool
from feedline.runtime.workers.factory import make_executor


@functools.cache
def _keep_heap_warm() -> None:
    """Saves a page fault for every 4 kB of every temporary array.

    glibc gives freed memory back to the system until it has seen one block of that size freed. This one is never
    touched, so it costs nothing, and with other allocators it does nothing.
    """
    np.empty(8 * 2**20, np.uint8)


def _for_own_generators(plan: Node, settings: Settings) -> Settings:
    def on_several_workers(node: Node) -> bool:
        return any(settings.place(user) != "inline" and settings.worker_count(user.workers) > 1 for user in node.asks)

    nodes = list(filter(on_several_workers, walk(plan)))
    found = nodes and check_own_generators(nodes, getattr(settings.initializer, "worker_init_fn", None))
    return replace(settings, in_turn=True) if found else settings


class Program:
    def __init__(self, plan: Node, settings: Settings) -> None:
        _keep_heap_warm()
        self.plan = plan
        self.settings = _for_own_generators(plan, settings)
        with settings.fetcher.serving():
            self.origins = Origins(plan)
        self.bases = self.origins.bases
        self.wholly_built_in = not any(node.user_code for node in walk(plan))
        self.layouts: dict[tuple[object, ...], StageLayout] = {}
        self.kept: dict[Node, Any] = {}
        """What a node's cursors keep from pass to pass. Each has a `close`."""
        self.clock = ConsumerClock()
        self._budget = settings.budget()
        self.buffers = BufferPool(self._budget)
        self._executors: dict[str, Executor] = {}
        self._pooled_windows = 0
        self._open_passes = 0
        self.trace: Trace | None = None
        self.reaching: Reaching = lambda near, far: near
        if any(isinstance(node, Mix | VirtualShards) for node in walk(plan)):
            self.reaching = lambda near, far: reaching(near, far())
        self._sharded = any(count > 1 for count, _ in shares(plan))
        self._sharded_for_one = shares(plan) == [(1, 0)]

    def access(self, node: Node) -> Access:
        make = implementation(node).access
        assert make is not None, f"{node.describe()} has no random access"
        return make(node, self)

    def steps(self, node: Node) -> list[Step]:
        make = implementation(node).steps
        assert make is not None, f"{node.describe()} is not row-wise"
        return make(node)

    def executor(self, placement: str) -> Executor | None:
        if placement != "inline" and placement not in self._executors:
            self._executors[placement] = make_executor(placement, self.settings, self.buffers)
        return self._executors.get(placement)

    def window_budget(self) -> int:
        # The user's own limit also covers the bytes that are fetched ahead.
        fetcher = self.settings.fetcher
        budget = self._budget - (fetcher.memory if self.settings.memory and fetcher.in_use else 0)
        return budget // max(1, self._pooled_windows)

    def begin(self, start: Checkpoint, lap: int = 0) -> tuple[Cursor, FailureLog]:
        """Opens a pass. Each must be given to `end`."""
        if self._sharded_for_one:
            warn_if_sharded_too_early()
        with self.settings.fetcher.serving():
            begin_epoch(self.plan, start.seed, start.epoch)
            for executor in self._executors.values():
                executor.begin_pass(start.epoch)
            log = FailureLog(self.origins, start.epoch, self.settings.max_errors, self._sharded)
            env = Env(start.seed, start.epoch, self.settings.on_error)
            cursor = Scope(self, env, log, lap, strict=start.strict).open(self.plan, start.position)
        self._open_passes += 1
        return cursor, log

    def first_span(self, start: Checkpoint) -> Span | None:
        cursor, _ = self.begin(start)
        try:
            return cursor.next(1)
        finally:
            self.end(cursor, finished=False)

    def run(self, start: Checkpoint, count: int, lap: int = 0) -> Checkpoint | None:
        """Computes `count` rows for the checkpoint after them. None if there are fewer."""
        cursor, _ = self.begin(start, lap)
        try:
            left = count
            while (span := cursor.next(1)) is not None:
                if len(span) >= left:
                    return Checkpoint(start.seed, start.epoch, span.mark(left), start.step + count)
                left -= len(span)
        finally:
            self.end(cursor, finished=False)
        return None

    def end(self, cursor: Cursor, finished: bool) -> None:
        try:
            cursor.close()
        finally:
            self._open_passes -= 1
            if finished:
                self.settings.fetcher.finish_pass()
            if not self._open_passes:
                self.settings.fetcher.abandon()
                for executor in self._executors.values():
                    executor.end_pass(finished)

    def close(self) -> None:
        for resource in (*self._executors.values(), *self.kept.values()):
            resource.close()
        self.buffers.clear()

    def layout(
        self, node: Node, batch: int | None, group: Group | None = None, above: Node | None = None
    ) -> StageLayout:
        key = (node, batch, group, above)
        if key not in self.layouts:
            layout = self.layouts[key] = lay_out(node, self.settings, self, batch, group, above)
            self._pooled_windows += sum(section.function.placement != "inline" for section in layout.sections)
        return self.layouts[key]

    def stages(self, node: Node, batch: int | None, on_error: str) -> list[StageLayout]:
        """The one stage that runs a node, or a stage that also batches and then one for the steps after that."""
        feed, chain = split_row_wise(node)
        fused = isinstance(feed, Group) and feed.fused and chain and on_error == "raise"
        if not fused:
            return [self.layout(node, batch)]
        assert isinstance(feed, Group) and isinstance(feed.size, int)
        later = [self.layout(node, batch, above=chain[0])] if len(chain) > 1 else []
        return [self.layout(chain[0], feed.size, feed), *later]

    def open(self, node: Node, scope: Scope, state: State | None, batch: int | None, failed: bool) -> Cursor:
        node = with_history(node, state)
        # With other optimizer settings, a state may come from a stage where this plan has none.
        if not needs_stage(node, failed) and not (state and "replay" in state):
            return self._open_cursor(node, scope, state)
        return Timed(self._open_stages(self.stages(node, batch, scope.env.on_error), scope, state), self.clock, None)

    def _open_cursor(self, node: Node, scope: Scope, state: State | None) -> Cursor:
        make: Any = implementation(node).cursor
        return Timed(make(node, scope, state), self.clock, node)

    def _open_stages(self, layouts: list[StageLayout], scope: Scope, state: State | None) -> Cursor:
        *earlier, layout = layouts
        if earlier:
            opening = functools.partial(self._open_stages, earlier, scope)
            stream = StreamFeed(layout.feed, scope, state, layout.seed_rows, opening, live=False)
            return Stage(layout, stream, scope, self)
        if layout.group is not None:
            if state is None or "batch" in state:
                feed = self._feed(layout, scope, state and state["input"])
                if feed.lead % (layout.seed_rows or 1) == 0:
                    lazy = not self.settings.reads_ahead and scope.goes_on_after_errors(layout.top)
                    kind = OnDemand if lazy and samples_beneath(layout) else Stage
                    return kind(layout, feed, scope, self, state["batch"] if state else 0)
            # The state was saved under other settings, at a place where no task can start.
            layout = self.layout(layout.top, None)
        return Stage(layout, self._feed(layout, scope, state), scope, self)

    def _feed(self, layout: StageLayout, scope: Scope, state: State | None) -> Feed:
        node = layout.feed
        if node.folds:
            return IndexFeed(node, scope, state, layout.seed_rows)
        make: Any = implementation(node).feed
        if make is not None:
            feed: Feed = make(node, scope, state, layout.seed_rows)
            return feed
        opening = functools.partial(self._open_cursor, node, scope)
        return StreamFeed(node, scope, state, layout.seed_rows, opening, node.live)


def needs_stage(node: Node, failed: bool) -> bool:
    """With `failed`, the reader of this node takes rows that are marked as failed."""
    return node.row_wise or node.folds or node.selects or (not failed and node.may_fail)
