"""One section of a stage at work: it keeps a window of tasks on an executor, and gives them back in order."""

import concurrent.futures
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Protocol, TypeVar

from feedline.core.chunk import Chunk
from feedline.core.errors import warn
from feedline.runtime.settings import Settings
from feedline.runtime.stage.feeds import Task
from feedline.runtime.stage.layout import Section
from feedline.runtime.stage.task import Env, Selection, TaskInput, TaskResult
from feedline.runtime.workers.base import Executor, Tracked, WorkerLost

STALL_SECONDS = 60.0
_THREAD_HANDOVER_SECONDS = 200e-6
_PROCESS_HANDOVER_SECONDS = 600e-6
_SENT_BYTES_PER_SECOND = 1e9
_HEAVY_TASK = 1e-3


T = TypeVar("T")


def await_result(future: Future[T], timeout: float | None, label: str, samples: Callable[[], str]) -> T:
    """Warns of a stall. Its messages name the work by `label` and `samples`."""
    start = time.perf_counter()
    while not future.done():
        left = STALL_SECONDS if timeout is None else min(STALL_SECONDS, start + timeout - time.perf_counter())
        if concurrent.futures.wait([future], max(0.0, left)).done:
            break
        waited = time.perf_counter() - start
        message = f"{label} has not finished after {waited:.1f} s. {samples()}"
        if timeout is not None and waited >= timeout:
            raise TimeoutError(message)
        warn(message)
    try:
        return future.result()
    except WorkerLost as error:
        raise WorkerLost(f"{error} {samples()}") from None


class Host(Protocol):
    """What a window needs from its stage."""

    env: Env
    live: bool
    settings: Settings

    def budget(self) -> int: ...

    def name_sample(self, origin: int) -> str: ...

    def name_samples(self, value: Selection | Chunk) -> str: ...


class TaskWindow:
    def __init__(
        self,
        section: Section,
        executor: Executor | None,
        upstream: "TaskWindow | Callable[[int], Task | None]",
        host: Host,
    ) -> None:
        self.section = section
        self._executor = executor
        self._upstream = upstream
        self._host = host
        self._window: deque[tuple[Task, Future[TaskResult]]] = deque()
        self._ended = False
        self._error: Exception | None = None
        self._pull_seconds = 0.0

    @property
    def idle(self) -> bool:
        return not self._window

    def __call__(self, want: int) -> Task | None:
        if self._executor is None:
            task = self._upstream(want)
            return task and self._finish(task, self.section.function(TaskInput(self._host.env, task.value)))
        self.fill(want)
        if not self._window:
            if self._error is not None:
                raise self._error
            return None
        result = self._wait(*self._window[0])
        return self._finish(self._window.popleft()[0], result)

    def run(self, task: Task) -> Task:
        """Runs a task out of turn."""
        if self._executor is None:
            return self._finish(task, self.section.function(TaskInput(self._host.env, task.value)))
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
        meter, (head, future) = self.section.meter, self._window[0]
        if self._host.live and not self._may_read_ahead(head):
            return False
        if pulled and future.done() and (isinstance(self._upstream, TaskWindow) or isinstance(head.value, Chunk)):
            return False
        if not meter.rows:
            return len(self._window) < self.section.workers
        if len(self._window) < self._least_window():
            return True
        rows = sum(task.count for task, _ in self._window) + self._window[-1][0].count
        return (
            len(self._window) < self._host.settings.window(self.section.workers)
            and rows * meter.bytes_per_row <= self._host.budget()
        )

    def _may_read_ahead(self, head: Task) -> bool:
        """Waiting for more of a live stream holds back rows that are here. It pays only if the work is far slower."""
        meter = self.section.meter
        return meter.tasks > 1 and meter.least_seconds_per_row * head.count > max(self._pull_seconds, _HEAVY_TASK)

    def _least_window(self) -> int:
        """The tasks that keep the workers busy, whatever their size. Fewer do where threads share a task."""
        section, meter = self.section, self.section.meter
        least = self._host.settings.least_window(section.function.placement, section.workers)
        return least and max(least, round(section.workers * meter.task_seconds / meter.seconds))

    def _submit(self, task: Task) -> Future[TaskResult]:
        assert self._executor is not None
        function, given = self.section.function, TaskInput(self._host.env, task.value)
        if not self._is_cheaper_here(task):
            return self._executor.submit(function, given, self.section.workers)
        future: Future[TaskResult] = Future()
        future.set_result(replace(function, placement="inline")(given))
        return future

    def _is_cheaper_here(self, task: Task) -> bool:
        """Whether handing the task to a worker would cost the caller's thread more than doing it."""
        function, meter, settings = self.section.function, self.section.meter, self._host.settings
        if not meter.rows or settings.timeout is not None:
            return False
        seconds = meter.seconds_per_row * task.count
        if settings.in_turn and function.user_code:
            return False
        if function.placement == "threads":
            return not function.user_code and seconds < _THREAD_HANDOVER_SECONDS
        # A worker that reads its rows itself is sent next to nothing, and torch's workers are promised to user code.
        if settings.executor != "auto" or settings.initializer is not None or not isinstance(task.value, Chunk):
            return False
        return seconds < _PROCESS_HANDOVER_SECONDS + meter.bytes_per_row * task.count / _SENT_BYTES_PER_SECOND

    def _wait(self, task: Task, future: Future[TaskResult]) -> TaskResult:
        start = time.perf_counter()
        try:
            return await_result(
                future, self._host.settings.timeout, self.section.label, lambda: self._samples(task, future)
            )
        finally:
            self.section.meter.waited += time.perf_counter() - start

    def _samples(self, task: Task, future: Future[TaskResult]) -> str:
        origin = future.sample() if isinstance(future, Tracked) else -1
        last = f"It last started on {self._host.name_sample(origin)}. " if origin >= 0 else ""
        return f"{last}Its samples: {self._host.name_samples(task.value)}"

    def _finish(self, task: Task, result: TaskResult) -> Task:
        if task.claim is not None:
            task.claim.close()
        if result.traffic is not None:
            self._host.settings.fetcher.counter.add(*result.traffic)
        size = result.chunk.estimate_bytes()
        if isinstance(task.value, Chunk):
            size = max(size, task.value.estimate_bytes())
        section = self.section
        section.meter.record(task.count, result.cost, size)
        if result.images:
            section.meter.images.update(result.images)
        if section.tuner is not None:
            section.workers = section.tuner.workers(section.meter)
        return Task(task.start, task.count, task.mark, result.chunk)

    def close(self) -> None:
        self._ended = True
        while self._window:
            self._window.pop()[1].cancel()
