"""What the DataLoader adds to torch's, for map-style datasets."""

import copy
import json
import multiprocessing.connection
import os
import pickle
import random
import time
import tracemalloc

import numpy as np
import pytest
import torch
from torch.utils import data

import feedline as fl
from feedline.core.errors import FeedlineWarning
from feedline.testing import assert_same
from feedline.torch import DataLoader
from tests.support.torch_datasets import Rows, SplitStream, draws, flat, stop_after


def noisy_collate(rows):
    return data.default_collate(rows), torch.rand(1), random.random()


VARIANTS = {
    "shuffled": lambda: {"batch_size": 4, "shuffle": True},
    "unbatched": lambda: {"batch_size": None, "shuffle": True},
    "collate_fn": lambda: {"batch_size": 4, "collate_fn": noisy_collate},
    "sampler": lambda: {"batch_size": 4, "sampler": data.WeightedRandomSampler([1.0] * 23, 23)},
    "own generator": lambda: {"batch_size": 4, "sampler": data.RandomSampler(range(23), generator=torch.Generator())},
    "batch sampler": lambda: {"batch_sampler": [[0, 1, 2], [2], [3, 4], [5, 6, 7], [8]]},
    "keys": lambda: {"batch_size": 2, "sampler": list("abcdefghi")},
}


def loader_for(variant, workers):
    return DataLoader(Rows(draws), num_workers=workers, seed=7, **VARIANTS[variant]())


@pytest.mark.parametrize("variant", VARIANTS)
def test_draws_are_the_same_for_any_worker_count_and_across_a_resume(variant):
    reference = loader_for(variant, 0)
    epochs = [list(reference) for _ in range(3)]
    one = loader_for(variant, 1)
    assert_same([list(one), list(one)], epochs[:2])
    three = loader_for(variant, 3)
    assert_same(list(three), epochs[0])
    between = json.loads(json.dumps(three.state_dict()))
    first, inside = stop_after(three, 2)
    for state, before in ((inside, first), (between, [])):
        resumed = DataLoader(Rows(draws), num_workers=1, **VARIANTS[variant]())
        resumed.load_state_dict(state)
        assert_same([before + list(resumed), list(resumed)], epochs[1:])


def test_no_draw_repeats_across_workers_or_epochs():
    loader = DataLoader(Rows(draws, 60), 4, num_workers=3, persistent_workers=True)
    values = [value for _ in range(3) for batch in loader for value in flat(batch[1:])]
    assert len(set(values)) == len(values) == 3 * 60 * 3


def test_each_epoch_is_a_new_permutation():
    loader = DataLoader(Rows(), 5, shuffle=True)
    first, second = flat(loader), flat(loader)
    assert sorted(first) == sorted(second) == list(range(23))
    assert len({tuple(first), tuple(second), tuple(range(23))}) == 3


def test_manual_seed_and_generator_make_a_run_repeatable():
    def run(seed, generator=None):
        loader = DataLoader(Rows(draws), 23, shuffle=True, generator=generator)
        assert len(loader) == 1 and loader.explain()
        torch.manual_seed(seed)
        return [column.tolist() for _ in range(2) for batch in loader for column in batch]

    assert run(1) == run(1) != run(2)
    generators = [torch.Generator().manual_seed(seed) for seed in (3, 3, 4)]
    assert run(1, generators[0]) == run(2, generators[1]) != run(1, generators[2])


def test_two_loaders_side_by_side_draw_differently():
    for one, other in zip(DataLoader(Rows(draws), 23), DataLoader(Rows(draws), 23), strict=True):
        assert not set(flat(one[1:])) & set(flat(other[1:]))


def test_the_trainers_draws_go_on_exactly_after_a_resume():
    def train(loader, epochs):
        return [torch.rand(1).item() for _ in range(epochs) for _ in loader]

    loader = DataLoader(Rows(draws), 4, shuffle=True)
    batches = iter(loader)
    next(batches)
    state, generator = loader.state_dict(), torch.get_rng_state()
    expected = train(batches, 1) + train(loader, 1)
    resumed = DataLoader(Rows(draws), 4, shuffle=True)
    resumed.load_state_dict(state)
    torch.set_rng_state(generator)
    assert train(resumed, 2) == expected


