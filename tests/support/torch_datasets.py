"""Datasets as PyTorch users write them, and ways to take batches from loaders."""

import itertools
import json
import random

import numpy as np
import torch
from torch.utils.data import Dataset, IterableDataset, get_worker_info


class Rows(Dataset):
    def __init__(self, make=lambda index: index, size=23):
        self.make, self.size = make, size

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return self.make(index)


def draws(index):
    return index, random.random(), np.random.rand(), torch.rand((), dtype=torch.float64)


class Stream(IterableDataset):
    def __init__(self, make=lambda index: index, size=23):
        self.make, self.size = make, size

    def __iter__(self):
        return map(self.make, range(self.size))


class SplitStream(Stream):
    """Later workers get longer shares, so the workers end at different times."""

    def __iter__(self):
        info = get_worker_info()
        worker, count = (0, 1) if info is None else (info.id, info.num_workers)
        start, stop = (self.size * edge**2 // count**2 for edge in (worker, worker + 1))
        return map(self.make, range(start, stop))


def flat(batches):
    return [value for batch in batches for value in batch.tolist()]


def stop_after(loader, count):
    """The first batches of a pass, and the state after them as it comes back from JSON."""
    batches = iter(loader)
    first = list(itertools.islice(batches, count))
    return first, json.loads(json.dumps(loader.state_dict()))


class Rewinding(IterableDataset):
    """It is its own iterator, and each `iter` takes it back to the start."""

    def __iter__(self):
        self.count = 0
        return self

    def __next__(self):
        if self.count == 5:
            raise StopIteration
        self.count += 1
        return self.count
