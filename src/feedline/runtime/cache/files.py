"""The two files of a cache, which any number of processes may read and fill at once.

`rows.bin` only grows. `index.bin` has a header, and then the address of each row, or 0. Writers take turns, and store
an address, in one word, only after the row is written. So readers need no lock, and a kill loses at most a few rows.
"""

import contextlib
import mmap
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline.runtime.cache.entries import Bytes
from feedline.runtime.cache.folders import boot_id, locked

VERSION = 1
_MAGIC = b"feedline"
_VERSION, _END, _SYNCED, _COUNT, _BOOT, _WORDS = 1, 2, 3, 4, 5, 8
_WORD = np.dtype("<i8")
_MOST_BUFFERS = 1024
_MOST_RESERVE = 2**30


class Files:
    """Belongs to one process, since a lock is shared by all who inherit its descriptor."""

    def __init__(self, folder: Path) -> None:
        self._turn = threading.Lock()
        self._words: NDArray[np.int64] = np.zeros(0, _WORD)
        self._data: Bytes = np.zeros(0, np.uint8)
        with contextlib.ExitStack() as stack:
            self._index, self._rows = (
                stack.enter_context(open(os.open(folder / name, os.O_RDWR | os.O_CREAT, 0o600), "r+b", 0)).fileno()
                for name in ("index.bin", "rows.bin")
            )
            with self.writing():
                self._recover(folder)
            self._closing = stack.pop_all()

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        with self._turn, locked(self._index):
            yield

    def _recover(self, folder: Path) -> None:
        header = os.pread(self._index, 8 * _WORDS, 0)
        if len(header) < 8 * _WORDS or not header.startswith(_MAGIC):
            os.ftruncate(self._index, 0)
            fresh = _MAGIC + np.array([VERSION, 0, 0, -1], _WORD).tobytes() + boot_id() + bytes(8)
            _write(self._index, [fresh], 0)
        words = self._map_index()
        if words[_VERSION] != VERSION:
            raise ValueError(f"the cache {folder} has format version {words[_VERSION]}, and needs a newer feedline")
        boot = np.frombuffer(boot_id(), _WORD)
        # After a power cut, an address may have reached the disk without its row.
        trusted = words[_END if boot.any() and (words[_BOOT : _BOOT + 2] == boot).all() else _SYNCED]
        end = int(trusted) if 0 <= trusted <= os.fstat(self._rows).st_size else 0
        if boot.any() and (end != words[_END] or not end):
            self._forget_from(end)
        elif words[_END] > os.fstat(self._rows).st_size:
            self._forget_from(0)
        words[_BOOT : _BOOT + 2] = boot

    def _forget_from(self, end: int) -> None:
        addresses = self._words[_WORDS:]
        addresses[addresses >= end] = 0
        self._words[_END : _COUNT + 1] = end, min(end, self._words[_SYNCED]), -1

    def _map_index(self) -> NDArray[np.int64]:
        size = os.fstat(self._index).st_size // 8
        if size > len(self._words):
            self._words = np.frombuffer(mmap.mmap(self._index, 8 * size), _WORD)
        return self._words

    @property
    def end(self) -> int:
        """The address for the next row. No row has the address 0."""
        return max(8, int(self._words[_END]))

    @property
    def count(self) -> int | None:
        """The length of a stream that is kept whole."""
        return None if self._words[_COUNT] < 0 else int(self._words[_COUNT])

    def addresses(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        words = self._words if rows.max() < len(self._words) - _WORDS else self._map_index()
        return np.where(rows < len(words) - _WORDS, words.take(rows + _WORDS, mode="clip"), 0)

    def data(self) -> Bytes:
        """All rows whose addresses were known before the call. Views of it stay valid for ever."""
        data = self._data
        if len(data) < self._words[_END]:
            data = self._data = np.frombuffer(mmap.mmap(self._rows, 0, access=mmap.ACCESS_READ), np.uint8)
        return data

    def room(self) -> int:
        """The bytes that the file system can spare. The last ones are left for checkpoints and logs."""
        status = os.fstatvfs(self._rows)
        return status.f_bavail * status.f_frsize - min(_MOST_RESERVE, status.f_blocks * status.f_frsize // 4)

    def append(self, buffers: Sequence[Any], rows: NDArray[np.int64], addresses: NDArray[np.int64]) -> None:
        """Writes `buffers` at `end`, and then enters the rows. The caller is `writing`."""
        known, needed = len(self._map_index()), _WORDS + int(rows.max()) + 1
        # Written zeros and not a hole: on a full disk, a store into a mapped hole would kill the process.
        for start in range(known, needed, 2**20):
            _write(self._index, [bytes(8 * min(2**20, needed + needed // 8 - start))], 8 * start)
        end = self.end + sum(map(len, buffers))
        if end > os.fstat(self._rows).st_size:
            os.ftruncate(self._rows, end + end // 8)  # A hole ahead, so that readers seldom map the file again.
        _write(self._rows, buffers, self.end)
        words = self._map_index()
        words[_END] = end
        words[rows + _WORDS] = addresses

    def forget(self, rows: NDArray[np.int64]) -> None:
        """The caller is `writing`, and the rows are entered."""
        self._words[rows + _WORDS] = 0

    def finish(self, count: int) -> None:
        """Notes the length of a stream, if all its rows are here."""
        addresses = self._map_index()[_WORDS : _WORDS + count]
        if len(addresses) == count and addresses.all():
            self._words[_COUNT] = count

    def close(self, sync: bool) -> None:
        with self._closing, contextlib.suppress(OSError):
            end = int(self._words[_END])
            if sync and end > self._words[_SYNCED]:
                os.fsync(self._rows)
                self._words[_SYNCED] = end


def _write(descriptor: int, buffers: Sequence[Any], offset: int) -> None:
    waiting = [memoryview(buffer) for buffer in reversed(buffers) if len(buffer)]
    while waiting:
        written = os.pwritev(descriptor, waiting[: -_MOST_BUFFERS - 1 : -1], offset)
        offset += written
        while written:
            first = waiting.pop()
            if written < len(first):
                waiting.append(first[written:])
            written = max(0, written - len(first))
