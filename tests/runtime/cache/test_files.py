"""A cache under kills, full disks, power cuts and damage."""

import errno
import gc
import os
import select
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline.runtime.cache import files, folders
from feedline.testing import assert_same

ROWS = 60

FILLER = """
import os, sys
import numpy as np
import feedline as fl

directory, role = sys.argv[1:]
write, written = os.pwritev, []

def stop_half_way(descriptor, buffers, offset):
    written.append(sum(map(len, buffers)))
    if sum(written) < 800_000:
        return write(descriptor, buffers, offset)
    write(descriptor, [b"\\xff" * (written[-1] // 2)], offset)
    print("writing", flush=True)
    sys.stdin.read()

def row(x):
    return np.full(5000 + x, x)

loader = fl.NumpySlicesDataset({"x": np.arange(60)}).map(row).cache(directory or None, key="shared").batch(1).loader()
rows = iter(loader)
first = next(rows)
print("started", flush=True)
sys.stdin.readline()
if role == "victim":
    os.pwritev = stop_half_way
for epoch in ([first, *rows], loader):
    found = sorted((row[0] for (row,) in epoch), key=len)
    assert len(found) == 60 and all(np.array_equal(values, row(x)) for x, values in enumerate(found))
"""


def start(directory, role):
    command = [sys.executable, "-c", FILLER, str(directory), role]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
    assert process.stdout.readline() == "started\n"
    return process


@pytest.fixture
def memory_root():
    return Path(folders.SHARED_MEMORY, f"feedline-rows-{os.geteuid()}")


def folders_of(process, root):
    mapped = (Path(line.split(maxsplit=5)[-1]) for line in Path(f"/proc/{process}/maps").read_text().splitlines())
    return {path.parent for path in mapped if path.parent.parent == root}


class Rows:
    """Datasets over one directory, which count the rows that they compute."""

    def __init__(self, directory):
        self.directory, self.computed = directory, 0

    def row(self, x):
        self.computed += 1
        return np.full(5000 + x, x)

    def dataset(self):
        return fl.NumpySlicesDataset(np.arange(ROWS), shuffle=False).map(self.row).cache(self.directory, key="k")

    def run(self, dataset=None):
        """Checks every row, and returns how many were not in the cache."""
        self.computed = 0
        assert_same(list(dataset or self.dataset()), [(np.full(5000 + x, x),) for x in range(ROWS)])
        gc.collect()
        return self.computed

    def file(self, name):
        return next(self.directory.glob(f"*/{name}"))


@pytest.fixture
def rows(tmp_path):
    return Rows(tmp_path / "cache")


@pytest.mark.parametrize("in_memory", [False, True])
def test_two_processes_fill_one_cache_and_one_is_killed_inside_a_write(tmp_path, in_memory):
    directory = "" if in_memory else tmp_path
    with start(directory, "victim") as victim, start(directory, "survivor") as survivor:
        try:
            victim.stdin.write("go\n")
            assert victim.stdout.readline() == "writing\n"
            survivor.stdin.write("go\n")
            assert not select.select([survivor.stdout], [], [], 0.3)[0], "it waits for its turn to write"
            victim.kill()
            assert survivor.wait(60) == 0
        finally:
            victim.kill()
            survivor.kill()
    if not in_memory:
        (folder,) = tmp_path.iterdir()
        assert np.count_nonzero(np.fromfile(folder / "index.bin", "<i8")[8:]) == ROWS
        assert np.fromfile(folder / "index.bin", "<i8")[2] < 1.01 * ROWS * 8 * 5030, "no row is kept twice"


@pytest.mark.skipif(sys.platform != "linux", reason="looks at /proc")
def test_memory_is_given_back_by_the_last_user_or_after_a_kill(memory_root):
    with start("", "survivor") as process:
        (orphan,) = folders_of(process.pid, memory_root)
        process.kill()
    before = folders_of("self", memory_root)
    dataset = fl.NumpySlicesDataset([1, 2]).cache()
    list(dataset)
    (own,) = folders_of("self", memory_root) - before
    assert own.exists() and not orphan.exists()
    del dataset
    gc.collect()
    assert not own.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="looks at /proc")
@pytest.mark.parametrize("in_memory", [False, True])
def test_descriptors_do_not_grow_with_the_number_of_caches(tmp_path, in_memory):
    datasets, counts = [], []
    for size in range(1, 12):
        datasets.append(fl.NumpySlicesDataset(np.arange(size)).cache(None if in_memory else tmp_path))
        assert len(list(datasets[-1])) == len(list(datasets[-1])) == size
        counts.append(len(os.listdir("/proc/self/fd")))
    assert counts[-1] <= counts[0]


