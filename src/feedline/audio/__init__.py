"""Operators for waveforms and spectrograms."""

from feedline.audio.decode import Decode
from feedline.audio.resampling import Resample

__all__ = ["Decode", "Resample"]
