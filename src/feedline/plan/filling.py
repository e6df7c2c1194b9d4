"""Gives missing values a value before they are batched."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feedline.core.columns import Array, Column, as_value, stacked
from feedline.core.describe import describe
from feedline.core.errors import PipelineMistake
from feedline.core.spec import Spec
from feedline.plan.batching import BatchInfo, Collator
from feedline.plan.stacking import refuse_rounding


def _type_for(dtype: np.dtype[Any], fill: Array) -> np.dtype[Any]:
    """The column's own type, unless the fill is a number of another kind or size."""
    if not fill.size or (dtype.kind == "f" and fill.dtype.kind != "c"):
        return dtype
    with np.errstate(invalid="ignore"):
        return dtype if (fill.astype(dtype) == fill).all() else np.result_type(dtype, fill.dtype)


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc"


def _fill_dicts(name: str, values: Column, fill: Mapping[Any, Any], pads: bool) -> Column:
    rows = [{} if value is None else dict(value) for value in values]
    for key in dict.fromkeys([*(key for row in rows for key in row), *fill]):
        column: Column = [as_value(row.get(key)) for row in rows]
        if key in fill:
            column = fill_values(f"{name}.{key}", column, fill[key], Spec(), pads)
        for row, value in zip(rows, column, strict=True):
            row[key] = value
    return rows


def fill_values(name: str, values: Column, fill: Any, spec: Spec, pads: bool) -> Column:
    """Replaces None, and NaN where it is a row's whole value. Batches get one type whether or not a value is missing.

    One number stands for a whole array: of the others' shape, or an empty one if the batch `pads` it.
    """
    if isinstance(fill, Mapping):
        return _fill_dicts(name, values, fill, pads)
    fill, values = as_value(fill), stacked(values)
    present = next((value for value in values if value is not None), None)
    if present is not None:
        spec = Spec.of(present)
    elif spec.dtype is None:
        spec = Spec(spec.shape, Spec.of(fill).dtype)
    if spec.dtype is not None and spec.dtype.kind in "biufc":
        if not _is_numeric(fill):
            raise PipelineMistake(f"fill gives column {name!r} the value {fill!r:.60}, but it holds {spec.dtype}")
        dtype = _type_for(spec.dtype, fill)
        fill = np.asarray(fill, dtype)[()]
        if dtype != spec.dtype:
            refuse_rounding(name, [np.asarray(value) for value in values], dtype)
            values = [v.astype(dtype) if _is_numeric(v) and v.dtype == spec.dtype else v for v in values]
    elif isinstance(present, str) and not isinstance(fill, str):
        raise PipelineMistake(f"fill gives column {name!r} the value {fill}, but it holds text")
    if isinstance(values, np.ndarray):
        return np.where(values != values, fill, values) if values.ndim == 1 and values.dtype.kind == "f" else values
    if spec.shape and not np.ndim(fill):
        fill = np.full([0 if pads and not axis else side or 0 for axis, side in enumerate(spec.shape)], fill)
    elif spec.shape and not np.size(fill):
        fill = np.empty((0, *(side or 0 for side in spec.shape[1:])), spec.dtype)
    return [fill if value is None or (isinstance(value, np.floating) and value != value) else value for value in values]


class Filled(Collator, builtin=True):
    """Another collator, after the missing values are filled. `specs` serve batches in which all are missing."""

    def __init__(self, collator: Collator, fill: Mapping[str, Any], specs: Mapping[str, Spec], pads: bool) -> None:
        self.collator, self.fill, self.specs, self.pads = collator, fill, specs, pads
        self.user_code = collator.user_code
        self.function = getattr(collator, "function", None)

    def __repr__(self) -> str:
        return f"{self.collator!r} filling {describe(self.fill)}"

    def output_columns(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        return self.collator.output_columns(columns)

    def collate(self, columns: tuple[str, ...], members: list[Column], info: BatchInfo) -> Sequence[Any]:
        filled = [
            fill_values(name, values, self.fill[name], self.specs[name], self.pads) if name in self.fill else values
            for name, values in zip(columns, members, strict=True)
        ]
        return self.collator.collate(columns, filled, info)
