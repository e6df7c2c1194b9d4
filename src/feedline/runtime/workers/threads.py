"""A pool of threads that exist only while there is work, and that can all join in one native job."""

import atexit
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

from feedline.core import workspace
from feedline.core.condition import Condition
from feedline.core.garbage import is_collecting
from feedline.core.workspace import ThreadTime
from feedline.runtime.stage.task import TaskFunction, TaskInput, TaskResult
from feedline.runtime.workers.buffers import BufferPool

_LINGER_SECONDS = 0.5
# A thread cannot be killed. One that is stuck in user code is left behind instead of hanging the caller too.
_PATIENCE_SECONDS = 5.0

_pools: "weakref.WeakSet[ThreadPool]" = weakref.WeakSet()


@dataclass(eq=False)
class _Shared:
    job: Callable[[], None]
    helpers: int = 0
    thread_times: list[ThreadTime] = field(default_factory=list)


class ThreadPool:
    def __init__(self, buffers: BufferPool) -> None:
        self._buffers = buffers
        self._changed = Condition()
        self._queue: deque[tuple[TaskFunction, TaskInput, Future[TaskResult]]] = deque()
        self._shared: deque[_Shared] = deque()
        self._threads: set[threading.Thread] = set()
        self._asked: dict[TaskFunction, int] = {}
        self._size = 0
        self._closing = False
        _pools.add(self)

    def submit(self, function: TaskFunction, given: TaskInput, workers: int) -> Future[TaskResult]:
        future: Future[TaskResult] = Future()
        with self._changed:
            self._queue.append((function, given, future))
            self._asked[function] = workers
            self._size, self._closing = max(self._asked.values()), False
            self._staff()
        return future

    def _staff(self) -> None:
        self._changed.notify_all()
        while len(self._threads) < self._size and not self._closing:
            thread = threading.Thread(target=self._serve, name="feedline-worker", daemon=True)
            thread.start()  # First, so that Ctrl-C here leaves no thread on the list that will never run.
            self._threads.add(thread)

    def _share(self, job: Callable[[], None]) -> None:
        """The oldest batch gets every thread, so it is ready soonest and few batches are half done."""
        shared = _Shared(job)
        with self._changed:
            self._shared.append(shared)
            self._staff()
            older = [other for other in self._shared if other is not shared]
        lent = [spent for other in older if (spent := self._help(other))]
        own = self._help(shared)
        with self._changed:
            self._changed.wait_for(lambda: not shared.helpers)
        workspace.current.thread_times += (
            *(spent for spent in shared.thread_times if spent is not own),
            *(spent._replace(seconds=-spent.seconds, cpu_seconds=-spent.cpu_seconds) for spent in lent),
        )

    def _help(self, shared: _Shared) -> ThreadTime | None:
        with self._changed:
            if shared not in self._shared:
                return None
            shared.helpers += 1
        start, cpu_start = time.perf_counter(), time.thread_time()
        try:
            shared.job()
            spent = ThreadTime(
                start, time.perf_counter() - start, time.thread_time() - cpu_start, threading.get_native_id()
            )
            shared.thread_times.append(spent)
            return spent
        finally:
            with self._changed:
                shared.helpers -= 1
                if shared in self._shared:
                    self._shared.remove(shared)
                self._changed.notify_all()

    def _serve(self) -> None:
        workspace.current.allocator = self._buffers.allocate
        workspace.current.helpers = self._share
        while self._serve_one():
            pass

    def _serve_one(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._shared or self._queue or self._closing, _LINGER_SECONDS)
            if not (self._shared or self._queue) or len(self._threads) > self._size:
                self._threads.discard(threading.current_thread())
                return False
            item = self._shared[0] if self._shared else self._queue.popleft()
        if isinstance(item, _Shared):
            self._help(item)
            return True
        function, given, future = item
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function(given))
            except BaseException as error:
                future.set_exception(error)
        return True

    def begin_pass(self, epoch: int) -> None:
        pass

    def end_pass(self, finished: bool) -> None:
        self.close()

    def close(self) -> None:
        with self._changed:
            self._closing = True
            while self._queue:
                self._queue.pop()[2].cancel()
            self._changed.notify_all()
            threads = list(self._threads)
        # The garbage collector may close a dropped pass from one of the pool's own threads.
        if not is_collecting() and threading.current_thread() not in threads:
            deadline = time.monotonic() + _PATIENCE_SECONDS
            for thread in threads:
                thread.join(max(0.0, deadline - time.monotonic()))


@atexit.register
def _close_all() -> None:
    # A thread that comes back from native code into a finished interpreter can abort the process.
    for pool in list(_pools):
        pool.close()
