import numpy as np
import pytest

import feedline as fl


class Reshuffled:
    def __init__(self):
        self.order = np.arange(20)

    def on_epoch_end(self):
        np.random.shuffle(self.order)


class Indexed(Reshuffled):
    def __len__(self):
        return len(self.order)

    def __getitem__(self, index):
        return self.order[index]


class Iterated(Reshuffled):
    def __iter__(self):
        return iter(self.order)


def loader_for(kind, seed, workers=0):
    return fl.GeneratorDataset(kind(), "x", shuffle=False).loader(seed=seed, workers=workers)


def values(rows):
    return [int(x) for (x,) in rows]


@pytest.mark.parametrize("kind", [Indexed, Iterated])
def test_the_seed_decides_what_on_epoch_end_draws(kind):
    np.random.seed(0)
    first, again, other = ([values(each) for _ in range(3)] for each in (loader_for(kind, s) for s in (1, 1, 2)))
    assert first == again != other
    assert first[0] == list(range(20)) != first[1] != first[2]
    assert np.random.random() == np.random.RandomState(0).random()


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("kind", [Indexed, Iterated])
def test_a_source_that_reshuffles_itself_resumes_exactly(kind, workers):
    loader = loader_for(kind, 1)
    for _ in range(3):
        values(loader)
    rows = iter(loader)
    next(rows)
    resumed = loader_for(kind, 2, workers)
    resumed.peek()
    resumed.load_state_dict(loader.state_dict())
    assert [values(resumed), values(resumed)] == [values(rows), values(loader)]
