import collections
import contextlib
import dataclasses
import gc
import itertools
import subprocess
import sys
import threading
import types
import weakref

import numpy as np
import pytest

import feedline as fl
from feedline import transforms, vision
from feedline.runtime.device import opening
from feedline.testing import assert_same, check
from tests.support.images import write_image_folder

torch = pytest.importorskip("torch")

NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
MEAN, STD = [123.7, 116.3, 103.5], [58.4, 57.1, 57.4]
CROP = [vision.Decode(), vision.RandomResizedCrop((12, 20)), vision.RandomHorizontalFlip()]
TAIL = [vision.Normalize(MEAN, STD), vision.HWC2CHW()]

PIPELINES = {
    "usual": lambda photos: photos.map(CROP + TAIL, "image").batch(4),
    "to tensor": lambda photos: (
        photos.map([*CROP, vision.ToTensor()], "image")
        .map(transforms.OneHot(3), "label")
        .map(vision.Normalize([0.4] * 3, [0.2] * 3, is_hwc=False), "image")
        .batch(4)
    ),
    "half, channels last": lambda photos: photos.map([*CROP, TAIL[0], transforms.TypeCast("float16")]).batch(4),
    "after batch": lambda photos: photos.map(CROP).batch(4).map(TAIL).rename("image", "pixels"),
    "rows of many sizes": lambda photos: photos.map([vision.Decode(), *TAIL]).shard(2, 1),
    "cached": lambda photos: photos.map(CROP[0]).cache().map(CROP[1:] + TAIL).batch(4).repeat(2),
    "mixup or cutmix": lambda photos: mixed(photos, TAIL, vision.MixBatch(3, label_smoothing=0.1)),
    "mixup in half": lambda photos: mixed(photos, [TAIL[0], transforms.TypeCast("float16")], vision.MixUpBatch()),
    "cutmix": lambda photos: mixed(photos, TAIL[:1], vision.CutMixBatch(vision.ImageBatchFormat.NHWC, prob=0.7)),
}


def mixed(photos, tail, mixer):
    return photos.map(CROP + tail).map(transforms.OneHot(3), "label").batch(4).map(mixer, ["image", "label"])


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return fl.ImageFolderDataset(write_image_folder(tmp_path_factory.mktemp("photos")))


def offloading(dataset, device="cpu", **settings):
    return fl.Loader(dataset._plan, seed=1, device=device, _offload=True, **settings)


def on_host(rows):
    return [tuple(value.cpu() for value in row) for row in rows]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NEEDS_CUDA)])
@pytest.mark.parametrize("name", PIPELINES)
def test_offloaded_steps_give_the_same_bytes(photos, name, device):
    dataset = PIPELINES[name](photos)
    loader, reference = offloading(dataset, device), dataset.loader(seed=1, output="torch", optimize=False)
    assert "on the device, so that uint8 crosses the bus" in loader.explain()
    for _ in range(2):
        rows = list(loader)
        assert all(value.device.type == device and value.is_contiguous() for row in rows for value in row)
        assert_same(on_host(rows), list(reference))


def test_the_cpu_keeps_the_fused_kernel_and_other_devices_offload(photos):
    dataset = PIPELINES["usual"](photos)
    assert "on the device" not in dataset.loader(device="cpu").explain()
    assert "on the device" not in dataset.loader(device="meta", optimize=False).explain()
    loader = dataset.loader(device="meta")
    assert "Normalize, HWC2CHW of column 'image': on the device" in loader.explain()
    images, labels = loader.peek()
    assert (images.device.type, images.shape, images.dtype) == ("meta", (4, 3, 12, 20), torch.float32)
    assert labels.dtype == torch.int64


