"""A folder of photographs: speed, start-up, memory, and what the loader costs a Python training loop."""

import functools
import itertools
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from benchmarks import image_loaders as loaders
from benchmarks.case import Case, Contender, rate

Epoch = Callable[[Path, bool], Iterable[Any]]

PEERS = {
    "DALI": (loaders.dali, "dali"),
    "MindSpore": (loaders.mindspore, "mindspore"),
    "tf.data": (loaders.tensorflow, "tensorflow"),
    "Grain": (loaders.grain, "grain"),
    "torchvision": (loaders.torchvision, None),
}


def photographs(data: Path, folder: Path, copies: int = 6) -> None:
    """Links to each sample photograph, several times over, so that an epoch is long enough to time."""
    for path in (data / "imagenet").glob("*/*"):
        (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
        for copy in range(copies):
            (folder / path.parent.name / f"{copy}-{path.stem}.jpg").symlink_to(path.resolve())


def few_and_many(data: Path, folder: Path) -> None:
    photographs(data, folder / "few", 2)
    photographs(data, folder / "many", 20)


def speed(epoch: Epoch, folder: Path, train: bool = True) -> float:
    return rate(epoch(folder, train), len, warm_up=4)


def first_batch(epoch: Epoch, folder: Path) -> float:
    """From before the library is imported."""
    start = time.perf_counter()
    batches = iter(epoch(folder, True))
    next(batches)
    return time.perf_counter() - start


def _peak_megabytes() -> float:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return int(line.split()[1]) * 1024 / 1e6


def peak_memory(epoch: Epoch, folder: Path) -> float:
    for _ in epoch(folder, True):
        pass
    return _peak_megabytes()


def our_peak_memory(name: str, epochs: int, folder: Path) -> float:
    for _ in itertools.chain.from_iterable([loaders.feedline_loader(folder / name, True)] * epochs):
        pass
    return _peak_megabytes()


def slowdown(epoch: Epoch, folder: Path) -> float:
    """How much longer steps of pure Python take, 0.3 s each, when a batch is fetched before each of them."""

    def timed(steps: Iterable[Any], turns: int) -> float:
        start = time.perf_counter()
        for _ in steps:
            sum(number * number % 7 for number in range(turns))
        return time.perf_counter() - start

    turns = int(0.3 * 10**6 / timed([0], 10**6))
    alone = timed(range(8), turns)
    batches = iter(epoch(folder, True))
    timed(itertools.islice(batches, 5), turns)
    return timed(itertools.islice(batches, 8), turns) / alone


def contenders(measure: Callable[..., float], peers: Iterable[str] = PEERS, **options: Any) -> dict[str, Contender]:
    chosen = {"feedline": (loaders.feedline, None), **{name: PEERS[name] for name in peers}}
    return {
        name: Contender(functools.partial(measure, epoch, **options), peer) for name, (epoch, peer) in chosen.items()
    }


def growth(name: str, label: str, files: str, epochs: int) -> Case:
    runs = {label: (files, epochs), "one epoch": ("few", 1)}
    ours = {key: Contender(functools.partial(our_peak_memory, *run)) for key, run in runs.items()}
    return Case(name, "MB", few_and_many, ours, bar=0.9, lower_is_better=True)


CASES = [
    Case("jpeg-train", "img/s", photographs, contenders(speed), bar=1.5),
    Case("jpeg-eval", "img/s", photographs, contenders(speed, train=False), bar=1.5),
    Case("first-batch", "s", photographs, contenders(first_batch, ["DALI"]), bar=1, lower_is_better=True),
    Case("peak-memory", "MB", photographs, contenders(peak_memory, ["DALI"]), bar=1, lower_is_better=True),
    growth("memory-by-epochs", "ten epochs", "few", 10),
    growth("memory-by-files", "ten times the files", "many", 1),
    Case("consumer-slowdown", "x", photographs, contenders(slowdown, ["torchvision"]), lower_is_better=True),
]
