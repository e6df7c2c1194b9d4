"""The short-time Fourier transform and its inverse. Spectra here are complex, of shape (..., time, frequency)."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.audio.base import scipy_module
from feedline.audio.modes import BorderType, WindowType
from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.enums import member

_WINDOWS: dict[WindowType, Any] = {
    WindowType.BARTLETT: np.bartlett,
    WindowType.BLACKMAN: np.blackman,
    WindowType.HAMMING: np.hamming,
    WindowType.HANN: np.hanning,
    WindowType.KAISER: functools.partial(np.kaiser, beta=12.0),
}


def extend(signal: Array, before: int, after: int, border: BorderType = BorderType.CONSTANT) -> Array:
    """Pads the last axis."""
    if not (before or after):
        return signal
    if border is BorderType.REFLECT and max(before, after) < signal.shape[-1]:
        # The usual case, for which np.pad's own overhead exceeds the copy.
        return np.concatenate([signal[..., before:0:-1], signal, signal[..., -2 : -2 - after : -1]], axis=-1)
    mode: Any = border.value
    padded: Array = np.pad(signal, [(0, 0)] * (signal.ndim - 1) + [(before, after)], mode)
    return padded


def fit_length(signal: Array, length: int) -> Array:
    return extend(signal[..., :length], 0, max(0, length - signal.shape[-1]))


def from_pairs(pairs: Array) -> Array:
    """The spectra of a spectrogram of shape (..., frequency, time, 2)."""
    spectra: Array = pairs[..., 0] + 1j * pairs[..., 1]
    return spectra.swapaxes(-1, -2)


def to_pairs(spectra: Array) -> Array:
    spectra = spectra.swapaxes(-1, -2)
    return np.stack([spectra.real, spectra.imag], axis=-1)


@functools.lru_cache(maxsize=64)
def _window(kind: WindowType, width: int, size: int, dtype: np.dtype[Any]) -> Array:
    values = _WINDOWS[kind](width + 1)[:-1] if width > 1 else np.ones(1)
    return extend(values, (size - width) // 2, (size - width + 1) // 2).astype(dtype)


def _overlap_add(frames: Array, hop: int) -> Array:
    *lead, count, size = frames.shape
    strips = -(-size // hop)
    total = np.zeros((*lead, count + strips - 1, hop), frames.dtype)
    for strip in range(strips):
        part = frames[..., strip * hop : (strip + 1) * hop]
        total[..., strip : strip + count, : part.shape[-1]] += part
    return total.reshape(*lead, -1)[..., : size + hop * (count - 1)]


@dataclass(frozen=True)
class Framing:
    """Frames of `size` samples, one every `hop`, with a window of `width` in their middle."""

    size: int
    width: int
    hop: int
    kind: WindowType
    center: bool = True
    border: BorderType = BorderType.REFLECT
    onesided: bool = True

    @classmethod
    def checked(
        cls,
        n_fft: Any,
        win_length: Any,
        hop_length: Any,
        window: Any,
        center: Any = True,
        pad_mode: Any = BorderType.REFLECT,
        onesided: Any = True,
        hops_per_window: int = 2,
    ) -> "Framing":
        size = checks.integer("n_fft", n_fft, 1)
        width = checks.optional_integer("win_length", win_length, 1, size) or size
        return cls(
            size,
            width,
            checks.optional_integer("hop_length", hop_length, 1) or max(1, width // hops_per_window),
            member("window", window, WindowType),
            checks.boolean("center", center),
            member("pad_mode", pad_mode, BorderType),
            checks.boolean("onesided", onesided),
        )

    @property
    def bins(self) -> int:
        return self.size // 2 + 1 if self.onesided else self.size

    @property
    def margin(self) -> int:
        return self.size // 2 if self.center else 0

    @functools.cached_property
    def gain(self) -> float:
        """What `normalized=True` divides by."""
        return float(np.sqrt(np.sum(self.window(np.dtype(np.float64)) ** 2)))

    def window(self, dtype: np.dtype[Any]) -> Array:
        return _window(self.kind, self.width, self.size, dtype)

    def frame_count(self, samples: int) -> int:
        return (samples + 2 * self.margin - self.size) // self.hop + 1

    def sample_count(self, frames: int) -> int:
        return self.size + self.hop * (frames - 1) - 2 * self.margin

    def padded(self, signal: Array) -> Array:
        if self.frame_count(signal.shape[-1]) < 1:
            raise ValueError(
                f"the waveform's last axis has {signal.shape[-1]} samples, fewer than n_fft, {self.size}; "
                "pass center=True or a larger pad"
            )
        return extend(signal, self.margin, self.margin, self.border)

    def analyse(self, signal: Array) -> Array:
        padded = np.ascontiguousarray(self.padded(signal))
        shape = (*signal.shape[:-1], self.frame_count(signal.shape[-1]), self.size)
        strides = (*padded.strides[:-1], self.hop * padded.itemsize, padded.itemsize)
        frames: Array = np.ndarray(shape, padded.dtype, padded, 0, strides)
        fft = scipy_module("fft")
        spectra: Array = (fft.rfft if self.onesided else fft.fft)(frames * self.window(signal.dtype))
        return spectra

    def synthesise(self, spectra: Array, length: int | None = None) -> Array:
        if spectra.shape[-1] != self.bins:
            raise ValueError(
                f"the spectrogram has {spectra.shape[-1]} frequencies, but n_fft={self.size} gives {self.bins}; "
                "pass the n_fft that made it"
            )
        frames = scipy_module("fft").irfft(spectra[..., : self.size // 2 + 1], self.size)
        window = self.window(frames.dtype)
        weights = _overlap_add(np.broadcast_to(window**2, frames.shape[-2:]), self.hop)
        signal = _overlap_add(frames * window, self.hop) / np.where(weights > 1e-11, weights, 1)
        return fit_length(signal[..., self.margin :], length or self.sample_count(frames.shape[-2]))
