import itertools
import json
from collections import Counter

import numpy as np
import pytest

import feedline as fl
from feedline.testing import check


def numbers(start, count, shuffle=False):
    return fl.NumpySlicesDataset({"x": np.arange(start, start + count)}, shuffle=shuffle)


def stream(start, count):
    return fl.GeneratorDataset(lambda: ((x,) for x in range(start, start + count)), "x")


class Counted:
    """A stream whose length is known."""

    def __init__(self, start, count):
        self.rows = range(start, start + count)

    def __iter__(self):
        return ((x,) for x in self.rows)

    def __len__(self):
        return len(self.rows)


def values(rows, limit=None):
    return [int(row[0]) for row in itertools.islice(rows, limit)]


def jitter(x, rng):
    return x + rng.random()


KINDS = pytest.mark.parametrize("make", [numbers, stream])


@KINDS
def test_weights_hold_in_every_round_and_each_input_keeps_its_order(make):
    mixed = fl.mix([make(0, 900), make(1000, 70), make(2000, 900)], [6, 3, 1], stop="never")
    rows = values(mixed.loader(seed=1), 2560)
    for start in range(0, 2560, 256):
        counts = Counter(x // 1000 for x in rows[start : start + 256])
        assert all(abs(counts[part] - 256 * share) < 2 for part, share in enumerate([0.6, 0.3, 0.1]))
    for part, size in enumerate([900, 70, 900]):
        own = [x % 1000 for x in rows if x // 1000 == part]
        assert own == [at % size for at in range(len(own))]


@KINDS
def test_first_ends_when_an_input_has_no_row_for_its_turn(make):
    rows = values(fl.mix([make(0, 300), make(1000, 5000)], [1, 3]).loader(seed=0))
    assert len(set(rows)) == len(rows)
    assert sum(x < 1000 for x in rows) == 300
    assert abs(len(rows) - 1200) < 60


@KINDS
def test_all_starts_short_inputs_again_until_every_row_has_come(make):
    rows = values(fl.mix([make(0, 30), make(1000, 400)], stop="all").loader(seed=0))
    assert set(rows) == {*range(30), *range(1000, 1400)}
    assert sum(x >= 1000 for x in rows) == 400
    assert abs(len(rows) - 800) < 60


@pytest.mark.parametrize("stop", ["first", "all", "never"])
def test_streams_of_known_length_mix_like_random_access(stop):
    sizes = [(0, 310), (1000, 45), (2000, 120)]
    by_index = fl.mix([numbers(*size) for size in sizes], [5, 1, 2.5], stop=stop)
    streamed = fl.mix([fl.GeneratorDataset(Counted(*size), "x") for size in sizes], [5, 1, 2.5], stop=stop)
    expected = list(itertools.islice(by_index.random_map(jitter).loader(seed=3), 900))
    assert list(itertools.islice(streamed.random_map(jitter).loader(seed=3), 900)) == expected
    assert stop == "never" or len(by_index) == len(streamed) == len(expected)


def test_equal_inputs_lose_no_row():
    assert sorted(values(fl.mix([numbers(0, 10), numbers(10, 10), numbers(20, 10)]))) == list(range(30))


def test_the_order_is_pinned_and_changes_with_the_epoch():
    loader = fl.mix([numbers(0, 8), numbers(100, 4)], [2, 1]).loader(seed=0)
    first, second = values(loader), values(loader)
    assert first == [100, 0, 101, 1, 2, 3, 4, 5, 6, 102, 103, 7]
    assert second != first and sorted(second) == sorted(first)


def test_an_input_that_starts_again_is_shuffled_and_augmented_anew():
    mixed = fl.mix([numbers(0, 20, shuffle=True).random_map(jitter)], stop="never")
    rows = [float(x) for (x,) in itertools.islice(mixed.loader(seed=0), 40)]
    assert len(set(rows)) == 40
    assert [int(x) for x in rows[:20]] != [int(x) for x in rows[20:]]
    assert sorted(map(int, rows[20:])) == list(range(20))


@pytest.mark.parametrize("stop", ["first", "all", "never"])
@pytest.mark.parametrize("kinds", [(numbers, numbers), (stream, stream), (numbers, stream)])
def test_the_one_rule(kinds, stop):
    mixed = fl.mix([kinds[0](0, 50).shuffle(8), kinds[1](1000, 330)], [1, 2], stop=stop)
    check(mixed.random_map(jitter).batch(7), limit=80, workers=(2,), executor="threads")


def test_a_mix_can_be_shuffled_split_and_indexed():
    mixed = fl.mix([numbers(0, 700), numbers(1000, 700)])
    assert sorted(values(mixed.shuffle())) == sorted(values(mixed))
    assert [int(mixed[at][0]) for at in (0, 300, -1)] == [values(mixed.loader(seed=0))[at] for at in (0, 300, -1)]
    train, test = (part.loader(seed=seed) for seed, part in enumerate(mixed.split([0.5, 0.5])))
    assert sorted(values(train) + values(test)) == sorted(values(mixed))


def test_no_rank_is_stuck_with_one_input():
    rows = values(fl.mix([numbers(0, 500), numbers(1000, 500)]).shard(2, 0))
    assert 200 < sum(x < 1000 for x in rows) < 300


def test_a_far_position_of_an_endless_mix_is_reached_at_once():
    loader = fl.mix([numbers(0, 7), numbers(1000, 9)], [1, 3], stop="never").loader(seed=0)
    next(iter(loader))
    loader.load_state_dict(json.loads(json.dumps({**loader.state_dict(), "position": {"position": 256 * 10**12}})))
    assert sum(x < 1000 for x in values(loader, 256)) == 64


def test_columns_are_matched_by_name_and_weight_zero_leaves_a_dataset_out():
    first = fl.NumpySlicesDataset({"a": [1], "b": [2]})
    second = fl.NumpySlicesDataset({"b": [20], "a": [10]})
    assert sorted(fl.mix([first, second])) == [(1, 2), (10, 20)]
    assert list(fl.mix([first, second], [0, 1])) == [(10, 20)]


def test_a_failure_in_a_stream_arrives_after_the_rows_before_it():
    def broken():
        yield from ((x,) for x in range(5))
        raise KeyError("gone")

    seen = []
    with pytest.raises(fl.DataError, match="gone"):
        for (x,) in fl.mix([fl.GeneratorDataset(broken, "x"), stream(1000, 99)], stop="never"):
            seen.append(int(x))
    assert [x for x in seen if x < 1000] == list(range(5))


def test_an_empty_stream_does_not_hang():
    with pytest.raises(ValueError, match=r"datasets\[1\] gives no rows"):
        list(fl.mix([stream(0, 9), stream(0, 0)], stop="never"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fl.mix([]), "at least one"),
        (lambda: fl.mix([numbers(0, 1)], [1, 2]), "weights must have 1"),
        (lambda: fl.mix([numbers(0, 1)], [-1]), "at least 0"),
        (lambda: fl.mix([numbers(0, 1)], [0]), "above 0"),
        (lambda: fl.mix([numbers(0, 1)], [float("inf")]), "finite"),
        (lambda: fl.mix([numbers(0, 1)], stop="last"), "stop must be"),
        (lambda: fl.mix([numbers(0, 1), numbers(0, 1).rename("x", "y")]), "same columns"),
        (lambda: fl.mix([numbers(0, 1).repeat()], stop="all"), "endless"),
        (lambda: fl.mix([numbers(0, 1).take(0)], stop="never"), "no rows"),
    ],
)
def test_bad_arguments_are_refused_at_the_call(call, message):
    with pytest.raises(ValueError, match=message):
        call()
