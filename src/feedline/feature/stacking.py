"""Many columns into one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array, Column
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.feature.values import MISSING, as_array, column_array, numbers

Shape = tuple[int, ...]


def _widened(shapes: Sequence[Shape]) -> list[Shape]:
    """The shapes with a last axis along which they join."""
    rank = max(1, *map(len, shapes)) + (len(set(shapes)) == 1 and len(shapes[0]) == 1)
    widened = [shape if len(shape) == rank else (*shape, 1) for shape in shapes]
    if len({shape[:-1] for shape in widened}) > 1:
        raise ValueError(f"it cannot join the shapes {list(shapes)} along their last axis; pad or flatten them first")
    return widened


class Stack(Transform, builtin=True):
    """Joins the numbers and vectors of several columns into one vector of `dtype`, so that a batch is one matrix.

    It also works after `batch`, with the same result. For that, vectors that all have one length count as batched
    numbers, and become the columns of a matrix.

    Args:
        dtype: the NumPy type of the result, or its name. Only a float type can hold missing values.
    """

    casts = True

    def __init__(self, dtype: Any = "float32") -> None:
        self.dtype = checks.dtype("dtype", dtype)
        if self.dtype.kind not in "biuf":
            raise TypeError(f"dtype must be a type of real numbers, not {self.dtype}")

    def _joined(self, arrays: Sequence[Array], lead: int) -> Array:
        shapes = _widened([array.shape[lead:] for array in arrays])
        parts = [array if array.dtype.kind in "biuf" else self._converted(array) for array in arrays]
        if self.dtype.kind != "f" and any(part.dtype.kind == "f" and np.isnan(part).any() for part in parts):
            raise ValueError(f"{self.dtype} cannot hold a missing value; {MISSING}")
        parts = [part.reshape(*part.shape[:lead], *shape) for part, shape in zip(parts, shapes, strict=True)]
        return np.concatenate(parts, axis=-1, dtype=self.dtype, casting="unsafe")

    def _converted(self, array: Array) -> Array:
        floats = numbers(array)
        # Large ids would lose digits on the way through float64.
        return array.astype(self.dtype) if self.dtype.kind in "iu" and not np.isnan(floats).any() else floats

    def compute(self, *values: Any) -> Array:
        return self._joined([as_array(value) for value in values], 0)

    def compute_chunk(self, *columns: Column) -> Any:
        arrays = [array for array in map(column_array, columns) if array is not None]
        return self._joined(arrays, 1) if len(arrays) == len(columns) else NotImplemented

    def output_spec(self, *specs: Spec) -> Spec:
        shapes: list[Any] = [spec.shape for spec in specs]
        if any(shape is None or None in shape for shape in shapes):
            return Spec(None, self.dtype)
        widened = _widened(shapes)
        return Spec((*widened[0][:-1], sum(shape[-1] for shape in widened)), self.dtype)
