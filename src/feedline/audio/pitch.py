"""One frequency for each frame: its pitch, or the centre of its spectrum."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from feedline.audio.base import AudioOperator, Sides
from feedline.audio.fourier import extend, fit_length
from feedline.audio.modes import BorderType, WindowType
from feedline.audio.spectrograms import Spectrogram
from feedline.core import checks
from feedline.core.columns import Array


class SpectralCentroid(AudioOperator, builtin=True):
    """Gives each frame's mean frequency in Hz, weighted by magnitude: (..., time) becomes (..., 1, frames).

    A silent frame gives 0.

    Args:
        sample_rate: the waveform's samples per second.
        n_fft: the samples in a frame.
        win_length: the window's width, by default `n_fft`.
        hop_length: the step from frame to frame, by default half a window.
        pad: zeros added at both ends first.
        window: the window on each frame.
    """

    time_axis = -1
    sound = False

    def __init__(
        self,
        sample_rate: int,
        n_fft: int = 400,
        win_length: int | None = None,
        hop_length: int | None = None,
        pad: int = 0,
        window: WindowType = WindowType.HANN,
    ) -> None:
        self.spectrogram = Spectrogram(n_fft, win_length, hop_length, pad, window, 1.0)
        self.hertz = np.linspace(0, checks.integer("sample_rate", sample_rate, 1) // 2, n_fft // 2 + 1)[:, None]

    def apply(self, signal: Array) -> Array:
        magnitudes = self.spectrogram.apply(signal)
        total = magnitudes.sum(axis=-2, keepdims=True)
        centres: Array = (magnitudes * self.hertz).sum(axis=-2, keepdims=True) / np.where(total, total, 1)
        return centres.astype(signal.dtype)

    def sides(self, *sides: int | None) -> Sides:
        return 1, self.spectrogram.sides(*sides)[1]


class DetectPitchFrequency(AudioOperator, builtin=True):
    """Estimates the pitch in Hz, from the delay at which each frame is most like the waveform that follows it.

    Args:
        sample_rate: the waveform's samples per second.
        frame_time: the length of a frame, in seconds.
        win_length: each result is the median of this many frames, so the last `win_length // 2` frames have none.
        freq_low: the lowest pitch that it looks for.
        freq_high: the highest pitch that it looks for.
    """

    time_axis = -1
    sound = False

    def __init__(
        self,
        sample_rate: int,
        frame_time: float = 0.01,
        win_length: int = 30,
        freq_low: float = 85,
        freq_high: float = 3400,
    ) -> None:
        self.rate = checks.integer("sample_rate", sample_rate, 1)
        self.frame = max(1, math.ceil(round(self.rate * checks.positive("frame_time", frame_time), 6)))
        self.smoothing = checks.integer("win_length", win_length, 1)
        self.longest = math.ceil(self.rate / checks.positive("freq_low", freq_low))
        self.shortest = math.ceil(self.rate / checks.positive("freq_high", freq_high)) + 1
        if self.shortest > self.longest:
            raise ValueError(f"freq_low must be well below freq_high, {freq_high}, not {freq_low}")

    def apply(self, signal: Array) -> Array:
        frames = -(-signal.shape[-1] // self.frame)
        if frames <= self.smoothing // 2:
            raise ValueError(f"the waveform has {frames} frames, too few for win_length={self.smoothing}; lower that")
        padded = fit_length(signal.astype(np.float64), frames * self.frame + self.longest)
        reaches = sliding_window_view(padded, self.frame + self.longest, -1)[..., :: self.frame, :]
        own, later = reaches[..., : self.frame], sliding_window_view(reaches[..., self.shortest :], self.frame, -1)
        energies = np.einsum("...lt,...lt->...l", later, later)
        likeness = np.einsum("...lt,...t->...l", later, own) / np.where(energies, energies, 1)
        # A multiple of the period fits as well as the period, so a short delay wins when it is nearly as good.
        short = likeness[..., : max(1, self.longest // 2 - self.shortest + 1)]
        delays = np.where(short.max(-1) > 0.99 * likeness.max(-1), short.argmax(-1), likeness.argmax(-1))
        middle = (self.smoothing - 1) // 2
        around = sliding_window_view(extend(delays, middle, 0, BorderType.EDGE), self.smoothing, -1)
        return np.asarray(self.rate / (np.sort(around)[..., middle] + self.shortest), signal.dtype)

    def sides(self, *sides: int | None) -> Sides:
        return (sides[0] and max(0, -(-sides[0] // self.frame) - self.smoothing // 2),)