@pytest.mark.parametrize(
    "build",
    [
        lambda photos: photos.map([*CROP, lambda image: image, *TAIL]).batch(4),
        lambda photos: photos.map([*CROP, *TAIL, np.negative]).batch(4),
        lambda photos: mixed(photos, TAIL[:1], vision.MixUpBatch()).map(TAIL[1]),
        lambda photos: photos.map(CROP + TAIL).filter(lambda image, label: image.mean() > 0).batch(4),
        lambda photos: photos.map(CROP + TAIL).padded_batch(4, pad_info={"image": ([3, 16, 24], 0)}),
    ],
)
def test_steps_stay_on_the_host_where_moving_them_could_change_the_result(photos, build):
    loader = offloading(build(photos))
    assert "on the device" not in loader.explain()
    assert_same(list(loader), list(build(photos).loader(seed=1, output="torch")))


def test_a_wrong_operator_fails_as_it_does_on_the_host(photos):
    with pytest.raises(fl.DataError, match="Normalize failed on .*jpg"):
        list(offloading(photos.map([*CROP, vision.Normalize([1, 2], [1, 2])]).batch(4)))


def test_the_one_rule_and_checkpoints_hold(photos):
    dataset = PIPELINES["usual"](photos)
    check(dataset, device="cpu")
    loader, plain = offloading(dataset), dataset.loader(output="torch")
    rows = iter(loader)
    next(rows)
    plain.load_state_dict(loader.state_dict())
    assert_same(list(plain), list(rows))


def test_a_failure_arrives_after_the_batches_before_it():
    dataset = fl.NumpySlicesDataset(np.arange(9), shuffle=False).map(lambda x: 1 // (6 - int(x))).batch(2)
    rows = iter(dataset.loader(device="cpu"))
    assert len(list(itertools.islice(rows, 3))) == 3
    with pytest.raises(fl.DataError, match="index 6"):
        next(rows)


def test_a_live_stream_is_not_read_ahead():
    made = []
    rows = iter(fl.GeneratorDataset(lambda: (made.append(x) or x for x in range(9)), "x").loader(device="cpu"))
    next(rows)
    assert made == [0]


Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True)
class Record:
    value: object


def test_tensors_are_found_in_containers():
    def nested(x):
        return {"pair": Pair(torch.ones(2), "text"), "record": Record([torch.ones(1)]), "array": np.ones(2)}

    row = fl.NumpySlicesDataset({"x": [1]}).map(nested).loader(device="meta", as_dict=True).peek()["x"]
    assert row["pair"].second == "text"
    assert {row["pair"].first.device.type, row["record"].value[0].device.type, row["array"].device.type} == {"meta"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"device": "gpu"}, "torch device"),
        ({"device": 1.5}, "torch device"),
        ({"device": "cuda:99"}, "CUDA device"),
        ({"device": "cpu", "output": "jax"}, "cannot be combined"),
    ],
)
def test_bad_devices_are_refused_at_the_call(photos, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        photos.loader(**arguments)


class StandInStream:
    def __init__(self, cuda, name):
        self.cuda, self.name = cuda, name

    def wait_event(self, event):
        self.cuda.log.append(f"wait {event.number}")

    def wait_stream(self, other):
        self.cuda.log.append(f"{self.name} waits for {other.name}")


class StandInCuda(threading.local):
    """Plays `torch.cuda` with four GPUs over the CPU, and logs the calls. Copies end when the test says so.

    As in CUDA, each thread has a current GPU and stream, and a call makes a context on that GPU.
    """

    log = events = sources = pinned = contexts = targets = None
    current, active = 0, None

    @classmethod
    def install(cls, monkeypatch):
        shared = {"log": [], "events": [], "sources": [], "pinned": {}, "contexts": set(), "targets": set()}
        cuda = type("Cuda", (cls,), shared)()
        stand_in = types.SimpleNamespace(**{**vars(torch), "cuda": cuda})
        monkeypatch.setattr(opening, "require", lambda *_: stand_in)
        monkeypatch.setattr(torch.Tensor, "is_pinned", lambda tensor: cuda.is_pinned(tensor))
        monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: cuda.call("stage") or tensor.clone())
        monkeypatch.setattr(torch.Tensor, "record_stream", lambda tensor, stream: cuda.call("keep"))
        to = torch.Tensor.to

        def copy(tensor, target, non_blocking=False, **keywords):
            if not isinstance(target, torch.device):
                return to(tensor, target, **keywords)
            cuda.targets.add(target.index)
            if tensor.is_sparse:
                cuda.call(f"sparse on {cuda.active.name}")
            if non_blocking:
                assert cuda.active.name == f"side {target.index}"
                cuda.call(f"copy {tensor.dtype}")
                cuda.sources.append(weakref.ref(tensor))
            return tensor.clone()

        monkeypatch.setattr(torch.Tensor, "to", copy)
        return cuda

    def call(self, *entries):
        self.contexts.add(self.current)
        self.log.extend(entries)

    def device_count(self):
        return 4

    def current_device(self):
        return self.current

    def cudart(self):
        return self

    def cudaHostRegister(self, address, size, flags):
        self.call()
        self.pinned[address] = size
        return 0

    def cudaHostUnregister(self, address):
        self.call()
        del self.pinned[address]

    def is_pinned(self, tensor):
        self.call()
        return any(0 <= tensor.data_ptr() - address < size for address, size in self.pinned.copy().items())

    def Stream(self, place):
        self.call()
        return StandInStream(self, f"side {place.index}")

    def current_stream(self, place):
        return self.active or StandInStream(self, "default")

    @contextlib.contextmanager
    def device(self, place):
        before, self.current = self.current, place.index
        yield
        self.current = before

    @contextlib.contextmanager
    def stream(self, stream):
        before, self.active = self.active, stream
        yield
        self.call()
        self.active = before

    def Event(self):
        event = types.SimpleNamespace(done=False, number=len(self.events), record=lambda stream: None)
        event.query, event.synchronize = lambda: event.done, lambda: setattr(event, "done", True)
        self.events.append(event)
        return event


