"""Loudness: gains, fades, decibels and companding."""

import math
from collections.abc import Callable

import numpy as np

from feedline.audio.arguments import SOUND
from feedline.audio.base import AudioOperator
from feedline.audio.modes import FadeShape, GainType, ScaleType
from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.docstrings import shared_args
from feedline.core.enums import member
from feedline.core.spec import Spec

_MOST_DECIBELS = 700

_FADES: dict[FadeShape, Callable[[Array], Array]] = {
    FadeShape.LINEAR: lambda t: t,
    FadeShape.QUARTER_SINE: lambda t: np.sin(t * np.pi / 2),
    FadeShape.HALF_SINE: lambda t: np.sin(t * np.pi / 2) ** 2,
    FadeShape.LOGARITHMIC: lambda t: np.log10(1 + 10 * t),
    FadeShape.EXPONENTIAL: lambda t: t * 2 ** (t - 1),
}


def amplitude_ratio(name: str, decibels: float) -> float:
    return math.pow(10, checks.number(name, decibels, -_MOST_DECIBELS, _MOST_DECIBELS) / 20)


class Gain(AudioOperator, builtin=True):
    """Makes a waveform louder or quieter. It does not clip.

    Args:
        gain_db: the change in decibels. About 6 doubles the amplitude, and a negative one lowers it.
    """

    axes = 0

    def __init__(self, gain_db: float = 1.0) -> None:
        self.ratio = amplitude_ratio("gain_db", gain_db)

    def apply(self, signal: Array) -> Array:
        return signal * self.ratio


class Vol(Gain, builtin=True):
    """Changes a waveform's volume, and clips it to the range from -1 to 1.

    Args:
        gain: the amount of the change, in the unit that `gain_type` names.
        gain_type: a `GainType`: a factor of the amplitude, a factor of the power, or decibels.
    """

    def __init__(self, gain: float, gain_type: GainType = GainType.AMPLITUDE) -> None:
        unit = member("gain_type", gain_type, GainType)
        if unit is GainType.DB:
            self.ratio = amplitude_ratio("gain", gain)
        elif unit is GainType.POWER:
            self.ratio = math.sqrt(checks.positive("gain", gain))
        else:
            self.ratio = checks.number("gain", gain, 0)

    def apply(self, signal: Array) -> Array:
        return np.clip(super().apply(signal), -1, 1)


class Fade(AudioOperator, builtin=True):
    """Fades a waveform in at its start and out at its end. A waveform shorter than a fade is an error.

    Args:
        fade_in_len: the length of the fade at the start, in samples.
        fade_out_len: the length of the fade at the end, in samples.
        fade_shape: the `FadeShape` that gives the curve of both.
    """

    def __init__(self, fade_in_len: int = 0, fade_out_len: int = 0, fade_shape: FadeShape = FadeShape.LINEAR) -> None:
        curve = _FADES[member("fade_shape", fade_shape, FadeShape)]
        self.rise = curve(np.linspace(0, 1, checks.integer("fade_in_len", fade_in_len, 0)))
        self.fall = curve(np.linspace(1, 0, checks.integer("fade_out_len", fade_out_len, 0)))

    def apply(self, signal: Array) -> Array:
        length, longer = signal.shape[-1], max(len(self.rise), len(self.fall))
        if longer > length:
            raise ValueError(f"the waveform has {length} samples, fewer than the fade's {longer}; shorten the fade")
        faded = signal.copy()
        faded[..., : len(self.rise)] *= self.rise
        faded[..., length - len(self.fall) :] *= self.fall
        return faded


class AmplitudeToDB(AudioOperator, builtin=True):
    """Turns powers or magnitudes (..., frequency, time) into decibels.

    Args:
        stype: a `ScaleType`, which says whether the input holds powers or magnitudes.
        ref_value: the value that becomes 0 dB.
        amin: the least value to take the logarithm of. Smaller values count as this.
        top_db: the range in decibels to keep below the peak. Lower values are raised to that floor, and None sets no
            floor. The peak is taken over the last three axes, so apply this before batching.
    """

    def __init__(
        self,
        stype: ScaleType = ScaleType.POWER,
        ref_value: float = 1.0,
        amin: float = 1e-10,
        top_db: float | None = 80.0,
    ) -> None:
        self.per_decade = 10 if member("stype", stype, ScaleType) is ScaleType.POWER else 20
        self.amin = checks.positive("amin", amin)
        self.zero = self.per_decade * math.log10(max(checks.positive("ref_value", ref_value), self.amin))
        self.top_db = None if top_db is None else checks.number("top_db", top_db, 0)

    def apply(self, signal: Array) -> Array:
        levels: Array = np.maximum(signal, self.amin)
        np.log(levels, out=levels)
        levels *= self.per_decade / math.log(10)
        if self.zero:
            levels -= self.zero
        if self.top_db is not None:
            peaks = levels.max(axis=(-3, -2, -1) if levels.ndim > 3 else None, keepdims=True)
            np.maximum(levels, peaks - self.top_db, out=levels)
        return levels


class DBToAmplitude(AudioOperator, builtin=True):
    """Turns decibels back into powers or magnitudes.

    Args:
        ref: the value that 0 dB stands for.
        power: 1 gives powers, and 0.5 gives magnitudes.
    """

    axes = 0

    def __init__(self, ref: float, power: float) -> None:
        self.ref = checks.number("ref", ref)
        self.power = checks.number("power", power)

    def apply(self, signal: Array) -> Array:
        return self.ref * 10 ** (signal * (self.power / 10))


class _MuLaw(AudioOperator, builtin=True):
    axes = 0

    def __init__(self, quantization_channels: int = 256) -> None:
        self.mu = checks.integer("quantization_channels", quantization_channels, 2, 2**31) - 1


@shared_args(SOUND)
class MuLawEncoding(_MuLaw, builtin=True):
    """Compands a waveform in [-1, 1] to int32 codes from 0 to `quantization_channels` - 1.

    Args:
        quantization_channels: shared; see help().
    """

    def apply(self, signal: Array) -> Array:
        companded = np.sign(signal) * np.log1p(self.mu * np.abs(signal)) / math.log1p(self.mu)
        codes: Array = np.clip((companded + 1) / 2 * self.mu + 0.5, 0, self.mu)
        return codes.astype(np.int32)

    def output_spec(self, spec: Spec) -> Spec:
        return Spec(spec.shape, np.dtype(np.int32))


@shared_args(SOUND)
class MuLawDecoding(_MuLaw, builtin=True):
    """Turns the codes of `MuLawEncoding` back into a waveform.

    Args:
        quantization_channels: shared; see help().
    """

    def apply(self, signal: Array) -> Array:
        companded = signal / self.mu * 2 - 1
        waveform: Array = np.sign(companded) * np.expm1(np.abs(companded) * math.log1p(self.mu)) / self.mu
        return waveform
