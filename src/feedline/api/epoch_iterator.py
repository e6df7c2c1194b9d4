"""The iterators of MindSpore's API, which go on from epoch to epoch."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from feedline.api.mindspore_model import as_tensor
from feedline.core import checks
from feedline.core.numpy_text import numpy_text


class EpochIterator:
    """An iterator that, once it has ended, starts the next epoch when it is used again."""

    def __init__(
        self, start: Callable[[], Iterator[Any]], columns: Sequence[str], num_epochs: int, tensors: bool = False
    ) -> None:
        if checks.integer("num_epochs", num_epochs, -1) == 0:
            raise ValueError("num_epochs must be at least 1, or -1 for no limit")
        self._start, self._columns, self._limit, self._tensors = start, list(columns), num_epochs, tensors
        self._started = 0
        self._rows: Iterator[Any] | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self._rows is None:
            if self._started == self._limit:
                raise RuntimeError(f"this iterator was made with num_epochs={self._limit}, and has given them all")
            self._rows, self._started = self._start(), self._started + 1
        try:
            row = next(self._rows)
        except BaseException:
            self._rows = None
            raise
        if isinstance(row, dict):
            return {name: self._convert(value) for name, value in row.items()}
        return [self._convert(value) for value in row]

    def _convert(self, value: Any) -> Any:
        return numpy_text(as_tensor(value) if self._tensors else value)

    def get_col_names(self) -> list[str]:
        """The names of the columns, in order."""
        return list(self._columns)

    def stop(self) -> None:
        """Drops the current pass, and stops its workers."""
        self._rows = None
