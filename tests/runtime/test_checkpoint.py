import copy
import functools
import itertools
import json
import operator
import pickle
import shutil

import numpy as np
import pytest

import feedline as fl
from feedline.runtime.stats.clock import Timed
from feedline.runtime.stream.cursor import Cursor
from feedline.testing import assert_same
from tests.support import stored_pipelines as stored
from tests.support.images import write_image_folder

SAMPLES = json.loads(stored.CHECKPOINTS.read_text())


def numbers(count=24):
    return fl.NumpySlicesDataset({"x": np.arange(count)})


def state_after(dataset, steps, **settings):
    loader = dataset.loader(seed=3, **settings)
    rows = iter(loader)
    for _ in range(steps):
        next(rows)
    return json.loads(json.dumps(loader.state_dict())), list(rows)


def loaded(dataset, state, strict=True, **settings):
    loader = dataset.loader(**settings)
    loader.load_state_dict(state, strict)
    return loader


@pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")
def skip_if_this_numpy_cannot_load(name):
    if name == "index, mixed" and not hasattr(np.negative, "__qualname__"):
        pytest.skip("the sample names a ufunc beneath a mix, and this NumPy gives ufuncs no name")


class TestStoredStates:
    @pytest.mark.parametrize("name", stored.LOADERS)
    def test_format_1_goes_on_with_the_same_rows(self, name):
        skip_if_this_numpy_cannot_load(name)
        loader = stored.LOADERS[name]()
        loader.load_state_dict(SAMPLES[name]["state"])
        assert stored.plain(list(itertools.islice(loader, stored.AFTER))) == SAMPLES[name]["next"]

    def test_every_kind_of_cursor_has_a_sample(self, monkeypatch):
        def kinds(base):
            return {kind for child in base.__subclasses__() for kind in (child, *kinds(child))}

        stored.LOADERS["torch, iterable"]()
        unseen = {kind for kind in kinds(Cursor) if "next" in vars(kind) and kind.__module__.startswith("feedline.")}
        unseen.remove(Timed)  # It has no state of its own.
        for kind in list(unseen):
            monkeypatch.setattr(kind, "next", lambda *call, k=kind, real=kind.next: unseen.discard(k) or real(*call))
        for make in stored.LOADERS.values():
            next(iter(make()))
        assert not unseen, "add a pipeline to tests/support/stored_pipelines.py, and run that file"


def test_a_state_from_inside_the_loop_goes_on_and_one_from_after_it_starts_the_next_epoch():
    loader = numbers().batch(8).loader(seed=3)
    for _ in loader:
        inside = loader.state_dict()
    after, second = loader.state_dict(), list(loader)
    resumed = loaded(numbers().batch(8), inside)
    assert list(resumed) == []
    assert_same(list(resumed), second)
    assert_same(list(loaded(numbers().batch(8), after)), second)


def test_set_epoch_keeps_a_position_in_that_epoch_only():
    state, rest = state_after(numbers(), 5)
    for epoch, count in [(0, len(rest)), (1, 24)]:
        loader = loaded(numbers(), state)
        loader.set_epoch(epoch)
        assert len(list(loader)) == count


@pytest.mark.parametrize("on_error", ["raise", "skip", "replace"])
def test_the_batch_size_may_change(on_error):
    state, rest = state_after(numbers().batch(4), 2, on_error=on_error)
    batches = list(loaded(numbers().batch(5), state, on_error=on_error))
    assert [len(x) for (x,) in batches] == [5, 5, 5, 1]
    assert_same(np.concatenate(batches, axis=1), np.concatenate(rest, axis=1))


def test_a_position_that_depends_on_the_batch_size_is_refused():
    state, _ = state_after(numbers().filter(bool).batch(4), 2, on_error="replace")
    with pytest.raises(ValueError, match=r"Filter\(bool\) needs the batch size"):
        loaded(numbers().filter(bool).batch(5), state)
    state, _ = state_after(numbers().batch(4).shuffle(), 2)
    with pytest.raises(ValueError, match=r"saved: Batch\(4\)"):
        loaded(numbers().batch(5).shuffle(), state)


def test_moved_data_is_the_same_and_changed_data_is_not(tmp_path):
    state, rest = state_after(fl.ImageFolderDataset(write_image_folder(tmp_path / "old")), 4)
    moved = shutil.move(tmp_path / "old", tmp_path / "new")
    assert_same(list(loaded(fl.ImageFolderDataset(moved), state)), rest)
    (moved / "class0" / "0.jpg").write_bytes(b"other")
    with pytest.raises(ValueError, match=r"other data:\n  saved: ImageFolder"):
        loaded(fl.ImageFolderDataset(moved), state)


def test_without_strict_a_position_is_kept_where_it_has_a_meaning():
    state, rest = state_after(numbers(), 5)
    with pytest.raises(ValueError, match=rf"now:   Map\(x: {getattr(np.negative, '__qualname__', 'ufunc')}\)"):
        loaded(numbers().map(np.negative), state)
    assert list(loaded(numbers().map(np.negative), state, strict=False)) == [(-x,) for (x,) in rest]
    with pytest.raises(ValueError, match="another pipeline"):
        loaded(stored.generator(), state)
    with pytest.warns(fl.FeedlineWarning, match="starts again"):
        assert len(list(loaded(stored.generator(), state, strict=False))) == 40


