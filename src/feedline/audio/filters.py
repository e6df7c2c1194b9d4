"""Recursive filters. The named biquads follow the formulas of Bristow-Johnson's Audio EQ Cookbook."""

import math
from collections.abc import Sequence

import numpy as np

from feedline.audio.base import AudioOperator, scipy_module
from feedline.audio.levels import amplitude_ratio
from feedline.core import checks
from feedline.core.columns import Array


class LFilter(AudioOperator, builtin=True):
    """Filters a waveform by a difference equation.

    Args:
        a_coeffs: the denominator, lowest delay first.
        b_coeffs: the numerator, likewise.
        clamp: clips the result to [-1, 1].
    """

    def __init__(self, a_coeffs: Sequence[float], b_coeffs: Sequence[float], clamp: bool = True) -> None:
        self.a = [checks.number("a_coeffs", value) for value in checks.sequence("a_coeffs", a_coeffs)]
        self.b = [checks.number("b_coeffs", value) for value in checks.sequence("b_coeffs", b_coeffs, [len(self.a)])]
        if not self.a or not self.a[0]:
            raise ValueError("the first coefficient of the denominator must not be 0")
        self.clamp = checks.boolean("clamp", clamp)

    def filtered(self, signal: Array) -> Array:
        result: Array = scipy_module("signal").lfilter(self.b, self.a, signal)
        return result

    def apply(self, signal: Array) -> Array:
        result = self.filtered(signal)
        return (np.clip(result, -1, 1) if self.clamp else result).astype(signal.dtype, order="C")


class Filtfilt(LFilter, builtin=True):
    """Applies `LFilter` forward and then backward, which shifts no phase. The ends are not padded."""

    def filtered(self, signal: Array) -> Array:
        return super().filtered(super().filtered(signal)[..., ::-1])[..., ::-1]


class Biquad(LFilter, builtin=True):
    """A second-order filter with the numerator `b0, b1, b2` and the denominator `a0, a1, a2`. It clips to [-1, 1]."""

    def __init__(self, b0: float, b1: float, b2: float, a0: float, a1: float, a2: float) -> None:
        given = {"b0": b0, "b1": b1, "b2": b2, "a0": a0, "a1": a1, "a2": a2}
        values = [checks.number(name, value) for name, value in given.items()]
        super().__init__(values[3:], values[:3])


def tuning(sample_rate: int, name: str, frequency: float, q: float) -> tuple[float, float]:
    """The cosine of the frequency's angle, and the half bandwidth. Above half the rate, a filter would be unstable."""
    rate = checks.integer("sample_rate", sample_rate, 1)
    angle = 2 * math.pi * checks.number(name, frequency, 0, rate / 2) / rate
    return math.cos(angle), math.sin(angle) / (2 * checks.positive("Q", q))


class AllpassBiquad(Biquad, builtin=True):
    """Shifts the phases around `central_freq`, in Hz, and keeps every amplitude. A higher `Q` narrows the band."""

    def __init__(self, sample_rate: int, central_freq: float, Q: float = 0.707) -> None:
        cos, alpha = tuning(sample_rate, "central_freq", central_freq, Q)
        super().__init__(1 - alpha, -2 * cos, 1 + alpha, 1 + alpha, -2 * cos, 1 - alpha)


class BandpassBiquad(Biquad, builtin=True):
    """Keeps the band around `central_freq`, in Hz. Its peak gain is 1, or `Q` with `const_skirt_gain`."""

    def __init__(self, sample_rate: int, central_freq: float, Q: float = 0.707, const_skirt_gain: bool = False) -> None:
        cos, alpha = tuning(sample_rate, "central_freq", central_freq, Q)
        peak = alpha * Q if checks.boolean("const_skirt_gain", const_skirt_gain) else alpha
        super().__init__(peak, 0, -peak, 1 + alpha, -2 * cos, 1 - alpha)


class BandrejectBiquad(Biquad, builtin=True):
    """Removes the band around `central_freq`, in Hz. A higher `Q` narrows it."""

    def __init__(self, sample_rate: int, central_freq: float, Q: float = 0.707) -> None:
        cos, alpha = tuning(sample_rate, "central_freq", central_freq, Q)
        super().__init__(1, -2 * cos, 1, 1 + alpha, -2 * cos, 1 - alpha)


class EqualizerBiquad(Biquad, builtin=True):
    """Raises the band around `center_freq`, in Hz, by `gain` decibels. A higher `Q` narrows it."""

    def __init__(self, sample_rate: int, center_freq: float, gain: float, Q: float = 0.707) -> None:
        cos, alpha = tuning(sample_rate, "center_freq", center_freq, Q)
        root = math.sqrt(amplitude_ratio("gain", gain))
        super().__init__(1 + alpha * root, -2 * cos, 1 - alpha * root, 1 + alpha / root, -2 * cos, 1 - alpha / root)


class HighpassBiquad(Biquad, builtin=True):
    """Damps the frequencies below `cutoff_freq`, in Hz, by 12 dB an octave."""

    def __init__(self, sample_rate: int, cutoff_freq: float, Q: float = 0.707) -> None:
        cos, alpha = tuning(sample_rate, "cutoff_freq", cutoff_freq, Q)
        super().__init__((1 + cos) / 2, -1 - cos, (1 + cos) / 2, 1 + alpha, -2 * cos, 1 - alpha)


class LowpassBiquad(Biquad, builtin=True):
    """Damps the frequencies above `cutoff_freq`, in Hz, by 12 dB an octave."""

    def __init__(self, sample_rate: int, cutoff_freq: float, Q: float = 0.707) -> None:
        cos, alpha = tuning(sample_rate, "cutoff_freq", cutoff_freq, Q)
        super().__init__((1 - cos) / 2, 1 - cos, (1 - cos) / 2, 1 + alpha, -2 * cos, 1 - alpha)
