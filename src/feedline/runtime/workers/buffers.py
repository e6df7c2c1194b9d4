"""Leased memory. Fresh pages for each batch would cost a fifth of the image pipeline's time in page faults."""

import math
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SMALLEST = 256 * 1024
_ALIGNMENT = 64


class BufferPool:
    """Hands out arrays, and takes the memory of each back when its last view is gone."""

    def __init__(self, most_idle_bytes: int) -> None:
        self._most_idle_bytes = most_idle_bytes
        self.new_memory: Callable[[int], NDArray[np.uint8]] = lambda size: np.empty(size, np.uint8)
        # A finalizer can run inside any allocation on any thread, so there is no lock: only atomic deque calls.
        self._idle: deque[NDArray[np.uint8]] = deque()

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        size = math.prod(shape) * dtype.itemsize
        if size < _SMALLEST or dtype.hasobject:
            return np.empty(shape, dtype)
        memory = self._reuse(size + _ALIGNMENT)
        # Through a memoryview, every later view has `lease` as its base, instead of `memory`.
        lease = np.frombuffer(memory.data, np.uint8, size, -memory.ctypes.data % _ALIGNMENT)
        weakref.finalize(lease, _take_back, weakref.ref(self), memory).atexit = False
        return lease.view(dtype).reshape(shape)

    def _reuse(self, size: int) -> NDArray[np.uint8]:
        for _ in range(len(self._idle)):
            try:
                memory = self._idle.pop()
            except IndexError:
                break
            if size <= len(memory) <= 2 * size:
                return memory
            self._idle.appendleft(memory)
        return self.new_memory(size)

    def keep(self, memory: NDArray[np.uint8]) -> None:
        self._idle.append(memory)
        try:
            while len(self._idle) > 1 and sum(map(len, self._idle.copy())) > self._most_idle_bytes:
                self._idle.popleft()
        except (IndexError, RuntimeError):
            pass  # Another thread is trimming too.

    def clear(self) -> None:
        self._idle.clear()


def _take_back(owner: "weakref.ref[BufferPool]", memory: NDArray[np.uint8]) -> None:
    if (pool := owner()) is not None:
        pool.keep(memory)
