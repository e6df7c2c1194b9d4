import collections
import contextlib
import errno
import gc
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import textwrap
import threading
import time
import traceback

import numpy as np
import psutil
import pytest

import feedline as fl
from feedline.api.loader import Loader
from feedline.core.errors import FeedlineWarning
from feedline.runtime.stage import window
from feedline.runtime.workers import shared_memory
from feedline.testing import assert_same, check

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks into /proc")


def numbers(count):
    return fl.NumpySlicesDataset({"x": np.arange(count)}, shuffle=False)


def mapped(function, count=20):
    return numbers(count).map(function, "x")


def values(dataset, start="fork", **arguments):
    loader = Loader(dataset._plan, **{"workers": 2} | arguments, _settings={"start_method": start})
    return [value for (value,) in loader]


def filled(x):
    return np.full(20_000, x, np.int32)


def mappings():
    with open("/proc/self/maps") as lines:
        return [[int(edge, 16) for edge in line.split()[0].split("-")] for line in lines if "memfd:feedline" in line]


def is_shared(array):
    return any(start <= array.ctypes.data < end for start, end in mappings())


def script(source, tmp_path, **options):
    (tmp_path / "script.py").write_text(textwrap.dedent(source))
    command = [sys.executable, str(tmp_path / "script.py")]
    return subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def output_of(source, tmp_path):
    with script(source, tmp_path) as process:
        try:
            out, err = process.communicate(timeout=120)
        finally:
            process.kill()
    assert process.returncode == 0, err
    return out.split()


def test_the_one_rule_holds_with_several_stages_and_large_rows():
    def noisy(x):
        return x + np.random.rand(20_000)

    stream = fl.GeneratorDataset(lambda: map(filled, range(20)), "x")
    check(stream.map(noisy, "x").shuffle(4).map(noisy, "x").batch(3), workers=(3,))
    check(numbers(40).shuffle().map([filled, noisy], "x").batch(3), workers=(2,))
    check(numbers(40).shuffle().batch(3), workers=(2,), executor="processes")


def test_idle_workers_take_the_next_task():
    others_done = multiprocessing.Semaphore(0)

    def work(x):
        if x == 1:
            assert all(others_done.acquire(timeout=20) for _ in range(4))
        time.sleep(0.05)
        others_done.release()
        return os.getpid()

    pids = [int(batch[0]) for batch in values(mapped(work, 5).batch(1))]
    assert pids[1] not in pids[2:] and len(set(pids[2:])) == 1


def test_large_results_are_read_in_place_from_a_few_segments():
    addresses = set()
    for number, (batch,) in enumerate(mapped(lambda x: np.full(2**19, x), 200).batch(2).loader(workers=2)):
        assert is_shared(batch) and batch.flags.writeable
        assert batch[:, -1].tolist() == [2 * number, 2 * number + 1]
        addresses.add(batch.ctypes.data)
    assert len(addresses) < 40


def test_no_segment_or_descriptor_outlives_its_last_view():
    gc.collect()
    before = len(mappings()), psutil.Process().num_fds()
    view = values(mapped(filled).batch(4))[3][1, ::2]
    gc.collect()
    assert (len(mappings()) - 1, psutil.Process().num_fds()) == before
    assert set(view.tolist()) == {13}
    del view
    assert len(mappings()) == before[0]


def test_a_fork_that_drops_a_batch_does_not_free_it():
    batches = iter(mapped(lambda x: np.full(2**19, x), 40).batch(1).loader(workers=1))
    kept = list(next(batches))
    child = multiprocessing.get_context("fork").Process(target=kept.clear)
    child.start()
    child.join()
    collections.deque(batches, 0)
    assert not kept[0].any()


def test_ten_thousand_kept_batches_need_no_descriptors(tmp_path):
    source = """
        import resource
        import numpy as np
        import feedline as fl

        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        rows = fl.NumpySlicesDataset({"x": np.arange(10_000)}, shuffle=False)
        dataset = rows.map(lambda x: np.full(2**14, x, np.int32), "x").batch(1)
        # Short tasks, so that there are many more segments than descriptors.
        kept = list(dataset.loader(workers=2, memory=3 * 2**20))
        print(sum(batch.min() == batch.max() == number for number, (batch,) in enumerate(kept)))
        print(open("/proc/self/maps").read().count("memfd:feedline"))
    """
    sound, segments = map(int, output_of(source, tmp_path))
    assert sound == 10_000 and segments > 1000


def test_batches_are_copied_out_when_too_many_are_kept(monkeypatch):
    gc.collect()
    monkeypatch.setattr(shared_memory, "_MOST_MAPPINGS", len(mappings()) + 5)
    kept = values(mapped(filled).batch(1), memory=1)
    assert 0 < sum(map(is_shared, kept)) <= 5
    assert_same(kept, [filled(x)[None] for x in range(20)])


def test_results_arrive_when_there_is_no_shared_memory_to_be_had():
    def work(x):
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        return np.full(2**17, x)

    batches = values(mapped(work).batch(4))
    assert not any(map(is_shared, batches))
    assert_same(batches, list(np.arange(20).repeat(2**17).reshape(5, 4, -1)))


