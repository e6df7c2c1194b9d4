"""The block index: what it holds, who shares it, and that it never changes a pixel."""

import gc
import json
import os
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline import vision
from feedline.core import jpeg_index, native
from tests.support.images import encoded, textured
from tests.support.jpegs import pillows

pytestmark = pytest.mark.skipif(not native.ACTIVE, reason="needs the native kernels")

DECODE_AND_REPORT = """
import json, sys, numpy as np, feedline as fl
from feedline.core import native
before = native.kernels.jpeg_index_usage()
crops = fl.ImageFolderDataset(sys.argv[1]).map([fl.vision.Decode(), fl.vision.RandomCrop(40)]).batch(4).loader(seed=0)
total = sum(int(images.sum()) for _ in range(2) for images, _ in crops)
print(json.dumps({"before": before, "after": native.kernels.jpeg_index_usage(), "total": total}), flush=True)
sys.stdin.read()
"""


@pytest.fixture
def own_budget():
    """Only processes with the same budget share an index, so an odd one keeps other tests out."""
    return 10**7 + secrets.randbelow(10**8)


@pytest.fixture
def own_index(own_budget):
    # A loader that an earlier test dropped may still be reading ahead, and would fill this index.
    gc.collect()
    native.kernels.open_jpeg_index(own_budget)
    yield native.kernels.jpeg_index_usage
    native.kernels.open_jpeg_index(jpeg_index.budget())


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos/class").mkdir(parents=True)
    for number in range(8):
        (tmp_path / f"photos/class/{number}.jpg").write_bytes(encoded(textured(200, 300, seed=number), quality=95))
    return tmp_path / "photos"


@pytest.fixture
def start(photos):
    started = []

    def start(budget):
        environment = os.environ | {jpeg_index.VARIABLE: str(budget)}
        command = [sys.executable, "-c", DECODE_AND_REPORT, photos]
        started.append(subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def report(process):
    return json.loads(process.stdout.readline())


def crops(dataset, **options):
    steps = [vision.Decode(), vision.RandomCrop(40)]
    with dataset.map(steps, "image").loader(seed=0, **options) as loader:
        return np.array([row[0] for row in loader])


def test_it_knows_files_by_content_and_takes_at_most_two_percent(own_index, photos):
    files = [path.read_bytes() for path in photos.glob("*/*")]
    crops(fl.ImageFolderDataset(photos))
    usage = own_index()
    assert usage["files"] == 8
    assert 0.005 < usage["bytes"] / sum(map(len, files)) <= 0.02
    crops(fl.NumpySlicesDataset({"image": files}))
    assert own_index() == usage


def test_whole_decodes_and_thumbnails_take_no_room(own_index, photos):
    vision.Decode()((photos / "class/0.jpg").read_bytes())
    crops(fl.NumpySlicesDataset({"image": [encoded(textured(48, 48))]}))
    assert own_index()["bytes"] == 0


def test_a_file_that_changes_in_place_gives_its_new_pixels(own_index, photos):
    path = photos / "class/0.jpg"
    crop = fl.ImageFolderDataset(photos, shuffle=False).take(1).map([vision.Decode(), vision.Crop((150, 200), 40)])
    original, facts, seen = path.read_bytes(), path.stat(), set()
    # One bit each, early in the scan. Its size, time and all other bytes stay, but later blocks shift in brightness.
    for at in range(700, 900):
        data = original[:at] + bytes([original[at] ^ 1]) + original[at + 1 :]
        if not {0xFE, 0xFF} & set(original[at - 1 : at + 1]):
            path.write_bytes(data)
            os.utime(path, ns=(facts.st_atime_ns, facts.st_mtime_ns))
            ((pixels, _),) = crop.loader(workers=0)
            assert np.array_equal(pixels, pillows(data)[150:190, 200:240])
            seen.add(pixels.tobytes())
    assert len(seen) > 5
    assert own_index()["files"] > 150


def test_threads_that_race_for_one_file_agree(own_index, photos):
    copies = fl.NumpySlicesDataset({"image": [(photos / "class/0.jpg").read_bytes()] * 200})
    assert np.array_equal(crops(copies, workers=8), crops(copies, optimize=False))
    assert own_index()["files"] == 1


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere only forked processes share it")
def test_the_processes_of_a_host_share_it_until_the_last_is_killed(start, own_budget):
    def segments():
        sizes = [int(line.split()[3]) for line in Path("/proc/sysvipc/shm").read_text().splitlines()[1:]]
        return sum(own_budget <= size <= own_budget + 64 for size in sizes)

    ranks = [start(own_budget), start(own_budget)]
    assert [report(rank)["after"]["files"] for rank in ranks] == [8, 8]
    assert segments() == 1
    ranks[0].kill()
    ranks[0].wait()
    ranks.append(start(own_budget))
    assert report(ranks[-1])["before"]["files"] == 8
    for rank in ranks:
        rank.kill()
        rank.wait()
    assert segments() == 0


def in_own_namespace(script, *arguments):
    """The lines that a shell script prints, where no other process has System V memory. `$0` is Python."""
    unshare = ["unshare", "--map-root-user", "--ipc"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("needs an IPC namespace")
    command = [*unshare, "sh", "-c", script, sys.executable, *arguments]
    return subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True).stdout.splitlines()


def test_an_import_takes_no_memory_and_leaves_nothing_behind():
    resident = "import feedline; print(sum(int(line.split()[14]) for line in list(open('/proc/sysvipc/shm'))[1:]))"
    killed = "import feedline, os; os.kill(os.getpid(), 9)"
    script = """
        sizes() { echo left $(awk 'NR > 1 { print $4 }' /proc/sysvipc/shm); }
        "$0" -c "$2"; sizes; "$0" -c "$1"; sizes
    """
    after_kill, taken, after_exit = in_own_namespace(script, resident, killed)
    assert (after_kill, after_exit) == (b"left 1024", b"left")
    assert 0 < int(taken) <= 2**22  # a huge page at worst


@pytest.mark.parametrize("limit", ["shmmni", "shmmax"], ids=["no segments", "only small ones"])
def test_it_does_without_system_v_memory(photos, limit):
    script = f'echo {4096 if limit == "shmmax" else 0} > /proc/sys/kernel/{limit} || exit 0; "$0" -c "$1" "$2"'
    if not (lines := in_own_namespace(script, DECODE_AND_REPORT, photos)):
        pytest.skip("the namespace's limits cannot be set")
    assert json.loads(lines[0])["after"]["files"] == 8


def test_a_full_index_or_none_changes_nothing(start, own_budget):
    full, none, roomy = map(report, [start("4kB"), start(0), start(own_budget)])
    assert 0 < full["after"]["files"] < 8
    assert full["after"]["bytes"] < full["after"]["budget"] == 4000
    assert none["after"] == {"budget": 0, "bytes": 0, "files": 0}
    assert full["total"] == none["total"] == roomy["total"]


def test_the_budget(monkeypatch):
    monkeypatch.delenv(jpeg_index.VARIABLE, raising=False)
    assert 0 < jpeg_index.budget() <= min(2**32, os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 16)
    monkeypatch.setenv(jpeg_index.VARIABLE, "plenty")
    with pytest.raises(ValueError, match="FEEDLINE_JPEG_INDEX must be a number of bytes"):
        jpeg_index.budget()
