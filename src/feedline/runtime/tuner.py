"""Adds threads to a segment whose tasks mostly wait, as on a network file system, for as long as that helps."""

from time import perf_counter
from typing import NamedTuple

from feedline.runtime.meter import Meter

_TRIAL_SECONDS = 0.25
_WORTHWHILE_GAIN = 1.25


class _Reading(NamedTuple):
    time: float
    rows: int
    seconds: float
    cpu_seconds: float
    waited: float


class Tuner:
    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._most = max(32, 2 * workers)
        self._since: _Reading | None = None
        self._tasks = 0
        self._rate_before: float | None = None

    def workers(self, meter: Meter) -> int:
        """The number of threads from now on. Call it after each task."""
        now = _Reading(perf_counter(), meter.rows, meter.seconds, meter.cpu_seconds, meter.waited)
        since = self._since = self._since or now
        self._tasks += 1
        if now.time - since.time < _TRIAL_SECONDS or self._tasks <= 2 * self._workers:
            return self._workers
        elapsed, rows, busy, on_cpu, waited = (new - old for new, old in zip(now, since, strict=True))
        self._since, self._tasks = now, 0
        before, self._rate_before = self._rate_before, None
        starved = waited > elapsed / 4
        if before is not None and starved and rows / elapsed < before * _WORTHWHILE_GAIN:
            # They were waiting for a core or for the GIL, and more threads only make that worse.
            self._workers = self._most = self._workers // 2
        elif starved and on_cpu < busy / 2 and 2 * self._workers <= self._most:
            self._workers, self._rate_before = 2 * self._workers, rows / elapsed
        return self._workers
