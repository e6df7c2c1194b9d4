"""One segment of a stage at work: it keeps a window of tasks on an executor, and gives them back in order."""

import concurrent.futures
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Protocol

from feedline.core.chunk import Chunk
from feedline.core.errors import warn
from feedline.runtime.executors.base import Executor, Tracked, WorkerLost
from feedline.runtime.feeds import Task
from feedline.runtime.layout import Segment
from feedline.runtime.settings import Settings
from feedline.runtime.work import Env, Job, Outcome, Ticket

STALL_SECONDS = 60.0
_NOT_WORTH_A_HANDOVER = 200e-6
_HEAVY_TASK = 1e-3


class Host(Protocol):
    """What a lane needs from its stage."""

    env: Env
    live: bool
    settings: Settings

    def budget(self) -> int: ...

    def name_sample(self, origin: int) -> str: ...

    def name_samples(self, value: Ticket | Chunk) -> str: ...


class Lane:
    def __init__(
        self,
        segment: Segment,
        executor: Executor | None,
        upstream: "Lane | Callable[[int], Task | None]",
        host: Host,
    ) -> None:
        self.segment = segment
        self._executor = executor
        self._upstream = upstream
        self._host = host
        self._window: deque[tuple[Task, Future[Outcome]]] = deque()
        self._ended = False
        self._error: Exception | None = None
        self._pull_seconds = 0.0

    @property
    def idle(self) -> bool:
        return not self._window

    def __call__(self, want: int) -> Task | None:
        if self._executor is None:
            task = self._upstream(want)
            return task and self._finish(task, self.segment.work(Job(self._host.env, task.value)))
        self.fill(want)
        if not self._window:
            if self._error is not None:
                raise self._error
            return None
        outcome = self._wait(*self._window[0])
        return self._finish(self._window.popleft()[0], outcome)

    def run(self, task: Task) -> Task:
        """Runs a task out of turn."""
        if self._executor is None:
            return self._finish(task, self.segment.work(Job(self._host.env, task.value)))
        return self._finish(task, self._wait(task, self._submit(task)))

    def fill(self, want: int) -> None:
        pulled = False
        while not self._ended and self._has_room(pulled):
            start = time.perf_counter()
            try:
                task = self._upstream(want)
            except Exception as error:
                task, self._error = None, error
            self._pull_seconds = max(time.perf_counter() - start, self._pull_seconds / 2)
            if task is None:
                self._ended = True
            else:
                self._window.append((task, self._submit(task)))
                pulled = True

    def _has_room(self, pulled: bool) -> bool:
        if not self._window:
            return True
        meter, (head, future) = self.segment.meter, self._window[0]
        if self._host.live and not self._may_read_ahead(head):
            return False
        if pulled and future.done() and (isinstance(self._upstream, Lane) or isinstance(head.value, Chunk)):
            return False
        if not meter.rows:
            return len(self._window) < self.segment.workers
        if len(self._window) < self._least_window():
            return True
        rows = sum(task.count for task, _ in self._window) + self._window[-1][0].count
        return (
            len(self._window) < self._host.settings.window(self.segment.workers)
            and rows * meter.bytes_per_row <= self._host.budget()
        )

    def _may_read_ahead(self, head: Task) -> bool:
        """Waiting for more of a live stream holds back rows that are here. It pays only if the work is far slower."""
        meter = self.segment.meter
        return meter.tasks > 1 and meter.least_seconds_per_row * head.count > max(self._pull_seconds, _HEAVY_TASK)

    def _least_window(self) -> int:
        """The tasks that keep the workers busy, whatever their size. Fewer do where threads share a task."""
        segment, meter = self.segment, self.segment.meter
        least = self._host.settings.least_window(segment.work.placement, segment.workers)
        return least and max(least, round(segment.workers * meter.task_seconds / meter.seconds))

    def _submit(self, task: Task) -> Future[Outcome]:
        assert self._executor is not None
        work, meter, job = self.segment.work, self.segment.meter, Job(self._host.env, task.value)
        trivial = meter.rows and meter.seconds_per_row * task.count < _NOT_WORTH_A_HANDOVER
        if trivial and work.placement == "threads" and not work.user_code and self._host.settings.timeout is None:
            future: Future[Outcome] = Future()
            future.set_result(work(job))
            return future
        return self._executor.submit(work, job, self.segment.workers)

    def _wait(self, task: Task, future: Future[Outcome]) -> Outcome:
        start, timeout = time.perf_counter(), self._host.settings.timeout
        while not future.done():
            left = STALL_SECONDS if timeout is None else min(STALL_SECONDS, start + timeout - time.perf_counter())
            if concurrent.futures.wait([future], max(0.0, left)).done:
                break
            waited = time.perf_counter() - start
            message = f"{self.segment.label} has not finished after {waited:.1f} s. {self._samples(task, future)}"
            if timeout is not None and waited >= timeout:
                raise TimeoutError(message)
            warn(message)
        self.segment.meter.waited += time.perf_counter() - start
        try:
            return future.result()
        except WorkerLost as error:
            raise WorkerLost(f"{error} {self._samples(task, future)}") from None

    def _samples(self, task: Task, future: Future[Outcome]) -> str:
        origin = future.sample() if isinstance(future, Tracked) else -1
        last = f"It last started on {self._host.name_sample(origin)}. " if origin >= 0 else ""
        return f"{last}Its samples: {self._host.name_samples(task.value)}"

    def _finish(self, task: Task, outcome: Outcome) -> Task:
        size = outcome.chunk.estimate_bytes()
        if isinstance(task.value, Chunk):
            size = max(size, task.value.estimate_bytes())
        segment = self.segment
        segment.meter.record(task.count, outcome.cost, size)
        if segment.tuner is not None:
            segment.workers = segment.tuner.workers(segment.meter)
        return Task(task.start, task.count, task.mark, outcome.chunk)

    def close(self) -> None:
        self._ended = True
        while self._window:
            self._window.pop()[1].cancel()
