"""Finds the stock datasets inside `Subset` and `ConcatDataset`, and which of their records each index stands for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from feedline.core.columns import Array
from feedline.core.describe import qualified_name
from feedline.core.permutation import Positions
from feedline.core.source import Source
from feedline.torch.lowering.sources import HeldImages, ListedFiles
from feedline.torch.lowering.stock import NotLowered, stock_name, why_unknown

_FOLDERS = ("ImageFolder", "DatasetFolder", "ImageNet")
_COLOUR_ARRAYS = ("CIFAR10", "CIFAR100")
_GREY_ARRAYS = ("MNIST", "FashionMNIST", "KMNIST", "EMNIST")


@dataclass(frozen=True)
class Part:
    """Some records of a stock dataset, and the indices that they have in the outermost one."""

    dataset: Any
    records: Positions
    indices: Positions


def wrapper_name(dataset: Any) -> str | None:
    name = stock_name(dataset, "torch.utils.data")
    return name if name in ("Subset", "ConcatDataset") else None


def dataset_name(dataset: Any) -> str | None:
    name = stock_name(dataset, "torchvision.datasets")
    return name if name in (*_FOLDERS, *_COLOUR_ARRAYS, *_GREY_ARRAYS) else None


def find_parts(dataset: Any) -> list[Part]:
    wrapper = wrapper_name(dataset)
    if wrapper == "Subset":
        parts = find_parts(dataset.dataset)
        return _chosen(parts, _subset_indices(dataset.indices, len(dataset.dataset)))
    if wrapper == "ConcatDataset":
        parts, start = [], 0
        for member, end in zip(dataset.datasets, dataset.cumulative_sizes, strict=True):
            parts += [Part(part.dataset, part.records, part.indices + start) for part in find_parts(member)]
            if len(member) != end - start:
                raise NotLowered("a member of the ConcatDataset has changed its length since it was joined")
            start = end
        return parts
    if dataset_name(dataset) is None:
        stock = stock_name(dataset, "torchvision.datasets")
        reason = "only ImageFolder, CIFAR and MNIST are known" if stock else why_unknown(dataset)
        raise NotLowered(f"{qualified_name(dataset)} runs as written, since {reason}")
    everything = np.arange(len(dataset))
    return [Part(dataset, everything, everything)] if len(everything) else []


def _subset_indices(given: Any, size: int) -> Positions:
    indices = np.asarray(given)
    if not indices.size:
        return np.zeros(0, np.int64)
    if indices.ndim != 1 or indices.dtype.kind not in "iu" or indices.min() < -size or indices.max() >= size:
        raise NotLowered(f"the indices of the Subset are not all integers within its dataset's {size:,} rows")
    return indices.astype(np.int64) % size


def _chosen(parts: list[Part], indices: Positions) -> list[Part]:
    size = sum(len(part.indices) for part in parts)
    owners, records = np.empty(size, np.int64), np.empty(size, np.int64)
    for number, part in enumerate(parts):
        owners[part.indices], records[part.indices] = number, part.records
    owners, records = owners[indices], records[indices]
    places = [np.flatnonzero(owners == number) for number in range(len(parts))]
    return [Part(part.dataset, records[at], at) for part, at in zip(parts, places, strict=True) if len(at)]


@dataclass(frozen=True)
class StockSource:
    """`label_kind` is the library whose numbers `dataset[i]` gives: "python", "numpy" or "torch"."""

    source: Source
    channels: int
    label_kind: str


def stock_source(part: Part) -> StockSource:
    dataset, name = part.dataset, type(part.dataset).__name__
    if name in _FOLDERS:
        _check_loader(dataset)
        samples = [dataset.samples[record] for record in part.records.tolist()]
        labels, kind = _labels(name, [sample[1] for sample in samples])
        return StockSource(ListedFiles(name, labels, dataset.root, [sample[0] for sample in samples]), 3, kind)
    grey = name in _GREY_ARRAYS
    held = isinstance(dataset.data, torch.Tensor if grey else np.ndarray) and getattr(dataset.data, "is_cpu", True)
    images = np.asarray(dataset.data) if held else np.zeros(0)
    if images.dtype != np.uint8 or images.ndim < 3 or images.shape[3:] != (() if grey else (3,)):
        raise NotLowered(f"the data of {name} is no longer one array of 8-bit images")
    if len(dataset.targets) < len(images):
        raise NotLowered(f"{name} has {len(images):,} images, but {len(dataset.targets):,} targets")
    labels, kind = _labels(name, dataset.targets)
    if grey:
        images, labels, kind = images[..., None], labels.astype(np.int64).reshape(len(labels)), "python"
    return StockSource(HeldImages(name, labels[part.records], images, part.records), images.shape[3], kind)


def _check_loader(dataset: Any) -> None:
    import torchvision
    from torchvision.datasets import folder

    default = dataset.loader is folder.default_loader and torchvision.get_image_backend() == "PIL"
    if not (default or dataset.loader is folder.pil_loader):
        raise NotLowered(f"{type(dataset).__name__} opens its files with {qualified_name(dataset.loader)}")


def _labels(name: str, targets: Any) -> tuple[Array, str]:
    if isinstance(targets, torch.Tensor):
        kinds: set[type] = {torch.Tensor}
    else:
        kinds = set(map(type, targets))
    kind = kinds.pop() if len(kinds) == 1 else object
    library = "python" if kind in (int, float, bool) else kind.__module__
    try:
        labels = np.array(np.asarray(targets)) if library in ("python", "numpy", "torch") else None
    except (ValueError, TypeError, RuntimeError):
        labels = None
    if labels is None or labels.dtype.kind not in "biuf":
        raise NotLowered(f"the targets of {name} are not all numbers of one type")
    return labels, library
