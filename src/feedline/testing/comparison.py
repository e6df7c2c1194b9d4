"""Exact comparison of whatever a loader yields."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def _difference(actual: Any, expected: Any, where: str) -> str | None:
    if isinstance(expected, str | bytes) and isinstance(actual, str | bytes):
        return None if actual == expected else f"{where} is {actual!r:.80}, not {expected!r:.80}"
    if type(actual) is not type(expected):
        return f"{where} is of type {type(actual).__name__}, not {type(expected).__name__}"
    if isinstance(expected, Mapping):
        if list(actual) != list(expected):
            return f"{where} has the keys {list(actual)}, not {list(expected)}"
        found = (_difference(actual[key], expected[key], f"{where}[{key!r}]") for key in expected)
        return next(filter(None, found), None)
    if isinstance(expected, list | tuple):
        pairs = enumerate(zip(actual, expected, strict=False))
        first = next(filter(None, (_difference(a, b, f"{where}[{at}]") for at, (a, b) in pairs)), None)
        return first or (
            None if len(actual) == len(expected) else f"{where} has {len(actual)} items, not {len(expected)}"
        )
    if hasattr(expected, "__array__") or hasattr(expected, "__array_interface__") or isinstance(expected, float):
        return _array_difference(np.asarray(actual), np.asarray(expected), where)
    return None if actual == expected else f"{where} is {actual!r:.80}, not {expected!r:.80}"


def _array_difference(actual: Any, expected: Any, where: str) -> str | None:
    if actual.shape != expected.shape:
        return f"{where} has shape {actual.shape}, not {expected.shape}"
    if expected.dtype.kind in "OSU" and actual.dtype.kind == expected.dtype.kind:
        return _difference(actual.tolist(), expected.tolist(), where)
    if actual.dtype != expected.dtype:
        return f"{where} has type {actual.dtype}, not {expected.dtype}"
    if actual.tobytes() != expected.tobytes():
        return f"{where} differs in {np.count_nonzero(actual != expected):,} of {expected.size:,} values"
    return None


def assert_same(actual: Any, expected: Any, context: str = "") -> None:
    """Raises AssertionError, with the place of the first difference, unless types, shapes and bytes all agree.

    Args:
        actual: the result to check: an array, a tensor or a plain value, or lists, tuples and dicts of those.
        expected: what it must equal. No tolerance is allowed.
        context: text to put at the start of the error message.
    """
    if (found := _difference(actual, expected, "the result")) is not None:
        raise AssertionError(f"{context}: {found}" if context else found)
