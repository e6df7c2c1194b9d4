"""Remote bytes on a local disk, under a size limit, for all the processes of a host.

Format 1 lies in the folder `v1`. An entry is `<digest of the URL's folder>/<digest of the object>`. It holds some of an
object's bytes, a note about them, the note's length, and a CRC-32 of bytes and note, in four bytes each. Its
modification time is when the store last vouched for it, and its access time is when it was last used. `used` holds the
bytes taken, or more.

An entry is written as `<name>.part` and renamed, so it is whole or absent. The writer holds a lock on that file from
before it downloads, and whoever else wants the entry waits there. A kill frees the lock. Flushing each entry would hold
training to the disk's pace, so one that was last touched before the host started is checked instead.
"""

import contextlib
import hashlib
import logging
import os
import shutil
import struct
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from feedline.core import checks
from feedline.core.system import POSIX
from feedline.io.descriptors import lock, open_file, read_at, read_into, unlock, write_at
from feedline.io.faults import Unwanted
from feedline.io.paths import local_path

FORMAT = 1

_PATIENCE_SECONDS = 30.0
_PAGE = 4096
_TAIL = struct.Struct("<II")
_BOOTED = time.time_ns() - time.monotonic_ns()
_CREDIT = 2**24
_FAR_FROM_THE_LIMIT = 2**30
_SHARE_OF_THE_DISK = 0.5
_log = logging.getLogger("feedline")


class Entry(NamedTuple):
    data: bytes
    note: str
    confirmed: int


def cache_settings(folder: object, limit: object) -> tuple[str | None, int | None]:
    """A loader's `file_cache` and `file_cache_limit`."""
    if folder is None and limit is not None:
        raise ValueError("file_cache_limit needs file_cache, the folder that it limits")
    size = None if limit is None else checks.byte_count("file_cache_limit", limit)
    return None if folder is None else local_path("file_cache", folder), size


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogateescape"), digest_size=16).hexdigest()


def _on_disk(size: int) -> int:
    return size + -size % _PAGE