@pytest.mark.parametrize("call", ["mkdir", "pwritev"])
def test_a_disk_that_is_full_at_the_start_only_costs_time(rows, monkeypatch, call):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, call, full)
        with pytest.warns(fl.FeedlineWarning, match="is full"):
            assert rows.run() == ROWS
    assert [rows.run(), rows.run()] == [ROWS, 0]


def test_a_cache_that_is_deleted_while_it_fills_only_costs_time(rows):
    dataset = rows.dataset()
    list(dataset.take(20))
    shutil.rmtree(rows.directory)
    assert rows.run() == ROWS
    with pytest.warns(fl.FeedlineWarning, match="was deleted"):
        rows.run(dataset)


def test_rows_that_straddle_huge_pages_come_back_the_same():
    def row(x):
        return np.arange(x, x + 90_001)

    dataset = fl.NumpySlicesDataset(np.arange(20), shuffle=False).map(row).cache()
    assert_same([list(dataset), list(dataset)], [[(row(x),) for x in range(20)]] * 2)


def test_a_later_run_computes_nothing(rows):
    assert [rows.run(), rows.run()] == [ROWS, 0]


def test_a_disk_that_fills_inside_a_write_leaves_no_wrong_row(rows, monkeypatch):
    write = os.pwritev

    def until_full(descriptor, buffers, offset):
        if offset >= 500_000:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(descriptor, [b"".join(buffers)[: 500_000 - offset]], offset)

    with monkeypatch.context() as patch:
        patch.setattr(os, "pwritev", until_full)
        with pytest.warns(fl.FeedlineWarning, match="is full"):
            assert rows.run() == ROWS
    assert 0 < rows.run() <= ROWS
    assert rows.run() == 0


def test_the_end_of_a_disk_is_left_free(rows, monkeypatch):
    monkeypatch.setattr(os, "statvfs", lambda _: os.statvfs_result((1, 1, 10**12, 10**9, 10**9, 0, 0, 0, 0, 255)))
    with pytest.warns(fl.FeedlineWarning, match="is full"):
        rows.run()
    assert rows.file("rows.bin").stat().st_size == 0


def test_after_a_power_cut_only_synced_rows_are_believed(rows, monkeypatch, tmp_path):
    monkeypatch.setattr(files, "boot_id", lambda: b"the first boot..")
    list(rows.dataset().take(20))
    gc.collect()
    running = rows.dataset()
    rows.run(running)
    shutil.copytree(rows.directory, tmp_path / "at the cut")
    del running
    gc.collect()
    shutil.copytree(tmp_path / "at the cut", rows.directory, dirs_exist_ok=True)
    synced = np.fromfile(rows.file("index.bin"), "<i8")[3]
    with open(rows.file("rows.bin"), "r+b") as file:
        file.seek(synced)
        file.write(bytes(rows.file("rows.bin").stat().st_size - synced))
    monkeypatch.setattr(files, "boot_id", lambda: b"the second boot.")
    assert [rows.run(), rows.run()] == [ROWS - 20, 0]


@pytest.mark.parametrize("name", ["rows.bin", "index.bin"])
@pytest.mark.parametrize("size", [None, 0, 30, 301])
def test_a_file_that_is_cut_short_or_gone_is_filled_again(rows, name, size):
    rows.run()
    rows.file(name).unlink() if size is None else os.truncate(rows.file(name), size)
    assert rows.run() > 0
    assert rows.run() == 0


def test_an_index_that_points_elsewhere_is_reported(rows):
    rows.run()
    index = np.memmap(rows.file("index.bin"), "<i8")
    index[8] = index[9]
    with pytest.raises(OSError, match="is damaged .* Delete that folder"):
        list(rows.dataset().loader(on_error="skip"))


def test_a_newer_format_is_refused(rows):
    rows.run()
    np.memmap(rows.file("index.bin"), "<i8")[1] = 2
    with pytest.raises(ValueError, match="format version 2"):
        rows.run()


def test_a_folder_that_others_can_write_to_is_refused(rows):
    rows.run()
    rows.file("rows.bin").parent.chmod(0o777)
    with pytest.raises(PermissionError, match="others cannot write"):
        rows.run()


def test_hosts_that_share_a_directory_each_fill_their_own(rows, monkeypatch):
    read = folders._read
    mounts = f"/dev/a / ext4 rw\nserver:/ {rows.directory} nfs4 rw"
    monkeypatch.setattr(folders, "_read", lambda path: mounts if path.endswith("mounts") else read(path))
    computed = []
    for host in ("one", "two", "one"):
        monkeypatch.setattr(folders.socket, "gethostname", lambda host=host: host)
        computed.append(rows.run())
    assert computed == [ROWS, ROWS, 0]


def test_a_thread_that_still_fills_a_cache_at_exit_does_not_warn():
    script = """
import atexit
atexit.register(lambda: store.finish(1))
from feedline.plan.caching import CacheOptions
from feedline.runtime.cache.store import Store
store = Store("left at exit", CacheOptions())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
