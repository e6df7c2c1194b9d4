"""Moves the large arrays of each sample into their batch as soon as it is read.

They are copied while they are still in the cache, and a worker holds one sample beside the batch instead of all.
"""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from feedline.core import workspace

_SMALLEST_ROW = 32 * 1024

# Each batch that is being filled and its rows, under the id of its first row, for as long as that lives.
_filling: dict[int, tuple[Any, list["weakref.ref[Any]"]]] = {}


def is_plain(value: Any) -> bool:
    """Whether stacking it means no more than copying its numbers."""
    if type(value) is np.ndarray:
        return bool(value.dtype.kind in "biufc" and value.dtype.isnative)
    if type(value) is not torch.Tensor or value.layout is not torch.strided:
        return False
    return bool(value.is_cpu and not (value.requires_grad or value.is_nested or value.is_quantized))


def is_like(value: Any, first: Any) -> bool:
    return type(value) is type(first) and is_plain(value) and value.dtype == first.dtype and value.shape == first.shape


def snapshot(sample: Any) -> Any:
    """An equal sample that shares no array, list or dict with this one."""
    kind = type(sample)
    if kind is dict:
        return {key: snapshot(value) for key, value in sample.items()}
    if kind is list and sample and type(sample[0]) in (int, float, str):
        return sample.copy()
    if kind in (tuple, list):
        return kind(map(snapshot, sample))
    if not is_plain(sample):
        return sample
    return sample.copy("K") if kind is np.ndarray else sample.clone()


def room_for(count: int, first: Any) -> Any:
    """An empty batch of such values, in the memory that it will be delivered in."""
    if type(first) is np.ndarray:
        return workspace.allocate((count, *first.shape), first.dtype)
    memory = torch.from_numpy(workspace.allocate((count * first.nbytes,), np.dtype(np.uint8)))
    return memory.view(first.dtype).view(count, *first.shape)


def already_stacked(values: Sequence[Any]) -> Any:
    """The batch whose rows these are, or None."""
    batch, rows = _filling.get(id(values[0]), (None, []))
    whole = batch is not None and len(batch) == len(rows) == len(values)
    return batch if whole and all(row() is value for row, value in zip(rows, values, strict=True)) else None


class Rack:
    """For the samples of one batch. It looks into a tuple, list or dict, and the first sample says where."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._places: dict[Any, tuple[Any, list[weakref.ref[Any]]]] | None = None
        self.useful = count > 1

    def take(self, sample: Any) -> Any:
        """An equal sample, whose large arrays are views of the batch."""
        kind = type(sample)
        fields = dict(sample) if kind is dict else dict(enumerate(sample if kind in (tuple, list) else [sample]))
        if self._places is None:
            large = (key for key, value in fields.items() if is_plain(value) and value.nbytes >= _SMALLEST_ROW)
            self._places = {key: (room_for(self._count, fields[key]), []) for key in large}
            self.useful = bool(self._places)
        for key, (batch, rows) in self._places.items():
            row = batch[len(rows)]
            if is_like(fields.get(key), row):
                row[...] = fields[key]
                fields[key] = row
                if not rows:
                    _filling[id(row)] = (batch, rows)
                    weakref.finalize(row, _filling.pop, id(row)).atexit = False
                rows.append(weakref.ref(row))
        if kind is dict:
            return fields
        return kind(fields.values()) if kind in (tuple, list) else fields[0]
