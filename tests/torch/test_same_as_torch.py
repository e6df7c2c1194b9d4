"""torch's own DataLoader is the reference."""

import collections
import dataclasses
import itertools

import numpy as np
import pytest
import torch
from torch.utils import data

from feedline.testing import assert_same
from feedline.torch import DataLoader
from tests.support.torch_datasets import Rewinding, Rows, SplitStream, Stream

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")

Pair = collections.namedtuple("Pair", "left right")


def textured(index, *shape):
    return np.random.default_rng(index).random(shape, np.float32)


SAMPLES = {
    "numbers": lambda i: (i, i / 3, i % 2 == 0, np.float32(i), np.uint8(i), np.bool_(i % 2)),
    "text": lambda i: (f"row {i}", b"\0" * i, np.str_(i)),
    "tensors": lambda i: (torch.tensor(i), torch.full((2, 3), i, dtype=torch.float16), torch.zeros(0, 2)),
    "arrays": lambda i: [np.full(3, i, np.int16), np.array(i / 2), textured(i, 4, 3).T, np.zeros((0, 2))],
    "large": lambda i: (textured(i, 100, 200), torch.from_numpy(textured(i, 90, 70, 3)).permute(2, 0, 1)),
    "mixed types": lambda i: (
        np.ones(20000, "f4" if i % 2 else "f8"),
        torch.ones(20000) if i % 2 else torch.arange(20000),
    ),
    "large in a dict": lambda i: {"a": textured(i, 100, 100), "b": torch.full((9000,), i), "c": [textured(i, 9000)]},
    "large alone": lambda i: textured(i, 200, 100).T,
    "nested": lambda i: {"a": Pair(i, [i, {"b": (1.5, "x")}]), "c": collections.OrderedDict(z=i, y=range(i, i + 2))},
}


def both(dataset, arguments, workers):
    """`arguments` is called for each, since samplers and generators have states."""
    ours, theirs = (kind(dataset, num_workers=workers, **arguments()) for kind in (DataLoader, data.DataLoader))
    for _ in range(2):
        assert_same(list(ours), list(theirs))
    return ours, theirs


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("batch_size", [None, 4])
@pytest.mark.parametrize("sample", SAMPLES)
def test_collation_gives_the_same_types_and_bytes(sample, batch_size, workers):
    expected = list(data.DataLoader(Rows(SAMPLES[sample], 6), batch_size))
    for kind in (Rows, Stream):
        assert_same(list(DataLoader(kind(SAMPLES[sample], 6), batch_size, num_workers=workers)), expected)


def seeded():
    return torch.Generator().manual_seed(5)


@dataclasses.dataclass
class Packed:
    values: list


ARGUMENTS = {
    "defaults": dict,
    "drop_last": lambda: {"batch_size": 5, "drop_last": True},
    "too few rows": lambda: {"batch_size": 50, "drop_last": True},
    "one short batch": lambda: {"batch_size": 50},
    "list": lambda: {"batch_size": 2, "sampler": [3, 3, -1, 40, np.int64(2)]},
    "empty sampler": lambda: {"sampler": []},
    "one-shot sampler": lambda: {"batch_size": 2, "sampler": iter([4, 2, 0])},
    "random": lambda: {"batch_size": 4, "sampler": data.RandomSampler(range(23), True, 30, seeded())},
    "subset": lambda: {"batch_size": 2, "sampler": data.SubsetRandomSampler([1, 5, 7, 9, 11], seeded())},
    "weighted": lambda: {"batch_size": 4, "sampler": data.WeightedRandomSampler(range(23), 9, generator=seeded())},
    "distributed": lambda: {"batch_size": 4, "sampler": data.DistributedSampler(range(23), 3, 2, shuffle=False)},
    "lists of batches": lambda: {"batch_sampler": [[1], [5, 4, 3], (2, 2)]},
    "batch sampler": lambda: {"batch_sampler": data.BatchSampler(range(22, 0, -2), 3, True)},
    "collate_fn": lambda: {"batch_size": 4, "collate_fn": Packed},
    "tuple from collate_fn": lambda: {"batch_size": 4, "collate_fn": lambda rows: (data.default_collate(rows), None)},
    "unbatched collate_fn": lambda: {"batch_size": None, "collate_fn": lambda row: (row, row)},
    "hints": lambda: {"batch_size": 4, "in_order": True, "generator": seeded()},
}


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("arguments", ARGUMENTS)
def test_arguments_have_the_same_meaning(arguments, workers):
    ours, theirs = (kind(Rows(), **ARGUMENTS[arguments]()) for kind in (DataLoader, data.DataLoader))
    ours.num_workers = workers
    for _ in range(2):
        assert_same(list(ours), list(theirs))
    if arguments != "one-shot sampler":
        assert len(ours) == len(iter(ours)) == len(theirs)


