"""Code that relied on elements being made one at a time, and on branches sharing one loop."""

from collections import deque

import numpy as np
import pytest

import feedline.datapipes as dp


class Refilling(dp.iter.IterDataPipe):
    def __init__(self, buffer, wrap):
        self.buffer, self.wrap = buffer, wrap

    def __iter__(self):
        for number in range(5):
            self.buffer[0] = number
            yield self.wrap(self.buffer)

    def __len__(self):
        return 5


@pytest.mark.parametrize("make", [np.array, list, deque, bytearray])
@pytest.mark.parametrize(
    ("wrap", "first"),
    [
        (lambda buffer: buffer, lambda element: element[0]),
        (lambda buffer: (buffer, "label"), lambda element: element[0][0]),
        (lambda buffer: {"x": buffer}, lambda element: element["x"][0]),
    ],
)
def test_a_buffer_may_be_filled_again(make, wrap, first):
    assert list(Refilling(make([0]), wrap).map(first)) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("looked_at", [0, 1])
def test_branches_agree_after_a_look_at_one(looked_at):
    branches = dp.iter.IterableWrapper(range(50)).shuffle().map(lambda n: (n, n)).unzip(2)
    next(iter(branches[looked_at]))
    epochs = [list(zip(*branches, strict=True)) for _ in range(2)]
    assert all(x == y for pairs in epochs for x, y in pairs)
    assert epochs[0] != epochs[1] and sorted(epochs[0]) == sorted(epochs[1])
