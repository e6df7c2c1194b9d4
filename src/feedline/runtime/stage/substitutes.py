"""`on_error="replace"` on a stream, where no other record can be fetched: the last good row stands in.

Bad rows at the very start wait for the first good one. A checkpoint reaches back to the row that would stand in
next, so that a resumed pass has it too. A rank that has no good row at all borrows the first one of any rank.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from feedline.core.chunk import Chunk, merge
from feedline.core.rng import combine_all
from feedline.plan.leaves import Scan
from feedline.plan.node import Node, walk
from feedline.plan.orders import Shard
from feedline.plan.structure import Reorder
from feedline.runtime.stage.feeds import StreamFeed, Task
from feedline.runtime.stage.layout import StageLayout
from feedline.runtime.stage.window import TaskWindow
from feedline.runtime.stream.cursor import Mark, Scope
from feedline.usercode.copying import snapshot


def _undivided(node: Node) -> Node:
    if not isinstance(node, Reorder):
        return replace(node, share=None) if isinstance(node, Scan) else node
    if isinstance(node.order, Shard):
        return replace(node, order=replace(node.order, count=1, index=0))
    return node.with_inputs([_undivided(node.input)])


class Substitutes:
    def __init__(self) -> None:
        self._substitute: Chunk | None = None
        self._anchor: tuple[int, Mark] | None = None
        self._owed: list[int] = []

    def borrow(self, layout: StageLayout, windows: Sequence[TaskWindow], scope: Scope) -> Task | None:
        """At the end of the feed: an empty task for `fill`, if rows are still owed and another rank has a good one."""
        if not self._owed or self._anchor is None or not any(node.rank_share for node in walk(layout.feed)):
            return None
        whole = _undivided(layout.feed)
        feed = StreamFeed(whole, scope, None, layout.seed_rows, lambda _: scope.open(whole, None, failed=True), True)
        with contextlib.closing(feed.inputs[0]):
            while (task := feed.take(1, 1)) is not None:
                for window in windows:
                    task = window.run(task)
                assert isinstance(task.value, Chunk)
                if len(task.value):
                    good = replace(task.value, seed_groups=None, failures=(), notices=())
                    self._substitute = replace(good.take(slice(1)), positions=np.array([-1]))
                    return Task(self._owed[-1] + 1, 0, self._anchor[1], good.take(slice(0)))
        return None

    def fill(self, chunk: Chunk, task: Task, seed_rows: int) -> tuple[Chunk, Callable[[int], tuple[int, Mark]]]:
        """The chunk with a row for each failure, and for each position the place that a resume must start from."""
        earlier, mark, good = self._anchor or (task.start, task.mark), task.mark, chunk.positions

        def anchors(position: int) -> tuple[int, Mark]:
            before = int(np.searchsorted(good, position))
            return (int(good[before - 1]) // seed_rows * seed_rows, mark) if before else earlier

        self._anchor = anchors(task.start + task.count)
        self._owed += sorted({failure.position for failure in chunk.failures} - set(good.tolist()))
        chunk = replace(chunk, seed_groups=None, failures=())
        parts = [chunk]
        if self._substitute is not None or len(chunk):
            for position in self._owed:
                before = int(np.searchsorted(good, position))
                substitute = (
                    self._substitute if self._substitute and not before else chunk.take(np.array([max(0, before - 1)]))
                )
                distance = np.array([position]) - substitute.positions
                keys = combine_all(substitute.keys, distance)
                parts.append(
                    replace(substitute, columns=snapshot(substitute.columns), keys=keys, positions=np.array([position]))
                )
            self._owed = []
        if len(chunk):
            last = chunk.take(np.array([len(chunk) - 1]))
            self._substitute = last.with_columns(snapshot(last.columns))
        return merge(parts), anchors