class Lookup:
    def __getitem__(self, key):
        return repr(key)


class Vectorized(Rows):
    def __getitems__(self, indices):
        return [(index, len(indices)) for index in indices]


class Columnar(Rows):
    def __getitems__(self, indices):
        return {"x": torch.tensor(indices)}


TABLE = data.TensorDataset(torch.arange(30).view(10, 3), torch.arange(10.0))
DATASETS = {
    "list": ([(i, str(i)) for i in range(7)], {"batch_size": 3}),
    "array": (textured(0, 7, 2), {"batch_size": 3}),
    "empty": ([], {}),
    "subset of a concatenation": (data.Subset(TABLE + TABLE, [19, 0, 7, 12]), {"batch_size": 3}),
    "dict": ({"a": 1, "b": 2, "c": 3}, {"batch_size": 2, "sampler": "cab"}),
    "no length": (Lookup(), {"batch_size": 2, "sampler": [(1, 224), 7, "x", slice(2), 2**50]}),
    "tuples in batches": (Lookup(), {"batch_sampler": [[(0, 96), (4, 96)], [(2, 128)]]}),
    "lists as keys": (TABLE, {"batch_size": None, "sampler": data.BatchSampler(range(10), 3, False)}),
    "tensors as keys": (TABLE, {"batch_size": None, "sampler": [torch.tensor([1, 2]), torch.tensor([3])]}),
    "__getitems__": (Vectorized(), {"batch_size": 5}),
    "__getitems__ with a batch sampler": (Vectorized(), {"batch_sampler": [[1, 2], [3], [4, 5, 6]]}),
    "__getitems__ unbatched": (Vectorized(), {"batch_size": None}),
    "__getitems__ of columns": (Columnar(), {"batch_size": 5, "collate_fn": lambda batch: batch}),
}


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("name", DATASETS)
def test_datasets_are_asked_the_same_questions(name, workers):
    dataset, arguments = DATASETS[name]
    assert_same(
        list(DataLoader(dataset, num_workers=workers, **arguments)), list(data.DataLoader(dataset, **arguments))
    )


@pytest.mark.parametrize("workers", [0, 1, 3])
@pytest.mark.parametrize("arguments", [{"batch_size": None}, {"batch_size": 3}, {"batch_size": 3, "drop_last": True}])
def test_an_iterable_that_splits_itself_arrives_in_torchs_order(arguments, workers):
    both(SplitStream(), arguments.copy, workers)


def test_an_iterable_that_worker_init_fn_splits_arrives_in_torchs_order():
    def split(worker):
        info = data.get_worker_info()
        info.dataset.size = 5 + worker
        info.dataset.make = lambda index: 100 * info.id + index

    both(Stream(), lambda: {"batch_size": 2, "worker_init_fn": split, "persistent_workers": True}, 2)


def test_torchs_own_datapipes_are_split_by_their_sharding_filter():
    pipe = data.datapipes.iter.IterableWrapper(range(11)).sharding_filter()
    both(pipe, lambda: {"batch_size": 2}, 2)