def test_a_system_without_memory_files_uses_temporary_ones(monkeypatch):
    monkeypatch.setattr(shared_memory, "_memfd_create", None)
    assert_same(values(mapped(filled)), list(map(filled, range(20))))


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_closures_local_classes_shared_values_and_open_files_work(start, tmp_path):
    records = np.random.default_rng(0).bytes(64 * 3000)
    (tmp_path / "records").write_bytes(records)
    calls = multiprocessing.get_context(start).Value("i", 0)

    class Record:
        def __init__(self, data):
            self.data = data

    with open(tmp_path / "records", "rb") as file:

        def read(x):
            with calls.get_lock():
                calls.value += 1
            file.seek(x * 1237 % 3000 * 64)
            os.sched_yield()
            return Record(file.read(64))

        constructor = Record.__init__
        found = values(mapped(read, 3000), start)
        assert os.lseek(file.fileno(), 0, os.SEEK_CUR) == 0
    assert {type(record) for record in found} == {Record} and Record.__init__ is constructor
    assert [record.data for record in found] == [records[x * 1237 % 3000 * 64 :][:64] for x in range(3000)]
    assert calls.value == 3000


def test_a_script_needs_no_main_guard_and_may_have_used_thread_pools(tmp_path):
    source = """
        import collections
        import cv2, numpy as np, threadpoolctl, torch
        from feedline.torch import DataLoader

        print("ran")
        Sample = collections.namedtuple("Sample", "index threads")

        def compute():
            cv2.GaussianBlur(np.zeros((1000, 1000), np.uint8), (5, 5), 1)
            return (torch.ones(400, 400) @ torch.ones(400, 400)).exp(), np.ones((400, 400)) @ np.ones((400, 400))

        class Work:
            def __len__(self):
                return 2

            def __getitem__(self, index):
                compute()
                pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
                return Sample(index, max(torch.get_num_threads(), cv2.getNumThreads(), *pools))

        torch.set_num_threads(4), cv2.setNumThreads(4), compute()
        for start in ("fork", "spawn"):
            (batch,) = DataLoader(Work(), 2, num_workers=1, multiprocessing_context=start)
            print(type(batch) is Sample, *batch.index.tolist(), int(batch.threads.max()))
        print(torch.get_num_threads())
    """
    assert output_of(source, tmp_path) == ["ran", *["True", "0", "1", "1"] * 2, "4"]


def test_what_cannot_be_sent_is_named():
    lock = threading.Lock()
    with pytest.raises(TypeError, match=r"spawned worker.*lock"):
        values(mapped(lambda x: lock.locked()), "spawn")
    with pytest.raises(TypeError, match=r"send its result back.*lock"):
        values(mapped(lambda x: lock))
    with pytest.raises(TypeError, match=r"cannot be sent to a worker.*lock"):
        values(fl.GeneratorDataset(lambda: iter([lock]), "x").map(id, "x"))
    assert not multiprocessing.active_children()


def test_tensors_keep_their_type_layout_and_values():
    torch = pytest.importorskip("torch")
    base = torch.rand(4, 30, 20, 10)
    sent = [
        base.to(memory_format=torch.channels_last),
        base.bfloat16(),
        base.bfloat16().transpose(0, 2),
        base.clone().requires_grad_(),
        torch.nn.Parameter(base),
        torch.complex(base, base).conj(),
        torch.tensor(3),
    ]
    (found,) = values(mapped(lambda x: {"all": [*sent, base[:, ::2], base[0, 0].to_sparse()]}, 1))
    *same, strided, sparse = found["all"]
    for ours, theirs in zip(same, sent, strict=True):
        assert (type(ours), ours.dtype, ours.stride()) == (type(theirs), theirs.dtype, theirs.stride())
        assert ours.requires_grad == theirs.requires_grad and torch.equal(ours, theirs)
    assert torch.equal(strided, base[:, ::2]) and torch.equal(sparse.to_dense(), base[0, 0])


class Formats(Exception):
    def __init__(self, code):
        super().__init__(f"code {code}")


class Holds(Exception):
    def __init__(self, code, reason):
        super().__init__(f"{code} {reason}")
        self.code, self.lock = code, threading.Lock()


@pytest.mark.parametrize(
    "make", [lambda: Formats(3), lambda: Holds(3, "no"), lambda: ValueError(threading.Lock), StopIteration]
)
def test_an_exception_keeps_its_type_text_cause_and_traceback(make):
    def deep_inside(x):
        try:
            return {}["the first trouble"]
        except KeyError as error:
            raise make() from error

    with pytest.raises(fl.DataError, match="index 0") as caught:
        values(mapped(deep_inside))
    cause = caught.value.__cause__
    assert (type(cause), str(cause)) == (type(make()), str(make()))
    assert isinstance(cause.__cause__, KeyError)
    text = "".join(traceback.format_exception(caught.value))
    assert "in deep_inside" in text and "raise make() from error" in text and 'return {}["the first' in text


