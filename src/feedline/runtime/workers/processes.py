"""The executor that runs tasks in worker processes.

A worker never hears of a change. When there is a new work, or the user's objects may have changed, new workers start
from the loader's process as it is then, which a fork makes cheap.
"""

import weakref
from collections import Counter
from concurrent.futures import Future

from feedline.runtime.settings import Settings
from feedline.runtime.stage.task import TaskFunction, TaskInput, TaskResult
from feedline.runtime.workers.group import WorkerGroup, stop_all


class ProcessPool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._functions: list[TaskFunction] = []
        self._size = 0
        self._resting = False
        self._turns: Counter[TaskFunction] = Counter()
        self._current: WorkerGroup | None = None
        self._groups: list[WorkerGroup] = []
        weakref.finalize(self, stop_all, self._groups).atexit = False

    def submit(self, function: TaskFunction, task: TaskInput, workers: int) -> Future[TaskResult]:
        if function not in self._functions or workers > self._size:
            self._functions = list(dict.fromkeys([*self._functions, function]))
            self._size = max(self._size, workers)
            self._retire()
        if self._current is None:
            self._current = WorkerGroup(self._functions, self._size, self._settings, self._settings.in_turn)
            self._groups[:] = [*(group for group in self._groups if group.running), self._current]
        if not self._settings.in_turn:
            return self._current.submit(function, task)
        self._turns[function] += 1
        return self._current.submit(function, task, (self._turns[function] - 1) % self._size)

    def _retire(self) -> None:
        if self._current is not None:
            self._current.retire()
            self._current = None

    def begin_pass(self, epoch: int) -> None:
        self._turns.clear()
        if not self._settings.persistent and any(function.user_code for function in self._functions):
            self._retire()
        elif self._resting and self._current is not None and not self._current.recovers():
            self.close()
        self._resting = False

    def end_pass(self, finished: bool) -> None:
        if self._settings.persistent and self._current is not None:
            self._current.abandon()
            self._resting = True
        else:
            self.close()

    def close(self) -> None:
        self._current = None
        stop_all(self._groups)
