"""A replay that gives other items than the saved pass is reported, and a faithful one is not."""

import itertools
import json
import random
import warnings

import pytest
import torch
import webdataset

import feedline as fl
from feedline.torch import DataLoader


def order(faithful):
    """The two part ways only after a while."""
    return [*range(40), *(random if faithful else random.Random()).sample(range(40, 200), 160)]


class Stream(torch.utils.data.IterableDataset):
    def __init__(self, faithful):
        self.faithful = faithful

    def __iter__(self):
        return ({"x": torch.tensor([row / 2]), "path": f"/{id(self)}/{row}.jpg"} for row in order(self.faithful))


class Sampler(Stream):
    def __iter__(self):
        return iter(order(self.faithful))


def warnings_of_a_resume(make):
    loader = make()
    list(itertools.islice(batches := iter(loader), 9))
    state = json.loads(json.dumps(loader.state_dict()))
    del batches
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        resumed = make()
        resumed.load_state_dict(state)
        assert list(resumed)
    return [str(each.message) for each in caught if each.category is fl.FeedlineWarning]


@pytest.mark.parametrize("faithful", [True, False])
@pytest.mark.parametrize(
    "make",
    [
        lambda faithful: DataLoader(Stream(faithful), 10, seed=0),
        lambda faithful: DataLoader(Stream(faithful), 10, seed=0, num_workers=1),
        lambda faithful: DataLoader(list(range(200)), 10, sampler=Sampler(faithful), seed=0),
        lambda faithful: fl.GeneratorDataset(lambda: iter(order(faithful)), ["x"]).batch(10).loader(seed=0),
    ],
)
def test_only_a_replay_that_strays_is_reported(make, faithful):
    told = warnings_of_a_resume(lambda: make(faithful))
    assert len(told) == (not faithful) and all("gave other items than before" in each for each in told)


@pytest.mark.parametrize("seed", [None, 1])
def test_the_advice_for_webdataset_works(tmp_path, seed):
    for shard in range(4):
        with webdataset.TarWriter(str(tmp_path / f"{shard}.tar")) as tar:
            for row in range(shard * 50, shard * 50 + 50):
                tar.write({"__key__": f"{row:04d}", "cls": row})

    def make():
        rows = webdataset.WebDataset(f"{tmp_path}/{{0..3}}.tar", shardshuffle=4, seed=seed, detshuffle=bool(seed))
        return DataLoader(rows.shuffle(50, seed=seed).decode().to_tuple("cls"), 10, num_workers=2, seed=0)

    assert len(warnings_of_a_resume(make)) == (seed is None)
