"""The cursor that does the work: it cuts its feed into tasks, sends them through its windows, and settles failures."""

import functools
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from feedline.core.chunk import Chunk, Failure, merge
from feedline.core.permutation import Positions
from feedline.plan.analysis.fingerprint import outer_mixes
from feedline.plan.batching import Collate
from feedline.runtime.failures import can_skip
from feedline.runtime.notices import tell
from feedline.runtime.origins import Origins
from feedline.runtime.settings import Settings
from feedline.runtime.stage.feeds import Feed, Task
from feedline.runtime.stage.fetch_ahead import FetchAhead, ranges_of, remote_reads
from feedline.runtime.stage.layout import StageLayout
from feedline.runtime.stage.substitutes import Substitutes
from feedline.runtime.stage.task import Selection, TaskFunction
from feedline.runtime.stage.window import TaskWindow
from feedline.runtime.state.mix_records import replaying
from feedline.runtime.stream.cursor import Cursor, Mark, Scope, Span, State, lost_batch
from feedline.runtime.workers.base import Executor

# Long enough to hide a handover, short enough to keep the workers level and the consumer's waits even.
_TASK_SECONDS = {"inline": 0.004, "threads": 0.010}
_LONG_TASK_SECONDS = 0.030
# Small batches are views of their task's memory, so a kept batch keeps this much alive at most.
_TASK_BYTES = 8 * 2**20
_MOST_ROWS = 65536
_MOST_SUBSTITUTES = 50


class Resources(Protocol):
    settings: Settings
    origins: Origins

    def executor(self, placement: str) -> Executor | None: ...

    def window_budget(self) -> int: ...


