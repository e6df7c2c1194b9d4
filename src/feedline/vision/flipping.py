"""Operators that mirror an image."""

from typing import Any

from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.rng import Rng
from feedline.vision.kernel import KernelOperator, Kind


class RandomHorizontalFlip(KernelOperator):
    """Swaps left and right, with probability `prob`."""

    random = True

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = checks.probability("prob", prob)

    def apply(self, pixels: Array, rng: Rng) -> Array:
        return pixels[:, ::-1] if rng.random() < self.prob else pixels

    def kernel_parameters(self) -> dict[str, Any]:
        return {"kind": Kind.FLIP_X, "probability": self.prob}
