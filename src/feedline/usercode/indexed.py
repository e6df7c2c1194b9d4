"""Users' objects with `__getitem__`, as sources that are read row by row."""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from feedline.core.describe import qualified_name
from feedline.core.errors import PipelineMistake
from feedline.core.source import RowSource
from feedline.usercode.copying import owned, snapshot
from feedline.usercode.hooks import EpochHooks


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
        return self(snapshot(item, images=False))


class _UsersObject(RowSource, builtin=True):
    owner: Any

    @property
    def user_code(self) -> bool:
        return True

    @property
    def label(self) -> str:
        return qualified_name(self.owner)


class IndexedObject(_UsersObject, builtin=True):
    """An object with `__getitem__` and `__len__`, whose rows have named columns."""

    def __init__(self, owner: Any, columns: Sequence[str]) -> None:
        self.owner = owner
        self.columns = tuple(columns)
        self.shape = RowShape(columns)
        self.hooks = EpochHooks(owner)

    def __len__(self) -> int:
        return len(self.owner)

    def _row_reader(self) -> tuple[Callable[[int], Any], RowShape]:
        return functools.partial(operator.getitem, self.owner), self.shape

    def read_row(self, index: int) -> Sequence[Any]:
        return self.shape(owned([self.owner[index]]))


class Keyed:
    """A dataset whose keys need not be 0, 1, 2 and so on. Users subclass it, so its names keep out of their way."""

    def _feedline_keys(self) -> Sequence[Any]:
        """The keys in stored order."""
        own: Any = self
        return list(own.keys()) if callable(getattr(type(self), "keys", None)) else range(len(own))


def keys_of(mapping: Any) -> Sequence[Any]:
    if isinstance(mapping, Keyed):
        return mapping._feedline_keys()
    return list(mapping) if isinstance(mapping, Mapping) else range(len(mapping))


class ByKey(_UsersObject, builtin=True):
    """The elements at `keys`, or else at all the keys that the object has in each epoch."""

    columns = ("",)

    def __init__(self, owner: Any, keys: Sequence[Any] | None = None) -> None:
        self.owner, self._given = owner, keys
        self.begin_epoch(0)

    def begin_epoch(self, epoch: int) -> None:
        self._keys = keys_of(self.owner) if self._given is None else self._given

    def __len__(self) -> int:
        return len(self._keys)

    def read_row(self, index: int) -> Sequence[Any]:
        return (owned([self.owner[self._keys[index]]]),)

    def locate(self, index: int) -> str:
        return f"key {self._keys[index]!r:.200} of {self.label}"
