"""An iterator that can be read only once, such as a generator object, as a source for many passes."""

from collections.abc import Iterator
from typing import Any

from feedline.core.columns import estimate_bytes
from feedline.core.errors import PipelineMistake
from feedline.usercode.copying import snapshot

MOST_BYTES = 512 * 2**20
_BYTES_PER_ITEM = 200
"""Python's own share of a small row."""
_END = object()
_FAILED = "it has raised an error"


def runs_once(source: Any) -> bool:
    return isinstance(source, Iterator) and type(source).__module__ in ("builtins", "itertools")


class Remembered:
    """Keeps the items as they pass. Past `MOST_BYTES` it lets them go, since the iterator may never end."""

    def __init__(self, items: Iterator[Any]) -> None:
        self._items = items
        self._kept: list[Any] = []
        self._taken = self._bytes = 0
        self._lost: str | None = None

    def __call__(self) -> Iterator[Any]:
        position = 0
        while (item := self._item_at(position)) is not _END:
            yield item
            position += 1

    def _item_at(self, position: int) -> Any:
        if position < len(self._kept):
            return snapshot(self._kept[position])
        if position < self._taken or self._lost == _FAILED:
            raise PipelineMistake(
                f"this iterator was used by an earlier pass, and cannot start again: {self._lost}. "
                "Pass the generator function itself, or an object whose __iter__ starts anew"
            )
        try:
            item = next(self._items, _END)
        except BaseException:
            self._kept, self._lost = [], _FAILED
            raise
        if item is not _END:
            self._taken += 1
            self._keep(item)
        return item

    def _keep(self, item: Any) -> None:
        if self._lost is None:
            self._kept.append(snapshot(item))
            self._bytes += estimate_bytes(item) + _BYTES_PER_ITEM
            if self._bytes > MOST_BYTES:
                self._kept, self._lost = [], f"its rows took more than the {MOST_BYTES >> 20} MiB that are kept"
