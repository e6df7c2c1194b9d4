import numpy as np
import pytest

import feedline as fl
from feedline import transforms
from feedline.testing import check
from tests.support.draws import assert_share


def numbers(count, shuffle=False):
    return fl.NumpySlicesDataset({"n": np.arange(count), "name": [f"row {n}" for n in range(count)]}, shuffle=shuffle)


def lists(dataset, **settings):
    return [row[0] for row in dataset.loader(seed=0, **settings)]


def test_each_row_comes_first_among_different_others_with_its_columns_together():
    rows = list(numbers(20, shuffle=True).sample_with(3).loader(seed=0))
    assert sorted(n[0] for n, _ in rows) == list(range(20))
    for n, names in rows:
        assert isinstance(n, list) and len(set(n)) == 4
        assert names == [f"row {number}" for number in n]


def test_the_others_are_uniform_and_new_in_each_epoch_and_repeat():
    loader = numbers(5).sample_with(2).repeat(300).loader(seed=0)
    first, second = (np.array([row[0] for row in loader]) for _ in range(2))
    assert_share((first == second)[:, 1], 1 / 4)
    for other in (0, 1, 3, 4):
        for place in (1, 2):
            assert_share(first[first[:, 0] == 2, place] == other, 1 / 4)


def test_a_small_dataset_repeats_its_rows():
    assert lists(numbers(1).sample_with(2)) == [[0, 0, 0]]
    assert lists(numbers(2).sample_with(3)) == [[0, 1, 1, 1], [1, 0, 0, 0]]


@pytest.mark.parametrize(
    "build",
    [
        lambda rows: rows.sample_with(3).shuffle().shard(3, 1),
        lambda rows: rows.shuffle().repeat().sample_with(2).take(40),
        lambda rows: rows.map(lambda n: n + np.random.random(), "n").sample_with(2).batch(4),
        lambda rows: rows.batch(4).sample_with(1).project("name"),
        lambda rows: rows.sample_with(2).map(lambda n: sum(n), "n").batch(3),
    ],
)
def test_it_keeps_the_one_rule(build):
    check(build(numbers(23)), workers=(2,))


def test_a_bad_row_is_reported_once_and_spoils_no_other():
    dataset = numbers(6).map(transforms.OneHot(5), "n").sample_with(5)
    with pytest.raises(fl.DataError, match="OneHot failed on .*5"):
        next(iter(dataset.loader()))
    with pytest.warns(fl.FeedlineWarning), dataset.loader(on_error="skip") as loader:
        assert [len(n) for n, _ in loader] == [6] * 5
        assert len(loader.errors) == 1
    with pytest.warns(fl.FeedlineWarning):
        assert len(lists(dataset, on_error="replace")) == 6


def test_a_stream_is_refused():
    with pytest.raises(TypeError, match="needs random access"):
        numbers(5).filter(lambda *row: True).sample_with(3)
