"""Pipes that change the form of each element."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence, Set
from typing import Any

from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.core.errors import warn
from feedline.datapipes.arguments import PIPE
from feedline.datapipes.base import IterDataPipe, Planned, as_pipe, functional_datapipe
from feedline.datapipes.planning import Build
from feedline.datapipes.steps import BuiltIn, mapped, same_length
from feedline.plan.node import Node
from feedline.plan.pipes import Piped, Run


class _Reshaper(Planned[Any]):
    def __init__(self, datapipe: IterDataPipe[Any], step: BuiltIn) -> None:
        self.datapipe, self._step = as_pipe("datapipe", datapipe), step

    def _node(self, build: Build) -> Node:
        return mapped(build.plan(self.datapipe), self._step)


def _as_list(indices: Any) -> list[Any]:
    return list(indices) if isinstance(indices, list) else [] if indices is None else [indices]


def _is_container(step: str, element: Any) -> bool:
    if not isinstance(element, tuple | list | dict):
        warn(f"{step} works on tuples, lists and dicts, and has left a {type(element).__name__} as it was")
    return isinstance(element, tuple | list | dict)


def _present(step: str, indices: Sequence[Any], element: Any) -> set[Any]:
    """Those of the indices that the element has, with negative ones counted from its end."""
    if isinstance(element, dict):
        found = [index for index in indices if index in element]
    else:
        size = len(element)
        found = [index % size for index in indices if isinstance(index, int) and -size <= index < size]
    if len(found) < len(indices):
        warn(f"{step} was given {list(indices)}, and an element does not have them all")
    return set(found)


def _chosen(step: str, keep: bool, indices: Sequence[Any], element: Any) -> Any:
    if not _is_container(step, element):
        return element
    named = _present(step, indices, element)
    if isinstance(element, dict):
        return {key: value for key, value in element.items() if (key in named) == keep}
    items = [value for place, value in enumerate(element) if (place in named) == keep]
    return tuple(items) if isinstance(element, tuple) else items


@functional_datapipe("drop")
@shared_args(PIPE)
class Dropper(_Reshaper):
    """Takes some items out of each tuple, list or dict.

    As a method, it is `pipe.drop`.

    Args:
        datapipe: shared; see help().
        indices: the index or key of the item to take out, or a list of them.
    """

    def __init__(self, datapipe: IterDataPipe[Any], indices: Hashable | list[Hashable]) -> None:
        super().__init__(datapipe, BuiltIn("drop", _chosen, "drop", False, _as_list(indices)))


def _sliced(index: Any, stop: int | None, step: int | None, element: Any) -> Any:
    if isinstance(index, list):
        return _chosen("slice", True, index, element)
    if isinstance(element, dict):
        return {index: element[index]} if _present("slice", [index], element) else element
    return element[index:stop:step] if _is_container("slice", element) else element


@functional_datapipe("slice")
@shared_args(PIPE)
class Slicer(_Reshaper):
    """Keeps some items of each tuple, list or dict.

    As a method, it is `pipe.slice`.

    Args:
        datapipe: shared; see help().
        index: where the slice starts, or a dict's key, or a list of the indices or keys to keep.
        stop: the index that the slice ends before. By default it runs to the end.
        step: the distance between the items of the slice, by default 1.
    """

    def __init__(
        self, datapipe: IterDataPipe[Any], index: Any, stop: int | None = None, step: int | None = None
    ) -> None:
        if isinstance(index, list) and (stop, step) != (None, None):
            warn("slice ignores stop and step when index is a list")
        super().__init__(datapipe, BuiltIn("slice", _sliced, index, stop, step))


def _flattened(indices: Sequence[Any], element: Any) -> Any:
    if not _is_container("flatten", element):
        return element
    named = _present("flatten", indices, element) if indices else None
    if not isinstance(element, dict):
        items: list[Any] = []
        for place, value in enumerate(element):
            items += value if isinstance(value, list | tuple) and (named is None or place in named) else [value]
        return tuple(items) if isinstance(element, tuple) else items
    flat: dict[Any, Any] = {}
    for key, value in element.items():
        if not (isinstance(value, dict) and (named is None or key in named)):
            flat[key] = value
            continue
        if shared := [inner for inner in value if inner in element or inner in flat]:
            warn(f"flatten met the keys {shared} twice, and has kept one value for each")
        flat.update({inner: item for inner, item in value.items() if inner not in element})
    return flat


@functional_datapipe("flatten")
@shared_args(PIPE)
class Flattener(_Reshaper):
    """Flattens each tuple, list or dict by one level, putting the items of inner containers in their place.

    As a method, it is `pipe.flatten`.

    Args:
        datapipe: shared; see help().
        indices: the index or key of the inner container to flatten, or a list of them. By default all.
    """

    def __init__(self, datapipe: IterDataPipe[Any], indices: Hashable | list[Hashable] | None = None) -> None:
        super().__init__(datapipe, BuiltIn("flatten", _flattened, _as_list(indices)))


def _by_column(names: Sequence[str], batch: Any) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = defaultdict(list)
    for row in batch:
        if isinstance(row, dict):
            pairs = [(name, row[name]) for name in names or row]
        elif len(row) > len(names):
            raise ValueError(f"a row has {len(row)} values, but column_names is {list(names)}")
        else:
            pairs = list(zip(names, row, strict=False))
        for name, value in pairs:
            columns[name].append(value)
    return columns


@functional_datapipe("rows2columnar")
@shared_args(PIPE)
class Rows2Columnar(_Reshaper):
    """Turns each batch of dicts or sequences into a dict of lists.

    As a method, it is `pipe.rows2columnar`.

    Args:
        source_datapipe: shared; see help().
        column_names: the keys of the result. They name the values of sequences, which need them, and choose among those
            of dicts.
    """

    def __init__(self, source_datapipe: IterDataPipe[Any], column_names: Collection[str] | None = None) -> None:
        given: Any = column_names or ()
        if isinstance(given, Set | dict):
            # A set's own order differs from process to process.
            given = sorted(given, key=str) if isinstance(given, set | frozenset) else list(given)
        names = checks.sequence("column_names", given)
        super().__init__(source_datapipe, BuiltIn("rows2columnar", _by_column, names))


@functional_datapipe("enumerate")
@shared_args(PIPE)
class Enumerator(Planned[tuple[int, Any]]):
    """Gives `(number, element)` pairs, counted over the whole stream for any number of workers.

    As a method, it is `pipe.enumerate`.

    Args:
        source_datapipe: shared; see help().
        starting_index: the number of the first element.
    """

    def __init__(self, source_datapipe: IterDataPipe[Any], starting_index: int = 0) -> None:
        self.source_datapipe = as_pipe("source_datapipe", source_datapipe)
        self.starting_index = checks.integer("starting_index", starting_index)

    def _node(self, build: Build) -> Node:
        return Piped(
            (build.plan(self.source_datapipe),),
            self._numbered,
            "enumerate",
            same_length,
            carries=lambda number, made: number == self.starting_index + made,
        )

    def _numbered(self, run: Run) -> Iterator[tuple[int, Any]]:
        for number, element in enumerate(run.open(), self.starting_index if run.carry is None else run.carry):
            yield number, element
            run.settle(number + 1)


def _with_index(name: str, pair: tuple[int, Any]) -> Any:
    number, element = pair
    if not isinstance(element, dict):
        raise TypeError(f"it needs dicts, not {type(element).__name__}; enumerate() numbers anything")
    numbered = element.copy()
    numbered[name] = number
    return numbered


@functional_datapipe("add_index")
@shared_args(PIPE)
class IndexAdder(_Reshaper):
    """Adds a running number, from 0, to each element. The elements must be dicts.

    As a method, it is `pipe.add_index`.

    Args:
        source_datapipe: shared; see help().
        index_name: the key under which the number is stored.
    """

    def __init__(self, source_datapipe: IterDataPipe[Any], index_name: str = "index") -> None:
        super().__init__(Enumerator(source_datapipe), BuiltIn("add_index", _with_index, index_name))
