"""Where a column lies in a JSON object, which type it has, and its values in the form that Arrow would give."""

import contextlib
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from feedline.core.exact import first_rounded, is_rounded, text_array
from feedline.formats.tables.arrow_columns import arrow

Kind = tuple[str, bool] | None
"""Arrow's name for a type and whether the column holds lists of it, or None for any other column."""

Path = tuple[str, ...] | None
"""The keys that lead to a column, or None if the first rows do not show them."""

_SCALARS = {(str,): "string", (bool,): "bool", (int,): "int64", (float,): "float64", (float, int): "float64"}
_ACCEPTED: dict[str, set[type]] = {
    "string": {str},
    "bool": {bool},
    "int64": {int},
    "uint64": {int},
    "float64": {int, float},
}
_RANGES = {"int64": range(-(2**63), 2**63), "uint64": range(2**64)}
_ABSENT = object()


def _follow(value: Any, path: Sequence[str], default: Any = None) -> Any:
    for key in path:
        if not isinstance(value, dict) or key not in value:
            return default
        value = value[key]
    return value


def path_of(name: str, rows: Sequence[dict[str, Any]]) -> Path:
    """A dot leads into an object, unless a key has that very name."""
    paths = ((name,), tuple(name.split(".")))
    return next((path for path in paths if any(_follow(row, path, _ABSENT) is not _ABSENT for row in rows)), None)


def value_at(row: dict[str, Any], name: str, path: Path) -> Any:
    return _follow(row, path or ((name,) if name in row else name.split(".")))


def kind_of(values: list[Any]) -> Kind:
    values = [value for value in values if value is not None]
    lists = bool(values) and all(isinstance(value, list) for value in values)
    items = list(itertools.chain.from_iterable(values)) if lists else values
    name = _SCALARS.get(tuple(sorted(set(map(type, items)), key=str)))
    # Hashes would otherwise be int64 and uint64 by turns.
    if name == "int64" and min(items) >= 0 and 2**63 <= max(items) < 2**64:
        name = "uint64"
    return None if name is None else (name, lists)


def first_misfit(values: list[Any], kind: tuple[str, bool]) -> int | None:
    """The first row whose value the column's type would not hold as it is. Missing values fit."""
    if _all_fit(values, kind):
        return None
    return next(row for row, value in enumerate(values) if not _all_fit([value], kind))


def first_flag_among_numbers(values: list[Any]) -> int | None:
    """The first row with true or false, if there are numbers too. A batch would make it 1 or 0."""
    types = set(map(type, values))
    if list in types:
        types.update(map(type, itertools.chain.from_iterable(value for value in values if type(value) is list)))
    if bool not in types or not types & {int, float}:
        return None
    return next(row for row, value in enumerate(values) if bool in map(type, value if type(value) is list else [value]))


def _all_fit(values: list[Any], kind: tuple[str, bool]) -> bool:
    name, lists = kind
    types = set(map(type, values))
    if lists:
        if not types <= {list, type(None)}:
            return False
        types = set(map(type, values := list(itertools.chain.from_iterable(filter(None, values)))))
    if not types - {type(None)} <= _ACCEPTED[name]:
        return False
    if int not in types:
        return True
    numbers = [value for value in values if type(value) is int]
    if name == "float64":
        return not any(map(is_rounded, numbers))
    return min(numbers) in _RANGES[name] and max(numbers) in _RANGES[name]


def _as_array(value: Any, name: str) -> Any:
    if isinstance(value, list) and (types := set(map(type, value))) <= _ACCEPTED[name]:
        if name == "string":
            return text_array(value)
        if name != "float64" or int not in types or first_rounded(value) is None:
            with contextlib.suppress(OverflowError):
                return np.array(value, name)
    return value


def conformed(values: list[Any], kind: tuple[str, bool]) -> list[Any]:
    """As Arrow gives them, where they are of the column's kind. The others stay as they are."""
    name, lists = kind
    if lists:
        return [_as_array(value, name) for value in values]
    if name == "uint64":
        return [np.uint64(value) if type(value) is int and value in _RANGES[name] else value for value in values]
    if name == "float64":
        values = [float("nan") if value is None else value for value in values]
        return [float(value) if type(value) is int and not is_rounded(value) else value for value in values]
    return values


def arrow_schema(columns: Iterable[tuple[tuple[str, ...], Kind]]) -> Any:
    pa, tree = arrow(), dict[str, Any]()
    for path, kind in columns:
        assert kind is not None
        holder, item = tree, pa.type_for_alias(kind[0])
        for key in path[:-1]:
            holder = holder.setdefault(key, {})
        holder[path[-1]] = pa.list_(item) if kind[1] else item

    def fields(node: dict[str, Any]) -> list[tuple[str, Any]]:
        return [(key, pa.struct(fields(kind)) if isinstance(kind, dict) else kind) for key, kind in node.items()]

    return pa.schema(fields(tree))
