"""What `fit` learns about a column. Each function makes one pass, in bounded memory but for distinct categories."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.fitting import column_batches
from feedline.core.rng import Rng
from feedline.feature.values import as_array, column_array, is_missing, numbers

EXACT_QUANTILES = 2**20


def _batches(dataset: Any, column: str, *, ragged: bool) -> Iterator[Any]:
    return (batch for (batch,) in column_batches(dataset, [checks.instance("column", column, str)], ragged=ragged))


def _number_batches(dataset: Any, column: str) -> Iterator[Array]:
    for batch in _batches(dataset, column, ragged=False):
        try:
            values = numbers(as_array(batch))
        except TypeError as error:
            raise TypeError(f"the column {column!r} cannot be fitted: {error}") from None
        if np.isinf(values).any():
            raise ValueError(f"the column {column!r} holds an infinite value; filter or replace those first")
        yield values


def _nothing(column: str) -> ValueError:
    return ValueError(f"the column {column!r} has no values to fit, or only missing ones")


@dataclass
class Summary:
    """Each is a number, or for a column of arrays, a list with one for each place on their last axis."""

    mean: Any
    std: Any
    low: Any
    high: Any


def summarize(dataset: Any, column: str) -> Summary:
    """Leaves out missing values. Batches are merged by Chan's formula, which stays exact far from zero."""
    count: Any = 0
    mean: Any = 0.0
    squares: Any = 0.0
    low: Any = np.inf
    high: Any = -np.inf
    for batch in _number_batches(dataset, column):
        values = batch.reshape(-1, batch.shape[-1]) if batch.ndim > 2 else batch
        if np.ndim(count) and values.shape[1:] != count.shape:
            raise ValueError(f"the values of column {column!r} differ in shape")
        added = np.sum(values == values, axis=0)
        centre = np.nansum(values, axis=0) / np.maximum(added, 1)
        share, step = added / np.maximum(count + added, 1), centre - mean
        squares = squares + np.nansum((values - centre) ** 2, axis=0) + step**2 * count * share
        count, mean = count + added, mean + step * share
        low, high = np.fmin(low, np.fmin.reduce(values)), np.fmax(high, np.fmax.reduce(values))
    if not np.all(count):
        raise _nothing(column)
    std = np.where(low == high, 0.0, np.sqrt(squares / count))
    return Summary(np.where(low == high, low, mean).tolist(), std.tolist(), low.tolist(), high.tolist())


def quantiles(dataset: Any, column: str, shares: Array) -> Array:
    """Exact up to EXACT_QUANTILES values. Beyond, they are those of a uniform sample of at least half that many."""
    kept: list[Array] = []
    size, chance, rng = 0, 1.0, Rng(0)
    for batch in _number_batches(dataset, column):
        values = batch[batch == batch]
        kept.append(values if chance == 1 else values[rng.randoms(len(values)) < chance])
        size += len(kept[-1])
        if size > EXACT_QUANTILES:
            kept = [np.concatenate(kept)[rng.randoms(size) < 0.5]]
            size, chance = len(kept[0]), chance / 2
    if not size:
        raise _nothing(column)
    return np.asarray(np.quantile(np.concatenate(kept), shares))


def count_values(dataset: Any, column: str) -> Counter[Any]:
    """Leaves out missing values."""
    counts: Counter[Any] = Counter()
    for batch in _batches(dataset, column, ragged=True):
        whole = column_array(batch)
        for values in map(as_array, batch) if whole is None else [whole]:
            counts.update(values[~is_missing(values)].tolist())
    if not counts:
        raise _nothing(column)
    return counts
