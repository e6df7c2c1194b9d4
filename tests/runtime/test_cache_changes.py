"""An epoch goes on where it was when a cache is added or removed."""

import functools
import itertools
import json

import numpy as np
import pytest

import feedline as fl
from tests.support import stored_pipelines as stored

pytestmark = pytest.mark.filterwarnings("error::feedline.FeedlineWarning")


def not_third(x):
    return x % 3 > 0


def not_fifth(x):
    return x % 5 > 0


def keep(dataset):
    return dataset


def shuffling():
    return ((x,) for x in np.random.permutation(30).tolist())


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    sizes = {"a0": 7, "a1": 0, "a2": 12, "b0": 23, "c0": 400, "d0": 500}
    for number, (name, size) in enumerate(sizes.items()):
        (folder / f"{name}.jsonl").write_text("".join(f'{{"x": {1000 * number + x}}}\n' for x in range(size)))
    return lambda name: fl.JsonLinesDataset(folder / f"{name}?.jsonl")


def check(old, new, steps, epoch=0):
    """Gives the rows before each of those steps, those that the old pipeline had after it, and those of the new."""
    loader = old.loader(seed=3, workers=0)
    for _ in range(epoch):
        list(loader)
    rows, states = [], []
    for row in loader:
        rows.append(stored.plain(row))
        states.append(json.dumps(loader.state_dict()) if len(rows) in steps else None)
    resumed = new.loader(workers=0)
    for step in (step for step in [*steps] if step <= len(rows)):
        resumed.load_state_dict(json.loads(states[step - 1]))
        first = stored.plain(list(itertools.islice(resumed, 1)))
        if first:
            resumed.load_state_dict(json.loads(json.dumps(resumed.state_dict())))
        yield rows[:step], rows[step:], first + (stored.plain(list(resumed)) if first else [])


PIPELINES = {
    "plain": lambda a, b, cache: cache(a),
    "maps": lambda a, b, cache: cache(a.map(stored.same)).map(np.negative).batch(3),
    "filters": lambda a, b, cache: cache(a.filter(not_third)).filter(not_fifth),
    "buffer": lambda a, b, cache: cache(a.shuffle(5).map(stored.same)).batch(2),
    "batches": lambda a, b, cache: cache(a.batch(4)),
    "orders": lambda a, b, cache: cache(a).skip(2).shuffle(4).repeat(2).take(33).map(stored.same),
    "shard": lambda a, b, cache: cache(a).shard(3, 1, remainder="uneven").map(stored.same).batch(2),
    "concat": lambda a, b, cache: cache(a) + cache(b),
    "zip": lambda a, b, cache: cache(a).zip(cache(b).rename("x", "y")).batch(2).skip(1),
    "endless mix": lambda a, b, cache: cache(fl.mix({"a": a, "b": b}, stop="never")).take(60),
    "pack": lambda a, b, cache: cache(a.map(stored.tokens)).pack(4, "x"),
}


@pytest.mark.parametrize(
    ("name", "source"), [*itertools.product(PIPELINES, ["generator", "files"]), ("orders", "parquet")]
)
def test_the_rest_of_the_epoch_is_the_same(name, source, files):
    a = {"generator": stored.generator, "files": lambda: files("a"), "parquet": stored.DATASETS["parquet"]}[source]()
    build = functools.partial(PIPELINES[name], a, files("b"))
    # In its second epoch, a stream's cache is full.
    for old, new, epoch in ((keep, fl.Dataset.cache, 0), (fl.Dataset.cache, keep, 0), (fl.Dataset.cache, keep, 1)):
        results = list(check(build(old), build(new), (1, 7, 19), epoch))
        assert results and all(rest == expected for _, expected, rest in results)


def test_a_generator_that_shuffles_ends_its_epoch_in_that_order_and_then_fills_the_cache():
    plain = fl.GeneratorDataset(shuffling, "x")
    ((_, expected, rest),) = check(plain, cached := plain.cache(), [11], epoch=1)
    assert rest == expected
    assert list(cached) == list(cached)


@pytest.mark.parametrize("stop", ["first", "all"])
@pytest.mark.parametrize("adding", [True, False])
def test_the_last_round_of_a_mix_of_files_loses_and_repeats_no_row(stop, adding, files):
    plain = fl.mix([files("c"), files("d")], stop=stop).map(stored.same)
    old, new = (plain, plain.cache()) if adding else (plain.cache(), plain)
    for before, expected, rest in check(old, new, (100, 700, 780)):
        assert len(before) > 256 or rest[:300] == expected[:300]
        rows = [x for (x,) in before + rest]
        c, d = ([x % 1000 for x in rows if x // 1000 == number] for number in (4, 5))
        assert c == [at % 400 for at in range(len(c))] and d == [at % 500 for at in range(len(d))]
        assert len(c) >= 390 and (stop == "first" or len(d) >= 500)


@pytest.mark.parametrize(("name", "cached"), [("csv", True), ("window", True), ("cached stream", False)])
def test_a_released_state_goes_on_too(name, cached):
    sample = json.loads(stored.CHECKPOINTS.read_text())[name]
    dataset = stored.DATASETS[name]().cache() if cached else stored.generator().map(stored.Noise())
    loader = dataset.loader()
    loader.load_state_dict(sample["state"])
    rows = np.array(stored.plain(list(itertools.islice(loader, stored.AFTER))))
    assert (
        np.array_equal(rows, sample["next"]) if cached else np.array_equal(rows // 100, np.array(sample["next"]) // 100)
    )


def test_another_step_or_order_is_still_refused(files):
    loader = files("a").shuffle(4).loader()
    next(iter(loader))
    for other in (files("a").shuffle(5), files("a").shuffle(4).map(np.negative), files("b").shuffle(4)):
        with pytest.raises(ValueError, match="another pipeline"):
            other.cache().loader().load_state_dict(loader.state_dict())
