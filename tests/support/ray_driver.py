"""Runs scenarios on a Ray cluster of two nodes, in a process of its own, since Ray leaves threads and handlers behind.

`python -m tests.support.ray_driver FOLDER` writes each scenario's traceback, or null, to FOLDER/results.json.
"""

import contextlib
import itertools
import json
import os
import signal
import sys
import threading
import time
import traceback
from pathlib import Path

import numpy as np
import psutil
import pytest

import feedline as fl
from benchmarks import loopback_ray
from feedline import vision
from feedline.runtime.workers.base import WorkerLost
from feedline.testing import assert_same
from tests.support.images import write_image_folder

SCENARIOS = {}


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def images(folder):
    steps = [vision.Decode(), vision.RandomResizedCrop(96), vision.RandomHorizontalFlip(), vision.ToTensor()]
    return fl.ImageFolderDataset(folder / "photos").map(steps, "image")


def numbers(count):
    return fl.NumpySlicesDataset({"x": np.arange(count)}, shuffle=False)


def on_ray(dataset, **settings):
    return dataset.loader(seed=3, executor="ray", **settings)


def local(dataset, **settings):
    return dataset.loader(seed=3, workers=0, **settings)


def node_id():
    import ray

    return ray.get_runtime_context().get_node_id() if ray.is_initialized() else None


@scenario
def listens_on_loopback_only(folder):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    addresses = set()
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            addresses.update(link.laddr.ip for link in process.net_connections() if link.status == "LISTEN")
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}, addresses


@scenario
def gives_the_bytes_of_a_local_run_and_resumes(folder):
    dataset = images(folder).batch(4)
    with on_ray(dataset) as remote, local(dataset) as expected, local(dataset) as resumed:
        for _ in range(2):
            batches = list(remote)
            assert_same(batches, list(expected))
            assert all(column.flags.writeable for batch in batches for column in batch)
        list(itertools.islice(remote, 2))
        resumed.load_state_dict(remote.state_dict())
        assert_same(list(resumed), list(expected)[2:])
        assert "2 ray: read > kernel(" in remote.explain()
        assert "kernel(Decode" in str(remote.stats())


@scenario
def sends_images_as_levels_and_widens_them_here(folder):
    from feedline.runtime.workers import ray as executor

    unpacked, received = executor._unpacked, []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(executor, "_unpacked", lambda *given: received.extend(given[0]) or unpacked(*given))
        batches = list(on_ray(images(folder).batch(6)))
    assert batches[0][0].dtype == np.float32
    assert 0.25 < sum(map(len, received)) / sum(pixels.nbytes for pixels, _ in batches) < 0.3


@scenario
def widens_after_operators_outside_the_kernel(folder):
    steps = [vision.Decode(), vision.Resize((40, 40)), vision.RandAugment(), vision.ToTensor()]
    dataset = fl.ImageFolderDataset(folder / "photos").map(steps, "image")
    for rows in (dataset, dataset.batch(5)):
        assert_same(list(on_ray(rows)), list(local(rows)))


@scenario
def runs_user_code_on_both_nodes_with_its_seeds(folder):
    def noisy(x):
        time.sleep(0.02)
        return x + np.random.random(), node_id() or ""

    dataset = numbers(48).map(noisy, "x", ["x", "node"]).batch(2)
    with on_ray(dataset) as remote, local(dataset) as expected:
        nodes = set()
        # The second node takes part once its worker has started.
        for _ in range(30):
            batches = list(remote)
            assert_same([x for x, _ in batches], [x for x, _ in expected])
            nodes.update(node for _, batch in batches for node in batch)
            if len(nodes) == 2:
                break
        assert len(nodes) == 2


@scenario
def maps_a_stream_that_the_driver_reads(folder):
    def rows():
        for number in range(20):
            yield (np.full(50_000, number),)

    def in_place(x):
        x += 1
        return x

    dataset = fl.GeneratorDataset(rows, ["x"]).map(in_place, "x").batch(3)
    assert_same(list(on_ray(dataset)), list(local(dataset)))


@scenario
def sees_what_changed_between_epochs(folder):
    class Shifted:
        shift = 0

        def __len__(self):
            return 4

        def __getitem__(self, index):
            return index + self.shift

        def set_epoch(self, epoch):
            self.shift = 100 * epoch

    with on_ray(fl.GeneratorDataset(Shifted(), ["x"], shuffle=False).batch(4)) as remote:
        assert [x.tolist() for _ in range(2) for (x,) in remote] == [[0, 1, 2, 3], [100, 101, 102, 103]]


