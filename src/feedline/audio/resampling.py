"""Changing the sample rate."""

import functools
import math
from typing import Any

import numpy as np

from feedline.audio.base import AudioOperator, Sides, scipy_module
from feedline.audio.modes import ResampleMethod
from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.enums import member

_KAISER_BETA = 14.769656459379492
_MOST_TAPS = 2**26


@functools.lru_cache(maxsize=32)
def _lowpass(down: int, up: int, crossings: int, rolloff: float, beta: float | None, dtype: np.dtype[Any]) -> Array:
    """A windowed sinc at `up` times the input's rate. Its middle lies on a multiple of `down`."""
    cutoff = min(down, up) * rolloff
    half = math.ceil(crossings * up / cutoff) * down
    if 2 * half > _MOST_TAPS:
        raise ValueError(f"rates in the ratio {down}:{up} need a filter of more than {_MOST_TAPS:,} taps; round them")
    times = np.arange(-half, half + 1) * (cutoff / (down * up))
    reach = np.clip(times / crossings, -1, 1)
    window = np.cos(reach * np.pi / 2) ** 2 if beta is None else np.i0(beta * np.sqrt(1 - reach**2)) / np.i0(beta)
    taps: Array = np.sinc(times) * window * (np.abs(reach) < 1) * (cutoff / down)
    return taps.astype(dtype)


def resample(
    waveform: Array, rate: int, new_rate: int, crossings: int = 6, rolloff: float = 0.99, beta: float | None = None
) -> Array:
    if rate == new_rate:
        return waveform
    common = math.gcd(rate, new_rate)
    down, up = rate // common, new_rate // common
    taps = _lowpass(down, up, crossings, rolloff, beta, waveform.dtype)
    delay, count = len(taps) // 2 // down, -(-waveform.shape[-1] * up // down)
    return np.ascontiguousarray(scipy_module("signal").upfirdn(taps, waveform, up, down)[..., delay : delay + count])


class Resample(AudioOperator):
    """Changes a waveform's sample rate from `orig_freq` to `new_freq`, with a windowed sinc filter.

    Args:
        lowpass_filter_width: the filter's zero crossings on each side. More are sharper and slower.
        rolloff: the cutoff, as a share of half the lower rate.
        beta: the shape of the Kaiser window, by default 14.77.
    """

    def __init__(
        self,
        orig_freq: float = 16000,
        new_freq: float = 16000,
        resample_method: ResampleMethod = ResampleMethod.SINC_INTERPOLATION,
        lowpass_filter_width: int = 6,
        rolloff: float = 0.99,
        beta: float | None = None,
    ) -> None:
        for name, rate in (("orig_freq", orig_freq), ("new_freq", new_freq)):
            if not checks.positive(name, rate).is_integer():
                raise ValueError(f"{name} must be a whole number, not {rate}; only the ratio counts, so scale both")
        self.orig_freq, self.new_freq = int(orig_freq), int(new_freq)
        self.crossings = checks.integer("lowpass_filter_width", lowpass_filter_width, 1)
        self.rolloff = checks.number("rolloff", checks.positive("rolloff", rolloff), 0, 1)
        shape = _KAISER_BETA if beta is None else checks.number("beta", beta, -700, 700)
        kaiser = member("resample_method", resample_method, ResampleMethod) is ResampleMethod.KAISER_WINDOW
        self.beta = shape if kaiser else None

    def apply(self, signal: Array) -> Array:
        return resample(signal, self.orig_freq, self.new_freq, self.crossings, self.rolloff, self.beta)

    def sides(self, *sides: int | None) -> Sides:
        return (sides[0] and -(-sides[0] * self.new_freq // self.orig_freq),)
