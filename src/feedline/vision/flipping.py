"""Operators that mirror an image."""

from typing import Any

from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.core.rng import Rng
from feedline.vision.arguments import IMAGE
from feedline.vision.fusion.parameters import Kind
from feedline.vision.moves import KernelOperator, Mirror, Move


class Flip(KernelOperator, builtin=True):
    """The base of the flips."""

    axis: int
    prob = 1.0

    def moves(self, height: int, width: int, rng: Rng) -> list[Move]:
        return [Mirror(self.axis)] if not self.random or rng.random() < self.prob else []

    def kernel_parameters(self) -> dict[str, Any] | None:
        return {"kind": Kind.FLIP_X if self.axis else Kind.FLIP_Y, "probability": self.prob}


class RandomFlip(Flip, builtin=True):
    """The base of the flips that may not happen."""

    random = True

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = checks.probability("prob", prob)


class HorizontalFlip(Flip, builtin=True):
    """Swaps left and right."""

    axis = 1


class VerticalFlip(Flip, builtin=True):
    """Swaps top and bottom."""

    axis = 0


@shared_args(IMAGE)
class RandomHorizontalFlip(RandomFlip, builtin=True):
    """Swaps left and right in some of the images, at random.

    Args:
        prob: shared; see help().

    Example:
        >>> import numpy as np
        >>> import feedline as fl
        >>> fl.vision.RandomHorizontalFlip(prob=1.0)(np.array([[1, 2, 3]], np.uint8)).tolist()
        [[3, 2, 1]]
    """

    axis = 1


@shared_args(IMAGE)
class RandomVerticalFlip(RandomFlip, builtin=True):
    """Swaps top and bottom in some of the images, at random.

    Args:
        prob: shared; see help().
    """

    axis = 0
