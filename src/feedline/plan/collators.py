"""The ways to join named columns into a batch."""

import bisect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from feedline.core import workspace
from feedline.core.columns import Array, Column, as_value, stacked
from feedline.core.errors import PipelineMistake
from feedline.plan.batching import BatchInfo, Collator, UnequalMembers

Padding = Mapping[str, tuple[tuple[int | None, ...] | None, Any]]


def _unequal(name: str, first: str, other: str, member: int, advice: str) -> UnequalMembers:
    name, first, other = (text.replace("{", "{{").replace("}", "}}") for text in (repr(name), first, other))
    return UnequalMembers(f"column {name} has {first} in {{}}, but {other} in {{}}. {advice}", (0, member))


def _arrays(name: str, values: Sequence[Any]) -> list[Array]:
    arrays = [np.asarray(value) for value in values]
    for member, array in enumerate(arrays):
        if (array.dtype.kind in "SU") != (arrays[0].dtype.kind in "SU") and array.size and arrays[0].size:
            raise _unequal(name, f"type {arrays[0].dtype}", f"type {array.dtype}", member, "Give it one type")
    return arrays


def _is_array_like(value: Any) -> bool:
    return isinstance(value, bool | int | float | complex) or hasattr(value, "__array__") or hasattr(value, "getbands")


def stack_values(name: str, values: Column) -> Any:
    """One column of a batch: an array where the values are arrays, numbers, images or text, and otherwise a list."""
    values = stacked(values)
    if isinstance(values, np.ndarray):
        return values
    if all(isinstance(value, str) for value in values):
        # A NumPy string would lose its trailing NULs.
        return np.array(values, object if any(value.endswith("\0") for value in values) else str)
    if all(isinstance(value, Mapping) and value.keys() == values[0].keys() for value in values):
        return {key: stack_values(f"{name}.{key}", [as_value(value[key]) for value in values]) for key in values[0]}
    if not all(isinstance(value, str) or _is_array_like(value) for value in values):
        return values
    arrays = _arrays(name, values)
    for member, array in enumerate(arrays):
        if array.shape != arrays[0].shape:
            advice = "Resize or crop it first, use padded_batch, or name it in ragged="
            raise _unequal(name, f"shape {arrays[0].shape}", f"shape {array.shape}", member, advice)
    return np.stack(arrays)


def pad_values(name: str, values: Column, shape: Sequence[int | None] | None, fill: Any) -> Any:
    """Pads each axis to `shape`, or to the longest member where that is None. Longer values are cut."""
    if shape is None and (isinstance(values, np.ndarray) or not all(np.ndim(value) for value in values)):
        return stack_values(name, values)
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
    # An empty Python list arrives as float64, which says nothing about the column.
    dtype = np.result_type(*({array.dtype for array in arrays if array.size} or {arrays[0].dtype}))
    if dtype.kind in "SU":
        fill = "" if fill is None else fill
        dtype = np.result_type(dtype, np.array(fill).dtype)
    batch = workspace.allocate((len(arrays), *sides), dtype)
    batch[...] = 0 if fill is None else fill
    for member, array in enumerate(arrays):
        region = tuple(slice(min(side, have)) for side, have in zip(sides, array.shape, strict=True))
        batch[member, ...][region] = array[region]
    return batch


class Stack(Collator, builtin=True):
    """Stacks each column, except the `ragged` ones, which stay lists."""

    def __init__(self, ragged: tuple[str, ...] = ()) -> None:
        self.ragged = ragged
        self.keeps_arrays = not ragged

    def collate(self, columns: tuple[str, ...], members: list[Column], info: BatchInfo) -> Sequence[Any]:
        pairs = zip(columns, members, strict=True)
        return [list(values) if name in self.ragged else stack_values(name, values) for name, values in pairs]


