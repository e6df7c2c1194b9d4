"""Where a cache's files are, and when a cache in memory goes away."""

import contextlib
import functools
import os
import shutil
import socket
import stat
import tempfile
import threading
from collections import Counter
from pathlib import Path
from typing import BinaryIO

from feedline.core.describe import digest
from feedline.core.system import POSIX

if POSIX:
    import fcntl

SHARED_MEMORY = "/dev/shm"
_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "lustre", "gpfs", "ceph", "beegfs", "weka", "panfs", "fuse.", "9p")


def _read(path: str) -> str:
    try:
        return Path(path).read_text("utf-8", errors="replace").strip()
    except OSError:
        return ""


def boot_id() -> bytes:
    """16 bytes that change when the host starts again. They are zero where the system does not tell."""
    return bytes.fromhex(_read("/proc/sys/kernel/random/boot_id").replace("-", "")).ljust(16, b"\0")


def _own_folder(path: Path) -> Path:
    """Entries may be pickles, so a folder that someone else could write to is never read."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.mkdir(0o700, exist_ok=True)
    status = path.lstat()
    # Windows reports no owner. There, the mode above gives a new folder an access list for its owner alone.
    if not stat.S_ISDIR(status.st_mode) or (POSIX and (status.st_uid != os.geteuid() or status.st_mode & 0o002)):
        raise PermissionError(f"{path} must be a folder of your own that others cannot write to; cache elsewhere")
    return path


def _on_a_network(directory: str) -> bool:
    real = os.path.join(os.path.realpath(directory), "")
    mounts = [line.split()[1:3] for line in _read("/proc/self/mounts").splitlines()]
    above = [(len(point), kind) for point, kind in mounts if real.startswith(os.path.join(point, ""))]
    return bool(above) and max(above)[1].startswith(_NETWORK_FILE_SYSTEMS)


def disk_folder(directory: str, name: str) -> Path:
    # Mapped files are not coherent between hosts.
    return _own_folder(Path(directory, f"{name}-{socket.gethostname()}" if _on_a_network(directory) else name))


class SharedMemory:
    """The folders in shared memory that one process uses. Any folder that no process uses is removed.

    A user holds a shared lock on the folder's own byte of one file, so one descriptor serves any number of caches.
    """

    def __init__(self) -> None:
        parent = SHARED_MEMORY if os.access(SHARED_MEMORY, os.W_OK) else tempfile.gettempdir()
        # Not the folder of release 0.1.0, which locks in another way and would take ours for unused.
        self.root = _own_folder(Path(parent, f"feedline-rows-{os.geteuid()}"))
        self._locks = os.open(self.root / ".users", os.O_RDWR | os.O_CREAT, 0o600)
        self._uses: Counter[str] = Counter()
        self._turn = threading.RLock()  # `release` can run in a finalizer, while the same thread is in `hold`.

    def _lock(self, name: str, how: int) -> None:
        fcntl.lockf(self._locks, how, 1, int(digest(name), 16) >> 2)

    def hold(self, name: str) -> Path:
        with self._turn:
            for folder in self.root.glob("[!.]*"):
                self._remove_if_unused(folder.name)
            self._uses[name] += 1
            self._lock(name, fcntl.LOCK_SH)
            return _own_folder(self.root / name)

    def release(self, name: str) -> None:
        with self._turn:
            self._uses[name] -= 1
            self._remove_if_unused(name)

    def _remove_if_unused(self, name: str) -> None:
        if self._uses[name]:
            return
        del self._uses[name]
        self._lock(name, fcntl.LOCK_UN)  # First, so that of two who leave together, one finds the other gone.
        with contextlib.suppress(OSError):
            self._lock(name, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(self.root / name)
        self._lock(name, fcntl.LOCK_UN)


class TemporaryFolders:
    """The same for Windows, in the user's temporary folder. A user keeps a file open, which then cannot be removed."""

    def __init__(self) -> None:
        self.root = _own_folder(Path(tempfile.gettempdir(), "feedline-rows"))
        self._held: dict[str, list[BinaryIO]] = {}
        self._turn = threading.RLock()

    def hold(self, name: str) -> Path:
        with self._turn:
            for folder in self.root.iterdir():
                self._remove_if_unused(folder.name)
            folder = _own_folder(self.root / name)
            self._held.setdefault(name, []).append((folder / "held").open("ab"))
            return folder

    def release(self, name: str) -> None:
        with self._turn:
            if self._held.get(name):
                self._held[name].pop().close()
            self._remove_if_unused(name)

    def _remove_if_unused(self, name: str) -> None:
        if not self._held.get(name):
            with contextlib.suppress(OSError):
                (self.root / name / "held").unlink(missing_ok=True)
                shutil.rmtree(self.root / name)


@functools.cache
def shared_memory(process: int) -> SharedMemory | TemporaryFolders:
    """A forked process inherits no locks, and so starts anew."""
    return SharedMemory() if POSIX else TemporaryFolders()
