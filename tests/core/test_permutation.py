import tracemalloc

import numpy as np
import pytest
from scipy import stats

import feedline as fl
from feedline.core import native
from feedline.core.permutation import permute
from feedline.core.rng import combine_all


@pytest.mark.parametrize("power", range(1, 19))
@pytest.mark.parametrize("off", [-1, 0, 1])
def test_is_a_bijection_around_powers_of_two(power, off):
    size = 2**power + off
    assert np.array_equal(np.sort(permute(np.arange(size), size, power)), np.arange(size))


def test_all_orders_of_a_few_rows_are_equally_likely():
    trials = 48_000
    orders = permute(np.tile(np.arange(5), trials), 5, combine_all(1, np.repeat(np.arange(trials), 5)))
    _, counts = np.unique(orders.reshape(trials, 5), axis=0, return_counts=True)
    assert len(counts) == 120
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("size", [4095, 4096, 65_537, 1_000_000])
def test_neighbours_land_independently(size):
    order = permute(np.arange(size), size, 7)
    tenths = order * 10 // size
    for before, after in (
        (tenths[:-1], tenths[1:]),
        (np.arange(size) * 10 // size, tenths),
        (order[:-1] % 10, order[1:] % 10),
    ):
        assert stats.chisquare(np.bincount(before * 10 + after, minlength=100)).pvalue > 1e-3


@pytest.mark.skipif(not native.ACTIVE, reason="compares the kernels with their twins")
def test_numpy_twin_gives_the_same(monkeypatch):
    sizes = np.random.default_rng(0).integers(1, 2 ** np.arange(1, 62).repeat(20))
    arguments = (sizes // 3, sizes, combine_all(5, sizes))
    expected = permute(*arguments)
    monkeypatch.setattr(native, "ACTIVE", False)
    assert np.array_equal(combine_all(5, sizes), arguments[2])
    assert np.array_equal(permute(*arguments), expected)


def test_a_billion_rows_need_no_table():
    class Billion(fl.Source):
        columns = ("index",)

        def __len__(self):
            return 10**9

        def read(self, indices):
            return [indices]

    # A process's first loader imports the cursors and warms the heap, whatever the size of its data.
    fl.NumpySlicesDataset([0]).loader().peek()
    tracemalloc.start()
    (first,) = fl.from_source(Billion()).shuffle().batch(256).loader(seed=0).peek()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 2**20
    assert len(set(first.tolist())) == 256
    assert first.min() < 10**8 < 9 * 10**8 < first.max()
