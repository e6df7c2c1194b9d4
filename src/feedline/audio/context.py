"""Features that relate each frame to its neighbours."""

import numpy as np

from feedline.audio.base import AudioOperator
from feedline.audio.fourier import extend
from feedline.audio.modes import BorderType
from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.enums import member


class ComputeDeltas(AudioOperator, builtin=True):
    """Gives the slope of each feature over time, which is the last axis.

    Args:
        win_length: the number of frames around each that the slope is fitted to, at least 3. An even number counts as
            one less.
        pad_mode: the `BorderType` that says how the features are continued past their ends.
    """

    def __init__(self, win_length: int = 5, pad_mode: BorderType = BorderType.EDGE) -> None:
        self.reach = (checks.integer("win_length", win_length, 3) - 1) // 2
        self.border = member("pad_mode", pad_mode, BorderType)

    def apply(self, signal: Array) -> Array:
        padded, steps = extend(signal, self.reach, self.reach, self.border), range(-self.reach, self.reach + 1)
        slopes = np.zeros_like(signal)
        for start, step in enumerate(steps):
            slopes += step * padded[..., start : start + signal.shape[-1]]
        return slopes / sum(step**2 for step in steps)


class SlidingWindowCmn(AudioOperator, builtin=True):
    """Subtracts a running mean from features of shape (..., time, feature), as Kaldi's apply-cmvn-sliding does.

    Args:
        cmn_window: the number of frames that each mean covers.
        min_cmn_window: without `center`, the first frames look ahead so as to cover this many.
        center: True centres the window on each frame. False takes the frames up to it.
        norm_vars: True also divides by the running standard deviation.
    """

    axes = 2

    def __init__(
        self, cmn_window: int = 600, min_cmn_window: int = 100, center: bool = False, norm_vars: bool = False
    ) -> None:
        self.window = checks.integer("cmn_window", cmn_window, 1)
        self.least = checks.integer("min_cmn_window", min_cmn_window, 0)
        self.center = checks.boolean("center", center)
        self.norm_vars = checks.boolean("norm_vars", norm_vars)

    def apply(self, signal: Array) -> Array:
        frames = signal.shape[-2]
        times = np.arange(frames)
        starts = np.maximum(0, times - (self.window // 2 if self.center else self.window))
        ends = starts + self.window if self.center else np.maximum(times + 1, self.least)
        starts, ends = np.maximum(0, starts - np.maximum(0, ends - frames)), np.minimum(ends, frames)

        def running_mean(values: Array) -> Array:
            sums = np.insert(np.cumsum(values, axis=-2), 0, 0, axis=-2)
            means: Array = (sums[..., ends, :] - sums[..., starts, :]) / (ends - starts)[:, None]
            return means

        values = signal.astype(np.float64)
        means = running_mean(values)
        result = values - means
        if self.norm_vars:
            result /= np.sqrt(np.maximum(running_mean(values**2) - means**2, 1e-10))
        return result.astype(signal.dtype)
