"""From text to numbers."""

import decimal
import math
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array, Column
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.text.strings import many_strings


class ToNumber(Transform, builtin=True):
    """Parses a string, or each of an array of them, as a number of `data_type`.

    For an integer type, decimals are cut off. Text that is no number, and a number outside the type, are errors.

    Args:
        data_type: a NumPy integer or float type, or its name, such as "int32".
    """

    casts = True

    def __init__(self, data_type: Any) -> None:
        self.data_type = checks.dtype("data_type", data_type)
        if self.data_type.kind not in "iuf":
            raise TypeError(f"data_type must be an integer or floating-point type, not {self.data_type}")
        self.whole = self.data_type.kind != "f"
        limits: Any = np.iinfo(self.data_type) if self.whole else np.finfo(self.data_type)
        self.low: int = int(limits.min)
        self.high: int = int(limits.max)

    def _parse(self, text: str) -> float:
        try:
            number = decimal.Decimal(text) if self.whole else float(text)
            if isinstance(number, float) and not math.isfinite(number) and not any(map(str.isdigit, text)):
                return number
            if self.low <= number <= self.high:
                return number if isinstance(number, float) else int(number)
        except (ValueError, ArithmeticError):
            raise ValueError(f"{text[:60]!r} is not a number; clean it with RegexReplace or FillMissing") from None
        raise ValueError(f"{text[:60]} is outside the range of {self.data_type}; pass a wider data_type")

    def compute(self, value: Any) -> Any:
        texts, shape = many_strings(value)
        return np.array([self._parse(text) for text in texts], self.data_type).reshape(shape)[()]

    def compute_chunk(self, values: Column) -> Array | Any:
        return self.compute(values) if all(isinstance(value, str) for value in values) else NotImplemented

    def output_spec(self, spec: Spec) -> Spec:
        return Spec(spec.shape, self.data_type)
