"""The input of Whisper models."""

import numpy as np

from feedline.audio.base import AudioOperator, Sides
from feedline.audio.fourier import fit_length
from feedline.audio.mel import MelSpectrogram
from feedline.audio.modes import MelType, NormType
from feedline.core.columns import Array

_RATE, _N_FFT, _HOP, _FRAMES = 16000, 400, 160, 3000
_FLOOR = 1e-10
_DECADES = 8


class WhisperFeatures(AudioOperator, builtin=True):
    """Turns a 16 kHz waveform (..., time) into the log-mel features (..., n_mels, 3000) that Whisper takes.

    They equal those of transformers' `WhisperFeatureExtractor` within 1e-4. Like it, this pads a sound with silence
    to 30 seconds, and cuts a longer one. `Decode(16000, mono=True)` gives the right input.

    Args:
        n_mels: the number of mel bands that the model takes: 80, or 128 for `large-v3` and `turbo`.
    """

    time_axis = -1
    _rate_needed = _RATE

    def __init__(self, n_mels: int = 80) -> None:
        self.mels = MelSpectrogram(
            _RATE, _N_FFT, hop_length=_HOP, n_mels=n_mels, norm=NormType.SLANEY, mel_scale=MelType.SLANEY
        )
        self.bands = self.mels.bands

    def apply(self, signal: Array) -> Array:
        # The frames that see only padding are at the floor, and need no transform.
        heard = self.mels.apply(fit_length(signal, min(signal.shape[-1] + _N_FFT, _FRAMES * _HOP)))[..., :_FRAMES]
        levels = np.full((*heard.shape[:-1], _FRAMES), np.log10(_FLOOR), heard.dtype)
        levels[..., : heard.shape[-1]] = np.log10(np.maximum(heard, _FLOOR))
        features: Array = (np.maximum(levels, levels.max(axis=(-2, -1), keepdims=True) - _DECADES) + 4) / 4
        return features

    def sides(self, *sides: int | None) -> Sides:
        return self.bands, _FRAMES
