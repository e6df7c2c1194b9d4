"""Columns that are in memory already."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array, Column, as_values, take
from feedline.core.exact import exact_array, first_rounded, may_be_rounded
from feedline.core.permutation import Positions
from feedline.core.source import Source
from feedline.core.spec import Spec
from feedline.formats.packed import Texts, packed
from feedline.formats.tables.arrow_columns import to_column
from feedline.formats.tables.arrow_types import exported_table, refuse_128_bits, without_views


def as_column(name: str, values: Any) -> Column:
    """An array where the rows are alike, without a copy if it is one already. Otherwise a list."""
    if isinstance(values, str | bytes) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0:
        raise TypeError(f"column {name!r} must be an array or a list with a value for each row, not {values!r}")
    if isinstance(values, np.ma.MaskedArray) and values.dtype.names is None and np.ma.is_masked(values):
        return np.ma.filled(values, np.nan) if values.dtype.kind in "fc" else as_values(values.tolist())
    if hasattr(values, "to_list") and getattr(getattr(values, "dtype", None), "fields", None):
        return as_values(values.to_list())  # As an array, a Polars struct would lose its keys.
    if hasattr(values, "__array__"):
        refuse_128_bits(name, getattr(values, "dtype", None))
        array = np.asarray(values)
        if array.dtype.hasobject and hasattr(values, "isna"):
            array = _with_none(array, np.asarray(values.isna()))
        if not isinstance(values, np.ndarray) and (exact := _unrounded(name, values, array)) is not None:
            return exact
        return as_values(array.tolist()) if array.dtype.hasobject or array.dtype.kind in "SU" else array
    rows = list(values)
    if not any(isinstance(_first_item(value), str | bytes | Mapping) for value in rows):
        with contextlib.suppress(ValueError):
            if (array := exact_array(rows)).dtype.kind in "biufc":
                return array
    return as_values(rows)


def _with_none(objects: Array, missing: Array) -> Array:
    """pandas marks a missing text or flag as NaN or NA. Only among floats is NaN our mark too."""
    if not missing.any() or any(isinstance(value, float) for value in objects[~missing]):
        return objects
    marked = objects.copy()
    marked[missing] = None
    return marked


def _first_item(value: Any) -> Any:
    return value[0] if type(value) is list and value else value


def _unrounded(name: str, values: Any, array: Array) -> Column | None:
    """Data frames give NumPy floats for integers beside a missing value, or beside a column of floats."""
    if not may_be_rounded(array):
        return None
    if array.ndim == 2 and (frame := _frame_columns(values)) is not None:
        if (number := first_rounded(frame.values())) is not None:
            raise ValueError(
                f"column {name!r} is a table with {number}, which one type for all would round; pass a dict"
            )
        return None
    listed = getattr(values, "to_pylist", None) or getattr(values, "to_list", None)
    if listed is None or first_rounded(items := listed()) is None:
        return None
    return as_values([item if isinstance(item, int | list | np.integer) else None for item in items])


def by_column(data: Any, names: str | Sequence[str] | None) -> Any:
    """A data frame that is no mapping, as one. Given a single name, it is left to become a matrix."""
    one_name = names is not None and len(checks.names("column_names", names)) == 1
    if hasattr(data, "keys") or (one_name and len(getattr(data, "columns", ())) > 1):
        return data
    return _frame_columns(data) or data


def _frame_columns(data: Any) -> dict[str, Column] | None:
    """The columns of a Polars frame, an Arrow table or the like, and None for anything else."""
    if not (hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns")):
        return None
    table = exported_table(data)
    arrays = (array.cast(without_views(array.type)) for array in table.columns)
    return dict(zip(checks.names("the table", table.column_names), map(to_column, arrays), strict=True))


class Arrays(Source, builtin=True):
    def __init__(self, columns: Sequence[str], values: Sequence[Any]) -> None:
        self.columns = tuple(columns)
        self.values = [packed(as_column(name, column)) for name, column in zip(columns, values, strict=True)]
        lengths = {name: len(column) for name, column in zip(columns, self.values, strict=True)}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"the columns must have the same number of rows, but have {lengths}")
        if any(isinstance(column, Texts) for column in self.values):
            # The caller's lists would travel to each spawned worker.
            pairs = zip(values, self.values, strict=True)
            self._call = (
                (columns, [kept if isinstance(kept, Texts) and type(v) is list else v for v, kept in pairs]),
                {},
            )

    def given_arguments(self) -> dict[str, Any]:
        given = super().given_arguments()
        if "values" in given:
            given["values"] = [column.tolist() if isinstance(column, Texts) else column for column in given["values"]]
        return given

    def __len__(self) -> int:
        return len(self.values[0])

    def read(self, indices: Positions) -> Sequence[Column]:
        return [column.take(indices) if isinstance(column, Texts) else take(column, indices) for column in self.values]

    def whole_column(self, name: str) -> Array:
        column = self.values[self.columns.index(name)]
        return np.asarray(column.tolist() if isinstance(column, Texts) else column)

    def specs(self) -> Sequence[Spec]:
        return [Spec(c.shape[1:], c.dtype) if isinstance(c, np.ndarray) else Spec() for c in self.values]

    def identity(self) -> str:
        return " ".join(map(str, self.specs()))

    def locate(self, index: int) -> str:
        return f"index {index}"
