"""Users' own Python objects as sources."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from feedline.core.columns import Array
from feedline.core.describe import qualified_name
from feedline.core.errors import PipelineMistake
from feedline.core.source import RowSource

_WATCHED_ROWS = 16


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


class _Forwarding(threading.local):
    active = False


_forwarding = _Forwarding()


class EpochWatch:
    """Takes the place of one object's `set_epoch`, to tell the user's calls from ours."""

    def __init__(self, method: Callable[..., Any] | None) -> None:
        self.method = method
        self.calls = 0
        self.epoch: Any = None

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if not _forwarding.active:
            self.calls += 1
            self.epoch = next(iter((*arguments, *keywords.values())), None)
        return None if self.method is None else self.method(*arguments, **keywords)


def watch_epoch(owner: Any) -> EpochWatch | None:
    """None if the object takes no new attribute."""
    if not isinstance(attributes := getattr(owner, "__dict__", None), dict):
        return None
    if not isinstance(watch := attributes.get("set_epoch"), EpochWatch):
        watch = attributes["set_epoch"] = EpochWatch(getattr(owner, "set_epoch", None))
        # A sampler that was given its epoch before it was given to us.
        if watch.method is not None and type(attributes.get("epoch")) is int and attributes["epoch"] > 0:
            watch.calls = int(any(base.__name__ == "DistributedSampler" for base in type(owner).__mro__))
    return watch


def _has_method(owner: Any, name: str) -> bool:
    method = getattr(owner, name, None)
    return callable(method.method if isinstance(method, EpochWatch) else method)


class EpochHooks:
    """Calls `on_epoch_end()` between epochs, and `set_epoch(epoch)` before each unless the user ever has.

    Several owners are one thing in layers, such as a batch sampler and its sampler.
    """

    def __init__(self, *owners: Any) -> None:
        self._ending = [owner for owner in owners if _has_method(owner, "on_epoch_end")]
        self._setting = [owner for owner in owners if _has_method(owner, "set_epoch")]
        self._watches = [watch for owner in self._setting if (watch := watch_epoch(owner)) is not None]
        self.epoch: int | None = None

    @property
    def ends_epochs(self) -> bool:
        return bool(self._ending)

    def __bool__(self) -> bool:
        return bool(self._ending or self._setting)

    def way_to(self, epoch: int) -> range:
        """The epochs to begin in turn, so that `on_epoch_end` has run for each one before `epoch`."""
        first = 0 if self.epoch is None else self.epoch + 1
        return range(min(first, epoch) if self._ending else epoch, epoch + 1)

    def __call__(self, epoch: int) -> None:
        outer, _forwarding.active = _forwarding.active, True
        try:
            if self.epoch not in (None, epoch):
                for owner in self._ending:
                    owner.on_epoch_end()
            if not any(watch.calls for watch in self._watches):
                for owner in self._setting:
                    owner.set_epoch(epoch)
        finally:
            _forwarding.active = outer
        self.epoch = epoch


class IndexedObject(RowSource, builtin=True):
    """An object with `__getitem__` and `__len__`."""

    lends_arrays = True

    def __init__(self, owner: Any, columns: Sequence[str]) -> None:
        self.owner = owner
        self.columns = tuple(columns)
        self._shape = RowShape(columns)
        self.hooks = EpochHooks(owner)
        self._watched: list[Array] | None = []
        self._rows_watched = 0
        self._refills = False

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
        row = item if type(item) is tuple else self._shape(item)
        if self._watched is None and not self._refills:
            return row
        self._watch([value for value in row if type(value) is np.ndarray])
        return [value.copy() if type(value) is np.ndarray else value for value in row]

    def _watch(self, arrays: list[Array]) -> None:
        """Copying each row at once would double a cheap one's cost, so only an object that refills arrays pays it."""
        watched = self._watched
        if watched is None:
            return
        self._refills |= any(np.may_share_memory(new, old) for new in arrays for old in watched)
        watched += arrays
        self._rows_watched += 1
        if self._refills or self._rows_watched >= _WATCHED_ROWS:
            self._watched = None

    def begin_epoch(self, epoch: int) -> None:
        self.hooks(epoch)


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
