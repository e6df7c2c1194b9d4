"""Cheap rows, where the engine's own cost is all there is."""

import functools
import itertools
from pathlib import Path
from typing import Any

from benchmarks.case import CORES, Case, Contender, rate


def nothing(data: Path, folder: Path) -> None:
    pass


def _table(rows: int, width: int) -> tuple[Any, Any]:
    import numpy as np

    rng = np.random.default_rng(0)
    return rng.random((rows, width), np.float32), rng.integers(10, size=rows)


class Rows:
    def __init__(self) -> None:
        self.features, self.labels = _table(200_000, 32)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.features[index], int(self.labels[index])


def _size(batch: Any) -> int:
    return len(batch[1])


def feedline_object(folder: Path) -> float:
    import feedline as fl

    return rate(fl.GeneratorDataset(Rows(), ["x", "y"]).batch(64).loader(seed=0, output="torch"), _size, warm_up=4)


def torch_object(workers: int, folder: Path) -> float:
    from torch.utils.data import DataLoader

    return rate(DataLoader(Rows(), 64, shuffle=True, num_workers=workers), _size, warm_up=4)


def feedline_arrays(rows: int, width: int, folder: Path) -> float:
    import feedline as fl

    loader = fl.NumpySlicesDataset(_table(rows, width)).batch(256).loader(seed=0)
    return rate(itertools.chain.from_iterable([loader] * 20), _size)


def numpy_arrays(rows: int, width: int, folder: Path) -> float:
    import numpy as np

    features, labels = _table(rows, width)
    rng = np.random.default_rng(0)

    def batches() -> Any:
        for _ in range(20):
            order = rng.permutation(rows)
            for start in range(0, rows, 256):
                chosen = order[start : start + 256]
                yield features[chosen], labels[chosen]

    return rate(batches(), _size)


def arrays(name: str, rows: int, width: int) -> Case:
    runs = {"feedline": feedline_arrays, "NumPy by hand": numpy_arrays}
    both = {key: Contender(functools.partial(run, rows, width)) for key, run in runs.items()}
    return Case(name, "rows/s", nothing, both, bar=0.5)


TORCH = {f"torch, {count} workers": Contender(functools.partial(torch_object, count)) for count in (0, CORES)}

CASES = [
    Case("python-object", "rows/s", nothing, {"feedline": Contender(feedline_object), **TORCH}, bar=1.5),
    arrays("arrays-narrow", 500_000, 32),
    arrays("arrays-wide", 60_000, 784),
]
