"""Where a cache's files are, and when a cache in memory goes away."""

import contextlib
import os
import re
import shutil
import socket
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

SHARED_MEMORY = "/dev/shm"
_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "lustre", "gpfs", "ceph", "beegfs", "weka", "panfs", "fuse.", "9p")


@contextlib.contextmanager
def locked(descriptor: int) -> Iterator[None]:
    """The system drops the lock of a killed process, so none is ever left behind."""
    import fcntl

    fcntl.flock(descriptor, fcntl.LOCK_EX)
    try:
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)


def _read(path: str) -> str:
    try:
        return Path(path).read_text(errors="replace").strip()
    except OSError:
        return ""


def boot_id() -> bytes:
    """16 bytes that change when the host starts again. They are zero where the system does not tell."""
    return bytes.fromhex(_read("/proc/sys/kernel/random/boot_id").replace("-", "")).ljust(16, b"\0")


def available_memory() -> int:
    found = re.search(r"MemAvailable:\s*(\d+) kB", _read("/proc/meminfo"))
    host = int(found[1]) * 1024 if found else os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2
    limits = map(_read, ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"))
    return min([host, *(int(limit) for limit in limits if limit.isdecimal())])


def _own_folder(path: Path) -> Path:
    """Entries may be pickles, so a folder that someone else could write to is never read."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.mkdir(0o700, exist_ok=True)
    status = path.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o002:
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


class MemoryFolder:
    """A folder in shared memory. Its users hold a shared lock, and any folder that has none is removed."""

    def __init__(self, name: str, is_worker: bool) -> None:
        import fcntl

        parent = SHARED_MEMORY if os.access(SHARED_MEMORY, os.W_OK) else tempfile.gettempdir()
        self._root = _own_folder(Path(parent, f"feedline-cache-{os.geteuid()}"))
        self._hold: int | None = None
        with self._swept():
            self.path = self._root / name
            # A worker may be killed at any time, so it leaves a folder to the loader that made it.
            while self._hold is None and not (is_worker and self.path.exists()):
                hold = os.open(_own_folder(self.path), os.O_RDONLY)
                fcntl.flock(hold, fcntl.LOCK_SH)
                if self.path.exists():
                    self._hold = hold
                else:
                    os.close(hold)  # Its last user was just removing it.

    @contextlib.contextmanager
    def _swept(self) -> Iterator[None]:
        import fcntl

        with contextlib.ExitStack() as stack:
            stack.callback(os.close, root := os.open(self._root, os.O_RDONLY))
            stack.enter_context(locked(root))
            for folder in self._root.iterdir():
                with contextlib.suppress(OSError), contextlib.ExitStack() as trial:
                    trial.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)
            yield

    def release(self) -> None:
        import fcntl

        if self._hold is None:
            return
        # This can run in a finalizer while the same thread is sweeping, so it must not wait for any lock.
        with contextlib.suppress(OSError):
            fcntl.flock(self._hold, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(self.path)
        os.close(self._hold)