def test_without_strict_a_grown_dataset_keeps_its_position_only_in_stored_order():
    def rows(count, shuffle):
        return fl.NumpySlicesDataset(np.arange(count), shuffle=shuffle)

    state, _ = state_after(rows(8, False), 5)
    assert list(loaded(rows(9, False), state, strict=False)) == [(5,), (6,), (7,), (8,)]
    with pytest.warns(fl.FeedlineWarning, match="starts again"):
        assert len(list(loaded(rows(3, False), state, strict=False))) == 3
    state, _ = state_after(rows(8, True), 5)
    with pytest.warns(fl.FeedlineWarning, match="starts again"):
        assert len(list(loaded(rows(9, True), state, strict=False))) == 9


def test_a_late_resume_reads_only_what_is_left():
    class Counting(fl.Source):
        columns, reads = ("x",), 0

        def __len__(self):
            return 10**12

        def read(self, indices):
            self.reads += len(indices)
            return [indices]

    dataset = fl.from_source(source := Counting(), shuffle=True).batch(10)
    loader = dataset.loader()
    next(iter(loader))
    state, source.reads = loader.state_dict(), 0
    state["position"]["input"]["position"] = 10**12 - 30
    assert [len(x) for (x,) in loaded(dataset, state)] == [10, 10, 10]
    assert source.reads == 30


@pytest.mark.parametrize("field", ["version", "seed", "epoch", "position", "shape", "plan", "batch_size", "ranks"])
@pytest.mark.parametrize("value", [..., -1, 0.5, {"other": 1}])
def test_a_damaged_state_is_named_as_such(field, value):
    state, _ = state_after(numbers().batch(2), 2)
    state[field] = value
    with pytest.raises(ValueError, match=f"'{field}' is missing or damaged"):
        list(loaded(numbers().batch(2), {name: item for name, item in state.items() if item is not ...}))


def test_other_objects_and_newer_formats_are_refused():
    state, _ = state_after(numbers(), 2)
    with pytest.raises(TypeError, match="state_dict"):
        loaded(numbers(), json.dumps(state))
    with pytest.raises(ValueError, match="needs a newer feedline"):
        loaded(numbers(), {**state, "version": 2})


def test_pickling_a_loader_points_to_its_state():
    with pytest.raises(TypeError, match="state_dict"):
        pickle.dumps(numbers().loader())


def test_a_state_is_not_changed_by_loading_or_by_going_on():
    state, _ = state_after(stored.DATASETS["buckets"](), 2)
    before = copy.deepcopy(state)
    list(loaded(stored.DATASETS["buckets"](), state))
    assert state == before


def _numbers_in(value, path=()):
    if isinstance(value, dict):
        return [found for key, item in value.items() for found in _numbers_in(item, (*path, key))]
    return [path] if type(value) is int else []


@pytest.mark.parametrize("name", stored.LOADERS)
def test_a_position_with_a_missing_or_negative_number_is_refused_when_it_is_loaded(name):
    skip_if_this_numpy_cannot_load(name)
    paths = _numbers_in(SAMPLES[name]["state"]["position"]) + [(key,) for key in SAMPLES[name]["state"]["position"]]
    loader = stored.LOADERS[name]()
    for path, damage in itertools.product(paths, (-1, "3", ...)):
        state = json.loads(json.dumps(SAMPLES[name]["state"]))
        holder = functools.reduce(operator.getitem, path[:-1], state["position"])
        if "carry" in path:
            continue  # Only a pipe's own routine knows what it carries.
        if damage is ... and (path[-1] in ("mix", "share") or "mix" in path[:-2]):
            continue  # A state may lack these, and the count of an input that has given nothing.
        holder[path[-1]] = damage
        if damage is ...:
            del holder[path[-1]]
        with pytest.raises(ValueError, match="'position' is missing or damaged"):
            loader.load_state_dict(state)


@pytest.mark.parametrize(
    ("name", "key"),
    [("index", "position"), ("concat", "part"), ("csv", "part"), ("window", "given"), ("batch_by_size", "given")],
)
def test_a_position_past_the_end_is_refused_when_it_is_loaded(name, key):
    state = json.loads(json.dumps(SAMPLES[name]["state"]))
    assert key in state["position"]
    state["position"][key] = 10**12
    with pytest.raises(ValueError, match="no pass over .* comes to that place"):
        stored.LOADERS[name]().load_state_dict(state)


def test_a_position_past_the_end_of_smaller_data_starts_the_epoch_again():
    state, _ = state_after(fl.NumpySlicesDataset(np.arange(40)), 30)
    loader = fl.NumpySlicesDataset(np.arange(10)).loader()
    with pytest.warns(fl.FeedlineWarning, match="means other rows"):
        loader.load_state_dict(state, strict=False)
    assert len(list(loader)) == 10


@pytest.mark.parametrize("join", [operator.add, lambda *parts: fl.mix(parts)])
def test_pruning_the_columns_of_joined_streams_leaves_the_state_as_it_is(join, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"x": 1, "y": 2}\n' * 5)
    rows = fl.GeneratorDataset(lambda: ((n, n) for n in range(5)), ["x", "y"])
    dataset = join(rows, fl.JsonLinesDataset(tmp_path / "a.jsonl")).project("x")
    loaders = [dataset.loader(seed=0, on_error="replace", optimize=optimize) for optimize in (True, False)]
    first, second = ([loader.state_dict() for _ in loader] for loader in loaders)
    assert first == second
