"""An iterable-style dataset, read and batched where torch would do it: in each worker, or on the caller's thread."""

import copy
import itertools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from feedline.core.describe import qualified_name
from feedline.core.rng import combine
from feedline.runtime.stream.cursor import State
from feedline.torch import workers
from feedline.usercode.seeding import IteratorContext, seed_all


def keeps_state(owner: Any) -> bool:
    return all(callable(getattr(owner, name, None)) for name in ("state_dict", "load_state_dict"))


@dataclass(frozen=True)
class Start:
    """Opens a pass for one of `count` readers. With `probing`, it finds out whether there should be only one.

    With `asking`, it reads nothing, and only tells whether the worker's start has shown that the dataset splits itself.
    """

    key: int
    epoch: int
    reader: int
    count: int
    saved: State | None
    probing: bool = False
    asking: bool = False


@dataclass(frozen=True)
class Reading:
    """A batch, if there is one, and the reader's state after it."""

    batches: list[Any]
    state: State
    failure: tuple[str, Exception] | None = None
    alone: bool = False


class Reader:
    """Each call gives the next batch. Every worker has a copy."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None,
        drop_last: bool,
        collate: Callable[[Any], Any],
        ranks: tuple[int, int],
    ) -> None:
        self.dataset, self.batch_size, self.drop_last, self.collate = dataset, batch_size, drop_last, collate
        self._ranks = ranks
        self._items: Iterator[Any] | None = None
        self._count = 0
        self._has_worker = True

    def __call__(self, start: Start | None) -> Reading:
        if start is not None and start.asking:
            return Reading([], {}, alone=not workers.info_was_read())
        if start is not None:
            self._start, self._items, self._count = start, None, 0
            self._context = IteratorContext(combine(start.key, start.reader), start.epoch)
            self._ended = bool(start.saved and start.saved.get("ended"))
            self._keepers: dict[str, Any] = {}
            if start.count == 1 and self._has_worker:
                workers.work_alone()
        batches: list[Any] = []
        failure, self._operator = None, qualified_name(self.dataset)
        with self._context:
            try:
                if self._items is None and not self._ended:
                    self._open(self._start)
                batches = self._read()
                if start is not None and start.saved is None and self._keepers and not self._count:
                    # A dataset that was restored to the end of the last epoch ends at once, and then starts anew.
                    self._ended = False
                    self._open(start)
                    batches = self._read()
                state = self._state()
            except Exception as error:
                failure, self._ended, state = (self._operator, error), True, {"items": self._count}
        alone = start is not None and start.probing and not (workers.info_was_read() or _filters_shards(self.dataset))
        if alone:
            workers.work_alone()
        return Reading(batches, state, failure, alone)

    def _open(self, start: Start) -> None:
        saved = start.saved or {"items": 0}
        _prepare_pipe(self.dataset, start, self._ranks)
        if "dataset" in saved:
            self.dataset.load_state_dict(copy.deepcopy(saved["dataset"]))
        self._items = items = iter(self.dataset)
        owners = {"dataset": self.dataset, "iterator": None if items is self.dataset else items}
        self._keepers = {name: owner for name, owner in owners.items() if keeps_state(owner)}
        if "iterator" in saved:
            self._keepers["iterator"].load_state_dict(copy.deepcopy(saved["iterator"]))
        if saved.keys() & owners.keys():
            self._count = saved["items"]
        # Collation is replayed too, since it may draw from the same generators.
        while self._count < saved["items"] and self._read(saved["items"] - self._count):
            pass
        if self._count < saved["items"]:
            raise ValueError(
                f"the checkpoint was saved after {saved['items']:,} items, but it ends after {self._count:,}"
            )

    def _read(self, most: int = sys.maxsize) -> list[Any]:
        if self._ended or self._items is None:
            return []
        if self._keepers:
            # Nothing is replayed for such a dataset, so a batch's draws must not depend on earlier ones.
            seed_all(combine(self._start.key, self._start.reader, self._count))
        size, samples = min(most, self.batch_size or 1), []
        # Not `islice`, which calls `iter` again, and so rewinds a dataset that is its own iterator.
        for sample in map(next, itertools.repeat(self._items, size)):
            samples.append(sample)
            self._count += 1
        self._ended = len(samples) < size
        if not samples or (self._ended and self.drop_last):
            return []
        reading, self._operator = self._operator, qualified_name(self.collate)
        batch = self.collate(samples if self.batch_size else samples[0])
        self._operator = reading
        return [batch]

    def _state(self) -> State:
        if self._ended:
            return {"items": self._count, "ended": True}
        return {"items": self._count} | {name: copy.deepcopy(o.state_dict()) for name, o in self._keepers.items()}

    def fresh(self) -> "Reader":
        """One for the caller's thread. That may be in another loader's worker, whose worker info is not its own."""
        reader = Reader(self.dataset, self.batch_size, self.drop_last, self.collate, self._ranks)
        reader._has_worker = False
        return reader


def _filters_shards(dataset: Any) -> bool:
    if not isinstance(dataset, torch.utils.data.IterDataPipe):
        return False
    data = torch.utils.data
    pipes = data.graph_settings.get_all_graph_pipes(data.graph.traverse_dps(dataset))
    return any(hasattr(type(pipe), "apply_sharding") for pipe in pipes)


def _prepare_pipe(dataset: Any, start: Start, ranks: tuple[int, int]) -> None:
    """torch's own DataPipes are told their seed and their shard from outside."""
    if isinstance(dataset, torch.utils.data.IterDataPipe):
        settings = torch.utils.data.graph_settings
        settings.apply_random_seed(dataset, torch.Generator().manual_seed(start.key))
        settings.apply_sharding(dataset, start.count * ranks[0], start.reader * ranks[0] + ranks[1])
