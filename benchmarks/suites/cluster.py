"""The training recipe through a Ray cluster on this machine's cores, and what a batch costs the loader's process."""

import contextlib
import functools
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from benchmarks import loopback_ray
from benchmarks.case import CORES, Case, Contender, rate
from benchmarks.image_loaders import BATCH, MEAN, STD
from benchmarks.suites.images import photographs


@contextlib.contextmanager
def cluster() -> Iterator[None]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        os.environ.update(loopback_ray.sealed_environment(Path(home)), RAY_TMPDIR=home)
        with loopback_ray.start(CORES):
            yield


def ours(folder: Path, executor: str, floats: bool = True) -> Iterable[Any]:
    import feedline as fl
    from feedline import vision

    steps = [vision.Decode(), vision.RandomResizedCrop(224), vision.RandomHorizontalFlip()]
    steps += [vision.Normalize(MEAN, STD), vision.HWC2CHW()] if floats else []
    return fl.ImageFolderDataset(folder).map(steps, "image").batch(BATCH).loader(seed=0, executor=executor)


def second_epoch(loader: Iterable[Any], size: Callable[[Any], int]) -> float:
    """The first one starts Ray's workers, and touches the pages of its object store."""
    for _ in loader:
        pass
    return rate(loader, size, warm_up=2 * CORES + 1)


def on_threads(folder: Path) -> float:
    return second_epoch(ours(folder, "threads"), lambda batch: len(batch[1]))


def on_ray(folder: Path) -> float:
    with cluster():
        return second_epoch(ours(folder, "ray"), lambda batch: len(batch[1]))


def _load_batch(batch: dict[str, Any]) -> dict[str, Any]:
    import torch
    from torchvision import io
    from torchvision.transforms import v2

    crop = v2.Compose([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()])
    images = torch.stack([crop(io.decode_image(path, mode="RGB")) for path in batch["path"]])
    return {"image": v2.functional.normalize(images.float(), MEAN, STD, inplace=True).numpy(), "label": batch["label"]}


def ray_data(folder: Path) -> float:
    """One task for each batch, from paths to normalized images, so that no decoded photograph crosses the store."""
    with cluster():
        import ray.data

        ray.data.DataContext.get_current().enable_progress_bars = False
        classes = sorted(folder.iterdir())
        rows = [{"path": str(path), "label": label} for label, name in enumerate(classes) for path in name.iterdir()]
        dataset = ray.data.from_items(rows, override_num_blocks=len(rows) // BATCH).randomize_block_order()
        batches = dataset.map_batches(_load_batch, batch_size=BATCH).iter_batches(batch_size=None)
        return second_epoch(batches, lambda batch: len(batch["label"]))


def driver_cost(folder: Path, floats: bool) -> float:
    """CPU time of all threads of the loader's process."""
    with cluster():
        loader = ours(folder, "ray", floats)
        for _ in loader:
            pass
        start = time.process_time()
        batches = sum(1 for _ in loader)
        return 1000 * (time.process_time() - start) / batches


CASES = [
    Case(
        "ray-same-cores",
        "img/s",
        functools.partial(photographs, copies=8),
        {"feedline on Ray": Contender(on_ray), "local threads": Contender(on_threads), "Ray Data": Contender(ray_data)},
        bar=0.7,
    ),
    Case(
        "ray-driver-cost",
        "ms of CPU a batch",
        photographs,
        {name: Contender(functools.partial(driver_cost, floats=name == "float32")) for name in ("uint8", "float32")},
        lower_is_better=True,
    ),
]
