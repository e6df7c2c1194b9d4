"""A cache changes no order, and an epoch goes on where it was when one is added or removed."""

import dataclasses
import functools
import gzip
import itertools
import json
import warnings

import numpy as np
import pytest

import feedline as fl
import feedline.testing
from tests.support import cached_files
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
    return cached_files.lay_out(tmp_path_factory.mktemp("rows"))


def epochs(dataset, count=3):
    with dataset.loader(seed=3) as loader:
        return [stored.plain(list(loader)) for _ in range(count)]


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
    "padded shard": lambda a, b, cache: cache(a).map(stored.same).shard(3, 2),
    "mix": lambda a, b, cache: cache(fl.mix([a, b]).map(stored.same)),
    "mix of caches": lambda a, b, cache: fl.mix({"a": cache(a), "b": cache(b)}, stop="all").shuffle(6).repeat(2),
    "shard of a mix": lambda a, b, cache: cache(fl.mix([a, b], stop="all")).map(stored.same).shard(3, 2),
    "endless mix": lambda a, b, cache: cache(fl.mix({"a": a, "b": b}, stop="never")).take(60),
    "pack": lambda a, b, cache: cache(a.map(stored.tokens)).pack(4, "x"),
}


@pytest.mark.parametrize(
    ("name", "source"), [*itertools.product(PIPELINES, ["generator", "files", "shuffled"]), ("orders", "parquet")]
)
def test_the_rest_of_the_epoch_is_the_same(name, source, files):
    a = {
        "generator": stored.generator,
        "files": lambda: files("a"),
        "shuffled": lambda: files("a", shuffle=fl.Shuffle.PARTIAL),
        "parquet": stored.DATASETS["parquet"],
    }[source]()
    if source == "shuffled":
        warnings.filterwarnings("ignore", ".*(after a shuffle|shuffles by itself|results of Filter)")
    build = functools.partial(PIPELINES[name], a, files("b"))
    assert epochs(build(fl.Dataset.cache)) == epochs(build(keep))
    # In its second epoch, a stream's cache is full.
    for old, new, epoch in ((keep, fl.Dataset.cache, 0), (fl.Dataset.cache, keep, 0), (fl.Dataset.cache, keep, 1)):
        results = list(check(build(old), build(new), (1, 7, 19), epoch))
        assert results and all(rest == expected for _, expected, rest in results)


@pytest.mark.parametrize("stop", ["first", "all"])
@pytest.mark.parametrize(
    "steps",
    [
        keep,
        lambda data: data.shuffle(9).repeat(3).batch(4, drop_remainder=True),
        lambda data: data.shard(3, 1, mask_column="real").map(stored.same, "x").padded_batch(2),
        lambda data: fl.mix([data, data.repeat(2), fl.NumpySlicesDataset({"x": range(9)}).repeat()], stop="first"),
        lambda data: data + data,
    ],
)
def test_a_loader_counts_the_epochs_of_a_cached_mix_without_reading(steps, stop, files):
    seen = []
    mixed = fl.mix([files("a"), files("b")], stop=stop).map(lambda x: seen.append(x) or x)
    loader = steps(mixed.cache()).loader(seed=1)
    assert len(loader) and not seen
    lengths = [(len(loader), sum(1 for _ in loader)) for _ in range(6)]
    assert all(told == counted for told, counted in lengths) and len(set(lengths)) > 1


@pytest.mark.parametrize("shuffle", [fl.Shuffle.PARTIAL, fl.Shuffle.FILES])
def test_a_second_cache_over_a_filter_keeps_the_order_too(shuffle, files):
    def build(cache):
        return cache(cache(files("a", shuffle=shuffle)).filter(not_third))

    assert epochs(build(fl.Dataset.cache)) == epochs(build(keep))
    for old, new in ((keep, fl.Dataset.cache), (fl.Dataset.cache, keep)):
        results = list(check(build(old), build(new), (1, 4)))
        assert len(results) == 2 and all(rest == expected for _, expected, rest in results)


