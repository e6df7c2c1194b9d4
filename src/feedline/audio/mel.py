"""Spectrograms in bands, mostly on the mel scale, and their cepstra."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from feedline.audio.arguments import SOUND
from feedline.audio.base import AudioOperator, Sides, scipy_module
from feedline.audio.filter_banks import apply_bank, linear_fbanks, mel_filters
from feedline.audio.levels import AmplitudeToDB
from feedline.audio.modes import BorderType, MelType, NormMode, NormType, WindowType
from feedline.audio.spectrograms import Spectrogram
from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.docstrings import shared_args
from feedline.core.enums import member


@shared_args(SOUND)
class MelScale(AudioOperator, builtin=True):
    """Turns a spectrogram (..., n_stft, time) into (..., n_mels, time), with triangular filters.

    Args:
        n_mels, sample_rate, f_min, f_max: shared; see help().
        n_stft: the number of frequencies in the input, which is `n_fft // 2 + 1`.
        norm: shared; see help().
        mel_type: the `MelType` that chooses the formula of the mel scale.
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
        weights = mel_filters(n_stft, f_min, f_max, n_mels, sample_rate, norm, mel_type)
        # A sparse product does a fiftieth of the work, and unlike BLAS it rounds alike for any number of threads.
        self.bank = scipy_module("sparse").csr_array(weights.astype(np.float32))

    def apply(self, signal: Array) -> Array:
        if signal.shape[-2] != self.n_stft:
            raise ValueError(
                f"the spectrogram has {signal.shape[-2]} frequencies, but n_stft is {self.n_stft}; "
                "set it to n_fft // 2 + 1"
            )
        return apply_bank(self.bank, signal)

    def sides(self, *sides: int | None) -> Sides:
        return self.n_mels, sides[1]


@shared_args(SOUND)
class MelSpectrogram(AudioOperator, builtin=True):
    """Turns a waveform (..., time) into (..., n_mels, frames): `Spectrogram` and then `MelScale`.

    For librosa's filters, pass `norm=NormType.SLANEY` and `mel_scale=MelType.SLANEY`.

    Args:
        sample_rate, n_fft, win_length, hop_length, f_min, f_max, pad, n_mels, window: shared; see help().
        power: the exponent of the magnitudes, above 0. 1 gives magnitudes, and 2 gives powers.
        normalized, center, pad_mode: shared; see help().
        onesided: must be True, since the mel filters cover only the positive frequencies.
        norm: shared; see help().
        mel_scale: the `MelType` that chooses the formula of the mel scale.

    Example:
        >>> import numpy as np
        >>> import feedline as fl
        >>> second = np.zeros(16000, np.float32)
        >>> fl.audio.MelSpectrogram(16000, n_fft=400, hop_length=160, n_mels=80)(second).shape
        (80, 101)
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


def _cepstra(bands: Array, count: int, norm: str | None, decibels: AmplitudeToDB | None) -> Array:
    levels = np.log(bands + 1e-6) if decibels is None else decibels.apply(bands)
    return np.ascontiguousarray(scipy_module("fft").dct(levels, axis=-2, norm=norm)[..., :count, :])


@shared_args(SOUND)
class MFCC(AudioOperator, builtin=True):
    """Turns a waveform (..., time) into mel-frequency cepstral coefficients (..., n_mfcc, frames).

    Args:
        sample_rate: shared; see help().
        n_mfcc: the number of coefficients to keep, at most the number of mel bands.
        dct_type: the type of the cosine transform. Only type 2 is supported.
        norm: a `NormMode`, which says whether the cosine transform is orthonormal.
        log_mels: True takes `log(mel + 1e-6)`. False takes decibels, with a range of 80.
        melkwargs: further arguments for `MelSpectrogram`, such as `{"n_mels": 40}`.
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
        return _cepstra(self.mels.apply(signal), self.n_mfcc, self.norm, self.decibels)

    def sides(self, *sides: int | None) -> Sides:
        return self.n_mfcc, self.mels.sides(*sides)[1]


class LFCC(AudioOperator, builtin=True):
    """Turns a waveform (..., time) into linear-frequency cepstral coefficients (..., n_lfcc, frames).

    Args:
        sample_rate: the waveform's samples per second.
        n_filter: the number of evenly spaced triangular filters.
        n_lfcc: the coefficients to keep, at most `n_filter`.
        f_min: the lower end of the first filter, in Hz.
        f_max: the upper end of the last filter, by default half the sample rate.
        dct_type: the kind of cosine transform, which must be 2.
        norm: whether the cosine transform is orthonormal.
        log_lf: takes `log(band + 1e-6)`, instead of decibels with a range of 80.
        speckwargs: a dict of arguments for `Spectrogram`.
    """

    time_axis = -1

    def __init__(
        self,
        sample_rate: int = 16000,
        n_filter: int = 128,
        n_lfcc: int = 40,
        f_min: float = 0.0,
        f_max: float | None = None,
        dct_type: int = 2,
        norm: NormMode = NormMode.ORTHO,
        log_lf: bool = False,
        speckwargs: Mapping[str, Any] | None = None,
    ) -> None:
        checks.choice("dct_type", dct_type, [2])
        arguments = {} if speckwargs is None else checks.instance("speckwargs", speckwargs, dict)
        for name in arguments:
            checks.choice("a key of speckwargs", name, list(inspect.signature(Spectrogram.__init__).parameters)[1:])
        self.spectrogram = Spectrogram(**arguments)
        if not (self.spectrogram.power and self.spectrogram.framing.onesided):
            raise ValueError("speckwargs must leave onesided=True and a power above 0, which the filters need")
        weights = linear_fbanks(self.spectrogram.framing.bins, f_min, f_max, n_filter, sample_rate)
        self.bank = scipy_module("sparse").csr_array(weights.T)
        self.n_lfcc = self.bands = checks.integer("n_lfcc", n_lfcc, 1, n_filter)
        self.norm = "ortho" if member("norm", norm, NormMode) is NormMode.ORTHO else None
        self.decibels = None if checks.boolean("log_lf", log_lf) else AmplitudeToDB()

    def apply(self, signal: Array) -> Array:
        return _cepstra(apply_bank(self.bank, self.spectrogram.apply(signal)), self.n_lfcc, self.norm, self.decibels)

    def sides(self, *sides: int | None) -> Sides:
        return self.n_lfcc, self.spectrogram.sides(*sides)[1]