class FileCache:
    """It never fails a read: what cannot be kept is downloaded again. Times are nanoseconds on the host's clock."""

    def __init__(self, folder: str, limit: int | None) -> None:
        self._root = os.path.join(folder, f"v{FORMAT}")
        try:
            os.makedirs(self._root, exist_ok=True)
            with self._account() as used:
                self.limit = limit or int((shutil.disk_usage(self._root).free + used[0]) * _SHARE_OF_THE_DISK)
        except OSError as error:
            raise OSError(error.errno, f"file_cache cannot use the folder {folder}: {error.strerror}") from error
        self._groups: dict[str, str] = {}
        self._this_pass, self._last_pass = time.time_ns(), 0
        self._rest = 0
        """After a search for room has found none, the bytes to turn away before the next."""
        self._warned = False
        self.forget_credit()

    def forget_credit(self) -> None:
        """A forked process must not spend its parent's."""
        self._credit, self._credit_ends, self._credit_lock = 0, 0.0, threading.Lock()

    def finish_pass(self) -> None:
        self._last_pass, self._this_pass, self._rest = self._this_pass, time.time_ns(), 0

    def path(self, folder: str, key: str) -> str:
        if folder not in self._groups:
            self._groups[folder] = os.path.join(self._root, _digest(folder)[:16])
        return f"{self._groups[folder]}/{_digest(key)}"

    def read(
        self, path: str, begin: int = 0, end: int | None = None, size: int | None = None, into: memoryview | None = None
    ) -> Entry | None:
        """Some bytes of an entry that has `size` of them and no note, or else all. They may go `into` a buffer."""
        try:
            descriptor = open_file(path)
        except OSError:
            return None
        try:
            status, note = os.fstat(descriptor), b""
            if size is None:
                tail = read_at(descriptor, _PAGE, max(0, status.st_size - _PAGE))
                note = tail[-_TAIL.size - _TAIL.unpack(tail[-_TAIL.size :])[0] : -_TAIL.size]
                size = int(note.partition(b" ")[0])
            if status.st_size != size + len(note) + _TAIL.size:
                return None
            if unchecked := status.st_ctime_ns < _BOOTED:
                whole = read_at(descriptor, status.st_size, 0)
                if zlib.crc32(whole[: -_TAIL.size]) != _TAIL.unpack(whole[-_TAIL.size :])[1]:
                    return None
            count = (size if end is None else end) - begin
            data = read_at(descriptor, count, begin) if into is None else b""
            if (len(data) if into is None else read_into(descriptor, into, begin)) != count:
                return None
            if unchecked or status.st_atime_ns < self._this_pass:
                with contextlib.suppress(OSError):
                    os.utime(descriptor if POSIX else path, ns=(time.time_ns(), status.st_mtime_ns))
            return Entry(data, note.decode(), status.st_mtime_ns)
        except (OSError, ValueError, struct.error):
            return None
        finally:
            os.close(descriptor)

    def confirm(self, path: str) -> None:
        with contextlib.suppress(OSError):
            os.utime(path, ns=(time.time_ns(),) * 2)

    @contextlib.contextmanager
    def drafting(self, path: str, wanted: Callable[[], bool]) -> Iterator[int | None]:
        """The sole right to write an entry, as the descriptor of its draft. None if that cannot be had."""
        descriptor, draft = None, f"{path}.part"
        with contextlib.suppress(OSError):
            descriptor = self._lock(draft, wanted)
        try:
            yield descriptor
        finally:
            if descriptor is not None:
                with contextlib.suppress(OSError):
                    if os.path.samestat(os.stat(draft), os.fstat(descriptor)):
                        os.unlink(draft)
                _close(descriptor)

    def _lock(self, draft: str, wanted: Callable[[], bool]) -> int | None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                descriptor = open_file(draft, create=0o666)
            except FileNotFoundError:
                os.makedirs(os.path.dirname(draft), exist_ok=True)
                continue
            try:
                lock(descriptor, wait=False)
                # The last holder may have renamed or removed the file that was opened here.
                if os.path.samestat(os.stat(draft), os.fstat(descriptor)):
                    return descriptor
            except (BlockingIOError, FileNotFoundError):
                pass
            except OSError:
                os.close(descriptor)
                raise
            _close(descriptor)
            if not wanted():
                raise Unwanted
            time.sleep(0.005)
        return None

    def reserve(self, draft: int, size: int, displace: bool) -> bool:
        """Makes room for `size` bytes and a note. With `displace`, also at the cost of what this pass has used."""
        needed = _on_disk(size + _TAIL.size)
        with self._credit_lock:
            if self._credit >= needed and time.monotonic() < self._credit_ends:
                self._credit -= needed
                return True
        try:
            with self._account() as used:
                if used[0] + needed > self.limit >= needed:
                    if self._rest > 0:
                        self._rest -= needed
                        return False
                    used[0] = self._evict(needed, displace)
                if used[0] + needed > self.limit:
                    self._rest = self.limit // 16 if self.limit >= needed else self._rest
                    return False
                # So that a search for room counts it.
                os.ftruncate(draft, size + _TAIL.size)
                used[0] += needed
                # Far from the limit, room is booked in advance, since all writers of the host queue for the account.
                if used[0] + _FAR_FROM_THE_LIMIT < self.limit:
                    with self._credit_lock:
                        used[0] += _CREDIT - self._credit
                        self._credit, self._credit_ends = _CREDIT, time.monotonic() + 0.25
                return True
        except OSError as error:
            self._warn(error)
            return False

    def write(self, draft: int, path: str, data: bytes, note: bytes, confirmed: int) -> None:
        """After `reserve`. A note begins with the number of bytes and a space."""
        try:
            with open(draft, "wb", closefd=False) as file:
                file.writelines([data, note, _TAIL.pack(len(note), zlib.crc32(note, zlib.crc32(data)))])
            os.utime(draft if POSIX else f"{path}.part", ns=(time.time_ns(), confirmed))
            if os.path.samestat(os.stat(f"{path}.part"), os.fstat(draft)):
                os.replace(f"{path}.part", path)
        except OSError as error:
            self._warn(error)

    def _warn(self, error: OSError) -> None:
        if not self._warned:
            self._warned = True
            _log.warning("file_cache cannot write to %s (%s), so some bytes are not kept", self._root, error.strerror)

    @contextlib.contextmanager
    def _account(self) -> Iterator[list[int]]:
        descriptor = open_file(f"{self._root}/used", create=0o666)
        try:
            lock(descriptor)
            text = read_at(descriptor, 20, 0)
            used = [int(text) if text.isdigit() else sum(_on_disk(status.st_size) for _, status in self._entries())]
            yield used
            write_at(descriptor, [b"%020d" % used[0]], 0)
        finally:
            _close(descriptor)

    def _entries(self) -> Iterator[tuple[str, os.stat_result]]:
        for folder, _, names in os.walk(self._root):
            # A draft may get its final name at any moment, so that is looked for too, and later.
            drafts = [name for name in names if name.endswith(".part")]
            for name in (*drafts, *{name.removesuffix(".part") for name in names}) if folder != self._root else ():
                with contextlib.suppress(FileNotFoundError):
                    yield f"{folder}/{name}", os.stat(f"{folder}/{name}")

    def _evict(self, needed: int, displace: bool) -> int:
        """Removes what is needed latest, and returns the bytes that stay. A search is slow, so it frees a sixteenth.

        First goes what may never be needed: other folders' entries, and those that the whole last pass did not use.
        Then what this pass has used, which is not needed before the next. What this pass has yet to read stays.
        """
        ours, used, ranked = set(self._groups.values()), 0, []
        for path, status in self._entries():
            if path.endswith(".part") and _remove_if_abandoned(path):
                continue
            used += _on_disk(status.st_size)
            unneeded = os.path.dirname(path) not in ours or status.st_atime_ns < self._last_pass
            if not path.endswith(".part") and (unneeded or (displace and status.st_atime_ns >= self._this_pass)):
                ranked.append((not unneeded, status.st_atime_ns, path, _on_disk(status.st_size)))
        target = self.limit - max(needed, self.limit // 16)
        for _, _, path, size in sorted(ranked) if used + needed > self.limit else ():
            if used <= target:
                break
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
            used -= size
        return used


def _close(descriptor: int) -> None:
    # Closing alone would leave the lock with a worker that was forked meanwhile.
    with contextlib.suppress(OSError):
        unlock(descriptor)
    os.close(descriptor)


def _remove_if_abandoned(draft: str) -> bool:
    with contextlib.suppress(OSError):
        descriptor = open_file(draft)
        try:
            lock(descriptor, wait=False)
            if os.path.samestat(os.stat(draft), os.fstat(descriptor)):
                os.unlink(draft)
                return True
        finally:
            _close(descriptor)
    return False
