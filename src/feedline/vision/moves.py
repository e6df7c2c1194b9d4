"""The steps of a geometric operator once its draws are made. Each moves pixels, and points along with them.

Points are continuous: an image spans (0, 0) to (width, height), and the first pixel's centre is (0.5, 0.5).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from feedline.core.columns import Array
from feedline.core.rng import Rng
from feedline.vision.edits import WARP_CHANGES, Edit, edit_image
from feedline.vision.image import ImageTransform, fill_for, like
from feedline.vision.modes import Border, Inter
from feedline.vision.resample import resample
from feedline.vision.warp import BLACK, Coefficients, Colour, as_matrix, warp

NO_DRAWS = Rng(0)


@dataclass(frozen=True)
class Move:
    def pixels(self, pixels: Array) -> Array:
        raise NotImplementedError

    def matrix(self, height: int, width: int) -> Array:
        """Takes (x, y, 1) in an image of this size to its place in the result."""
        raise NotImplementedError

    def for_labels(self, fill: int = 0) -> "Move":
        """The same move for class numbers or palette entries, between which lies nothing. New pixels are `fill`."""
        return self

    def for_pil(self) -> "Move":
        """The same move as Pillow's users expect it of a PIL image."""
        return self


@dataclass(frozen=True)
class Window(Move):
    """A region, which may reach outside the image."""

    top: int
    left: int
    height: int
    width: int
    border: Border = Border.CONSTANT
    fill: Colour = BLACK

    def pixels(self, pixels: Array) -> Array:
        rows, columns = pixels.shape[:2]
        top, left = max(0, -self.top), max(0, -self.left)
        bottom, right = max(0, self.top + self.height - rows), max(0, self.left + self.width - columns)
        inside = pixels[self.top + top : self.top + self.height, self.left + left : self.left + self.width]
        if not (top or left or bottom or right):
            return inside
        if self.border is not Border.CONSTANT:
            mode: Any = self.border.value
            taller = inside[np.pad(np.arange(inside.shape[0]), (top, bottom), mode)]
            return np.take(taller, np.pad(np.arange(inside.shape[1]), (left, right), mode), axis=1)
        result = np.empty((self.height, self.width, *pixels.shape[2:]), pixels.dtype)
        result[0] = fill_for(pixels, self.fill)
        result[1:] = result[0]
        result[top : top + inside.shape[0], left : left + inside.shape[1]] = inside
        return result

    def matrix(self, height: int, width: int) -> Array:
        return as_matrix((1, 0, -self.left, 0, 1, -self.top))

    def for_labels(self, fill: int = 0) -> Move:
        return replace(self, fill=(fill, fill, fill))


@dataclass(frozen=True)
class Scale(Move):
    height: int
    width: int
    interpolation: Inter = Inter.BILINEAR
    antialias: bool = True

    def pixels(self, pixels: Array) -> Array:
        return resample(pixels, self.height, self.width, self.interpolation, self.antialias)

    def matrix(self, height: int, width: int) -> Array:
        return as_matrix((self.width / width, 0, 0, 0, self.height / height, 0))

    def for_labels(self, fill: int = 0) -> Move:
        # OpenCV's nearest neighbour is half a pixel off.
        return Scale(self.height, self.width, Inter.NEAREST)


@dataclass(frozen=True)
class Mirror(Move):
    axis: int

    def pixels(self, pixels: Array) -> Array:
        return np.flip(pixels, self.axis)

    def matrix(self, height: int, width: int) -> Array:
        return as_matrix((-1, 0, width, 0, 1, 0) if self.axis else (1, 0, 0, 0, -1, height))


@dataclass(frozen=True)
class Warp(Move):
    """`coefficients` take each point of the result back to the image."""

    coefficients: Coefficients
    height: int
    width: int
    interpolation: Inter = Inter.NEAREST
    fill: Colour = BLACK

    def as_edits(self, height: int, width: int) -> list[Edit] | None:
        """The same warp for the edit kernel, if that can do it on an image of this size."""
        if len(self.coefficients) != 6 or self._size != (height, width):
            return None
        a, b, c, d, e, f = map(abs, self.coefficients)
        # Pillow finds nearest pixels in 16.16 fixed point, as the kernel does, unless that would overflow.
        if max(a * width + b * height + c, d * width + e * height + f) >= 32_000:
            return None
        return [Edit(WARP_CHANGES[self.interpolation], self.coefficients)]

    def pixels(self, pixels: Array) -> Array:
        # What can be fused takes the kernel here too, since Pillow's Arm wheel rounds in another way.
        if edits := self.as_edits(*pixels.shape[:2]):
            return edit_image(pixels, edits, self.fill)
        return warp(pixels, self.coefficients, self._size, self.interpolation, self.fill)

    @property
    def _size(self) -> tuple[int, int]:
        return self.height, self.width

    def matrix(self, height: int, width: int) -> Array:
        return np.linalg.inv(as_matrix(self.coefficients))

    def for_labels(self, fill: int = 0) -> Move:
        return replace(self, interpolation=Inter.NEAREST, fill=(fill, fill, fill))


@dataclass(frozen=True)
class Tilt(Warp):
    """A warp that was given by four points, which OpenCV takes for pixels' centres and Pillow for their corners."""

    def for_pil(self) -> Move:
        matrix = as_matrix((1, 0, -0.5, 0, 1, -0.5)) @ as_matrix(self.coefficients) @ as_matrix((1, 0, 0.5, 0, 1, 0.5))
        return Warp(tuple((matrix.ravel()[:8] / matrix[2, 2]).tolist()), self.height, self.width, self.interpolation)


def moves_for(image: Any, moves: Sequence[Move]) -> list[Move]:
    return [move.for_pil() if isinstance(image, Image.Image) else move for move in moves]


def move_image(image: Any, pixels: Array, moves: list[Move]) -> Any:
    """Moves `pixels`, which are those of `image`, and returns the same kind of image."""
    indexed = isinstance(image, Image.Image) and image.mode in ("P", "1")
    for move in moves:
        pixels = (move.for_labels() if indexed and not isinstance(move, Window) else move).pixels(pixels)
    return like(image, np.ascontiguousarray(pixels))


class Geometric(ImageTransform, builtin=True):
    """An operator that moves pixels. It defines `moves`, so that masks, boxes and keypoints can follow."""

    def moves(self, height: int, width: int, rng: Rng) -> list[Move]:
        raise NotImplementedError

    def apply(self, pixels: Array, rng: Rng = NO_DRAWS) -> Array:
        for move in self.moves(pixels.shape[0], pixels.shape[1], rng):
            pixels = move.pixels(pixels)
        return pixels

    def compute_one(self, image: Any, **keywords: Any) -> Any:
        if not isinstance(image, Image.Image):
            return super().compute_one(image, **keywords)
        moves = self.moves(image.height, image.width, keywords.get("rng", NO_DRAWS))
        return move_image(image, np.asarray(image), moves_for(image, moves))


class KernelOperator(Geometric, builtin=True):
    """A geometric operator that the kernel can also run. Both forms must draw alike and give the same bytes."""

    def kernel_parameters(self) -> dict[str, Any] | None:
        """Its `kind` and the other fields of a native operator, or None if these arguments have no native form."""
        raise NotImplementedError
