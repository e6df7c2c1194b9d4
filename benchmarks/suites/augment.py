"""Heavy augmentation of JPEGs: RandAugment with erasing and MixUp, and 2 + 6 views with colour jitter and blur."""

import functools
import itertools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from benchmarks.case import CORES, Case, Contender, rate
from benchmarks.image_loaders import BATCH, MEAN, STD
from benchmarks.suites.images import photographs

CLASSES = 1000
ERASING, ALPHA = 0.25, 0.8
JITTER = 0.4, 0.4, 0.2, 0.1
CROPS = [(224, (0.4, 1.0))] * 2 + [(96, (0.05, 0.4))] * 6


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


def torchvision(folder: Path, pillow: bool = False, workers: int = CORES) -> Iterable[Any]:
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

    loader = torch.utils.data.DataLoader(dataset, BATCH, shuffle=True, num_workers=workers, collate_fn=collate)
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


def feedline_views(folder: Path) -> Iterable[Any]:
    import feedline as fl
    from feedline import transforms, vision

    def view(size: int, scale: tuple[float, float]) -> list[Any]:
        return [
            *(vision.RandomResizedCrop(size, scale), vision.RandomHorizontalFlip()),
            *(transforms.RandomApply([vision.RandomColorAdjust(*JITTER)], 0.8), vision.RandomGrayscale(0.2)),
            *(vision.RandomGaussianBlur(9, prob=0.5), vision.Normalize(MEAN, STD), vision.HWC2CHW()),
        ]

    steps, names = [vision.Decode(), vision.Views([view(*crop) for crop in CROPS])], [f"view{at}" for at in range(8)]
    return (views[0] for views in fl.ImageFolderDataset(folder).map(steps, "image", names).batch(32).loader(seed=0))


def torchvision_views(folder: Path, pillow: bool = False) -> Iterable[Any]:
    import torch
    from torchvision import datasets, io
    from torchvision.transforms import v2

    def view(size: int, scale: tuple[float, float]) -> Any:
        steps = [
            *(v2.RandomResizedCrop(size, scale), v2.RandomHorizontalFlip()),
            *(v2.RandomApply([v2.ColorJitter(*JITTER)], 0.8), v2.RandomGrayscale(0.2), *([v2.PILToTensor()] * pillow)),
            *(v2.RandomApply([v2.GaussianBlur(9)]), v2.ToDtype(torch.float32), v2.Normalize(MEAN, STD, inplace=True)),
        ]
        return v2.Compose(steps)

    pipelines = [view(*crop) for crop in CROPS]
    read = datasets.folder.pil_loader if pillow else functools.partial(io.decode_image, mode="RGB")
    dataset = datasets.ImageFolder(folder, lambda image: [pipeline(image) for pipeline in pipelines], loader=read)
    loader = torch.utils.data.DataLoader(dataset, 32, shuffle=True, num_workers=CORES)
    # A whole epoch would take it too long.
    return (views[0] for views, _ in itertools.islice(loader, 2 + 3 * CORES))


def speed(epoch: Callable[..., Iterable[Any]], folder: Path, **options: Any) -> float:
    return rate(epoch(folder, **options), len, warm_up=2)


def contender(epoch: Callable[..., Iterable[Any]], peer: str | None = None, **options: Any) -> Contender:
    return Contender(functools.partial(speed, epoch, **options), peer)


OURS = {"feedline": contender(feedline)}
TORCHVISION = {
    "torchvision": contender(torchvision),
    f"torchvision, {2 * CORES} workers": contender(torchvision, workers=2 * CORES),
    "torchvision on PIL": contender(torchvision, pillow=True),
}
VIEWS = {
    "feedline": contender(feedline_views),
    "torchvision": contender(torchvision_views),
    "torchvision on PIL": contender(torchvision_views, pillow=True),
}
CASES = [
    Case("randaugment", "img/s", photographs, OURS | TORCHVISION, bar=2),
    Case("randaugment-mindspore", "img/s", photographs, OURS | {"MindSpore": contender(mindspore, "mindspore")}, bar=1),
    Case("multi-crop", "img/s", functools.partial(photographs, copies=2), VIEWS, bar=1.8),
]
