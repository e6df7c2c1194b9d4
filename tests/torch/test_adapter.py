"""feedline's own datasets in a DataLoader, torch's or ours, and in JAX."""

import numpy as np
import pytest
import torch
from torch.utils import data

import feedline as fl
from feedline.testing import assert_same
from feedline.torch import DataLoader
from tests.support.torch_datasets import SplitStream, flat

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def table(shuffle=True):
    return fl.NumpySlicesDataset({"x": np.arange(23), "name": [f"row {i}" for i in range(23)]}, shuffle=shuffle)


def stream():
    return fl.GeneratorDataset(SplitStream(), "x")


DATASETS = {
    "indexed": table,
    "batched": lambda: table().batch(4),
    "stream that looks for the worker info": lambda: stream().map(lambda x: x + 0, "x"),
    "shuffled and filtered stream": lambda: stream().shuffle(5).filter(lambda x: x >= 0, "x"),
    "batched stream": lambda: stream().batch(4).map(lambda x: x + 0, "x"),
}


@pytest.mark.parametrize("workers", [0, 3])
@pytest.mark.parametrize("name", DATASETS)
def test_each_row_arrives_once(name, workers):
    loader = data.DataLoader(DATASETS[name]().to_torch(), None, num_workers=workers)
    assert sorted(flat(row[0].reshape(-1) for row in loader)) == list(range(23))


@pytest.mark.parametrize("arguments", [{}, {"num_workers": 2}, {"num_workers": 3, "persistent_workers": True}])
def test_epochs_are_those_of_our_own_loader(arguments):
    fl.config.set_seed(4)
    ours = table().loader()
    epochs = [[int(x) for x, _ in ours] for _ in range(3)]
    dataset = table().to_torch()
    loader = data.DataLoader(dataset, **arguments)
    assert [flat(x for x, _ in loader) for _ in range(3)] == epochs
    dataset.set_epoch(1)
    assert flat(x for x, _ in loader) == epochs[1] != epochs[2]
    assert len(loader) == 23


def test_ranks_stay_disjoint_in_every_epoch():
    shards = [table().shard(2, rank, remainder="uneven").to_torch() for rank in range(2)]
    for _ in range(2):
        rows = [flat(x for x, _ in data.DataLoader(shard, 4, num_workers=2)) for shard in shards]
        assert sorted(rows[0] + rows[1]) == list(range(23))


@pytest.mark.parametrize("workers", [None, 2])
def test_our_dataloader_takes_a_dataset(workers):
    expected = (torch.arange(4), ["row 0", "row 1", "row 2", "row 3"])
    for dataset, size in ((table(False), 4), (table(False).to_torch(), 4), (table(False).batch(4), None)):
        loader = DataLoader(dataset, size, num_workers=workers)
        assert len(loader) == 6
        assert_same(next(iter(loader)), expected)
    chosen = DataLoader(table(), 2, sampler=[5, 2], collate_fn=list, num_workers=workers)
    assert_same(list(chosen), [[(torch.tensor(5), "row 5"), (torch.tensor(2), "row 2")]])
    for dataset in (table(False), stream()):
        order = flat(batch[0] for batch in DataLoader(dataset, 4, shuffle=True, num_workers=workers))
        assert sorted(order) == list(range(23)) != order


def test_jax_gets_arrays_that_later_batches_do_not_overwrite():
    jax = pytest.importorskip("jax")
    images = np.random.default_rng(0).random((64, 200, 200), np.float32)
    dataset = fl.NumpySlicesDataset({"image": images, "name": ["a"] * 64}, shuffle=False)
    batches = list(dataset.map(np.negative, "image").batch(2).loader(output="jax", workers=2, executor="threads"))
    assert all(isinstance(image, jax.Array) and names == ["a", "a"] for image, names in batches)
    restored = jax.jit(lambda parts: -jax.numpy.concatenate(parts))([image for image, _ in batches])
    np.testing.assert_array_equal(restored, images)
