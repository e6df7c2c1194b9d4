"""What real training scripts do to their loaders, beside torch's DataLoader."""

import itertools
import multiprocessing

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


def outcomes(batches):
    found = []
    while True:
        try:
            found.append(np.asarray(next(batches)).tolist())
        except ZeroDivisionError:
            found.append("error")
        except StopIteration:
            return found


def breaks_at(*bad):
    return lambda index: index // (index not in bad)


class Stumbling(data.IterableDataset):
    def __iter__(self):
        return map(breaks_at(0, 9, 10), range(23))


FAILING = {
    "batches": lambda: (Rows(breaks_at(0, 9, 10, 13, 22)), {"batch_size": 4}),
    "no short batch": lambda: (Rows(breaks_at(5)), {"batch_size": 4, "drop_last": True}),
    "unbatched": lambda: (Rows(breaks_at(3, 4)), {"batch_size": None}),
    "sampler": lambda: (Rows(breaks_at(7)), {"batch_size": 3, "sampler": range(22, 0, -1)}),
    "batch sampler": lambda: (Rows(breaks_at(2)), {"batch_sampler": [[0, 1], [2, 3], [2], [4]]}),
    "collate_fn": lambda: (Rows(), {"batch_size": 4, "collate_fn": lambda rows: breaks_at(8)(rows[0])}),
    "iterable": lambda: (Stumbling(), {"batch_size": 4}),
}


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("variant", FAILING)
def test_a_loop_goes_on_after_an_error_and_resumes_anywhere(variant, workers):
    def make(kind, workers=0):
        dataset, arguments = FAILING[variant]()
        return kind(dataset, num_workers=workers, **arguments)

    expected, loader = outcomes(iter(make(data.DataLoader))), make(DataLoader, workers)
    assert "error" in expected and outcomes(iter(loader)) == expected
    batches = iter(loader)
    for done in range(1, len(expected) + 1):
        assert outcomes(itertools.islice(batches, 1))[0] == expected[done - 1]
        resumed = make(DataLoader)
        resumed.load_state_dict(loader.state_dict())
        assert outcomes(iter(resumed)) == expected[done:]


def test_dropping_the_iterator_after_an_error_stops_the_workers():
    with pytest.raises(ZeroDivisionError):
        list(DataLoader(Rows(breaks_at(5)), 2, num_workers=1))
    assert not multiprocessing.active_children()


def test_going_on_after_an_error_that_ends_the_pass_says_so():
    rows = fl.NumpySlicesDataset({"x": np.arange(8)}, shuffle=False).map(lambda x: 1 // int(x)).filter(lambda x: True)
    batches = iter(DataLoader(rows.batch(2), None))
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
