"""Makes a worker process look like one of torch's to the code that runs in it."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from pathlib import PurePath
from typing import Any

import numpy as np
import torch
from torch.utils.data._utils import worker as torch_worker

from feedline.torch.collation import take_over_default_collate
from feedline.usercode import albumentations, seeding
from feedline.usercode.torch_loader import info_fields_read

_FIELDS = frozenset({"id", "num_workers", "seed", "dataset"})


class _WatchedInfo(torch_worker.WorkerInfo):  # type: ignore[misc]
    """Datasets import `get_worker_info` by name, so what can be seen is not the call but the use of its result."""

    def __getattribute__(self, name: str) -> Any:
        if name in _FIELDS:
            info_fields_read.add(name)
        return super().__getattribute__(name)


@dataclass
class WorkerStart:
    """`seed` is set anew before each pass."""

    dataset: Any
    worker_init_fn: Callable[[int], None] | None
    seed: int = 0

    def __call__(self, worker: int, count: int) -> None:
        seed = self.seed + worker
        seeding.seed_all(seed)
        torch.default_generator.manual_seed(seed)
        torch_worker._worker_info = _WatchedInfo(id=worker, num_workers=count, seed=seed, dataset=self.dataset)
        take_over_default_collate()
        info_fields_read.clear()
        if self.worker_init_fn is not None:
            before = _plain_attributes(self.dataset)
            with albumentations.ignoring_seeds():
                self.worker_init_fn(worker)
            # A function that writes the worker's share into the dataset needs only its argument for that.
            if _plain_attributes(self.dataset) != before:
                info_fields_read.add("id")
        # Seeding NumPy is what most of these functions are for, and it splits nothing.
        info_fields_read.discard("seed")


def _plain_attributes(dataset: Any) -> dict[str, Any]:
    """What could name a share: numbers, text, and the sizes of collections. Not files, connections or generators."""
    found: dict[str, Any] = {}
    for name, value in getattr(dataset, "__dict__", {}).items():
        if isinstance(value, Integral | str | PurePath | range | slice):
            found[name] = value
        elif isinstance(value, list | tuple | set | dict):
            found[name] = len(value)
        elif isinstance(value, np.ndarray | torch.Tensor):
            found[name] = value.shape
    return {name: repr(value) for name, value in found.items()}
