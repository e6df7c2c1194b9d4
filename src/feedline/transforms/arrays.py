"""Operators that cut, join and compare arrays of numbers or text."""

import copy
import enum
import operator as comparisons
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array, Column
from feedline.core.exact import is_text
from feedline.core.spec import Spec
from feedline.core.transform import Transform

Scalar = str | bytes | float | bool


def as_array(value: Any) -> Array:
    array = np.asarray(value)
    if array.dtype.hasobject and not is_text(array):
        raise TypeError(f"it needs numbers or text, and got {type(value).__name__}; check input_columns")
    return array


def _scalar(name: str, value: Any) -> Any:
    if not isinstance(value, str | bytes | int | float | np.generic):
        raise TypeError(f"{name} must be a number or a string, not {value!r}")
    return value.item() if isinstance(value, np.generic) else value


def _same_kind(name: str, constant: Any, array: Array) -> None:
    if is_text(array) != is_text(np.asarray(constant)):
        raise TypeError(f"it got values of type {array.dtype}, but {name} is {constant!r}; make both text or numbers")


def _filled(shape: Sequence[int], name: str, constant: Any, like: Array) -> Array:
    """An array of the type of `like`, which for text is made wide enough."""
    _same_kind(name, constant, like)
    if is_text(like):
        return np.full(shape, constant, np.promote_types(like.dtype, np.asarray(constant, like.dtype.kind).dtype))
    if like.dtype.kind in "iu" and not np.iinfo(like.dtype).min <= constant <= np.iinfo(like.dtype).max:
        raise ValueError(f"it got values of type {like.dtype}, which cannot hold {name} {constant}; add TypeCast first")
    return np.full(shape, constant, like.dtype)


def _kept_type(spec: Spec) -> np.dtype[Any] | None:
    return None if spec.dtype is None or spec.dtype.kind in "SU" else spec.dtype


def _numbers(column: Column) -> bool:
    return isinstance(column, np.ndarray) and column.dtype.kind in "biufc"


class Relational(enum.IntEnum):
    """A comparison of each value with a constant, for `Mask`.

    Attributes:
        EQ: the value equals the constant.
        NE: the value differs from the constant.
        GT: the value is greater than the constant.
        GE: the value is greater than the constant, or equal to it.
        LT: the value is less than the constant.
        LE: the value is less than the constant, or equal to it.
    """

    EQ = 0
    NE = 1
    GT = 2
    GE = 3
    LT = 4
    LE = 5


class Mask(Transform, builtin=True):
    """Compares each value with a constant, and gives an array of the answers.

    Args:
        operator: the `Relational` to compare by, such as `Relational.NE`.
        constant: the number or text to compare with. It must be of the same kind as the values.
        dtype: the NumPy type of the result. With a number type, true is 1 and false is 0.
    """

    casts = True

    def __init__(self, operator: Relational, constant: Scalar, dtype: Any = np.bool_) -> None:
        self.compare = getattr(comparisons, checks.instance("operator", operator, Relational).name.lower())
        self.constant = _scalar("constant", constant)
        self.dtype = checks.dtype("dtype", dtype)
        if self.dtype.kind in "SU":
            raise TypeError(f"dtype must be a type of numbers or bool, not {dtype!r}")

    def compute(self, value: Any) -> Array:
        array = as_array(value)
        _same_kind("constant", self.constant, array)
        constant = np.asarray(self.constant, array.dtype.kind) if is_text(array) else self.constant
        return np.asarray(self.compare(array, constant), self.dtype)

    def compute_chunk(self, values: Column) -> Any:
        return self.compute(values) if _numbers(values) else NotImplemented

    def output_spec(self, spec: Spec) -> Spec:
        return Spec(spec.shape, self.dtype)


