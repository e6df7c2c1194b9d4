"""Operators for waveforms, of shape (..., time), and spectrograms, of shape (..., frequency, time).

They give float32, or float64 if that is what they get.
"""

from feedline.audio.context import ComputeDeltas, SlidingWindowCmn
from feedline.audio.decode import Decode
from feedline.audio.filters import (
    AllpassBiquad,
    BandpassBiquad,
    BandrejectBiquad,
    Biquad,
    EqualizerBiquad,
    Filtfilt,
    HighpassBiquad,
    LFilter,
    LowpassBiquad,
)
from feedline.audio.levels import AmplitudeToDB, DBToAmplitude, Fade, Gain, MuLawDecoding, MuLawEncoding, Vol
from feedline.audio.masking import FrequencyMasking, TimeMasking
from feedline.audio.mel import MFCC, MelScale, MelSpectrogram
from feedline.audio.modes import (
    BorderType,
    FadeShape,
    GainType,
    MelType,
    NormMode,
    NormType,
    ResampleMethod,
    ScaleType,
    WindowType,
)
from feedline.audio.resampling import Resample
from feedline.audio.spectrograms import GriffinLim, InverseSpectrogram, Spectrogram
from feedline.audio.vocoder import PitchShift, TimeStretch
from feedline.audio.whisper import WhisperFeatures

__all__ = [
    "MFCC",
    "AllpassBiquad",
    "AmplitudeToDB",
    "BandpassBiquad",
    "BandrejectBiquad",
    "Biquad",
    "BorderType",
    "ComputeDeltas",
    "DBToAmplitude",
    "Decode",
    "EqualizerBiquad",
    "Fade",
    "FadeShape",
    "Filtfilt",
    "FrequencyMasking",
    "Gain",
    "GainType",
    "GriffinLim",
    "HighpassBiquad",
    "InverseSpectrogram",
    "LFilter",
    "LowpassBiquad",
    "MelScale",
    "MelSpectrogram",
    "MelType",
    "MuLawDecoding",
    "MuLawEncoding",
    "NormMode",
    "NormType",
    "PitchShift",
    "Resample",
    "ResampleMethod",
    "ScaleType",
    "SlidingWindowCmn",
    "Spectrogram",
    "TimeMasking",
    "TimeStretch",
    "Vol",
    "WhisperFeatures",
    "WindowType",
]
