"""The fused path gives the bytes of the plain operators, in bounded memory."""

import gc
import tracemalloc

import numpy as np
import psutil
import pytest

import feedline as fl
from feedline import transforms, video, vision
from feedline.core import native
from feedline.testing import assert_same
from feedline.video.kernel import ClipKernel
from tests.support.videos import encode, numbered, picture, write_folder

NORMALIZE = vision.Normalize([120, 110, 100], [60, 50, 70])
CHAINS = [
    [video.RandomClip(4, 3)],
    [video.RandomClip(4, 3), vision.RandomResizedCrop(20), vision.RandomHorizontalFlip(), NORMALIZE, vision.HWC2CHW()],
    [video.RandomClip(30, 2), vision.Resize(24), vision.RandomCrop(20, 2), vision.ToTensor(np.float16)],
    [video.UniformClip(3), vision.Resize(17)],
    [video.Decode(2, None, 9), vision.CenterCrop(60), transforms.TypeCast("float32")],
    [video.Decode(25, 28), NORMALIZE],
    [video.UniformClip(2), vision.RandomCrop(40), vision.RandomColorAdjust(0.4, 0.4), vision.RandomRotation(20)],
    [video.UniformClip(2), vision.Resize((30, 30)), vision.RandAugment(), vision.ToTensor(), vision.RandomErasing(1)],
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = write_folder(tmp_path_factory.mktemp("videos"))
    odd = [picture(number, 35, 51) for number in range(30)]
    turned = [0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30]
    (folder / "class0/odd.mp4").write_bytes(encode(odd, pix_fmt="yuv444p10le", matrix=turned))
    (folder / "class1/bad.mp4").write_bytes(numbered()[:900])
    return folder


@pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")
@pytest.mark.parametrize("steps", CHAINS, ids=lambda steps: "+".join(step.label for step in steps))
def test_fused_and_unfused_give_the_same_bytes_and_errors(folder, steps):
    dataset = fl.VideoFolderDataset(folder).map(steps)
    fused, plain = (dataset.loader(seed=5, optimize=optimize, on_error="skip") for optimize in (True, False))
    assert f"kernel({steps[0].label}" in fused.explain()
    with fused, plain:
        assert_same(rows := list(fused), list(plain))
    assert len(rows) >= 5
    assert list(map(str, fused.errors)) == list(map(str, plain.errors)) != []


@pytest.mark.skipif(not native.ACTIVE, reason="needs the native kernels")
def test_neither_the_file_nor_a_clip_at_full_size_is_held(tmp_path):
    (tmp_path / "a").mkdir()
    data = encode([picture(0, 480, 640)] * 120, options={"preset": "ultrafast"})
    padding = 2**25
    (tmp_path / "a/long.mp4").write_bytes(data + padding.to_bytes(4, "big") + b"free" + bytes(padding - 8))
    loader = fl.VideoFolderDataset(tmp_path).map([video.Decode(), vision.Resize((8, 8))]).loader(workers=0)
    list(loader)
    tracemalloc.start()
    try:
        ((clip, _),) = loader
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert clip.shape == (120, 8, 8, 3)
    assert peak < padding / 2


def test_memory_files_and_threads_are_flat_over_2000_clips(tmp_path):
    steps = [video.RandomClip(2, 2), vision.RandomResizedCrop(16), NORMALIZE]
    loader = fl.VideoFolderDataset(write_folder(tmp_path, 10)).repeat(220).map(steps).batch(10).loader(workers=2)
    process, seen = psutil.Process(), []
    gc.disable()  # Nothing may wait for the collector.
    try:
        for step, _ in enumerate(loader):
            if step in (15, 215):
                seen.append((process.memory_info().rss, process.num_fds(), process.num_threads()))
    finally:
        gc.enable()
        loader.close()
    memory, files, threads = np.subtract(seen[1], seen[0])
    assert (memory < 8e6, files <= 2, threads <= 0) == (True, True, True), (memory, files, threads)


@pytest.mark.skipif(not native.ACTIVE, reason="needs the native kernels")
def test_image_operators_are_also_fused_on_clips_that_are_decoded_already(monkeypatch):
    rows = fl.GeneratorDataset([(numbered(20), [0.1, 0.5]), (numbered(30), [0.9])], ["video", "at"], shuffle=False)
    steps = [video.FramesAt(), vision.RandomResizedCrop(20), vision.RandomHorizontalFlip(), vision.ToTensor()]
    dataset = rows.map(steps, ["video", "at"], "clip")
    plain = list(dataset.loader(seed=1, optimize=False))
    monkeypatch.setattr(vision.RandomResizedCrop, "compute", None)
    assert_same(list(dataset.loader(seed=1)), plain)


@pytest.mark.skipif(not native.ACTIVE, reason="needs the native kernels")
def test_the_kernel_splits_before_clips_become_floats():
    kernel, keys = ClipKernel.match(CHAINS[1]), np.array([7], np.uint64)
    first, second = kernel.split()
    small, _ = first.run([numbered()], [1, 2, 3], keys)
    assert small.dtype == np.uint8
    assert np.array_equal(second.run(small, [4, 5], keys)[0], kernel.run([numbered()], [1, 2, 3, 4, 5], keys)[0])
