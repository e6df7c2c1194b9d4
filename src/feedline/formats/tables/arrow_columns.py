"""Arrow arrays as columns. A value's form follows from its type alone, never from its neighbours.

Numbers are NumPy scalars, text is `str`, binary is `bytes`, a list of numbers or texts is an array, and a struct is a
dict. A missing float is NaN, a missing time is NaT, and any other missing value is None.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.core.columns import Array, Column, as_value
from feedline.core.errors import require
from feedline.core.exact import EXACT_FLOATS, from_decimal
from feedline.core.spec import Spec


@functools.cache
def arrow(module: str = "") -> Any:
    """pyarrow, or one of its modules."""
    return require(f"pyarrow.{module}".rstrip("."), "formats", "Reading or writing tables")


def _is_list(kind: Any) -> bool:
    types = arrow().types
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def _dtype(kind: Any) -> np.dtype[Any] | None:
    types = arrow().types
    if types.is_boolean(kind):
        return np.dtype(bool)
    if types.is_integer(kind) or types.is_floating(kind):
        letter = "f" if types.is_floating(kind) else "i" if types.is_signed_integer(kind) else "u"
        return np.dtype(f"{letter}{kind.bit_width // 8}")
    if types.is_timestamp(kind) or types.is_duration(kind):
        return np.dtype(f"{'M' if types.is_timestamp(kind) else 'm'}8[{kind.unit}]")
    if types.is_date(kind):
        return np.dtype("M8[D]" if types.is_date32(kind) else "M8[ms]")
    return np.dtype(np.float64) if types.is_decimal(kind) else None


def to_spec(kind: Any) -> Spec:
    """What is known about the values of an Arrow type."""
    if _is_list(kind):
        inner = to_spec(kind.value_type)
        return Spec((getattr(kind, "list_size", None),), inner.dtype) if inner.shape == () else Spec()
    return Spec() if (dtype := _dtype(kind)) is None else Spec((), dtype)


def field_at(array: Any, path: Sequence[str]) -> Any:
    """A field within structs. It is missing where one of them is."""
    for name in path:
        array = array.flatten()[array.type.get_field_index(name)]
    return array


def to_column(array: Any, copy: bool = True) -> Column:
    """From an Array or a ChunkedArray. Without `copy`, numbers may be read-only views of Arrow's memory."""
    pa = arrow()
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind = array.type
    if isinstance(kind, pa.FixedShapeTensorType) and not array.null_count and len(array):
        return np.array(array.to_numpy_ndarray(), order="C")
    if isinstance(kind, pa.BaseExtensionType):
        return to_column(array.storage, copy)
    if pa.types.is_dictionary(kind):
        return to_column(array.dictionary_decode(), copy)
    if pa.types.is_decimal(kind):
        return _decimals(array)
    if (dtype := _dtype(kind)) is not None:
        return _numbers(array, dtype, copy)
    if pa.types.is_struct(kind) and kind.num_fields:
        names = [field.name for field in kind]
        members = zip(*(to_column(child, copy) for child in array.flatten()), strict=True)
        return _with_nulls([dict(zip(names, values, strict=True)) for values in members], array)
    if _is_list(kind):
        return _lists(array, copy)
    if str(kind) == "string_view":
        return to_column(array.cast(pa.large_string()))
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return list(array.to_numpy(zero_copy_only=False).tolist())
    return list(array.to_pylist())


@functools.cache
def _plain_numbers() -> frozenset[int]:
    return frozenset(arrow().from_numpy_dtype(np.dtype(letter)).id for letter in "bhiqBHIQfd")


def to_columns(batch: Any, copy: bool) -> Sequence[Column]:
    """As `to_column`, with less work for plain numbers. `copy` applies to those alone."""
    numbers = _plain_numbers()
    return [
        np.array(array.to_numpy(), copy=copy) if array.type.id in numbers and not array.null_count else to_column(array)
        for array in batch.columns
    ]


def _nearest_floats(decimals: Any) -> Array:
    """Arrow's own cast can miss by a bit, so that 19.99 would become 19.990000000000002."""
    pa, scale = arrow(), decimals.type.scale
    floats: Array = decimals.cast(pa.float64()).to_numpy(zero_copy_only=False)
    # With few digits, rounding finds the stored integer again, and divides it by an exact power of ten.
    if 0 <= scale <= 22 and not (np.abs(floats) >= 2**49 / 10**scale).any():
        return floats.round(scale)
    return np.array(decimals.cast(pa.string()).cast(pa.float64()).to_numpy(zero_copy_only=False))


def _decimals(array: Any) -> Column:
    """Floats, except for whole numbers that a float would round. Warehouses store their ids as decimals."""
    floats = _nearest_floats(array)
    if not (large := np.flatnonzero(np.abs(floats) >= EXACT_FLOATS).tolist()):
        return floats
    values = list(floats)
    for row in large:
        values[row] = as_value(from_decimal(array[row].as_py()))
    return values


def _numbers(array: Any, dtype: np.dtype[Any], copy: bool) -> Column:
    if array.null_count and dtype.kind in "biu":
        filled = array.fill_null(dtype.type(0).item()).to_numpy(zero_copy_only=False)
        return _with_nulls(list(filled), array)
    values: Array = array.to_numpy(zero_copy_only=False)
    return values.copy() if copy and not values.flags.writeable else values


def _with_nulls(values: list[Any], array: Any) -> list[Any]:
    if array.null_count:
        for row in np.flatnonzero(array.is_null().to_numpy(zero_copy_only=False)).tolist():
            values[row] = None
    return values


def _lists(array: Any, copy: bool) -> Column:
    lengths = arrow("compute").list_value_length(array).fill_null(0).to_numpy()
    items = to_column(array.flatten(), copy)
    if isinstance(items, np.ndarray) and len(array) and not array.null_count and (lengths == lengths[0]).all():
        shape = items.shape[1:] if lengths[0] else ()
        return items.reshape(len(array), int(lengths[0]), *shape)
    edges = itertools.pairwise([0, *np.cumsum(lengths).tolist()])
    inner = array.type.value_type
    dtype = np.dtype(str) if str(inner) in ("string", "large_string") else _innermost(inner)
    if isinstance(items, np.ndarray) and items.ndim == 1:
        return _with_nulls([items[begin:end] for begin, end in edges], array)
    return _with_nulls([_list_value(items[begin:end], dtype) for begin, end in edges], array)


def _innermost(kind: Any) -> np.dtype[Any] | None:
    return _innermost(kind.value_type) if _is_list(kind) else _dtype(kind)


def _list_value(items: Column, dtype: np.dtype[Any] | None) -> Any:
    return np.empty(0, dtype) if dtype is not None and not len(items) else as_value(items)
