import functools
import itertools
import os
import threading
import warnings

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline import vision
from feedline.testing import assert_same, check
from tests.support.images import encoded, textured, write_image_folder
from tests.support.servers import http_server

pytestmark = pytest.mark.filterwarnings("error::feedline.FeedlineWarning")

AUGMENT = [vision.RandomResizedCrop(16), vision.RandomHorizontalFlip(), vision.Normalize([9, 8, 7], [3, 2, 1])]


@pytest.fixture
def photos(tmp_path):
    return write_image_folder(tmp_path / "photos")


@pytest.fixture(params=["memory", "disk"])
def where(request, tmp_path):
    return {} if request.param == "memory" else {"directory": tmp_path / "cache", "key": "test"}


class Spy:
    def __init__(self, function=lambda x: x * 2):
        self.function, self.seen = function, []

    def __call__(self, x):
        self.seen.append(int(x))
        return self.function(x)


def numbers(count=40, shuffle=True):
    return fl.NumpySlicesDataset({"x": np.arange(count)}, shuffle=shuffle)


def stream(count=40):
    return fl.GeneratorDataset(lambda: ((x,) for x in range(count)), "x")


def epochs(dataset, count=3, **settings):
    with dataset.loader(seed=5, **settings) as loader:
        return [list(loader) for _ in range(count)]


def jitter(x, rng):
    return x + rng.random()


def test_images_are_shuffled_and_augmented_as_without_a_cache(photos, where):
    decoded = fl.ImageFolderDataset(photos).map(vision.Decode(), "image")
    expected = epochs(decoded.map(AUGMENT, "image").batch(4))
    cached = decoded.cache(**where).map(AUGMENT, "image").batch(4)
    assert_same(epochs(cached), expected)
    for path in photos.rglob("*.jpg"):
        path.write_bytes(b"not read again")
    assert_same(epochs(cached), expected)


def test_a_kernel_reads_the_cache_without_a_copy(photos):
    cached = fl.ImageFolderDataset(photos, decode=True).cache()
    assert "from the cache without a copy" in cached.map(AUGMENT, "image").explain()
    assert "without a copy" not in cached.map(np.negative, "image").explain()


@pytest.mark.parametrize(
    "build",
    [
        lambda spy: numbers().map(spy),
        lambda spy: numbers().repeat(2).map(spy),
        lambda spy: numbers().shard(3, 1, mask_column="real").map(spy, "x"),
        lambda spy: numbers().map(spy).batch(6),
        lambda spy: numbers(shuffle=False).map(spy).batch(6).shuffle(),
        lambda spy: numbers().filter(lambda x: x % 3).map(spy),
        lambda spy: numbers().map(spy).filter(lambda x: x % 3),
        lambda spy: (numbers(9) + numbers().skip(0).map(lambda x: x + 100)).map(spy),
        lambda spy: fl.mix([numbers(9), numbers().map(lambda x: x + 100)], stop="all").map(spy),
        lambda spy: numbers().split([30, 10])[0].map(spy),
        lambda spy: fl.NumpySlicesDataset({"x": np.arange(9)}, sampler=fl.RandomSampler(True, 30)).map(spy),
    ],
)
def test_each_row_is_computed_once_and_the_output_is_unchanged(build, where):
    spy = Spy()
    expected = epochs(build(Spy()).random_map(lambda x, rng: x + rng.random(), "x"))
    dataset = build(spy).cache(**where).random_map(lambda x, rng: x + rng.random(), "x")
    assert_same(epochs(dataset, workers=0), expected)
    first_run = len(spy.seen)
    assert_same(epochs(dataset), expected)
    assert len(spy.seen) == first_run > 0


