"""The matrices that turn frequencies into bands, and bands into cepstra."""

import math
from typing import Any

import numpy as np

from feedline.audio.base import scipy_module
from feedline.audio.modes import MelType, NormMode, NormType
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


def _span(f_min: float, f_max: float | None, sample_rate: int) -> tuple[float, float]:
    nyquist = checks.integer("sample_rate", sample_rate, 1) // 2
    low, high = checks.number("f_min", f_min, 0), nyquist if f_max is None else checks.positive("f_max", f_max)
    if low >= high:
        raise ValueError(f"f_min must be below f_max, {high:g}, not {low:g}")
    return low, high


def _triangles(corners: Array, frequencies: int, sample_rate: int) -> Array:
    """A row for each three neighbouring corners."""
    left, peak, right = corners[:-2, None], corners[1:-1, None], corners[2:, None]
    hertz = np.linspace(0, sample_rate // 2, frequencies)
    return np.asarray(np.maximum(0, np.minimum((hertz - left) / (peak - left), (right - hertz) / (right - peak))))


def mel_filters(
    frequencies: int, f_min: float, f_max: float | None, n_mels: int, sample_rate: int, norm: NormType, kind: MelType
) -> Array:
    """Of shape (n_mels, frequencies), in float64."""
    scale = member("the mel scale", kind, MelType)
    low, high = (_to_mels(hertz, scale) for hertz in _span(f_min, f_max, sample_rate))
    corners = _to_hertz(np.linspace(low, high, checks.integer("n_mels", n_mels, 1) + 2), scale)
    weights = _triangles(corners, frequencies, sample_rate)
    if member("norm", norm, NormType) is NormType.SLANEY:
        weights *= 2 / (corners[2:, None] - corners[:-2, None])
    return weights


def apply_bank(bank: Any, spectrogram: Array) -> Array:
    """Multiplies each (frequency, time) plane by a sparse matrix."""
    if spectrogram.ndim == 2:
        return np.asarray(bank @ spectrogram)
    planes = [bank @ plane for plane in spectrogram.reshape(-1, *spectrogram.shape[-2:])]
    return np.stack(planes).reshape(*spectrogram.shape[:-2], bank.shape[0], -1)


def melscale_fbanks(
    n_freqs: int,
    f_min: float,
    f_max: float,
    n_mels: int,
    sample_rate: int,
    norm: NormType = NormType.NONE,
    mel_type: MelType = MelType.HTK,
) -> Array:
    """Makes the triangular filters of `MelScale`.

    Args:
        n_freqs: the frequencies of the spectrogram, which is `n_fft // 2 + 1`.
        f_min: the lower end of the first filter, in Hz.
        f_max: the upper end of the last filter, in Hz.
        n_mels: the number of filters.
        sample_rate: the waveform's samples per second.
        norm: whether each filter has the same area, or peaks at 1.
        mel_type: the formula of the mel scale.

    Returns:
        A float32 matrix of shape (n_freqs, n_mels).
    """
    weights = mel_filters(checks.integer("n_freqs", n_freqs, 1), f_min, f_max, n_mels, sample_rate, norm, mel_type)
    return np.ascontiguousarray(weights.T, np.float32)


def linear_fbanks(n_freqs: int, f_min: float, f_max: float | None, n_filter: int, sample_rate: int) -> Array:
    """Makes the evenly spaced triangular filters of `LFCC`.

    Args:
        n_freqs: the frequencies of the spectrogram, which is `n_fft // 2 + 1`.
        f_min: the lower end of the first filter, in Hz.
        f_max: the upper end of the last filter, in Hz. None is half the sample rate.
        n_filter: the number of filters.
        sample_rate: the waveform's samples per second.

    Returns:
        A float32 matrix of shape (n_freqs, n_filter).
    """
    corners = np.linspace(*_span(f_min, f_max, sample_rate), checks.integer("n_filter", n_filter, 1) + 2)
    return np.ascontiguousarray(_triangles(corners, checks.integer("n_freqs", n_freqs, 1), sample_rate).T, np.float32)


def create_dct(n_mfcc: int, n_mels: int, norm: NormMode = NormMode.NONE) -> Array:
    """Makes the matrix of the cosine transform (DCT-II) in `MFCC`.

    Args:
        n_mfcc: the coefficients to keep, at most `n_mels`.
        n_mels: the bands of the input.
        norm: whether the transform is orthonormal.

    Returns:
        A float32 matrix of shape (n_mels, n_mfcc).
    """
    kept = checks.integer("n_mfcc", n_mfcc, 1, checks.integer("n_mels", n_mels, 1))
    scaling = "ortho" if member("norm", norm, NormMode) is NormMode.ORTHO else None
    return np.ascontiguousarray(scipy_module("fft").dct(np.eye(n_mels), norm=scaling)[:, :kept], np.float32)
