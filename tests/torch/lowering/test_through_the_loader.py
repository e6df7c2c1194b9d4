"""Lowering as a script meets it."""

import random

import pytest
import torch
from torchvision import datasets, transforms

from feedline.torch import DataLoader
from tests.support.images import write_image_folder
from tests.support.torchvision_sets import cifar


def assert_equal(ours, theirs):
    torch.testing.assert_close(list(ours), list(theirs), rtol=0, atol=0)


@pytest.mark.parametrize(
    "arguments",
    [
        {"batch_size": 5, "drop_last": True},
        {"batch_size": None},
        {"batch_size": 4, "sampler": [7, 7, 0, 3, 11]},
        {"batch_sampler": [[3, 1], [0], [9, 2, 2]]},
        {"batch_size": 5, "collate_fn": lambda samples: [(image * 2, label) for image, label in samples]},
    ],
    ids=["batches", "samples", "sampler", "batch_sampler", "collate_fn"],
)
def test_the_loaders_arguments_keep_their_meaning(arguments):
    dataset = cifar(transforms.Compose([transforms.Resize(20), transforms.ToTensor()]))
    loader = DataLoader(dataset, **arguments)
    assert "lowered CIFAR10 with Resize, ToTensor" in loader.explain()
    assert_equal(loader, torch.utils.data.DataLoader(dataset, **arguments))


def test_an_edit_between_epochs_holds_from_the_next_one():
    resize = transforms.Resize(16)
    dataset = cifar(transforms.Compose([resize, transforms.ToTensor()]))
    loader = DataLoader(dataset, 4)
    for size in (16, 24, 8):
        resize.size, dataset.targets[0] = size, size
        assert_equal(loader, torch.utils.data.DataLoader(dataset, 4))


def test_a_random_rest_gives_the_same_bytes_for_any_worker_count(tmp_path):
    steps = [transforms.RandomResizedCrop(16), lambda image: image.rotate(90 * random.random()), transforms.ToTensor()]
    dataset = datasets.ImageFolder(write_image_folder(tmp_path), transforms.Compose(steps))
    first, *others = (list(DataLoader(dataset, 4, True, num_workers=count, seed=1)) for count in (None, 0, 2))
    for other in others:
        assert_equal(other, first)
