"""The magnitudes and phases of complex values."""

from typing import Any

import numpy as np

from feedline.audio.base import AudioOperator, float_type
from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.spec import Spec
from feedline.core.transform import Transform


class _OnComplex(AudioOperator, builtin=True):
    axes = 0

    def checked(self, value: Any) -> Array:
        pairs = super().checked(np.stack([value.real, value.imag], axis=-1) if np.iscomplexobj(value) else value)
        if pairs.shape[-1:] != (2,):
            needs = "it needs complex values, or a last axis with their real and imaginary parts"
            raise ValueError(f"{needs}, and got {Spec.of(pairs)}; add Spectrogram(power=0) first")
        return pairs

    def output_spec(self, spec: Spec) -> Spec:
        if spec.dtype is None:
            return Spec()
        return Spec(
            spec.shape if spec.shape is None or spec.dtype.kind == "c" else spec.shape[:-1], float_type(spec.dtype)
        )


class Angle(_OnComplex, builtin=True):
    """Gives the phases, in radians, of complex values or of their parts (..., 2), as from `Spectrogram(power=0)`."""

    def apply(self, signal: Array) -> Array:
        return np.asarray(np.arctan2(signal[..., 1], signal[..., 0]))


class ComplexNorm(_OnComplex, builtin=True):
    """Gives the magnitudes of complex values or of their parts (..., 2), as from `Spectrogram(power=0)`.

    Args:
        power: the exponent of the magnitudes.
    """

    def __init__(self, power: float = 1.0) -> None:
        self.power = checks.number("power", power, 0)

    def apply(self, signal: Array) -> Array:
        return np.asarray(np.hypot(signal[..., 0], signal[..., 1]) ** self.power)


class Magphase(Transform, builtin=True):
    """Gives two columns: the results of `ComplexNorm` and of `Angle`.

    Args:
        power: the exponent of the magnitudes.
    """

    def __init__(self, power: float = 1.0) -> None:
        self.parts = ComplexNorm(power), Angle()

    def compute(self, value: Any) -> tuple[Array, ...]:
        return tuple(part.compute(value) for part in self.parts)

    def output_spec(self, spec: Spec) -> tuple[Spec, ...]:
        return tuple(part.output_spec(spec) for part in self.parts)
