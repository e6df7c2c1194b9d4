"""Tone controls: SoX's resonator, the cookbook's shelves, and the playback curves of CDs and records."""

import math

import numpy as np

from feedline.audio.filters import Biquad, tuning
from feedline.audio.levels import amplitude_ratio
from feedline.core import checks

# For each sample rate: the shelf's frequency, gain and slope that best fit the curve of IEC 60908.
_DEEMPHASIS = {44100: (5283, -9.477, 0.4845), 48000: (5356, -9.62, 0.479)}
# For each sample rate: the zeros and the poles.
_RIAA = {
    44100: ((-0.2014898, 0.9233820), (0.7083149, 0.9924091)),
    48000: ((-0.1766069, 0.9321590), (0.7396325, 0.9931330)),
    88200: ((-0.1168735, 0.9648312), (0.8590646, 0.9964002)),
    96000: ((-0.1141486, 0.9676817), (0.8699137, 0.9966946)),
}


class BandBiquad(Biquad, builtin=True):
    """Keeps a band of frequencies with a resonator, as SoX's `band` does.

    Args:
        sample_rate: the waveform's samples per second.
        central_freq: the middle of the band, in Hz.
        Q: the middle divided by the band's width, so a higher one narrows the band.
        noise: keeps the loudness of unpitched sounds such as drums, instead of that of a tone in the band.
    """

    def __init__(self, sample_rate: int, central_freq: float, Q: float = 0.707, noise: bool = False) -> None:
        cos, _ = tuning(sample_rate, "central_freq", central_freq, Q)
        a2 = math.exp(-2 * math.pi * central_freq / Q / sample_rate)
        a1 = -4 * a2 / (1 + a2) * cos
        if checks.boolean("noise", noise):
            power = ((1 + a2) ** 2 - a1**2) * (1 - a2) / (1 + a2)
        else:
            power = (1 + a1 * cos / (1 + a2)) * (1 - a2) ** 2
        super().__init__(math.sqrt(power), 0, 0, 1, a1, a2)


def _shelf(sample_rate: int, gain: float, frequency: float, q: float, side: int) -> list[float]:
    """The numerator and the denominator. `side` is 1 to raise what is above the frequency, and -1 for what is below."""
    cos, alpha = tuning(sample_rate, "central_freq", frequency, q)
    root = math.sqrt(amplitude_ratio("gain", gain))

    def polynomial(level: float) -> list[float]:
        base, spread = level + 1 + side * (level - 1) * cos, 2 * math.sqrt(level) * alpha
        return [base + spread, -2 * (side * (level - 1) + (level + 1) * cos), base - spread]

    return [*polynomial(root), *polynomial(1 / root)]


class BassBiquad(Biquad, builtin=True):
    """Raises or lowers the low frequencies, as the bass knob of an amplifier does.

    Args:
        sample_rate: the waveform's samples per second.
        gain: the change at the lowest frequencies, in decibels.
        central_freq: where the change is half of `gain`, in Hz.
        Q: a higher one makes the transition steeper.
    """

    def __init__(self, sample_rate: int, gain: float, central_freq: float = 100.0, Q: float = 0.707) -> None:
        super().__init__(*_shelf(sample_rate, gain, central_freq, Q, -1))


class TrebleBiquad(Biquad, builtin=True):
    """Raises or lowers the high frequencies, as the treble knob of an amplifier does.

    Args:
        sample_rate: the waveform's samples per second.
        gain: the change at the highest frequencies, in decibels.
        central_freq: where the change is half of `gain`, in Hz.
        Q: a higher one makes the transition steeper.
    """

    def __init__(self, sample_rate: int, gain: float, central_freq: float = 3000, Q: float = 0.707) -> None:
        super().__init__(*_shelf(sample_rate, gain, central_freq, Q, 1))


class DeemphBiquad(Biquad, builtin=True):
    """Undoes the treble boost with which some CDs and DAT tapes were recorded.

    Args:
        sample_rate: the waveform's samples per second, 44100 or 48000.
    """

    def __init__(self, sample_rate: int) -> None:
        frequency, gain, slope = _DEEMPHASIS[checks.choice("sample_rate", sample_rate, _DEEMPHASIS)]
        root = 10 ** (gain / 40)
        super().__init__(*_shelf(sample_rate, gain, frequency, ((root + 1 / root) * (1 / slope - 1) + 2) ** -0.5, 1))


class RiaaBiquad(Biquad, builtin=True):
    """Applies the RIAA curve for playing vinyl records. It leaves the level at 1 kHz as it is.

    Args:
        sample_rate: the waveform's samples per second, 44100, 48000, 88200 or 96000.
    """

    def __init__(self, sample_rate: int) -> None:
        b, a = map(np.poly, _RIAA[checks.choice("sample_rate", sample_rate, _RIAA)])
        at = np.exp(2j * np.pi * 1000 / sample_rate)
        super().__init__(*(b * abs(np.polyval(a, at) / np.polyval(b, at))), *a)