class TestCudaProtocol:
    @pytest.fixture
    def dataset(self):
        pixels = np.random.default_rng(0).integers(0, 256, (12, 512, 512, 3), np.uint8)
        return fl.NumpySlicesDataset({"image": pixels}).map([vision.RandomHorizontalFlip(), *TAIL]).batch(3)

    def test_uint8_is_copied_from_pinned_memory_one_batch_ahead(self, dataset, monkeypatch):
        expected = list(dataset.loader(seed=1, output="torch"))
        cuda = StandInCuda.install(monkeypatch)
        rows = iter(offloading(dataset, "cuda", workers=2, memory="4MB"))
        first = next(rows)
        assert cuda.log == ["copy torch.uint8", "copy torch.uint8", "wait 0", "keep", "keep"]
        assert_same([first, *rows], expected)
        assert "stage" not in cuda.log

    def test_a_buffer_is_leased_until_its_copy_ends(self, dataset, monkeypatch):
        cuda = StandInCuda.install(monkeypatch)
        with offloading(dataset, "cuda", workers=2, memory="4MB") as loader:
            rows = iter(loader)
            next(rows), next(rows)
            assert [source() is not None for source in cuda.sources] == [True] * 3
            cuda.events[0].done = True
            next(rows)
            assert [source() is not None for source in cuda.sources] == [False, True, True, True]
        assert all(event.done for event in cuda.events)

    def test_other_memory_goes_through_a_pinned_copy(self, dataset, monkeypatch):
        cuda = StandInCuda.install(monkeypatch)
        offloading(dataset, "cuda", workers=0).peek()
        assert cuda.log[:2] == ["stage", "copy torch.uint8"]

    def test_only_the_named_gpu_gets_a_context(self, dataset, monkeypatch):
        cuda = StandInCuda.install(monkeypatch)
        for workers in (0, 2):
            with offloading(dataset, "cuda:3", workers=workers, memory="4MB") as loader:
                list(loader)
        assert cuda.contexts == cuda.targets == {3}

    def test_a_bare_name_is_the_current_gpu_of_each_pass(self, dataset, monkeypatch):
        cuda = StandInCuda.install(monkeypatch)
        loader = offloading(dataset, "cuda", workers=2)
        assert not cuda.contexts
        for index in (2, 1):
            cuda.current = index
            cuda.targets.clear()
            list(loader)
            assert cuda.targets == {index}
        assert cuda.contexts == {1, 2}

    def test_tensors_of_user_code_follow_the_trainers_stream(self, monkeypatch):
        cuda = StandInCuda.install(monkeypatch)
        made = {"on a GPU": torch.ones(1, device="meta"), "sparse": torch.ones(2).to_sparse()}
        with cuda.stream(StandInStream(cuda, "the trainer's")):
            fl.NumpySlicesDataset({"x": [1]}).map(lambda x: made).loader(device="cuda:1").peek()
        assert "side 1 waits for the trainer's" in cuda.log
        assert "sparse on the trainer's" in cuda.log

    def test_pinned_memory_has_the_size_of_a_batch_and_is_given_back(self, dataset, monkeypatch):
        cuda = StandInCuda.install(monkeypatch)
        with offloading(dataset, "cuda", workers=2, memory="8MB") as loader:
            rows = iter(loader)
            next(rows)
            assert {size // 4096 for size in cuda.pinned.copy().values()} == {3 * 512 * 512 * 3 // 4096}
        del loader, rows
        gc.collect()
        assert not cuda.pinned


def packed():
    return torch.nn.utils.rnn.pack_sequence([torch.ones(2, 3), torch.zeros(4, 3)], enforce_sorted=False)


@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=NEEDS_CUDA)])
def test_a_packed_sequence_keeps_its_batch_sizes_on_the_host(device):
    from feedline.torch import DataLoader

    (moved,) = DataLoader([0], collate_fn=lambda rows: packed(), device=device)
    assert [part.device.type for part in moved] == [device, "cpu", device, device]
    assert moved.batch_sizes.tolist() == [2, 2, 1, 1]


