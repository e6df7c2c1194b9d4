import multiprocessing
import os
import random
import signal
import time

import numpy as np
import pytest
from torch.utils import data

import feedline as fl
from feedline.core.errors import FeedlineWarning
from feedline.testing import assert_same
from feedline.torch import DataLoader
from tests.support.torch_datasets import SplitStream, Stream, draws, flat, stop_after


def test_one_that_does_not_split_itself_arrives_once_with_the_same_draws():
    def seed_numpy(worker):
        np.random.seed(data.get_worker_info().seed % 2**32)

    loaders = [DataLoader(Stream(draws), 4, num_workers=n, seed=1, worker_init_fn=seed_numpy) for n in (0, 1, 3)]
    reference, *others = ([list(loader), list(loader)] for loader in loaders)
    assert_same(others, [reference, reference])
    assert flat(batch[0] for batch in reference[1]) == list(range(23))
    values = [value for epoch in reference for batch in epoch for value in flat(batch[1:])]
    assert len(set(values)) == len(values)


def test_one_that_asks_only_later_loses_nothing():
    assert flat(DataLoader(Stream() + SplitStream(), 4, num_workers=3)) == [*range(23), *range(23)]


def test_no_item_is_taken_from_a_shared_queue_and_dropped():
    taken = multiprocessing.Value("i", 0)

    def take(index):
        taken.value += 1
        return taken.value

    assert flat(DataLoader(Stream(take), 4, num_workers=3)) == list(range(1, 24))


def test_self_sharding_overrides_the_guess():
    assert sorted(flat(DataLoader(Stream(), 4, num_workers=2, self_sharding=True))) == sorted([*range(23)] * 2)
    assert flat(DataLoader(SplitStream(), 4, num_workers=2, self_sharding=False)) == list(range(23))
    with pytest.raises(ValueError, match="IterableDataset"):
        DataLoader([1], self_sharding=True)


def test_workers_that_split_it_draw_differently():
    values = flat(batch[1] for batch in DataLoader(SplitStream(draws), 2, num_workers=3))
    assert len(set(values)) == 23


class Resumable(data.IterableDataset):
    """It refuses to be replayed."""

    def __init__(self, split=False, fresh=True):
        self.position, self.split, self.fresh = 0, split, fresh

    def __iter__(self):
        assert self.fresh or self.position
        info = data.get_worker_info() if self.split else None
        rows = range(23) if info is None else range(info.id, 23, info.num_workers)
        while self.position < len(rows):
            self.position += 1
            yield rows[self.position - 1], random.random()
        self.position = 0

    def state_dict(self):
        return {"position": self.position}

    def load_state_dict(self, state):
        self.position = state["position"]


RESUMES = {
    "replayed": (lambda fresh: Stream(draws), 3, 0),
    "replayed in a worker": (lambda fresh: Stream(draws), 0, 2),
    "split": (lambda fresh: SplitStream(draws), 3, 3),
    "own state": (lambda fresh: Resumable(False, fresh), 2, 0),
    "own state in a worker": (lambda fresh: Resumable(False, fresh), 0, 1),
    "split with own state": (lambda fresh: Resumable(True, fresh), 2, 2),
}


@pytest.mark.parametrize("name", RESUMES)
def test_it_resumes_exactly(name):
    make, saving, resuming = RESUMES[name]
    loader = DataLoader(make(True), 4, num_workers=saving)
    batches, states = zip(*((batch, loader.state_dict()) for batch in loader), strict=True)
    for done in (2, 3, len(batches) - 1, len(batches)):
        resumed = DataLoader(make(False), 4, num_workers=resuming)
        resumed.load_state_dict(states[done - 1])
        assert_same(tuple(resumed), batches[done:])


def test_the_state_of_its_iterator_is_used():
    class Cursor(Resumable):
        def __next__(self):
            self.position += 1
            return self.position

    class Endless(data.IterableDataset):
        def __iter__(self):
            return type("Steps", (Cursor,), {"__iter__": lambda self: self})()

    _, state = stop_after(DataLoader(Endless(), 2, num_workers=1), 1)
    state["position"]["readers"][0]["iterator"]["position"] += 1000
    resumed = DataLoader(Endless(), 2)
    resumed.load_state_dict(state)
    assert next(iter(resumed)).tolist() == [1003, 1004]


