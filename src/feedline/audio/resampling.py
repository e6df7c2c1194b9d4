"""Changing the sample rate."""

import functools
import math
from typing import Any

import numpy as np

from feedline.audio.base import AudioOperator, Sides
from feedline.audio.modes import ResampleMethod
from feedline.core import checks, native
from feedline.core.columns import Array
from feedline.core.enums import member

_KAISER_BETA = 14.769656459379492
_MOST_TAPS = 2**26
_LANES = 8
_BLOCK_VALUES = 2**18


@functools.lru_cache(maxsize=32)
def _filter_bank(
    down: int, up: int, crossings: int, rolloff: float, beta: float | None, dtype: np.dtype[Any]
) -> tuple[Array, int]:
    """A windowed sinc for each place that an output may have between two inputs, and how many inputs precede it."""
    cutoff = min(down, up) * rolloff / down
    before = math.floor(crossings / cutoff)
    taps = -(-(2 * before + 2) // _LANES) * _LANES
    if up * taps > _MOST_TAPS:
        raise ValueError(f"rates in the ratio {down}:{up} need filters of more than {_MOST_TAPS:,} taps; round them")
    times = (np.arange(taps) - before - np.arange(up)[:, None] / up) * cutoff
    reach = np.clip(times / crossings, -1, 1)
    window = np.cos(reach * np.pi / 2) ** 2 if beta is None else np.i0(beta * np.sqrt(1 - reach**2)) / np.i0(beta)
    return (np.sinc(times) * window * (np.abs(reach) < 1) * cutoff).astype(dtype), before


def _polyphase(signals: Array, bank: Array, down: int, target: Array) -> None:
    """The twin of native/audio/polyphase.cpp, with its order of additions."""
    (up, taps), count = bank.shape, target.shape[1]
    windows = np.lib.stride_tricks.sliding_window_view(signals, taps, axis=1)
    block = max(1, _BLOCK_VALUES // taps // len(signals))
    for begin in range(0, count, block):
        starts, phases = np.divmod(np.arange(begin, min(begin + block, count)) * down, up)
        products = windows[:, starts] * bank[phases]
        sums: Any = sum(products[..., tap : tap + _LANES] for tap in range(0, taps, _LANES))
        for half in (4, 2, 1):
            sums = sums[..., :half] + sums[..., half:]
        target[:, begin : begin + block] = sums[..., 0]


def resample(
    waveform: Array, rate: int, new_rate: int, crossings: int = 6, rolloff: float = 0.99, beta: float | None = None
) -> Array:
    if rate == new_rate:
        return waveform
    common = math.gcd(rate, new_rate)
    down, up = rate // common, new_rate // common
    bank, before = _filter_bank(down, up, crossings, rolloff, beta, waveform.dtype)
    *lead, samples = waveform.shape
    signals = np.zeros((math.prod(lead), samples + bank.shape[1]), waveform.dtype)
    signals[:, before : before + samples] = waveform.reshape(-1, samples)
    target = np.empty((len(signals), -(-samples * up // down)), waveform.dtype)
    kernel = native.kernels.polyphase if native.ACTIVE and waveform.dtype == np.float32 else _polyphase
    kernel(signals, bank, down, target)
    return target.reshape(*lead, -1)


class Resample(AudioOperator, builtin=True):
    """Changes a waveform's sample rate, with a windowed sinc filter.

    Args:
        orig_freq: the rate of the input in Hz, a whole number.
        new_freq: the rate of the result in Hz, a whole number.
        resample_method: the `ResampleMethod` that chooses the filter's window.
        lowpass_filter_width: the filter's zero crossings on each side. More are sharper and slower.
        rolloff: the cutoff, as a share of half the lower rate.
        beta: the shape of the Kaiser window, by default 14.77. The other method ignores it.

    Example:
        >>> import numpy as np
        >>> import feedline as fl
        >>> fl.audio.Resample(48000, 16000)(np.zeros(4800, np.float32)).shape
        (1600,)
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

    def _rate_after(self, rate: int | None) -> int | None:
        return None  # Only the ratio counts, and it may be meant to change the speed.

    def apply(self, signal: Array) -> Array:
        return resample(signal, self.orig_freq, self.new_freq, self.crossings, self.rolloff, self.beta)

    def sides(self, *sides: int | None) -> Sides:
        return (sides[0] and -(-sides[0] * self.new_freq // self.orig_freq),)
