"""The built-in map pipes. Each computes an element when it is asked for its key."""

import bisect
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.core.errors import warn
from feedline.datapipes.arguments import PIPE
from feedline.datapipes.base import (
    DataChunk,
    IterDataPipe,
    MapDataPipe,
    MapToIterConverter,
    as_pipe,
    copied,
    functional_datapipe,
)
from feedline.datapipes.iter.forking import kept_columns
from feedline.datapipes.planning import Build
from feedline.plan.node import Node
from feedline.plan.orders import Permute
from feedline.plan.structure import Reorder
from feedline.usercode.copying import owned, snapshot
from feedline.usercode.indexed import keys_of


def _by_key(name: str, value: Any) -> Any:
    if not hasattr(value, "__getitem__"):
        raise TypeError(f"{name} must be a MapDataPipe, not {type(value).__name__}; to_map_datapipe() makes one")
    return value


def _position(index: Any, size: int) -> int:
    position = operator.index(index)
    if not -size <= position < size:
        raise IndexError(f"the index {position} is out of range for {size:,} elements")
    return position % size


class _SameKeys(MapDataPipe[Any]):
    datapipe: Any

    def __len__(self) -> int:
        return len(self.datapipe)

    def _feedline_keys(self) -> Sequence[Any]:
        return keys_of(self.datapipe)


class SequenceWrapper(_SameKeys):
    """Makes a map pipe of a sequence or a mapping.

    Args:
        sequence: anything that can be indexed and has a length, such as a list or a dict.
        deepcopy: True copies it now, so that later changes to the original and to the pipe's items stay apart.
    """

    def __init__(self, sequence: Any, deepcopy: bool = True) -> None:
        self.deepcopy = checks.boolean("deepcopy", deepcopy)
        self.sequence = self.datapipe = (
            copied(_by_key("sequence", sequence)) if deepcopy else _by_key("sequence", sequence)
        )

    def __getitem__(self, index: Any) -> Any:
        return self.sequence[index]


@functional_datapipe("map")
@shared_args(PIPE)
class Mapper(_SameKeys):
    """Applies a function to each element when that is looked up.

    As a method, it is `pipe.map`.

    Args:
        datapipe: shared; see help().
        fn: the function to apply. None leaves the elements as they are.
    """

    def __init__(self, datapipe: MapDataPipe[Any], fn: Callable[[Any], Any] | None = None) -> None:
        self.datapipe, self.fn = _by_key("datapipe", datapipe), None if fn is None else checks.function("fn", fn)

    def __getitem__(self, index: Any) -> Any:
        return self.datapipe[index] if self.fn is None else self.fn(owned([self.datapipe[index]]))


@functional_datapipe("in_memory_cache")
@shared_args(PIPE)
class InMemoryCacheHolder(_SameKeys):
    """Computes each element once in each process.

    As a method, it is `pipe.in_memory_cache`.

    Args:
        source_dp: shared; see help().
    """

    def __init__(self, source_dp: MapDataPipe[Any]) -> None:
        self.source_dp = self.datapipe = _by_key("source_dp", source_dp)
        self.cache: dict[Any, Any] = {}

    def __getitem__(self, index: Any) -> Any:
        if index not in self.cache:
            self.cache[index] = owned([self.datapipe[index]])
        return snapshot(self.cache[index])


class _ByPosition(MapDataPipe[Any]):
    """Its keys are positions, whatever those of its inputs are."""

    def __init__(self, *datapipes: MapDataPipe[Any]) -> None:
        if not datapipes:
            raise ValueError(f"{type(self).__name__} needs at least one pipe")
        self.datapipes = tuple(_by_key("each of datapipes", pipe) for pipe in datapipes)
        self._keys: list[Sequence[Any]] = [() for _ in datapipes]

    def _at(self, part: int, position: int) -> Any:
        pipe = self.datapipes[part]
        if len(self._keys[part]) != len(pipe):
            self._keys[part] = keys_of(pipe)
        return pipe[self._keys[part][position]]


@functional_datapipe("batch")
@shared_args(PIPE)
class Batcher(_ByPosition):
    """Gathers neighbouring elements into lists. Its keys are the numbers of the batches.

    As a method, it is `pipe.batch`.

    Args:
        datapipe, batch_size, drop_last, wrapper_class: shared; see help().
    """

    def __init__(
        self,
        datapipe: MapDataPipe[Any],
        batch_size: int,
        drop_last: bool = False,
        wrapper_class: Callable[[list[Any]], Any] = DataChunk,
    ) -> None:
        super().__init__(datapipe)
        self.batch_size, self.wrapper_class = checks.integer("batch_size", batch_size, 1), wrapper_class
        self.drop_last = checks.boolean("drop_last", drop_last)

    def __getitem__(self, index: Any) -> Any:
        start = _position(index, len(self)) * self.batch_size
        positions = range(start, min(start + self.batch_size, len(self.datapipes[0])))
        return self.wrapper_class([owned([self._at(0, position)]) for position in positions])

    def __len__(self) -> int:
        return (len(self.datapipes[0]) + (0 if self.drop_last else self.batch_size - 1)) // self.batch_size


