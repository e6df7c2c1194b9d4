"""Effects that reshape a waveform's samples: distortion, offsets and rounding."""

from typing import Any

import numpy as np

from feedline.audio.base import AudioOperator, scipy_module
from feedline.audio.levels import amplitude_ratio
from feedline.audio.modes import DensityFunction
from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.enums import member
from feedline.core.rng import Rng

_STEPS = 2**15


class Contrast(AudioOperator, builtin=True):
    """Makes a waveform sound louder without raising its peaks, as SoX's `contrast` does.

    Args:
        enhancement_amount: from 0 to 100. Even 0 has an effect.
    """

    def __init__(self, enhancement_amount: float = 75.0) -> None:
        self.amount = checks.number("enhancement_amount", enhancement_amount, 0, 100) / 750

    def apply(self, signal: Array) -> Array:
        angles = signal * (np.pi / 2)
        return np.asarray(np.sin(angles + self.amount * np.sin(4 * angles)))


class DCShift(AudioOperator, builtin=True):
    """Adds a constant to a waveform, and clips it to [-1, 1].

    Args:
        shift: the constant, from -2 to 2.
        limiter_gain: a small number such as 0.05. With it, the peaks that the shift would clip stop at
            `1 - abs(shift) + limiter_gain` instead.
    """

    def __init__(self, shift: float, limiter_gain: float | None = None) -> None:
        self.shift = checks.number("shift", shift, -2, 2)
        self.limiter = 0.0 if limiter_gain is None else checks.number("limiter_gain", limiter_gain)

    def apply(self, signal: Array) -> Array:
        shifted = np.clip(signal + self.shift, -1, 1)
        if not self.shift or self.limiter in (0, self.shift, abs(self.shift)):
            return shifted
        side, threshold = (1 if self.shift > 0 else -1), 1 - abs(self.shift) + self.limiter
        excess = side * signal - threshold
        peaks = side * excess * (self.limiter / (1 - threshold)) + (threshold + self.shift)
        return np.where(excess > 0, side * np.minimum(side * peaks, threshold), shifted)


class Overdrive(AudioOperator, builtin=True):
    """Distorts a waveform like an overdriven amplifier, as SoX's `overdrive` does.

    Args:
        gain: how hard it is driven, from 0 to 100 decibels.
        color: the amount of even harmonics, from 0 to 100.
    """

    def __init__(self, gain: float = 20.0, color: float = 20.0) -> None:
        self.ratio = amplitude_ratio("gain", checks.number("gain", gain, 0, 100))
        self.offset = checks.number("color", color, 0, 100) / 200

    def apply(self, signal: Array) -> Array:
        driven = np.clip(signal * self.ratio + self.offset, -1, 1)
        centred: Array = scipy_module("signal").lfilter([1, -1], [1, -0.995], driven - driven**3 / 3)
        return np.clip(0.5 * signal + 0.75 * centred, -1, 1).astype(signal.dtype)


class Dither(AudioOperator, builtin=True):
    """Rounds a waveform to the steps of 16-bit sound, after adding up to about one step to it.

    Args:
        density_function: RPDF adds uniform noise, and GPDF Gaussian noise. TPDF is not random: as in MindSpore, it
            adds one triangle that spans the clip.
        noise_shaping: adds each sample's rounding error to the next sample.
    """

    def __init__(self, density_function: DensityFunction = DensityFunction.TPDF, noise_shaping: bool = False) -> None:
        self.density = member("density_function", density_function, DensityFunction)
        self.random = self.density is not DensityFunction.TPDF
        self.noise_shaping = checks.boolean("noise_shaping", noise_shaping)

    def compute(self, value: Any, rng: Rng | None = None) -> Array:
        signal = self.checked(value)
        if rng is None:
            added = np.bartlett(signal.shape[-1] + 1)[:-1]
        elif self.density is DensityFunction.RPDF:
            added = rng.randoms(signal.size).reshape(signal.shape) - 0.5
        else:
            added = rng.normals(signal.size).reshape(signal.shape) / 2
        # Two steps of headroom keep a peak in range.
        rounded: Array = np.round(signal * (_STEPS - 2) + added.astype(signal.dtype)) / _STEPS
        if self.noise_shaping:
            rounded[..., 1:] += (rounded - signal)[..., :-1]
        return rounded