def test_a_filter_whose_input_cannot_be_kept_stays_above_the_shuffle():
    pairs = fl.zip([numbers(8, False).repeat(2), numbers(8, False).rename("x", "y")])
    for plain in (pairs.shuffle().filter(lambda x: x < 6, "x"), numbers().batch(3).shuffle().filter(np.all)):
        with pytest.warns(fl.FeedlineWarning, match="does not keep .*Filter"):
            assert_same(epochs(plain.cache()), epochs(plain))


@pytest.mark.parametrize("stop", ["first", "all"])
def test_a_mix_of_cached_file_streams_keeps_its_order_and_gains_random_access(stop, tmp_path, where):
    for name, values in {"a": range(9), "b": range(100, 130)}.items():
        (tmp_path / f"{name}.jsonl").write_text("".join(f'{{"x": {x}}}\n' for x in values))
    parts = [fl.JsonLinesDataset(tmp_path / f"{name}.jsonl") for name in "ab"]
    plain = fl.mix(parts, stop=stop)
    counted = fl.mix([numbers(9, False), numbers(30, False).map(lambda x: x + 100)], stop=stop)
    for cached in (plain.cache(**where), fl.mix([part.cache(**where) for part in parts], stop=stop)):
        assert len(cached) == len(counted)
        assert epochs(cached) == epochs(plain)
        assert cached[-1] == counted[-1] and len(cached.sample_with(1)) == len(counted)
        assert_same(epochs(cached.shuffle()), epochs(plain.shuffle()))


def test_own_draws_do_not_depend_on_which_rows_were_computed_together():
    def noisy(x):
        return x + np.random.rand()

    def loader():
        return numbers(64).map(noisy).cache().map(noisy).batch(8).loader(seed=0)

    first, second = loader(), loader()
    list(first)
    batches = iter(first)
    next(batches)
    second.load_state_dict(first.state_dict())
    assert_same(list(second), list(batches))
    assert len({x % 1 for (x,) in numbers(64).map(noisy).cache()}) == 64


class Flaky:
    def __init__(self, bad):
        self.bad, self.calls = {bad}, 0

    def __call__(self, x):
        self.calls += 1
        if int(x) in self.bad:
            raise ValueError("the service is busy")
        return x


@pytest.mark.parametrize("on_error", ["skip", "replace"])
class TestPassingFailures:
    @pytest.fixture(autouse=True)
    def quiet(self):
        warnings.filterwarnings("ignore", "(?s).*The sample was")

    @pytest.mark.parametrize("resumed", [False, True])
    def test_they_are_not_frozen_into_the_cache_of_a_stream(self, on_error, resumed, where):
        flaky = Flaky(1)
        loader = stream(6).map(flaky).cache(**where).loader(on_error=on_error)
        if resumed:
            list(itertools.islice(loader, 3))
            loader.load_state_dict(loader.state_dict())
            flaky.bad.clear()
            assert list(loader)[-1] == (5,)
        else:
            with pytest.warns(fl.FeedlineWarning, match="not used until a pass .* has no bad sample"):
                assert (1,) not in list(loader) and len(loader.errors) == 1
        flaky.bad.clear()
        assert list(loader) == [(x,) for x in range(6)]
        flaky.calls = 0
        assert list(loader) == [(x,) for x in range(6)] and not flaky.calls

    def test_they_are_not_frozen_into_a_batch(self, on_error, where):
        flaky = Flaky(4)
        pairs = numbers(9, False).map(flaky).batch(3).skip(1).zip(numbers(2, False).rename("x", "y"))
        loader = pairs.cache(**where).loader(on_error=on_error)
        assert 4 not in np.concatenate([x for x, _ in loader])
        flaky.bad.clear()
        assert_same(list(loader), list(pairs))


def test_own_code_in_a_directory_is_told_to_get_a_key(tmp_path):
    for dataset in (numbers().map(shifted), numbers().filter(shifted)):
        with pytest.warns(fl.FeedlineWarning, match="shifted.* stale rows. Pass a key"):
            dataset.cache(tmp_path)
        dataset.cache(tmp_path, key="v1")
        dataset.cache()
    numbers().map(fl.transforms.TypeCast("int8")).cache(tmp_path).map(shifted)


