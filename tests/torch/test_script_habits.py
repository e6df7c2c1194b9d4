"""What real training scripts do to their loaders, beside torch's DataLoader."""

import itertools

import numpy as np
import pytest
import torch
from torch.utils import data

import feedline as fl
from feedline.core.errors import FeedlineWarning
from feedline.torch import DataLoader
from tests.support.torch_datasets import Rows, SplitStream, Stream, flat, stop_after

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def same_as_torch(script):
    assert script(DataLoader) == script(data.DataLoader)


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("zeros", [np.zeros, torch.zeros])
def test_batches_of_one_from_a_dataset_that_fills_the_same_sample_again(workers, zeros):
    sample = {"x": zeros(2)}

    def fill(index):
        sample["x"][:] = sample["index"] = index
        return sample

    batches = list(DataLoader(Rows(fill, size=60), num_workers=workers))
    assert [(b["x"].tolist(), b["index"].item()) for b in batches] == [([[n, n]], n) for n in range(60)]


def test_a_loop_without_workers_steers_its_dataset_and_its_sampler():
    def script(make):
        steps = []
        loader = make(Rows(lambda index: (index, len(steps))), batch_sampler=([len(steps)] for _ in range(20)))
        for batch in loader:
            steps.append(flat(batch))
        return steps

    same_as_torch(script)


def test_a_break_without_workers_takes_nothing_more_from_an_endless_sampler():
    def script(make):
        loader = make(Rows(size=1000), 2, sampler=itertools.cycle(range(1000)))
        return [flat(itertools.islice(loader, 5)) for _ in range(3)]

    same_as_torch(script)


def test_a_collate_fn_without_workers_may_fill_the_same_tensor_again():
    held = torch.zeros(2)
    same_as_torch(lambda make: flat(make(Rows(size=60), 2, collate_fn=lambda rows: held.copy_(torch.tensor(rows)))))


class Strided(data.IterableDataset):
    def __init__(self, step):
        self.first, self.step = 0, step

    def __iter__(self):
        return iter(range(self.first, 23, self.step))


@pytest.mark.parametrize("step", [1, 2])
def test_a_worker_init_fn_that_splits_by_its_argument_alone_loses_nothing(step):
    dataset = Strided(step)

    def start(worker):
        dataset.first, dataset.step = worker, 2

    same_as_torch(lambda make: flat(make(dataset, 4, num_workers=2, worker_init_fn=start)))


def test_a_worker_init_fn_that_only_equips_the_dataset_repeats_nothing():
    dataset = Stream()

    def start(worker):
        dataset.generator = np.random.default_rng(worker)

    assert flat(DataLoader(dataset, 4, num_workers=2, worker_init_fn=start)) == list(range(23))


def test_a_loader_inside_a_worker_leaves_the_worker_info_alone():
    def script(make):
        class Batches(data.IterableDataset):
            def __iter__(self):
                return iter(make(SplitStream(), 3))

        return flat(make(Batches(), None, num_workers=2))

    same_as_torch(script)


def test_going_on_after_an_error_says_that_the_epoch_is_cut_short():
    batches = iter(DataLoader(Rows(lambda index: 1 // index), 2))
    with pytest.raises(fl.DataError):
        next(batches)
    with pytest.warns(FeedlineWarning, match="the rest of this epoch is left out"):
        assert list(batches) == []


class Reshuffled:
    def __init__(self):
        self.order = np.arange(20)

    def __len__(self):
        return 20

    def __getitem__(self, index):
        return self.order[index]

    def on_epoch_end(self):
        np.random.shuffle(self.order)


def test_epochs_that_do_not_count_up_from_zero_resume_exactly():
    loader = DataLoader(Reshuffled(), 2)
    for epoch in (1, 2, 5):
        loader.set_epoch(epoch)
        _, state = stop_after(loader, 3)
    resumed = DataLoader(Reshuffled(), 2)
    resumed.load_state_dict(state)
    assert flat(resumed) == loader.dataset.order[6:].tolist()
