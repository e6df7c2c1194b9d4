"""One torchvision script, run with torch's DataLoader and with ours."""

import functools
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.case import CORES, Case, Contender, rate
from benchmarks.suites.images import photographs

Script = Callable[[Any, Path], Any]


def loader_class(library: str) -> Any:
    if library == "feedline":
        from feedline.torch import DataLoader
    else:
        from torch.utils.data import DataLoader
    return DataLoader


def image_folder(DataLoader: Any, folder: Path) -> Any:
    from torchvision import datasets, transforms

    steps = [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip(), transforms.ToTensor()]
    steps.append(transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
    dataset = datasets.ImageFolder(folder, transforms.Compose(steps))
    return DataLoader(dataset, batch_size=64, shuffle=True, num_workers=CORES, persistent_workers=True)


def patches(data: Path, folder: Path) -> None:
    """50,000 patches of 32 x 32 from the sample photographs. The content does not change the work."""
    import numpy as np
    from PIL import Image

    photos = [Image.open(path).convert("RGB").resize((416, 416)) for path in sorted((data / "imagenet").glob("*/*"))]
    tiles = np.stack(photos).reshape(-1, 13, 32, 13, 32, 3).swapaxes(2, 3).reshape(-1, 32, 32, 3)
    np.save(folder / "patches.npy", np.resize(tiles, (50_000, 32, 32, 3)))


def cifar(DataLoader: Any, folder: Path) -> Any:
    import numpy as np
    from torchvision import datasets, transforms

    steps = [transforms.RandomCrop(32, padding=4), transforms.RandomHorizontalFlip(), transforms.ToTensor()]
    steps.append(transforms.Normalize([0.4914, 0.4822, 0.4465], [0.247, 0.243, 0.261]))
    # Its constructor accepts only the real files, which would have to be downloaded.
    dataset = datasets.CIFAR10.__new__(datasets.CIFAR10)
    datasets.VisionDataset.__init__(dataset, folder, transform=transforms.Compose(steps))
    dataset.data = np.load(folder / "patches.npy")
    dataset.targets = [number % 10 for number in range(len(dataset.data))]
    return DataLoader(dataset, batch_size=128, shuffle=True, num_workers=CORES, persistent_workers=True)


def speed(script: Script, library: str, folder: Path, seconds: float = 3.0) -> float:
    loader = script(loader_class(library), folder)

    def batches() -> Any:
        end = None
        while True:
            for batch in loader:
                end = end or time.perf_counter() + seconds
                yield batch
                if time.perf_counter() > end:
                    return

    return rate(batches(), lambda batch: len(batch[1]), warm_up=CORES)


def pauses(library: str, folder: Path) -> tuple[float, float]:
    """The median wait from an epoch's last batch to the next one's first, and a batch's usual time, in ms.

    Each step takes as long as the loader needs for a batch, as in a training run that is only just kept fed. Without
    steps, every wait would be one batch's time, wherever it fell.
    """
    loader = image_folder(loader_class(library), folder)
    step = loader.batch_size / rate(loader, lambda batch: len(batch[1]), warm_up=CORES)
    waits = []
    for _ in range(3):
        asked = time.perf_counter()
        for number, _ in enumerate(loader):
            if number == 0:
                waits.append(time.perf_counter() - asked)
            time.sleep(step)
            last = time.perf_counter()
        # Finding out that the epoch is over belongs to the pause.
        waits.append(time.perf_counter() - last)
    between = [end + start for end, start in zip(waits[1::2], waits[2::2], strict=False)]
    return 1000 * statistics.median(between), 1000 * step


def with_workers(script: Script, count: int) -> Script:
    def changed(DataLoader: Any, folder: Path) -> Any:
        workers = {"num_workers": count, "persistent_workers": count > 0}
        return script(lambda *args, **given: DataLoader(*args, **given | workers), folder)

    return changed


def both(script: Script, measure: Callable[[Script, str, Path], float] = speed) -> dict[str, Contender]:
    """feedline on the script as it is written, and torch also with no workers and with more than there are cores."""
    theirs = {
        f"torch, {count} workers": Contender(functools.partial(measure, with_workers(script, count), "torch"))
        for count in (0, CORES, 2 * CORES)
    }
    return {"feedline": Contender(functools.partial(measure, script, "feedline")), **theirs}


CASES = [
    Case("torch-image-folder", "img/s", photographs, both(image_folder), bar=3),
    Case("torch-cifar", "img/s", patches, both(cifar), bar=20),
    Case(
        "epoch-pause",
        "ms",
        functools.partial(photographs, copies=2),
        {
            "feedline's pause": Contender(lambda folder: pauses("feedline", folder)[0]),
            "one batch of feedline": Contender(lambda folder: pauses("feedline", folder)[1]),
            "torch's pause": Contender(lambda folder: pauses("torch", folder)[0]),
        },
        bar=1,
        lower_is_better=True,
    ),
]
