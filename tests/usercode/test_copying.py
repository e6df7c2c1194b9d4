"""Rows share no memory with buffers, sources, caches or each other."""

import collections
import dataclasses
import itertools

import numpy as np
import pytest
import torch
from PIL import Image

import feedline as fl
import feedline.datapipes as dp
from feedline.torch import DataLoader
from feedline.usercode.copying import owned, snapshot
from tests.support.torch_datasets import Rows, Stream

pytestmark = pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")

Pair = collections.namedtuple("Pair", "x y")


@dataclasses.dataclass(frozen=True)
class Record:
    x: object


def refilling(kind, start):
    """A function that gives `[index, index]`, from `start` on in memory that it uses again."""
    ring, array = np.zeros((2, 2)), np.zeros(2)
    tensor = torch.zeros(2, dtype=torch.float64) if kind in ("tensor", "detached") else None
    buffers = {
        "array": lambda index: array,
        "view": lambda index: array[:],
        "ring": lambda index: ring[index % 2],
        "tensor": lambda index: tensor,
        "detached": lambda index: tensor.detach(),
        "from_numpy": lambda index: torch.from_numpy(array),
    }

    def fill(index):
        index = int(index)
        buffer = buffers[kind](index)
        out = buffer if index >= start else buffer * 0
        out[:] = index
        return out

    return fill


def firsts(batches):
    return [int(row[0]) for batch in batches for row in batch]


def nested(fill):
    return lambda index: ({"x": fill(index)}, index)


def counting():
    return dp.iter.IterableWrapper(range(64))


READERS = {
    "indexed": lambda fill: (x for (x,) in fl.GeneratorDataset(Rows(fill, 64), "x", shuffle=False).batch(16)),
    "generator": lambda fill: (x for (x,) in fl.GeneratorDataset(lambda: map(fill, range(64)), "x").batch(16)),
    "map": lambda fill: (x for (x,) in fl.NumpySlicesDataset(np.arange(64), shuffle=False).map(fill).batch(16)),
    "pipe": lambda fill: dp.iter.IterableWrapper(range(64)).map(fill).batch(16),
    "map pipe": lambda fill: dp.map.SequenceWrapper(range(64)).map(fill).to_iter_datapipe().batch(16),
    "flatmap": lambda fill: counting().flatmap(lambda index: [fill(index)]).batch(16),
    "map_batches": lambda fill: counting().map_batches(lambda batch: map(fill, batch), 4).batch(16),
    "threadpool_map": lambda fill: counting().threadpool_map(fill, max_workers=1).batch(16),
    "merge_fn": lambda fill: counting().zip_with_iter(counting(), int, merge_fn=lambda a, _: fill(a)).batch(16),
    "batched map pipe": lambda fill: dp.map.SequenceWrapper(range(64)).map(fill).batch(16).to_iter_datapipe(),
    "key_value_fn": lambda fill: counting().to_map_datapipe(lambda n: (n, fill(n))).to_iter_datapipe().batch(16),
    "map-style": lambda fill: (row["x"] for row, _ in DataLoader(Rows(nested(fill), 64), 16)),
    "iterable-style": lambda fill: (row["x"] for row, _ in DataLoader(Stream(nested(fill), 64), 16)),
}


@pytest.mark.parametrize("start", [0, 37])
@pytest.mark.parametrize("kind", ["array", "view", "ring", "tensor", "detached", "from_numpy"])
@pytest.mark.parametrize("reader", READERS)
def test_a_buffer_may_be_filled_again(reader, kind, start):
    assert firsts(list(READERS[reader](refilling(kind, start)))) == list(range(64))


def test_a_collate_fn_in_a_worker_may_fill_the_same_tensor_again():
    held = torch.zeros(2)
    loader = DataLoader(Rows(size=200), 2, num_workers=1, collate_fn=lambda rows: held.copy_(torch.tensor(rows)))
    assert torch.cat(list(loader)).tolist() == list(range(200))


def add_one(x):
    x += 1
    return x


def ragged():
    return [np.zeros(1), np.zeros(2), np.zeros(3)]


class Kept(fl.Source):
    columns = ("x",)

    def __init__(self):
        self.table = np.zeros((3, 2))

    def __len__(self):
        return 3

    def read(self, indices):
        return [self.table[indices[0] : indices[-1] + 1]]


def as_rows(pipe):
    return pipe.to_dataset("x")


def forked():
    one, other = dp.iter.IterableWrapper(ragged()).fork(2)
    return as_rows(one.map(add_one).zip(other).map(lambda pair: pair[1]))


def slices():
    return fl.NumpySlicesDataset({"x": ragged()}, shuffle=False)


