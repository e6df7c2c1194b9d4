"""The sources for well-known datasets, databases and graphs."""

from feedline.api.sources.annotated_images import CelebADataset, CocoDataset, ManifestDataset, VOCDataset
from feedline.api.sources.small_images import Cifar10Dataset, Cifar100Dataset, FashionMnistDataset, MnistDataset

__all__ = [
    "CelebADataset",
    "Cifar10Dataset",
    "Cifar100Dataset",
    "CocoDataset",
    "FashionMnistDataset",
    "ManifestDataset",
    "MnistDataset",
    "VOCDataset",
]
