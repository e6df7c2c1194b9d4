"""Operators that adjust colour at random."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.docstrings import shared_args
from feedline.core.rng import Rng
from feedline.vision.arguments import IMAGE
from feedline.vision.colour import LARGEST_FACTOR, auto_contrast, factor, solarize
from feedline.vision.edits import INVERT, Change, ColourOperator, Edit, EditOperator, need_bytes, recolour

Range = float | Sequence[float]

# The principal components of ImageNet's colours, each scaled by its eigenvalue, on the scale of 0 to 255.
_COMPONENTS = np.array([[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]]) * (
    55.46,
    4.794,
    1.148,
)


def _around(name: str, value: Any, middle: float, low: float, high: float) -> tuple[float, float]:
    if isinstance(value, list | tuple):
        return checks.interval(name, value, low, high)
    spread = checks.number(name, value, 0, high - middle)
    return max(low, middle - spread), middle + spread


def _levels(name: str, value: Any, low: int, high: int) -> tuple[int, int]:
    first, last = (checks.integer(name, end, low, high) for end in checks.sequence(name, value, [2]))
    checks.interval(name, (first, last))
    return first, last


class RandomColorAdjust(EditOperator, builtin=True):
    """Adjusts brightness, contrast, saturation and hue in a random order, as torchvision's `ColorJitter` does.

    Each amount is drawn evenly from its range. The defaults change nothing.

    Args:
        brightness: the (lowest, highest) factor for `AdjustBrightness`. One number x stands for (1 - x, 1 + x).
        contrast: the (lowest, highest) factor for `AdjustContrast`. One number x stands for (1 - x, 1 + x).
        saturation: the (lowest, highest) factor for `AdjustSaturation`. One number x stands for (1 - x, 1 + x).
        hue: the (lowest, highest) share of a turn for `AdjustHue`, from -0.5 to 0.5. One number x stands for (-x, x).
    """

    random = True

    def __init__(
        self, brightness: Range = (1, 1), contrast: Range = (1, 1), saturation: Range = (1, 1), hue: Range = (0, 0)
    ) -> None:
        factors = {Change.BRIGHTNESS: brightness, Change.CONTRAST: contrast, Change.SATURATION: saturation}
        self.ranges = [
            (change, ends)
            for change, value in factors.items()
            if (ends := _around(change.name.lower(), value, 1, 0, LARGEST_FACTOR)) != (1, 1)
        ]
        if (ends := _around("hue", hue, 0, -0.5, 0.5)) != (0, 0):
            self.ranges.append((Change.HUE, ends))

    def edits(self, height: int, width: int, rng: Rng) -> Sequence[Edit]:
        order = sorted(self.ranges, key=lambda _: rng.random())
        return [Edit(change, (rng.uniform(*ends),)) for change, ends in order]


class RandomFactor(EditOperator, builtin=True):
    """The base of operators that make one change by a uniform factor."""

    random = True
    change: Change

    def __init__(self, degrees: Sequence[float] = (0.1, 1.9)) -> None:
        self.degrees = checks.interval("degrees", degrees, 0, LARGEST_FACTOR)

    def edits(self, height: int, width: int, rng: Rng) -> Sequence[Edit]:
        return [Edit(self.change, (rng.uniform(*self.degrees),))]


class RandomColor(RandomFactor, builtin=True):
    """Adjusts the saturation by a random factor.

    Args:
        degrees: the (lowest, highest) factor, which is drawn evenly. 0 removes all colour, and 1 changes nothing.
    """

    change = Change.SATURATION


class RandomSharpness(RandomFactor, builtin=True):
    """Adjusts the sharpness by a random factor.

    Args:
        degrees: the (lowest, highest) factor, which is drawn evenly. 0 smooths, 1 changes nothing, and 2 sharpens.
    """

    change = Change.SHARPNESS


class OptionalEdit(EditOperator, builtin=True):
    """The base of operators that make one fixed edit, or none."""

    random = True
    edit: Edit

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = checks.probability("prob", prob)

    def edits(self, height: int, width: int, rng: Rng) -> Sequence[Edit]:
        return [self.edit] if rng.random() < self.prob else []


@shared_args(IMAGE)
class RandomAdjustSharpness(OptionalEdit, builtin=True):
    """Adjusts the sharpness of some of the images by a fixed factor.

    Args:
        degree: the factor: 0 smooths the image, 1 changes nothing, and 2 sharpens it.
        prob: shared; see help().
    """

    def __init__(self, degree: float, prob: float = 0.5) -> None:
        super().__init__(prob)
        self.edit = Edit(Change.SHARPNESS, (factor("degree", degree),))


@shared_args(IMAGE)
class RandomAutoContrast(OptionalEdit, builtin=True):
    """Applies `AutoContrast` to some of the images, at random.

    Args:
        cutoff: the percentage of pixels to disregard at each end of the histogram, from 0 to below 50.
        ignore: a level from 0 to 255, or a list of them, to disregard, such as a background's.
        prob: shared; see help().
    """

    def __init__(self, cutoff: float = 0.0, ignore: int | Sequence[int] | None = None, prob: float = 0.5) -> None:
        super().__init__(prob)
        self.edit = auto_contrast(cutoff, ignore)


@shared_args(IMAGE)
class RandomEqualize(OptionalEdit, builtin=True):
    """Flattens the histogram of some of the images, as `Equalize` does.

    Args:
        prob: shared; see help().
    """

    edit = Edit(Change.EQUALIZE)


@shared_args(IMAGE)
class RandomInvert(OptionalEdit, builtin=True):
    """Turns some of the images into their negatives, as `Invert` does.

    Args:
        prob: shared; see help().
    """

    edit = INVERT


@shared_args(IMAGE)
class RandomGrayscale(OptionalEdit, builtin=True):
    """Removes all colour from some of the images. The number of channels stays.

    Args:
        prob: shared; see help().
    """

    edit = Edit(Change.SATURATION, (0.0,))

    def __init__(self, prob: float = 0.1) -> None:
        super().__init__(prob)


class RandomPosterize(EditOperator, builtin=True):
    """Reduces a uint8 image to a random number of bits for each value.

    Args:
        bits: the (lowest, highest) number of bits to keep, from 1 to 8 with both ends included. One number fixes it.
    """

    random = True

    def __init__(self, bits: int | Sequence[int] = (8, 8)) -> None:
        self.bits = _levels("bits", bits if isinstance(bits, list | tuple) else (bits, bits), 1, 8)

    def edits(self, height: int, width: int, rng: Rng) -> Sequence[Edit]:
        return [Edit(Change.POSTERIZE, (rng.choice(range(self.bits[0], self.bits[1] + 1)),))]


class RandomSolarize(EditOperator, builtin=True):
    """Inverts the values of a uint8 image that lie between two random levels.

    Args:
        threshold: the (lowest, highest) level, from 0 to 255. Both levels are drawn evenly from this range.
    """

    random = True

    def __init__(self, threshold: Sequence[int] = (0, 255)) -> None:
        self.threshold = _levels("threshold", threshold, 0, 255)

    def edits(self, height: int, width: int, rng: Rng) -> Sequence[Edit]:
        levels = range(self.threshold[0], self.threshold[1] + 1)
        return [solarize(*sorted((rng.choice(levels), rng.choice(levels))))]


class RandomLighting(ColourOperator, builtin=True):
    """Adds AlexNet's lighting noise to a uint8 RGB image: a random mix of ImageNet's main colours.

    Args:
        alpha: the standard deviation of each colour's weight. 0 changes nothing.
    """

    random = True

    def __init__(self, alpha: float = 0.05) -> None:
        self.alpha = factor("alpha", alpha)

    def apply(self, pixels: Array, rng: Rng) -> Array:
        if pixels.shape[2:] not in ((3,), (4,)):
            raise ValueError(f"it needs an RGB image, and got shape {pixels.shape}; add ConvertColor first")
        shifts = (_COMPONENTS * rng.normals(3)).sum(axis=1) * self.alpha
        tables = np.clip(np.arange(256) + shifts[:, None], 0, 255).astype(np.uint8)
        return recolour(need_bytes(pixels), lambda rgb: np.dstack([tables[at].take(rgb[..., at]) for at in range(3)]))
