"""Colour changes, warps and blurs in one kernel give the bytes of Pillow and OpenCV."""

import random

import cv2
import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline import transforms, vision
from feedline.core import native
from feedline.core.rng import Rng
from feedline.deferred.rounding import PILLOW_FUSES
from feedline.testing import assert_same
from feedline.vision.patching import write_patches
from tests.support.images import textured

needs_kernels = pytest.mark.skipif(not native.ACTIVE, reason="needs the native kernels")


@pytest.fixture(params=[True, False], ids=["simd", "portable"])
def simd(request):
    native.kernels.allow_simd(request.param)
    yield
    native.kernels.allow_simd(True)


def random_operator(rng):
    inter = rng.choice([vision.Inter.NEAREST, vision.Inter.NEAREST, vision.Inter.BILINEAR, vision.Inter.BICUBIC])
    fill = rng.choice([0, 200])
    return rng.choice(
        [
            lambda: vision.RandomColorAdjust(0.4, 0.4, 0.4, 0.1),
            lambda: vision.RandomRotation(180, inter, rng.random() < 0.2, fill_value=fill),
            lambda: vision.Rotate(rng.choice([0, 90, 180]), inter, fill_value=fill),
            lambda: vision.RandomAffine(rng.choice([0, 30]), (-0.3, 0.3), (0.4, 2), None, inter, fill),
            lambda: vision.Affine(10, (0, 0), 1e-4, 0, inter, fill),
            lambda: vision.RandAugment(interpolation=inter, fill_value=fill),
            lambda: vision.TrivialAugmentWide(interpolation=inter),
            lambda: vision.RandomGaussianBlur(rng.choice([3, 23]), prob=0.8),
            lambda: vision.RandomAutoContrast(rng.choice([0, 2])),
            lambda: vision.Grayscale(3),
            lambda: vision.Solarize(128),
            lambda: transforms.RandomApply([random_operator(rng), random_operator(rng)]),
            lambda: transforms.RandomChoice([random_operator(rng), random_operator(rng)]),
        ]
    )()


@needs_kernels
@pytest.mark.parametrize("number", range(40))
def test_random_chains_equal_the_plain_operators(number, simd, monkeypatch):
    rng = random.Random(number)
    sizes = [(rng.choice([1, 2, 17, 64]), rng.choice([1, 3, 16, 75])) for _ in range(8)]
    images = [textured(*(sizes[0] if number % 2 else size), seed=seed) for seed, size in enumerate(sizes)]
    images[3] = images[3] if number % 3 else images[3][..., 0]
    chain = [random_operator(rng) for _ in range(rng.randint(1, 4))]
    dataset = fl.NumpySlicesDataset(images).map(chain)
    assert f"kernel({' + '.join(operator.label for operator in chain)})" in dataset.explain()
    fused = list(dataset.loader(seed=0, workers=2))
    # A chain can magnify a level's difference. `test_other_processor.py` bounds it for each operator.
    monkeypatch.setattr(native, "ACTIVE", PILLOW_FUSES)
    assert_same(fused, list(dataset.loader(seed=0, optimize=False, workers=0)), repr(chain))


@needs_kernels
def test_the_blur_has_the_bytes_of_opencv(simd):
    rng = random.Random(0)
    for _ in range(400):
        image = np.random.default_rng(1).integers(
            0, 256, (rng.choice([1, 2, 9, 40]), rng.choice([1, 2, 9, 40]), 3), "u1"
        )
        size = [rng.choice([1, 3, 5, 7, 9, 23, 61, 301]) for _ in "xy"]
        sigma = [10 ** rng.uniform(-0.6, 2) if rng.random() < 0.8 else 0.15 * side + 0.35 for side in size]
        expected = cv2.GaussianBlur(image, size, sigmaX=sigma[0], sigmaY=sigma[1])
        assert_same(vision.GaussianBlur(size, sigma)(image), expected, f"{size} {sigma}")


def test_the_random_blur_is_torchvisions_with_a_uniform_sigma():
    functional = pytest.importorskip("torchvision.transforms.v2.functional")
    image, blur = textured(40, 50), vision.RandomGaussianBlur((9, 5), (0.5, 2.0), prob=0.75)
    draws = [blur.edits(40, 50, Rng(key)) for key in range(2000)]
    sigmas = [edit.amounts[2] for edits in draws for edit in edits]
    assert len(sigmas) == pytest.approx(1500, abs=60)
    assert np.quantile(sigmas, [0, 0.25, 0.5, 1]) == pytest.approx([0.5, 0.875, 1.25, 2], abs=0.06)
    for key, edits in enumerate(draws[:12]):
        expected = functional.gaussian_blur(Image.fromarray(image), [9, 5], edits[0].amounts[2]) if edits else image
        assert np.abs(blur.compute(image, rng=Rng(key)).astype(int) - np.asarray(expected)).max() <= 2


def test_a_range_given_to_the_fixed_blur_is_pointed_out():
    with pytest.warns(fl.FeedlineWarning, match="use RandomGaussianBlur"):
        vision.GaussianBlur(23, (0.1, 2.0))


@pytest.mark.parametrize("dtype", ["?", "u1", "f2", "f4", "i8", ">f4"])
def test_patches_are_written_as_numpy_would(dtype):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 2 if dtype == "?" else 99, (3, 4, 9, 7)).astype(dtype)
    ours, expected = np.zeros_like(values), np.zeros_like(values)

    def patches(target):
        return [
            (target[:2], values[1:]),
            (target[0].transpose(1, 2, 0)[2:7, 1:], values[0, :, 0, 0]),
            (target[1, :, ::-2], values[2, :, :5]),
            (target[2, 1, 3:3], values[0, 0, 0]),
            (target[2, 1:2, 3:4, 4:5], values[1, 1, 1, :1]),
        ]

    write_patches(patches(ours))
    for region, new in patches(expected):
        region[...] = new
    np.testing.assert_array_equal(ours, expected)
