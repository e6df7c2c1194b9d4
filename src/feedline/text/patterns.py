"""Regular expressions with Unicode's properties, and tables that fill as they are asked."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from feedline.core import checks
from feedline.core.errors import require

K = TypeVar("K")
V = TypeVar("V")


@functools.lru_cache(maxsize=256)
def compiled(pattern: str) -> Any:
    """Pass `concurrent=False` to its methods. Otherwise they hand over the GIL for every single match."""
    regex = require("regex", "text", "This text operator")
    return regex.compile(pattern, regex.VERSION1)


def checked_pattern(name: str, pattern: Any) -> Any:
    checks.instance(name, pattern, str)
    try:
        return compiled(pattern)
    except require("regex", "text", "This text operator").error as error:
        raise ValueError(f"{name} is not a regular expression: {error}") from None


class Memo(dict[K, V]):
    """The results of a pure function, which `map` and `str.translate` look up without running Python."""

    _MOST = 2**17

    def __init__(self, function: Callable[[K], V]) -> None:
        self.function = function

    def __missing__(self, key: K) -> V:
        if len(self) >= self._MOST:
            self.clear()
        value = self[key] = self.function(key)
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, (self.function,)
