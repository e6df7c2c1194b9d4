"""The `Dataset` methods that make batches and take them apart."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from feedline.api.arguments import STEP
from feedline.api.base import DatasetBase, parallel
from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.core.numpy_text import given_numpy_text
from feedline.core.transform import Function, Transform
from feedline.plan import collators
from feedline.plan.analysis.time_axes import FIRST_AXIS, TimedColumn, time_axis
from feedline.plan.batching import BatchInfo, Buckets, Collate, Collator, Group, Unbatch
from feedline.plan.filling import Filled
from feedline.plan.node import Node, check_columns
from feedline.plan.rowwise import Map, Op, Select
from feedline.plan.stacking import Padding, length_of

if TYPE_CHECKING:
    from feedline.api.dataset import Dataset

Names = str | Sequence[str]
BatchSize = int | Callable[[BatchInfo], int]

LENGTH_COLUMN = "(length)"


class _WithLength(Transform, builtin=True):
    time = FIRST_AXIS

    def compute(self, value: Any) -> tuple[Any, int]:
        if not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0:
            raise TypeError(f"it needs a sequence, and got {type(value).__name__}; pass element_length_function")
        return value, value.shape[axis] if (axis := self.time.of(value)) else length_of(value)

    @property
    def label(self) -> str:
        return "length"


class _WithUserLength(Function, builtin=True):
    def compute(self, *values: Any) -> tuple[Any, ...]:
        return (*values, int(np.asarray(self.function(*values)).item()))


def with_lengths(plan: Node, reads: tuple[str, ...], function: Callable[..., Any] | None) -> Node:
    """The plan with a last column of lengths, which the workers compute."""
    own = _WithLength()
    own.time = time_axis(plan, reads[0])
    measure = Op(own if function is None else _WithUserLength(given_numpy_text(function)))
    columns = (*plan.columns, LENGTH_COLUMN)
    return Select(Map(plan, (measure,), reads, (*reads, LENGTH_COLUMN)), columns, columns)


def _path(plan: Node, name: Any) -> list[Any]:
    """A column, and the keys within it that a name such as "tokens.labels" leads to."""
    if name in plan.columns or not isinstance(name, str):
        return [name]
    column = max((column for column in plan.columns if name.startswith(f"{column}.")), key=len, default=None)
    return [name] if column is None else [column, *name[len(column) + 1 :].split(".")]


def _filling(plan: Node, collator: Collator, fill: Any, pads: bool = False) -> Collator:
    if fill is None:
        return collator
    if not isinstance(fill, Mapping):
        raise TypeError(f"fill must be a dict from column name to the value for missing ones, not {fill!r}")
    by_column: dict[str, Any] = {}
    for name, value in fill.items():
        *parents, last = _path(plan, name)
        holder = by_column
        for key in parents:
            holder[key] = holder = dict(holder.get(key, {}))
        holder[last] = value
    check_columns(plan, list(by_column), "fill")
    specs = plan.specs()
    return Filled(collator, by_column, {name: specs[name] for name in by_column}, pads)


def checked_padding(plan: Node, pad_info: Any) -> Padding:
    if not isinstance(pad_info, Mapping):
        raise TypeError(f"pad_info must be a dict from column name to (shape, value), not {pad_info!r}")
    check_columns(plan, [_path(plan, name)[0] for name in pad_info], "pad_info")
    padding = {}
    for name, entry in pad_info.items():
        shape, value = (None, None) if entry is None else checks.sequence(f"pad_info[{name!r}]", entry, [2])
        if shape is not None:
            sides = checks.sequence(f"the shape in pad_info[{name!r}]", shape)
            shape = tuple(checks.optional_integer(f"the shape in pad_info[{name!r}]", side, 1) for side in sides)
        if not isinstance(value, int | float | str | bytes | np.generic | None):
            raise TypeError(f"the value in pad_info[{name!r}] must be a number or text, not {value!r}")
        padding[name] = (shape, value)
    return padding


def _group(plan: Node, batch_size: BatchSize, drop_remainder: bool) -> Group:
    size = batch_size if callable(batch_size) else checks.integer("batch_size", batch_size, 1)
    return Group(plan, size, checks.boolean("drop_remainder", drop_remainder))


class BatchingMethods(DatasetBase):
    @shared_args(STEP)
    def batch(
        self,
        batch_size: BatchSize,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        *,
        per_batch_map: Callable[..., Any] | None = None,
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        python_multiprocessing: bool = False,
        max_rowsize: Any = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        ragged: Names = (),
        fill: Mapping[str, Any] | None = None,
    ) -> "Dataset":
        """Stacks consecutive rows into batches.

        Args:
            batch_size, drop_remainder, num_parallel_workers: shared; see help().
            per_batch_map: a function that changes each batch before it is stacked. It is given a list for each of
                `input_columns` and then a `BatchInfo`, and returns a list for each of `output_columns`.
            input_columns: the columns that `per_batch_map` is given. By default all.
            output_columns: the names of the results of `per_batch_map` or `collate_fn`. By default they are those of
                its inputs.
            python_multiprocessing, max_rowsize: shared; see help().
            collate_fn: a function that makes the batch itself. It is given a list of rows, and returns a value for each
                of `output_columns`. A row is a tuple, or the bare value if there is one column.
            ragged: the columns to leave as lists, because their values differ in shape and cannot be stacked.
            fill: `{column: value}` for missing values, which are None, or NaN in a column of single floats. One number
                fills a whole array, and "column.key" names a value inside dicts.

        Example:
            >>> import feedline as fl
            >>> numbers = fl.NumpySlicesDataset({"x": range(5)}, shuffle=False)
            >>> [x.tolist() for (x,) in numbers.batch(2)]
            [[0, 1], [2, 3], [4]]
        """
        columns = self._plan.columns
        lists = checks.names("ragged", ragged) if len(ragged) else ()
        collator: Collator
        if per_batch_map is not None and collate_fn is not None:
            raise ValueError("pass per_batch_map or collate_fn, not both")
        if per_batch_map is not None:
            reads = columns if input_columns is None else self._columns("input_columns", input_columns)
            writes = reads if output_columns is None else checks.names("output_columns", output_columns)
            function = given_numpy_text(checks.function("per_batch_map", per_batch_map))
            collator = collators.PerBatchMap(function, reads, writes, lists)
        elif input_columns is not None or (output_columns is not None and collate_fn is None):
            raise ValueError("input_columns and output_columns describe per_batch_map, which is not given")
        elif collate_fn is not None:
            if lists:
                raise ValueError("ragged has no effect beside collate_fn, which makes the whole batch")
            writes = columns if output_columns is None else checks.names("output_columns", output_columns)
            collator = collators.CollateRows(checks.function("collate_fn", collate_fn), writes)
        else:
            collator = collators.Stack(lists)
        hint = parallel(num_parallel_workers, python_multiprocessing)
        # The default, False, asks for threads only beside a worker count. `loader(workers=...)` alone never does.
        hint = hint if (hint.workers or 1) > 1 else parallel(None)
        plan = Collate(_group(self._plan, batch_size, drop_remainder), _filling(self._plan, collator, fill), hint)
        check_columns(plan, lists, "ragged")
        return self._extend(plan, "batch")

    @shared_args(STEP)
    def padded_batch(
        self,
        batch_size: BatchSize,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        pad_info: Mapping[str, Any] | None = None,
        *,
        length_columns: Mapping[str, str] | None = None,
        fill: Mapping[str, Any] | None = None,
        side: str = "right",
    ) -> "Dataset":
        """Like `batch`, but pads each column's values to the same shape first.

        Args:
            batch_size, drop_remainder: shared; see help().
            num_parallel_workers: checked, but without effect here, since padding runs on the loader's threads.
            pad_info: shared; see help().
            length_columns: `{column: name}` adds a column of that name, with the lengths before padding. They count the
                first axis, or time where the column comes from the `audio` operators.
            fill: `{column: value}` for missing values, as in `batch`. For a column of sequences, pass `[]` or a
                sequence; one number also makes the row empty, so that it is all padding.
            side: "right" pads after the values. "left" puts the padding of the first axis before them, as generating
                text needs.

        Example:
            >>> import numpy as np
            >>> import feedline as fl
            >>> texts = fl.GeneratorDataset(lambda: (np.arange(1, n) for n in (2, 4)), "ids")
            >>> [ids.tolist() for (ids,) in texts.padded_batch(2, pad_info={"ids": (None, -1)})]
            [[[1, -1, -1], [1, 2, 3]]]
        """
        parallel(num_parallel_workers)
        lengths = dict(length_columns or {})
        check_columns(self._plan, list(lengths), "length_columns")
        padding = checked_padding(self._plan, {} if pad_info is None else pad_info)
        pad = collators.Pad(padding, lengths, checks.choice("side", side, ("right", "left")))
        pad.time_axes = {name: time_axis(self._plan, name) for name in lengths}
        collator = _filling(self._plan, pad, fill, pads=True)
        return self._extend(Collate(_group(self._plan, batch_size, drop_remainder), collator), "length_columns")

    @shared_args(STEP)
    def bucket_batch_by_length(
        self,
        column_names: Names,
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        element_length_function: Callable[..., int] | None = None,
        pad_info: Mapping[str, Any] | None = None,
        pad_to_bucket_boundary: bool = False,
        drop_remainder: bool = False,
    ) -> "Dataset":
        """Batches rows of similar length, and pads them as `padded_batch` does.

        Args:
            column_names: the column whose length counts, or the arguments of `element_length_function`.
            bucket_boundaries: rising lengths, each the first of a new bucket.
            bucket_batch_sizes: a batch size for each bucket, so one more than there are boundaries.
            element_length_function: a function that is given the values of `column_names` and returns the row's length.
                By default it is the length of the first axis, or of time for sound.
            pad_info: shared; see help().
            pad_to_bucket_boundary: True pads the axes that are None in `pad_info` to one less than the bucket's end, so
                that each bucket has one shape. No row may then fall in the last, open bucket.
            drop_remainder: True leaves out each bucket's last batch if it is not full.
        """
        reads = self._columns("column_names", column_names)
        boundaries = tuple(
            checks.integer("bucket_boundaries", edge, 1)
            for edge in checks.sequence("bucket_boundaries", bucket_boundaries)
        )
        if not boundaries or any(low >= high for low, high in itertools.pairwise(boundaries)):
            raise ValueError(f"bucket_boundaries must be one or more rising lengths, not {list(boundaries)}")
        given = checks.sequence("bucket_batch_sizes", bucket_batch_sizes, [len(boundaries) + 1])
        sizes = tuple(checks.integer("bucket_batch_sizes", size, 1) for size in given)
        if element_length_function is not None:
            checks.function("element_length_function", element_length_function)
        elif len(reads) > 1:
            raise ValueError("column_names must be one column, unless element_length_function is given")
        padding = checked_padding(self._plan, {} if pad_info is None else pad_info)
        to_boundary = checks.boolean("pad_to_bucket_boundary", pad_to_bucket_boundary)
        measured = with_lengths(self._plan, reads, element_length_function)
        timed = TimedColumn.of(self._plan, reads[0]) if element_length_function is None else None
        dropping = checks.boolean("drop_remainder", drop_remainder)
        buckets = Buckets(measured, boundaries, sizes, dropping, to_boundary, timed)
        collator = collators.PadToBoundary(padding, boundaries) if to_boundary else collators.Pad(padding)
        if element_length_function is None:
            collator.time_axes = {name: time_axis(self._plan, name) for name in self._plan.columns}
        return self._derive(Collate(buckets, collator))

    def unbatch(self) -> "Dataset":
        """Splits every column along its first axis."""
        return self._derive(Unbatch(self._plan))
