"""One core count of `scripts/gpu-check`: each loader alone, and then feeding ResNet-50.

Each gives endless batches of random resized crops, flipped and normalized, as float32 on the device. Idle time is the
share of a training step that goes away when the same batch stays on the device.
"""

import contextlib
import itertools
import json
import os
import sys
import time
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]
ENDLESS = 10**8

Batches = Generator[tuple[Any, Any], None, None]


def feedline(folder: Path, batch: int, cores: int, device: str) -> Batches:
    import feedline as fl
    from feedline import vision

    steps = [vision.Decode(), vision.RandomResizedCrop(224), vision.RandomHorizontalFlip()]
    images = fl.ImageFolderDataset(folder).map([*steps, vision.Normalize(MEAN, STD), vision.HWC2CHW()], "image")
    with images.repeat().batch(batch).loader(seed=0, workers=cores, device=device) as loader:
        yield from loader


def _crop() -> Any:
    from torchvision.transforms import v2

    return v2.Compose([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()])


def _normalized(images: Any) -> Any:
    from torchvision.transforms import v2

    return v2.functional.normalize(images.float(), MEAN, STD, inplace=True)


def _torch_loader(dataset: Any, batch: int, cores: int, **more: Any) -> Any:
    from torch.utils.data import DataLoader, RandomSampler

    return DataLoader(dataset, batch, sampler=RandomSampler(dataset, num_samples=ENDLESS), num_workers=cores, **more)


def _decode(path: str) -> Any:
    from torchvision import io

    return io.decode_image(path, mode="RGB")


def torch_loader(folder: Path, batch: int, cores: int, device: str) -> Batches:
    """At its best: uint8 tensors from the start, pinned, and normalized on the device."""
    from torchvision import datasets

    dataset = datasets.ImageFolder(folder, _crop(), loader=_decode)
    for images, labels in _torch_loader(dataset, batch, cores, pin_memory=device != "cpu"):
        yield _normalized(images.to(device, non_blocking=True)), labels.to(device, non_blocking=True)


def _joined_files(rows: list[tuple[Any, int]]) -> Any:
    """One tensor for all files, since each one that leaves a worker costs a piece of shared memory."""
    import torch

    files, labels = zip(*rows, strict=True)
    return torch.cat(files), [len(file) for file in files], torch.tensor(labels)


def nvjpeg(folder: Path, batch: int, cores: int, device: str) -> Batches:
    """Workers only read the files."""
    import torch
    from torchvision import datasets, io

    dataset, crop = datasets.ImageFolder(folder, loader=io.read_file), _crop()
    for files, sizes, labels in _torch_loader(dataset, batch, min(cores, 4), collate_fn=_joined_files):
        images = io.decode_jpeg(list(files.split(sizes)), mode=io.ImageReadMode.RGB, device=device)
        yield _normalized(torch.stack([crop(image) for image in images])), labels.to(device, non_blocking=True)


def trainer(device: str) -> Callable[[Any, Any], None]:
    import torch
    from torchvision import models

    model = models.resnet50(weights=None).to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4, momentum=0.9)

    def step(images: Any, labels: Any) -> None:
        with torch.autocast(device, torch.float16, enabled=device != "cpu"):
            scores = model(images.contiguous(memory_format=torch.channels_last))
            loss = torch.nn.functional.cross_entropy(scores, labels % 1000)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step


def speed(batches: Iterator[Any], step: Callable[[Any, Any], None], warm_up: int, seconds: float, device: str) -> float:
    import torch

    def now() -> float:
        if device != "cpu":
            torch.cuda.synchronize()
        return time.perf_counter()

    for images, labels in itertools.islice(batches, warm_up):
        step(images, labels)
    start, count = now(), 0
    for images, labels in batches:
        step(images, labels)
        count += len(images)
        if time.perf_counter() > start + seconds:
            break
    return count / (now() - start)


def main(folder: Path, cores: int, seconds: float, mode: str) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    import torch

    torch.set_num_threads(cores)
    device = "cuda" if mode == "gpu" else "cpu"
    batch, warm_up = (1, 0) if mode == "rehearsal" else (128 if mode == "gpu" else 64, 2 * cores + 2)
    loaders = {"feedline": feedline, "torch": torch_loader} | (
        {} if mode == "cpu" else {"torchvision's nvJPEG": nvjpeg}
    )
    if mode != "cpu":
        step = trainer(device)
        resident = torch.randn(batch, 3, 224, 224, device=device), torch.zeros(batch, dtype=torch.long, device=device)
        unfed = speed(itertools.repeat(resident), step, warm_up + 1, seconds, device)
    for name, loader in loaders.items():
        row: dict[str, Any] = {"cores": cores, "loader": name}
        with contextlib.closing(loader(folder, batch, cores, device)) as batches:
            row["loading"] = speed(batches, lambda images, labels: None, warm_up, seconds, device)
        if mode != "cpu":
            with contextlib.closing(loader(folder, batch, cores, device)) as batches:
                row["training"] = speed(batches, step, warm_up, seconds, device)
            row["idle"] = max(0, 1 - row["training"] / unfed)
        print("\nrow:", json.dumps(row), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]), sys.argv[4])
