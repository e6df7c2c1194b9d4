"""A folder of photographs: speed, start-up and memory."""

import functools
import itertools
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from benchmarks import image_loaders as loaders
from benchmarks.case import Case, Contender, rate
from benchmarks.photographs import add_tar, camera_photographs, photographs

Epoch = Callable[[Path, bool], Iterable[Any]]

PEERS = {
    "DALI": (loaders.dali, "dali"),
    "MindSpore": (loaders.mindspore, "mindspore"),
    "tf.data": (loaders.tensorflow, "tensorflow"),
    "Grain": (loaders.grain, "grain"),
    "turboloader": (loaders.turboloader, "turboloader"),
    "torchvision": (loaders.torchvision, None),
}
OURS = {"feedline": None, "release": "release"}
LONGEST_TIMING = 5.0


def long_epoch(data: Path, folder: Path) -> None:
    photographs(data, folder / "photos", 40)


def long_epoch_and_tar(data: Path, folder: Path) -> None:
    long_epoch(data, folder)
    add_tar(folder / "photos")


def from_cameras(data: Path, folder: Path) -> None:
    camera_photographs(data, folder / "photos")


def few_and_many(data: Path, folder: Path) -> None:
    photographs(data, folder / "few", 2)
    photographs(data, folder / "many", 20)


def speed(epoch: Epoch, folder: Path, train: bool = True) -> float:
    """Of a peer, whose epochs are all alike. A slow one is stopped early."""

    def for_a_while(batches: Iterable[Any]) -> Iterator[Any]:
        start = None
        for batch in batches:
            yield batch
            start = start or time.perf_counter()
            if time.perf_counter() - start > LONGEST_TIMING:
                return

    return rate(for_a_while(epoch(folder / "photos", train)), len, warm_up=4)


def our_speed(folder: Path, epoch: int, train: bool = True) -> float:
    loader = loaders.feedline_loader(folder / "photos", train)
    return [rate(loader, lambda batch: len(batch[0]), warm_up=4) for _ in range(epoch)][-1]


def large_speed(epoch: Epoch, folder: Path) -> float:
    """With no warm-up: among so few batches, any that were made before the clock started would flatter the figure."""
    return rate(epoch(folder / "photos", True), len)


def our_large_speed(folder: Path, epoch: int, draft: bool = False) -> float:
    """Each epoch has a loader of its own, which is closed, so that none starts with batches that were read ahead."""
    for number in range(epoch):
        with loaders.feedline_loader(folder / "photos", True, draft, seed=number) as loader:
            figure = rate(loader, lambda batch: len(batch[0]))
    return figure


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


def contenders(measure: Callable[..., float], peers: Iterable[str], **options: Any) -> dict[str, Contender]:
    chosen = {"feedline": (loaders.feedline, None), **{name: PEERS[name] for name in peers}}
    return {
        name: Contender(functools.partial(measure, epoch, **options), peer) for name, (epoch, peer) in chosen.items()
    }


def growth(name: str, label: str, files: str, epochs: int) -> Case:
    runs = {label: (files, epochs), "one epoch": ("few", 1)}
    ours = {key: Contender(functools.partial(our_peak_memory, *run)) for key, run in runs.items()}
    return Case(name, "MB", few_and_many, ours, bar=0.9, lower_is_better=True)


def against_peers(name: str, peers: Collection[str], train: bool, epoch: int, bar: float | None) -> Case:
    ours = Contender(functools.partial(our_speed, epoch=epoch, train=train))
    prepare = long_epoch_and_tar if "turboloader" in peers else long_epoch
    return Case(name, "img/s", prepare, contenders(speed, peers, train=train) | {"feedline": ours}, bar=bar)


def against_release(run: Callable[..., float], *arguments: Any, **options: Any) -> dict[str, Contender]:
    return {name: Contender(functools.partial(run, *arguments, **options), peer) for name, peer in OURS.items()}


def draft_against_exact(epoch: int) -> dict[str, Contender]:
    runs = {"draft=True": True, "exact": False}
    return {name: Contender(functools.partial(our_large_speed, epoch=epoch, draft=runs[name])) for name in runs}


CASES = [
    against_peers("jpeg-train", PEERS, train=True, epoch=2, bar=3),
    against_peers("jpeg-train-first-epoch", ["tf.data", "DALI"], train=True, epoch=1, bar=None),
    against_peers("jpeg-eval", [name for name in PEERS if name != "turboloader"], train=False, epoch=1, bar=1.5),
    Case("release-second-epoch", "img/s", long_epoch, against_release(our_speed, epoch=2), bar=1.4),
    Case("release-first-epoch", "img/s", long_epoch, against_release(our_speed, epoch=1), bar=1.1),
    Case("release-eval", "img/s", long_epoch, against_release(our_speed, epoch=1, train=False), bar=1.1),
    Case("release-first-batch", "s", photographs, against_release(first_batch, loaders.feedline), 1, True),
    Case("release-peak-memory", "MB", photographs, against_release(peak_memory, loaders.feedline), 1, True),
    Case("jpeg-large", "img/s", from_cameras, contenders(large_speed, ["tf.data"]), bar=1.6),
    Case("jpeg-draft", "img/s", from_cameras, draft_against_exact(epoch=2), bar=2),
    Case("jpeg-draft-first-epoch", "img/s", from_cameras, draft_against_exact(epoch=1), bar=2),
    Case("first-batch", "s", photographs, contenders(first_batch, ["DALI", "Grain"]), bar=1, lower_is_better=True),
    Case("peak-memory", "MB", photographs, contenders(peak_memory, ["DALI", "Grain"]), bar=1, lower_is_better=True),
    growth("memory-by-epochs", "ten epochs", "few", 10),
    growth("memory-by-files", "ten times the files", "many", 1),
]