def test_a_cached_mix_of_files_conforms_although_its_length_varies(files):
    dataset = fl.mix([files("a"), files("b")]).cache()
    assert len(list(dataset.loader(seed=0))) != len(dataset)
    feedline.testing.check(dataset, seed=0, workers=[])


def test_a_generator_that_shuffles_ends_its_epoch_in_that_order_and_then_fills_the_cache():
    plain = fl.GeneratorDataset(shuffling, "x")
    ((_, expected, rest),) = check(plain, cached := plain.cache(), [11], epoch=1)
    assert rest == expected
    assert list(cached) == list(cached)


@pytest.mark.parametrize("stop", ["first", "all"])
@pytest.mark.parametrize("adding", [True, False])
def test_a_mix_of_files_goes_on_in_its_last_round(stop, adding, files):
    plain = fl.mix([files("c"), files("d")], stop=stop).map(stored.same)
    old, new = (plain, plain.cache()) if adding else (plain.cache(), plain)
    results = list(check(old, new, (100, 700, 780)))
    assert len(results) == 3 and all(rest == expected for _, expected, rest in results)


@pytest.mark.parametrize("shuffle", [fl.Shuffle.PARTIAL, fl.Shuffle.FILES, fl.Shuffle.INFILE])
def test_many_shuffled_files_keep_their_order_and_their_position(shuffle, files):
    plain = files("w", shuffle=shuffle)
    repeated, cached = plain.repeat(2).batch(500), plain.cache().repeat(2).batch(500)
    assert epochs(cached, 2) == epochs(repeated, 2)
    for old, new in ((repeated, cached), (cached, repeated)):
        results = list(check(old, new, (3, 30, 55, 70)))
        assert len(results) == 4 and all(rest == expected for _, expected, rest in results)


@pytest.mark.parametrize("adding", [True, False])
def test_files_that_are_read_side_by_side_go_on_from_any_round(adding, files):
    plain = files("w", shuffle=fl.Shuffle.PARTIAL)
    plain = plain._derive(dataclasses.replace(plain._plan.input, round_rows=300))  # Without the buffer after them.
    old, new = (plain, plain.cache()) if adding else (plain.cache(), plain)
    results = list(check(old.batch(250), new.batch(250), (1, 2, 20, 33, 35, 36, 37, 60, 71)))
    assert len(results) == 9 and all(rest == expected for _, expected, rest in results)


@pytest.mark.parametrize("shuffle", [False, True, *fl.Shuffle])
def test_the_cache_argument_keeps_the_order_too(shuffle, tmp_path):
    for number in range(3):
        (tmp_path / f"{number}.txt.gz").write_bytes(gzip.compress(b"".join(b"%d %d\n" % (number, x) for x in range(9))))
    make = functools.partial(fl.TextFileDataset, tmp_path / "*.gz", shuffle=shuffle, num_shards=2, shard_id=1)
    assert epochs(make(cache=fl.DatasetCache())) == epochs(make())


@pytest.mark.parametrize("name", cached_files.RELEASED)
def test_a_run_that_began_with_the_release_keeps_the_order_that_its_cache_gave(name, files):
    sample, dataset = json.loads(cached_files.STATES.read_text())[name], cached_files.RELEASED[name](files)
    loader, again = dataset.loader(), dataset.loader()
    loader.load_state_dict(sample["state"])
    again.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    assert cached_files.following(loader) == cached_files.following(again) == sample["next"]


@pytest.mark.parametrize("name", ["shuffle", "shard"])
def test_it_keeps_that_order_after_a_change_to_its_maps(name, files):
    sample = json.loads(cached_files.STATES.read_text())[name]
    changed = cached_files.RELEASED[name](files).map(np.negative).loader()
    changed.load_state_dict(sample["state"], strict=False)
    assert cached_files.following(changed) == [np.negative(row).tolist() for row in sample["next"]]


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
