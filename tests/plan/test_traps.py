import random
import warnings

import numpy as np
import pytest

import feedline as fl
from feedline import vision
from tests.support.images import write_image_folder
from tests.support.plans import numbers

UNIT_SCALE = vision.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


class Noisy:
    def __init__(self, generator):
        self.settings = [generator]

    def __call__(self, x):
        return x


def closure(generator):
    return lambda x: x + generator.random()


@pytest.fixture
def images(tmp_path):
    write_image_folder(tmp_path)
    return lambda **arguments: fl.ImageFolderDataset(tmp_path, **arguments)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda images: images().skip(12), r"skip\(\) after a shuffle"),
        (lambda images: numbers(9).shuffle().map(abs).take(5), r"take\(\) after a shuffle"),
        (lambda images: images(shuffle=False, decode=True).shuffle(4), "sorted by class"),
        (lambda images: images().map([vision.Decode(), vision.Resize(9), UNIT_SCALE]), "pixels are from 0 to 255"),
        (lambda images: images(decode=True).map(fl.transforms.TypeCast("float32")).map(UNIT_SCALE), "from 0 to 255"),
        (lambda images: numbers(9).map(Noisy(np.random.default_rng())).loader(workers=2), "generator of its own"),
        (lambda images: numbers(9).map(closure(random.Random()), num_parallel_workers=2).loader(), "of its own"),
    ],
)
def test_a_trap_warns_from_the_users_line(images, build, message):
    with pytest.warns(fl.FeedlineWarning, match=message) as caught:
        build(images)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    "build",
    [
        lambda images: images().take(4),
        lambda images: images(shuffle=False).skip(4).shuffle(),
        lambda images: images().shuffle().batch(2).skip(3),
        lambda images: images().split([0.5, 0.5]),
        lambda images: images().shuffle(4),
        lambda images: images(decode=True).map([vision.Rescale(1 / 255, 0), UNIT_SCALE]),
        lambda images: images(decode=True).map([lambda image: image / 255, UNIT_SCALE]),
        lambda images: numbers(9).map(Noisy(np.random.default_rng())).loader(),
        lambda images: numbers(9).map(lambda x: random.random() + np.random.rand()).loader(workers=2),
    ],
)
def test_sound_pipelines_do_not_warn(images, build):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        build(images)
