"""Worker processes that start together with a fixed list of functions, and the thread that collects their results."""

import atexit
import concurrent.futures
import contextlib
import itertools
import multiprocessing
import multiprocessing.connection
import os
import signal
import socket
import sys
import threading
import time
import types
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from multiprocessing.process import BaseProcess
from typing import Any

from feedline.runtime.settings import Settings
from feedline.runtime.workers import shared_memory
from feedline.runtime.workers.base import Tracked, WorkerLost
from feedline.runtime.workers.inheritance import Parent
from feedline.runtime.workers.messages import TaskMessage, receive_reply
from feedline.runtime.workers.pickling import Shipment
from feedline.runtime.workers.worker import Function, WorkerStatus, serve

# Time for user code to finish what it is writing, before it is killed.
_GRACE_SECONDS = 1.0
# A dead worker's socket stays open if a child of its own has inherited it.
_CHECK_SECONDS = 1.0
_RECOVERY_SECONDS = 5.0
_HINTS = {
    "SIGKILL": " That is often the system running out of memory; try fewer workers.",
    "SIGSEGV": " That is a crash in native code; run without workers and with `python -X faulthandler` to find it.",
}

_groups: "weakref.WeakSet[WorkerGroup]" = weakref.WeakSet()


@dataclass(eq=False)
class _Worker:
    number: int
    process: BaseProcess
    link: socket.socket
    borrower: shared_memory.Borrower = field(default_factory=shared_memory.Borrower)


@dataclass
class _Queue:
    """`backlog` holds the tasks that the socket has no room for yet."""

    entrance: socket.socket
    exit: socket.socket
    backlog: deque[tuple[int, TaskMessage]] = field(default_factory=deque)


@contextlib.contextmanager
def _starting(forking: bool) -> Iterator[None]:
    """Holds back Ctrl-C until the worker ignores it, and keeps a spawned one from running the user's script again."""
    main = sys.modules["__main__"]
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    if not forking:
        sys.modules["__main__"] = types.ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