def test_a_state_from_other_data_or_a_damaged_one_is_refused():
    _, state = stop_after(DataLoader(Rows(), 4), 1)
    loader = DataLoader(Rows(size=24), 4)
    with pytest.raises(ValueError, match="23 rows"):
        loader.load_state_dict(state)
    with pytest.raises(ValueError, match="damaged"):
        loader.load_state_dict(state | {"torch": None}, strict=False)
    assert flat(loader) == list(range(24))
    loader.load_state_dict(state, strict=False)
    assert flat(loader) == list(range(4, 24))


def test_a_stored_state_still_loads():
    state = {
        "version": 1,
        "seed": 7,
        "epoch": 1,
        "position": {"batch": 2, "input": {"position": 8}},
        "shape": "group(index)",
        "plan": ["Rows(23 rows)", "Batch", "default_collate"],
        "batch_size": 4,
        "ranks": {"count": 1, "index": 0, "fixed_by": None, "alone": False},
        "torch": {"begun": 1, "told": None, "samplers": []},
    }
    loader = DataLoader(Rows(), 4)
    loader.load_state_dict(state)
    assert (loader.seed, loader.epoch, flat(loader), loader.epoch) == (7, 1, list(range(8, 23)), 2)


def distributed_order(epoch):
    sampler = data.DistributedSampler(range(23), 2, 0)
    sampler.set_epoch(epoch)
    return list(sampler)


@pytest.mark.parametrize("layered", [False, True])
@pytest.mark.parametrize(("told", "expected"), [(None, [0, 1, 2]), ([0, 0, 0], [0, 0, 0]), ([9, 4, 5], [9, 4, 5])])
def test_set_epoch_is_forwarded_unless_the_user_calls_it(told, expected, layered):
    sampler = data.DistributedSampler(range(23), 2, 0)
    arguments = {"batch_sampler": data.BatchSampler(sampler, 4, False)} if layered else {"sampler": sampler}
    loader, noise = DataLoader(Rows(draws), **arguments), []
    for number, epoch in enumerate(expected):
        if told:
            sampler.set_epoch(told[number])
        batches = list(loader)
        assert flat(batch[0] for batch in batches) == distributed_order(epoch)
        noise += flat(batch[1] for batch in batches)
    assert len(set(noise)) == len(noise)


def test_an_epoch_set_before_the_loader_was_made_is_kept():
    sampler = data.DistributedSampler(range(23), 2, 0)
    sampler.set_epoch(6)
    assert flat(DataLoader(Rows(), sampler=sampler)) == distributed_order(6)


@pytest.mark.parametrize(("told", "rows"), [(1, 19), (2, 23)])
def test_announcing_the_saved_epoch_keeps_the_position_and_another_drops_it(told, rows):
    loader = DataLoader(Rows(), 4, shuffle=True)
    loader.sampler.set_epoch(1)
    _, state = stop_after(loader, 1)
    resumed = DataLoader(Rows(), 4, shuffle=True)
    resumed.load_state_dict(state)
    batches = iter(resumed)
    resumed.sampler.set_epoch(told)
    assert len(flat(batches)) == rows
    assert resumed.epoch == told + 1


class Keras(Rows):
    def __init__(self):
        self.order = np.arange(12)

    def __len__(self):
        return len(self.order)

    def __getitem__(self, index):
        return self.order[index]

    def on_epoch_end(self):
        self.order = np.random.permutation(self.order)[1:]


class Scheduled(Rows):
    def set_epoch(self, epoch):
        self.make = lambda index: 100 * epoch + index


@pytest.mark.parametrize("persistent", [False, True])
def test_epoch_hooks_reach_the_workers(persistent):
    loader = DataLoader(Scheduled(size=2), 2, num_workers=2, persistent_workers=persistent)
    assert [flat(loader) for _ in range(2)] == [[0, 1], [100, 101]]
    loader.dataset.set_epoch(7)
    assert flat(loader) == [700, 701]
    loader = DataLoader(Keras(), 5, num_workers=2, persistent_workers=persistent)
    for size in (12, 11, 10):
        assert flat(loader) == loader.dataset.order.tolist()
        assert len(loader.dataset) == size


def test_a_dataset_that_shuffles_itself_between_epochs_resumes_exactly():
    loader = DataLoader(Keras(), 3)
    list(loader), list(loader)
    batches = iter(loader)
    next(batches)
    resumed = DataLoader(Keras(), 3)
    resumed.load_state_dict(loader.state_dict())
    assert [flat(resumed), flat(resumed)] == [flat(batches), flat(loader)]


