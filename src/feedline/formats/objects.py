"""Users' own Python objects as sources."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from feedline.core.describe import qualified_name
from feedline.core.errors import PipelineMistake
from feedline.core.source import RowSource


class RowShape:
    """Finds the values of the columns in what a user's object gives for a row."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = tuple(columns)

    def __call__(self, item: Any) -> tuple[Any, ...]:
        if isinstance(item, tuple):
            row = item
        elif len(self.columns) == 1:
            # A list is one column's value, unless it only wraps an array.
            wrapped = isinstance(item, list) and len(item) == 1 and isinstance(item[0], np.ndarray)
            row = (item[0] if wrapped else item,)
        elif isinstance(item, Mapping) and all(name in item for name in self.columns):
            row = tuple(item[name] for name in self.columns)
        else:
            row = tuple(item) if isinstance(item, list) else (item,)
        if len(row) != len(self.columns):
            raise PipelineMistake(f"it gave {len(row)} values for the {len(self.columns)} columns {list(self.columns)}")
        return row

    def copied(self, item: Any) -> tuple[Any, ...]:
        """For iterators, which may fill the same array or list again for their next row."""
        return tuple(value.copy() if isinstance(value, np.ndarray | list | dict) else value for value in self(item))


class EpochHooks:
    """Calls an object's `on_epoch_end()` between epochs, and its `set_epoch(epoch)` before each."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner
        self._epoch: int | None = None

    def __call__(self, epoch: int) -> None:
        if self._epoch not in (None, epoch) and callable(getattr(self._owner, "on_epoch_end", None)):
            self._owner.on_epoch_end()
        if callable(getattr(self._owner, "set_epoch", None)):
            self._owner.set_epoch(epoch)
        self._epoch = epoch


class IndexedObject(RowSource):
    """An object with `__getitem__` and `__len__`."""

    def __init__(self, owner: Any, columns: Sequence[str]) -> None:
        self.owner = owner
        self.columns = tuple(columns)
        self._shape = RowShape(columns)
        self._hooks = EpochHooks(owner)

    @property
    def user_code(self) -> bool:
        return True

    @property
    def label(self) -> str:
        return qualified_name(self.owner)

    def __len__(self) -> int:
        return len(self.owner)

    def read_row(self, index: int) -> Sequence[Any]:
        item = self.owner[index]
        return item if type(item) is tuple else self._shape(item)

    def begin_epoch(self, epoch: int) -> None:
        self._hooks(epoch)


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
