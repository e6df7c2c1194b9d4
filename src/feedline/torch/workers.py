"""Makes a worker process look like one of torch's to the code that runs in it."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.data._utils import worker as torch_worker

from feedline.runtime import global_generators
from feedline.torch.collation import take_over_default_collate

_FIELDS = frozenset({"id", "num_workers", "seed", "dataset"})
_fields_read: set[str] = set()


class _WatchedInfo(torch_worker.WorkerInfo):  # type: ignore[misc]
    """Datasets import `get_worker_info` by name, so what can be seen is not the call but the use of its result."""

    def __getattribute__(self, name: str) -> Any:
        if name in _FIELDS:
            _fields_read.add(name)
        return super().__getattribute__(name)


@dataclass
class WorkerStart:
    """`seed` is set anew before each pass."""

    dataset: Any
    worker_init_fn: Callable[[int], None] | None
    seed: int = 0

    def __call__(self, worker: int, count: int) -> None:
        seed = self.seed + worker
        global_generators.seed_all(seed)
        torch.default_generator.manual_seed(seed)
        torch_worker._worker_info = _WatchedInfo(id=worker, num_workers=count, seed=seed, dataset=self.dataset)
        take_over_default_collate()
        _fields_read.clear()
        if self.worker_init_fn is not None:
            self.worker_init_fn(worker)
        # Seeding NumPy is what most of these functions are for, and it splits nothing.
        _fields_read.discard("seed")


def info_was_read() -> bool:
    return bool(_fields_read)


def work_alone() -> None:
    """Tells a dataset that asks from now on that this worker is the only one."""
    if isinstance(torch_worker._worker_info, _WatchedInfo):
        object.__setattr__(torch_worker._worker_info, "num_workers", 1)


@contextlib.contextmanager
def info_hidden() -> Iterator[None]:
    info, torch_worker._worker_info = torch_worker._worker_info, None
    try:
        yield
    finally:
        torch_worker._worker_info = info
