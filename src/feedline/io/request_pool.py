"""Threads that wait for stores, apart from the workers. They exist only while there are requests."""

import atexit
import queue
import threading
import time
import weakref
from collections.abc import Callable

_LINGER_SECONDS = 1.0
_EXIT_SECONDS = 2.0

_pools: "weakref.WeakSet[RequestPool]" = weakref.WeakSet()


class RequestPool:
    """Starts jobs in the order of their arrival. Its threads are daemons, so that an outage cannot hold up an exit."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._threads = self.unfinished = 0
        self.stopped = False
        _pools.add(self)

    def submit(self, job: Callable[[], None]) -> None:
        """The job must not raise."""
        with self._lock:
            self.unfinished += 1
            self._jobs.put(job)
            grows = self._threads < min(self._size, self.unfinished)
            self._threads += grows
        if grows:
            threading.Thread(target=self._serve, name="feedline-request", daemon=True).start()

    def _serve(self) -> None:
        while not self.stopped:
            try:
                self._jobs.get(timeout=_LINGER_SECONDS)()
            except queue.Empty:
                with self._lock:
                    if self._threads > self.unfinished:
                        self._threads -= 1
                        return
            else:
                with self._lock:
                    self.unfinished -= 1

    @property
    def busy(self) -> bool:
        return self.unfinished > self._jobs.qsize()

    def forget(self) -> None:
        """In a forked process, which has none of its threads."""
        _pools.discard(self)


@atexit.register
def _stop_all() -> None:
    # A thread that comes back from native code into a finished interpreter can abort the process.
    pools, deadline = list(_pools), time.monotonic() + _EXIT_SECONDS
    for pool in pools:
        pool.stopped = True
    while any(pool.busy for pool in pools) and time.monotonic() < deadline:
        time.sleep(0.005)
