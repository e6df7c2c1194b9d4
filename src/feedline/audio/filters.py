"""Recursive filters. The named biquads follow the formulas of Bristow-Johnson's Audio EQ Cookbook."""

import math
from collections.abc import Sequence

import numpy as np

from feedline.audio.arguments import SOUND
from feedline.audio.base import AudioOperator, scipy_module
from feedline.audio.levels import amplitude_ratio
from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.docstrings import shared_args


class LFilter(AudioOperator, builtin=True):
    """Filters a waveform by a difference equation.

    Args:
        a_coeffs: the coefficients of the denominator, lowest delay first. The first must not be 0.
        b_coeffs: the coefficients of the numerator, lowest delay first. Fill up with zeros, so that both lists are
            equally long.
        clamp: True clips the result to the range from -1 to 1.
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


@shared_args(LFilter)
class Filtfilt(LFilter, builtin=True):
    """Applies `LFilter` forward and then backward, which shifts no phase. The ends are not padded.

    Args:
        a_coeffs, b_coeffs, clamp: shared; see help().
    """

    def filtered(self, signal: Array) -> Array:
        return super().filtered(super().filtered(signal)[..., ::-1])[..., ::-1]


class Biquad(LFilter, builtin=True):
    """Applies a second-order filter with the given coefficients, and clips the result to the range from -1 to 1.

    Args:
        b0: the weight of the current input sample.
        b1: the weight of the input one sample earlier.
        b2: the weight of the input two samples earlier.
        a0: the coefficient of the current output, which divides all the others. It must not be 0.
        a1: the coefficient of the output one sample earlier, which is subtracted.
        a2: the coefficient of the output two samples earlier, which is subtracted.
    """

    def __init__(self, b0: float, b1: float, b2: float, a0: float, a1: float, a2: float) -> None:
        given = {"b0": b0, "b1": b1, "b2": b2, "a0": a0, "a1": a1, "a2": a2}
        values = [checks.number(name, value) for name, value in given.items()]
        super().__init__(values[3:], values[:3])


def tuning(sample_rate: int, name: str, frequency: float, q: float) -> tuple[float, float]:
    """The cosine of the frequency's angle, and the half bandwidth. Above half the rate, a filter would be unstable."""
    rate = checks.integer("sample_rate", sample_rate, 1)
    angle = 2 * math.pi * checks.number(name, frequency, 0, rate / 2) / rate
    return math.cos(angle), math.sin(angle) / (2 * checks.positive("Q", q))


@shared_args(SOUND)
class AllpassBiquad(Biquad, builtin=True):
    """Shifts the phases around a frequency, and keeps every amplitude.

    Args:
        sample_rate, central_freq, Q: shared; see help().
    """

    def __init__(self, sample_rate: int, central_freq: float, Q: float = 0.707) -> None:
        cos, alpha = tuning(sample_rate, "central_freq", central_freq, Q)
        super().__init__(1 - alpha, -2 * cos, 1 + alpha, 1 + alpha, -2 * cos, 1 - alpha)


@shared_args(SOUND)
class BandpassBiquad(Biquad, builtin=True):
    """Keeps a band of frequencies, and damps the others.

    Args:
        sample_rate, central_freq, Q: shared; see help().
        const_skirt_gain: True makes the gain at the peak `Q`. With False it is 1.
    """

    def __init__(self, sample_rate: int, central_freq: float, Q: float = 0.707, const_skirt_gain: bool = False) -> None:
        cos, alpha = tuning(sample_rate, "central_freq", central_freq, Q)
        peak = alpha * Q if checks.boolean("const_skirt_gain", const_skirt_gain) else alpha
        super().__init__(peak, 0, -peak, 1 + alpha, -2 * cos, 1 - alpha)


@shared_args(SOUND)
class BandrejectBiquad(Biquad, builtin=True):
    """Removes a band of frequencies, and keeps the others.

    Args:
        sample_rate, central_freq, Q: shared; see help().
    """

    def __init__(self, sample_rate: int, central_freq: float, Q: float = 0.707) -> None:
        cos, alpha = tuning(sample_rate, "central_freq", central_freq, Q)
        super().__init__(1, -2 * cos, 1, 1 + alpha, -2 * cos, 1 - alpha)


@shared_args(SOUND)
class EqualizerBiquad(Biquad, builtin=True):
    """Makes a band of frequencies louder or quieter.

    Args:
        sample_rate: shared; see help().
        center_freq: the middle of the band in Hz, at most half the sample rate.
        gain: the change at that frequency, in decibels. A negative one lowers the band.
        Q: shared; see help().
    """

    def __init__(self, sample_rate: int, center_freq: float, gain: float, Q: float = 0.707) -> None:
        cos, alpha = tuning(sample_rate, "center_freq", center_freq, Q)
        root = math.sqrt(amplitude_ratio("gain", gain))
        super().__init__(1 + alpha * root, -2 * cos, 1 - alpha * root, 1 + alpha / root, -2 * cos, 1 - alpha / root)


@shared_args(SOUND)
class HighpassBiquad(Biquad, builtin=True):
    """Damps the low frequencies by 12 dB an octave.

    Args:
        sample_rate, cutoff_freq, Q: shared; see help().
    """

    def __init__(self, sample_rate: int, cutoff_freq: float, Q: float = 0.707) -> None:
        cos, alpha = tuning(sample_rate, "cutoff_freq", cutoff_freq, Q)
        super().__init__((1 + cos) / 2, -1 - cos, (1 + cos) / 2, 1 + alpha, -2 * cos, 1 - alpha)


@shared_args(SOUND)
class LowpassBiquad(Biquad, builtin=True):
    """Damps the high frequencies by 12 dB an octave.

    Args:
        sample_rate, cutoff_freq, Q: shared; see help().
    """

    def __init__(self, sample_rate: int, cutoff_freq: float, Q: float = 0.707) -> None:
        cos, alpha = tuning(sample_rate, "cutoff_freq", cutoff_freq, Q)
        super().__init__((1 - cos) / 2, 1 - cos, (1 - cos) / 2, 1 + alpha, -2 * cos, 1 - alpha)
