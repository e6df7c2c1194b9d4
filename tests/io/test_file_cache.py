"""`file_cache` downloads each byte once, and changes no byte and no checkpoint."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import feedline as fl
from feedline.formats import copied_files
from feedline.io import file_cache
from feedline.io.fetching import Fetcher
from feedline.io.files import File
from tests.support.record_files import numbers_of, open_files
from tests.support.remote_sets import WORK, contents, dataset, publish
from tests.support.servers import put

ROOT = Path(__file__).parents[2]


def size_of(folder):
    return sum(path.stat().st_size for path in folder.glob("v1/*/*"))


@pytest.mark.parametrize("work", WORK)
def test_later_epochs_and_jobs_download_nothing(store, tmp_path, work):
    publish(store, tmp_path)
    rows, local = dataset(work, store.top, store.options), dataset(work, tmp_path).loader(seed=1)
    loader, plain = rows.loader(seed=1, file_cache=tmp_path / "kept"), rows.loader(seed=1)
    assert contents([next(iter(loader))]) == contents([next(iter(plain))]) and loader.state_dict() == plain.state_dict()
    local.set_epoch(1)
    assert contents(loader) == contents(local)
    store.requests.clear()
    assert contents(loader) == contents(local) and not store.requests
    store.sent, later = 0, rows.loader(file_cache=tmp_path / "kept")
    # Over HTTP, asking for a single file's version costs one byte.
    assert len(contents(later)) == 60 >= store.sent and later.stats().remote.cached_bytes > 60_000


def test_the_bytes_read_for_an_index_are_kept(server, tmp_path, monkeypatch):
    monkeypatch.setattr(copied_files, "MOST_BYTES", 0)
    total = publish(server)
    rows = fl.WebDataset(f"{server.url}/{{0..2}}.tar", ["bin"])
    server.sent = 0
    assert len(list(rows.shuffle().map(len).batch(4).loader(file_cache=tmp_path))) == 15 and server.sent == total


@pytest.mark.parametrize("tags", [True, False])
def test_a_changed_object_is_downloaded_again(server, tmp_path, tags):
    server.tags = tags
    for number in (1, 2):
        url = put(server, "a", b"%d\n" % number)
        assert numbers_of(open_files("txt", url), file_cache=tmp_path) == [number]
        whole = fl.NumpySlicesDataset({"path": [url]}).map(fl.transforms.ReadFile())
        assert contents(whole.loader(file_cache=tmp_path)) == [b"%d\n" % number]


def test_a_full_cache_keeps_what_is_needed_soonest(server, tmp_path):
    for part in range(20):
        put(server, f"old/{part}", b"7" + b" " * 40_000)
        put(server, f"new/{part:02}", b"%d" % part + b" " * 40_000)
    settings = {"file_cache": tmp_path, "file_cache_limit": 420_000, "workers": 0}
    numbers_of(open_files("txt", f"{server.url}/old/{{0..19}}"), **settings)
    loader = open_files("txt", f"{server.url}/new/{{00..19}}").loader(**settings)
    for epoch in range(3):
        server.requests.clear()
        assert [int(line) for (line,) in loader] == list(range(20)) and 360_000 < size_of(tmp_path) <= 420_000
        # Dropping the entry that was used longest ago would download all twenty in each epoch.
        assert not epoch or len(server.requests) <= 11


@pytest.mark.parametrize("work", ["streamed", "files"])
def test_a_full_disk_or_a_cut_entry_costs_only_downloads(server, tmp_path, monkeypatch, caplog, work):
    def no_room(*arguments, **keywords):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    publish(server, tmp_path)
    expected, kept = contents(dataset(work, tmp_path).loader(seed=0)), tmp_path / "kept"
    with monkeypatch.context() as patch:
        patch.setattr(file_cache, "open", no_room, raising=False)
        assert contents(dataset(work, server.top).loader(seed=0, file_cache=kept)) == expected
    assert not size_of(kept) and caplog.text.count("No space left") == 1
    for _ in range(2):
        assert contents(dataset(work, server.top).loader(seed=0, file_cache=kept)) == expected
        for path in kept.glob("v1/*/*"):
            os.truncate(path, path.stat().st_size - 9)


@pytest.mark.parametrize("work", ["streamed", "files"])
def test_entries_that_a_power_cut_has_spoiled_are_downloaded_again(server, tmp_path, monkeypatch, work):
    publish(server)
    rows = dataset(work, server.top)
    expected = contents(rows.loader(seed=0, file_cache=tmp_path))
    with open(next(tmp_path.glob("v1/*/*")), "r+b") as entry:
        entry.write(bytes(900))
    monkeypatch.setattr(file_cache, "_BOOTED", 2**63)
    server.sent = 0
    assert contents(rows.loader(seed=0, file_cache=tmp_path)) == expected and 1000 <= server.sent < 60_000


JOB = """
import json, os, signal, sys
from feedline.io import file_cache
from tests.support.remote_sets import contents, dataset
top, options, folder, kill = json.loads(sys.argv[1])
loaders = [dataset(work, top, options).loader(seed=5, file_cache=folder) for work in ("streamed", "files")]
print(flush=True)
input()
if kill:
    rows = iter(loaders[0])
    [next(rows) for _ in range(7)]
    print(json.dumps(loaders[0].state_dict()), flush=True)
    file_cache.os.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
