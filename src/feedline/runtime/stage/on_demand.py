"""A DataLoader without workers. It reads a batch only when that is asked for, so all that it adds is paid per batch.

Therefore the order, the keys and the groups are worked out for many batches at once, and no task is made for each.
"""

import time
from collections import deque
from dataclasses import replace
from typing import Any

from feedline.core import workspace
from feedline.core.chunk import Chunk
from feedline.core.workspace import ThreadTime
from feedline.plan.batching import BatchInfo
from feedline.runtime.index.access import ReorderAccess
from feedline.runtime.index.samples import SamplesAccess
from feedline.runtime.stage.cursor import Stage
from feedline.runtime.stage.feeds import Task
from feedline.runtime.stage.layout import StageLayout
from feedline.runtime.stage.task import Cost, Selection
from feedline.runtime.stream.cursor import Span
from feedline.usercode import seeding

_PLANNED_ROWS = 4096


def samples_beneath(layout: StageLayout) -> SamplesAccess | None:
    """The map-style dataset, if the stage only reads it in some order and collates it, on the caller's thread."""
    access, (first, *others) = layout.access, layout.sections
    while isinstance(access, ReorderAccess):
        access = access.inputs[0]
    simple = layout.feed.folds and layout.group and layout.group.input is layout.feed and not others
    return access if simple and first.function.placement == "inline" and isinstance(access, SamplesAccess) else None


class OnDemand(Stage):
    def __init__(self, layout: StageLayout, *arguments: Any) -> None:
        super().__init__(layout, *arguments)
        self._samples: Any = samples_beneath(layout)
        self._collate: Any = layout.sections[0].function.steps[-1]
        self._planned: deque[tuple[Task, Chunk, Chunk, int]] = deque()

    def _plan(self) -> None:
        unit, function = self._layout.unit, self._layout.sections[0].function
        if (task := self._feed.take(-(-_PLANNED_ROWS // unit) * unit, 1)) is not None:
            assert isinstance(task.value, Selection) and function.access is not None
            rows = function.access.fetch(task.value, replace(self.env, only_origins=True))
            groups = function.steps[-2](rows, self.env)
            self._planned.extend((task, rows, groups, number) for number in range(len(groups)))

    def next(self, want: int) -> Span | None:
        if not self._planned:
            self._plan()
        if not self._planned:
            return None
        task, rows, groups, number = self._planned.popleft()
        start, first, samples = time.perf_counter(), number * self._layout.unit, self._samples
        mine = slice(first, first + self._layout.unit)
        origins = rows.origins[mine]
        restore = seeding.set_aside()
        outer_epoch, workspace.current.epoch = workspace.current.epoch, self.env.epoch
        try:
            keys = samples.keys_at((origins - samples.base).tolist(), ())
            found, errors = samples.read(keys, [0, len(keys)], rows.keys[mine], origins, self.env)
            read = time.perf_counter()
            batch = rows.take(mine).without(errors) if errors else self._collated(found, groups, number)
        finally:
            workspace.current.epoch = outer_epoch
            restore()
        seconds = time.perf_counter() - start
        cost = Cost(
            (read - start, 0.0, 0.0, start + seconds - read), seconds, (ThreadTime(start, seconds, seconds, 0),)
        )
        self._layout.sections[0].meter.record(len(keys), cost, 0)
        if batch.failures:
            return next(self._around_failures(task, batch.take(slice(0))))
        return Span(batch, self._mark(task, groups.positions[number : number + 1], None))

    def _collated(self, samples: list[Any], groups: Chunk, number: int) -> Chunk:
        one, step = slice(number, number + 1), self._collate
        if step.user is None:
            try:
                (batch,) = step.collator.collate(step.names, [samples], BatchInfo(self.env.epoch, 0))
                return Chunk([[batch]], groups.keys[one], groups.origins[one])
            except Exception:
                pass  # The step finds the failure again, and names its samples.
        group = groups.take(one)
        result: Chunk = step(group.with_columns([[samples], *group.columns]), self.env)
        return result
