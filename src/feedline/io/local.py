"""Files on a disk. However many streams are open, only a few of them hold a descriptor between reads."""

import contextlib
import io
import os
import stat
import weakref
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from feedline.io.faults import retrying

BUFFER_BYTES = 2**17
_MOST_HOLDERS = 32
_holders: "weakref.WeakSet[Any]" = weakref.WeakSet()


class FilePath(bytes):
    """Stands in a column for the content of a file that is not read yet."""


def read_file(path: str | bytes | os.PathLike[str]) -> NDArray[np.uint8]:
    def read() -> NDArray[np.uint8]:
        with open(os.fsdecode(path), "rb", buffering=0) as file:
            return np.frombuffer(bytearray(file.read()), np.uint8)

    return retrying(read)


def may_hold(reader: object) -> bool:
    """Whether `reader` may keep a descriptor for as long as it lives."""
    if len(_holders) < _MOST_HOLDERS:
        _holders.add(reader)
    return reader in _holders


def buffered(file: io.FileIO, hold: bool) -> BinaryIO:
    """Takes over an open file, and lets go of its descriptor unless it is to `hold` that and may, or is a pipe."""
    status = os.fstat(file.fileno())
    if (hold and may_hold(file)) or not stat.S_ISREG(status.st_mode):
        return io.BufferedReader(file)
    with file:
        return io.BufferedReader(_Unheld(str(file.name), status), min(max(status.st_size, 512), BUFFER_BYTES))


class _Unheld(io.RawIOBase):
    """A regular file that is opened for each read."""

    def __init__(self, path: str, status: os.stat_result) -> None:
        self.name, self._path, self._inode, self._position = path, os.path.abspath(path), status.st_ino, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        start = os.path.getsize(self._path) if whence == os.SEEK_END else self._position if whence else 0
        if start + offset < 0:
            raise OSError(f"cannot seek to before the start of {self.name}")
        self._position = start + offset
        return self._position

    @contextlib.contextmanager
    def _file(self) -> Iterator[io.FileIO]:
        with retrying(lambda: io.FileIO(self._path)) as file:
            if os.fstat(file.fileno()).st_ino != self._inode:
                raise OSError(f"{self.name} was replaced while it was being read")
            file.seek(self._position)
            yield file
            self._position = file.tell()

    def readinto(self, buffer: Any) -> int | None:
        with self._file() as file:
            return file.readinto(buffer)

    def readall(self) -> bytes:
        with self._file() as file:
            return file.readall()
