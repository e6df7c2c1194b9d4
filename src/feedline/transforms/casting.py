"""Operators that change how a value is represented."""

from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array, Column
from feedline.core.exact import is_text
from feedline.core.spec import Spec
from feedline.core.transform import Transform


class TypeCast(Transform, builtin=True):
    """Converts to `data_type`, as NumPy's `astype` does.

    Args:
        data_type: a NumPy type or its name, such as "float32". Values that do not fit are not checked for.
    """

    casts = True

    def __init__(self, data_type: Any) -> None:
        self.data_type = checks.dtype("data_type", data_type)
        self.pointwise = self.data_type.kind in "biuf"

    def compute(self, value: Any) -> Array:
        array = np.asarray(value)
        if array.dtype.hasobject and not is_text(array):
            raise TypeError(f"it needs numbers or text, and got {type(value).__name__}; check input_columns")
        return array.astype(self.data_type)

    def compute_chunk(self, values: Column) -> Any:
        return self.compute(values) if isinstance(values, np.ndarray) and self.pointwise else NotImplemented

    def output_spec(self, spec: Spec) -> Spec:
        return Spec(spec.shape, self.data_type if self.data_type.itemsize else None)


class OneHot(Transform, builtin=True):
    """Turns a class number into a one-hot vector, and n class numbers into n of them. The result has the label's type.

    Args:
        num_classes: the length of each vector. Labels must be from 0 to `num_classes - 1`.
        smoothing_rate: the share, from 0 to 1, that is spread evenly over all classes. Above 0, the result is float64.

    Example:
        >>> import feedline as fl
        >>> fl.transforms.OneHot(4)(2).tolist()
        [0, 0, 1, 0]
    """

    def __init__(self, num_classes: int, smoothing_rate: float = 0.0) -> None:
        self.num_classes = checks.integer("num_classes", num_classes, 1)
        self.smoothing_rate = checks.probability("smoothing_rate", smoothing_rate)
        self.casts = True

    def _encode(self, labels: Array) -> Array:
        if labels.dtype.kind not in "iu":
            raise TypeError(f"it needs integer labels, and got {labels.dtype}; add TypeCast('int32') first")
        outside = labels[(labels < 0) | (labels >= self.num_classes)]
        if outside.size:
            raise ValueError(f"the label {outside[0]} is not from 0 to {self.num_classes - 1}; check num_classes")
        hot: Array = labels[..., None] == np.arange(self.num_classes)
        if not self.smoothing_rate:
            return hot.astype(labels.dtype)
        return hot * (1.0 - self.smoothing_rate) + self.smoothing_rate / self.num_classes

    def compute(self, label: Any) -> Array:
        return self._encode(np.asarray(label).squeeze())

    def compute_chunk(self, labels: Column) -> Any:
        return self._encode(labels) if isinstance(labels, np.ndarray) and labels.ndim == 1 else NotImplemented

    def output_spec(self, spec: Spec) -> Spec:
        known = spec.shape is not None and None not in spec.shape
        shape = (*(side for side in spec.shape or () if side != 1), self.num_classes) if known else None
        return Spec(shape, np.dtype(np.float64) if self.smoothing_rate else spec.dtype)
