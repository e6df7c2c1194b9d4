"""Augmentation policies. They have torchvision's operations, magnitudes and distributions, and Pillow's pixels."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.docstrings import shared_args
from feedline.core.rng import Rng
from feedline.vision import learned_policies
from feedline.vision.arguments import IMAGE
from feedline.vision.edits import INVERT, WARP_CHANGES, Change, Edit, EditOperator, need_bytes
from feedline.vision.image import fill_colour
from feedline.vision.modes import Inter
from feedline.vision.warp import rotation, warp_filter

_FACTORS = {
    "Brightness": Change.BRIGHTNESS,
    "Color": Change.SATURATION,
    "Contrast": Change.CONTRAST,
    "Sharpness": Change.SHARPNESS,
}
_PLAIN = {"AutoContrast": Edit(Change.AUTO_CONTRAST), "Equalize": Edit(Change.EQUALIZE), "Invert": INVERT}
OPERATIONS = (
    *("Identity", "ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate"),
    *(*_FACTORS, "Posterize", "Solarize", "AutoContrast", "Equalize"),
)


class AutoAugmentPolicy(enum.StrEnum):
    """The dataset that a policy was learned on.

    Attributes:
        IMAGENET: the policy that was learned on ImageNet's photographs.
        CIFAR10: the policy that was learned on CIFAR-10's small images.
        SVHN: the policy that was learned on street-view house numbers.
    """

    IMAGENET = "imagenet"
    CIFAR10 = "cifar10"
    SVHN = "svhn"


@dataclass(frozen=True)
class Limits:
    """What the operations do at the highest magnitude. A shift is `shift_share` of the side plus `shift_pixels`."""

    shear: float = 0.3
    shift_share: float = 150 / 331
    shift_pixels: int = 0
    degrees: float = 30.0
    factor: float = 0.9
    lost_bits: int = 4


def _single(value: float) -> float:
    return float(np.float32(value))


class Policy(EditOperator, builtin=True):
    """The base of the policies."""

    random = True
    limits = Limits()

    def __init__(self, num_magnitude_bins: int, interpolation: Inter, fill_value: Any) -> None:
        self.highest = checks.integer("num_magnitude_bins", num_magnitude_bins, 2, 2**31) - 1
        self.warp = WARP_CHANGES[warp_filter("interpolation", interpolation)]
        self.fill_value = fill_colour("fill_value", fill_value)

    def apply(self, pixels: Array, *args: Any, **keywords: Any) -> Array:
        # Otherwise a float image would fail only for some draws.
        return super().apply(need_bytes(pixels), *args, **keywords)

    def _level(self, first: float, last: float, magnitude: float) -> float:
        """Rounds as `torch.linspace` does in float32. The last bit shows, since Pillow truncates."""
        first, last = _single(first), _single(last)
        step = _single((last - first) / self.highest)
        early = magnitude < (self.highest + 1) // 2
        return _single(first + step * magnitude if early else last - step * (self.highest - magnitude))

    def operation(self, name: str, magnitude: float, sign: int, height: int, width: int) -> list[Edit]:
        limits = self.limits

        def signed(limit: float) -> float:
            return sign * self._level(0, limit, magnitude)

        if name == "Identity":
            return []
        if name in _PLAIN:
            return [_PLAIN[name]]
        if name in _FACTORS:
            return [Edit(_FACTORS[name], (1 + signed(limits.factor),))]
        if name == "Posterize":
            return [Edit(Change.POSTERIZE, (8 - round(magnitude * limits.lost_bits / self.highest),))]
        if name == "Solarize":
            return [Edit(Change.SOLARIZE, (self._level(255, 0, magnitude), 255))]
        if name == "Rotate":
            return [Edit(self.warp, rotation(signed(limits.degrees), (width / 2, height / 2)))]
        along_x = name.endswith("X")
        shear = signed(limits.shear) if name.startswith("Shear") else 0
        longest = limits.shift_share * (width if along_x else height) + limits.shift_pixels
        shift = -int(signed(longest)) if name.startswith("Translate") else 0
        return [Edit(self.warp, (1, shear, shift, 0, 1, 0) if along_x else (1, 0, 0, shear, 1, shift))]


@shared_args(IMAGE)
class RandAugment(Policy, builtin=True):
    """Applies a few operations to a uint8 image, each chosen at random from fourteen and in a random direction.

    Args:
        num_ops: how many operations to apply to each image.
        magnitude: the strength of the operations, from 0 to `num_magnitude_bins - 1`.
        num_magnitude_bins: shared; see help().
        interpolation: the `Inter` filter of the operations that turn, shear or shift. ANTIALIAS is not allowed.
        fill_value: shared; see help().
        magnitude_std: above 0, each operation's strength is drawn around `magnitude` with this standard deviation, and
            clipped to its range.

    Example:
        >>> import numpy as np
        >>> import feedline as fl
        >>> augment = fl.vision.RandAugment(num_ops=2, magnitude=9)
        >>> augment(np.zeros((64, 64, 3), np.uint8)).shape
        (64, 64, 3)
    """

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Inter = Inter.NEAREST,
        fill_value: int | Sequence[int] = 0,
        *,
        magnitude_std: float = 0.0,
    ) -> None:
        super().__init__(num_magnitude_bins, interpolation, fill_value)
        self.num_ops = checks.integer("num_ops", num_ops, 0)
        self.magnitude = checks.integer("magnitude", magnitude, 0, self.highest)
        self.magnitude_std = checks.number("magnitude_std", magnitude_std, 0, 2**31)

    def edits(self, height: int, width: int, rng: Rng) -> Sequence[Edit]:
        edits = []
        for _ in range(self.num_ops):
            name, sign = rng.choice(OPERATIONS), rng.choice((1, -1))
            magnitude = rng.normal(self.magnitude, self.magnitude_std) if self.magnitude_std else self.magnitude
            edits += self.operation(name, min(max(magnitude, 0), self.highest), sign, height, width)
        return edits


@shared_args(IMAGE)
class TrivialAugmentWide(Policy, builtin=True):
    """Applies one of RandAugment's operations to a uint8 image, with a uniform magnitude from a wider range.

    Args:
        num_magnitude_bins: shared; see help().
        interpolation: the `Inter` filter of the operations that turn, shear or shift. ANTIALIAS is not allowed.
        fill_value: shared; see help().
    """

    limits = Limits(shear=0.99, shift_share=0, shift_pixels=32, degrees=135.0, factor=0.99, lost_bits=6)

    def __init__(
        self, num_magnitude_bins: int = 31, interpolation: Inter = Inter.NEAREST, fill_value: int | Sequence[int] = 0
    ) -> None:
        super().__init__(num_magnitude_bins, interpolation, fill_value)

    def edits(self, height: int, width: int, rng: Rng) -> Sequence[Edit]:
        return self.operation(rng.choice(OPERATIONS), rng.below(self.highest + 1), rng.choice((1, -1)), height, width)


def _step(text: str) -> tuple[str, float, int]:
    name, probability, *magnitude = text.split()
    return name, float(probability), int(magnitude[0]) if magnitude else 0


@shared_args(IMAGE)
class AutoAugment(Policy, builtin=True):
    """Applies one of 25 learned pairs of operations to a uint8 image.

    Args:
        policy: an `AutoAugmentPolicy`, which names the dataset that the pairs were learned on.
        interpolation: the `Inter` filter of the operations that turn, shear or shift. ANTIALIAS is not allowed.
        fill_value: shared; see help().
    """

    def __init__(
        self,
        policy: AutoAugmentPolicy = AutoAugmentPolicy.IMAGENET,
        interpolation: Inter = Inter.NEAREST,
        fill_value: int | Sequence[int] = 0,
    ) -> None:
        super().__init__(10, interpolation, fill_value)
        table = getattr(learned_policies, checks.instance("policy", policy, AutoAugmentPolicy).name)
        self.pairs = [[_step(step) for step in line.split(",")] for line in table.strip().splitlines()]

    def edits(self, height: int, width: int, rng: Rng) -> Sequence[Edit]:
        edits = []
        for name, probability, magnitude in rng.choice(self.pairs):
            if rng.random() < probability:
                edits += self.operation(name, magnitude, rng.choice((1, -1)), height, width)
        return edits
