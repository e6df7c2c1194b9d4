"""A resume with other weights or inputs goes on in each input where it was. Each value tells its input and place."""

import itertools
import json

import numpy as np
import pytest

import feedline as fl
from feedline.testing import assert_same, check

BASES = {"a": 0, "b": 10**6, "c": 2 * 10**6}
SIZE = 1000


def document(number):
    """Its tokens follow those of the document before it, but for a gap."""
    return np.arange(1 + number * 7 % 23) + number % 10**6 * 30 + number // 10**6 * 10**6


def indexed(name):
    return fl.NumpySlicesDataset({"x": BASES[name] + np.arange(SIZE)}, shuffle=False)


def streamed(name):
    return fl.GeneratorDataset(lambda: ((BASES[name] + n,) for n in range(SIZE)), "x")


def either(name):
    return streamed(name) if name == "c" else indexed(name)


def mixed(make, weights, **arguments):
    return fl.mix({name: make(name) for name in weights}, weights, **{"stop": "never"} | arguments)


def tokenized(make):
    return lambda name: make(name).map(document)


def resumed(dataset, loader, **arguments):
    other = dataset.loader()
    other.load_state_dict(json.loads(json.dumps(loader.state_dict())), **arguments)
    return other


def values(loader, batches):
    return np.concatenate([np.ravel(row[0]) for row in itertools.islice(loader, batches)])


