"""Joins one column's values into a batch. No value changes on the way, and a batch of another type is announced."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feedline.core import workspace
from feedline.core.columns import Array, Column, as_values, stacked
from feedline.core.errors import PipelineMistake
from feedline.core.exact import common_type, exact_array, first_rounded, is_text, is_wasteful, text_array
from feedline.core.notices import Notice, report
from feedline.plan.batching import UnequalMembers

Padding = Mapping[str, tuple[tuple[int | None, ...] | None, Any]]


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _unequal(name: str, first: str, other: str, member: int, advice: str) -> UnequalMembers:
    name, first, other = map(_literal, (repr(name), first, other))
    return UnequalMembers(f"column {name} has {first} in {{}}, but {other} in {{}}. {advice}", (0, member))


def _arrays(name: str, values: Sequence[Any]) -> list[Array]:
    arrays = [value if type(value) is np.ndarray else exact_array(value) for value in values]
    if len({array.dtype.kind for array in arrays}) > 1:
        text = is_text(arrays[0])
        for member, array in enumerate(arrays):
            if is_text(array) != text and array.size and arrays[0].size:
                raise _unequal(name, f"type {arrays[0].dtype}", f"type {array.dtype}", member, "Give it one type")
    return arrays


def refuse_rounding(name: str, arrays: Sequence[Array], dtype: np.dtype[Any]) -> None:
    for member, array in enumerate(arrays if dtype.char in "dD" else ()):
        if array.dtype.kind in "iu" and (number := first_rounded([array])) is not None:
            problem = f"column {_literal(repr(name))} has {number} in {{}}, which a batch of {dtype} would round"
            raise UnequalMembers(f"{problem}. Give the column one type, or name it in ragged=", (member,))


def _batch_type(name: str, arrays: list[Array], cells: int) -> np.dtype[Any]:
    if len({array.dtype for array in arrays}) == 1:
        dtype = arrays[0].dtype
    else:
        # An empty Python list arrives as float64, which says nothing about the column.
        dtype = common_type([array for array in arrays if array.size] or arrays[:1])
        refuse_rounding(name, arrays, dtype)
    if dtype.kind == "U" and is_wasteful(cells, dtype.itemsize // 4, sum(array.nbytes for array in arrays) // 4):
        return np.dtype(object)
    return dtype


def is_array_like(value: Any) -> bool:
    return isinstance(value, bool | int | float | complex) or hasattr(value, "__array__") or hasattr(value, "getbands")


def _by_key(values: Column) -> dict[Any, Column] | None:
    """The columns of dicts that all have the same keys."""
    if not all(isinstance(value, Mapping) and value.keys() == values[0].keys() for value in values):
        return None
    return {key: as_values([value[key] for value in values]) for key in values[0]}


def _left_as_list(name: str, values: list[Any]) -> list[Any]:
    """Bytes and other objects are always a list. Of values that other batches would join, it reports why."""

    def joins(value: Any) -> bool:
        return isinstance(value, str | Mapping) or is_array_like(value)

    missing = next((member for member, value in enumerate(values) if value is None), None)
    if missing is not None and all(value is None or joins(value) for value in values):
        member, found = missing, "has no value"
        advice = f"Pass fill={{{name!r}: ...}} to give it one, or ragged= for a list in every batch"
    elif any(map(joins, values)):
        advice = "Make its values alike, or name it in ragged= for a list in every batch"
        if all(isinstance(value, Mapping) for value in values):
            member = next(member for member, value in enumerate(values) if value.keys() != values[0].keys())
            found = f"has the keys {list(values[member])}, and elsewhere {list(values[0])}"
        else:
            member = next((member for member, value in enumerate(values) if not joins(value)), 0)
            found = f"has {values[member]!r:.60}, which is unlike its other values"
    else:
        return values
    report(Notice(f"a list of {name!r}", f"column {name!r} {found}, so its batch is a plain list", advice, member))
    return values


def _advice_on_shapes(array: Array) -> str:
    if array.ndim != 1:
        return "Resize or crop it to one shape first, use padded_batch, or name it in ragged="
    decode = "If these are the bytes of files, decode them first. Otherwise use" if array.dtype == np.uint8 else "Use"
    return f"{decode} padded_batch, or name it in ragged="


def stack_values(name: str, values: Column) -> Any:
    """One column of a batch: an array where the values are arrays, numbers, images or text, and otherwise a list."""
    values = stacked(values)
    if isinstance(values, np.ndarray):
        return values
    if not values or (isinstance(values[0], str) and all(issubclass(kind, str) for kind in set(map(type, values)))):
        # A NumPy string would lose its trailing NULs.
        with_nuls = "\0" in "".join(values) and any(value.endswith("\0") for value in values)
        return np.array(values, object) if with_nuls else text_array(values)
    if (columns := _by_key(values)) is not None:
        return {key: stack_values(f"{name}.{key}", column) for key, column in columns.items()}
    if not all(isinstance(value, str) or is_array_like(value) for value in values):
        return _left_as_list(name, values)
    arrays = _arrays(name, values)
    for member, array in enumerate(arrays):
        if array.shape != arrays[0].shape:
            advice = _advice_on_shapes(array)
            raise _unequal(name, f"shape {arrays[0].shape}", f"shape {array.shape}", member, advice)
    return np.stack(arrays, dtype=_batch_type(name, arrays, len(arrays) * arrays[0].size), casting="unsafe")


def has_axes(value: Any) -> bool:
    """Whether it can be padded. NumPy would take a dict that is no `dict` for the list of its keys."""
    if isinstance(value, list | tuple):
        return not (value and isinstance(value[0], Mapping))
    return not isinstance(value, str | bytes | Mapping) and np.ndim(value) > 0


def pad_values(name: str, values: Column, padding: Padding, left: bool = False) -> Any:
    """Pads each axis to the column's shape in `padding`, or to the longest member. Longer values are cut.

    In dicts, each sequence is padded as `padding` says of "column.key", or else of the column.
    """
    shape, fill = padding.get(name, (None, None))
    if not isinstance(values, np.ndarray) and (columns := _by_key(values)) is not None:
        sequences = (key for key, column in columns.items() if has_axes(column[0]) or isinstance(column[0], Mapping))
        padding = {**{f"{name}.{key}": (shape, fill) for key in sequences}, **padding}
        return {key: pad_values(f"{name}.{key}", column, padding, left) for key, column in columns.items()}
    if shape is None and (isinstance(values, np.ndarray) or not all(map(has_axes, values))):
        return stack_values(name, values)
    for member, value in enumerate(values):
        if value is None or (type(value) is not np.ndarray and isinstance(value, Mapping)):
            found = "no value" if value is None else f"the keys {list(value)}"
            advice = "Pass fill= to give it one" if value is None else "Give all its dicts the same keys"
            raise UnequalMembers(f"{_literal(f'column {name!r} has {found}')} in {{}}. {advice}", (member,))
    arrays = _arrays(name, list(values))
    rank = arrays[0].ndim
    for member, array in enumerate(arrays):
        if array.ndim != rank:
            raise _unequal(name, f"shape {arrays[0].shape}", f"shape {array.shape}", member, "Padding adds no axes")
    if shape is not None and len(shape) != rank:
        raise PipelineMistake(
            f"pad_info gives column {name!r} the shape {list(shape)}, but its values have {rank} axes"
        )
    longest = np.max([array.shape for array in arrays], axis=0).tolist()
    sides = [most if side is None else side for side, most in zip(shape or [None] * rank, longest, strict=True)]
    dtype = _batch_type(name, arrays, len(arrays) * int(np.prod(sides)))
    if dtype.kind in "SU" or (dtype.kind == "O" and any(map(is_text, arrays))):
        fill = "" if fill is None else fill
        dtype = np.result_type(dtype, np.array(fill).dtype)
    shape_of_batch = (len(arrays), *sides)
    batch = np.empty(shape_of_batch, dtype) if dtype.hasobject else workspace.allocate(shape_of_batch, dtype)
    batch[...] = 0 if fill is None else fill
    for member, array in enumerate(arrays):
        region = tuple(slice(min(side, have)) for side, have in zip(sides, array.shape, strict=True))
        target = (slice(sides[0] - region[0].stop, None), *region[1:]) if left and region else region
        batch[member, ...][target] = array[region]
    return batch


def length_of(value: Any) -> int:
    """Along the axis that is padded first. A dict has the length of its first sequence."""
    if isinstance(value, Mapping):
        return next((len(item) for item in value.values() if has_axes(item)), 0)
    return 0 if value is None else len(value)
