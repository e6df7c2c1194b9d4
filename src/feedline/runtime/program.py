"""A plan made ready to run: what lasts from pass to pass, and the choice of a cursor for each node."""

import functools

import numpy as np

from feedline.plan.batching import Collate, Group
from feedline.plan.leaves import Read
from feedline.plan.node import Node, Parallel, walk
from feedline.plan.rowwise import Map, Op, RowWise
from feedline.plan.structure import Sampled
from feedline.plan.traps import warn_of_own_generators
from feedline.runtime.buffers import BufferPool
from feedline.runtime.clock import ConsumerClock, Timed
from feedline.runtime.cursor import Cursor, Scope, State
from feedline.runtime.cursors.registry import load_cursors, may_fault, open_cursor
from feedline.runtime.epoch_start import begin_epoch
from feedline.runtime.executors.base import Executor
from feedline.runtime.executors.factory import make_executor
from feedline.runtime.failures import FailureLog
from feedline.runtime.feeds import Feed, IndexFeed, StreamFeed, sampler_feed
from feedline.runtime.layout import Layout, lay_out, split_row_wise
from feedline.runtime.origins import Origins
from feedline.runtime.settings import Settings
from feedline.runtime.stage import Stage
from feedline.runtime.work import Env


@functools.cache
def _keep_heap_warm() -> None:
    """Saves a page fault for every 4 kB of every temporary array.

    glibc gives freed memory back to the system until it has seen one block of that size freed. This one is never
    touched, so it costs nothing, and with other allocators it does nothing.
    """
    np.empty(8 * 2**20, np.uint8)


class Program:
    def __init__(self, plan: Node, settings: Settings) -> None:
        load_cursors()
        _keep_heap_warm()
        self.plan = plan
        self.settings = settings
        self.origins = Origins(plan)
        self.bases = self.origins.bases
        self.wholly_built_in = not any(node.user_code for node in walk(plan))
        self.layouts: dict[tuple[object, ...], Layout] = {}
        self.clock = ConsumerClock()
        self._budget = settings.budget()
        self.buffers = BufferPool(self._budget)
        self._executors: dict[str, Executor] = {}
        self._pooled_lanes = 0
        self._open_passes = 0
        warn_of_own_generators([node for node in walk(plan) if self._on_several_workers(node)])

    def _on_several_workers(self, node: Node) -> bool:
        if not (node.user_code and isinstance(node, Read | RowWise)):
            return False
        asked = (
            [op.parallel for op in node.ops if isinstance(op, Op)]
            if isinstance(node, Map)
            else [getattr(node, "parallel", Parallel())]
        )
        settings = self.settings
        return any(settings.place(user) != "inline" and settings.worker_count(user.workers) > 1 for user in asked)

    def executor(self, placement: str) -> Executor | None:
        if placement != "inline" and placement not in self._executors:
            self._executors[placement] = make_executor(placement, self.settings, self.buffers)
        return self._executors.get(placement)

    def lane_budget(self) -> int:
        return self._budget // max(1, self._pooled_lanes)

    def begin(self, seed: int, epoch: int, state: State | None) -> tuple[Cursor, FailureLog]:
        """Opens a pass. Each must be given to `end`."""
        begin_epoch(self.plan, seed, epoch)
        for executor in self._executors.values():
            executor.begin_pass(epoch)
        log = FailureLog(self.origins, epoch, self.settings.max_errors)
        cursor = Scope(self, Env(seed, epoch, self.settings.on_error), log).open(self.plan, state)
        self._open_passes += 1
        return cursor, log

    def end(self, cursor: Cursor, finished: bool) -> None:
        try:
            cursor.close()
        finally:
            self._open_passes -= 1
            if not self._open_passes:
                for executor in self._executors.values():
                    executor.end_pass(finished)

    def close(self) -> None:
        for executor in self._executors.values():
            executor.close()
        self.buffers.clear()

    def layout(self, node: Node, batch: int | None, group: Group | None = None, above: Node | None = None) -> Layout:
        key = (node, batch, group, above)
        if key not in self.layouts:
            layout = self.layouts[key] = lay_out(node, self.settings, self.bases, batch, group, above)
            self._pooled_lanes += sum(segment.work.placement != "inline" for segment in layout.segments)
        return self.layouts[key]

    def open(self, node: Node, scope: Scope, state: State | None, batch: int | None, faults: bool) -> Cursor:
        if not needs_stage(node, faults):
            return self._open_cursor(node, scope, state)
        return Timed(self._open_stage(node, scope, state, batch), self.clock, None)

    def _open_cursor(self, node: Node, scope: Scope, state: State | None) -> Cursor:
        return Timed(open_cursor(node, scope, state), self.clock, node)

    def _open_stage(self, node: Node, scope: Scope, state: State | None, batch: int | None) -> Cursor:
        collate = fused_collate(node) if scope.env.on_error == "raise" else None
        if collate is None:
            layout = self.layout(node, batch)
            return Stage(layout, self._feed(layout, scope, state), scope, self)
        if collate is node:
            return self._open_fused(collate, scope, state)
        layout = self.layout(node, batch, above=collate)
        feed = StreamFeed(lambda saved: self._open_fused(collate, scope, saved), False, state, layout.block)
        return Stage(layout, feed, scope, self)

    def _feed(self, layout: Layout, scope: Scope, state: State | None) -> Feed:
        node = layout.feed
        if isinstance(node, Sampled):
            return sampler_feed(node, scope, state, layout.block)
        if node.folds:
            return IndexFeed(node, scope, state, layout.block)
        return StreamFeed(lambda saved: self._open_cursor(node, scope, saved), node.live, state, layout.block)

    def _open_fused(self, collate: Collate, scope: Scope, state: State | None) -> Cursor:
        group = collate.input
        assert isinstance(group, Group) and isinstance(group.size, int)
        if state is None or "batch" in state:
            layout = self.layout(collate, group.size, group)
            feed = self._feed(layout, scope, state and state["input"])
            if feed.lead % (layout.block or 1) == 0:
                return Stage(layout, feed, scope, self, state["batch"] if state else 0)
        # The state was saved under other settings, at a place where no task can start.
        layout = self.layout(collate, None)
        return Stage(layout, self._feed(layout, scope, state), scope, self)


def needs_stage(node: Node, faults: bool) -> bool:
    return isinstance(node, RowWise | Sampled) or node.folds or (not faults and may_fault(node))


def fused_collate(node: Node) -> Collate | None:
    """The `Collate` at the bottom of a run of row-wise nodes, if the optimizer fused it with the stage beneath."""
    feed, chain = split_row_wise(node)
    return chain[0] if isinstance(feed, Group) and feed.fused and chain and isinstance(chain[0], Collate) else None
