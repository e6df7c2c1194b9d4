import random
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import feedline as fl
from feedline.testing import check
from tests.support.plans import Jitter


def sampled(sampler, size=12):
    return fl.NumpySlicesDataset({"x": np.arange(size), "label": np.arange(size) % 3}, sampler=sampler)


def picks(sampler, size=12, seed=0):
    return [int(x) for x, _ in sampled(sampler, size).loader(seed=seed)]


class Backwards(fl.Sampler):
    def __iter__(self):
        yield from reversed(range(self.dataset_size))


class Endless:
    def __iter__(self):
        while True:
            yield random.randrange(12)


def test_samplers_without_chance():
    assert picks(fl.SequentialSampler(3, 4)) == [3, 4, 5, 6]
    assert picks(fl.SubsetSampler([5, 1, 5], 2)) == [5, 1]
    assert picks([7, 2]) == [7, 2]
    assert picks(Backwards(num_samples=3)) == [11, 10, 9]
    assert picks(fl.PKSampler(5, 2)) == [0, 3, 6, 9, 0, 1, 4, 7, 10, 1]
    assert picks(fl.DistributedSampler(5, 3, shuffle=False)) == [3, 8, 1]


def test_a_child_sampler_chooses_first():
    sampler = fl.DistributedSampler(2, 1, shuffle=False)
    sampler.add_child(fl.SubsetSampler([9, 8, 7, 6]))
    assert picks(sampler) == [8, 6]


def test_random_samplers_choose_the_right_rows():
    assert sorted(picks(fl.RandomSampler())) == list(range(12)) != picks(fl.RandomSampler())
    assert sorted(picks(fl.SubsetRandomSampler([2, 4, 9]))) == [2, 4, 9]
    assert sorted(x for rank in range(3) for x in picks(fl.DistributedSampler(3, rank))) == list(range(12))
    chosen = np.reshape(picks(fl.PKSampler(2, shuffle=True)), (3, 2))
    assert sorted((chosen % 3).tolist()) == [[0, 0], [1, 1], [2, 2]]


def test_draws_follow_their_weights():
    counts = np.bincount(picks(fl.WeightedRandomSampler([1, 0, 2, 5], 8000)), minlength=12)
    assert counts[[0, 2, 3]].sum() == 8000
    assert stats.chisquare(counts[[0, 2, 3]], [1000, 2000, 5000]).pvalue > 1e-3
    assert stats.chisquare(np.bincount(picks(fl.RandomSampler(True, 6000)))).pvalue > 1e-3
    laps = sampled(fl.WeightedRandomSampler([1, 0, 2, 5], replacement=False)).repeat(800).batch(3)
    rounds = [x.tolist() for x, _ in laps.loader(seed=0)]
    assert all(sorted(drawn) == [0, 2, 3] for drawn in rounds)
    firsts = Counter(drawn[0] for drawn in rounds)
    assert stats.chisquare([firsts[0], firsts[2], firsts[3]], [100, 200, 500]).pvalue > 1e-3


@pytest.mark.parametrize(
    "sampler",
    [
        fl.RandomSampler(True, 30),
        fl.SubsetRandomSampler([1] * 9),
        fl.WeightedRandomSampler([1, 2, 3], replacement=False),
        fl.PKSampler(7, shuffle=True),
        Backwards(),
        Endless(),
    ],
    ids=lambda sampler: type(sampler).__name__,
)
def test_samplers_follow_the_one_rule(sampler):
    dataset = sampled(sampler).map(Jitter()).repeat(2)
    check(dataset.batch(4), limit=20)
    drawn = [x for x, _ in dataset.take(14).loader(seed=0)]
    assert len(set(drawn)) == len(drawn)


def test_bad_indices_are_named():
    with pytest.raises(ValueError, match="holds 12, but the dataset has 12 rows"):
        sampled([12])
    with pytest.raises(ValueError, match="weights must be finite"):
        fl.WeightedRandomSampler([1, -1])
    with pytest.raises(fl.DataError, match="the index 99, but the dataset has 12 rows"):
        picks({99})
