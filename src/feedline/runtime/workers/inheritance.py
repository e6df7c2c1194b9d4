"""What a new worker must undo of its parent: shared file offsets, thread pools, and signal handlers."""

import contextlib
import ctypes
import functools
import gc
import multiprocessing
import os
import signal
import stat
import sys
import threading
from dataclasses import dataclass
from typing import Any

_PR_SET_PDEATHSIG = 1
# For libraries that the worker imports later.
_ONE_THREAD = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"),
    "TOKENIZERS_PARALLELISM": "false",
}


@dataclass(frozen=True)
class Parent:
    """Taken just before the workers start, since the parent goes on moving its files' offsets."""

    pid: int
    on_main_thread: bool
    offsets: dict[int, int]

    @classmethod
    def now(cls, forking: bool) -> "Parent":
        if forking:
            _thread_pools(len(sys.modules))
        on_main_thread = threading.current_thread() is threading.main_thread()
        return cls(os.getpid(), on_main_thread, _read_only_offsets() if forking else {})


def _is_read_only_file(descriptor: int) -> bool:
    import fcntl

    access = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE
    return access == os.O_RDONLY and stat.S_ISREG(os.fstat(descriptor).st_mode)


def _read_only_offsets() -> dict[int, int]:
    offsets = {}
    with contextlib.suppress(OSError):
        for descriptor in map(int, os.listdir("/proc/self/fd")):
            with contextlib.suppress(OSError):
                if _is_read_only_file(descriptor):
                    offsets[descriptor] = os.lseek(descriptor, 0, os.SEEK_CUR)
    return offsets


def _reopen(descriptor: int, offset: int) -> None:
    """Gives the descriptor an offset of its own. The path under /proc also reaches a file that has been deleted."""
    if _is_read_only_file(descriptor):
        own = os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY)
        os.lseek(own, offset, os.SEEK_SET)
        os.dup2(own, descriptor, os.get_inheritable(descriptor))
        os.close(own)


@functools.lru_cache(maxsize=1)
def _thread_pools(module_count: int) -> Any:
    """The search takes milliseconds, so forked workers inherit its result until something new is imported."""
    import threadpoolctl

    return threadpoolctl.ThreadpoolController()


def use_one_thread() -> None:
    """A pool that the parent has used has no threads after a fork, and whoever waits for them hangs."""
    if (torch := sys.modules.get("torch")) is not None:
        torch.set_num_threads(1)
    if (cv2 := sys.modules.get("cv2")) is not None:
        cv2.setNumThreads(0)  # 1 would wait for the lost threads to stop.
    _thread_pools(len(sys.modules)).limit(limits=1)


def _watch(parent: int) -> None:
    process = multiprocessing.parent_process()
    assert process is not None
    # The parent's other children may hold the pipe that `join` waits on.
    while os.getppid() == parent and process.is_alive():
        process.join(1.0)
    os._exit(1)


def leave(parent: Parent) -> None:
    # The parent's garbage is not ours to finalize, and visiting its objects would copy their pages.
    gc.freeze()
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # Ctrl-C reaches the whole group, and what it means is for the parent to say.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    # This works even on a worker that is stuck holding the GIL, but it fires when the starting thread ends.
    if sys.platform == "linux" and parent.on_main_thread:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    for descriptor, offset in parent.offsets.items():
        with contextlib.suppress(OSError):
            _reopen(descriptor, offset)
    threading.Thread(target=_watch, args=(parent.pid,), name="feedline-watch", daemon=True).start()
    os.environ.update(_ONE_THREAD)