def test_it_stays_random_access():
    dataset = numbers().map(Spy()).cache()
    assert len(dataset) == 40 and dataset[7] == (14,)
    assert "constant time" in dataset.explain()
    assert [set(part) for part in dataset.split([30, 10])] == [set(p) for p in numbers().map(Spy()).split([30, 10])]


def test_a_position_holds_with_and_without_it():
    loader = numbers().map(Spy()).batch(4).loader(seed=1)
    rows = iter(loader)
    next(rows)
    other = numbers().map(Spy()).cache().batch(4).loader()
    other.load_state_dict(loader.state_dict(), strict=False)
    assert_same(list(other), list(rows))


@pytest.mark.parametrize("source", [numbers, stream])
def test_the_one_rule(source, where):
    dataset = source().map(Spy()).shuffle(8).cache(**where).repeat(2).random_map(jitter).batch(3)
    check(dataset, executor="threads")


def test_a_stream_is_left_alone_once_it_is_kept_whole(where):
    spy = Spy()
    dataset = stream().map(spy).shuffle(8).cache(**where)
    assert len(list(itertools.islice(dataset, 5))) == 5
    spy.seen.clear()
    first, second, _ = epochs(dataset)
    assert spy.seen == list(range(40))
    assert first != second and sorted(first) == sorted(second) == [(2 * x,) for x in range(40)]


@pytest.mark.parametrize("value", [int, str, lambda n: np.full(2, n)])
def test_two_passes_of_a_generator_that_shuffles_are_not_mixed(value, where):
    passes = itertools.count()

    def rows():
        return ((value(n),) for n in np.random.default_rng(next(passes)).permutation(3000).tolist())

    dataset = fl.GeneratorDataset(rows, ["x"]).cache(**where)
    assert len(list(itertools.islice(dataset, 100))) == 100
    filling = [str(x) for (x,) in dataset]
    assert [str(x) for (x,) in dataset] == filling and len(set(filling)) == 3000
    assert next(passes) == 2


@pytest.mark.filterwarnings("error")
def test_a_cache_after_the_shard_of_a_stream_keeps_the_ranks_in_step():
    stream = fl.GeneratorDataset(lambda: ((n,) for n in range(5)), ["x"])
    assert [len(list(stream.shard(2, rank).cache().loader())) for rank in range(2)] == [3, 3]


def test_a_stream_resumes_where_its_cache_is_gone():
    loader = stream().map(Spy()).cache().loader(seed=0)
    list(loader)
    assert len(list(itertools.islice(loader, 13))) == 13
    other = stream().map(Spy()).cache().loader()
    other.load_state_dict(loader.state_dict())
    assert list(other) == [(2 * x,) for x in range(13, 40)]


VALUES = [
    *("text", "", "\udc80", b"\0bytes\0", None, {"a": [1, "b"]}, np.float16(1.5), np.bool_(True), np.str_("x")),
    *(np.zeros((0, 3)), np.arange(6).reshape(2, 3).T, np.arange(3, dtype=">i2"), np.array(["a", "bc"])),
    *(np.arange(20_000.0), Image.fromarray(textured(5, 4))),
]


def test_every_kind_of_value_comes_back_the_same(where):
    dataset = numbers(len(VALUES), shuffle=False).map(lambda x: VALUES[x])
    assert_same(epochs(dataset.cache(**where)), epochs(dataset))


@pytest.mark.parametrize("size", [3, 20_000])
def test_changing_a_row_in_place_does_not_change_the_cache(size):
    def spoil(row):
        row += 1
        return row

    dataset = numbers(5, shuffle=False).map(lambda x: np.full(size, x)).cache().map(spoil)
    for epoch in epochs(dataset):
        assert [int(row[0]) for (row,) in epoch] == [1, 2, 3, 4, 5]


