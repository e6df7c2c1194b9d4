"""Tries other thread counts for a section whose tasks spend time off the CPU, and keeps those that are faster.

Tasks that wait for a network file system gain from more threads. Tasks of many small NumPy calls wait for each
other's turn at the GIL, and gain from fewer.
"""

from time import perf_counter
from typing import NamedTuple

from feedline.runtime.stats.meter import Meter

_TRIAL_SECONDS = 0.25
_WORTHWHILE_GAIN = 1.2


class _Reading(NamedTuple):
    time: float
    rows: int
    seconds: float
    task_seconds: float
    cpu_seconds: float
    waited: float


class Tuner:
    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._least, self._most = 1, max(32, 2 * workers)
        self._since: _Reading | None = None
        self._tasks = 0
        self._before: tuple[int, float] | None = None

    def workers(self, meter: Meter) -> int:
        """The number of threads from now on. Call it after each task."""
        now = _Reading(perf_counter(), meter.rows, meter.seconds, meter.task_seconds, meter.cpu_seconds, meter.waited)
        since = self._since = self._since or now
        self._tasks += 1
        if now.time - since.time >= _TRIAL_SECONDS and self._tasks > 2 * self._workers:
            self._since, self._tasks = now, 0
            self._decide(*(new - old for new, old in zip(now, since, strict=True)))
        return self._workers

    def _decide(self, elapsed: float, rows: float, busy: float, in_tasks: float, on_cpu: float, waited: float) -> None:
        workers, rate = self._workers, rows / elapsed
        before, self._before = self._before, None
        if waited < elapsed / 4:
            return  # The consumer is the slow side.
        if before is not None:
            earlier, earlier_rate = before
            gained = rate >= earlier_rate * _WORTHWHILE_GAIN
            self._workers = workers if gained else earlier
            if gained == (workers > earlier):
                self._least = self._workers
            else:
                self._most = self._workers
            if not gained:
                return
        if on_cpu < busy / 2 and 2 * workers <= self._most:
            self._workers, self._before = 2 * workers, (workers, rate)
        # Threads that share a native job do not need the GIL.
        elif on_cpu < 0.85 * busy and busy < 1.05 * in_tasks and workers // 2 >= self._least:
            self._workers, self._before = workers // 2, (workers, rate)
