"""Users' iterators. They keep no position that can be saved, so a resume replays them."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from feedline.core.describe import qualified_name
from feedline.core.errors import PipelineMistake, warn
from feedline.usercode.hooks import length_of
from feedline.usercode.seeding import IteratorContext
from feedline.usercode.witness import Witness


def check_replay(goal: int, reached: int) -> None:
    if reached < goal:
        raise ValueError(f"the checkpoint was saved after {goal:,} items, but it ends after {reached:,}")


def within_length(sampler: Iterable[Any]) -> Iterator[Any]:
    """Its items, up to its `len` if it has one. That is asked late, since iterating may be what sets it."""
    items, given = itertools.chain(sampler), 0
    for item in items:
        size = length_of(sampler)
        if size is not None and given >= size:
            warn(f"{qualified_name(sampler)} is stopped after the {size:,} items of its __len__, but yields more")
            return
        yield item
        yield from itertools.islice(items, None if size is None else size - given - 1)
        given = size or 0


def _against_length(owner: Any, items: Iterable[Any]) -> Iterator[Any]:
    """All the items, with a warning if they are not as many as `len(owner)`, on which a loop's schedule may rest."""
    count = 0
    for item in items:
        count += 1
        yield item
    if (size := length_of(owner)) not in (None, count):
        warn(
            f"{qualified_name(owner)} gave {count:,} rows, but its __len__ is {size:,}, so the dataset's size is wrong"
        )


class Replayed:
    """A user's iterator with its own global generators, wound forward by `skip` items when first used."""

    def __init__(
        self, start: Callable[[], Iterable[Any]], key: int, epoch: int, skip: int, witness: Witness | None = None
    ) -> None:
        self._witness = witness
        self._start = start
        self._context = IteratorContext(key, epoch)
        self._items: Iterator[Any] | None = None
        self.count = skip
        self.ended = False
        self.error: Exception | None = None

    def take(self, count: int, convert: Callable[[Any], Any]) -> list[Any]:
        """Up to `count` items. Fewer mean that it has ended, perhaps with an `error`."""
        taken: list[Any] = []
        if self.ended:
            return taken
        with self._context:
            try:
                if self._items is None:
                    # Each `islice` calls `iter` again, which would rewind an object that is its own iterator.
                    self._items = itertools.chain(self._start())
                    self._wind(self._items)
                for item in self._witnessed(self._items, count):
                    taken.append(convert(item))
            except Exception as error:
                self.error = error
        self.count += len(taken)
        self.ended = len(taken) < count
        return taken

    def _witnessed(self, items: Iterator[Any], count: int) -> Iterator[Any]:
        if self._witness is None:
            return itertools.islice(items, count)
        return itertools.chain.from_iterable(self._witness.runs(items, self.count, self.count + count))

    def _wind(self, items: Iterator[Any]) -> None:
        goal, self.count = self.count, 0
        for _ in self._witnessed(items, goal):
            self.count += 1
        check_replay(goal, self.count)
        if self._witness is not None:
            self._witness.check(goal)

    def close(self) -> None:
        # Dropping the reference closes a generator that we started, and leaves the user's own iterator open.
        self._items, self.ended = None, True


class Reopen:
    """Starts an iterable or a generator function anew for each pass, and notices one that cannot start anew."""

    def __init__(self, owner: Any) -> None:
        self.owner = owner
        self._used: Iterator[Any] | None = None

    def __call__(self) -> Iterable[Any]:
        items: Iterator[Any] = iter(
            self.owner if hasattr(self.owner, "__iter__") or not callable(self.owner) else self.owner()
        )
        if id(items) != id(self._used):
            self._used = items if items is self.owner or not hasattr(items, "gi_frame") else None
            return items
        if hasattr(items, "gi_frame") or type(items).__module__ in ("builtins", "itertools"):
            raise self._spent()
        return self._unless_empty(items)

    def _unless_empty(self, items: Iterator[Any]) -> Iterator[Any]:
        empty = True
        while (item := next(items, self)) is not self:
            empty = False
            yield item
        if empty:
            raise self._spent()

    def _spent(self) -> PipelineMistake:
        return PipelineMistake(
            "this iterator was used by an earlier pass, and cannot start again. "
            "Pass the generator function itself, or an object whose __iter__ starts anew"
        )


class ReopenSized(Reopen):
    """For a source with a `__len__`, which the dataset reports as its size."""

    def __call__(self) -> Iterable[Any]:
        return _against_length(self.owner, super().__call__())