print(sum(len(data) for loader in loaders for data in contents(loader)))
"""


def jobs(store, folder, count, kill=False):
    command = [sys.executable, "-c", JOB, json.dumps([store.top, store.options, str(folder), kill])]
    started = [subprocess.Popen(command, cwd=ROOT, stdin=-1, stdout=-1, text=True) for _ in range(count)]
    assert [job.stdout.readline() for job in started] == ["\n"] * count
    store.sent = 0
    for job in started:
        print(file=job.stdin, flush=True)
    return [(job.communicate()[0], job.returncode) for job in started]


def test_two_processes_download_each_byte_once(store, tmp_path):
    total, singles = publish(store), sum(1000 + number for number in range(60))
    store.delay = 0.1
    assert jobs(store, tmp_path, 2) == [(f"{2 * singles}\n", 0)] * 2
    assert 0 <= store.sent - total - singles <= 60


def test_a_kill_in_the_middle_of_a_write_and_a_resume(store, tmp_path):
    publish(store, tmp_path)
    ((state, code),) = jobs(store, kept := tmp_path / "kept", 1, kill=True)
    assert code == -signal.SIGKILL and list(kept.glob("v1/*/*.part"))
    resumed, files = (dataset(work, store.top, store.options).loader(seed=5, file_cache=kept) for work in WORK[::2])
    resumed.load_state_dict(json.loads(state))
    assert contents(resumed) == contents(dataset("streamed", tmp_path).loader(seed=5))[7:]
    assert contents(files) == contents(dataset("files", tmp_path).loader(seed=5))
    assert not list(kept.glob("v1/*/*.part"))


def test_format_1_opens(tmp_path):
    shutil.copytree(ROOT / "tests/stored/file-cache", tmp_path / "kept")
    with Fetcher(folder=str(tmp_path / "kept"), since=1).serving():
        assert File("memory://stored/shard", None, 11, "one").read(6, 5) == b"block"
        assert bytes(File("memory://stored/sample").read_sample()) == b"a sample"


def test_torch_s_loader_and_bad_arguments(server, tmp_path):
    pytest.importorskip("torch")
    from feedline.torch import DataLoader

    total = publish(server)
    assert len(list(DataLoader(dataset("streamed", server.top), 4, file_cache=tmp_path))) == 15
    assert size_of(tmp_path) == total + 3 * 8
    with pytest.raises(ValueError, match="file_cache_limit needs file_cache"):
        DataLoader([1], file_cache_limit="1GB")
    with pytest.raises(ValueError, match="file_cache must be on a local or mounted disk"):
        dataset("files", server.top).loader(file_cache="s3://data/cache")
