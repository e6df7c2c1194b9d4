"""A modern classification recipe: JPEG, random resized crop, flip, RandAugment, normalize, erasing and MixUp."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from benchmarks.case import CORES, Case, Contender, rate
from benchmarks.image_loaders import BATCH, MEAN, STD
from benchmarks.suites.images import photographs

CLASSES = 1000
ERASING, ALPHA = 0.25, 0.8


def feedline(folder: Path) -> Iterable[Any]:
    import feedline as fl
    from feedline import vision

    steps = [
        *(vision.Decode(), vision.RandomResizedCrop(224), vision.RandomHorizontalFlip(), vision.RandAugment()),
        *(vision.Normalize(MEAN, STD), vision.HWC2CHW(), vision.RandomErasing(ERASING)),
    ]
    dataset = fl.ImageFolderDataset(folder).map(steps, "image").batch(BATCH)
    dataset = dataset.map(vision.MixBatch(CLASSES, mixup_alpha=ALPHA, cutmix_alpha=0), ["image", "label"])
    return (images for images, _ in dataset.loader(seed=0))


def torchvision(folder: Path, pillow: bool = False) -> Iterable[Any]:
    import torch
    from torchvision import datasets, io
    from torchvision.transforms import v2

    steps = [
        *(v2.RandomResizedCrop(224), v2.RandomHorizontalFlip(), v2.RandAugment(), *([v2.PILToTensor()] * pillow)),
        *(v2.ToDtype(torch.float32), v2.Normalize(MEAN, STD, inplace=True), v2.RandomErasing(ERASING, inplace=True)),
    ]
    read = datasets.folder.pil_loader if pillow else functools.partial(io.decode_image, mode="RGB")
    dataset = datasets.ImageFolder(folder, v2.Compose(steps), loader=read)
    mix = v2.MixUp(alpha=ALPHA, num_classes=CLASSES)

    def collate(rows: list[Any]) -> Any:
        return mix(*torch.utils.data.default_collate(rows))

    loader = torch.utils.data.DataLoader(dataset, BATCH, shuffle=True, num_workers=CORES, collate_fn=collate)
    return (images for images, _ in loader)


def mindspore(folder: Path) -> Iterable[Any]:
    import mindspore.dataset as ds
    from mindspore.dataset import transforms, vision

    ds.config.set_num_parallel_workers(CORES)
    steps = [
        *(vision.RandomCropDecodeResize(224), vision.RandomHorizontalFlip(), vision.RandAugment()),
        *(vision.Normalize(MEAN, STD), vision.HWC2CHW()),
    ]
    dataset = ds.ImageFolderDataset(str(folder), shuffle=True).map(steps, "image")
    # Its erasing is written in Python. On threads, the images need not be sent to a process and back.
    dataset = dataset.map(vision.RandomErasing(ERASING, inplace=True), "image", python_multiprocessing=False)
    dataset = dataset.map(transforms.OneHot(CLASSES), "label").batch(BATCH)
    dataset = dataset.map(vision.MixUpBatch(ALPHA), ["image", "label"])
    return (images for images, _ in dataset.create_tuple_iterator(num_epochs=1, output_numpy=True, do_copy=False))


def speed(epoch: Callable[..., Iterable[Any]], folder: Path, **options: Any) -> float:
    return rate(epoch(folder, **options), len, warm_up=2)


def contender(epoch: Callable[..., Iterable[Any]], peer: str | None = None, **options: Any) -> Contender:
    return Contender(functools.partial(speed, epoch, **options), peer)


OURS = {"feedline": contender(feedline)}
TORCHVISION = {"torchvision": contender(torchvision), "torchvision on PIL": contender(torchvision, pillow=True)}
CASES = [
    Case("randaugment", "img/s", photographs, OURS | TORCHVISION, bar=2),
    Case("randaugment-mindspore", "img/s", photographs, OURS | {"MindSpore": contender(mindspore, "mindspore")}, bar=1),
]
