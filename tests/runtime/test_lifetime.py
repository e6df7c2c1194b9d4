"""Threads, memory and batches: what stays, and what must not."""

import os
import queue
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import feedline as fl
from feedline import vision
from feedline.runtime.workers.buffers import BufferPool
from feedline.testing import assert_same
from tests.support.images import write_image_folder
from tests.support.plans import Dawdle, numbers

OF_OTHER_TESTS = set()


def workers():
    return [thread for thread in set(threading.enumerate()) - OF_OTHER_TESTS if thread.name.startswith("feedline")]


@pytest.fixture(autouse=True)
def _only_this_tests_threads_count():
    """A loader that another test has dropped keeps its threads until it is collected."""
    OF_OTHER_TESTS.update(threading.enumerate())


@pytest.fixture
def images(tmp_path):
    steps = [vision.Decode(), vision.RandomResizedCrop(128), vision.ToTensor()]
    return fl.ImageFolderDataset(write_image_folder(tmp_path)).repeat(8).map(steps).batch(4)


class Interrupt(fl.Transform):
    frees_gil = True
    armed = True

    def compute(self, x):
        if x == 50 and self.armed:
            self.armed = False
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.2)
        return x


def test_break_and_exceptions_leave_no_thread(images):
    loader = images.loader(workers=3)
    for _ in loader:
        assert workers()
        break
    assert not workers()
    with pytest.raises(ZeroDivisionError):
        for _ in loader:
            _ = 1 / 0
    assert not workers()
    assert len(list(loader)) == len(loader)
    loader.close()
    assert not workers()


@pytest.fixture
def ctrl_c():
    """A shell starts its background jobs with the signal ignored, and Python then leaves it so."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_leaves_no_thread(ctrl_c):
    loader = numbers(200).map(Interrupt()).loader(workers=3)
    with pytest.raises(KeyboardInterrupt):
        for _ in loader:
            pass
    assert not workers()
    assert len(list(loader)) == 200


def test_close_ends_an_iterator_that_is_still_held(images):
    with images.loader() as loader:
        held = iter(loader)
        next(held)
    assert not workers()
    assert next(held, None) is None


def test_two_passes_of_one_loader_are_independent():
    loader = numbers(300, shuffle=True).map(Dawdle()).loader(seed=0, workers=2)
    first, second = iter(loader), iter(loader)
    start = [next(first), next(second)]
    second.close()
    assert sorted(x for x, _ in [start[0], *first]) == list(range(300))


def test_kept_batches_and_views_of_them_never_change(images):
    kept = [(batch[1, :, 5:9], batch[1, :, 5:9].copy()) for batch, _ in images.loader(seed=0)]
    assert_same([view for view, _ in kept], [copy for _, copy in kept])


def test_memory_is_reused_only_after_its_last_view():
    pool = BufferPool(2**24)
    first = pool.allocate((512, 512), np.dtype(np.float32))
    address, view = first.ctypes.data, first[3:].T[::2]
    del first
    other = pool.allocate((512, 512), np.dtype(np.float32))
    assert other.ctypes.data != address
    del view
    assert pool.allocate((512, 512), np.dtype(np.float32)).ctypes.data == address


@pytest.mark.parametrize(("memory", "most"), [("3MiB", 4), ("1kB", 2)])
def test_a_stalled_consumer_stops_the_work_within_the_budget(memory, most):
    made = []

    class Megabyte(fl.Transform):
        frees_gil = True

        def compute(self, x):
            made.append(x)
            return np.zeros(2**20, np.uint8)

    with numbers(500).map(Megabyte()).loader(workers=2, memory=memory) as loader:
        rows = iter(loader)
        for taken in range(1, 21):
            next(rows)
            time.sleep(0.01)
            assert len(made) - taken <= most


@pytest.mark.parametrize("settings", [{}, {"executor": "threads"}])
def test_a_live_streams_rows_are_not_held_back(settings):
    inbox = queue.Queue()

    def live():
        while True:
            yield inbox.get(timeout=5)

    rows = iter(
        fl.GeneratorDataset(live, "x").map([fl.transforms.TypeCast("int32"), lambda x: x * 2]).loader(**settings)
    )
    for number in range(30):
        inbox.put(number)
        assert next(rows) == (2 * number,)


@pytest.mark.parametrize("steps", [".map(abs)", ".shard(2, 0)"])
def test_a_program_that_ends_inside_a_pass_says_nothing(steps):
    program = f"""
import sys
import feedline as fl
sys.batches = iter(fl.NumpySlicesDataset(list(range(40))){steps}.batch(4).loader(workers=2))
next(sys.batches)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
