"""Operators that bring numbers to a common scale."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.docstrings import shared_args
from feedline.feature.arguments import FITTING
from feedline.feature.statistics import quantiles, summarize
from feedline.feature.values import MISSING, Elementwise, numbers

Numbers = float | Sequence[float]


def _finite(name: str, value: Any) -> Array:
    several = isinstance(value, list | tuple) or np.ndim(value) > 0
    result = np.array([checks.number(name, item) for item in value] if several else checks.number(name, value))
    if not (result.size and np.isfinite(result).all()):
        raise ValueError(f"{name} must be one or more finite numbers, not {value!r}")
    return result


class _Affine(Elementwise, builtin=True):
    dtype = np.dtype(np.float32)

    def __init__(self, **given: Any) -> None:
        self.origin, self.scale = (_finite(name, value) for name, value in given.items())
        if self.origin.ndim and self.scale.ndim and len(self.origin) != len(self.scale):
            raise ValueError(f"{' and '.join(given)} must have equally many items")

    def apply(self, values: Array, shape: tuple[int, ...]) -> Array:
        values, features = numbers(values), self.origin.shape or self.scale.shape
        if features and shape[-1:] != features:
            raise ValueError(f"it has statistics for {features[0]} features, and got the shape {shape}; fit it anew")
        scaled: Array = (values - self.origin) / self.scale
        return scaled.astype(np.float32)


class Standardize(_Affine, builtin=True):
    """Gives `(x - mean) / std` as float32. Lists apply along the last axis. A missing value becomes NaN.

    Args:
        mean: the number to subtract, or a list with one for each feature.
        std: the number to divide by, above 0, or a list with one for each feature.

    Example:
        >>> import feedline as fl
        >>> table = fl.NumpySlicesDataset({"age": [20, 40]}, shuffle=False)
        >>> [float(age) for (age,) in table.map(fl.feature.Standardize.fit(table, "age"), "age")]
        [-1.0, 1.0]
    """

    def __init__(self, mean: Numbers, std: Numbers) -> None:
        super().__init__(mean=mean, std=std)
        if (self.scale <= 0).any():
            raise ValueError(f"std must be above 0, not {std!r}")

    @classmethod
    @shared_args(FITTING)
    def fit(cls, dataset: Any, column: str) -> Self:
        """Takes the mean and the population's standard deviation, without missing values. A constant's is 1.

        Args:
            dataset, column: shared; see help().
        """
        summary = summarize(dataset, column)
        return cls(summary.mean, np.where(summary.std, summary.std, 1.0).tolist())


class MinMaxScale(_Affine, builtin=True):
    """Maps `low` to 0 and `high` to 1, as float32, without clipping. Lists apply along the last axis.

    Args:
        low: the value that becomes 0, or a list with one for each feature.
        high: the value that becomes 1, or a list with one for each feature. It must be at least `low`.
    """

    def __init__(self, low: Numbers, high: Numbers) -> None:
        super().__init__(low=low, high=high)
        if (self.scale < self.origin).any():
            raise ValueError(f"high must be at least low, {low!r}, not {high!r}")
        self.scale = np.where(self.scale == self.origin, 1.0, self.scale - self.origin)

    @classmethod
    @shared_args(FITTING)
    def fit(cls, dataset: Any, column: str) -> Self:
        """Takes the column's lowest and highest value.

        Args:
            dataset, column: shared; see help().
        """
        summary = summarize(dataset, column)
        return cls(summary.low, summary.high)


class Bucketize(Elementwise, builtin=True):
    """Gives the number of `boundaries` that are at most the value, as int64: from 0 to `len(boundaries)`.

    Args:
        boundaries: the rising values at which each next bucket begins.
    """

    dtype = np.dtype(np.int64)

    def __init__(self, boundaries: Sequence[float]) -> None:
        self.boundaries = np.array(
            [checks.number("boundaries", edge) for edge in checks.sequence("boundaries", boundaries)]
        )
        if not (self.boundaries[1:] > self.boundaries[:-1]).all():
            raise ValueError(f"boundaries must rise, and {self.boundaries.tolist()} do not")

    @classmethod
    @shared_args(FITTING)
    def fit(cls, dataset: Any, column: str, *, buckets: int = 10) -> Self:
        """Takes the quantiles that make `buckets` equally full, or fewer where they coincide.

        Above 1,048,576 values, they come from a sample of at least half that many.

        Args:
            dataset, column: shared; see help().
            buckets: the number of buckets to aim for, at least 2.
        """
        count = checks.integer("buckets", buckets, 2)
        return cls(np.unique(quantiles(dataset, column, np.arange(1, count) / count)).tolist())

    def apply(self, values: Array, shape: tuple[int, ...]) -> Array:
        points = numbers(values)
        if np.isnan(points).any():
            raise ValueError(f"a missing value is in no bucket; {MISSING}")
        # The float32 nearest to 0.7 lies below the float64, and is still meant to reach a boundary of 0.7.
        edges = self.boundaries.astype(values.dtype) if values.dtype == np.float32 else self.boundaries
        return np.asarray(np.searchsorted(edges, points, side="right"), np.int64)
