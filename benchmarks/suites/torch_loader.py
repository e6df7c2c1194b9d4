"""Datasets that feedline cannot look into, with torch's DataLoader and with ours. Both get the same two workers."""

import functools
import itertools
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.case import Case, Contender, rate
from benchmarks.suites.images import photographs
from benchmarks.suites.lowered import Script, loader_class

CLASSES = 10


def labelled_photographs(data: Path, folder: Path) -> None:
    photographs(data, folder, copies=2)
    for number, path in enumerate(sorted(folder.glob("*/*.jpg"))):
        path.with_suffix(".txt").write_text(f"{number % CLASSES}\n")


class Photographs:
    def __init__(self, folder: Path) -> None:
        self.paths = sorted(folder.glob("*/*.jpg"))

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Any:
        import cv2
        import numpy as np

        image = cv2.resize(cv2.imread(str(self.paths[index])), (224, 224)).astype(np.float32) / 255
        target = np.zeros(CLASSES, np.float32)
        target[int(self.paths[index].with_suffix(".txt").read_text())] = 1
        return image, target


def opaque_images(DataLoader: Any, folder: Path) -> Any:
    import cv2

    cv2.setNumThreads(0)
    return DataLoader(Photographs(folder), batch_size=32, shuffle=True, num_workers=2, persistent_workers=True)


class Table:
    def __init__(self) -> None:
        import torch

        self.features, self.labels = torch.rand(200_000, 32), torch.randint(CLASSES, (200_000,)).tolist()

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Any:
        return self.features[index], self.labels[index]


def cheap_rows(DataLoader: Any, folder: Path) -> Any:
    return DataLoader(Table(), batch_size=64, shuffle=True, num_workers=2, persistent_workers=True)


def used(loader: Any, seconds: float) -> Iterator[Any]:
    """Batches for some seconds, each read once, since shared memory costs its reader something too."""
    end = None
    while True:
        for batch in loader:
            end = end or time.perf_counter() + seconds
            batch[0].numpy().reshape(-1)[::1024].sum()
            yield batch
            if time.perf_counter() > end:
                return


def speed(script: Script, library: str, folder: Path) -> float:
    return rate(used(script(loader_class(library), folder), 3.0), lambda batch: len(batch[1]), warm_up=4)


def _kilobytes(path: str, *names: str) -> int:
    lines = (line.split() for line in Path(path).read_text().splitlines())
    return sum(int(words[1]) for words in lines if words[0].rstrip(":") in names)


def peak_memory(script: Script, library: str, folder: Path) -> float:
    """What all processes add to the memory after the imports, with a loop that is first quick and then slow.

    Shared memory is counted for the whole machine, since a batch on its way is mapped by no process.
    """
    import psutil

    def megabytes() -> float:
        family = [psutil.Process(), *psutil.Process().children()]
        private = sum(_kilobytes(f"/proc/{process.pid}/smaps_rollup", "Pss_Anon") for process in family)
        return (private + _kilobytes("/proc/meminfo", "Shmem")) / 1024

    def watch() -> None:
        while not done.wait(0.05):
            samples.append(megabytes())

    loader, done = script(loader_class(library), folder), threading.Event()
    samples, watcher = [megabytes()], threading.Thread(target=watch)
    batches = iter(loader)
    next(batches)
    watcher.start()
    for _ in batches:
        pass
    batches = iter(loader)
    for _ in itertools.islice(batches, 8):
        time.sleep(0.25)
    done.set()
    watcher.join()
    return max(samples) - samples[0]


def both(measure: Callable[[Script, str, Path], float], script: Script) -> dict[str, Contender]:
    return {library: Contender(functools.partial(measure, script, library)) for library in ("feedline", "torch")}


CASES = [
    Case("opaque-images", "img/s", labelled_photographs, both(speed, opaque_images), bar=1.1),
    Case("opaque-images-memory", "MB", labelled_photographs, both(peak_memory, opaque_images), 1, lower_is_better=True),
    Case("opaque-rows", "rows/s", lambda data, folder: None, both(speed, cheap_rows), bar=2),
]
