"""The life of a worker process."""

import contextlib
import os
import pickle
import socket
from collections.abc import Callable, Sequence
from typing import Any

from feedline.core import workspace
from feedline.runtime.workers import inheritance
from feedline.runtime.workers.messages import pack, receive_task, send_reply
from feedline.runtime.workers.pickling import Shipment
from feedline.runtime.workers.shared_memory import Bytes, Lender, Mapping

Function = Callable[[Any], Any]


class WorkerStatus:
    """Shared numbers, which outlast a worker's death: what is no longer wanted, and each worker's task and sample."""

    # A cache line for each worker.
    _ROW = 8

    def __init__(self, mapping: Mapping) -> None:
        self._cells = mapping.view().data.cast("q")

    @classmethod
    def size(cls, workers: int) -> int:
        return (workers + 1) * cls._ROW * 8

    @property
    def stopping(self) -> bool:
        return bool(self._cells[0])

    def stop(self) -> None:
        self._cells[0] = 1

    def abandon(self, before: int) -> None:
        self._cells[1] = before

    def is_abandoned(self, task: int) -> bool:
        return task < self._cells[1]

    def task(self, worker: int) -> memoryview:
        return self._cells[(worker + 1) * self._ROW :][:1]

    def sample(self, worker: int) -> memoryview:
        """The origin of the row that user code is working on, or -1."""
        return self._cells[(worker + 1) * self._ROW + 1 :][:1]


def serve(
    worker: int, count: int, queue: socket.socket, link: socket.socket, parent: inheritance.Parent, shipment: Shipment
) -> None:
    inheritance.leave(parent)
    for end in (queue, link):
        end.setblocking(True)
    (descriptor,) = socket.recv_fds(link, 1, 1)[1]
    status, lender = WorkerStatus(Mapping(descriptor)), Lender()
    os.close(descriptor)
    task, sample = status.task(worker), status.sample(worker)
    vars(workspace.current).clear()
    vars(workspace.current).update(allocator=lender.allocate, sample=sample)
    functions = _start(worker, count, shipment)
    with contextlib.suppress(ConnectionError):
        while (task_message := receive_task(queue)) is not None and not status.stopping:
            sample[0], task[0] = -1, task_message[0]
            lender.next_task()
            parts = pack((None, None)) if status.is_abandoned(task_message[0]) else _run(functions, task_message[1])
            send_reply(link, task_message[0], parts, lender)


def _start(worker: int, count: int, shipment: Shipment) -> Sequence[Function] | BaseException:
    try:
        contents: tuple[Sequence[Function], Callable[[int, int], None] | None] = shipment.open()
        functions, initializer = contents
        inheritance.use_one_thread()
        if initializer is not None:
            initializer(worker, count)
    except BaseException as error:
        error.add_note(f"Raised while worker {worker} was starting.")
        return error
    return functions


def _run(functions: Sequence[Function] | BaseException, task_message: bytes) -> list[Bytes]:
    """The packed pair of a result and an exception, one of which is None."""
    if isinstance(functions, BaseException):
        return pack((None, functions))
    try:
        place, argument = pickle.loads(task_message)
        result = functions[place](argument)
    except BaseException as error:
        return pack((None, error))
    try:
        return pack((result, None))
    except Exception as error:
        refusal = TypeError(f"a worker process cannot send its result back: {error}. Return plain data, or use threads")
        refusal.__cause__ = error
        return pack((None, refusal))