def test_a_fault_of_the_machine_stays_one():
    def work(x):
        raise OSError(errno.EIO, "the disk", "some file")

    with pytest.raises(OSError, match="some file") as caught:
        values(mapped(work), on_error="skip")
    assert caught.value.errno == errno.EIO


@pytest.mark.parametrize(
    ("die", "cause"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "was killed by SIGKILL"),
        (lambda: os.kill(os.getpid(), signal.SIGTERM), "was killed by SIGTERM"),
        (lambda: os._exit(3), "exited with code 3"),
    ],
)
def test_a_dead_worker_is_reported_with_its_sample(die, cause):
    seen = []
    with pytest.raises(RuntimeError, match=rf"{cause}.*last started on index 30\. Its samples: index"):
        for (batch,) in mapped(lambda x: die() if x == 30 else x, 100).batch(20).loader(workers=2, on_error="skip"):
            seen += batch.tolist()
    assert seen == list(range(20))
    assert not multiprocessing.active_children()


def test_the_death_of_an_idle_worker_is_not_passed_over():
    batches = iter(mapped(lambda x: x, 10**6).loader(workers=2, memory=1))
    next(batches)
    time.sleep(0.3)
    victim = multiprocessing.active_children()[0]
    victim.kill()
    with pytest.raises(RuntimeError, match=rf"process {victim.pid}\) was killed by SIGKILL"):
        collections.deque(batches, 0)


def test_a_stuck_worker_is_reported_with_its_sample_while_the_loader_waits(monkeypatch):
    monkeypatch.setattr(window, "STALL_SECONDS", 0.4)
    with pytest.warns(FeedlineWarning, match=r"last started on index 17\."):
        assert values(mapped(lambda x: time.sleep(1.0 * (x == 17)) or x)) == list(range(20))


def test_break_leaves_no_process_or_thread_even_if_a_worker_is_stuck():
    threads = threading.active_count()
    loader = mapped(lambda x: time.sleep(60 * (x > 0)) or x).batch(1).loader(workers=2)
    for _ in loader:
        assert len(multiprocessing.active_children()) == 2
        break
    assert not multiprocessing.active_children() and threading.active_count() <= threads


def test_workers_outlive_the_thread_that_started_them():
    batches = iter(mapped(lambda x: x, 1000).loader(workers=2, memory=1))
    thread = threading.Thread(target=next, args=(batches,))
    thread.start()
    thread.join()
    assert len(list(batches)) == 999


@pytest.mark.parametrize(
    ("ending", "stuck"),
    [("Ctrl-C", "time.sleep(600)"), ("SIGKILL", "sum(range(10**12))"), ("SIGKILL of a thread", "time.sleep(600)")],
)
def test_nothing_remains_of_a_parent_that_is_stopped(ending, stuck, tmp_path):
    source = f"""
        import signal, threading, time
        import numpy as np
        import feedline as fl

        def train():
            rows = fl.NumpySlicesDataset({{"x": np.arange(9)}}, shuffle=False)
            for _ in rows.map(lambda x: {stuck} if x else np.zeros(10**6), "x").batch(1).loader(workers=2):
                print("training", flush=True)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        {"threading.Thread(target=train).start()" if "thread" in ending else "train()"}
    """
    with script(source, tmp_path, start_new_session=True) as parent:
        try:
            assert parent.stdout.readline() == "training\n"
            workers = psutil.Process(parent.pid).children()
            paths = {area.path for worker in workers for area in worker.memory_maps()}
            if ending == "Ctrl-C":
                os.killpg(parent.pid, signal.SIGINT)
            else:
                parent.kill()
            # The pipes close only when the workers, which hold them too, have gone.
            _, errors = parent.communicate(timeout=20)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(parent.pid, signal.SIGKILL)
    assert len(workers) == 2
    assert errors.count("KeyboardInterrupt") == (ending == "Ctrl-C")
    # Memory without a name cannot outlast the processes that map it.
    assert any(path.startswith("/memfd:feedline") for path in paths)
    assert not any(path.startswith("/dev/shm") for path in paths)


def test_shared_memory_is_no_file_on_disk_where_python_lacks_memfd_create(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    descriptor = shared_memory.anonymous_file()
    assert os.readlink(f"/proc/self/fd/{descriptor}").startswith("/memfd:")
    assert not os.get_inheritable(descriptor)
    os.close(descriptor)


@pytest.mark.parametrize(("handover", "in_workers"), [(1e9, 2), (-1e9, 30)])
def test_rows_of_a_stream_go_to_a_worker_only_if_that_costs_less_than_the_work(monkeypatch, handover, in_workers):
    monkeypatch.setattr(window, "_PROCESS_HANDOVER_SECONDS", handover)
    rows = fl.GeneratorDataset(lambda: ((x,) for x in range(30)), "x")
    rows = rows.map(lambda x: (np.random.rand(), os.getpid()), "x", ["draw", "pid"], 2)
    draws, pids = zip(*rows.loader(seed=0), strict=True)
    assert [draw for draw, _ in rows.loader(seed=0, workers=0)] == list(draws)
    assert in_workers - 1 <= sum(pid != os.getpid() for pid in pids) <= in_workers
