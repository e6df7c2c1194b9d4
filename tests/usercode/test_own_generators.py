"""albumentations is seeded for each batch, and any other generator that a dataset holds repeats from run to run."""

import os
import random
import time

import numpy as np
import pytest
import torch

import feedline as fl
from feedline.torch import DataLoader
from tests.support.images import textured

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
import albumentations as A

pytestmark = pytest.mark.filterwarnings("error::feedline.FeedlineWarning")

PIXELS = textured(48, 48)


def pipeline(seed=None):
    return A.Compose([A.RandomResizedCrop((8, 8)), A.OneOf([A.GaussNoise(), A.RandomGamma()], p=1)], seed=seed)


class Rows(torch.utils.data.Dataset):
    def __init__(self, read):
        self.read = read

    def __len__(self):
        return 24

    def __getitem__(self, index):
        time.sleep(os.urandom(1)[0] / 100_000)
        return self.read(index)


def augmented(transform):
    return Rows(lambda _: transform(image=PIXELS)["image"])


def rows(batches):
    return [row.numpy().tobytes() for batch in batches for row in batch]


@pytest.mark.parametrize("seed", [None, 137])
def test_albumentations_neither_repeats_nor_depends_on_workers(seed):
    transform = pipeline(seed)

    def reseed(worker):
        transform.set_random_seed(worker)

    own_state = transform.py_random.getstate()
    inline = DataLoader(augmented(transform), 4, seed=0)
    whole = rows(inline) + rows(inline)
    assert len(set(whole)) == 48 and transform.py_random.getstate() == own_state
    loader = DataLoader(augmented(transform), 4, seed=0, num_workers=2, worker_init_fn=reseed)
    batches = iter(loader)
    assert rows([next(batches)]) == whole[:4]
    resumed = DataLoader(augmented(pipeline(seed)), 4)
    resumed.load_state_dict(loader.state_dict())
    assert rows(resumed) == rows(batches) == whole[4:24]


def test_albumentations_keeps_what_its_seeds_mean():
    first, same, other, fixed = pipeline(1), pipeline(1), pipeline(2), pipeline()

    def read(index):
        fixed.set_random_seed(index)
        return [each(image=PIXELS)["image"] for each in (first, same, other, fixed, pipeline())]

    one, two = (next(iter(DataLoader(Rows(read), 4, seed=0))) for _ in range(2))
    assert one[0].equal(one[1]) and not one[0].equal(one[2]) and one[4].equal(two[4])
    np.testing.assert_array_equal(one[3][2], pipeline(2)(image=PIXELS)["image"])


def test_albumentations_is_seeded_in_a_map_too():
    transform = pipeline()
    images = fl.NumpySlicesDataset(np.arange(64)).map(lambda _: transform(image=PIXELS)["image"]).batch(8)
    inline, parallel = (np.vstack([x for (x,) in images.loader(seed=0, workers=count)]) for count in (0, 2))
    np.testing.assert_array_equal(inline, parallel)
    assert len({image.tobytes() for image in inline}) == 64


class Drawing(Rows):
    def __init__(self, generator=None):
        self.generator = generator

    def read(self, index):
        return self.generator.random()


class Lazy(Drawing):
    def read(self, index):
        self.generator = self.generator or random.Random(torch.utils.data.get_worker_info().id)
        return super().read(index)


def give_generator(worker):
    torch.utils.data.get_worker_info().dataset.generator = np.random.default_rng(worker)


def reseed(worker):
    torch.utils.data.get_worker_info().dataset.generator.seed(worker)


@pytest.mark.parametrize(
    ("make", "start"), [(Drawing, give_generator), (Lazy, None), (lambda: Drawing(random.Random(0)), reseed)]
)
def test_a_generator_for_each_worker_gives_torchs_draws(make, start):
    theirs, ours = (
        rows(kind(make(), 2, num_workers=2, worker_init_fn=start)) for kind in (torch.utils.data.DataLoader, DataLoader)
    )
    assert ours == theirs


def test_a_copied_generator_is_reported_and_repeats_from_run_to_run():
    with pytest.warns(fl.FeedlineWarning, match="Drawing holds a random generator.*will repeat"):
        ours = rows(DataLoader(Drawing(random.Random(0)), 2, num_workers=2))
    assert ours == rows(torch.utils.data.DataLoader(Drawing(random.Random(0)), 2, num_workers=2))
    loader = DataLoader(Drawing(random.Random(0)), 2)
    next(iter(loader))
    with pytest.warns(fl.FeedlineWarning, match="in no checkpoint"):
        loader.load_state_dict(loader.state_dict())


def test_a_generator_that_a_library_keeps_for_itself_is_not_reported():
    import datasets

    table = datasets.Dataset.from_dict({"x": [1, 2, 3, 4]}).with_transform(lambda rows: rows)
    assert [batch["x"].tolist() for batch in DataLoader(table, 2, num_workers=2)] == [[1, 2], [3, 4]]