class Fill(Transform, builtin=True):
    """Replaces each value by `fill_value`. The shape and type stay.

    Args:
        fill_value: the number or text that every value becomes. The input's type must be able to hold it.
    """

    def __init__(self, fill_value: Scalar) -> None:
        self.fill_value = _scalar("fill_value", fill_value)

    def compute(self, value: Any) -> Array:
        array = as_array(value)
        return _filled(array.shape, "fill_value", self.fill_value, array)

    def compute_chunk(self, values: Column) -> Any:
        return self.compute(values) if _numbers(values) else NotImplemented

    def output_spec(self, spec: Spec) -> Spec:
        return Spec(spec.shape, _kept_type(spec))


class PadEnd(Transform, builtin=True):
    """Pads or cuts each axis at its end, to a fixed shape.

    Args:
        pad_shape: a length for each axis of the input. None leaves an axis as it is.
        pad_value: the value to pad with. By default it is 0, or the empty string for text.
    """

    def __init__(self, pad_shape: Sequence[int | None], pad_value: Scalar | None = None) -> None:
        self.pad_shape = [checks.optional_integer("pad_shape", n, 1) for n in checks.sequence("pad_shape", pad_shape)]
        self.pad_value = None if pad_value is None else _scalar("pad_value", pad_value)

    def _pad(self, array: Array, lengths: Sequence[int | None]) -> Array:
        if array.ndim != len(lengths):
            raise ValueError(
                f"it got shape {array.shape}, but pad_shape is {self.pad_shape}; give a length for each axis"
            )
        if not array.size and isinstance(self.pad_value, str | bytes):
            array = array.astype(type(self.pad_value))
        shape = [length or side for length, side in zip(lengths, array.shape, strict=True)]
        value = array.dtype.type() if self.pad_value is None else self.pad_value
        result = _filled(shape, "pad_value", value, array)
        shared = tuple(slice(min(sides)) for sides in zip(shape, array.shape, strict=True))
        result[shared] = array[shared]
        return result

    def compute(self, value: Any) -> Array:
        return self._pad(as_array(value), self.pad_shape)

    def compute_chunk(self, values: Column) -> Any:
        return self._pad(np.asarray(values), [None, *self.pad_shape]) if _numbers(values) else NotImplemented

    def output_spec(self, spec: Spec) -> Spec:
        sides = (None,) * len(self.pad_shape) if spec.shape is None else spec.shape
        return Spec(tuple(n or side for n, side in zip(self.pad_shape, sides, strict=True)), _kept_type(spec))


class Slice(Transform, builtin=True):
    """Takes a part of each leading axis of an array.

    Args:
        *slices: for each axis, a `slice`, a list of indices, or one index, which keeps its axis. None and `...` each
            take one whole axis.
    """

    def __init__(self, *slices: Any) -> None:
        if not slices:
            raise ValueError("slices must say what to take from at least one axis")
        self.slices = [self._checked(part) for part in slices]

    @staticmethod
    def _checked(part: Any) -> slice | list[int]:
        if part is None or part is ... or part is True:
            return slice(None)
        if not isinstance(part, slice):
            return [checks.integer("slices", at) for at in (part if isinstance(part, list | tuple) else [part])]
        if checks.optional_integer("a slice's step", part.step) == 0:
            raise ValueError("a slice's step cannot be 0")
        start, stop = (checks.optional_integer("a slice's end", end) for end in (part.start, part.stop))
        return slice(start, stop, part.step)

    def _take(self, array: Array, first: int) -> Array:
        if array.ndim < first + len(self.slices):
            raise ValueError(f"it has {len(self.slices)} slices, and got shape {array.shape}; give one for each axis")
        for axis, part in enumerate(self.slices, first):
            side = array.shape[axis]
            if isinstance(part, list) and not all(-side <= at < side for at in part):
                raise ValueError(f"it cannot take {part} from an axis of length {side}; add PadEnd first")
            array = array[(slice(None),) * axis + (part,)]
        return np.ascontiguousarray(array)

    def compute(self, value: Any) -> Array:
        return self._take(as_array(value), 0)

    def compute_chunk(self, values: Column) -> Any:
        return self._take(np.asarray(values), 1) if _numbers(values) else NotImplemented

    def output_spec(self, spec: Spec) -> Spec:
        if spec.shape is None:
            return spec
        sides = (
            len(part) if isinstance(part, list) else side and len(range(side)[part])
            for part, side in zip(self.slices, spec.shape, strict=False)
        )
        return Spec((*sides, *spec.shape[len(self.slices) :]), spec.dtype)


