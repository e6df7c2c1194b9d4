"""Operators for waveforms, of shape (..., time), and spectrograms, of shape (..., frequency, time).

They give float32, or float64 if that is what they get.
"""

import importlib
from types import ModuleType

from feedline.audio.context import ComputeDeltas, SlidingWindowCmn
from feedline.audio.decode import Decode
from feedline.audio.filter_banks import create_dct, linear_fbanks, melscale_fbanks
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
from feedline.audio.inverse_mel import InverseMelScale
from feedline.audio.levels import AmplitudeToDB, DBToAmplitude, Fade, Gain, MuLawDecoding, MuLawEncoding, Vol
from feedline.audio.masking import FrequencyMasking, MaskAlongAxis, MaskAlongAxisIID, TimeMasking
from feedline.audio.mel import LFCC, MFCC, MelScale, MelSpectrogram
from feedline.audio.modes import (
    BorderType,
    DensityFunction,
    FadeShape,
    GainType,
    Interpolation,
    MelType,
    Modulation,
    NormMode,
    NormType,
    ResampleMethod,
    ScaleType,
    WindowType,
)
from feedline.audio.pitch import DetectPitchFrequency, SpectralCentroid
from feedline.audio.polar import Angle, ComplexNorm, Magphase
from feedline.audio.resampling import Resample
from feedline.audio.shaping import Contrast, DCShift, Dither, Overdrive
from feedline.audio.spectrograms import GriffinLim, InverseSpectrogram, Spectrogram
from feedline.audio.sweeps import Flanger, Phaser
from feedline.audio.tone import BandBiquad, BassBiquad, DeemphBiquad, RiaaBiquad, TrebleBiquad
from feedline.audio.vocoder import PhaseVocoder, PitchShift, TimeStretch
from feedline.audio.voice import Vad
from feedline.audio.whisper import WhisperFeatures
from feedline.core import left_out

__all__ = [
    "LFCC",
    "MFCC",
    "AllpassBiquad",
    "AmplitudeToDB",
    "Angle",
    "BandBiquad",
    "BandpassBiquad",
    "BandrejectBiquad",
    "BassBiquad",
    "Biquad",
    "BorderType",
    "ComplexNorm",
    "ComputeDeltas",
    "Contrast",
    "DBToAmplitude",
    "DCShift",
    "Decode",
    "DeemphBiquad",
    "DensityFunction",
    "DetectPitchFrequency",
    "Dither",
    "EqualizerBiquad",
    "Fade",
    "FadeShape",
    "Filtfilt",
    "Flanger",
    "FrequencyMasking",
    "Gain",
    "GainType",
    "GriffinLim",
    "HighpassBiquad",
    "Interpolation",
    "InverseMelScale",
    "InverseSpectrogram",
    "LFilter",
    "LowpassBiquad",
    "Magphase",
    "MaskAlongAxis",
    "MaskAlongAxisIID",
    "MelScale",
    "MelSpectrogram",
    "MelType",
    "Modulation",
    "MuLawDecoding",
    "MuLawEncoding",
    "NormMode",
    "NormType",
    "Overdrive",
    "PhaseVocoder",
    "Phaser",
    "PitchShift",
    "Resample",
    "ResampleMethod",
    "RiaaBiquad",
    "ScaleType",
    "SlidingWindowCmn",
    "SpectralCentroid",
    "Spectrogram",
    "TimeMasking",
    "TimeStretch",
    "TrebleBiquad",
    "Vad",
    "Vol",
    "WhisperFeatures",
    "WindowType",
    "create_dct",
    "linear_fbanks",
    "melscale_fbanks",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("transforms", "utils"):
        return importlib.import_module(f"{__name__}.{name}")
    raise left_out.missing(__name__, name)
