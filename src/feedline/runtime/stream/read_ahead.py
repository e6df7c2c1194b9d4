"""Reads and parses the parts of a stream on threads, a few blocks ahead of the consumer."""

import contextvars
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from feedline.core.garbage import is_collecting
from feedline.core.notices import Collecting, Notice, report
from feedline.core.source import BadRecord, Block, ParallelStream, ReadTask
from feedline.runtime.settings import Settings

_MOST_THREADS = 8
_CLOSING_SECONDS = 1.0

_Result = Future[tuple[Iterable[Block | BadRecord] | None, list[Notice]]]


class ReadAhead:
    """The threads of one scan. They are not the loader's workers, which a slow network must not keep waiting."""

    def __init__(self, source: ParallelStream, settings: Settings, side_by_side: bool) -> None:
        self._source = source
        self.timeout = settings.timeout
        threads = _MOST_THREADS if side_by_side else min(_MOST_THREADS, settings.worker_count())
        self.depth = 1 if side_by_side else threads + 1
        self._pool = ThreadPoolExecutor(threads, "feedline-read")
        self._tasks: list[Future[None]] = []

    def start(self, part: int, offset: Any) -> "Blocks":
        return Blocks(self, self._source.read_tasks(self._source.parts()[part], offset))

    def submit(self, queue: "_Queue") -> None:
        self._tasks = [task for task in self._tasks if not task.done()]
        self._tasks.append(self._pool.submit(contextvars.copy_context().run, queue.run_next))

    def close(self) -> None:
        running = [task for task in self._tasks if not task.cancel()]
        # A read that waits on the network is left to end by itself.
        self._pool.shutdown(wait=not (is_collecting() or wait(running, _CLOSING_SECONDS).not_done))


class _Queue:
    """Whichever thread takes the next job owes the oldest open result, so results keep the order of the jobs."""

    def __init__(self, read_tasks: Iterator[ReadTask]) -> None:
        self.read_tasks = read_tasks
        self.owed: deque[_Result] = deque()
        self._lock = threading.Lock()

    def run_next(self) -> None:
        try:
            with Collecting() as notices:
                with self._lock:
                    result = self.owed.popleft()
                    read_task = next(self.read_tasks, None)
                blocks = None if read_task is None else read_task()
            result.set_result((blocks, notices))
        except BaseException as error:
            result.set_exception(error)


class Blocks(Iterator[Block | BadRecord]):
    def __init__(self, ahead: ReadAhead, read_tasks: Iterator[ReadTask]) -> None:
        self._ahead, self._queue = ahead, _Queue(read_tasks)
        self._results: deque[_Result] = deque()
        self._current: Iterator[Block | BadRecord] = iter(())
        self._ask(1)

    def _ask(self, depth: int) -> None:
        while len(self._results) < depth:
            self._results.append(Future())
            self._queue.owed.append(self._results[-1])
            self._ahead.submit(self._queue)

    def __next__(self) -> Block | BadRecord:
        while (block := next(self._current, None)) is None:
            if self._results and not wait([self._results[0]], self._ahead.timeout).done:
                raise TimeoutError(f"no data arrived within the timeout of {self._ahead.timeout:g} seconds")
            blocks, notices = self._results.popleft().result() if self._results else (None, [])
            report(*notices)
            if blocks is None:
                self.close()
                raise StopIteration
            self._current = iter(blocks)
            self._ask(self._ahead.depth)
        return block

    def close(self) -> None:
        """The file closes with its generator: now, or when the thread that is reading it lets go."""
        self._queue.read_tasks = iter(())
        self._results.clear()
        self._current = iter(())
