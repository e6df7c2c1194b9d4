"""The calls on file descriptors that the caches need, with the same meaning on POSIX systems and on Windows.

On Windows, a read or write at an offset moves the descriptor's position, so threads must not share a descriptor.
"""

import importlib
import io
import os
from collections.abc import Sequence
from typing import Any

from feedline.core.system import POSIX

if POSIX:
    import fcntl

    def open_file(path: str | os.PathLike[str], create: int | None = None) -> int:
        """For reading, or with the permissions to `create` it, also for writing. It can be renamed or removed."""
        return os.open(path, os.O_RDONLY) if create is None else os.open(path, os.O_RDWR | os.O_CREAT, create)

    def read_at(descriptor: int, count: int, offset: int) -> bytes:
        return os.pread(descriptor, count, offset)

    def read_into(descriptor: int, buffer: memoryview, offset: int) -> int:
        return os.preadv(descriptor, [buffer], offset)

    def write_at(descriptor: int, buffers: Sequence[Any], offset: int) -> int:
        """The count of bytes written, which may be only the first ones."""
        return os.pwritev(descriptor, buffers, offset)

    def lock(descriptor: int, wait: bool = True) -> None:
        """Keeps out all others who lock the file. Without `wait`, it raises BlockingIOError if one has."""
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)

    def unlock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)

else:
    import time

    _msvcrt, _winapi = importlib.import_module("msvcrt"), importlib.import_module("_winapi")
    _SHARE_READ_WRITE_DELETE, _OPEN_ALWAYS = 7, 4
    # Windows refuses reads of what is locked, so the lock is on a byte that no file reaches.
    _LOCKED_BYTE = 2**43

    def open_file(path: str | os.PathLike[str], create: int | None = None) -> int:
        access = _winapi.GENERIC_READ | (0 if create is None else _winapi.GENERIC_WRITE)
        disposition = _winapi.OPEN_EXISTING if create is None else _OPEN_ALWAYS
        handle = _winapi.CreateFile(os.fspath(path), access, _SHARE_READ_WRITE_DELETE, 0, disposition, 0, 0)
        return int(_msvcrt.open_osfhandle(handle, 0))

    def read_at(descriptor: int, count: int, offset: int) -> bytes:
        os.lseek(descriptor, offset, os.SEEK_SET)
        return os.read(descriptor, count)

    def read_into(descriptor: int, buffer: memoryview, offset: int) -> int:
        os.lseek(descriptor, offset, os.SEEK_SET)
        return io.FileIO(descriptor, closefd=False).readinto(buffer) or 0

    def write_at(descriptor: int, buffers: Sequence[Any], offset: int) -> int:
        os.lseek(descriptor, offset, os.SEEK_SET)
        return os.write(descriptor, b"".join(buffers))

    def _set_lock(descriptor: int, mode: int) -> None:
        position = os.lseek(descriptor, 0, os.SEEK_CUR)
        os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
        try:
            _msvcrt.locking(descriptor, mode, 1)
        finally:
            os.lseek(descriptor, position, os.SEEK_SET)

    def lock(descriptor: int, wait: bool = True) -> None:
        # The C library's own waiting sleeps for whole seconds, and gives up after ten.
        while True:
            try:
                return _set_lock(descriptor, _msvcrt.LK_NBLCK)
            except PermissionError as error:
                if not wait:
                    raise BlockingIOError(*error.args) from error
            time.sleep(0.001)

    def unlock(descriptor: int) -> None:
        _set_lock(descriptor, _msvcrt.LK_UNLCK)
