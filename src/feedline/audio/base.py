"""What the audio operators accept: arrays whose last axes are time, or frequency and time."""

import functools
from typing import Any, ClassVar

import numpy as np

from feedline.core.columns import Array
from feedline.core.errors import require
from feedline.core.spec import Spec
from feedline.core.transform import Transform

Sides = tuple[int | None, ...]


_NEEDS = {
    0: "an array of numbers",
    1: "a waveform of shape (..., time)",
    2: "a spectrogram of shape (..., frequency, time)",
    3: "a complex spectrogram, or one of shape (..., frequency, time, 2)",
}


@functools.cache
def scipy_module(name: str) -> Any:
    return require(f"scipy.{name}", "audio", "This audio operator")


def float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.float64 if dtype in (np.float64, np.complex128) else np.float32)


class AudioOperator(Transform, builtin=True):
    """Works on the last `axes` axes. It computes in float64 if its input is that, and otherwise in float32."""

    axes: ClassVar[int] = 1
    sound = True

    def apply(self, signal: Array) -> Array:
        raise NotImplementedError

    def sides(self, *sides: int | None) -> Sides:
        """What becomes of the last `axes` sides."""
        return sides

    def checked(self, value: Any) -> Array:
        needs = f"it needs {_NEEDS[self.axes]}, and got"
        if isinstance(value, bytes | bytearray | memoryview | str):
            first = "transforms.ReadFile and audio.Decode" if isinstance(value, str) else "audio.Decode"
            raise TypeError(f"{needs} {type(value).__name__}; add {first} first")
        signal = np.asarray(value)
        if signal.dtype.kind == "c" and self.axes == 3:
            signal = np.stack([signal.real, signal.imag], axis=-1)
        if signal.dtype.kind not in "iuf":
            got = type(value).__name__ if signal.dtype.hasobject else Spec.of(signal)
            raise TypeError(f"{needs} {got}; give it real numbers, as audio.Decode does")
        if signal.ndim < self.axes or (self.axes == 3 and signal.shape[-1] != 2):
            fix = ["", "check the column", "add Spectrogram first", "add Spectrogram(power=0) first"][self.axes]
            raise ValueError(f"{needs} {Spec.of(signal)}; {fix}")
        if not signal.size:
            raise ValueError(f"{needs} an empty one, of shape {signal.shape}; filter such rows out")
        return signal.astype(float_type(signal.dtype), copy=False)

    def compute(self, value: Any) -> Array:
        return self.apply(self.checked(value))

    def output_spec(self, spec: Spec) -> Spec:
        shape, dtype = spec.shape, None if spec.dtype is None else float_type(spec.dtype)
        if shape is not None and self.axes == 3 and spec.dtype is not None and spec.dtype.kind == "c":
            shape = (*shape, 2)
        if shape is None or len(shape) < self.axes:
            return Spec(None, dtype)
        lead = len(shape) - self.axes
        return Spec((*shape[:lead], *self.sides(*shape[lead:])), dtype)
