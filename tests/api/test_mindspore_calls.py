"""Calls that MindSpore runs in its own way. Unless they are random, the expected values are those of 2.10."""

import io
import itertools
import json
import os
import random
import threading
import wave

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline import config, transforms, vision
from feedline.testing import check


def numbers(count=10, **options):
    return fl.NumpySlicesDataset({"x": np.arange(count)}, **options)


def rows(dataset):
    return [row[0].tolist() for row in dataset]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP"])
@pytest.mark.parametrize("hold", [lambda data: np.frombuffer(data, np.int8), np.array, lambda data: np.array([data])])
def test_a_file_may_be_int8_or_a_numpy_string(kind, hold):
    pixels = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
    pixels[0] = 0  # A BMP then ends in NULs.
    Image.fromarray(pixels).save(file := io.BytesIO(), kind)
    expected, value = np.asarray(Image.open(file)).tolist(), hold(file.getvalue())
    assert vision.Decode()(value).tolist() == expected
    assert rows(fl.GeneratorDataset([(np.atleast_1d(value),)], "x").map(vision.Decode()).batch(1)) == [[expected]]


@pytest.mark.parametrize("hold", [lambda data: np.frombuffer(data, np.int8), lambda data: np.array([data])])
def test_so_may_a_sound(hold):
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(np.array([16384, -8192, 0], "<i2").tobytes())
    decode = fl.audio.Decode()
    np.testing.assert_equal(decode(hold(file.getvalue())), decode(file.getvalue()))


def refilling():
    buffer = np.zeros(1, int)
    for buffer[0] in range(3):
        yield buffer


@pytest.mark.parametrize("make", [refilling, lambda: zip(np.arange(3)[:, None]), lambda: map(np.atleast_1d, range(3))])
def test_a_generator_object_serves_every_pass(make):
    data = fl.GeneratorDataset(make(), "x").map(lambda x: np.add(x, 1, out=x))
    assert (data.output_shapes(), data.get_dataset_size()) == ([[1]], 3)
    assert rows(data) == rows(data) == [[1], [2], [3]]


