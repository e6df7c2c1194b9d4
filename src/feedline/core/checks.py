"""Argument checks. Each returns the value in its plain Python form, or raises at the call that passed it."""

import math
import numbers
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}


def _within(name: str, value: float, low: float | None, high: float | None) -> None:
    if (low is not None and value < low) or (high is not None and value > high):
        bounds = f"at least {low}" if high is None else f"at most {high}" if low is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be {bounds}, not {value}")


def integer(name: str, value: Any, low: int | None = None, high: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    _within(name, int(value), low, high)
    return int(value)


def count_or_share(name: str, value: Any) -> float | None:
    if not isinstance(value, float | np.floating):
        return optional_integer(name, value, 0)
    if not 0 <= value < 1:
        raise ValueError(f"{name} must be an integer, a share from 0 to below 1, or None, not {value!r}")
    return float(value)


def optional_integer(name: str, value: Any, low: int | None = None, high: int | None = None) -> int | None:
    return None if value is None else integer(name, value, low, high)


def number(name: str, value: Any, low: float | None = None, high: float | None = None) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if math.isnan(value):
        raise ValueError(f"{name} must be a number, not NaN")
    _within(name, float(value), low, high)
    return float(value)


def positive(name: str, value: Any) -> float:
    if number(name, value) <= 0:
        raise ValueError(f"{name} must be above 0, not {value}")
    return float(value)


def probability(name: str, value: Any) -> float:
    return number(name, value, 0, 1)


def boolean(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: T, options: Collection[Any]) -> T:
    if value not in tuple(options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def instance(name: str, value: Any, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be of type {kind.__name__}, not {value!r}")
    return value


def function(name: str, value: Any) -> Callable[..., Any]:
    if not callable(value):
        raise TypeError(f"{name} must be callable, not {value!r}")
    return value  # type: ignore[no-any-return]


def sequence(name: str, value: Any, lengths: Collection[int] | None = None) -> tuple[Any, ...]:
    if isinstance(value, str | bytes) or not isinstance(value, Sequence | np.ndarray):
        raise TypeError(f"{name} must be a list or tuple, not {value!r}")
    if lengths is not None and len(value) not in lengths:
        raise ValueError(f"{name} must have {' or '.join(map(str, lengths))} items, not {len(value)}")
    return tuple(value)


def interval(name: str, value: Any, low: float | None = None, high: float | None = None) -> tuple[float, float]:
    first, second = (number(name, item, low, high) for item in sequence(name, value, [2]))
    if first > second:
        raise ValueError(f"{name} must be (lowest, highest), not {value!r}")
    return first, second


def names(name: str, value: Any) -> tuple[str, ...]:
    """One column name or several, all different."""
    result = (value,) if isinstance(value, str) else sequence(name, value)
    if not all(isinstance(item, str) for item in result):
        raise TypeError(f"{name} must be a column name or a list of them, not {value!r}")
    if not result or not all(result):
        raise ValueError(f"{name} must name at least one column, and no name may be empty")
    if len(set(result)) < len(result):
        repeated = next(item for item in result if result.count(item) > 1)
        raise ValueError(f"{name} has the column {repeated!r} twice")
    return tuple(map(str, result))


def byte_count(name: str, value: Any) -> int:
    """A number of bytes, also written as "512MB" or "2 GiB"."""
    if isinstance(value, str):
        match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([kmgt]i?|)b?\s*", value.lower())
        if match is None:
            raise ValueError(f'{name} must be a number of bytes or a size such as "512MB", not {value!r}')
        value = float(match[1]) * _UNITS[match[2]]
    return int(number(name, value, 1, 2**62))


def dtype(name: str, value: Any) -> np.dtype[Any]:
    """A NumPy type, its name, or a MindSpore or torch type of that name."""
    if type(value).__module__.partition(".")[0] in ("mindspore", "torch"):
        value = str(value).rpartition(".")[2].lower()
    try:
        result: np.dtype[Any] = np.dtype({"string": "str", "bool_": "bool"}.get(value, value))
    except TypeError:
        result = np.dtype(object)
    if value is None or result.kind not in "biufcSU":
        raise TypeError(f"{name} must be a data type such as numpy.float32 or 'int32', not {value!r}")
    return result
