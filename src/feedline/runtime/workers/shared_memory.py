"""Memory that a worker fills and the loader's process reads in place.

A segment has no name, and its descriptor is closed once both sides have mapped it. So the kernel frees it when the
last process lets go, however that ends, and a kept batch costs no descriptor. A segment's first byte says whether it
is on loan to the loader's process, which clears that byte when the last view is gone.
"""

import ctypes
import itertools
import math
import mmap
import os
import tempfile
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from feedline.io.mapping import FileMapping

Bytes = NDArray[np.uint8]

SMALLEST = 64 * 1024
"""Below this size, a copy costs less than a loan."""
ALIGNMENT = 64
_CLOSE_ON_EXEC = 1
# A Python that was built against an old C library, as conda's is, lacks `os.memfd_create`.
_memfd_create = getattr(ctypes.CDLL(None), "memfd_create", None) if os.name == "posix" else None

_MOST_SEGMENTS = 128
_MOST_UNSENT = 32
_IDLE_TASKS = 8
# Linux allows a process 65,530 mappings. Past this many, results are copied out of their segments.
_MOST_MAPPINGS = 16384


def anonymous_file() -> int:
    """A descriptor of an empty file with no name. On Linux it is in memory, and does not count against /dev/shm."""
    if _memfd_create is not None and (descriptor := int(_memfd_create(b"feedline", _CLOSE_ON_EXEC))) >= 0:
        return descriptor
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


class Mapping(FileMapping):
    alive: ClassVar["weakref.WeakSet[Mapping]"] = weakref.WeakSet()

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor, writable=True)
        self.on_loan = ctypes.c_bool.from_address(self.address)
        self.alive.add(self)


def create(size: int) -> tuple[Mapping, int]:
    """New zeroed memory and its descriptor, which the caller closes."""
    descriptor = anonymous_file()
    try:
        os.ftruncate(descriptor, size)
        # Without this, a lack of room would show as a bus error at the first write.
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(descriptor, 0, size)
        return Mapping(descriptor), descriptor
    except OSError:
        os.close(descriptor)
        raise


@dataclass(eq=False)
class Segment:
    number: int
    mapping: Mapping
    descriptor: int | None
    """Open until the loader's process has been sent it."""
    lease: Callable[[], Bytes | None] = lambda: None
    last_task: int = 0

    @property
    def idle(self) -> bool:
        return not self.mapping.on_loan.value and self.lease() is None


class Lender:
    """A worker's segments. One is used again when neither process has a view of it."""

    def __init__(self) -> None:
        self._segments: list[Segment] = []
        self._numbers = itertools.count()
        self._dropped: list[int] = []
        self._task = 0

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        size = math.prod(shape) * dtype.itemsize
        memory = None if size < SMALLEST or dtype.hasobject else self.reserve(size)
        return np.empty(shape, dtype) if memory is None else memory.view(dtype).reshape(shape)

    def reserve(self, size: int) -> Bytes | None:
        """Shared bytes, or None if the machine has none to give."""
        need = size + ALIGNMENT
        fitting = (s for s in reversed(self._segments) if need <= s.mapping.size <= 2 * need and s.idle)
        segment = next(fitting, None) or self._add(need)
        if segment is None:
            return None
        self._segments.remove(segment)
        self._segments.append(segment)
        whole = segment.mapping.view()
        segment.lease, segment.last_task = weakref.ref(whole), self._task
        return whole[ALIGNMENT:need]

    def _add(self, size: int) -> Segment | None:
        if sum(segment.descriptor is not None for segment in self._segments) >= _MOST_UNSENT:
            return None
        # Rounding up by at most a sixteenth lets batches of similar sizes share segments.
        step = max(mmap.PAGESIZE, 1 << (size.bit_length() - 5))
        try:
            self._segments.append(Segment(next(self._numbers), *create(-(-size // step) * step)))
        except OSError:
            return None
        return self._segments[-1]

    def find(self, address: int, size: int) -> Segment | None:
        """The segment that holds these bytes, if it can be lent."""
        for segment in reversed(self._segments):
            mapping = segment.mapping
            if mapping.address <= address <= mapping.address + mapping.size - size:
                return None if mapping.on_loan.value else segment
        return None

    def next_task(self) -> None:
        """Lets go of segments that have long been idle, and of the oldest of those that the user keeps."""
        self._task += 1
        surplus = len(self._segments) - _MOST_SEGMENTS
        for place, segment in enumerate(list(self._segments)):
            if place < surplus or (segment.last_task < self._task - _IDLE_TASKS and segment.idle):
                self._segments.remove(segment)
                if segment.descriptor is None:
                    self._dropped.append(segment.number)
                else:
                    os.close(segment.descriptor)

    def take_dropped(self) -> list[int]:
        dropped, self._dropped = self._dropped, []
        return dropped


class Borrower:
    """The segments of one worker, in the loader's process."""

    def __init__(self) -> None:
        self.mappings: dict[int, Mapping] = {}

    def borrow(self, number: int) -> Bytes:
        mapping = self.mappings[number]
        whole = mapping.view()
        weakref.finalize(whole, _give_back, mapping, os.getpid()).atexit = False
        return whole.copy() if len(Mapping.alive) > _MOST_MAPPINGS else whole


def _give_back(mapping: Mapping, borrower: int) -> None:
    # A forked child has copies of the views, and their end says nothing about the originals.
    if os.getpid() == borrower:
        mapping.on_loan.value = False
