"""Datasets that feedline cannot look into. feedline has two workers, and torch its best number."""

import contextlib
import functools
import itertools
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.case import Case, Contender, rate
from benchmarks.suites import lowered
from benchmarks.suites.images import photographs
from benchmarks.suites.lowered import Script, loader_class

CLASSES = 10
SHARED = ("/dev/shm/", "/memfd:")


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


class Arrays(Table):
    def __init__(self) -> None:
        super().__init__()
        self.features = self.features.numpy()


def without_workers(table: type, DataLoader: Any, folder: Path) -> Any:
    return DataLoader(table(), batch_size=64, shuffle=True)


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


def family_megabytes() -> float:
    """The private and the shared memory of this process and its children.

    A batch on its way may be mapped by no process, so shared memory is counted by its files, each once.
    """
    import psutil

    private, shared = 0, {}
    for process in (psutil.Process(), *psutil.Process().children()):
        folder = Path(f"/proc/{process.pid}")
        private += 1024 * int((folder / "smaps_rollup").read_text().split("Pss_Anon:")[1].split()[0])
        for span, _, _, _, inode, *name in map(str.split, (folder / "maps").read_text().splitlines()):
            if name and name[0].startswith(SHARED):
                start, end = (int(edge, 16) for edge in span.split("-"))
                shared[int(inode)] = end - start
        for link in (folder / "fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if str(link.readlink()).startswith(SHARED):
                    status = link.stat()
                    shared[status.st_ino] = 512 * status.st_blocks
    return (private + sum(shared.values())) / 2**20


def peak_memory(script: Script, library: str, folder: Path) -> float:
    """The most that loading adds to the memory, with a loop that is first quick and then slow."""

    def watch() -> None:
        while not done.wait(0.05):
            samples.append(family_megabytes())

    loader, done = script(loader_class(library), folder), threading.Event()
    samples, watcher = [family_megabytes()], threading.Thread(target=watch)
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
    Case("opaque-images", "img/s", labelled_photographs, lowered.both(opaque_images, speed), bar=1.1),
    Case("opaque-images-memory", "MB", labelled_photographs, both(peak_memory, opaque_images), 1, lower_is_better=True),
    Case("opaque-rows", "rows/s", lambda data, folder: None, lowered.both(cheap_rows, speed), bar=1),
    *(
        Case(name, "rows/s", lambda data, folder: None, both(speed, functools.partial(without_workers, table)), bar=1)
        for name, table in (("no-workers-tensors", Table), ("no-workers-arrays", Arrays))
    ),
]
