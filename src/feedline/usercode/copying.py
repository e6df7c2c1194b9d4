"""Keeps rows apart: from the buffers that user code fills again, from its source, from caches and from each other.

Arrays, CPU tensors, loaded PIL images, and the containers and dataclasses that hold them are copied. Any other
object, such as an open file or a model, goes on as it is.
"""

import copy
import dataclasses
import itertools
import operator
import sys
import types
from collections import deque
from collections.abc import Sequence
from sys import getrefcount
from typing import Any

import numpy as np

from feedline.core import native, workspace

ATOMS = frozenset({str, bytes, int, float, bool, complex, type(None), *np.sctypeDict.values()} - {np.void})
_ONE_HOLDER = 2
"""What `getrefcount` says of an item that only its container holds."""
_SMALL_BYTES = 4096
_SMALL_ROWS = native.kernels.SmallRows(ATOMS, np.ndarray, _SMALL_BYTES) if native.ACTIVE else None
"""A shortcut for rows of atoms and small arrays. It answers `NotImplemented` to any other."""
_WIDEST = 64
"""A longer container is taken for a sequence of values, and not for a sample's fields."""
_DEEPEST = 12
"""It ends the walk through a container that holds itself."""


def is_plain(value: Any) -> bool:
    """Whether it is an array or a tensor that is nothing more than its numbers."""
    if type(value) is np.ndarray:
        return bool(value.dtype.kind in "biufc" and value.dtype.isnative)
    return type(value) is getattr(sys.modules.get("torch"), "Tensor", None) and _in_memory(value)


def _in_memory(value: Any) -> bool:
    torch: Any = sys.modules.get("torch")
    is_tensor = isinstance(value, getattr(torch, "Tensor", ()))
    if not (is_tensor and value.layout is torch.strided and value.is_cpu):
        return False
    return not (value.requires_grad or value.is_nested or value.is_quantized)


def _fields(value: Any) -> Any:
    """The tuple, list or dict in which a container has its items, or None."""
    if isinstance(value, tuple | list | dict):
        return value
    is_record = type(value) is types.SimpleNamespace or dataclasses.is_dataclass(type(value))
    return getattr(value, "__dict__", None) if is_record else None


def _with_items(value: Any, fields: Any, items: list[Any]) -> Any:
    kind = type(value)
    if isinstance(value, tuple):
        return kind._make(items) if hasattr(kind, "_make") else tuple(items) if kind is tuple else value
    if kind is list or kind is dict:
        return items if kind is list else dict(zip(value, items, strict=True))
    result = copy.copy(value)
    if isinstance(result, list):
        list.__setitem__(result, slice(None), items)
    elif result is not value:
        for key, item in zip(list(fields), items, strict=True):
            if item is not fields[key]:
                _fields(result)[key] = item
    return result


def snapshot(value: Any, images: bool = True, depth: int = 0) -> Any:
    """An equal value that shares nothing with this one, except for PIL images if `images` is False."""
    kind = type(value)
    if kind in ATOMS or depth > _DEEPEST:
        return value
    if _SMALL_ROWS and (quick := _SMALL_ROWS.copy(value)) is not NotImplemented:
        return quick
    if kind is tuple:
        return tuple([snapshot(item, images, depth + 1) for item in value])
    if isinstance(value, np.ndarray):
        return value.copy("K")
    if _in_memory(value):
        return value.clone()
    if (fields := _fields(value)) is not None:
        items = fields.values() if isinstance(fields, dict) else fields
        if ATOMS.issuperset(map(type, items)):
            return value if isinstance(value, tuple) else value.copy() if kind in (list, dict) else copy.copy(value)
        return _with_items(value, fields, [snapshot(item, images, depth + 1) for item in items])
    if kind in (set, deque, bytearray) or (images and hasattr(kind, "getbands") and not getattr(value, "tile", None)):
        return copy.copy(value)
    return value


