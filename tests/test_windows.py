"""No Windows machine runs the tests. This catches the commonest slip, which is a call that Windows lacks."""

import json
import subprocess
import sys
from pathlib import Path

from tests.support.everyday_runs import digests

STRIPPED = """
import importlib, json, mmap, os, pathlib, pkgutil, signal, socket, sys, time, types, warnings
# Other libraries know that this is no Windows, so they get what they need first.
import aiohttp, fcntl, filelock, multiprocessing.connection, psutil, pyarrow.parquet, torch, typer

def locking(descriptor, mode, count):
    try:
        fcntl.flock(descriptor, mode)
    except BlockingIOError as error:
        raise PermissionError(*error.args) from None

msvcrt = types.SimpleNamespace(
    locking=locking, LK_NBLCK=fcntl.LOCK_EX | fcntl.LOCK_NB, LK_UNLCK=fcntl.LOCK_UN,
    open_osfhandle=lambda handle, _: handle,
)
winapi = types.SimpleNamespace(
    GENERIC_READ=0, GENERIC_WRITE=os.O_RDWR | os.O_CREAT, OPEN_EXISTING=3,
    CreateFile=lambda path, how, *_: os.open(path, how),
)
sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp", "termios"]), msvcrt=msvcrt, _winapi=winapi)
for module, names in {
    os: "fork register_at_fork pread preadv pwrite pwritev readv writev sched_getaffinity sysconf geteuid getuid "
        "fstatvfs posix_fallocate posix_fadvise memfd_create killpg nice O_ACCMODE",
    mmap: "PROT_READ PROT_WRITE MAP_SHARED MAP_PRIVATE MAP_ANONYMOUS",
    signal: "SIGALRM SIGKILL SIGPIPE SIGUSR1 setitimer pthread_sigmask",
    socket: "send_fds recv_fds",
}.items():
    for name in names.split():
        vars(module).pop(name, None)
# Windows counts a thread's time in ticks of 1/64 s.
time.thread_time = lambda exact=time.thread_time: int(exact() * 64) / 64

import feedline
for module in pkgutil.walk_packages(feedline.__path__, "feedline."):
    if module.name.rpartition(".")[2] not in ("__main__", "_native", "ray", "trainer"):
        importlib.import_module(module.name)
from tests.support.everyday_runs import digests

warnings.filterwarnings("error", category=EncodingWarning, module="feedline")
print(json.dumps(digests(pathlib.Path(sys.argv[1]))))
"""


def test_the_same_batches_and_checkpoints_without_posix_calls(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [sys.executable, "-X", "warn_default_encoding", "-c", STRIPPED, tmp_path / "stripped"]
    run = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout) == digests(tmp_path / "usual")
    assert "no worker processes on Windows" in run.stderr
    assert not list((tmp_path / "feedline-rows").iterdir())
