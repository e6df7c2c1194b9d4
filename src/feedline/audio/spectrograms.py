"""From waveforms to spectrograms and back."""

from typing import Any

import numpy as np

from feedline.audio.arguments import SOUND
from feedline.audio.base import AudioOperator, Sides
from feedline.audio.fourier import Framing, extend, from_pairs, to_pairs
from feedline.audio.modes import BorderType, WindowType
from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.docstrings import shared_args
from feedline.core.rng import Rng


@shared_args(SOUND)
class Spectrogram(AudioOperator, builtin=True):
    """Turns a waveform (..., time) into a spectrogram (..., frequency, frames).

    Args:
        n_fft, win_length, hop_length, pad, window: shared; see help().
        power: the exponent of the magnitudes: 1 gives magnitudes, and 2 gives powers. With 0 or None, a last axis holds
            the real and imaginary parts.
        normalized, center, pad_mode, onesided: shared; see help().
    """

    def __init__(
        self,
        n_fft: int = 400,
        win_length: int | None = None,
        hop_length: int | None = None,
        pad: int = 0,
        window: WindowType = WindowType.HANN,
        power: float | None = 2.0,
        normalized: bool = False,
        center: bool = True,
        pad_mode: BorderType = BorderType.REFLECT,
        onesided: bool = True,
    ) -> None:
        self.framing = Framing.checked(n_fft, win_length, hop_length, window, center, pad_mode, onesided)
        self.pad = checks.integer("pad", pad, 0)
        self.power = 0.0 if power is None else checks.number("power", power, 0)
        self.time_axis, self.bands = -1 if self.power else -2, self.framing.bins
        self.normalized = checks.boolean("normalized", normalized)

    def apply(self, signal: Array) -> Array:
        spectra = self.framing.analyse(extend(signal, self.pad, self.pad))
        if self.normalized:
            spectra /= self.framing.gain
        if not self.power:
            return to_pairs(spectra)
        parts = spectra.view(signal.dtype)
        squares = np.square(parts, out=parts).swapaxes(-1, -2)
        powers: Array = np.add(squares[..., ::2, :], squares[..., 1::2, :], order="C")
        return powers if self.power == 2 else powers ** (self.power / 2)

    def sides(self, *sides: int | None) -> Sides:
        frames = sides[0] and max(0, self.framing.frame_count(sides[0] + 2 * self.pad))
        return (self.framing.bins, frames) if self.power else (self.framing.bins, frames, 2)


@shared_args(SOUND)
class InverseSpectrogram(AudioOperator, builtin=True):
    """Recovers the waveform from what `Spectrogram(power=0)` gives, with the same parameters.

    Args:
        length, n_fft, win_length, hop_length: shared; see help().
        pad: the `pad` that the spectrogram was made with. That many samples are cut from the start, but only if
            `length` is given.
        window: shared; see help().
        normalized: True if the spectrogram was made with `normalized=True`, which is then undone.
        center: True if the spectrogram was made with `center=True`. The padding at the ends is then cut off.
        pad_mode: checked, but without effect, since the padding is cut off.
        onesided: True if the spectrogram holds only the frequencies up to half the sample rate.
    """

    axes = 3
    time_axis = -1

    def __init__(
        self,
        length: int | None = None,
        n_fft: int = 400,
        win_length: int | None = None,
        hop_length: int | None = None,
        pad: int = 0,
        window: WindowType = WindowType.HANN,
        normalized: bool = False,
        center: bool = True,
        pad_mode: BorderType = BorderType.REFLECT,
        onesided: bool = True,
    ) -> None:
        self.length = checks.optional_integer("length", length, 0)
        self.framing = Framing.checked(n_fft, win_length, hop_length, window, center, pad_mode, onesided)
        self.pad = checks.integer("pad", pad, 0)
        self.normalized = checks.boolean("normalized", normalized)
        _check_overlap(self.framing)

    def apply(self, signal: Array) -> Array:
        spectra = from_pairs(signal) * (self.framing.gain if self.normalized else 1)
        if not self.length:
            return self.framing.synthesise(spectra)
        return self.framing.synthesise(spectra, self.length + self.pad)[..., self.pad :]

    def sides(self, *sides: int | None) -> Sides:
        return (self.length or (sides[1] and self.framing.sample_count(sides[1])),)


def _check_overlap(framing: Framing) -> None:
    if framing.hop > framing.width:
        raise ValueError(f"hop_length must be at most win_length, {framing.width}, or the frames would leave gaps")


@shared_args(SOUND)
class GriffinLim(AudioOperator, builtin=True):
    """Estimates a waveform from a spectrogram that has no phases, by the fast Griffin-Lim method.

    Args:
        n_fft: shared; see help().
        n_iter: the number of rounds of refinement. More sound better and take longer.
        win_length, hop_length: shared; see help().
        window_type: the `WindowType` that the spectrogram was made with.
        power: the exponent with which the spectrogram was made.
        momentum: how much of each round's change is carried into the next, from 0 (the plain method) to 1.
        length: shared; see help().
        rand_init: True starts from random phases, and False from zero.
    """

    axes = 2
    time_axis = -1

    def __init__(
        self,
        n_fft: int = 400,
        n_iter: int = 32,
        win_length: int | None = None,
        hop_length: int | None = None,
        window_type: WindowType = WindowType.HANN,
        power: float = 2.0,
        momentum: float = 0.99,
        length: int | None = None,
        rand_init: bool = True,
    ) -> None:
        self.framing = Framing.checked(n_fft, win_length, hop_length, window_type)
        self.n_iter = checks.integer("n_iter", n_iter, 1)
        self.power = checks.positive("power", power)
        self.momentum = checks.number("momentum", momentum, 0, 1)
        self.length = checks.optional_integer("length", length, 0)
        self.random = checks.boolean("rand_init", rand_init)
        _check_overlap(self.framing)

    def compute(self, value: Any, rng: Rng | None = None) -> Array:
        powers = self.checked(value)
        if powers.min() < 0:
            raise ValueError("it needs magnitudes, and got negative values; undo decibels with DBToAmplitude first")
        magnitudes = powers.swapaxes(-1, -2) ** (1 / self.power)
        turns = np.zeros(magnitudes.shape) if rng is None else rng.randoms(magnitudes.size).reshape(magnitudes.shape)
        phases = np.exp(2j * np.pi * turns).astype(np.result_type(magnitudes, np.complex64))
        previous = np.zeros_like(phases)
        samples = self.framing.sample_count(magnitudes.shape[-2]) or 1
        for _ in range(self.n_iter):
            rebuilt = self.framing.analyse(self.framing.synthesise(magnitudes * phases, samples))
            phases = rebuilt[..., : phases.shape[-2], :] - previous * (self.momentum / (1 + self.momentum))
            phases /= np.abs(phases) + 1e-16
            previous = rebuilt[..., : phases.shape[-2], :]
        return self.framing.synthesise(magnitudes * phases, self.length)

    def sides(self, *sides: int | None) -> Sides:
        return (self.length or (sides[1] and self.framing.sample_count(sides[1])),)