@NEEDS_CUDA
def test_cuda_takes_our_buffers_as_pinned():
    device = opening.open_device("cuda")
    device.begin_pass()
    memory = device.new_memory(3 * 2**20 + 64)
    assert torch.from_numpy(memory[64:]).is_pinned()


@NEEDS_CUDA
def test_a_tensor_that_is_still_being_made_on_the_trainers_stream_arrives_whole():
    def slowly(x):
        torch.cuda._sleep(10**8)
        return {"x": torch.full((2**20,), int(x), device="cuda")}

    with torch.cuda.stream(torch.cuda.Stream()):
        rows = fl.NumpySlicesDataset({"x": [1, 2, 3]}, shuffle=False).map(slowly).loader(device="cuda")
        assert [row["x"].unique().tolist() for (row,) in rows] == [[1], [2], [3]]


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA devices")
@pytest.mark.parametrize(("name", "then"), [("cuda:1", ""), ("cuda", "torch.cuda.set_device(1)")])
def test_the_first_gpu_gets_no_context(name, then):
    script = f"""
import feedline as fl, numpy, torch
rows = fl.NumpySlicesDataset(numpy.zeros((8, 512, 512, 3), "u1")).map(fl.vision.HorizontalFlip()).batch(2)
loader = rows.loader(device={name!r})
{then}
assert all(images.device.index == 1 for (images,) in loader)
assert not torch._C._cuda_hasPrimaryContext(0)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@NEEDS_CUDA
def test_batches_are_right_while_the_gpu_is_busy():
    pixels = np.random.default_rng(0).integers(0, 256, (512, 96, 96, 3), np.uint8)
    dataset = fl.NumpySlicesDataset({"image": pixels}).map([vision.RandomHorizontalFlip(), *TAIL]).batch(16)
    work, copies = torch.rand(4096, 4096, device="cuda"), []
    for (images,) in dataset.loader(seed=0, device="cuda"):
        torch.mm(work, work)
        copies.append((images.clone(),))
    assert_same(on_host(copies), list(dataset.loader(seed=0, output="torch")))
