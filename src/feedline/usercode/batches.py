"""An iterable-style dataset, read and batched where torch would do it: in each worker, or on the caller's thread."""

import copy
import itertools
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from feedline.core.describe import qualified_name
from feedline.core.rng import combine
from feedline.deferred import Deferring, Tally, current, with_file
from feedline.usercode import torch_loader
from feedline.usercode.hooks import keeps_state
from feedline.usercode.iterating import check_replay
from feedline.usercode.seeding import IteratorContext, seed_all
from feedline.usercode.stacking import BatchFiller
from feedline.usercode.witness import Witness

State = Mapping[str, Any]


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
    defers_images: bool = False


@dataclass(frozen=True)
class Reading:
    """A batch, if there is one, and the reader's state after it."""

    batches: list[Any]
    state: State
    failures: list[tuple[str, Exception, int]] = field(default_factory=list)
    """What failed, its exception, and the number of the item."""
    alone: bool = False
    images: Tally | None = None
    strayed: bool = False
    """Whether the replay before this batch gave other items than the saved pass had."""


class BatchReader:
    """Each call gives the next batch. Every worker has a copy. With `stacks`, `collate` is the default collation."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None,
        drop_last: bool,
        collate: Callable[[Any], Any],
        stacks: bool,
        ranks: tuple[int, int],
    ) -> None:
        self.dataset, self.batch_size, self.drop_last, self.collate = dataset, batch_size, drop_last, collate
        self._stacks, self._ranks = stacks, ranks
        self._items: Iterator[Any] | None = None
        self._count = 0
        self._has_worker = True
        self.may_refill = not (stacks and batch_size)
        """Whether the user's code may fill the memory of one batch again for the next."""

    def __call__(self, start: Start | None) -> Reading:
        if start is not None and start.asking:
            return Reading([], {}, alone=not torch_loader.info_fields_read)
        if start is not None:
            self._start, self._items, self._count = start, None, 0
            self._context = IteratorContext(combine(start.key, start.reader), start.epoch)
            self._ended = bool(start.saved and start.saved.get("ended"))
            self._failed = bool(start.saved and start.saved.get("errors"))
            self._keepers: dict[str, Any] = {}
            self._witness, self._strayed = Witness(self._ranks[1], saved=(start.saved or {}).get("seen")), False
            if start.count == 1 and self._has_worker:
                torch_loader.work_alone()
        self._operator = qualified_name(self.dataset)
        new = start is not None and start.saved is None
        if self._has_worker:
            with Deferring(self._start.defers_images, settles=False) as block, self._context:
                reading = replace(self._reading(new), images=block.tally)
        else:
            with self._context:
                reading = self._reading(new)
        if start is None or not start.probing or torch_loader.splits_itself(self.dataset):
            return reading
        torch_loader.work_alone()
        return replace(reading, alone=True)

    def _reading(self, new: bool) -> Reading:
        first = None
        try:
            if self._items is None and not self._ended:
                self._open(self._start)
            first = self._count
            batches = self._read()
            if new and self._keepers and not self._count:
                # A dataset that was restored to the end of the last epoch ends at once, and then starts anew.
                self._ended = False
                self._open(self._start)
                batches = self._read()
            return Reading(batches, self._state(), strayed=self._strayed)
        except Exception as error:
            collating = self._operator != qualified_name(self.dataset)
            item = self._count if first is None else first if collating else self._count - 1
            # As under torch, only this batch is lost, if the iterator was opened and can still tell its state.
            self._failed, self._ended = True, self._ended or first is None
            try:
                state = self._state()
            except Exception:
                self._ended, state = True, {"items": self._count, "ended": True}
            return Reading([], state, [(self._operator, error, item)])

    def _open(self, start: Start) -> None:
        saved = start.saved or {"items": 0}
        ranks, rank = self._ranks
        torch_loader.prepare_pipe(self.dataset, start.key, start.count * ranks, start.reader * ranks + rank)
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
        while self._count < saved["items"] and not self._ended:
            try:
                self._read(saved["items"] - self._count)
            except Exception:
                if not self._failed:
                    raise
        check_replay(saved["items"], self._count)
        self._strayed = not self._keepers and self._witness.contradicts(self._count)

    def _read(self, most: int = sys.maxsize) -> list[Any]:
        if self._ended or self._items is None:
            return []
        if self._keepers:
            # Nothing is replayed for such a dataset, so a batch's draws must not depend on earlier ones.
            seed_all(combine(self._start.key, self._start.reader, self._count))
        size, samples = min(most, self.batch_size or 1), list[Any]()
        filler, current.file = BatchFiller(size if self._stacks else 0), None
        try:
            # Not `islice`, which calls `iter` again, and so rewinds a dataset that is its own iterator.
            for sample in map(next, itertools.repeat(self._items, size)):
                if self._count + len(samples) >= self._witness.due and not self._keepers:
                    self._witness.see(self._count + len(samples), sample)
                samples.append(filler.take(sample, copies=size > 1))
                current.file = None
        except Exception as error:
            self._count += 1
            with_file(error)
            raise
        finally:
            self._count += len(samples)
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
        kept = {name: copy.deepcopy(owner.state_dict()) for name, owner in self._keepers.items()}
        kept = kept or {"seen": self._witness.after(self._count)}
        return {"items": self._count} | kept | ({"errors": True} if self._failed else {})

    def fresh(self) -> "BatchReader":
        """One for the caller's thread. That may be in another loader's worker, whose worker info is not its own."""
        reader = BatchReader(self.dataset, self.batch_size, self.drop_last, self.collate, self._stacks, self._ranks)
        reader._has_worker = False
        return reader