SHARING = {
    "ragged arrays": slices,
    "repeat": lambda: slices().repeat(3),
    "padded": lambda: fl.PaddedDataset([{"x": x} for x in ragged()]),
    "indexed": lambda: fl.GeneratorDataset(ragged(), "x"),
    "source": lambda: fl.from_source(Kept()),
    "looked up": lambda: fl.NumpySlicesDataset({"x": [0, 0, 1]}).map(lambda n, table=ragged(): table[n]),  # noqa: B008
    "sequence": lambda: dp.map.SequenceWrapper(ragged()).to_dataset("x"),
    "map cache": lambda: dp.map.SequenceWrapper(ragged()).map(np.copy).in_memory_cache().to_dataset("x"),
    "pipe cache": lambda: as_rows(dp.iter.IterableWrapper(ragged()).in_memory_cache()),
    "pipe repeat": lambda: as_rows(dp.iter.IterableWrapper(ragged()).repeat(3)),
    "fork": forked,
}


@pytest.mark.parametrize("name", SHARING)
def test_a_map_in_place_changes_only_its_own_row(name):
    loader = SHARING[name]().map(add_one).loader(seed=0)
    assert {float(value) for _ in range(3) for (x,) in loader for value in x} == {1.0}


def test_each_fill_value_is_a_copy():
    pairs = dp.iter.IterableWrapper([]).zip_longest(counting(), fill_value=np.zeros(1))
    assert {int(x[0]) for x, _ in pairs.map(add_one, input_col=0)} == {1}


def test_a_substitute_is_a_copy():
    def rows():
        return itertools.starmap(np.full, [(1, 0), (2, -1), (3, -1), (2, 0)])

    def check(x):
        assert x[0] >= 0
        return x

    dataset = fl.GeneratorDataset(rows, "x").map(check).shuffle(2).map(add_one)
    assert [int(x[0]) for (x,) in dataset.loader(on_error="replace")] == [1] * 4


def test_a_map_that_returns_its_input_twice_gives_two_arrays():
    dataset = slices().map(lambda x: (x, x), "x", ["a", "b"]).map(add_one, "a")
    assert [(a[0], b[0]) for a, b in dataset] == [(1, 0)] * 3


@pytest.mark.parametrize("wrap", [lambda x: Pair(x, 1), Record, lambda x: collections.OrderedDict(x=x)])
def test_a_copy_keeps_its_containers_type(wrap):
    value = wrap(np.zeros(2))
    copied = snapshot(value)
    inner = [each["x"] if isinstance(each, dict) else each.x for each in (value, copied)]
    assert type(copied) is type(value) and not np.shares_memory(*inner) and inner[1].tolist() == [0, 0]


@pytest.mark.parametrize(
    "make", [lambda: np.ones(999), lambda: np.ones((99, 99)).T, lambda: torch.ones(3), lambda: Image.new("L", (2, 2))]
)
def test_what_is_new_is_not_copied_and_what_is_kept_is(make):
    box = [{"x": make()}]
    before = id(box[0]["x"])
    assert id(owned(box)["x"]) == before
    kept = box[0]["x"]
    assert owned(box)["x"] is not kept


ODD_VALUES = {
    "shape": np.ones(3),
    "type": np.ones(2, np.float32),
    "byte order": np.ones(2, ">f8"),
    "strided": np.arange(4.0)[::2],
    "large": np.ones(9000),
    "objects": np.array([b"a", None], object),
    "text": "text",
}


@pytest.mark.parametrize("odd", ODD_VALUES.values(), ids=ODD_VALUES)
@pytest.mark.parametrize("place", [0, 1, 30])
def test_one_unusual_row_and_one_bad_row_leave_the_others_as_they_are(odd, place):
    buffer = np.zeros(2)

    class Table:
        def __len__(self):
            return 40

        def __getitem__(self, index):
            buffer[:] = index
            if index == 5:
                raise ValueError("bad")
            return f"row {index}", odd if index == place else buffer, index

    rows = list(fl.GeneratorDataset(Table(), ["name", "x", "y"], shuffle=False).loader(on_error="skip"))
    assert [(name, y) for name, _, y in rows] == [(f"row {index}", index) for index in range(40) if index != 5]
    for _, x, y in rows:
        np.testing.assert_array_equal(x, odd if y == place else np.full(2, float(y)), strict=True)


@pytest.mark.parametrize("kind", ["tensor", "detached", "from_numpy", "view"])
@pytest.mark.parametrize(
    ("build", "step"),
    [
        (lambda fill: DataLoader(Rows(fill, 64), None, device="cpu"), 1),
        (lambda fill: DataLoader(range(64), 1, collate_fn=lambda rows: fill(*rows), device="cpu"), 1),
        (lambda fill: DataLoader(counting(), 1, collate_fn=lambda rows: fill(*rows)), 1),
        (lambda fill: DataLoader(Stream(fill, 64), None, distributed=True), 2),
        (lambda fill: DataLoader(Stream(int, 64), 1, collate_fn=lambda rows: fill(*rows), distributed=True), 2),
    ],
)
def test_without_workers_a_batch_is_not_filled_again_before_the_loop_has_seen_it(build, step, kind, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", str(step))
    monkeypatch.setenv("RANK", "0")
    assert [int(batch[0]) for batch in build(refilling(kind, 0))] == list(range(0, 64, step))
