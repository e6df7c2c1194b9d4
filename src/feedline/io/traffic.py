"""What was asked of remote stores, counted for the loader on whose behalf a thread is working."""

import threading
from contextvars import ContextVar
from typing import NamedTuple

from feedline.core.system import at_fork


class Traffic(NamedTuple):
    """`retries` are among the `requests`. `cached_bytes` came from the file cache, and not from the store."""

    requests: int = 0
    retries: int = 0
    downloaded_bytes: int = 0
    cached_bytes: int = 0


class Counter:
    def __init__(self) -> None:
        self.total = Traffic()

    def add(self, requests: int = 0, retries: int = 0, downloaded_bytes: int = 0, cached_bytes: int = 0) -> None:
        with _lock:
            a, b, c, d = self.total
            self.total = Traffic(a + requests, b + retries, c + downloaded_bytes, d + cached_bytes)

    def take(self) -> Traffic:
        """The total, which then starts again from nothing."""
        with _lock:
            total, self.total = self.total, Traffic()
        return total


def _new_lock() -> None:
    global _lock
    _lock = threading.Lock()


_lock = threading.Lock()
at_fork(after_in_child=_new_lock)
counter: ContextVar[Counter] = ContextVar("counter", default=Counter())  # noqa: B039
