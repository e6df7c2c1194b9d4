import copy
import pickle

import cloudpickle
import numpy as np
import pytest

import feedline as fl
from feedline.torch import DataLoader


class Scheduled:
    epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __len__(self):
        return 1

    def __getitem__(self, index):
        return self.epoch


class Slotted:
    __slots__ = ("epoch",)
    set_epoch, __len__, __getitem__ = Scheduled.set_epoch, Scheduled.__len__, Scheduled.__getitem__


class Picking(Scheduled):
    def __iter__(self):
        return iter([self.epoch])


class OwnSampler(Picking, fl.Sampler):
    pass


class PickingBatches(Scheduled):
    def __iter__(self):
        return iter([[self.epoch]])


def numbers(**arguments):
    return fl.GeneratorDataset(list(range(10)), "x", **arguments).loader()


USES = {
    "source": (Scheduled, lambda owner: fl.GeneratorDataset(owner, "x").loader()),
    "source with slots": (Slotted, lambda owner: fl.GeneratorDataset(owner, "x").loader()),
    "iterable sampler": (Picking, lambda owner: numbers(sampler=owner)),
    "Sampler": (OwnSampler, lambda owner: numbers(sampler=owner)),
    "batch sampler": (PickingBatches, lambda owner: numbers(batch_sampler=owner)),
    "torch dataset": (Scheduled, DataLoader),
    "torch sampler": (Picking, lambda owner: DataLoader(range(10), sampler=owner)),
}


def seen(loader):
    return np.asarray(list(loader)[0]).item()  # noqa: RUF015


@pytest.mark.parametrize("use", USES)
def test_the_users_set_epoch_wins(use):
    kind, make = USES[use]
    owner = kind()
    loader = make(owner)
    assert [seen(loader), seen(loader)] == [0, 1]
    owner.set_epoch(7)
    assert [seen(loader), seen(loader)] == [7, 7]


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    "copier", [copy.copy, copy.deepcopy, *(lambda x, m=m: m.loads(m.dumps(x)) for m in (pickle, cloudpickle))]
)
def test_a_copy_of_a_watched_object_is_its_own(use, copier):
    kind, make = USES[use]
    owner = kind()
    loader = make(owner)
    assert seen(loader) == 0
    other = copier(owner)
    other.set_epoch(5)
    assert (owner.epoch, other.epoch, seen(loader)) == (0, 5, 1)


def test_a_copy_of_a_loader_still_notices_the_user():
    loader = copy.deepcopy(DataLoader(Scheduled()))
    loader.dataset.set_epoch(7)
    assert seen(loader) == 7


def test_a_sampler_serves_two_datasets_at_once():
    class Backwards(fl.Sampler):
        def __iter__(self):
            given = 0
            while given < self.dataset_size:
                given += 1
                yield self.dataset_size - given

    sampler = Backwards()
    long, short = (fl.NumpySlicesDataset({name: np.arange(n)}, sampler=sampler) for name, n in (("a", 6), ("b", 2)))
    assert [int(x) for (x,) in long] == [5, 4, 3, 2, 1, 0]
    assert [tuple(map(int, row)) for row in fl.zip((long, short))] == [(5, 1), (4, 0)]
