import itertools
import json

import numpy as np
import pytest

import feedline as fl
from feedline.testing import assert_same, check

pytestmark = pytest.mark.filterwarnings("error::feedline.FeedlineWarning")


class Noise(fl.Transform):
    random = frees_gil = True

    def compute(self, x, rng):
        return x + rng.random()


class Files(fl.StreamSource):
    columns = ("x",)

    def __init__(self, *sizes, start=0):
        self.sizes, self.start, self.opened = sizes, start, set()

    def parts(self):
        return range(len(self.sizes))

    def read(self, part, offset):
        self.opened.add(part)
        for at in range(offset or 0, self.sizes[part], 5):
            yield fl.Block([self.start + 100 * part + np.arange(at, min(at + 5, self.sizes[part]))], at)


def numbers(count=100):
    return fl.NumpySlicesDataset({"x": np.arange(count)})


def one_file(count=100):
    return fl.from_source(Files(count))


def generator(count=100):
    return fl.GeneratorDataset(lambda: ((x,) for x in range(count)), "x")


def sequences():
    return numbers().map(lambda x: (x, np.arange(1 + x % 9)), "x", ["x", "tokens"])


def fails_on_sevens(x):
    if x % 7 == 0:
        raise ValueError("a seven")
    return x


def flat(rows):
    return [float(x) for row in rows for x in np.ravel(row[0])]


def saved_after(dataset, steps, **settings):
    loader = dataset.loader(**settings)
    rows = list(itertools.islice(loader, steps))
    return rows, json.loads(json.dumps(loader.state_dict()))


def resumed(dataset, state, **settings):
    loader = dataset.loader(**settings)
    loader.load_state_dict(state)
    return loader


SOURCES = pytest.mark.parametrize("source", [numbers, one_file, generator])