def test_a_generator_object_that_failed_gives_no_short_epoch():
    data = fl.GeneratorDataset((6 // n for n in (1, 0, 2)), "x")
    for message in ("by zero", "it has raised an error"):
        with pytest.raises(fl.DataError, match=message):
            rows(data)


def test_shuffle_warns_on_an_iterable_and_shuffles_a_zip():
    with pytest.warns(fl.FeedlineWarning, match=r"\.shuffle\(buffer_size\)"):
        assert rows(fl.GeneratorDataset(lambda: range(9), "x", shuffle=True)) == list(range(9))
    found = rows(fl.GeneratorDataset(zip(range(50)), "x", shuffle=True))
    assert found != sorted(found) == list(range(50))


class Indices:
    def __init__(self, length):
        self.length, self.ends = length, 0

    def __len__(self):
        return self.length

    def __iter__(self):
        yield from range(10)
        self.ends += 1


def test_a_plain_sampler_is_cut_to_num_samples_and_overrules_shuffle():
    assert rows(numbers(sampler=[5, 3, 1, 0], num_samples=2)) == [5, 3]
    assert rows(numbers(sampler=Indices(10), num_samples=2)) == [0, 1]
    assert rows(numbers(sampler=itertools.cycle([4, 2]), num_samples=3)) == [4, 2, 4]
    with pytest.warns(fl.FeedlineWarning, match="overrules shuffle"):
        assert rows(numbers(sampler=[1, 2, 3], shuffle=True)) == [1, 2, 3]


@pytest.mark.parametrize("kind", [Indices, type("Own", (Indices, fl.Sampler), {})])
def test_a_sampler_is_stopped_at_its_length_and_an_honest_one_runs_to_its_end(kind):
    data = numbers(sampler=kind(4))
    with pytest.warns(fl.FeedlineWarning, match="after the 4 items"):
        assert (data.get_dataset_size(), rows(data)) == (4, [0, 1, 2, 3])
    assert (len(rows(numbers(sampler=(honest := kind(10))))), honest.ends) == (10, 1)


def test_a_second_child_is_refused():
    sampler = fl.SequentialSampler()
    sampler.add_child(fl.SequentialSampler(0, 3))
    with pytest.raises(RuntimeError, match="has a child already"):
        sampler.add_child(fl.SequentialSampler(7, 2))


def test_pk_sampler_takes_the_coarse_classes_of_cifar_100(tmp_path):
    records = np.zeros((30, 3074), np.uint8)
    records[:, 0], records[:, 1] = np.arange(30) % 3, np.arange(30) % 5
    records.tofile(tmp_path / "test.bin")
    data = fl.Cifar100Dataset(tmp_path, "test", sampler=fl.PKSampler(2))
    assert rows(data.project("coarse_label")) == [0, 0, 1, 1, 2, 2]


FILES = [list(range(start, start + size)) for start, size in ((0, 9), (100, 1), (200, 14), (300, 8))]


@pytest.fixture
def mindrecords(tmp_path):
    config.set_seed(0)
    return [fl.NumpySlicesDataset({"x": x}, shuffle=False).save(tmp_path / f"{x[0]}.mr")[0] for x in FILES]


@pytest.mark.parametrize("mode", [fl.Shuffle.FILES, fl.Shuffle.INFILE])
def test_mindrecord_shuffles_by_files(mindrecords, mode):
    data = fl.MindDataset(mindrecords, shuffle=mode)
    orders = np.reshape(rows(data.repeat(2)), (2, -1)).tolist()
    assert orders[0] != orders[1]
    for order in orders:
        runs = [list(run) for _, run in itertools.groupby(order, lambda x: x // 100)]
        assert (sorted(runs) if mode is fl.Shuffle.FILES else list(map(sorted, runs))) == FILES
    assert rows(fl.MindDataset(mindrecords, sampler=fl.RandomSampler(shuffle=mode))) == orders[0]
    assert rows(fl.MindDataset(mindrecords, sampler=fl.DistributedSampler(2, 1, mode))) == orders[0][1::2]
    assert rows(fl.MindDataset(mindrecords, shuffle=mode, padded_sample={"x": -1}, num_padded=1)) == [*orders[0], -1]
    check(data.batch(5))


def test_a_run_from_when_files_meant_a_full_shuffle_goes_on_in_its_order(mindrecords):
    earlier = fl.MindDataset(mindrecords, shuffle=True).loader()
    next(rest := iter(earlier))
    loader = fl.MindDataset(mindrecords, shuffle=fl.Shuffle.FILES).loader()
    with pytest.warns(fl.FeedlineWarning, match="shuffled across files"):
        loader.load_state_dict(earlier.state_dict())
    assert rows(loader) == rows(rest)


def test_a_schema_orders_the_columns_unless_they_are_keys(tmp_path):
    data = fl.NumpySlicesDataset({"t": np.int64([[1], [2]]), "l": np.int64([[8], [9]])}, shuffle=False)
    (path,) = data.save(tmp_path / "a.tfrecord", file_type="tfrecord")
    added, keyed = fl.Schema(), fl.Schema()
    types = {"t": "int64", "l": "int32"}
    for name, kind in types.items():
        added.add_column(name, kind, [1])
    keyed.parse_columns({name: {"type": kind, "shape": [1]} for name, kind in types.items()})
    in_order, by_name = (fl.TFRecordDataset(path, schema, shuffle=False) for schema in (added, keyed))
    assert rows(in_order) == rows(fl.from_json(in_order.to_json())) == [[1], [2]]
    assert rows(by_name) == rows(fl.from_json(by_name.to_json())) == [[8], [9]]
    # Release 0.1.0 sorted them in both cases, and its checkpoints and caches must still mean the same.
    earlier, loader = by_name.loader(), in_order.loader()
    earlier.skip(1)
    loader.load_state_dict(earlier.state_dict())
    assert rows(loader) == [[2]]
    assert [rows(each.cache(directory=tmp_path / "cache")) for each in (by_name, in_order)] == [[[8], [9]], [[1], [2]]]


def test_build_vocab_counts_all_rows():
    data = fl.NumpySlicesDataset({"text": ["b", "a", "c", "b"]}, shuffle=False)
    data.set_init_step(1)
    assert data.build_vocab(["text"], (1, 9), 2, ["<pad>"], True).vocab() == {"<pad>": 0, "b": 1, "a": 2}


def test_serialize_gives_a_dict_and_a_file(tmp_path):
    data, path = numbers(4, shuffle=False).batch(2), tmp_path / "plan.json"
    plan = fl.serialize(data, path)
    assert plan == json.loads(path.read_text()) == json.loads(data.to_json())
    assert rows(fl.deserialize(plan)) == rows(fl.deserialize(json_filepath=path)) == [[0, 1], [2, 3]]
    with pytest.raises(ValueError, match="serialized by MindSpore"):
        fl.deserialize({"op_type": "TextFileDataset", "children": []})


@pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")
def test_the_error_samples_mode_is_the_default_of_loops_and_loaders():
    def halves(count):
        return numbers(count, shuffle=False).map(lambda x: int(x) // (int(x) % 2))

    config.set_error_samples_mode(config.ErrorSamplesMode.SKIP)
    assert rows(halves(300)) == list(range(1, 300, 2)) and rows(halves(6).loader()) == [1, 3, 5]
    with pytest.raises(fl.DataError):
        rows(halves(6).loader(on_error="raise"))
    config.set_error_samples_mode(config.ErrorSamplesMode.REPLACE)
    assert [x % 2 for x in rows(halves(6))] == [1] * 6


def test_debug_mode_runs_here_shows_each_step_and_changes_no_draw(capsys):
    seen = []

    class Note(fl.debug.DebugHook):
        def compute(self, *args):
            seen.append((self.prev_op_name, self.is_first_op, args[0][0].shape, os.getpid(), threading.get_ident()))

    def noise(image):
        return image + random.random()

    def make():
        images = fl.NumpySlicesDataset({"x": np.arange(96, dtype=np.uint8).reshape(2, 4, 4, 3)})
        return images.map([vision.RandomCrop(2), transforms.TypeCast("float64"), noise, noise], None, None, 2)

    expected = rows(make().loader(seed=0))
    config.set_debug_mode(True, [Note()])
    assert rows(make()) == expected and len(seen) == 10
    assert {note[:3] for note in seen if note[0] == "RandomCrop"} == {
        ("RandomCrop", True, (4, 4, 3)),
        ("RandomCrop", False, (2, 2, 3)),
    }
    assert {note[3:] for note in seen} == {(os.getpid(), threading.get_ident())}
    config.set_debug_mode(True)
    rows(make())
    assert "Output of TypeCast:\n  column 0: float64 of shape (2, 2, 3)" in capsys.readouterr().out


@pytest.mark.parametrize("size", [2, 5])
def test_an_iterable_whose_length_is_wrong_gives_all_its_rows_and_a_warning(size):
    class Three:
        def __iter__(self):
            return iter(np.arange(3))

        def __len__(self):
            return size

    with pytest.warns(fl.FeedlineWarning, match=f"Three gave 3 rows, but its __len__ is {size}"):
        assert rows(fl.GeneratorDataset(Three(), "x")) == [0, 1, 2]
