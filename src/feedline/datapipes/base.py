"""What built-in pipes are written with: the classes that they derive from, and the pipes that wrap their inputs."""

import copy
import io
import os
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, TypeVar

import numpy as np

from feedline.core import checks
from feedline.core.columns import Column
from feedline.core.describe import qualified_name
from feedline.core.docstrings import shared_args
from feedline.core.permutation import Positions
from feedline.core.source import Source
from feedline.datapipes.arguments import PIPE
from feedline.datapipes.classes import IterDataPipe as IterDataPipe
from feedline.datapipes.classes import MapDataPipe as MapDataPipe
from feedline.datapipes.classes import Planned as Planned
from feedline.datapipes.classes import functional_datapipe as functional_datapipe
from feedline.datapipes.planning import Build, made_safe
from feedline.datapipes.streams import StreamWrapper, adopted
from feedline.io.paths import shown
from feedline.plan.leaves import Iterate, Read
from feedline.plan.node import ELEMENT, Node
from feedline.plan.pipes import Piped, Run
from feedline.usercode.copying import ATOMS
from feedline.usercode.hooks import length_of
from feedline.usercode.indexed import ByKey
from feedline.usercode.iterating import Reopen

T = TypeVar("T")


class DataChunk(list[T]):
    """A batch: a list that `unbatch` takes apart."""

    @property
    def items(self) -> list[T]:
        """The batch itself, which is already a list."""
        return self

    def as_str(self, indent: str = "") -> str:
        """The batch as text, with its members in square brackets.

        Args:
            indent: text to put before the opening bracket.
        """
        return f"{indent}[{', '.join(map(str, self))}]"

    def raw_iterator(self) -> Iterator[T]:
        """An iterator over the members of the batch."""
        return iter(self)


def copied(value: Any) -> Any:
    """A deep copy, or the value itself if it is something like an open file."""
    if type(value) in ATOMS or (type(value) is tuple and ATOMS.issuperset(map(type, value))):
        return value
    if type(value) is tuple and any(hasattr(type(item), "readline") for item in value):
        return tuple(map(_copied_stream, value))
    try:
        return copy.deepcopy(value)
    except TypeError:
        return value


def _copied_stream(value: Any) -> Any:
    return copied(value) if isinstance(value, io.BytesIO | io.StringIO | StreamWrapper) else value


class _Items(Source, builtin=True):
    columns = ELEMENT

    def __init__(self, items: Any, copies: bool) -> None:
        self._items, self._copies = items, copies

    @property
    def label(self) -> str:
        return "IterableWrapper"

    def __len__(self) -> int:
        return len(self._items)

    def read(self, indices: Positions) -> Sequence[Column]:
        items = list(map(self._items.__getitem__, indices.tolist()))
        return [list(map(copied, items)) if self._copies and not ATOMS.issuperset(map(type, items)) else items]

    def locate(self, index: int) -> str:
        item = self._items[index]
        name = item[0] if type(item) is tuple and item else item
        known = f" ({shown(str(name))!r:.200})" if isinstance(name, str | os.PathLike) else ""
        return f"item {index} of IterableWrapper{known}"


class IterableWrapper(Planned[Any]):
    """Gives the items of an iterable. A list, tuple, range or array has random access, so it is shuffled by index.

    Args:
        iterable: anything that a for loop takes. A generator can be looped over only once.
        deepcopy: True copies the items, so that later steps cannot change the iterable's own.
    """

    def __init__(self, iterable: Iterable[Any], deepcopy: bool = True) -> None:
        if not (hasattr(iterable, "__iter__") or hasattr(iterable, "__getitem__")):
            raise TypeError(f"iterable must be something that a for loop takes, not {iterable!r}")
        self.iterable: Any = iterable
        self.deepcopy = checks.boolean("deepcopy", deepcopy)
        self._reopen = Reopen(iterable)
        self._is_iterator = isinstance(iterable, Iterator) and not isinstance(iterable, IterDataPipe)
        self.single_use = self._is_iterator and not (deepcopy and copied(iterable) is not iterable)

    def _node(self, build: Build) -> Node:
        items = self.iterable
        if isinstance(items, IterDataPipe):
            return build.plan(items)
        if type(items) in (list, tuple, range, np.ndarray) and not (len(items) and _holds_a_file(items[0])):
            return Read(_Items(items, self.deepcopy))
        if isinstance(items, Sized) and not self.single_use:
            # What knows its length is not waiting on the outside world, and may be read ahead.
            label = f"IterableWrapper({qualified_name(items)})"
            return Piped((), self._elements, label, lambda _: length_of(items), calls_user=True)
        return Iterate(self._elements, _alone, ELEMENT, items)

    def _elements(self, run: Run | None = None) -> Iterator[Any]:
        if self.single_use or not self.deepcopy:
            return made_safe(self._reopen(), run)
        return made_safe(copied(self.iterable) if self._is_iterator else map(copied, self.iterable), run)


def _holds_a_file(item: Any) -> bool:
    """An open file cannot go to a worker with the list that it is in."""
    return adopted(item) is not item


def _alone(item: Any) -> tuple[Any]:
    return (item,)


@shared_args(PIPE)
class MapToIterConverter(Planned[Any]):
    """Gives the elements of a map pipe, one after another.

    As a method, it is `pipe.to_iter_datapipe`.

    Args:
        datapipe: shared; see help().
        indices: the keys of the elements to give, in order. By default all its keys.
    """

    def __init__(self, datapipe: Any, indices: Iterable[Any] | None = None) -> None:
        if not hasattr(datapipe, "__getitem__"):
            raise TypeError(f"datapipe must be a MapDataPipe, not {type(datapipe).__name__}")
        if indices is None and not hasattr(datapipe, "__len__"):
            raise TypeError(f"{type(datapipe).__name__} has no __len__, so its keys must be given as indices")
        self.datapipe = datapipe
        self.indices = indices if indices is None or isinstance(indices, range) else list(indices)

    def _node(self, build: Build) -> Node:
        return Read(ByKey(self.datapipe, self.indices))


MapDataPipe.register_datapipe_as_function("to_iter_datapipe", MapToIterConverter)


def as_pipe(name: str, value: Any) -> IterDataPipe[Any]:
    """The input of an iterable pipe. Any iterable will do, but a string is surely a mistake."""
    if isinstance(value, IterDataPipe):
        return value
    if isinstance(value, MapDataPipe):
        return MapToIterConverter(value)
    if isinstance(value, str | bytes) or not (hasattr(value, "__iter__") or hasattr(value, "__getitem__")):
        raise TypeError(f"{name} must be a pipe or another iterable of elements, not {value!r}")
    return IterableWrapper(value, deepcopy=False)