@scenario
def names_a_bad_sample_and_can_skip_it(folder):
    bad = folder / "photos" / "class0" / "bad.jpg"
    bad.write_bytes(b"not an image")
    try:
        dataset = images(folder).batch(4)
        with pytest.raises(fl.DataError, match="Decode failed on .*bad.jpg"):
            list(on_ray(dataset))
        with pytest.warns(fl.FeedlineWarning, match="bad.jpg"):
            assert_same(list(on_ray(dataset, on_error="skip")), list(local(dataset, on_error="skip")))
    finally:
        bad.unlink()


@scenario
def says_what_cannot_be_sent(folder):
    lock = threading.Lock()
    with pytest.raises(TypeError, match="cannot be sent to Ray's workers: cannot pickle '_thread.lock'"):
        list(on_ray(numbers(4).map(lambda x: x + lock.locked(), "x")))


@scenario
def kept_batches_leave_the_object_store_empty(folder):
    from ray._private.worker import global_worker

    held = global_worker.core_worker.get_all_reference_counts
    before = set(held())
    with on_ray(numbers(12).map(lambda x: np.full(2**18, x), "x").batch(1)) as remote:
        kept = list(remote)
    assert [x[0, -1] for (x,) in kept] == list(range(12))
    deadline = time.monotonic() + 20
    while left := set(held()) - before:
        assert time.monotonic() < deadline, f"{len(left)} objects are still held"
        time.sleep(0.2)


def killing_at(row, marker, victim):
    """A function that kills `victim()` when a Ray worker first reaches `row`."""
    driver = os.getpid()

    def function(x):
        time.sleep(0.01)
        if x >= row and os.getpid() != driver and (process := victim()) is not None:
            with contextlib.suppress(FileExistsError):
                marker.touch(exist_ok=False)
                os.kill(process, signal.SIGKILL)
                os.kill(os.getpid(), signal.SIGKILL)
        return x + np.random.random()

    return function


@scenario
def loses_nothing_when_a_worker_is_killed(folder):
    dataset = numbers(40).map(killing_at(21, folder / "worker killed", os.getpid), "x").batch(4)
    assert_same(list(on_ray(dataset)), list(local(dataset)))
    assert (folder / "worker killed").exists()


@scenario
def names_the_samples_that_kill_every_worker(folder):
    from feedline.runtime.workers import ray as executor

    with pytest.MonkeyPatch.context() as patch, pytest.raises(WorkerLost, match="Ray lost a task.* index 0, index 1"):
        patch.setattr(executor, "_RETRIES", 1)
        list(on_ray(numbers(2).map(lambda x: os._exit(1), "x").batch(2)))


@scenario
def loses_nothing_when_a_node_is_killed(folder):
    head = node_id()

    def second_nodes_raylet():
        parents = psutil.Process().parents()
        return None if node_id() == head else next(parent.pid for parent in parents if parent.name() == "raylet")

    dataset = numbers(80).map(killing_at(20, folder / "node killed", second_nodes_raylet), "x").batch(2)
    with on_ray(dataset) as remote, local(dataset) as expected:
        for _ in range(30):
            assert_same(list(remote), list(expected))
            if (folder / "node killed").exists():
                return
    raise AssertionError("no task reached the second node")


@contextlib.contextmanager
def two_nodes():
    import ray
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    quick_checks = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
    context = loopback_ray.start(1, _system_config=quick_checks)
    address = context.address_info["gcs_address"]
    assert address.startswith("127.0.0.1:")
    # `ray start` adds no node to a cluster that is held to loopback, so this does what Ray's own test cluster does.
    parameters = RayParams(
        gcs_address=address,
        node_ip_address="127.0.0.1",
        num_cpus=1,
        num_gpus=0,
        object_store_memory=2**28,
        min_worker_port=0,
        max_worker_port=0,
        node_manager_port=0,
        dashboard_agent_listen_port=None,
        include_log_monitor=False,
    )
    second = Node(parameters, head=False)
    try:
        while ray.cluster_resources()["CPU"] < 2:
            time.sleep(0.2)
        yield
    finally:
        second.kill_all_processes(check_alive=False, wait=True)
        ray.shutdown()


def main(folder):
    write_image_folder(folder / "photos")
    results = {}
    with two_nodes():
        for name, function in SCENARIOS.items():
            start = time.monotonic()
            try:
                function(folder)
                results[name] = None
            except BaseException:
                results[name] = traceback.format_exc()
            print(f"{name}: {time.monotonic() - start:.1f} s", flush=True)
            (folder / "results.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