def test_a_bad_sample_is_reported_in_every_epoch(photos):
    (photos / "class1" / "2.jpg").write_bytes(b"damaged")
    loader = fl.ImageFolderDataset(photos, decode=True).cache().loader(on_error="skip")
    for _ in range(2):
        with pytest.warns(fl.FeedlineWarning, match="2.jpg"):
            assert len(list(loader)) == 17


def test_rows_past_the_budget_are_computed_each_time(where):
    spy = Spy(lambda x: np.full(1000, x))
    dataset = numbers().map(spy).cache(memory="100kB", **where)
    with pytest.warns(fl.FeedlineWarning, match="budget of 100,000 bytes"):
        first, second = epochs(dataset, 2)
    assert len(spy.seen) == 40 + 40 - 100_000 // 8024
    assert_same([first, second], epochs(numbers().map(spy), 2))


def test_a_value_that_cannot_be_kept_is_passed_on():
    lock = threading.Lock()
    with pytest.warns(fl.FeedlineWarning, match="cannot be pickled"):
        assert epochs(numbers(2).map(lambda x: lock).cache(), 2) == [[(lock,)] * 2] * 2


def test_worker_processes_fill_one_cache(tmp_path):
    def note(x):
        with open(tmp_path / "calls", "a") as file:
            file.write(".")
        return x

    assert_same(epochs(numbers(200).map(note).cache(), workers=2), epochs(numbers(200)))
    assert (tmp_path / "calls").stat().st_size == 200


def test_caching_after_a_random_operator_warns_and_keeps_one_draw():
    def build():
        with pytest.warns(fl.FeedlineWarning, match="one draw of .*jitter"):
            return numbers(shuffle=False).random_map(jitter).cache()

    assert list(build().loader(seed=1)) == list(build().loader(seed=2)) == epochs(build())[2]


def test_steps_that_cannot_be_kept_are_named():
    with pytest.warns(fl.FeedlineWarning, match=r"does not keep the results of Map\(x: flip\)"):
        dataset = numbers().batch(4).map(np.flip).cache()
    assert_same(epochs(dataset), epochs(numbers().batch(4).map(np.flip)))


def test_caches_and_mixes_go_through_json():
    dataset = fl.mix([numbers().map(fl.transforms.TypeCast("int8"), cache=fl.DatasetCache(1)), numbers().cache()])
    assert_same(epochs(fl.from_json(dataset.to_json())), epochs(dataset))


def test_the_cache_argument_means_the_same(photos):
    spy, cache = Spy(), fl.DatasetCache(session_id=1, size=0)
    epochs(numbers().map(spy, cache=cache))
    assert sorted(spy.seen) == list(range(40))
    assert_same(epochs(fl.ImageFolderDataset(photos, cache=cache)), epochs(fl.ImageFolderDataset(photos)))
    with pytest.raises(TypeError, match="DatasetCache"):
        numbers().map(spy, cache=True)


@pytest.mark.parametrize("arguments", [{"directory": 3}, {"directory": "s3://a/b"}, {"memory": 0}, {"key": 1}])
def test_bad_arguments_are_refused_at_the_call(arguments):
    with pytest.raises((TypeError, ValueError), match=next(iter(arguments))):
        numbers().cache(**arguments)


