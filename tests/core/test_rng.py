"""The pinned values are a promise: a run that users saved must go on with the same order and the same draws."""

import numpy as np
import pytest
from scipy import stats

import feedline as fl
from feedline.core.rng import Rng


def values(dataset):
    return [value.item() for (value,) in dataset.loader(seed=3)]


def test_the_generator_is_splitmix64():
    rng = Rng(1234567)
    assert [rng.bits(), rng.bits()] == [6457827717110365317, 3203168211198807973]


def test_draws_are_pinned():
    rng = Rng(7)
    drawn = [
        rng.random(),
        rng.below(1000),
        round(rng.normal(), 12),
        round(rng.beta(0.4, 2), 12),
        rng.permutation(5).tolist(),
    ]
    assert drawn == [0.3898297483912715, 16, -1.864255806731, 0.450809104383, [4, 3, 2, 1, 0]]


def test_orders_and_keys_are_pinned():
    ten = fl.NumpySlicesDataset(np.arange(10), shuffle=False)
    assert values(ten.shuffle()) == [4, 3, 9, 7, 8, 5, 0, 1, 2, 6]
    assert values(ten.shuffle(4)) == [1, 0, 2, 6, 4, 3, 7, 5, 9, 8]
    assert values(fl.NumpySlicesDataset(np.arange(100_000)).take(4)) == [16285, 24615, 72779, 22064]
    assert values(ten.split([6, 4])[1]) == [0, 3, 9, 2]
    image = fl.NumpySlicesDataset(np.arange(64, dtype=np.uint8).reshape(1, 8, 8))
    assert values(image.repeat(6).map(fl.vision.RandomCrop(1))) == [9, 6, 21, 8, 54, 56]


@pytest.mark.parametrize(
    ("draw", "reference"),
    [
        (lambda rng: rng.uniform(2, 5), stats.uniform(2, 3)),
        (lambda rng: rng.normal(1, 2), stats.norm(1, 2)),
        (lambda rng: rng.beta(0.2, 0.2), stats.beta(0.2, 0.2)),
        (lambda rng: rng.beta(3, 1.5), stats.beta(3, 1.5)),
    ],
)
def test_first_draws_of_neighbouring_keys_follow_their_distribution(draw, reference):
    assert stats.kstest([draw(Rng(key)) for key in range(4000)], reference.cdf).pvalue > 1e-3


def test_array_draws_continue_the_same_stream():
    one, many = Rng(5), Rng(5)
    assert [*many.randoms(3), many.random()] == [one.random() for _ in range(4)]
    assert np.allclose(many.normals(3), [one.normal() for _ in range(3)])
