"""Moves the large arrays of each sample into their batch as soon as it is read.

They are copied while they are still in the cache, and a worker holds one sample beside the batch instead of all.
"""

import sys
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.core import workspace
from feedline.usercode.copying import is_plain, snapshot

_SMALLEST_ROW = 32 * 1024

# Each batch that is being filled and its rows, under the id of its first row, for as long as that lives.
_filling: dict[int, tuple[Any, list["weakref.ref[Any]"]]] = {}


def is_like(value: Any, first: Any) -> bool:
    return type(value) is type(first) and is_plain(value) and value.dtype == first.dtype and value.shape == first.shape


def room_for(count: int, first: Any) -> Any:
    """An empty batch of such values, in the memory that it will be delivered in."""
    if type(first) is np.ndarray:
        return workspace.allocate((count, *first.shape), first.dtype)
    torch = sys.modules["torch"]
    memory = torch.from_numpy(workspace.allocate((count * first.nbytes,), np.dtype(np.uint8)))
    return memory.view(first.dtype).view(count, *first.shape)


def already_stacked(values: Sequence[Any]) -> Any:
    """The batch whose rows these are, or None."""
    batch, rows = _filling.get(id(values[0]), (None, []))
    whole = batch is not None and len(batch) == len(rows) == len(values)
    return batch if whole and all(row() is value for row, value in zip(rows, values, strict=True)) else None


class BatchFiller:
    """For the samples of one batch. It looks into a tuple, list or dict, and the first sample says where."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._batches: dict[Any, tuple[Any, list[weakref.ref[Any]]]] | None = None
        self.useful = count > 1

    def take(self, sample: Any, copies: bool) -> Any:
        """An equal sample, whose large arrays are views of the batch. With `copies`, the rest of it is copied."""
        if not self.useful:
            return snapshot(sample, images=False) if copies else sample
        kind = type(sample)
        fields = dict(sample) if kind is dict else dict(enumerate(sample if kind in (tuple, list) else [sample]))
        if self._batches is None:
            large = (key for key, value in fields.items() if is_plain(value) and value.nbytes >= _SMALLEST_ROW)
            self._batches = {key: (room_for(self._count, fields[key]), []) for key in large}
            self.useful = bool(self._batches)
        unmoved = set(fields if copies else ())
        for key, (batch, rows) in self._batches.items():
            row = batch[len(rows)]
            if is_like(fields.get(key), row):
                row[...] = fields[key]
                fields[key] = row
                unmoved.discard(key)
                if not rows:
                    _filling[id(row)] = (batch, rows)
                    weakref.finalize(row, _filling.pop, id(row)).atexit = False
                rows.append(weakref.ref(row))
        fields.update({key: snapshot(fields[key], images=False) for key in unmoved})
        if kind is dict:
            return fields
        return kind(fields.values()) if kind in (tuple, list) else fields[0]
