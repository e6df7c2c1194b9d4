"""A position that no pass could have saved is refused: when it is loaded if that can tell, or else at the first row."""

import functools
import itertools
import json
import operator
import warnings

import numpy as np
import pytest

import feedline as fl
from feedline.datapipes.iter import IterableWrapper, SampleMultiplexer
from feedline.torch import DataLoader
from tests.support import stored_pipelines as stored

pytestmark = pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")

FAR = 10**12
LOADERS = stored.LOADERS | {
    "enumerate": lambda: DataLoader(IterableWrapper(range(200)).enumerate(), None),
    "sampled pipes": lambda: DataLoader(SampleMultiplexer({IterableWrapper(range(n)): 1 for n in (90, 99)}), None),
    "random_split": lambda: DataLoader(IterableWrapper(range(200)).random_split({0: 9, 1: 1}, 0, 200, 0), None),
}
# Endless plans come to these, and a virtual shard of files may have read another's before its own.
WITHIN_REACH = {"index, mixed": "position", "mix by name": "position", "repeat": "lap"}
WITHIN_REACH["virtual shards of ranges"] = "given"


def numbers_in(value, path=()):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return [found for key, item in items for found in numbers_in(item, (*path, key))]
    return [path] if type(value) in (int, float) else []


def saved(loader, steps=5):
    rows = iter(loader)
    list(itertools.islice(rows, steps))
    return json.dumps(loader.state_dict()), rows


def changed(text, path, value):
    state = json.loads(text)
    functools.reduce(operator.getitem, path[:-1], state["position"])[path[-1]] = value
    return state


@pytest.mark.parametrize("name", LOADERS)
def test_no_number_can_be_damaged_so_that_other_rows_come_in_silence(name):
    text, rows = saved(LOADERS[name](), 5 if name in stored.LOADERS else 100)
    expected, loader = stored.plain(list(itertools.islice(rows, 12))), LOADERS[name]()
    for path, value in itertools.product(numbers_in(json.loads(text)["position"]), (-1, FAR)):
        own_offset = path[-2:] == ("block", 0) and ("parts" in name or "user code" in name)
        if (value == FAR and WITHIN_REACH.get(name) == path[-1]) or (value < 0 and own_offset):
            continue
        with warnings.catch_warnings(record=True) as told:
            warnings.simplefilter("always")
            try:
                loader.load_state_dict(changed(text, path, value))
                assert value > 0, path
                rows = stored.plain(list(itertools.islice(loader, 12)))
            except ValueError as error:
                assert any(word in str(error) for word in ("damaged", "checkpoint")), (path, error)
            else:
                assert rows == expected or told, path


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("text", ("block", 0, 0), 1),
        ("text", ("block", 0, 0), 5000),
        ("text", ("block", 0), 7),
        ("csv", ("block", 0), [0, 1]),
        ("csv", ("block", 1), 9),
        ("tfrecord", ("block", 0, 0), 1),
        ("tar", ("block", 0), [0, 0, 2]),
        ("parquet", ("block", 0), 500),
        ("sql", ("block", 1), 1),
        ("parts of one rank", ("input", "share"), 2),
        ("skip and take", ("position",), 9),
        ("split", ("position",), 11),
        ("window", ("round",), 2),
        ("buckets", ("starts", 0), 1),
        ("cached stream", ("row",), 6),
        ("index, batched and sharded", ("batch",), 31),
        ("mix", ("position",), 6),
        ("mix", ("inputs", 0, "lap"), 9),
        ("mix", ("mix", "course", 0, "schedule", 0, "weights", 0), 2.0),
        ("mix by tokens", ("input", "inputs", 0, "input", "items"), 3),
        ("virtual shards of an index", ("shards", "1", "given"), 14),
        ("pipe, mux", ("replay",), FAR),
        ("pipe, mux", ("input", "carry"), 3),
        ("torch, iterable", ("turn",), 1),
        ("torch, iterable", ("readers",), []),
        ("torch, iterable", ("readers", 0, "items"), 2),
    ],
)
def test_what_the_state_or_one_block_gives_away_is_refused_when_it_is_loaded(name, path, value):
    text, _ = saved(LOADERS[name]())
    with pytest.raises(ValueError, match="no pass over .* comes to that place"):
        LOADERS[name]().load_state_dict(changed(text, path, value))


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("text", ("block", 2), 500),
        ("json lines, compressed", ("block", 0, 0), 3),
        ("json lines, side by side", ("input", "given"), 50),
        ("json lines, side by side", ("input", "round"), 3),
        ("tar", ("block", 0, 0), 7),
        ("virtual shards of an index", ("shards", "1", "input", "position"), 14),
        ("pipe, parsed file", ("replay",), 500),
        ("flat_map", ("input", "position"), 40),
        ("pack", ("input", "position"), 40),
        ("best fit", ("input", "position"), 40),
        ("batch_by_size", ("input", "position"), 40),
        ("buckets", ("input", "position"), 40),
    ],
)
def test_the_rest_is_an_error_before_any_row(name, path, value):
    text, _ = saved(LOADERS[name]())
    loader = LOADERS[name]()
    loader.load_state_dict(changed(text, path, value))
    with pytest.raises(ValueError, match="loaded"):
        next(iter(loader))


def test_an_offset_inside_an_item_of_a_json_array_is_refused(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"x": n} for n in range(9)]))
    text, rest = saved(loader := fl.JsonDataset(tmp_path / "a.json").loader())
    rest = list(rest)
    with pytest.raises(ValueError, match="no pass over .* comes to that place"):
        loader.load_state_dict(changed(text, ("block", 0, 0), 3))
    loader.load_state_dict(json.loads(text))
    assert list(loader) == rest == [(5,), (6,), (7,), (8,)]


@pytest.mark.parametrize("on_error", ["skip", "replace"])
def test_a_wrong_byte_offset_is_never_skipped_as_a_bad_record(on_error):
    text, _ = saved(stored.DATASETS["tar"]().loader(on_error=on_error))
    state = json.loads(text)
    position = state["position"].get("input", state["position"])
    position["block"][0] = [7, 7]
    loader = stored.DATASETS["tar"]().loader(on_error=on_error)
    loader.load_state_dict(state)
    with pytest.raises(fl.DataError, match="rows.tar.gz.* no record starts at byte 7"):
        next(iter(loader))


def test_without_strict_it_warns_and_goes_on_from_the_nearest_place():
    def packed():
        return fl.NumpySlicesDataset({"x": np.arange(12).reshape(4, 3)}, shuffle=False).pack(2, "x").loader()

    text, _ = saved(packed(), 1)
    loader = packed()
    loader.load_state_dict(changed(text, ("offset",), 3))
    with pytest.raises(ValueError, match="Pack.* strict=False"):
        next(iter(loader))
    loader.load_state_dict(changed(text, ("offset",), 3), strict=False)
    with pytest.warns(fl.FeedlineWarning, match="nearest place"):
        assert next(iter(loader))[0].tolist() == [3, 4]


@pytest.mark.parametrize(("key", "value"), [("begun", -1), ("begun", "0"), ("samplers", 3), ("passes", [0.5])])
def test_what_a_dataloader_keeps_of_its_epochs_is_checked_too(key, value):
    state = json.loads(saved(loader := LOADERS["torch, map-style"]())[0])
    state["torch"][key] = value
    with pytest.raises(ValueError, match="'torch' is missing or damaged"):
        loader.load_state_dict(state)