def of(name, found):
    return found[found // 10**6 == BASES[name] // 10**6]


def assert_each_goes_on(found, expected=lambda name: BASES[name] + np.arange(SIZE)):
    for name in BASES:
        assert_same(of(name, found), expected(name)[: len(of(name, found))], name)


CHANGES = {
    "weights": {"a": 1, "b": 4},
    "zero": {"a": 0, "b": 1},
    "added": {"c": 2, "a": 1, "b": 1},
    "removed": {"b": 1},
    "swapped": {"a": 1, "c": 1},
}


@pytest.mark.parametrize("make", [indexed, streamed, either])
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("shard", [False, True])
def test_each_input_goes_on_and_the_new_weights_hold_at_once(make, change, shard):
    def build(weights):
        rows = mixed(make, weights)
        return (rows.shard(1, 0) if shard else rows).map(lambda x: x).batch(10)

    first, weights = build({"a": 4, "b": 1}).loader(seed=1), CHANGES[change]
    before = values(first, 37)
    second = resumed(build(weights), first)
    after = values(second, 13)
    after = np.concatenate([after, values(resumed(build(weights), second), 51)])[:512]
    assert_each_goes_on(np.concatenate([before, after]))
    for name in BASES:
        assert abs(len(of(name, after)) - 512 * weights.get(name, 0) / sum(weights.values())) <= 1


@pytest.mark.parametrize("make", [indexed, streamed])
@pytest.mark.parametrize("by", [None, "x"])
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("on_error", ["raise", "replace"])
def test_no_token_is_lost_or_repeated_through_packing(make, by, change, on_error):
    def build(weights):
        return mixed(tokenized(make), weights, by=by).filter(lambda x: len(x) != 5).pack(16, "x").batch(2)

    def kept(name):
        return np.concatenate([each for n in range(200) if len(each := document(BASES[name] + n)) != 5])

    for steps in (1, 6, 19):
        first = build({"a": 4, "b": 1}).loader(seed=1, on_error=on_error)
        before = values(first, steps)
        after = values(resumed(build(CHANGES[change]), first), 20)
        assert_each_goes_on(np.concatenate([before, after]), kept)
        for name in BASES:
            # The document that was being packed is finished first, unless its input is gone.
            assert (len(of(name, after[23:])) > 0) == (CHANGES[change].get(name, 0) > 0)
            assert name in CHANGES[change] or not len(of(name, after))


HOLDING = {
    "shuffle": lambda rows: rows.shuffle(50).batch(7),
    "two shuffles": lambda rows: rows.shuffle(20).filter(lambda x: True).shuffle(30).batch(7),
    "buckets": lambda rows: rows.bucket_batch_by_length("x", [1], [3, 7], lambda x: x % 5 > 0),
    "by size": lambda rows: rows.batch_by_size(20, lambda x: 1 + x % 4, window=40),
    "unbatch": lambda rows: rows.batch(9).unbatch().batch(4),
}


@pytest.mark.parametrize("make", [indexed, streamed])
@pytest.mark.parametrize("step", HOLDING)
def test_rows_that_a_step_holds_come_exactly_once_through_several_changes(make, step):
    found, loader = [], None
    for weights in ({"a": 4, "b": 1}, {"a": 1, "b": 9}, {"a": 1, "b": 0, "c": 1}, {"a": 0, "b": 0, "c": 1}):
        dataset = HOLDING[step](mixed(make, weights))
        loader = dataset.loader(seed=2) if loader is None else resumed(dataset, loader)
        found.append(values(loader, 100 if not weights["a"] else 2 if "c" in weights else 11))
    found = np.sort(np.concatenate(found))
    assert len(set(found.tolist())) == len(found)
    assert_each_goes_on(np.concatenate([of("a", found), of("b", found)]))


@pytest.mark.parametrize("make", [indexed, streamed])
def test_an_input_with_rows_in_a_buffer_cannot_be_removed_and_the_error_says_what_to_do(make):
    first = mixed(make, {"a": 1, "b": 1}).shuffle(50).loader()
    values(first, 70)
    with pytest.raises(ValueError, match="still holds rows of 'a'; give that the weight 0"):
        resumed(mixed(make, {"b": 1}).shuffle(50), first)


@pytest.mark.parametrize("make", [indexed, streamed])
@pytest.mark.parametrize("stop", ["first", "all"])
def test_a_changed_mix_ends_where_its_inputs_do(make, stop):
    first = mixed(make, {"a": 4, "b": 1}, stop=stop).batch(100).loader()
    before = values(first, 6)
    dataset = mixed(make, {"a": 1, "b": 4}, stop=stop).batch(100)
    second = resumed(dataset, first)
    middle = values(second, 9)
    third = resumed(dataset, second)
    found = np.concatenate([before, middle, values(third, None)])
    assert set(of("b", found).tolist()) == set(BASES["b"] + np.arange(SIZE))
    assert len(set(of("a", found).tolist())) == (SIZE if stop == "all" else len(of("a", found)))
    assert_same(list(third), epoch_of(dataset, third, 1))


def epoch_of(dataset, like, epoch):
    loader = dataset.loader(seed=like.seed)
    loader.set_epoch(epoch)
    return list(loader)


def test_a_list_of_inputs_takes_new_weights_without_strict():
    first = fl.mix([indexed("a"), indexed("b")], [4, 1], stop="never").batch(10).loader()
    before, other = values(first, 30), fl.mix([indexed("a"), indexed("b")], [1, 4], stop="never").batch(10)
    with pytest.raises(ValueError, match="strict=False"):
        resumed(other, first)
    assert_each_goes_on(np.concatenate([before, values(resumed(other, first, strict=False), 30)]))


def test_an_input_keeps_its_shuffle_and_its_draws_whichever_others_there_are():
    def make(name):
        return indexed(name).shuffle().random_map(lambda x, rng: x + 0.5 * rng.random())

    alone, among = (values(mixed(make, weights).loader(seed=3), 300) for weights in ({"b": 1}, {"a": 1, "b": 1}))
    assert_same(of("b", among), alone[: len(of("b", among))])


def test_an_input_whose_data_changed_is_refused_or_else_starts_again():
    first = mixed(indexed, {"a": 1, "b": 1}).loader()
    before = values(first, 100)
    other = fl.mix({"a": indexed("a"), "b": indexed("b").take(500)}, stop="never")
    with pytest.raises(ValueError, match="input 'b'"):
        resumed(other, first)
    with pytest.warns(fl.FeedlineWarning, match="input 'b' .* starts again"):
        after = values(resumed(other, first, strict=False), 100)
    assert_each_goes_on(np.concatenate([of("a", before), after]))


def test_ranks_at_different_places_in_one_mix_cannot_change_it():
    def build(weights):
        return mixed(tokenized(indexed), weights).shard(2, 1).pack(16, "x")

    first = build({"a": 1, "b": 1}).loader()
    values(first, 9)
    with pytest.raises(ValueError, match="virtual_shards"):
        resumed(build({"a": 1, "b": 2}), first)


@pytest.mark.parametrize(
    "other",
    [lambda: fl.NumpySlicesDataset(np.arange(41)), lambda: fl.NumpySlicesDataset(np.arange(40)).skip(0).repeat(2)],
)
def test_without_strict_a_position_that_means_other_rows_is_not_kept(other):
    first = fl.NumpySlicesDataset(np.arange(40)).loader()
    values(first, 9)
    with pytest.warns(fl.FeedlineWarning, match="means other rows"):
        assert resumed(other(), first, strict=False).state_dict()["position"] is None


@pytest.mark.parametrize("make", [indexed, streamed])
def test_weights_can_count_tokens(make):
    datasets = {"a": make("a").map(document), "b": make("b").map(lambda x: np.full(200, x))}
    loader = fl.mix(datasets, {"a": 3, "b": 1}, stop="never", by="x").loader()
    found = values(loader, 600)
    assert abs(len(of("b", found)) - len(found) / 4) <= 200
    ((a, b),) = (mix.values() for mix in loader.stats().mixes)
    assert (a.tokens, b.tokens, a.rows + b.rows) == (len(of("a", found)), len(of("b", found)), 600)
    assert b.share == len(of("b", found)) / len(found)
    assert "Mix input b: 2" in str(loader.stats())


@pytest.mark.parametrize("make", [indexed, streamed])
@pytest.mark.parametrize("by", [None, "x"])
def test_a_schedule_changes_the_weights_on_the_way(make, by):
    schedule = [(300, {"a": 0, "b": 1}), (500, {"a": 1, "b": 3})]
    dataset = mixed(lambda name: make(name).map(lambda x: [x]), {"a": 1, "b": 0}, by=by, schedule=schedule)
    found = values(dataset.loader(), 1012)
    assert [len(of("a", part)) for part in np.split(found, [300, 500])] == [300, 0, 128]
    assert_each_goes_on(found)
    check(dataset.take(520).batch(65))


def test_statistics_count_each_inputs_passes():
    loader = fl.mix(
        {"a": indexed("a").take(100), "b": streamed("b").filter(lambda x: x % 10**6 < 100)}, stop="never"
    ).loader()
    values(loader, 512)
    assert [(each.rows, each.share, each.passes) for each in loader.stats().mixes[0].values()] == [
        (256, 0.5, 2.56),
        (256, 0.5, 2),
    ]


def test_names_and_a_schedule_go_through_a_plan_file():
    dataset = mixed(indexed, {"b": 1, "a": 2}, schedule=[(50, {"a": 0, "b": 1})]).take(90)
    assert_same(list(fl.from_json(dataset.to_json()).loader(seed=0)), list(dataset.loader(seed=0)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": {"a": 1}}, r"differs in \['b'\]"),
        ({"by": "tokens"}, "by names the column 'tokens'"),
        ({"schedule": [(5, [1, 1]), (5, [1, 2])]}, "must rise"),
        ({"schedule": [(5, [0, 0])]}, "at least one above 0"),
    ],
)
def test_bad_arguments_are_refused_at_the_call(arguments, message):
    with pytest.raises(ValueError, match=message):
        fl.mix({"a": indexed("a"), "b": indexed("b")}, **arguments)
