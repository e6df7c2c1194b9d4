"""The two files of a cache, which any number of processes may read and fill at once.

`rows.bin` only grows. `index.bin` has a header, and then the address of each row, or 0. Writers take turns, and store
an address, in one word, only after the row is written. So readers need no lock, and a kill loses at most a few rows.
"""

import contextlib
import errno
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline.io.descriptors import lock, open_file, read_at, unlock, write_at
from feedline.io.mapping import HUGE_PAGE, FileMapping, make_huge
from feedline.runtime.cache.entries import Bytes
from feedline.runtime.cache.folders import boot_id

VERSION = 1
_MAGIC = b"feedline"
_VERSION, _END, _SYNCED, _COUNT, _BOOT, _WORDS = 1, 2, 3, 4, 5, 8
_WORD = np.dtype("<i8")
_MOST_BUFFERS = 1024
_MOST_RESERVE = 2**30


class Files:
    """Keeps the files mapped, and open only while it writes, so a process may have any number of caches."""

    def __init__(self, folder: Path) -> None:
        self._paths = folder / "index.bin", folder / "rows.bin"
        self._turn = threading.Lock()
        self._words: NDArray[np.int64] = np.zeros(0, _WORD)
        self._data: Bytes = np.zeros(0, np.uint8)
        self._gets_huge_pages = True
        self._inodes: dict[Path, int] = {}
        for path in self._paths:
            os.close(open_file(path, create=0o600))
            self._inodes[path] = path.stat().st_ino
        with self.writing():
            self._recover(folder)

    @contextlib.contextmanager
    def _opened(self, path: Path) -> Iterator[int]:
        with open(path, "r+b", 0) as file:
            if os.fstat(file.fileno()).st_ino != self._inodes[path]:
                raise FileNotFoundError(errno.ENOENT, "the cache was deleted while it was in use", str(path))
            yield file.fileno()

    def _mapped(self, path: Path, writable: bool = False) -> Bytes:
        # Never through the descriptor that is locked: the mapping would keep the lock alive in a forked process.
        with self._opened(path) as descriptor:
            return FileMapping(descriptor, writable).view()

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """The system drops the lock of a killed process, so none is ever left behind."""
        with self._turn, self._opened(self._paths[0]) as self._index, self._opened(self._paths[1]) as self._rows:
            lock(self._index)
            try:
                yield
            finally:
                unlock(self._index)

    def _recover(self, folder: Path) -> None:
        header = read_at(self._index, 8 * _WORDS, 0)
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
        if self._paths[0].stat().st_size // 8 > len(self._words):
            content = self._mapped(self._paths[0], writable=True)
            self._words = content[: len(content) // 8 * 8].view(_WORD)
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

    def data(self, size: int = 0) -> Bytes:
        """All rows whose addresses were known before the call. Views of it stay valid for ever."""
        data = self._data
        if len(data) < max(size, self._words[_END]):
            data = self._data = self._mapped(self._paths[1])
        return data

    def room(self) -> int:
        """The bytes that the file system can spare, for one who is `writing`. The rest is for checkpoints and logs."""
        disk = shutil.disk_usage(self._paths[1].parent)
        return disk.free - min(_MOST_RESERVE, disk.total // 4)

    def append(self, buffers: Sequence[Any], rows: NDArray[np.int64], addresses: NDArray[np.int64]) -> None:
        """Writes `buffers` at `end`, and then enters the rows. The caller is `writing`."""
        known, needed = len(self._map_index()), _WORDS + int(rows.max()) + 1
        # Written zeros and not a hole: on a full disk, a store into a mapped hole would kill the process.
        for start in range(known, needed, 2**20):
            _write(self._index, [bytes(8 * min(2**20, needed + needed // 8 - start))], 8 * start)
        end = self.end + sum(map(len, buffers))
        self._make_room(end)
        _write(self._rows, buffers, self.end)
        words = self._map_index()
        words[_END] = end
        words[rows + _WORDS] = addresses

    def _make_room(self, end: int) -> None:
        """Past its first pages, shared memory takes huge ones, which cost a third to fill and nothing to map."""
        pages = range(max(2 * HUGE_PAGE, self.end + -self.end % HUGE_PAGE), end, HUGE_PAGE)
        needed = pages[-1] + HUGE_PAGE if pages else end
        if needed > os.fstat(self._rows).st_size:
            os.ftruncate(self._rows, needed + needed // 8)  # A hole ahead, so that readers seldom map the file again.
        if pages and self._gets_huge_pages:
            for start in pages:
                write_at(self._rows, [b"\0"], start)
            self._gets_huge_pages = make_huge(self.data(needed)[pages[0] : needed])

    def forget(self, rows: NDArray[np.int64]) -> None:
        """The caller is `writing`, and the rows are entered."""
        self._words[rows + _WORDS] = 0

    def finish(self, count: int) -> None:
        """Notes the length of a stream, if all its rows are here."""
        addresses = self._map_index()[_WORDS : _WORDS + count]
        if len(addresses) == count and addresses.all():
            self._words[_COUNT] = count

    def unmap(self) -> None:
        """Windows removes no file that is mapped. The next use maps them again."""
        self._words, self._data = np.zeros(0, _WORD), np.zeros(0, np.uint8)

    def sync(self) -> None:
        end = int(self._words[_END])
        if end > self._words[_SYNCED]:
            with contextlib.suppress(OSError), self._opened(self._paths[1]) as descriptor:
                os.fsync(descriptor)
                self._words[_SYNCED] = end


def _write(descriptor: int, buffers: Sequence[Any], offset: int) -> None:
    waiting = [memoryview(buffer) for buffer in reversed(buffers) if len(buffer)]
    while waiting:
        written = write_at(descriptor, waiting[: -_MOST_BUFFERS - 1 : -1], offset)
        offset += written
        while written:
            first = waiting.pop()
            if written < len(first):
                waiting.append(first[written:])
            written = max(0, written - len(first))
