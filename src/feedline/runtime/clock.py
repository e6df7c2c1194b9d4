"""Divides a pass's time into the consumer's own, and its waiting for data."""

import time

from feedline.runtime.cursor import Cursor, Span


class ConsumerClock:
    def __init__(self) -> None:
        self.waiting = 0.0
        self.consuming = 0.0
        self.delivered = 0
        self._left: float | None = None

    def wait_for(self, cursor: Cursor) -> Span | None:
        self.pause()
        start = time.perf_counter()
        span = cursor.next(1)
        self._left = time.perf_counter()
        self.waiting += self._left - start
        self.delivered += len(span) if span else 0
        return span

    def pause(self) -> None:
        if self._left is not None:
            self.consuming += time.perf_counter() - self._left
        self._left = None
