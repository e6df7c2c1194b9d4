"""The enumerations that audio operators take."""

import enum


class BorderType(enum.Enum):
    """How a signal is continued past its ends.

    Attributes:
        CONSTANT: continues it with zeros.
        EDGE: repeats the last value, so 1 2 3 goes on with 3 3.
        REFLECT: mirrors it without the last value, so 1 2 3 goes on with 2 1.
        SYMMETRIC: mirrors it with the last value, so 1 2 3 goes on with 3 2.
    """

    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"


class FadeShape(enum.Enum):
    """The curve of a fade.

    Attributes:
        QUARTER_SINE: rises quickly at first, and then levels off.
        HALF_SINE: starts and ends gently, in the shape of an S.
        LINEAR: rises at a steady rate.
        LOGARITHMIC: rises as `log10(1 + 10 * t)`, very quickly at first.
        EXPONENTIAL: rises as `t * 2 ** (t - 1)`, slowly at first.
    """

    QUARTER_SINE = "quarter_sine"
    HALF_SINE = "half_sine"
    LINEAR = "linear"
    LOGARITHMIC = "logarithmic"
    EXPONENTIAL = "exponential"


class GainType(enum.Enum):
    """The unit of the gain of `Vol`.

    Attributes:
        AMPLITUDE: a factor that the samples are multiplied by.
        POWER: a factor of the power, so 4 doubles the samples.
        DB: a change in decibels.
    """

    AMPLITUDE = "amplitude"
    POWER = "power"
    DB = "db"


class MelType(enum.Enum):
    """The formula of the mel scale.

    Attributes:
        HTK: logarithmic throughout, as in the HTK toolkit.
        SLANEY: linear below 1 kHz and logarithmic above, as in librosa.
    """

    HTK = "htk"
    SLANEY = "slaney"


class NormMode(enum.Enum):
    """Whether the cosine transform is orthonormal.

    Attributes:
        ORTHO: scales the transform so that it keeps the energy.
        NONE: leaves the transform unscaled.
    """

    ORTHO = "ortho"
    NONE = "none"


class NormType(enum.Enum):
    """How the mel filters are scaled.

    Attributes:
        SLANEY: gives each filter the same area, as librosa does.
        NONE: lets each filter peak at 1.
    """

    SLANEY = "slaney"
    NONE = "none"


class ResampleMethod(enum.Enum):
    """The window on the sinc filter of `Resample`.

    Attributes:
        SINC_INTERPOLATION: uses a Hann window.
        KAISER_WINDOW: uses a Kaiser window, whose shape is `beta`.
    """

    SINC_INTERPOLATION = "sinc_interpolation"
    KAISER_WINDOW = "kaiser_window"


class ScaleType(enum.Enum):
    """Whether values are powers or magnitudes.

    Attributes:
        POWER: squared magnitudes, of which a factor of 10 is 10 dB.
        MAGNITUDE: plain magnitudes, of which a factor of 10 is 20 dB.
    """

    POWER = "power"
    MAGNITUDE = "magnitude"


class WindowType(enum.Enum):
    """The window on each frame. All are periodic.

    Attributes:
        BARTLETT: a triangle that peaks in the middle.
        BLACKMAN: a sum of cosines that leaks less than Hann's, with wider peaks.
        HAMMING: a raised cosine that does not reach 0 at its ends.
        HANN: a raised cosine that reaches 0 at its ends.
        KAISER: Kaiser's window with a beta of 12.
    """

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
