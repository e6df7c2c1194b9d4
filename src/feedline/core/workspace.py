"""What an operator may ask of the worker that runs it: the epoch, memory, and help from idle threads."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class ThreadTime(NamedTuple):
    """One thread's part in a shared job."""

    start: float
    seconds: float
    cpu_seconds: float
    thread: int


class _Workspace(threading.local):
    epoch: int | None = None
    allocator: Callable[[tuple[int, ...], np.dtype[Any]], NDArray[Any]] | None = None
    helpers: Callable[[Callable[[], None]], None] | None = None
    thread_times: tuple[ThreadTime, ...] = ()
    """Other threads' work for the running task. With negative seconds, this thread's work for other tasks."""
    sample: memoryview | None = None
    """In a worker process, a cell that the loader can read, for the origin of the row at work."""


current = _Workspace()


def current_epoch() -> int:
    """The epoch of the sample that the calling user function is working on, counted from 0."""
    if current.epoch is None:
        raise RuntimeError("current_epoch() works only inside a function that a pipeline calls; use loader.epoch")
    return current.epoch


def allocate(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """An uninitialized array. On a worker, its memory is reused once its last view is gone."""
    return np.empty(shape, dtype) if current.allocator is None else current.allocator(shape, dtype)


def share(job: Callable[[], None]) -> None:
    """Calls `job`, and lets idle threads call it too. It must free the GIL and divide its work among its callers."""
    if current.helpers is None:
        job()
    else:
        current.helpers(job)


@contextlib.contextmanager
def writing_to(target: NDArray[Any]) -> Iterator[None]:
    """For a kernel that runs another inside a shared job: that one works alone, and is given `target` if it fits."""
    outer, free = (current.allocator, current.helpers), [target]

    def allocator(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        return free.pop() if free and (shape, dtype) == (target.shape, target.dtype) else np.empty(shape, dtype)

    current.allocator, current.helpers = allocator, None
    try:
        yield
    finally:
        current.allocator, current.helpers = outer