class TestKey:
    @pytest.fixture
    def name(self, tmp_path):
        """The number of the folder that a dataset's cache uses, in the order of first use."""
        names = []
        warnings.filterwarnings("ignore", "cache.. cannot see all")

        def name(dataset, **arguments):
            before = set(os.listdir(tmp_path / "cache")) if names else set()
            list(dataset.cache(tmp_path / "cache", **arguments))
            names.extend(set(os.listdir(tmp_path / "cache")) - before)
            return len(names)

        return name

    def test_it_follows_the_files_and_the_operators(self, photos, name):
        def build(size=8, **arguments):
            return fl.ImageFolderDataset(photos, decode=True, **arguments).map(vision.Resize(size), "image")

        assert name(build()) == name(build(shuffle=False)) == name(build(num_shards=2, shard_id=1)) == 1
        assert name(build(9)) == 2
        os.utime(photos / "class0" / "0.jpg", (1, 1))
        assert name(build()) == 3
        (photos / "class0" / "new.jpg").write_bytes(encoded(textured(9, 9)))
        assert name(build()) == 4

    def test_it_follows_arrays(self, name):
        assert [name(fl.NumpySlicesDataset(np.arange(99) * k)) for k in (1, 1, 2)] == [1, 1, 2]

    def test_it_follows_code_and_what_that_captures(self, name):
        def times(factor):
            return lambda x: np.multiply(x, factor)

        functions = [times(2), times(2), times(3), lambda x: x + 1, lambda x: x + 2, lambda x: x - 2]
        functions += [functools.partial(np.add, 1), functools.partial(np.add, 2), Times(2), Times(2), Times(3)]
        assert [name(numbers().map(f)) for f in functions] == [1, 1, 2, 3, 4, 5, 6, 7, 8, 8, 9]

    def test_it_follows_globals_and_helpers(self, name, monkeypatch):
        assert name(numbers().map(lambda x: shifted(x))) == 1
        monkeypatch.setitem(globals(), "SHIFT", 2)
        assert name(numbers().map(lambda x: shifted(x))) == 2

    @pytest.mark.parametrize(
        "build",
        [
            stream,
            lambda: fl.GeneratorDataset([1, 2], "x"),
            lambda: numbers().map(lambda x, rng=np.random.default_rng(): x),  # noqa: B008
            lambda: numbers().map(lambda x: x if x >= 0 else np.load("table.npy")),
        ],
    )
    def test_it_asks_for_one_where_it_cannot_see(self, build, name, tmp_path):
        with pytest.raises(ValueError, match="Pass a key"):
            build().cache(tmp_path / "cache")
        assert [name(build(), key=key) for key in ("a", "a", "b")] == [1, 1, 2]

    def test_one_key_still_tells_plain_arguments_apart(self, name):
        assert [name(stream(count), key="k") for count in (3, 3, 4)] == [1, 1, 2]

    @pytest.mark.parametrize("pattern", ["rows.csv", "*.csv"])
    def test_it_follows_table_files(self, name, tmp_path, pattern):
        numbers = []
        for text, time in [("a\n1\n", 1), ("a\n1\n", 1), ("a\n2\n", 2)]:
            (tmp_path / "rows.csv").write_text(text)
            os.utime(tmp_path / "rows.csv", (time, time))
            numbers.append(name(fl.CSVDataset(tmp_path / pattern)))
        assert numbers == [1, 1, 2]

    def test_it_follows_remote_files(self, name):
        numbers = []
        with http_server() as server:
            for content in (b"one\n", b"one\n", b"two\n"):
                server.files["rows.txt"] = content
                numbers.append(name(fl.TextFileDataset(f"{server.url}/rows.txt")))
        assert numbers == [1, 1, 2]

    @pytest.mark.parametrize(
        ("kind", "read"),
        [("mindrecord", fl.MindDataset), ("parquet", fl.ParquetDataset), ("tfrecord", fl.TFRecordDataset)],
    )
    def test_it_follows_record_files(self, name, tmp_path, kind, read):
        numbers().save(tmp_path / f"rows.{kind}", file_type=kind)
        assert name(read(tmp_path / f"*.{kind}")) == name(read(tmp_path / f"*.{kind}")) == 1
        os.utime(tmp_path / f"rows.{kind}", (1, 1))
        assert name(read(tmp_path / f"*.{kind}")) == 2


SHIFT = 1


def shifted(x):
    return x + SHIFT


class Times:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, x):
        return x * self.factor