def owned(holder: Any, key: Any = 0, given: list[Any] | None = None, views: bool = True) -> Any:
    """`holder[key]`, with a copy in place of each part that anyone else can still reach. Call `owned([function()])`.

    A large part that is new is not copied, and nor is one of `given`, the function's own input. Without `views`, an
    array that nobody else holds is taken to have its memory to itself.
    """
    if _SMALL_ROWS and (quick := _SMALL_ROWS.take(holder, key)) is not NotImplemented:
        return quick
    others = getrefcount(holder[key]) - _ONE_HOLDER
    value = holder[key]
    kind = type(value)
    if kind in ATOMS:
        return value
    if others and not (given and _claim(value, given, others)):
        return snapshot(value)
    if kind is np.ndarray:
        return value.copy("K") if views and not others and value.base is not None and not _owns_base(value) else value
    if (fields := value if kind is tuple else _fields(value)) is None:
        return snapshot(value) if views and not others and _shares_storage(value) else value
    items = fields.values() if isinstance(fields, dict) else fields
    if ATOMS.issuperset(map(type, items)):
        return value
    keys = fields if isinstance(fields, dict) else range(len(fields))
    new = [owned(fields, each, given, views) for each in keys]
    return value if all(map(operator.is_, new, items)) else _with_items(value, fields, new)


def _room_for(count: int, first: Any) -> Any:
    fits = is_plain(first) and first.ndim and 0 < first.nbytes <= _SMALL_BYTES
    return workspace.allocate((count, *first.shape), first.dtype) if fits else None


def row_stack(width: int, capacity: int) -> "native.kernels.RowStack | None":
    """Copies rows into their columns, for as long as they are tuples of atoms and of small arrays that are alike."""
    return native.kernels.RowStack(ATOMS, np.ndarray, _room_for, width, capacity) if native.ACTIVE else None


def _claim(value: Any, given: list[Any], others: int) -> bool:
    """Whether it is an input, which can be claimed once, or an item that only an input holds."""
    for place, item in enumerate(given):
        if item is value:
            del given[place]
            return True
        inside = item.values() if type(item) is dict else item if type(item) in (tuple, list) else ()
        if others == 1 and id(value) in map(id, inside):
            return True
    return False


def _owns_base(array: Any) -> bool:
    private = getrefcount(array.base) == _ONE_HOLDER and type(array.base) is np.ndarray
    return bool(private and array.base.base is None and array.flags.writeable)


def _shares_storage(value: Any) -> bool:
    if not _in_memory(value):
        return isinstance(value, np.ndarray) and value.flags.writeable
    # Storage that cannot be resized is borrowed, as from NumPy. The second user of any is the object made here.
    storage = value.untyped_storage()
    return not storage.resizable() or sys.modules["torch"]._C._storage_Use_Count(storage._cdata) > 2


def unshared(column: Any) -> Any:
    """A column that a source has read, in which the rows that it keeps for itself, or gives twice, are copies."""
    if type(column) is not list or ATOMS.issuperset(map(type, column)):
        return column
    counts = list(map(getrefcount, column))
    return [row if count == _ONE_HOLDER else snapshot(row) for row, count in zip(column, counts, strict=True)]


def overlap(samples: Sequence[Any], distinct: int) -> bool:
    """Whether some part of the samples is in fewer than `distinct` places. It runs no Python for each sample."""
    kinds = set(map(type, samples))
    if kinds <= ATOMS:
        return False
    first, kind = samples[0], type(samples[0])
    if len(kinds) > 1:
        groups = ([each for each in samples if type(each) is kind] for kind in kinds)
        return any(overlap(group, len(group) - len(samples) + distinct) for group in groups)
    if kind is not tuple and _in_memory(first):
        addresses = list(map(kind.data_ptr, samples))
        return len(set(addresses)) < distinct - addresses.count(0)  # Empty tensors have none.
    if kind is not tuple and len(set(map(id, samples))) < distinct:
        return snapshot(first) is not first
    if isinstance(first, np.ndarray):
        bases = [base for base in map(operator.attrgetter("base"), samples) if base is not None]
        # The rows of one table have the same base too, but they fit into it side by side.
        cramped = bases and getattr(bases[-1], "nbytes", 0) < len(bases) * samples[-1].nbytes
        return bool(cramped) and len({each.ctypes.data for each in samples}) < distinct
    if not isinstance(first, tuple | list | dict) or len(first) > _WIDEST:
        return False
    rows = map(dict.values, samples) if isinstance(first, dict) else samples
    return True in map(overlap, zip(*rows, strict=False), itertools.repeat(distinct))
