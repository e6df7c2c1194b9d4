"""Stock torchvision datasets around made-up data, since the real ones would have to be downloaded."""

import numpy as np
import torch
from torchvision import datasets

from tests.support.images import textured


def _holding(kind, data, targets, transform, target_transform):
    dataset = kind.__new__(kind)
    datasets.VisionDataset.__init__(dataset, "unused", transform=transform, target_transform=target_transform)
    dataset.data, dataset.targets = data, targets
    return dataset


def cifar(transform, count=12, target_transform=None, kind=datasets.CIFAR10, seed=0):
    data = np.stack([textured(32, 32, seed=seed + number) for number in range(count)])
    return _holding(kind, data, [number % 10 for number in range(count)], transform, target_transform)


def repeated(transform, pixels, count):
    """One image many times, so that an epoch shows the distribution of a random transform."""
    return _holding(datasets.CIFAR10, np.repeat(pixels[None], count, axis=0), [0] * count, transform, None)


def mnist(transform, count=12, target_transform=None, kind=datasets.MNIST):
    data = np.stack([textured(28, 28, 1, seed=number)[..., 0] for number in range(count)])
    return _holding(kind, torch.from_numpy(data), torch.arange(count) % 10, transform, target_transform)
