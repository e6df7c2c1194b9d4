"""Copies from pinned memory on a side stream, so that they overlap with training.

Every CUDA call is made with the batch's GPU selected. Otherwise it would give this process a context of several hundred
megabytes on the thread's current GPU, which on a new thread is always the first.
"""

import contextlib
import mmap
import os
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline.runtime.device.transfer import Device

_FOR_ALL_GPUS = 1  # cudaHostRegisterPortable


class CudaDevice(Device):
    """A place without an index is the trainer's current GPU when a pass begins."""

    def __init__(self, torch: Any, place: Any) -> None:
        super().__init__(torch, place)
        self._follows_trainer = place.index is None
        self._stream: Any = None
        self._trainer_stream: Any = None
        self._sources: list[Any] = []
        self._results: list[Any] = []
        # A tensor here keeps its buffer's lease, so no worker writes to memory that a copy is still reading.
        self._in_flight: deque[tuple[Any, list[Any]]] = deque()
        weakref.finalize(self, _wait_for, self._in_flight, os.getpid()).atexit = False

    def begin_pass(self) -> None:
        cuda = self.torch.cuda
        place = self.torch.device("cuda", cuda.current_device()) if self._follows_trainer else self.place
        if self._stream is None or place != self.place:
            with cuda.device(place):
                self.place, self._stream = place, cuda.Stream(place)
            self._tables.clear()

    def new_memory(self, size: int) -> NDArray[np.uint8]:
        """torch's own pinned blocks are rounded up to a power of two, and never given back to the system."""
        cuda, place, pages = self.torch.cuda, self.place, mmap.mmap(-1, size)
        memory = np.frombuffer(pages, np.uint8)
        with cuda.device(place):
            error = int(cuda.cudart().cudaHostRegister(memory.ctypes.data, size, _FOR_ALL_GPUS))
        if error:
            raise MemoryError(f"CUDA could not pin {size:,} bytes for a batch (its error {error}); try a lower memory=")
        weakref.finalize(memory, _unpin, cuda, place, memory.ctypes.data, pages, os.getpid()).atexit = False
        return memory

    @contextlib.contextmanager
    def transfer(self) -> Iterator[Callable[[], None]]:
        cuda, place, results = self.torch.cuda, self.place, self._results

        def hand_over() -> None:
            with cuda.device(place):
                consumer = cuda.current_stream(place)
                consumer.wait_event(done)
                # Otherwise torch would reuse their memory for the side stream while training still reads it.
                for tensor in results:
                    tensor.record_stream(consumer)

        with cuda.device(place):
            while self._in_flight and self._in_flight[0][0].query():
                self._in_flight.popleft()
            done, self._trainer_stream = cuda.Event(), cuda.current_stream(place)
            try:
                with cuda.stream(self._stream):
                    yield hand_over
            finally:
                done.record(self._stream)
                self._in_flight.append((done, self._sources))
                self._sources, self._results = [], []

    def copy(self, tensor: Any) -> Any:
        if tensor.layout != self.torch.strided:
            # A sparse tensor has no record_stream, so its memory must be the trainer's stream's from the start.
            with self.torch.cuda.stream(self._trainer_stream):
                return tensor.to(self.place)
        if not tensor.is_cpu:
            # User code made it, and its work may still be queued.
            self._stream.wait_stream(self._trainer_stream)
        elif tensor.numel() and not tensor.is_pinned():
            tensor = tensor.pin_memory()
        self._sources.append(tensor)
        return self.made(tensor.to(self.place, non_blocking=True))

    def made(self, tensor: Any) -> Any:
        self._results.append(tensor)
        return tensor

    def close(self) -> None:
        _wait_for(self._in_flight, os.getpid())


def _unpin(cuda: Any, place: Any, address: int, pages: mmap.mmap, owner: int) -> None:
    """Holding `pages` keeps them mapped until now. A forked worker must make no CUDA call."""
    if os.getpid() == owner:
        with cuda.device(place):
            cuda.cudart().cudaHostUnregister(address)


def _wait_for(in_flight: deque[tuple[Any, list[Any]]], owner: int) -> None:
    while in_flight and os.getpid() == owner:
        in_flight[0][0].synchronize()
        in_flight.popleft()