class Pad(Collator, builtin=True):
    """Pads every column. `lengths` maps a column to the name of a new one, with its lengths before padding."""

    def __init__(self, padding: Padding, lengths: Mapping[str, str] | None = None) -> None:
        self.padding = padding
        self.lengths = dict(lengths or {})

    def output_columns(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        return (*columns, *self.lengths.values())

    def collate(self, columns: tuple[str, ...], members: list[Column], info: BatchInfo) -> Sequence[Any]:
        values = dict(zip(columns, members, strict=True))
        batch = {name: pad_values(name, values[name], *self.padding.get(name, (None, None))) for name in columns}
        lengths = [np.array([len(value) for value in values[name]], np.int64) for name in self.lengths]
        cut = [np.minimum(found, batch[name].shape[1]) for name, found in zip(self.lengths, lengths, strict=True)]
        return [*batch.values(), *cut]


class PadToBoundary(Collator, builtin=True):
    """Pads the open axes of `padding` to one less than the bucket's boundary. The last column holds the lengths."""

    def __init__(self, padding: Padding, boundaries: tuple[int, ...]) -> None:
        self.padding = padding
        self.boundaries = boundaries

    def output_columns(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        return columns[:-1]

    def collate(self, columns: tuple[str, ...], members: list[Column], info: BatchInfo) -> Sequence[Any]:
        length = members[-1][0]
        bucket = bisect.bisect_right(self.boundaries, length)
        if bucket == len(self.boundaries):
            raise ValueError(f"a length of {length} is past the last boundary, so pad_to_bucket_boundary has no goal")
        side = self.boundaries[bucket] - 1
        batch = []
        for name, values in zip(columns[:-1], members, strict=False):
            shape, fill = self.padding.get(name, (None, None))
            if shape is not None:
                shape = tuple(side if given is None else given for given in shape)
            elif np.ndim(values[0]) and (name in self.padding or not self.padding):
                shape = (side, *[None] * (np.ndim(values[0]) - 1))
            batch.append(pad_values(name, values, shape, fill))
        return batch


def _as_results(result: Any, names: tuple[str, ...], function: str) -> tuple[Any, ...]:
    if isinstance(result, Mapping) and result.keys() == set(names):
        return tuple(result[name] for name in names)
    results = result if isinstance(result, tuple) else (result,)
    if len(results) != len(names):
        raise PipelineMistake(
            f"{function} must return a tuple with one item for each of {list(names)}, not {len(results)}. "
            "Name its results with output_columns"
        )
    return results


class PerBatchMap(Collator, builtin=True):
    """Passes lists of the columns `reads` and a `BatchInfo` through a function, and stacks what it returns."""

    user_code = True

    def __init__(
        self, function: Callable[..., Any], reads: tuple[str, ...], writes: tuple[str, ...], ragged: tuple[str, ...]
    ) -> None:
        self.function = function
        self.reads = reads
        self.writes = writes
        self.stack = Stack(ragged)

    def output_columns(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        if len(self.reads) == len(self.writes):
            renamed = dict(zip(self.reads, self.writes, strict=True))
            return tuple(renamed.get(name, name) for name in columns)
        return (*self.writes, *(name for name in columns if name not in self.reads))

    def collate(self, columns: tuple[str, ...], members: list[Column], info: BatchInfo) -> Sequence[Any]:
        values = dict(zip(columns, members, strict=True))
        result = self.function(*(list(values[name]) for name in self.reads), info)
        for name, column in zip(self.writes, _as_results(result, self.writes, "per_batch_map"), strict=True):
            values[name] = column if isinstance(column, np.ndarray) else [as_value(value) for value in column]
        names = self.output_columns(columns)
        return self.stack.collate(names, [values[name] for name in names], info)


class CollateRows(Collator, builtin=True):
    """A user's function of a list of rows, which are tuples, or bare values if there is one column."""

    user_code = True

    def __init__(self, function: Callable[..., Any], writes: tuple[str, ...]) -> None:
        self.function = function
        self.writes = writes

    def output_columns(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        return self.writes

    def collate(self, columns: tuple[str, ...], members: list[Column], info: BatchInfo) -> Sequence[Any]:
        result = self.function(list(members[0]) if len(members) == 1 else list(zip(*members, strict=True)))
        if len(self.writes) == 1 and not (self.writes[0] and isinstance(result, tuple)):
            return (result,)
        return _as_results(tuple(result) if isinstance(result, list) else result, self.writes, "collate_fn")


class CollateColumns(CollateRows, builtin=True):
    """A user's function of one list for each column."""

    def collate(self, columns: tuple[str, ...], members: list[Column], info: BatchInfo) -> Sequence[Any]:
        return [as_value(value) for value in _as_results(self.function(*map(list, members)), self.writes, "collate_fn")]