@SOURCES
@pytest.mark.parametrize("ranks", [2, 3])
def test_each_step_deals_out_one_global_batch(source, ranks):
    whole = list(source(96).map(Noise()).batch(12).loader(seed=0))
    parts = [list(source(96).shard(ranks, rank).map(Noise()).batch(12 // ranks)) for rank in range(ranks)]
    for step, (expected,) in enumerate(whole):
        assert_same(np.stack([part[step][0] for part in parts], axis=1).ravel(), expected)


@SOURCES
@pytest.mark.parametrize("count", [1, 2, 5, 11])
def test_every_rank_takes_the_same_steps_and_the_mask_counts_each_row_once(source, count):
    parts = [list(source(count).shard(5, rank, mask_column="real").batch(2)) for rank in range(5)]
    assert len({tuple(len(x) for x, _ in part) for part in parts}) == 1
    assert sorted(int(x) for part in parts for xs, real in part for x in xs[real]) == list(range(count))


@SOURCES
@pytest.mark.parametrize(("remainder", "lengths"), [("pad", [4, 4, 4]), ("drop", [3, 3, 3]), ("uneven", [4, 3, 3])])
def test_remainders(source, remainder, lengths):
    parts = [flat(source(10).shard(3, rank, remainder=remainder)) for rank in range(3)]
    assert list(map(len, parts)) == lengths
    assert len({x for part in parts for x in part}) == min(10, sum(lengths))


@SOURCES
def test_replacing_bad_samples_keeps_the_ranks_in_step(source):
    for rank in range(3):
        with pytest.warns(fl.FeedlineWarning, match="was replaced"):
            batches = list(source(50).map(fails_on_sevens).shard(3, rank).batch(4).loader(on_error="replace"))
        assert [len(x) for (x,) in batches] == [4, 4, 4, 4, 1]
        assert all(x % 7 for x in flat(batches))


@pytest.mark.parametrize(
    "batched",
    [lambda rows: rows.bucket_batch_by_length("tokens", [4], [6, 3]), lambda rows: rows.batch_by_size(20, "tokens")],
)
def test_sharding_after_bucketing_deals_out_whole_batches(batched):
    whole = list(batched(sequences()).loader(seed=0))
    parts = [list(batched(sequences()).shard(3, rank)) for rank in range(3)]
    assert len(set(map(len, parts))) == 1
    assert_same([batch for step in zip(*parts, strict=True) for batch in step][: len(whole)], whole)


@pytest.mark.parametrize(
    ("build", "step"),
    [
        (lambda rows: rows.filter(bool, "x").batch(2), "Filter"),
        (lambda rows: rows.bucket_batch_by_length("tokens", [4], [6, 3]), "Buckets"),
        (lambda rows: rows.pack(8, "tokens").batch(2), "Pack"),
        (lambda rows: rows.flat_map(lambda x, tokens: numbers(int(x) + 1)), "FlatMap"),
    ],
)
def test_a_step_that_can_unbalance_the_ranks_is_named_before_the_first_batch(build, step):
    with pytest.warns(fl.FeedlineWarning, match=rf"{step}.* comes after the shard.*Call shard\(\) after it"):
        build(sequences().shard(2, 0)).loader()
    for harmless in (
        build(sequences()).shard(2, 0),
        build(sequences().shard(2, 0)).repeat(),
        build(sequences().repeat().shard(2, 0)).take(5),
        build(sequences().shard(1, 0)),
        build(sequences().shard(2, 0, remainder="uneven")),
    ):
        harmless.loader()


def test_settings_that_break_a_promise_are_named():
    with pytest.warns(fl.FeedlineWarning, match='Pass on_error="replace"'):
        numbers().shard(2, 0).loader(on_error="skip")
    with pytest.warns(fl.FeedlineWarning, match="mask_column will count"):
        numbers().shard(2, 0, mask_column="real").loader(on_error="replace")


def test_sharding_twice_is_refused():
    by_parts = fl.from_source(Files(5, 5)).repeat().shard(2, 0)
    for dataset in (numbers().shard(2, 0).batch(2), fl.NumpySlicesDataset([1], num_shards=2, shard_id=0), by_parts):
        with pytest.raises(ValueError, match="sharded already"):
            dataset.shard(2, 1)


def test_the_numbers_come_from_the_launcher(monkeypatch):
    assert len(numbers().shard()) == 100
    monkeypatch.setenv("WORLD_SIZE", "4")
    with pytest.raises(ValueError, match="WORLD_SIZE and RANK"):
        numbers().shard()
    monkeypatch.setenv("RANK", "3")
    assert list(numbers().shard()) == list(numbers().shard(4, 3))


def test_an_endless_stream_is_divided_by_part():
    seen = []
    for rank in range(2):
        many, single = Files(9, 8, 7, 6), Files(10, start=1000)
        inputs = [fl.from_source(many, shuffle=True), fl.from_source(single), numbers(8).map(lambda x: x + 2000)]
        dataset = fl.mix(inputs, stop="never").shard(2, rank)
        seen.append(set(flat(itertools.islice(dataset, 300))))
        assert many.opened == {rank, rank + 2}
        check(dataset.batch(4), limit=30, workers=())
    assert not {x for x in seen[0] & seen[1] if x < 2000}
    assert len(seen[0] | seen[1]) == 30 + 10 + 8


ELASTIC = {
    "plain": lambda shard, size: shard(numbers()).map(Noise()).batch(size),
    "maps first": lambda shard, size: shard(numbers().map(Noise())).batch(size),
    "user code": lambda shard, size: shard(numbers()).map(lambda x: x).map(Noise()).batch(size).map(np.negative),
    "cached": lambda shard, size: shard(numbers()).map(np.negative).cache().map(Noise()).batch(size),
    "repeated": lambda shard, size: shard(numbers(25).repeat(4)).map(Noise()).batch(size),
    "mixed": lambda shard, size: shard(fl.mix([numbers(75), numbers(9)], [3, 1], stop="all")).map(Noise()).batch(size),
    "stream": lambda shard, size: shard(one_file().shuffle(16)).map(lambda x: x).map(Noise()).batch(size),
}


def on_rank(name, ranks, rank, size, remainder="uneven"):
    return ELASTIC[name](lambda rows: rows.shard(ranks, rank, remainder=remainder), size)


@pytest.mark.parametrize("name", ELASTIC)
@pytest.mark.parametrize("on_error", ["raise", "replace"])
class TestElasticResume:
    @pytest.mark.parametrize(("before", "after"), [(2, 3), (3, 1), (1, 4)])
    def test_the_global_batches_are_the_same(self, name, on_error, before, after):
        whole = [sorted(flat([batch])) for batch in on_rank(name, 1, 0, 12)]
        _, state = saved_after(on_rank(name, before, before - 1, 12 // before), 3, on_error=on_error)
        parts = [resumed(on_rank(name, after, rank, 12 // after), state, on_error=on_error) for rank in range(after)]
        steps = itertools.zip_longest(*parts, fillvalue=([],))
        assert [sorted(flat(step)) for step in steps] == whole[3:]

    def test_any_sizes_give_the_rest_exactly_once_even_twice_over(self, name, on_error):
        rows, state = [], None
        for ranks, size, steps in [(2, 5, 2), (3, 7, 2), (5, 2, 2), (4, 3, None)]:
            for rank in range(ranks):
                loader = on_rank(name, ranks, rank, size).loader(on_error=on_error)
                if state is not None:
                    loader.load_state_dict(state)
                rows += flat(itertools.islice(loader, steps))
            state = json.loads(json.dumps(loader.state_dict()))
        assert sorted(rows) == sorted(flat(on_rank(name, 1, 0, 1)))


@SOURCES
def test_rows_without_batches_resume_on_other_ranks(source):
    def build(ranks, rank):
        return source().shard(ranks, rank, mask_column="real").map(lambda x: x, "x")

    runs = [saved_after(build(2, rank), 11) for rank in range(2)]
    later = [list(resumed(build(7, rank), runs[0][1])) for rank in range(7)]
    assert len(set(map(len, later))) == 1
    assert sorted(x for rows in [runs[0][0], runs[1][0], *later] for x, real in rows if real) == list(range(100))


def test_whole_batches_resume_on_other_ranks():
    batches = sequences().bucket_batch_by_length("tokens", [4], [6, 3])
    _, state = saved_after(batches.shard(2, 1), 4)
    assert_same(list(resumed(batches.shard(1, 0), state)), list(batches.loader(seed=0))[8:])


def test_batches_that_repeat_for_a_number_of_steps_resume_on_other_ranks():
    def build(ranks, rank):
        return numbers(48).shard(ranks, rank).batch(12 // ranks).repeat().take(11)

    _, state = saved_after(build(2, 0), 6)
    assert_same(list(resumed(build(1, 0), state)), list(build(1, 0))[6:])


def test_the_next_epoch_is_whole_after_an_elastic_resume():
    _, state = saved_after(numbers().shard(2, 0), 5)
    loader = resumed(numbers().shard(3, 1), state)
    list(loader)
    fresh = numbers().shard(3, 1).loader()
    fresh.set_epoch(1)
    assert list(loader) == list(fresh)


def test_a_state_without_a_shard_loads_with_one():
    rows, state = saved_after(numbers().batch(10), 3, seed=4)
    rest = [flat(resumed(numbers().shard(2, rank).batch(5), state)) for rank in range(2)]
    assert sorted(flat(rows) + rest[0] + rest[1]) == list(range(100))


@pytest.mark.parametrize(
    ("build", "step", "alone"),
    [
        (lambda *share: numbers().shard(*share).shuffle(8), r"Shuffle\(8\)", False),
        (lambda *share: numbers().shard(*share).repeat(), r"Repeat\(\)", False),
        (lambda *share: numbers().repeat().shard(*share).filter(bool), r"Filter\(bool\)", True),
        (lambda *share: sequences().repeat().shard(*share).pack(8, "tokens"), "Pack", True),
        (lambda *share: fl.from_source(Files(9, 9, 9)).repeat().shard(*share), "Files", True),
    ],
)
def test_a_plan_that_is_not_elastic_is_refused_by_name(build, step, alone):
    _, state = saved_after(build(2, 0), 5)
    with pytest.raises(ValueError, match=f"saved on 2 ranks and cannot go on with 3, because {step}"):
        resumed(build(3, 0), state)
    if alone:
        with pytest.raises(ValueError, match="must save and load its own state"):
            resumed(build(2, 1), state)
    rank = 0 if alone else 1
    assert_same(saved_after(build(2, rank), 9)[0][5:], list(itertools.islice(resumed(build(2, rank), state), 4)))

    loader = build(3, 0).loader()
    with pytest.warns(fl.FeedlineWarning, match="epoch 0 starts again"):
        loader.load_state_dict(state, strict=False)
    assert loader.state_dict()["position"] is None
    resumed(build(3, 0), build(2, 1).loader().state_dict())
