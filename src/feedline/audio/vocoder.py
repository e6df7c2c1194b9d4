"""Changing tempo without pitch, and pitch without tempo."""

import math

import numpy as np

from feedline.audio.arguments import SOUND
from feedline.audio.base import AudioOperator, Sides
from feedline.audio.fourier import Framing, fit_length, from_pairs, to_pairs
from feedline.audio.modes import WindowType
from feedline.audio.resampling import resample
from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.docstrings import shared_args


def _advances(hop: int, bins: int) -> Array:
    """How far the phase of each frequency turns from frame to frame."""
    return np.linspace(0, np.pi * hop, bins)


def _stretch(spectra: Array, rate: float, expected: Array) -> Array:
    """A phase vocoder. The phases add up to thousands of turns, so they are kept in float64."""
    if rate == 1:
        return spectra
    frames = spectra.shape[-2]
    times = np.arange(math.ceil(frames / rate)) * rate
    whole, share = np.minimum(times.astype(np.intp), frames - 1), (times % 1)[:, None]
    padded = np.concatenate([spectra, np.zeros_like(spectra[..., :1, :])], axis=-2, dtype=np.complex128)
    magnitudes, angles = np.abs(padded), np.angle(padded)
    drift = np.diff(angles, axis=-2)[..., whole[:-1], :] - expected
    advances = drift - 2 * np.pi * np.round(drift / (2 * np.pi)) + expected
    phases = np.cumsum(np.concatenate([angles[..., :1, :], advances], axis=-2), axis=-2)
    levels = (1 - share) * magnitudes[..., whole, :] + share * magnitudes[..., whole + 1, :]
    stretched: Array = levels * np.exp(1j * phases)
    return stretched.astype(spectra.dtype)


class TimeStretch(AudioOperator, builtin=True):
    """Changes the tempo of what `Spectrogram(power=0)` gives, and keeps its pitch.

    Args:
        hop_length: the step in samples that the spectrogram was made with. By default it is `n_freq - 1`.
        n_freq: the number of frequencies in the spectrogram, which is `n_fft // 2 + 1`.
        fixed_rate: the factor to speed up by. Below 1 it slows down, and None changes nothing.
    """

    axes = 3
    time_axis = -2

    def __init__(self, hop_length: int | None = None, n_freq: int = 201, fixed_rate: float | None = None) -> None:
        self.n_freq = checks.integer("n_freq", n_freq, 2)
        self.hop = checks.optional_integer("hop_length", hop_length, 1) or self.n_freq - 1
        self.rate = 1.0 if fixed_rate is None else checks.positive("fixed_rate", fixed_rate)

    def apply(self, signal: Array) -> Array:
        if signal.shape[-3] != self.n_freq:
            raise ValueError(
                f"the spectrogram has {signal.shape[-3]} frequencies, but n_freq is {self.n_freq}; "
                "set it to n_fft // 2 + 1"
            )
        return to_pairs(_stretch(from_pairs(signal), self.rate, _advances(self.hop, self.n_freq)))

    def sides(self, *sides: int | None) -> Sides:
        return self.n_freq, sides[1] and math.ceil(sides[1] / self.rate), 2


class PhaseVocoder(AudioOperator, builtin=True):
    """`TimeStretch` with the expected turn of each frequency's phase given by you.

    Args:
        rate: the factor by which it speeds up.
        phase_advance: of shape (frequency, 1), in radians from frame to frame. Usually it runs evenly from 0 to pi
            times the hop length.
    """

    axes = 3
    time_axis = -2

    def __init__(self, rate: float, phase_advance: Array) -> None:
        self.rate = checks.positive("rate", rate)
        self.advances = np.array(checks.sequence("phase_advance", phase_advance), np.float64)
        if self.advances.shape[1:] not in ((), (1,)):
            raise ValueError(f"phase_advance must have the shape (frequency, 1), not {self.advances.shape}")

    def apply(self, signal: Array) -> Array:
        if signal.shape[-3] != len(self.advances):
            raise ValueError(
                f"the spectrogram has {signal.shape[-3]} frequencies, but phase_advance has {len(self.advances)}; "
                "give it one for each"
            )
        return to_pairs(_stretch(from_pairs(signal), self.rate, self.advances.ravel()))

    def sides(self, *sides: int | None) -> Sides:
        return len(self.advances), sides[1] and math.ceil(sides[1] / self.rate), 2


@shared_args(SOUND)
class PitchShift(AudioOperator, builtin=True):
    """Raises or lowers a waveform's pitch, and keeps its length.

    Args:
        sample_rate: shared; see help().
        n_steps: the number of steps to raise it by, up to four octaves. A negative number lowers it.
        bins_per_octave: the number of steps in an octave. With 12, a step is a semitone.
        n_fft, win_length: shared; see help().
        hop_length: the number of samples from one frame to the next. By default it is a quarter of a window.
        window: shared; see help().
    """

    def __init__(
        self,
        sample_rate: int,
        n_steps: float,
        bins_per_octave: int = 12,
        n_fft: int = 512,
        win_length: int | None = None,
        hop_length: int | None = None,
        window: WindowType = WindowType.HANN,
    ) -> None:
        self.sample_rate = checks.integer("sample_rate", sample_rate, 16)
        octave = checks.integer("bins_per_octave", bins_per_octave, 1)
        self.rate = math.pow(2, -checks.number("n_steps", n_steps, -4 * octave, 4 * octave) / octave)
        self.framing = Framing.checked(n_fft, win_length, hop_length, window, hops_per_window=4)

    def apply(self, signal: Array) -> Array:
        spectra = _stretch(self.framing.analyse(signal), self.rate, _advances(self.framing.hop, self.framing.bins))
        slowed = self.framing.synthesise(spectra, max(1, round(signal.shape[-1] / self.rate)))
        return fit_length(resample(slowed, int(self.sample_rate / self.rate), self.sample_rate), signal.shape[-1])
