"""Files in memory that hold no descriptor. Python's `mmap` and `np.memmap` keep one open for each mapping."""

import ctypes
import functools
import mmap
import os
import sys
import weakref

import numpy as np
from numpy.typing import NDArray

from feedline.core.system import POSIX

HUGE_PAGE = 2**21
_MADV_COLLAPSE = 25


@functools.cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_void_p
    libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_int64]
    libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
    return libc


def _aligned_place(size: int) -> int | None:
    """A free address from which a file's huge pages can be mapped whole. The system takes it as a hint."""
    if size < HUGE_PAGE:
        return None
    start: int = _libc().mmap(None, size + HUGE_PAGE, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
    return None if _libc().munmap(start, size + HUGE_PAGE) else start + -start % HUGE_PAGE


def make_huge(content: NDArray[np.uint8]) -> bool:
    """Asks Linux for huge pages behind a mapped part of a file in shared memory. Each must hold a written byte."""
    return sys.platform == "linux" and not _libc().madvise(content.ctypes.data, len(content), _MADV_COLLAPSE)


class FileMapping:
    """A whole file that is not empty, shared with all who map it. The caller may close the descriptor at once."""

    def __init__(self, descriptor: int, writable: bool = False) -> None:
        self.size = os.fstat(descriptor).st_size
        if POSIX:
            self.address = self._map(descriptor, writable)
        else:
            # What Python keeps open here is a handle, of which a process may have millions.
            self._pages = mmap.mmap(descriptor, self.size, access=mmap.ACCESS_WRITE if writable else mmap.ACCESS_READ)
            self.address = np.frombuffer(self._pages, np.uint8).ctypes.data
        data = (self.address, not writable)
        self.__array_interface__ = {"version": 3, "shape": (self.size,), "typestr": "|u1", "data": data}

    def _map(self, descriptor: int, writable: bool) -> int:
        access = mmap.PROT_READ | (mmap.PROT_WRITE if writable else 0)
        address: int = _libc().mmap(_aligned_place(self.size), self.size, access, mmap.MAP_SHARED, descriptor, 0)
        if address == ctypes.c_void_p(-1).value:
            raise OSError(ctypes.get_errno(), f"cannot map {self.size:,} bytes: {os.strerror(ctypes.get_errno())}")
        weakref.finalize(self, _libc().munmap, address, self.size).atexit = False
        return address

    def view(self) -> NDArray[np.uint8]:
        """A new array of all the bytes. It is the base of every view made from it, and keeps the mapping."""
        return np.asarray(self)


def map_file(path: str | os.PathLike[str], writable: bool = False) -> NDArray[np.uint8]:
    """The bytes that a file has now. They stay mapped until the last view of them is gone."""
    with open(path, "r+b" if writable else "rb", buffering=0) as file:
        return FileMapping(file.fileno(), writable).view() if file.seek(0, os.SEEK_END) else np.zeros(0, np.uint8)
