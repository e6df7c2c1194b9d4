"""The enumerations that audio operators take."""

import enum


class BorderType(enum.Enum):
    """How a signal is continued past its ends."""

    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"


class FadeShape(enum.Enum):
    """The curve of a fade."""

    QUARTER_SINE = "quarter_sine"
    HALF_SINE = "half_sine"
    LINEAR = "linear"
    LOGARITHMIC = "logarithmic"
    EXPONENTIAL = "exponential"


class GainType(enum.Enum):
    """Whether a gain is a ratio of amplitudes, a ratio of powers, or decibels."""

    AMPLITUDE = "amplitude"
    POWER = "power"
    DB = "db"


class MelType(enum.Enum):
    """The mel scale: HTK's is logarithmic throughout, and Slaney's, which librosa uses, is linear below 1 kHz."""

    HTK = "htk"
    SLANEY = "slaney"


class NormMode(enum.Enum):
    """Whether the cosine transform is orthonormal."""

    ORTHO = "ortho"
    NONE = "none"


class NormType(enum.Enum):
    """Whether each mel filter is scaled to the same area (SLANEY), or peaks at 1."""

    SLANEY = "slaney"
    NONE = "none"


class ResampleMethod(enum.Enum):
    """The window on the sinc filter: Hann's (SINC_INTERPOLATION) or Kaiser's."""

    SINC_INTERPOLATION = "sinc_interpolation"
    KAISER_WINDOW = "kaiser_window"


class ScaleType(enum.Enum):
    """Whether values are powers or magnitudes."""

    POWER = "power"
    MAGNITUDE = "magnitude"


class WindowType(enum.Enum):
    """The window on each frame. All are periodic, and Kaiser's has a beta of 12."""

    BARTLETT = "bartlett"
    BLACKMAN = "blackman"
    HAMMING = "hamming"
    HANN = "hann"
    KAISER = "kaiser"


class DensityFunction(enum.Enum):
    """The shape of what `Dither` adds before it rounds.

    Attributes:
        TPDF: one triangle that spans the clip, up to one step high.
        RPDF: uniform noise, up to half a step either way.
        GPDF: Gaussian noise, with a standard deviation of half a step.
    """

    TPDF = "TPDF"
    RPDF = "RPDF"
    GPDF = "GPDF"


class Interpolation(enum.Enum):
    """How `Flanger` reads between two samples.

    Attributes:
        LINEAR: along the line through two samples.
        QUADRATIC: along the parabola through three samples.
    """

    LINEAR = "linear"
    QUADRATIC = "quadratic"


class Modulation(enum.Enum):
    """The wave along which the delay of `Flanger` rises and falls.

    Attributes:
        SINUSOIDAL: a sine wave, which slows at its turns.
        TRIANGULAR: a triangle wave, which moves at one speed.
    """

    SINUSOIDAL = "sinusoidal"
    TRIANGULAR = "triangular"