@functional_datapipe("concat")
class Concater(_ByPosition):
    """The elements of one pipe after those of another, by position. Also written `+`.

    As a method, it is `pipe.concat`.

    Args:
        *datapipes: the map pipes to join, in order. Each needs a length.
    """

    def __getitem__(self, index: Any) -> Any:
        starts = list(itertools.accumulate(map(len, self.datapipes), initial=0))
        position = _position(index, starts[-1])
        part = bisect.bisect_right(starts, position) - 1
        return self._at(part, position - starts[part])

    def __len__(self) -> int:
        return sum(map(len, self.datapipes))


@functional_datapipe("zip")
class Zipper(_ByPosition):
    """Tuples of the pipes' elements with the same key.

    As a method, it is `pipe.zip`.

    Args:
        *datapipes: the map pipes to look each key up in.
    """

    def __getitem__(self, index: Any) -> tuple[Any, ...]:
        return tuple(pipe[index] for pipe in self.datapipes)

    def __len__(self) -> int:
        return min(map(len, self.datapipes))

    def _feedline_keys(self) -> Sequence[Any]:
        return keys_of(min(self.datapipes, key=len))


@functional_datapipe("unzip")
@shared_args(PIPE)
class UnZipper(MapDataPipe[Any]):
    """Splits a map pipe of tuples or lists into a list of map pipes, one for each item.

    As a method, it is `pipe.unzip`.

    Args:
        source_datapipe, sequence_length, columns_to_skip: shared; see help().
    """

    def __new__(
        cls, source_datapipe: MapDataPipe[Any], sequence_length: int, columns_to_skip: Sequence[int] | None = None
    ) -> Any:
        columns = kept_columns(sequence_length, columns_to_skip)
        return [Mapper(source_datapipe, operator.itemgetter(column)) for column in columns]


@shared_args(PIPE)
class Shuffler(MapToIterConverter):
    """Gives the elements of a map pipe in a new random order each epoch. The result is an iterable pipe.

    As a method, it is `pipe.shuffle`.

    Args:
        datapipe: shared; see help().
        indices: the keys of the elements to give. By default all its keys.
    """

    def __init__(self, datapipe: MapDataPipe[Any], *, indices: Iterable[Any] | None = None) -> None:
        super().__init__(datapipe, indices)

    def _node(self, build: Build) -> Node:
        node = super()._node(build)
        return Reorder(node, Permute()) if build.shuffles() else node


@shared_args(PIPE)
class IterToMapConverter(MapDataPipe[Any]):
    """Makes a map pipe of an iterable pipe of `(key, value)` pairs. It reads all of them into memory when first used.

    As a method, it is `pipe.to_map_datapipe`.

    Args:
        datapipe: shared; see help().
        key_value_fn: a function that makes the `(key, value)` pair from an element that is not one already.
    """

    def __init__(self, datapipe: IterDataPipe[Any], key_value_fn: Callable[[Any], Any] | None = None) -> None:
        self.datapipe = as_pipe("datapipe", datapipe)
        self.key_value_fn = key_value_fn and checks.function("key_value_fn", key_value_fn)
        self._loaded: dict[Any, Any] | None = None

    def _table(self) -> dict[Any, Any]:
        if self._loaded is None:
            table = {}
            for number, element in enumerate(self.datapipe):
                pair = owned([self.key_value_fn(element)], 0, [element]) if self.key_value_fn else element
                if not hasattr(pair, "__len__") or len(pair) != 2:
                    raise ValueError(f"to_map_datapipe needs (key, value) pairs, but element {number} is {pair!r:.80}")
                key, value = pair
                if key in table:
                    warn(f"to_map_datapipe met the key {key!r} twice, and keeps the later value")
                table[key] = value
            self._loaded = table
        return self._loaded

    def __getitem__(self, index: Any) -> Any:
        table = self._table()
        if index not in table:
            raise IndexError(f"there is no element with the key {index!r}")
        return table[index]

    def __len__(self) -> int:
        return len(self._table())

    def _feedline_keys(self) -> Sequence[Any]:
        return list(self._table())

    def __getstate__(self) -> dict[str, Any]:
        """A worker gets the table, so that it need not read everything again."""
        return {"datapipe": None, "key_value_fn": None, "_loaded": self._table()}


MapDataPipe.register_datapipe_as_function("shuffle", Shuffler)
IterDataPipe.register_datapipe_as_function("to_map_datapipe", IterToMapConverter)
