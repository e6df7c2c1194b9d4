"""Operators that blur."""

from collections.abc import Sequence

from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.core.errors import warn
from feedline.core.rng import Rng
from feedline.vision.arguments import IMAGE
from feedline.vision.colour import FixedEdit
from feedline.vision.edits import Change, Edit, EditOperator
from feedline.vision.image import LONGEST_SIDE, size_pair

_UNSEEN_SIGMA = 0.25
"""Up to here, a blur changes no 8-bit pixel."""


def _kernel_size(value: int | Sequence[int]) -> tuple[int, int]:
    sides = size_pair("kernel_size", value)
    if not all(side % 2 for side in sides):
        raise ValueError(f"kernel_size must be odd, not {value}")
    return sides


class GaussianBlur(FixedEdit, builtin=True):
    """Blurs with a Gaussian kernel, and gives OpenCV's pixels. The image is reflected at its edges.

    Args:
        kernel_size: the size of the kernel in pixels: one odd number, or (width, height).
        sigma: the standard deviation in pixels: one number, or one along x and one along y. By default it is
            `0.3 * ((kernel_size - 1) / 2 - 1) + 0.8`. For a range to draw from, as in torchvision, use
            `RandomGaussianBlur`.
    """

    def __init__(self, kernel_size: int | Sequence[int], sigma: float | Sequence[float] | None = None) -> None:
        self.kernel_size = _kernel_size(kernel_size)
        given = checks.sequence("sigma", sigma, [1, 2]) if isinstance(sigma, list | tuple) else (sigma or 0,)
        self.sigma = tuple(
            checks.number("sigma", value, 0, LONGEST_SIDE) or 0.15 * side + 0.35
            for value, side in zip((given[0], given[-1]), self.kernel_size, strict=True)
        )
        self.edit = Edit(Change.GAUSSIAN_BLUR, (*self.kernel_size, *self.sigma))
        if self.kernel_size[0] > 1 and self.sigma[0] <= _UNSEEN_SIGMA < self.sigma[1]:
            warn(
                f"GaussianBlur takes sigma={sigma} as one along x and one along y, so it blurs only downwards. "
                "For a range to draw from, use RandomGaussianBlur"
            )


@shared_args(IMAGE)
class RandomGaussianBlur(EditOperator, builtin=True):
    """Blurs with a Gaussian kernel of random strength, the same in both directions, as torchvision does.

    Args:
        kernel_size: the size of the kernel in pixels: one odd number, or (width, height).
        sigma: the (lowest, highest) standard deviation in pixels, which is drawn evenly. One number fixes it.
        prob: shared; see help().
    """

    random = True

    def __init__(
        self, kernel_size: int | Sequence[int], sigma: float | Sequence[float] = (0.1, 2.0), prob: float = 1.0
    ) -> None:
        self.kernel_size = _kernel_size(kernel_size)
        ends = sigma if isinstance(sigma, list | tuple) else (sigma, sigma)
        self.sigma = checks.interval("sigma", ends, 0, LONGEST_SIDE)
        checks.positive("sigma", self.sigma[0])
        self.prob = checks.probability("prob", prob)

    def edits(self, height: int, width: int, rng: Rng) -> Sequence[Edit]:
        if rng.random() >= self.prob:
            return []
        sigma = rng.uniform(*self.sigma)
        return [Edit(Change.GAUSSIAN_BLUR, (*self.kernel_size, sigma, sigma))]
