"""What the feature operators accept. Each works on single values and on arrays, and so before or after `batch`."""

import operator
from typing import Any

import numpy as np

from feedline.core.columns import Array, Column, stacked
from feedline.core.spec import Spec
from feedline.core.transform import Transform

_PLAIN = frozenset({str, np.str_, bytes, type(None), bool, int, float, np.int64, np.float64})

MISSING = "add FillMissing first"


def as_array(value: Any) -> Array:
    """Text stays Python's own, since NumPy's would drop trailing NULs and turn the numbers beside it into text."""
    array = np.asarray(value)
    return np.array(value, object) if array.dtype.kind in "SU" and not isinstance(value, np.ndarray) else array


def column_array(column: Column) -> Array | None:
    """The column as one array whose first axis is the rows, if it is regular."""
    column = stacked(column)
    if isinstance(column, np.ndarray):
        return column
    return np.array(column, object) if set(map(type, column)) <= _PLAIN else None


def is_missing(values: Array) -> Array:
    """None, NaN and empty text."""
    if values.dtype.kind == "O":
        items = values.ravel().tolist()
        found = [item is None or item != item or (isinstance(item, str) and not item) for item in items]
        return np.array(found, bool).reshape(values.shape)
    missing: Array = np.asarray(operator.eq(values, "") if values.dtype.kind == "U" else values != values)
    return missing


def numbers(values: Array) -> Array:
    """As float64, with NaN for None."""
    kinds = set(map(type, values.ravel().tolist())) if values.dtype.hasobject else {values.dtype.type}
    if any(issubclass(kind, str | bytes) for kind in kinds):
        raise TypeError("it needs numbers, and got text; add text.ToNumber, or CategoryLookup for categories")
    try:
        if values.dtype.kind in "biufO":
            return values.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        pass
    raise TypeError(f"it needs numbers, and got {min(kind.__name__ for kind in kinds)}; convert it in a map first")


class Elementwise(Transform, builtin=True):
    """`apply` gets one value or a whole column, as an array. `shape` is that of one row's value."""

    dtype: np.dtype[Any] | None = None

    def apply(self, values: Array, shape: tuple[int, ...]) -> Array:
        raise NotImplementedError

    def compute(self, value: Any) -> Any:
        values = as_array(value)
        return np.asarray(self.apply(values, values.shape))[()]

    def compute_chunk(self, column: Column) -> Any:
        values = column_array(column)
        return NotImplemented if values is None else self.apply(values, values.shape[1:])

    def output_spec(self, spec: Spec) -> Spec:
        return Spec(spec.shape, self.dtype)
