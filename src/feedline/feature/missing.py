"""Filling the gaps of a column."""

from typing import Any, Self

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array, Column
from feedline.core.docstrings import shared_args
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.feature.arguments import FITTING
from feedline.feature.statistics import count_values, summarize
from feedline.feature.values import as_array, column_array, is_missing, numbers


class FillMissing(Transform, builtin=True):
    """Puts `value` in the place of None, NaN and empty text.

    Args:
        value: text for a column of text, or a number, or a list with one for each place on the last axis. An
            integer leaves the column's type alone, and any other number turns integers into float64.
    """

    def __init__(self, value: Any) -> None:
        self.text = str(value) if isinstance(value, str) else None
        if self.text is None:
            for item in value if isinstance(value, list | tuple | np.ndarray) else [value]:
                checks.number("value", int(item) if isinstance(item, bool) else item)
        self.value = np.asarray(value)

    @classmethod
    @shared_args(FITTING)
    def fit(cls, dataset: Any, column: str, *, strategy: str | None = None) -> Self:
        """Makes the operator from the values that a column does have.

        Args:
            dataset, column: shared; see help().
            strategy: what to fill with: "mean" or "most_frequent". By default it is the mean for numbers, and the most
                frequent value for text.
        """
        if checks.choice("strategy", strategy, (None, "mean", "most_frequent")) != "most_frequent":
            try:
                return cls(summarize(dataset, column).mean)
            except TypeError:
                # Text shows in the first batch, so little is read twice.
                if strategy == "mean":
                    raise
        counts = count_values(dataset, column)
        return cls(min(counts, key=lambda value: (-counts[value], value)))

    def _filled_text(self, values: Array) -> list[str]:
        items = np.where(is_missing(values), self.value.astype(object), values.astype(object)).ravel().tolist()
        if (other := next((item for item in items if not isinstance(item, str)), None)) is not None:
            raise TypeError(f"its value is text, and it got {type(other).__name__}; pass a number to fill numbers")
        return list(map(str, items))

    def _filled_numbers(self, values: Array, shape: tuple[int, ...]) -> Array:
        if self.value.ndim and shape[-1:] != self.value.shape:
            raise ValueError(f"it has values for {len(self.value)} features, and got the shape {shape}; fit it anew")
        if values.dtype.kind in "OU":
            filled = np.where(is_missing(values), self.value.astype(object), values.astype(object))
            numbers(filled)
            values = np.array(filled.tolist())
            values = numbers(values) if values.dtype.hasobject else values
        if values.dtype.kind == "f":
            return np.where(np.isnan(values), self.value.astype(values.dtype), values)
        converted = numbers(values)
        return converted if self.value.dtype.kind == "f" else values

    def compute(self, value: Any) -> Any:
        values = as_array(value)
        if self.text is None:
            return self._filled_numbers(values, values.shape)[()]
        texts = self._filled_text(values)
        return np.array(texts, str).reshape(values.shape) if values.ndim else texts[0]

    def compute_chunk(self, column: Column) -> Any:
        if (values := column_array(column)) is None:
            return NotImplemented
        if self.text is not None:
            return self._filled_text(values) if values.ndim == 1 else NotImplemented
        # A row's type must not depend on its neighbours in the chunk.
        alike = not values.dtype.hasobject or self.value.dtype == np.float64
        return self._filled_numbers(values, values.shape[1:]) if alike else NotImplemented

    def output_spec(self, spec: Spec) -> Spec:
        if self.text is not None or spec.dtype is None or spec.dtype.kind not in "biuf":
            return Spec(spec.shape)
        widened = spec.dtype.kind != "f" and self.value.dtype.kind == "f"
        return Spec(spec.shape, np.dtype(np.float64) if widened else spec.dtype)
