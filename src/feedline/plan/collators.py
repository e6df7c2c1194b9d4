"""The ways to join named columns into a batch."""

import bisect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from feedline.core.columns import Array, Column, as_value
from feedline.core.errors import PipelineMistake
from feedline.plan.analysis.time_axes import FIRST_AXIS, TimeAxis
from feedline.plan.batching import BatchInfo, Collator
from feedline.plan.stacking import Padding, has_axes, length_of, pad_values, stack_values


class Stack(Collator, builtin=True):
    """Stacks each column, except the `ragged` ones, which stay lists."""

    def __init__(self, ragged: tuple[str, ...] = ()) -> None:
        self.ragged = ragged
        self.keeps_arrays = not ragged

    def collate(self, columns: tuple[str, ...], members: list[Column], info: BatchInfo) -> Sequence[Any]:
        pairs = zip(columns, members, strict=True)
        return [list(values) if name in self.ragged else stack_values(name, values) for name, values in pairs]


def _lengths(values: Column, padded: Any, time: TimeAxis) -> Array:
    if axis := max(map(time.of, values)):
        found = (np.shape(value)[axis] if has_axes(value) else 0 for value in values)
        return np.array([min(length, padded.shape[axis + 1]) for length in found], np.int64)
    lengths = np.array([length_of(value) for value in values], np.int64)
    if isinstance(padded, dict):
        padded = next((array for array in padded.values() if getattr(array, "ndim", 0) > 1), None)
    return np.asarray(np.minimum(lengths, padded.shape[1])) if getattr(padded, "ndim", 0) > 1 else lengths


class Pad(Collator, builtin=True):
    """Pads every column. `lengths` maps a column to the name of a new one, with its lengths before padding."""

    def __init__(self, padding: Padding, lengths: Mapping[str, str] | None = None, side: str = "right") -> None:
        self.padding = padding
        self.side = side
        self.lengths = dict(lengths or {})
        self.time_axes = dict.fromkeys(self.lengths, FIRST_AXIS)

    def output_columns(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        return (*columns, *self.lengths.values())

    def collate(self, columns: tuple[str, ...], members: list[Column], info: BatchInfo) -> Sequence[Any]:
        values = dict(zip(columns, members, strict=True))
        batch = {name: pad_values(name, values[name], self.padding, self.side == "left") for name in columns}
        return [*batch.values(), *(_lengths(values[name], batch[name], self.time_axes[name]) for name in self.lengths)]


class PadToBoundary(Collator, builtin=True):
    """Pads the open axes of `padding` to one less than the bucket's boundary. The last column holds the lengths."""

    def __init__(self, padding: Padding, boundaries: tuple[int, ...]) -> None:
        self.padding = padding
        self.boundaries = boundaries
        self.time_axes: dict[str, TimeAxis] = {}

    def output_columns(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        return columns[:-1]

    def collate(self, columns: tuple[str, ...], members: list[Column], info: BatchInfo) -> Sequence[Any]:
        length = members[-1][0]
        bucket = bisect.bisect_right(self.boundaries, length)
        if bucket == len(self.boundaries):
            raise ValueError(f"a length of {length} is past the last boundary, so pad_to_bucket_boundary has no goal")
        side = self.boundaries[bucket] - 1
        values = dict(zip(columns[:-1], members, strict=False))
        padding: dict[str, Any] = {}
        for name, column in values.items():
            padding |= self._closed(name, column[0], side, None if self.padding else (None, None))
        return [pad_values(name, column, padding) for name, column in values.items()]

    def _closed(self, name: str, value: Any, side: int, inherited: Any) -> dict[str, Any]:
        """The padding of a column, or of the sequences in its dicts, with `side` for the open axes."""
        entry = self.padding.get(name, inherited)
        if isinstance(value, Mapping):
            inside = ((f"{name}.{key}", item) for key, item in value.items() if has_axes(item))
            return {path: pad for key, item in inside for path, pad in self._closed(key, item, side, entry).items()}
        shape, fill = entry or (None, None)
        if shape is not None:
            shape = tuple(side if given is None else given for given in shape)
        elif entry is not None and has_axes(value):
            along = self.time_axes.get(name, FIRST_AXIS).of(value)
            shape = tuple(side if axis == along else None for axis in range(np.ndim(value)))
        return {name: (shape, fill)}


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