class Concatenate(Transform, builtin=True):
    """Joins one or more columns of vectors into one vector of the columns' type.

    Args:
        axis: the axis to join along: 0 or -1, which are the same for a vector.
        prepend: a fixed vector to put before the columns.
        append: a fixed vector to put after the columns.
    """

    def __init__(self, axis: int = 0, prepend: Any = None, append: Any = None) -> None:
        checks.choice("axis", checks.integer("axis", axis), [0, -1])
        self.prepend, self.append = self._end("prepend", prepend), self._end("append", append)

    @staticmethod
    def _end(name: str, value: Any) -> list[Array]:
        if value is None:
            return []
        array = np.array(value)
        if array.ndim != 1 or array.dtype.hasobject:
            raise ValueError(f"{name} must be a vector of numbers or text, not {value!r}")
        return [array]

    def compute(self, *values: Any) -> Array:
        arrays = [as_array(value) for value in values]
        if any(array.ndim != 1 for array in arrays):
            shapes = ", ".join(str(array.shape) for array in arrays)
            raise ValueError(f"it needs vectors, and got shape {shapes}; check input_columns")
        parts = [part for part in (*self.prepend, *arrays, *self.append) if part.size] or arrays
        if len(set(map(is_text, parts))) > 1:
            raise TypeError(f"it got the types {', '.join(str(part.dtype) for part in parts)}; add TypeCast first")
        joined, dtype = np.concatenate(parts), np.result_type(*arrays)
        if is_text(joined) or dtype.kind in "SU":
            return joined
        result = joined.astype(dtype)
        if dtype.kind in "biu" and (result != joined).any():
            raise ValueError(f"it got {dtype}, which cannot hold what is prepended or appended; add TypeCast first")
        return result

    def output_spec(self, *specs: Spec) -> Spec:
        lengths = [spec.shape[0] if spec.shape else None for spec in specs]
        ends = sum(map(len, self.prepend + self.append))
        types = [dtype for spec in specs if (dtype := _kept_type(spec)) is not None]
        length = None if None in lengths else ends + sum(filter(None, lengths))
        return Spec((length,), np.result_type(*types) if len(types) == len(specs) else None)


class Duplicate(Transform, builtin=True):
    """Gives its column twice. Name both in `output_columns`."""

    def compute(self, *values: Any) -> tuple[Any, Any]:
        if len(values) != 1:
            raise TypeError(f"it needs one column, and got {len(values)}; check input_columns")
        # A user's function may change one of the two in place.
        return values[0], copy.deepcopy(values[0])

    def output_spec(self, spec: Spec) -> tuple[Spec, Spec]:
        return spec, spec


class Unique(Transform, builtin=True):
    """Gives three vectors: the different values in order of appearance, each value's place among them, and counts."""

    casts = True

    def compute(self, value: Any) -> tuple[Array, Array, Array]:
        array = as_array(value)
        found, firsts, places, counts = np.unique(array.ravel(), True, True, True)
        order = np.argsort(firsts)
        return found[order], np.argsort(order)[places].astype(np.int32), counts[order].astype(np.int32)

    def output_spec(self, spec: Spec) -> tuple[Spec, Spec, Spec]:
        return Spec((None,), spec.dtype), Spec((None,), np.dtype(np.int32)), Spec((None,), np.dtype(np.int32))
