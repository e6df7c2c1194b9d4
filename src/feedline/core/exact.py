"""NumPy's conversions, without their two silent harms: rounding integers, and widening all text to the longest."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

EXACT_FLOATS = 2**53
"""float64 holds every integer up to here."""

_ALWAYS_FIXED_BYTES = 8 * 2**20
_MOST_WASTE = 4


def is_rounded(number: int) -> bool:
    """Whether float64 would change it."""
    return abs(number) > EXACT_FLOATS and (number.bit_length() > 1023 or int(float(number)) != number)


def from_decimal(number: Decimal) -> float | int:
    """A float, unless it is a whole number that not every float of its size could tell from its neighbours."""
    return int(number) if number.is_finite() and abs(number) > EXACT_FLOATS and number == int(number) else float(number)


def may_be_rounded(floats: Array) -> bool:
    """A quick test with no false "no"."""
    return floats.dtype.char in "dD" and not abs(np.vdot(floats, floats)) < 2.0**105


def _leaves(values: Any) -> Iterator[Any]:
    for value in values:
        if isinstance(value, list | tuple):
            yield from _leaves(value)
        else:
            yield from np.ravel(value).tolist() if hasattr(value, "dtype") else (value,)


def first_rounded(values: Iterable[Any]) -> int | None:
    """Among numbers, arrays and lists of them, an integer that float64 would change."""
    return next((item for item in _leaves(values) if isinstance(item, int) and is_rounded(item)), None)


def exact_array(values: Any) -> Array:
    """`np.asarray`, but numbers that no one type holds stay objects, and so does text of very uneven lengths."""
    if not isinstance(values, list | tuple) or not values:
        return np.asarray(values)
    if isinstance(values[0], str) and all(isinstance(value, str) for value in values):
        return text_array(values)
    array = np.asarray(values)
    if not may_be_rounded(array):
        return array
    if all(isinstance(item, int) and item >= 0 for item in _leaves(values)):
        return np.array(values, np.uint64)
    return array if first_rounded(values) is None else np.array(values, object)


def common_type(arrays: Collection[Array]) -> np.dtype[Any]:
    """`np.result_type`, but signed integers and uint64 stay integers if they fit one type."""
    types = {array.dtype for array in arrays}
    dtype = np.result_type(*types)
    if dtype.kind == "f" and all(one.kind in "biu" for one in types):
        if all(array.min(initial=0) >= 0 for array in arrays):
            return np.dtype(np.uint64)
        if all(int(array.max(initial=0)) < 2**63 for array in arrays):
            return np.dtype(np.int64)
    return dtype


def is_wasteful(cells: int, width: int, characters: int) -> bool:
    """Whether text is better held as objects than at a fixed width, which takes four bytes for each character."""
    return 4 * cells * width > _ALWAYS_FIXED_BYTES and cells * width > _MOST_WASTE * (characters + 16 * cells)


def text_array(texts: Sequence[str]) -> Array:
    """An array of `str` objects where a fixed width would waste much."""
    width = max(map(len, texts), default=0)
    wasteful = is_wasteful(len(texts), width, 0) and is_wasteful(len(texts), width, sum(map(len, texts)))
    return np.array(texts, object if wasteful else f"U{max(1, width)}")


def is_text(array: Array) -> bool:
    """At a fixed width, or as objects."""
    if array.dtype.kind == "O" and array.size:
        return isinstance(array.flat[0], str) and all(isinstance(item, str) for item in array.flat)
    return array.dtype.kind in "SU"
