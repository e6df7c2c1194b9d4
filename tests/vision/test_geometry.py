"""The geometric operators and the tensor steps against Pillow, OpenCV and torchvision, through a pipeline."""

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats
from torchvision import transforms as tv

import feedline as fl
from feedline import vision
from feedline.vision import Border, Inter
from tests.support.images import textured

PILLOW = {
    Inter.NEAREST: Image.NEAREST,
    Inter.BILINEAR: Image.BILINEAR,
    Inter.BICUBIC: Image.BICUBIC,
    Inter.AREA: Image.BOX,
    Inter.ANTIALIAS: Image.LANCZOS,
}


def through(steps, image):
    return fl.NumpySlicesDataset(image[None]).map(steps).loader(seed=0).peek()[0]


@pytest.mark.parametrize("interpolation", PILLOW)
def test_resize_equals_pillow(interpolation):
    rng = np.random.default_rng(0)
    for _ in range(25):
        image, size = textured(*rng.integers(1, 200, 2)), rng.integers(1, 200, 2).tolist()
        expected = Image.fromarray(image).resize(size[::-1], PILLOW[interpolation])
        assert np.array_equal(through(vision.Resize(size, interpolation), image), expected)


@pytest.mark.parametrize(
    ("interpolation", "flag"), [(Inter.BILINEAR, cv2.INTER_LINEAR), (Inter.BICUBIC, cv2.INTER_CUBIC)]
)
def test_without_antialias_it_is_opencvs(interpolation, flag):
    image = textured(90, 70)
    assert np.array_equal(
        through(vision.Resize((31, 20), interpolation, antialias=False), image),
        cv2.resize(image, (20, 31), interpolation=flag),
    )


@pytest.mark.parametrize("shape", [(75, 101), (98, 64), (20, 300)])
def test_the_evaluation_recipe_equals_torchvisions(shape):
    image, mean, std = textured(*shape), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    ours = [
        vision.Resize(40),
        vision.CenterCrop(33, round_to_even=True),
        vision.ToTensor(),
        vision.Normalize(mean, std, False),
    ]
    theirs = tv.Compose([tv.Resize(40), tv.CenterCrop(33), tv.ToTensor(), tv.Normalize(mean, std)])
    assert np.array_equal(through(ours, image), theirs(Image.fromarray(image)).numpy())


@pytest.mark.parametrize("border", Border)
def test_pad_equals_torchvisions(border):
    image = textured(9, 12)
    expected = tv.Pad((1, 2, 3, 4), (7, 8, 9), border.value)(Image.fromarray(image))
    assert np.array_equal(through(vision.Pad((1, 2, 3, 4), (7, 8, 9), border), image), expected)


@pytest.mark.parametrize("shape", [(375, 500), (40, 400)])
def test_random_resized_crop_draws_like_torchvisions(shape):
    torch.manual_seed(0)
    crop, image = vision.RandomResizedCrop(8), torch.empty(3, *shape)
    ours = np.array([crop.draw_box(*shape, fl.Rng(key)) for key in range(1500)])
    theirs = np.array([tv.RandomResizedCrop.get_params(image, crop.scale, crop.ratio) for _ in range(1500)])
    for place in range(4):
        assert stats.ks_2samp(ours[:, place], theirs[:, place]).pvalue > 1e-3
