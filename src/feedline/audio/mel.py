"""Spectrograms on the mel scale, and their cepstra."""

import inspect
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from feedline.audio.base import AudioOperator, Sides, scipy_module
from feedline.audio.levels import AmplitudeToDB
from feedline.audio.modes import BorderType, MelType, NormMode, NormType, WindowType
from feedline.audio.spectrograms import Spectrogram
from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.enums import member

# Slaney's scale has 15 linear steps up to 1 kHz, and then 27 for each factor of 6.4.
_KNEE_HERTZ, _KNEE_MELS, _LOG_STEP = 1000.0, 15.0, math.log(6.4) / 27


def _to_mels(hertz: float, scale: MelType) -> float:
    if scale is MelType.HTK:
        return 2595 * math.log10(1 + hertz / 700)
    ratio = hertz / _KNEE_HERTZ
    return _KNEE_MELS * ratio if ratio < 1 else _KNEE_MELS + math.log(ratio) / _LOG_STEP


def _to_hertz(mels: Array, scale: MelType) -> Array:
    if scale is MelType.HTK:
        return 700 * (10 ** (mels / 2595) - 1)
    return _KNEE_HERTZ * np.where(mels < _KNEE_MELS, mels / _KNEE_MELS, np.exp((mels - _KNEE_MELS) * _LOG_STEP))


class MelScale(AudioOperator, builtin=True):
    """Turns a spectrogram (..., n_stft, time) into (..., n_mels, time), with triangular filters.

    Args:
        f_max: the upper end of the last filter, by default half the sample rate.
        n_stft: the frequencies of the input, which is `n_fft // 2 + 1`.
    """

    axes = 2
    time_axis = -1

    def __init__(
        self,
        n_mels: int = 128,
        sample_rate: int = 16000,
        f_min: float = 0.0,
        f_max: float | None = None,
        n_stft: int = 201,
        norm: NormType = NormType.NONE,
        mel_type: MelType = MelType.HTK,
    ) -> None:
        self.n_mels = self.bands = checks.integer("n_mels", n_mels, 1)
        self.n_stft = checks.integer("n_stft", n_stft, 1)
        nyquist = checks.integer("sample_rate", sample_rate, 1) // 2
        low, high = checks.number("f_min", f_min, 0), nyquist if f_max is None else checks.positive("f_max", f_max)
        if low >= high:
            raise ValueError(f"f_min must be below f_max, {high:g}, not {low:g}")
        scale = member("the mel scale", mel_type, MelType)
        corners = _to_hertz(np.linspace(_to_mels(low, scale), _to_mels(high, scale), n_mels + 2), scale)[:, None]
        left, peak, right = corners[:-2], corners[1:-1], corners[2:]
        hertz = np.linspace(0, nyquist, n_stft)
        weights = np.maximum(0, np.minimum((hertz - left) / (peak - left), (right - hertz) / (right - peak)))
        if member("norm", norm, NormType) is NormType.SLANEY:
            weights *= 2 / (right - left)
        # A sparse product does a fiftieth of the work, and unlike BLAS it rounds alike for any number of threads.
        self.bank = scipy_module("sparse").csr_array(weights.astype(np.float32))

    def apply(self, signal: Array) -> Array:
        if signal.shape[-2] != self.n_stft:
            raise ValueError(
                f"the spectrogram has {signal.shape[-2]} frequencies, but n_stft is {self.n_stft}; "
                "set it to n_fft // 2 + 1"
            )
        if signal.ndim == 2:
            return np.asarray(self.bank @ signal)
        planes = [self.bank @ plane for plane in signal.reshape(-1, *signal.shape[-2:])]
        return np.stack(planes).reshape(*signal.shape[:-2], self.n_mels, -1)

    def sides(self, *sides: int | None) -> Sides:
        return self.n_mels, sides[1]


class MelSpectrogram(AudioOperator, builtin=True):
    """Turns a waveform (..., time) into (..., n_mels, frames): `Spectrogram` and then `MelScale`.

    For librosa's filters, pass `norm=NormType.SLANEY` and `mel_scale=MelType.SLANEY`. `onesided` must be True.
    """

    time_axis = -1

    def __init__(
        self,
        sample_rate: int = 16000,
        n_fft: int = 400,
        win_length: int | None = None,
        hop_length: int | None = None,
        f_min: float = 0.0,
        f_max: float | None = None,
        pad: int = 0,
        n_mels: int = 128,
        window: WindowType = WindowType.HANN,
        power: float = 2.0,
        normalized: bool = False,
        center: bool = True,
        pad_mode: BorderType = BorderType.REFLECT,
        onesided: bool = True,
        norm: NormType = NormType.NONE,
        mel_scale: MelType = MelType.HTK,
    ) -> None:
        if not checks.boolean("onesided", onesided):
            raise ValueError("onesided must be True, since the mel filters cover only the positive frequencies")
        self.spectrogram = Spectrogram(
            n_fft, win_length, hop_length, pad, window, checks.positive("power", power), normalized, center, pad_mode
        )
        self.scale = MelScale(n_mels, sample_rate, f_min, f_max, self.spectrogram.framing.bins, norm, mel_scale)
        self.bands = self.scale.bands

    def apply(self, signal: Array) -> Array:
        return self.scale.apply(self.spectrogram.apply(signal))

    def sides(self, *sides: int | None) -> Sides:
        return self.scale.sides(*self.spectrogram.sides(*sides))


class MFCC(AudioOperator, builtin=True):
    """Turns a waveform (..., time) into mel-frequency cepstral coefficients (..., n_mfcc, frames).

    Args:
        dct_type: must be 2.
        log_mels: takes `log(mel + 1e-6)`, instead of decibels with a range of 80.
        melkwargs: arguments for `MelSpectrogram`.
    """

    time_axis = -1

    def __init__(
        self,
        sample_rate: int = 16000,
        n_mfcc: int = 40,
        dct_type: int = 2,
        norm: NormMode = NormMode.ORTHO,
        log_mels: bool = False,
        melkwargs: Mapping[str, Any] | None = None,
    ) -> None:
        checks.choice("dct_type", dct_type, [2])
        arguments = {} if melkwargs is None else checks.instance("melkwargs", melkwargs, dict)
        for name in arguments:
            checks.choice("a key of melkwargs", name, list(inspect.signature(MelSpectrogram.__init__).parameters)[2:])
        self.mels = MelSpectrogram(sample_rate, **arguments)
        self.n_mfcc = self.bands = checks.integer("n_mfcc", n_mfcc, 1, self.mels.scale.n_mels)
        self.norm = "ortho" if member("norm", norm, NormMode) is NormMode.ORTHO else None
        self.decibels = None if checks.boolean("log_mels", log_mels) else AmplitudeToDB()

    def apply(self, signal: Array) -> Array:
        mels = self.mels.apply(signal)
        levels = np.log(mels + 1e-6) if self.decibels is None else self.decibels.apply(mels)
        return np.ascontiguousarray(scipy_module("fft").dct(levels, axis=-2, norm=self.norm)[..., : self.n_mfcc, :])

    def sides(self, *sides: int | None) -> Sides:
        return self.n_mfcc, self.mels.sides(*sides)[1]