class WorkerGroup:
    """Whichever worker is idle takes the next task. With `addressed`, each has a queue of its own instead."""

    def __init__(self, functions: Sequence[Function], size: int, settings: Settings, addressed: bool = False) -> None:
        self.functions, self.size = tuple(functions), size
        self._pid = os.getpid()
        # Reentrant, since the garbage collector may end a dropped pass at any allocation.
        self._lock = threading.RLock()
        self._numbers = itertools.count(1)
        self._pending: dict[int, Future[Any]] = {}
        self._workers: list[_Worker] = []
        self._queues: list[_Queue] = []
        self._broken: BaseException | None = None
        self._retiring = False
        self._bell, self._ear = socket.socketpair()
        self._bell.setblocking(False)
        self._thread = threading.Thread(target=self._collect, name="feedline-collector", daemon=True)
        mapping, descriptor = shared_memory.create(WorkerStatus.size(size))
        self._status = WorkerStatus(mapping)
        try:
            self._start(settings, descriptor, addressed)
        except BaseException:
            self._dismiss()
            raise
        finally:
            os.close(descriptor)
        self._thread.start()
        _groups.add(self)

    def _start(self, settings: Settings, status: int, addressed: bool) -> None:
        forking = (settings.start_method or ("fork" if sys.platform == "linux" else "spawn")) == "fork"
        context: Any = multiprocessing.get_context("fork" if forking else "spawn")
        parent, shipment = Parent.now(forking), Shipment((self.functions, settings.initializer))
        for number in range(self.size):
            if addressed or not self._queues:
                self._queues.append(_Queue(*socket.socketpair(type=socket.SOCK_DGRAM)))
                self._queues[-1].entrance.setblocking(False)
            link, far_end = socket.socketpair()
            link.setblocking(True)
            with far_end, _starting(forking):
                socket.send_fds(link, [b"."], [status])
                arguments = (number, self.size, self._queues[-1].exit, far_end, parent, shipment)
                process = context.Process(target=serve, args=arguments, name=f"feedline-worker-{number}", daemon=True)
                try:
                    process.start()
                except BaseException:
                    link.close()
                    raise
                self._workers.append(_Worker(number, process, link))

    @property
    def running(self) -> bool:
        return self._pid == os.getpid() and self._thread.is_alive()

    def submit(self, function: Function, argument: Any, worker: int = 0) -> Future[Any]:
        number, status, size = next(self._numbers), self._status, self.size
        future: Future[Any] = Tracked(
            lambda: next((status.sample(each)[0] for each in range(size) if status.task(each)[0] == number), -1)
        )
        try:
            task_message = TaskMessage(number, (self.functions.index(function), argument))
        except Exception as error:
            refusal = TypeError(f"a row cannot be sent to a worker process: {error}. Pass plain data, or use threads")
            refusal.__cause__ = error
            future.set_exception(refusal)
            return future
        # Once in the socket, a task cannot be taken back.
        future.set_running_or_notify_cancel()
        with self._lock:
            if self._broken is not None:
                future.set_exception(self._broken)
                return future
            self._pending[number] = future
            self._queues[worker].backlog.append((number, task_message))
            self._flush(self._queues[worker])
        return future

    def _flush(self, queue: _Queue) -> None:
        with self._lock:
            while queue.backlog and self._broken is None:
                number, task_message = queue.backlog[0]
                try:
                    if not task_message.send(queue.entrance):
                        return
                except OSError as error:
                    self._fail(number, error)
                queue.backlog.popleft()

    def _fail(self, number: int, error: BaseException) -> bool:
        if (future := self._pending.pop(number, None)) is not None:
            future.set_exception(error)
        return future is not None

    def _break(self, error: BaseException) -> None:
        with self._lock:
            self._broken = self._broken or error
            for number in list(self._pending):
                self._fail(number, self._broken)

    def _collect(self) -> None:
        alive = {worker.link: worker for worker in self._workers}
        check = time.monotonic() + _CHECK_SECONDS
        try:
            while self._broken is None and (self._pending or not self._retiring):
                ready: list[Any] = multiprocessing.connection.wait([self._ear, *alive], _CHECK_SECONDS)
                if self._ear in ready:
                    self._ear.recv(64)
                gone = [link for link in ready if link in alive and not self._receive(alive[link])]
                if time.monotonic() > check:
                    check = time.monotonic() + _CHECK_SECONDS
                    gone += [link for link in alive if link not in ready and not alive[link].process.is_alive()]
                for link in gone:
                    error, worker = self._loss(alive[link]), alive.pop(link)
                    # With its task known, the others go on, and the loss is raised at that task's place.
                    if not (self._fail(self._status.task(worker.number)[0], error) and alive):
                        self._break(error)
                for queue in self._queues:
                    self._flush(queue)
        except BaseException as error:
            self._break(error)
        finally:
            self._dismiss()

    def _receive(self, worker: _Worker) -> bool:
        try:
            reply = receive_reply(worker.link, worker.borrower)
        except (EOFError, ConnectionError):
            return False
        try:
            result, error = reply.open(worker.borrower)
        except Exception as unreadable:
            result, error = None, unreadable
        if error is not None:
            self._fail(reply.number, error)
        elif (future := self._pending.pop(reply.number, None)) is not None:
            future.set_result(result)
        return True

    def _loss(self, worker: _Worker) -> WorkerLost:
        worker.process.join(_GRACE_SECONDS)
        code, name = worker.process.exitcode, f"Worker {worker.number} (process {worker.process.pid})"
        if code is None or code >= 0:
            return WorkerLost(f"{name} {'closed its connection' if code is None else f'exited with code {code}'}.")
        cause = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
        return WorkerLost(f"{name} was killed by {cause}.{_HINTS.get(cause, '')}")

    def _dismiss(self) -> None:
        self._break(RuntimeError("the loader's workers have been stopped"))
        self._status.stop()
        for worker in self._workers:
            with contextlib.suppress(OSError):
                TaskMessage.stop().send(self._queues[worker.number % len(self._queues)].entrance)
            with contextlib.suppress(OSError):
                worker.link.shutdown(socket.SHUT_RDWR)
        deadline = time.monotonic() + _GRACE_SECONDS
        for worker in self._workers:
            worker.process.join(max(0.0, deadline - time.monotonic()))
        for worker in self._workers:
            worker.process.kill()
            worker.process.join()
            worker.link.close()
        for end in (self._bell, self._ear, *(end for queue in self._queues for end in (queue.entrance, queue.exit))):
            end.close()
        self._workers, self._queues = [], []

    def abandon(self) -> None:
        """The workers pass over the tasks that they have not started."""
        self._status.abandon(next(self._numbers))

    def recovers(self) -> bool:
        """Waits for abandoned tasks, and says whether every worker is then ready for new ones."""
        busy = concurrent.futures.wait(list(self._pending.values()), _RECOVERY_SECONDS).not_done
        return self.running and not busy and all(worker.process.is_alive() for worker in self._workers)

    def retire(self) -> None:
        """The workers stop when they have finished the tasks that they were given."""
        if self.running:
            self._retiring = True
            with contextlib.suppress(OSError):
                self._bell.send(b".")

    def stop(self) -> None:
        """Returns when no worker is left."""
        if not self.running:
            return
        self._status.stop()
        self._break(RuntimeError("the loader's workers have been stopped"))
        self.retire()
        if threading.current_thread() is not self._thread:
            self._thread.join(2 * _GRACE_SECONDS)
            # The thread may be waiting for the rest of a frozen worker's reply.
            for worker in self._workers:
                worker.process.kill()
            self._thread.join(5 * _GRACE_SECONDS)


def stop_all(groups: list[WorkerGroup]) -> None:
    while groups:
        groups.pop().stop()


atexit.register(lambda: stop_all(list(_groups)))
