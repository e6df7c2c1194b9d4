"""What a stage needs from an executor."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Protocol

from feedline.runtime.stage.task import TaskFunction, TaskInput, TaskResult


class WorkerLost(RuntimeError):
    """A worker process died, for instance because it ran out of memory. The message names the samples that it had."""


class Tracked(Future[TaskResult]):
    """A future whose `sample()` is the origin of the row that its worker's user code is at, or -1."""

    def __init__(self, sample: Callable[[], int]) -> None:
        super().__init__()
        self.sample = sample


class Executor(Protocol):
    def submit(self, function: TaskFunction, task: TaskInput, workers: int) -> Future[TaskResult]:
        """Queues a task, first in first out, on a pool of at least `workers`. The future may be cancelled."""

    def begin_pass(self, epoch: int) -> None:
        """A pass starts. The user's objects have been told, and may have changed since the last one."""

    def end_pass(self, finished: bool) -> None:
        """No pass is open any more. After one that was not `finished`, only persistent workers may be left."""

    def close(self) -> None:
        """Stops every worker. A later `submit` starts new ones."""