def test_a_state_from_between_epochs_gives_a_whole_epoch():
    class StartsWhereTold(Resumable):
        start = 0

        def __iter__(self):
            start, self.start = self.start, 0
            for self.position in range(start + 1, 6):
                yield self.position

        def load_state_dict(self, state):
            self.start = state["position"]

    loader, resumed = DataLoader(StartsWhereTold()), DataLoader(StartsWhereTold())
    list(loader)
    resumed.load_state_dict(loader.state_dict())
    assert flat(resumed) == [1, 2, 3, 4, 5]


def test_a_split_epoch_is_finished_by_as_many_workers_as_began_it():
    first, state = stop_after(DataLoader(SplitStream(), 2, num_workers=3), 4)
    fewer, none = (DataLoader(SplitStream(), 2, num_workers=count) for count in (2, 0))
    fewer.load_state_dict(state)
    with pytest.warns(FeedlineWarning, match="saved with 3"):
        assert sorted(flat(first) + flat(fewer)) == list(range(23))
    none.load_state_dict(state)
    with pytest.raises(ValueError, match="num_workers=3"):
        list(none)


def test_a_stream_that_has_become_shorter_is_refused():
    _, state = stop_after(DataLoader(Stream(), 4), 3)
    resumed = DataLoader(Stream(size=5), 4)
    resumed.load_state_dict(state)
    with pytest.raises(fl.DataError, match="saved after 12 items, but it ends after 5"):
        list(resumed)


def test_set_epoch_reaches_the_workers():
    class Scheduled(SplitStream):
        def set_epoch(self, epoch):
            self.size = 4 + epoch

    loader = DataLoader(Scheduled(), num_workers=2, persistent_workers=True)
    assert [len(list(loader)) for _ in range(3)] == [4, 5, 6]


def test_persistent_workers_stay_until_the_loader_is_closed():
    with DataLoader(SplitStream(lambda _: os.getpid()), 4, num_workers=2, persistent_workers=True) as loader:
        assert len(set(flat(loader) + flat(loader))) == 2
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        (lambda: 1 / 0, fl.DataError, "item 9 of Stream"),
        (lambda: np.zeros(2), fl.DataError, r"in item 8 of Stream, but \(2,\) in item 9"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), RuntimeError, "SIGKILL.*item 8 of Stream"),
        (lambda: time.sleep(60), TimeoutError, "item 8 of Stream"),
    ],
)
def test_a_fault_is_raised_at_its_place(fault, kind, message):
    stream = Stream(lambda index: fault() if index == 9 else np.zeros(1))
    batches = iter(DataLoader(stream, 4, num_workers=2, timeout=1.5 if kind is TimeoutError else 0))
    next(batches), next(batches)
    with pytest.raises(kind, match=message):
        next(batches)
    if kind is fl.DataError:
        # Only the failed batch is lost. The iterator had given two of its items, and the collation had all four.
        assert list(map(len, batches)) == ([4, 4, 3] if "item 8" in message else [4, 4, 4, 1])
    assert not multiprocessing.active_children()


def test_ranks_share_the_batches_and_take_equal_steps(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "4")
    shares = []
    for rank in range(4):
        monkeypatch.setenv("RANK", str(rank))
        shares.append(list(DataLoader(Stream(), 4, distributed=True)))
    assert [len(share) for share in shares] == [2] * 4
    assert flat(batch for turn in zip(*shares, strict=True) for batch in turn)[:23] == list(range(23))


def test_a_stored_state_still_loads():
    loader = DataLoader(SplitStream(), 4, num_workers=2)
    position = {"batch": 3, "turn": 1, "readers": [{"items": 5, "ended": True}, {"items": 4}]}
    loader.load_state_dict(loader.state_dict() | {"position": position, "plan": ["Iterate(SplitStream)"]})
    assert flat(loader) == list(range(9, 23))