def test_epoch_hooks_reach_the_workers_of_a_generator_dataset():
    source = Scheduled(size=2)
    loader = fl.GeneratorDataset(source, "x", shuffle=False, num_parallel_workers=2).batch(2).loader()
    assert [flat(next(iter(batch)) for batch in loader) for _ in range(2)] == [[0, 1], [100, 101]]
    source.set_epoch(7)
    assert flat(column for (column,) in loader) == [700, 701]
    dataset = fl.GeneratorDataset(Scheduled(size=2), "x", shuffle=False)
    with DataLoader(dataset, 2, num_workers=1, persistent_workers=True) as loader:
        assert [flat(column for (column,) in loader) for _ in range(2)] == [[0, 1], [100, 101]]


class Counting(Rows):
    calls = 0

    def __getitem__(self, index):
        self.calls += 1
        return self.calls

    def state_dict(self):
        return {"calls": self.calls}

    def load_state_dict(self, state):
        self.calls = state["calls"]


def test_a_datasets_own_state_is_saved_at_the_delivered_batch():
    _, state = stop_after(DataLoader(Counting(size=100), 2), 5)
    resumed = DataLoader(Counting(size=100), 2)
    resumed.load_state_dict(state)
    assert flat(resumed) == list(range(11, 101))


def test_workers_look_like_torchs():
    def start(worker):
        data.get_worker_info().dataset.started = (worker, torch.initial_seed())

    class Informed(Rows):
        def __getitem__(self, index):
            time.sleep(0.02)
            info = data.get_worker_info()
            assert info.dataset is self and self.started == (info.id, info.seed)
            return info.id, info.num_workers, info.seed - info.id, os.getpid()

    for persistent, processes in ((False, 4), (True, 2)):
        loader = DataLoader(Informed(size=20), num_workers=2, worker_init_fn=start, persistent_workers=persistent)
        ids, counts, seeds, pids = (set(flat(column)) for column in zip(*loader, *loader, strict=True))
        assert (ids, counts, len(seeds), len(pids)) == ({0, 1}, {2}, processes // 2, processes)
    del loader
    assert not multiprocessing.active_children()


def test_user_code_gets_no_worker_unless_asked():
    assert set(flat(DataLoader(Rows(lambda _: os.getpid())))) == {os.getpid()}


def test_a_failing_worker_init_fn_is_raised():
    with pytest.raises(ZeroDivisionError, match="while worker 0 was starting"):
        list(DataLoader(Rows(), num_workers=1, worker_init_fn=lambda worker: 1 / worker))


def test_prefetch_factor_bounds_the_tasks_in_flight():
    calls = multiprocessing.Value("i", 0)

    def slow(index):
        calls.value += 1
        time.sleep(0.04)
        return index

    for factor in (2, 4):
        calls.value = 0
        with DataLoader(Rows(slow), num_workers=1, prefetch_factor=factor) as loader:
            batches = iter(loader)
            next(batches), next(batches)
            time.sleep(0.6)
            assert calls.value == 1 + factor


def test_a_timeout_names_the_sample_and_is_torchs_type_too():
    loader = DataLoader(Rows(lambda index: time.sleep(60 * (index == 19)) or index), 20, num_workers=1, timeout=1)
    with pytest.raises(RuntimeError, match="last started on index 19 of Rows") as caught:
        list(loader)
    assert isinstance(caught.value, TimeoutError)
    assert not multiprocessing.active_children()


def bad_at_nine(index):
    return index // (index != 9)


class BadTogether(Rows):
    def __getitems__(self, indices):
        return list(map(bad_at_nine, indices))


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("dataset", [Rows(bad_at_nine), BadTogether()])
def test_a_bad_sample_is_raised_at_its_place_or_skipped_or_replaced(dataset, workers):
    batches = iter(DataLoader(dataset, 4, num_workers=workers))
    assert flat([next(batches), next(batches)]) == list(range(8))
    with pytest.raises(fl.DataError, match="index 9 of") as caught:
        next(batches)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert flat(batches) == list(range(12, 23))
    skipping, replacing = (DataLoader(dataset, 4, num_workers=workers, on_error=way) for way in ("skip", "replace"))
    with pytest.warns(FeedlineWarning, match="index 9"):
        skipped, replaced = list(skipping), flat(replacing)
    assert flat(skipped) == [*range(9), *range(10, 23)] and list(map(len, skipped)) == [4] * 5 + [2]
    assert replaced.pop(9) != 9 and replaced == flat(skipped)
    assert len(skipping.errors) == len(replacing.errors) == 1
    with pytest.raises(fl.DataError, match="max_errors=0"):
        list(DataLoader(dataset, on_error="skip", max_errors=0))


def test_errors_name_keys_and_unequal_samples():
    with pytest.raises(fl.DataError, match=r"dict\['b'\] failed"):
        list(DataLoader({"a": 1}, sampler="ab"))
    with pytest.raises(fl.DataError, match=r"\(2,\) in index 4 of Rows, but \(3,\) in index 6 of Rows"):
        list(DataLoader(Rows(lambda index: np.zeros(2 + (index == 6))), 4, num_workers=1))
    with pytest.raises(TypeError, match="no __len__"):
        list(DataLoader(data.Dataset()))


@pytest.mark.parametrize("arguments", [{"shuffle": True}, {"sampler": data.RandomSampler(range(23))}])
def test_ranks_take_equal_steps_and_cover_the_dataset(arguments, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "3")
    shares = []
    for rank in range(3):
        monkeypatch.setenv("RANK", str(rank))
        torch.manual_seed(rank)
        loader = DataLoader(Rows(), 3, distributed=True, **arguments)
        shares.append(flat(loader))
        assert (len(loader), len(shares[-1])) == (3, 8)
    order = [index for turn in zip(*shares, strict=True) for index in turn]
    assert sorted(order[:23]) == list(range(23)) != order[:23]
    with pytest.raises(ValueError, match="shards already"):
        list(DataLoader(Rows(), sampler=data.DistributedSampler(range(23), 3, 0), distributed=True))


def test_a_used_loader_can_be_copied_and_pickled():
    loader = DataLoader(list(range(23)), 4, shuffle=True, num_workers=1)
    list(loader)
    copies = copy.deepcopy(loader), pickle.loads(pickle.dumps(loader))
    assert flat(copies[0]) == flat(copies[1]) == flat(loader)


def test_explain_and_stats_describe_the_run():
    loader = DataLoader(Rows(), 4, num_workers=2)
    assert "2 processes: read > batch" in loader.explain() and "nothing was lowered" in loader.explain()
    list(loader)
    assert loader.stats().waiting > 0


def test_pin_memory_pins_or_says_that_it_cannot():
    loader = DataLoader(Rows(lambda index: {"x": np.full(50000, index)}), 4, num_workers=1, pin_memory=True)
    if torch.cuda.is_available():
        batches = list(loader)
    else:
        with pytest.warns(FeedlineWarning, match="pin_memory"):
            batches = list(loader)
    assert {batch["x"].is_pinned() for batch in batches} == {torch.cuda.is_available()}
    assert flat(batch["x"][:, -1] for batch in batches) == list(range(23))


@pytest.mark.parametrize("wrap", [np.asarray, torch.from_numpy])
def test_a_batch_of_large_samples_takes_little_more_memory_than_itself(wrap):
    loader = DataLoader(Rows(lambda index: (wrap(np.full(2**17, index)), index), 16), 16)
    tracemalloc.start()
    try:
        ((images, labels),) = loader
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert images.nbytes <= peak < 1.5 * images.nbytes
    assert images[:, -1].tolist() == labels.tolist() == list(range(16))


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("on_error", ["skip", "replace"])
def test_large_samples_stay_with_their_labels_around_a_bad_one(on_error, workers):
    dataset = Rows(lambda index: (np.full(5000, bad_at_nine(index)), index))
    with pytest.warns(FeedlineWarning):
        batches = list(DataLoader(dataset, 4, num_workers=workers, on_error=on_error))
    labels = flat(label for _, label in batches)
    assert flat(image[:, -1] for image, _ in batches) == labels and len(labels) == 22 + (on_error == "replace")


@pytest.mark.parametrize("kind", [Rows, SplitStream])
def test_persistent_workers_outlive_a_break_but_not_their_own_death(kind):
    def sample(index):
        time.sleep(0.01)
        return index

    with DataLoader(kind(sample), 2, num_workers=2, persistent_workers=True) as loader:
        next(iter(loader))
        workers = set(multiprocessing.active_children())
        assert sorted(flat(loader)) == list(range(23))
        assert set(multiprocessing.active_children()) == workers and len(workers) == 2
        victim = workers.pop()
        victim.kill()
        multiprocessing.connection.wait([victim.sentinel])
        time.sleep(0.2)
        assert sorted(flat(loader)) == list(range(23))
    assert not multiprocessing.active_children()


def test_a_timeout_that_nothing_could_enforce_is_refused():
    with pytest.raises(ValueError, match="timeout needs num_workers"):
        list(DataLoader(Rows(), timeout=1))
