"""Operators that adjust colour by a fixed amount. On uint8 they give Pillow's pixels. An alpha channel is kept."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.rng import Rng
from feedline.vision.edits import INVERT, Change, ColourOperator, Edit, EditOperator, need_bytes, recolour

LARGEST_FACTOR = 2**24


def factor(name: str, value: Any) -> float:
    return checks.number(name, value, 0, LARGEST_FACTOR)


def solarize(low: float, high: float) -> Edit:
    return Edit(Change.SOLARIZE, (low, 255 if low == high else high))


def auto_contrast(cutoff: Any, ignore: Any) -> Edit:
    if checks.number("cutoff", cutoff, 0, 50) == 50:
        raise ValueError("cutoff must be below 50, since it is cut from both ends")
    given = () if ignore is None else ignore if isinstance(ignore, list | tuple | np.ndarray) else (ignore,)
    levels = [checks.integer("ignore", level, 0, 255) for level in given]
    return Edit(Change.AUTO_CONTRAST, (float(cutoff), *levels) if cutoff or levels else ())


class FixedEdit(EditOperator, builtin=True):
    """The base of operators that are one edit."""

    edit: Edit

    def edits(self, height: int, width: int, rng: Rng) -> Sequence[Edit]:
        return (self.edit,)


class AdjustBrightness(FixedEdit, builtin=True):
    """Makes the image brighter or darker.

    Args:
        brightness_factor: the number that each value is multiplied by. 0 gives black, and 1 changes nothing.
    """

    pointwise = True

    def __init__(self, brightness_factor: float) -> None:
        self.edit = Edit(Change.BRIGHTNESS, (factor("brightness_factor", brightness_factor),))


class AdjustContrast(FixedEdit, builtin=True):
    """Scales each pixel's distance from the image's mean grey.

    Args:
        contrast_factor: 0 gives a flat grey, 1 changes nothing, and 2 doubles the contrast.
    """

    def __init__(self, contrast_factor: float) -> None:
        self.edit = Edit(Change.CONTRAST, (factor("contrast_factor", contrast_factor),))


class AdjustSaturation(FixedEdit, builtin=True):
    """Scales each pixel's distance from its own grey.

    Args:
        saturation_factor: 0 removes all colour, 1 changes nothing, and 2 doubles the saturation.
    """

    def __init__(self, saturation_factor: float) -> None:
        self.edit = Edit(Change.SATURATION, (factor("saturation_factor", saturation_factor),))


class AdjustHue(FixedEdit, builtin=True):
    """Turns every hue around the colour wheel.

    Args:
        hue_factor: the share of a full turn, from -0.5 to 0.5. 0 keeps the hues, and either end gives the opposite
            colours.
    """

    def __init__(self, hue_factor: float) -> None:
        self.edit = Edit(Change.HUE, (checks.number("hue_factor", hue_factor, -0.5, 0.5),))


class AdjustSharpness(FixedEdit, builtin=True):
    """Scales the image's distance from a smoothed copy of itself.

    Args:
        sharpness_factor: 0 gives the smoothed copy, 1 changes nothing, and 2 sharpens.
    """

    def __init__(self, sharpness_factor: float) -> None:
        self.edit = Edit(Change.SHARPNESS, (factor("sharpness_factor", sharpness_factor),))


class AdjustGamma(ColourOperator, builtin=True):
    """Gives `gain * image ** gamma` on a scale of 0 to 1, which is the scale that a float image must have.

    Args:
        gamma: the exponent, at least 0. Above 1 it darkens the image, and below 1 it lightens it.
        gain: the factor that is applied afterwards. The result is clipped to the range of the image.
    """

    pointwise = True

    def __init__(self, gamma: float, gain: float = 1) -> None:
        self.gamma = factor("gamma", gamma)
        self.gain = checks.number("gain", gain, -LARGEST_FACTOR, LARGEST_FACTOR)
        self._levels = ((256 - 1e-3) * self._curve(np.arange(256) / 255)).astype(np.uint8)

    def _curve(self, shares: Array) -> Array:
        return np.clip(self.gain * np.maximum(shares, 0) ** self.gamma, 0, 1)

    def apply(self, pixels: Array) -> Array:
        if pixels.dtype.kind == "f":
            return recolour(pixels, self._curve)
        return recolour(need_bytes(pixels), self._levels.take)


class AutoContrast(FixedEdit, builtin=True):
    """Stretches each channel of a uint8 image, so that its darkest level becomes 0 and its lightest 255.

    Args:
        cutoff: the percentage of pixels to disregard at each end of the histogram, from 0 to below 50.
        ignore: a level from 0 to 255, or a list of them, to disregard, such as a background's.
    """

    def __init__(self, cutoff: float = 0.0, ignore: int | Sequence[int] | None = None) -> None:
        self.edit = auto_contrast(cutoff, ignore)


class Equalize(FixedEdit, builtin=True):
    """Flattens the histogram of each channel of a uint8 image."""

    edit = Edit(Change.EQUALIZE)


class Invert(FixedEdit, builtin=True):
    """Gives `255 - image`, for uint8."""

    pointwise = True
    edit = INVERT


class Posterize(FixedEdit, builtin=True):
    """Reduces the number of levels in each channel of a uint8 image.

    Args:
        bits: how many of the highest bits of each value to keep, from 0 to 8.
    """

    pointwise = True

    def __init__(self, bits: int) -> None:
        self.edit = Edit(Change.POSTERIZE, (checks.integer("bits", bits, 0, 8),))


class Solarize(FixedEdit, builtin=True):
    """Inverts those values of a uint8 image that lie within a range.

    Args:
        threshold: the (lowest, highest) level to invert, from 0 to 255. One number stands for that level and all above
            it.
    """

    pointwise = True

    def __init__(self, threshold: float | Sequence[float]) -> None:
        ends = threshold if isinstance(threshold, list | tuple) else (threshold, threshold)
        self.edit = solarize(*checks.interval("threshold", ends, 0, 255))
