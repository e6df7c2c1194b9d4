"""The executor that runs works in worker processes.

A worker never hears of a change. When there is a new work, or the user's objects may have changed, new workers start
from the loader's process as it is then, which a fork makes cheap.
"""

import weakref
from concurrent.futures import Future

from feedline.runtime.executors.crew import Crew, stop_all
from feedline.runtime.settings import Settings
from feedline.runtime.work import Job, Outcome, Work


class ProcessPool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._works: list[Work] = []
        self._size = 0
        self._resting = False
        self._current: Crew | None = None
        self._crews: list[Crew] = []
        weakref.finalize(self, stop_all, self._crews).atexit = False

    def submit(self, work: Work, job: Job, workers: int) -> Future[Outcome]:
        if work not in self._works or workers > self._size:
            self._works = list(dict.fromkeys([*self._works, work]))
            self._size = max(self._size, workers)
            self._retire()
        if self._current is None:
            self._current = Crew(self._works, self._size, self._settings)
            self._crews[:] = [*(crew for crew in self._crews if crew.running), self._current]
        return self._current.submit(work, job)

    def _retire(self) -> None:
        if self._current is not None:
            self._current.retire()
            self._current = None

    def begin_pass(self, epoch: int) -> None:
        if not self._settings.persistent and any(work.user_code for work in self._works):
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
        stop_all(self._crews)