class Stage(Cursor):
    """`first_batch` is the number of the first batch, in a stage that also batches."""

    def __init__(
        self, layout: StageLayout, feed: Feed, scope: Scope, resources: Resources, first_batch: int = 0
    ) -> None:
        self._layout, self._feed, self._scope, self._resources = layout, feed, scope, resources
        self.inputs = feed.inputs
        self.env = replace(scope.env, batch_origin=feed.lead - first_batch * layout.unit) if layout.group else scope.env
        self.live = feed.live
        self.settings = resources.settings
        self._error: BaseException | None = None
        self._goes_on = self.env.on_error == "raise" and scope.goes_on_after_errors(layout.top)
        self._ready: deque[Span] = deque()
        # A stage that only joins batches replaces none, and a batch to replay would keep a mix from losing an input.
        only_joins = isinstance(layout.top, Collate) and layout.top.input is layout.feed
        replaces = not feed.absolute and not (only_joins and outer_mixes(layout.feed))
        self._substitutes = Substitutes() if self.env.on_error == "replace" and replaces else None
        # No cycle through the windows, so that dropped batches go back to the pool at once.
        host: Stage = weakref.proxy(self)
        self._pull: Callable[[int], Task | None] = lambda want: feed.take(host._task_rows(), want)
        self._windows: list[TaskWindow] = []
        self._fetching: list[FetchAhead] = []
        for section in layout.sections:
            self._fetch_ahead_of(section.function)
            self._pull = TaskWindow(section, resources.executor(section.function.placement), self._pull, host)
            self._windows.append(self._pull)

    def _fetch_ahead_of(self, function: TaskFunction) -> None:
        if self.live or not self.settings.reads_ahead or function.placement not in ("inline", "threads"):
            return
        reads = remote_reads(self._layout.feed) if function.access else []
        if reads or (not function.access and function.steps and function.steps[0].fetches):
            ranges = functools.partial(ranges_of, function, reads, self.env)
            self._pull = FetchAhead(self._pull, ranges, self.settings.fetcher)
            self._fetching.append(self._pull)

    def budget(self) -> int:
        shard = self._scope.shard
        return self._resources.window_budget() // (shard.on_this_rank if shard else 1)

    def name_sample(self, origin: int) -> str:
        return self._resources.origins.name(origin)

    def name_samples(self, value: Selection | Chunk) -> str:
        if isinstance(value, Selection):
            assert self._layout.access is not None
            value = self._layout.access.fetch(value, replace(self.env, only_origins=True))
        names = [self.name_sample(origin) for origin in value.origins[:8].tolist()]
        return ", ".join(names) + (f" and {len(value) - len(names):,} more" if len(value) > len(names) else "")

    def _task_rows(self) -> int:
        places = (section.function.placement for section in self._layout.sections)
        if not self.settings.reads_ahead or (self.settings.in_turn and "processes" in places):
            return self._layout.unit
        rows = float(_MOST_ROWS)
        for section in self._layout.sections:
            meter = section.meter
            seconds = _TASK_SECONDS.get(section.function.placement, _LONG_TASK_SECONDS)
            # A built-in task waits about as long for the GIL or a server whatever its size, so waiting counts little.
            waits = meter.seconds_per_row / (1 if section.function.user_code else 8)
            pace = max(meter.cpu_per_row, waits)
            size = min(_TASK_BYTES, self.budget() / (2 * section.workers + 1))
            rows = min(
                rows,
                8 * meter.largest_task,
                seconds / (pace + 1e-12),
                size / (meter.bytes_per_row + 1),
            )
        return max(1, int(rows) // self._layout.unit) * self._layout.unit

    @property
    def drained(self) -> bool:
        """Whether it has random access, and has given out everything."""
        idle = all(window.idle for window in self._windows) and all(ahead.idle for ahead in self._fetching)
        return self._feed.absolute and self._feed.ended and idle

    def prime(self) -> None:
        """Starts the first tasks without waiting for any."""
        if self._feed.absolute and self._layout.sections[0].function.placement != "inline":
            self._windows[0].fill(1)

    def next(self, want: int) -> Span | None:
        while self._error is None:
            if self._ready:
                return self._ready.popleft()
            if (task := self._pull(want)) is None and self._substitutes is not None:
                task = self._substitutes.borrow(self._layout, self._windows, self._scope)
            if task is None:
                return None
            assert isinstance(task.value, Chunk)
            if task.value.notices:
                tell(self._scope.program, task.value.notices)
            chunk = task.value
            if chunk.failures and self._goes_on:
                self._ready.extend(self._around_failures(task, chunk))
                continue
            if chunk.failures:
                chunk = self._settle(chunk)
            anchors = None
            if self._substitutes is not None:
                chunk, anchors = self._substitutes.fill(chunk, task, self._feed.seed_rows or 1)
            if len(chunk) and chunk.positions[0] < self._feed.lead:
                chunk = chunk.take(slice(int(np.searchsorted(chunk.positions, self._feed.lead)), None))
            if len(chunk):
                return Span(Chunk(chunk.columns, chunk.keys, chunk.origins), self._mark(task, chunk.positions, anchors))
        raise self._error

    def _around_failures(self, task: Task, chunk: Chunk) -> Iterator[Span]:
        """The task's rows, with the first error of each failed batch in that batch's place."""
        unit, done = self._layout.unit if self._layout.group else 1, self._feed.lead

        def rows_before(end: int) -> Iterator[Span]:
            if len(rows := chunk.take(slice(*np.searchsorted(chunk.positions, [done, end]).tolist()))):
                yield Span(Chunk(rows.columns, rows.keys, rows.origins), self._mark(task, rows.positions, None))

        for failure in sorted(chunk.failures, key=lambda failure: failure.position):
            if failure.position >= done:
                yield from rows_before(failure.position)
                done = min(failure.position + unit - (failure.position - task.start) % unit, task.start + task.count)
                error = self._scope.log.report(failure, chunk, "raise", self._scope.advice)
                assert error is not None
                yield lost_batch(error, self._mark(task, np.array([done - 1]), None))
        yield from rows_before(task.start + task.count)

    def _settle(self, whole: Chunk) -> Chunk:
        """Reports the failures in order. The rows from one that ends the pass are cut off."""
        failures, chunk = sorted(whole.failures, key=lambda failure: failure.position), replace(whole, failures=())
        for number, failure in enumerate(failures):
            if failure.position >= self._feed.lead:
                self._error = self._scope.log.report(failure, whole, self.env.on_error, self._scope.advice)
            if self._error is None and self.env.on_error == "replace" and failure.position not in chunk.positions:
                chunk = self._substitute(chunk, failure)
            if self._error is not None:
                failures = failures[:number]
                chunk = chunk.take(slice(int(np.searchsorted(chunk.positions, failure.position))))
                break
        return replace(chunk, failures=tuple(failures)) if self._substitutes else chunk

    def _substitute(self, chunk: Chunk, failure: Failure) -> Chunk:
        if failure.position < self._feed.lead:
            return chunk
        for attempt in range(_MOST_SUBSTITUTES):
            if (selection := self._feed.substitute(failure.position, attempt)) is None:
                return chunk
            task = Task(failure.position, 1, lambda _: {}, selection)
            for window in self._windows:
                task = window.run(task)
            assert isinstance(task.value, Chunk)
            if len(task.value):
                return merge([chunk, replace(task.value, failures=())])
            if fatal := next((other for other in task.value.failures if not can_skip(other)), None):
                self._error = self._scope.log.exception(fatal)
                return chunk
        self._error = self._scope.log.exception(failure, f"So did {_MOST_SUBSTITUTES} samples tried in its place.")
        return chunk

    def _mark(self, task: Task, positions: Positions, anchors: Callable[[int], tuple[int, Mark]] | None) -> Mark:
        feed_mark, seed_rows, group = task.mark, self._feed.seed_rows or 1, self._layout.group
        absolute, unit, origin = self._feed.absolute, self._layout.unit, self.env.batch_origin
        reaching = self._scope.program.reaching
        first = min(max(task.start, self._feed.lead), int(positions[0]))

        def mark(count: int) -> State:
            position = int(positions[count - 1]) + 1 if count else first
            if group is not None:
                return {"batch": -((origin - position) // unit), "input": feed_mark(position)}
            if absolute:
                return feed_mark(position)
            anchor, anchor_mark = anchors(position) if anchors else (position - position % seed_rows, feed_mark)
            state = anchor_mark(anchor)
            if position == anchor:
                return state
            return replaying(position - anchor, state, lambda: feed_mark(position), reaching)

        return mark

    def close(self) -> None:
        for window in self._windows:
            window.close()
        for ahead in self._fetching:
            ahead.close()
        self._feed.close()
        super().close()
