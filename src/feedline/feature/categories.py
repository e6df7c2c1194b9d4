"""From categories to numbers, by a table or by a hash."""

import functools
import itertools
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array, Column
from feedline.core.docstrings import shared_args
from feedline.core.rng import MASK, Keys, combine_all
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.feature.arguments import FITTING
from feedline.feature.statistics import count_values
from feedline.feature.values import MISSING, Elementwise, as_array, column_array

_ABSENT = np.iinfo(np.int64).min


class CategoryLookup(Elementwise, builtin=True):
    """Gives a value's place in `categories`, as int64.

    Args:
        categories: the known values, as a list of different strings or numbers.
        unknown: the number for all other values, such as `len(categories)`, or the text category that stands for them.
            Without it, they are errors.
    """

    dtype = np.dtype(np.int64)

    def __init__(self, categories: Sequence[Any], unknown: int | str | None = None) -> None:
        given = checks.sequence("categories", categories)
        self.categories = [item.item() if isinstance(item, np.generic) else item for item in given]
        if not given or not all(isinstance(item, str | bytes | int | float) for item in self.categories):
            raise ValueError("categories must be one or more strings or numbers")
        self._places = dict(zip(self.categories, itertools.count()))
        if len(self._places) < len(given):
            raise ValueError(f"categories has {Counter(self.categories).most_common(1)[0][0]!r} twice")
        if isinstance(unknown, str) and unknown not in self._places:
            raise ValueError(f"unknown must be a number or one of the categories, not {unknown!r}")
        place = self._places[unknown] if isinstance(unknown, str) else unknown
        self.unknown = checks.optional_integer("unknown", place, _ABSENT + 1, -(_ABSENT + 1))

    @classmethod
    @shared_args(FITTING)
    def fit(cls, dataset: Any, column: str, *, unknown: int | str | None = None, top_k: int | None = None) -> Self:
        """Makes the operator from the distinct values of a column, in sorted order.

        Args:
            dataset, column: shared; see help().
            unknown: the number for all other values, or the text category that stands for them. Such a text becomes the
                last category, if the column does not have it.
            top_k: how many of the most frequent values to keep. By default all.
        """
        checks.optional_integer("top_k", top_k, 1)
        counts = count_values(dataset, column)
        ordered = sorted(counts, key=lambda value: (isinstance(value, bytes), isinstance(value, str), value))
        frequent = set(sorted(ordered, key=lambda value: -counts[value])[:top_k])
        added = [unknown] if isinstance(unknown, str) and unknown not in frequent else []
        return cls([value for value in ordered if value in frequent] + added, unknown)

    def apply(self, values: Array, shape: tuple[int, ...]) -> Array:
        items = values.ravel().tolist()
        default = itertools.repeat(_ABSENT if self.unknown is None else self.unknown)
        try:
            places = np.fromiter(map(self._places.get, items, default), np.int64, len(items))
        except TypeError:
            raise TypeError(f"it needs text or numbers, and got {type(items[0]).__name__}; convert it first") from None
        if (places == _ABSENT).any():
            item = items[places.argmin()]
            fix = (
                MISSING if item is None or item != item or item == "" else "pass unknown= to give such values a number"
            )
            raise ValueError(f"{item!r:.80} is not one of its {len(self.categories):,} categories; {fix}")
        return places.reshape(values.shape)


def _code(item: Any) -> int:
    """64 bits for a value. Trained models depend on them, so they must never change."""
    if isinstance(item, str | bytes):
        data = item.encode() if isinstance(item, str) else item
        return 1 << 63 | len(data) << 32 | zlib.crc32(data)
    if item is None or item != item:
        raise ValueError(f"a missing value has no hash; {MISSING}")
    # One gap in a column of integers makes floats of them all.
    if isinstance(item, int | np.integer) or (isinstance(item, float | np.floating) and float(item).is_integer()):
        return int(item) & MASK
    fix = "add Bucketize first" if isinstance(item, float | np.floating) else "convert it first"
    raise TypeError(f"it needs text or whole numbers, and got the {type(item).__name__} {item!r:.60}; {fix}")


def _codes(values: Array) -> Keys:
    if values.dtype.kind in "biu":
        return values.astype(np.uint64).ravel()
    items = values.ravel().tolist()
    if set(map(type, items)) != {str}:
        return np.fromiter(map(_code, items), np.uint64, len(items))
    data = list(map(str.encode, items))
    sizes, sums = (np.fromiter(map(measure, data), np.uint64, len(data)) for measure in (len, zlib.crc32))
    return np.uint64(1 << 63) | sizes << np.uint64(32) | sums


def _hashed(columns: Sequence[Array], buckets: int) -> Array:
    keys = functools.reduce(combine_all, map(_codes, columns), np.zeros(columns[0].size, np.uint64))
    return (keys % np.uint64(buckets)).astype(np.int64).reshape(columns[0].shape)


class HashBucket(Elementwise, builtin=True):
    """Hashes text or whole numbers to int64 below `buckets`, alike in every process, machine and release.

    Args:
        buckets: the number of possible results. Different values may share one, more often if there are few.
    """

    dtype = np.dtype(np.int64)

    def __init__(self, buckets: int) -> None:
        self.buckets = checks.integer("buckets", buckets, 1, 2**63)

    def apply(self, values: Array, shape: tuple[int, ...]) -> Array:
        return _hashed([values], self.buckets)


class Cross(Transform, builtin=True):
    """Hashes the combination of two or more columns to one int64 below `buckets`, as `HashBucket` does one column.

    The order of the columns counts. Arrays are combined item by item, and a single value with each item.

    Args:
        buckets: the number of possible results. Different combinations may share one.
    """

    def __init__(self, buckets: int) -> None:
        self.buckets = checks.integer("buckets", buckets, 1, 2**63)

    def compute(self, *values: Any) -> Any:
        if len(values) < 2:
            raise TypeError("it needs two or more columns, and got one; name them in input_columns, or use HashBucket")
        arrays = [as_array(value) for value in values]
        if len(shapes := {array.shape for array in arrays} - {()}) > 1:
            raise ValueError(f"it needs values of one shape, and got {sorted(shapes)}; pad them first")
        return _hashed(np.broadcast_arrays(*arrays), self.buckets)[()]

    def compute_chunk(self, *columns: Column) -> Any:
        arrays = [array for array in map(column_array, columns) if array is not None]
        regular = len(arrays) == len(columns) > 1 and len({array.shape for array in arrays}) == 1
        return _hashed(arrays, self.buckets) if regular else NotImplemented

    def output_spec(self, *specs: Spec) -> Spec:
        shapes = {spec.shape for spec in specs} - {()} or {()}
        return Spec(shapes.pop() if len(shapes) == 1 else None, np.dtype(np.int64))
