"""Columns that are in memory already."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.core.columns import Array, Column, as_values, take
from feedline.core.permutation import Positions
from feedline.core.source import Source
from feedline.core.spec import Spec
from feedline.formats.packed import Texts, packed


def as_column(name: str, values: Any) -> Column:
    """An array where the rows are alike, without a copy if it is one already. Otherwise a list."""
    if isinstance(values, str | bytes) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0:
        raise TypeError(f"column {name!r} must be an array or a list with a value for each row, not {values!r}")
    if hasattr(values, "__array__"):
        array = np.asarray(values)
        return as_values(array.tolist()) if array.dtype.hasobject or array.dtype.kind in "SU" else array
    if not any(isinstance(value, str | bytes) for value in values):
        with contextlib.suppress(ValueError):
            if (array := np.asarray(values)).dtype.kind in "biufc":
                return array
    return as_values(list(values))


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
