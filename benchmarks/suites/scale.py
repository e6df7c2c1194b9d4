"""What a cache of decoded images gains and costs, and what a late resume costs."""

import functools
import itertools
import json
import statistics
import time
from pathlib import Path
from typing import Any

from benchmarks import image_loaders as loaders
from benchmarks.case import Case, Contender, rate
from benchmarks.suites import images

ROWS, BATCH = 10**7, 250


def photographs(data: Path, folder: Path) -> None:
    images.photographs(data, folder / "photos")


def cached_loader(folder: Path) -> Any:
    import feedline as fl
    from feedline import vision

    steps = [vision.RandomResizedCrop(224), vision.RandomHorizontalFlip()]
    steps += [vision.Normalize(loaders.MEAN, loaders.STD), vision.HWC2CHW()]
    return fl.ImageFolderDataset(folder / "photos", decode=True).cache().map(steps).batch(loaders.BATCH).loader(seed=0)


def cached_speed(epoch: int, folder: Path) -> float:
    loader = cached_loader(folder)
    for _ in itertools.chain.from_iterable([loader] * epoch):
        pass
    return rate((batch for batch, _ in loader), len, warm_up=4)


def long_loader(folder: Path) -> Any:
    import numpy as np

    import feedline as fl

    return fl.NumpySlicesDataset({"x": np.load(folder / "rows.npy", "r")}).batch(BATCH).loader(seed=0)


def save_late_state(data: Path, folder: Path) -> None:
    import numpy as np

    np.save(folder / "rows.npy", np.arange(ROWS))
    with long_loader(folder) as loader:
        for _ in itertools.islice(loader, ROWS * 9 // 10 // BATCH):
            pass
        (folder / "state.json").write_text(json.dumps(loader.state_dict()))


def first_batch(resume: bool, folder: Path) -> float:
    """From before the dataset is made, so that reading and checking the state count."""
    times = []
    for _ in range(300):
        start = time.perf_counter()
        with long_loader(folder) as loader:
            if resume:
                loader.load_state_dict(json.loads((folder / "state.json").read_text()))
            batches = iter(loader)
            next(batches)
            times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


UNCACHED = images.contenders(images.speed, ["DALI", "MindSpore", "tf.data", "Grain", "torchvision"])

CASES = [
    Case(
        "cache-second-epoch",
        "img/s",
        photographs,
        {**UNCACHED, "feedline": Contender(functools.partial(cached_speed, 1))},
        bar=5,
    ),
    Case(
        "cache-first-epoch",
        "img/s",
        photographs,
        {"feedline, filling": Contender(functools.partial(cached_speed, 0)), "feedline": UNCACHED["feedline"]},
        bar=0.5,
    ),
    Case(
        "cache-second-against-third",
        "img/s",
        photographs,
        {
            "second epoch": Contender(functools.partial(cached_speed, 1)),
            "third epoch": Contender(functools.partial(cached_speed, 2)),
        },
        bar=0.8,
    ),
    Case(
        "resume-late",
        "ms",
        save_late_state,
        {
            "resume at 90%": Contender(functools.partial(first_batch, True)),
            "fresh start": Contender(functools.partial(first_batch, False)),
        },
        bar=0.5,
        lower_is_better=True,
    ),
]
