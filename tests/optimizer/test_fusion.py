"""The fused kernel gives the bytes of the plain operators, with and without SIMD."""

import itertools
import random

import numpy as np
import pytest

import feedline as fl
from feedline import vision
from feedline.core import native
from feedline.testing import assert_same, check
from tests.support.images import encoded, textured, write_image_folder

pytestmark = pytest.mark.skipif(not native.ACTIVE, reason="needs the native kernels")

TRAINING = [
    vision.Decode(),
    vision.RandomResizedCrop(224),
    vision.RandomHorizontalFlip(),
    vision.Normalize((124, 116, 104), (58, 57, 57)),
    vision.HWC2CHW(),
]


def random_chain(rng, channels):
    def size():
        return rng.randint(1, 70), rng.randint(1, 70)

    def inter():
        return rng.choice(list(vision.Inter))

    def border():
        return (rng.randint(0, 255),) * 3 if channels != 3 else (1, 2, 3), rng.choice(list(vision.Border))

    geometry = [
        lambda: vision.Resize(size(), inter()),
        lambda: vision.Resize(rng.randint(1, 20), inter()),
        lambda: vision.CenterCrop(size(), round_to_even=rng.random() < 0.5),
        lambda: vision.RandomCrop(size(), rng.randint(0, 5), True, *border()),
        lambda: vision.RandomResizedCrop(size(), interpolation=inter()),
        lambda: vision.Pad([rng.randint(0, 40) for _ in range(4)], *border()),
        vision.RandomHorizontalFlip,
    ]
    normalize = vision.Normalize([100.5 + c for c in range(channels)], [60] * channels)
    tails = [
        [],
        [vision.HWC2CHW()],
        [normalize],
        [vision.Rescale(1 / 255, -0.5), vision.HWC2CHW(), fl.transforms.TypeCast("float16")],
        [vision.ToTensor(np.float64)],
    ]
    return [rng.choice(geometry)() for _ in range(rng.randint(1, 3))] + rng.choice(tails)


@pytest.mark.parametrize("number", range(150))
def test_random_chains(number):
    rng = random.Random(number)
    decode, channels = number % 2, 3 if number % 2 else rng.randint(1, 4)
    images = [textured(rng.choice([1, 2, 17, 64, 131]), rng.choice([1, 3, 16, 75, 140]), channels) for _ in range(6)]
    if decode:
        options = [
            {"subsampling": n % 3, "progressive": n == 3, "format": "PNG" if n == 5 else "JPEG"} for n in range(6)
        ]
        images = [encoded(image, **option) for image, option in zip(images, options, strict=True)]
    dataset = fl.NumpySlicesDataset(images).map([vision.Decode()] * decode + random_chain(rng, channels))
    assert "fused into" in dataset.explain()
    expected = list(dataset.loader(seed=0, optimize=False))
    try:
        for simd in (False, True):
            native.kernels.allow_simd(simd)
            assert_same(list(dataset.loader(seed=0)), expected, dataset.explain())
    finally:
        native.kernels.allow_simd(True)


def test_real_photographs(shared_data):
    dataset = fl.ImageFolderDataset(shared_data / "imagenet").map(TRAINING).batch(50)
    for fused, plain in zip(dataset.loader(seed=0), dataset.loader(seed=0, optimize=False), strict=True):
        assert_same(fused, plain)


def test_separate_maps_fuse_across_shuffles_and_other_columns(tmp_path):
    dataset = fl.ImageFolderDataset(write_image_folder(tmp_path), decode=True)
    for operator in TRAINING[1:]:
        dataset = dataset.map(operator).map(fl.transforms.TypeCast("int64"), "label").shuffle(4)
    assert "kernel(Decode + RandomResizedCrop + RandomHorizontalFlip + Normalize + HWC2CHW)" in dataset.explain()
    check(dataset.batch(5))


def test_user_code_and_subclasses_stop_a_fusion_and_explain_says_so(tmp_path):
    class Upside(vision.Resize):
        def apply(self, pixels):
            return super().apply(pixels)[::-1]

    dataset = fl.ImageFolderDataset(write_image_folder(tmp_path)).map(
        [vision.Decode(), Upside((9, 9)), vision.ToTensor()]
    )
    assert "Upside is not fused: it is user code" in dataset.explain()
    check(dataset.batch(4), workers=())


class Sum(fl.Kernel):
    """A third party's kernel, which leaves out negative values."""

    saves = "adds once"

    @classmethod
    def match(cls, transforms):
        taken = list(itertools.takewhile(lambda transform: type(transform) is Add, transforms))
        return cls(taken) if taken else None

    def run(self, column, salts, keys):
        draws = [sum(fl.Rng.of(salt, key).below(1000) for salt in salts) for key in keys]
        return np.asarray(column) + draws, np.flatnonzero(np.asarray(column) < 0).tolist()


class Add(fl.Transform):
    random = frees_gil = True
    fused_by = Sum

    def compute(self, value, rng):
        if value == -2:
            raise ValueError("minus two")
        return value + rng.below(1000)


@pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")
@pytest.mark.parametrize("workers", [None, 2])
def test_a_third_partys_kernel_is_used_and_changes_nothing(workers):
    dataset = fl.NumpySlicesDataset(np.arange(-3, 40)).map([Add(), Add(), abs]).batch(8)
    fused, plain = (dataset.loader(seed=0, workers=workers, on_error="skip", optimize=on) for on in (True, False))
    assert "fused into kernel(Add + Add), which adds once" in fused.explain()
    assert_same(list(fused), list(plain))
    assert [str(error) for error in fused.errors] == [str(error) for error in plain.errors] != []
