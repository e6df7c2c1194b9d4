"""Code that is written for MindSpore takes each text for an array, and calls `.item()` or `.tolist()` on it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from feedline.core import config
from feedline.core.describe import qualified_name


def numpy_text(value: Any) -> Any:
    """A text stays a `str`, but gains NumPy's methods."""
    return np.str_(value) if type(value) is str else value


class _GivenNumpyText:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.__qualname__ = function, qualified_name(function)

    def __call__(self, *values: Any) -> Any:
        return self.function(*map(self._converted, values))

    @staticmethod
    def _converted(value: Any) -> Any:
        texts = type(value) is list and value and type(value[0]) is str
        return [*map(numpy_text, value)] if texts else numpy_text(value)


def given_numpy_text(function: Callable[..., Any]) -> Callable[..., Any]:
    """A user's function, which is left as it is unless the program has asked for MindSpore's tensors."""
    return _GivenNumpyText(function) if config.get_iterator_output() == "mindspore" else function
