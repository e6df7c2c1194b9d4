"""Operators that blur."""

from collections.abc import Sequence

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.errors import require
from feedline.vision.edits import ColourOperator
from feedline.vision.image import LONGEST_SIDE, as_type, size_pair


class GaussianBlur(ColourOperator, builtin=True):
    """Blurs with a Gaussian kernel, with OpenCV. The image is reflected at its edges.

    Args:
        kernel_size: odd; one number, or (width, height).
        sigma: one number, or one along x and one along y. By default, `0.3 * ((kernel_size - 1) / 2 - 1) + 0.8`.
    """

    def __init__(self, kernel_size: int | Sequence[int], sigma: float | Sequence[float] | None = None) -> None:
        self.kernel_size = size_pair("kernel_size", kernel_size)
        if not all(side % 2 for side in self.kernel_size):
            raise ValueError(f"kernel_size must be odd, not {kernel_size}")
        given = checks.sequence("sigma", sigma, [1, 2]) if isinstance(sigma, list | tuple) else (sigma or 0,)
        self.sigma = tuple(
            checks.number("sigma", value, 0, LONGEST_SIDE) or 0.15 * side + 0.35
            for value, side in zip((given[0], given[-1]), self.kernel_size, strict=True)
        )

    def apply(self, pixels: Array) -> Array:
        cv2 = require("cv2", "opencv", "GaussianBlur")
        usable = pixels if pixels.dtype in (np.uint8, np.uint16, np.float32) else pixels.astype(np.float64)
        result = cv2.GaussianBlur(usable, self.kernel_size, sigmaX=self.sigma[0], sigmaY=self.sigma[1])
        return as_type(result.reshape(pixels.shape), pixels.dtype)
