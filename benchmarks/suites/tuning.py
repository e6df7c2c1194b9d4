"""The automatic settings against manual ones."""

import functools
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.case import CORES, Case, Contender, rate
from benchmarks.suites.rows import nothing


def small_images(folder: Path) -> Any:
    import numpy as np

    import feedline as fl
    from feedline import vision

    images = np.random.default_rng(0).integers(0, 256, (50_000, 32, 32, 3), np.uint8)
    steps = [vision.RandomCrop(32, 4), vision.RandomHorizontalFlip(), vision.ToTensor()]
    return fl.NumpySlicesDataset(images).repeat(8).map(steps).batch(128)


def slow_storage(folder: Path) -> Any:
    """Stands in for a network file system: each row waits 2 ms."""
    import time

    import feedline as fl

    class Distant(fl.Source):
        columns, frees_gil = ("index",), True

        def __len__(self) -> int:
            return 40_000

        def read(self, indices: Any) -> Any:
            time.sleep(0.002 * len(indices))
            return [indices]

    return fl.from_source(Distant()).batch(8)


def speed(build: Callable[[Path], Any], warm_up: int, folder: Path, **settings: Any) -> float:
    batches = itertools.islice(build(folder).loader(seed=0, **settings), 5000)
    return rate(batches, lambda batch: len(batch[0]), warm_up)


def automatic(name: str, build: Callable[[Path], Any], warm_up: int, manual: list[dict[str, Any]]) -> Case:
    run = functools.partial(speed, build, warm_up)
    others = {
        ", ".join(f"{k}={v}" for k, v in each.items()): Contender(functools.partial(run, **each)) for each in manual
    }
    return Case(name, "rows/s", nothing, {"auto": Contender(run), **others}, bar=0.9)


MANUAL = [{"workers": CORES}, {"workers": 2 * CORES}, {"workers": CORES, "memory": "1GB"}]

CASES = [
    automatic("auto-small-images", small_images, 20, MANUAL),
    automatic("auto-slow-storage", slow_storage, 1000, [{"workers": 16}, {"workers": 32}]),
]
