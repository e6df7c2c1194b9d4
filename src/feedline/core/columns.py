"""A column is a list of values, or an array whose first axis is the rows.

Which of the two it is depends on how the work was cut, so nothing that a user sees may depend on it.
"""

import itertools
import operator
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline.core import workspace
from feedline.core.exact import exact_array

Array = NDArray[Any]
Column = Array | list[Any]
Rows = slice | NDArray[np.integer[Any]]

_NUMBERS = (bool, int, float, complex)
_FLAT = frozenset((str, bytes, *_NUMBERS, type(None)))


def take(column: Column, rows: Rows) -> Column:
    if isinstance(rows, slice):
        return column[rows]
    if not isinstance(column, np.ndarray):
        return [column[row] for row in rows.tolist()]
    if not column.flags.c_contiguous:
        return column[rows]
    if len(rows) * column.strides[0] < 2**18 or rows.max() >= len(column):
        return column.take(rows, axis=0)
    # In its default mode, `take` would fill a buffer of its own first.
    return column.take(rows, 0, workspace.allocate((len(rows), *column.shape[1:]), column.dtype), "wrap")


def join(parts: Sequence[Column]) -> Column:
    arrays = [part for part in parts if isinstance(part, np.ndarray)]
    if len(arrays) == len(parts) and len({(array.shape[1:], array.dtype) for array in arrays}) == 1:
        target = workspace.allocate((sum(map(len, arrays)), *arrays[0].shape[1:]), arrays[0].dtype)
        return np.concatenate(arrays, out=target)
    return list(itertools.chain.from_iterable(parts))


def _all_equal(values: list[Any], attribute: str) -> bool:
    found = list(map(operator.attrgetter(attribute), values))
    return found.count(found[0]) == len(found)


def stacked(column: Column) -> Column:
    """The column as one array, if that changes none of its values."""
    if isinstance(column, np.ndarray) or not column:
        return column
    first = column[0]
    kind = type(first)
    if not (kind is np.ndarray or issubclass(kind, np.number | np.bool_)) or len(set(map(type, column))) > 1:
        return column
    if kind is not np.ndarray:
        return np.array(column)
    shape, dtype = first.shape, first.dtype
    if not shape or dtype.hasobject or not (_all_equal(column, "shape") and _all_equal(column, "dtype")):
        return column
    target = workspace.allocate((len(column), *shape), dtype)
    np.concatenate(column, out=target.reshape(len(column) * shape[0], *shape[1:]))
    return target


def as_value(value: Any) -> Any:
    """What a named column holds for a value from user code: NumPy's form of numbers and of lists of them."""
    if isinstance(value, np.ndarray):
        return value if value.ndim else value[()]
    if not isinstance(value, (*_NUMBERS, list, tuple)):
        return value
    try:
        array = exact_array(value)
    except (ValueError, TypeError, RuntimeError):
        return value
    if array.dtype.kind in "biufc" or (array.dtype.kind in "UO" and array.ndim == 1 and _all_text(value)):
        return array[()]
    return value


def file_bytes(value: Any) -> Array | None:
    """The file that an array holds as a vector of uint8 or int8, or as its one byte string. Otherwise None."""
    if not isinstance(value, np.ndarray):
        return None
    if (value.ndim == 1 and value.dtype in (np.uint8, np.int8)) or (value.size == 1 and value.dtype.kind == "S"):
        return np.ascontiguousarray(value).reshape(-1).view(np.uint8)  # Unlike `item()`, it keeps NULs at the end.
    return None


def _all_text(values: Any) -> bool:
    return all(isinstance(value, str) for value in values)


def as_values(column: Column) -> Column:
    """`as_value` for a whole column."""
    if isinstance(column, np.ndarray):
        return column
    kinds = set(map(type, column))
    if len(kinds) == 1 and next(iter(kinds)) in _NUMBERS:
        array = np.array(column)
        # Integers past 64 signed bits would drag their neighbours to another type.
        if kinds != {int} or array.dtype == np.int64:
            return array
    if kinds <= {str, bytes} or (kinds == {np.ndarray} and all(map(operator.attrgetter("ndim"), column))):
        return column
    return [as_value(value) for value in column]


def estimate_bytes(value: Any, depth: int = 0) -> int:
    """Roughly the memory of a column or value, from a few of its items."""
    if type(value) in _FLAT:
        return sys.getsizeof(value)
    try:
        size = getattr(value, "nbytes", None)
    except Exception:  # Sparse tensors refuse, and so may any user's __getattr__.
        return sys.getsizeof(value)
    if isinstance(size, int):
        return size
    if hasattr(type(value), "getbands"):
        return int(value.width * value.height * 4)
    if not isinstance(value, dict | list | tuple):
        value = getattr(value, "__dict__", value)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple) and value and depth < 5:
        sample = value[:: -(-len(value) // (4 if depth == 0 else 8 if len(value) <= 16 else 2))]
        return sum(estimate_bytes(item, depth + 1) + 8 for item in sample) * len(value) // len(sample)
    return sys.getsizeof(value)