REFUSED = [
    (Rows, {"num_workers": -1}),
    (Rows, {"timeout": -1}),
    (Rows, {"batch_size": 0}),
    (Rows, {"batch_size": 2.0}),
    (Rows, {"drop_last": 1}),
    (Rows, {"prefetch_factor": 2}),
    (Rows, {"prefetch_factor": -1, "num_workers": 1}),
    (Rows, {"persistent_workers": True}),
    (Rows, {"multiprocessing_context": "spawn"}),
    (Rows, {"multiprocessing_context": "teleport", "num_workers": 1}),
    (Rows, {"multiprocessing_context": 3, "num_workers": 1}),
    (Rows, {"sampler": [0], "shuffle": True}),
    (Rows, {"batch_sampler": [[0]], "batch_size": 2}),
    (Rows, {"batch_sampler": [[0]], "shuffle": True}),
    (Rows, {"batch_sampler": [[0]], "sampler": [0]}),
    (Rows, {"batch_sampler": [[0]], "drop_last": True}),
    (Rows, {"batch_size": None, "drop_last": True}),
    (list, {"shuffle": True}),
    (Stream, {"shuffle": True}),
    (Stream, {"sampler": [0]}),
    (Stream, {"batch_sampler": [[0]]}),
]


@pytest.mark.parametrize(("dataset", "arguments"), REFUSED)
def test_conflicting_arguments_are_refused_in_the_same_words(dataset, arguments):
    with pytest.raises((ValueError, TypeError)) as theirs:
        data.DataLoader(dataset(), **arguments)
    with pytest.raises(theirs.type) as ours:
        DataLoader(dataset(), **arguments)
    assert str(ours.value) == str(theirs.value)


@pytest.mark.parametrize("arguments", [{"timeout": 1, "num_workers": 0}, {"prefetch_factor": 0, "num_workers": 1}])
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_what_torch_refuses_at_the_first_pass_is_refused_at_once(arguments):
    with pytest.raises(AssertionError):
        iter(data.DataLoader(Rows(), **arguments))
    with pytest.raises(ValueError, match=next(iter(arguments))):
        DataLoader(Rows(), **arguments)


def test_it_has_torchs_attributes():
    dataset = Rows()
    ours, theirs = (kind(dataset, 4, True, drop_last=True) for kind in (DataLoader, data.DataLoader))
    assert isinstance(ours, data.DataLoader)
    for name in vars(theirs):
        if not name.startswith("_"):
            assert type(getattr(ours, name)) is type(getattr(theirs, name)), name
    with pytest.raises(ValueError, match="should not be set"):
        ours.batch_size = 3


def test_edits_between_epochs_take_effect():
    found = []
    for kind in (DataLoader, data.DataLoader):
        loader = kind(Rows(size=5), 2, num_workers=1)
        epochs = [list(loader)]
        loader.dataset.size, loader.dataset.make = 7, float
        epochs.append(list(loader))
        loader.batch_sampler.batch_size, loader.collate_fn = 3, sum
        found.append([*epochs, list(loader)])
    assert_same(*found)


def test_the_trainers_generator_moves_as_under_torch():
    found = []
    for kind in (DataLoader, data.DataLoader):
        torch.manual_seed(1)
        loader = kind(Rows(), 8)
        found.append([torch.rand(1) for _ in range(2) for _ in loader])
    assert_same(*found)


def test_a_collation_that_the_user_registered_is_used(monkeypatch):
    table = data._utils.collate.default_collate_fn_map
    monkeypatch.setitem(table, torch.Tensor, lambda batch, collate_fn_map: torch.cat(batch))
    both(Rows(lambda i: np.arange(i), 5), lambda: {"batch_size": 3}, 1)


@pytest.mark.parametrize("workers", [0, 1])
def test_an_object_that_is_its_own_iterator_is_not_rewound(workers):
    expected = list(data.DataLoader(Rewinding(), 2))
    for dataset, arguments in (
        (Rewinding(), {}),
        (Rows(), {"sampler": Rewinding()}),
        (Rows(), {"sampler": Rewinding(), "distributed": True}),
    ):
        loader = DataLoader(dataset, 2, num_workers=workers, **arguments)
        assert_same([list(itertools.islice(loader, 9)) for _ in range(2)], [expected] * 2)
