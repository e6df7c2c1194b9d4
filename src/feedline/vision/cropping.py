"""Operators that cut an image or add a border to it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.rng import Rng
from feedline.vision.image import LONGEST_SIDE, fill_colour, size_pair
from feedline.vision.kernel import BORDERS, KernelOperator, Kind
from feedline.vision.modes import Border

Sides = tuple[int, int, int, int]


def padding_sides(name: str, padding: Any) -> Sides:
    """Left, top, right and bottom, from those four, from (left and right, top and bottom), or from one for all."""
    given = checks.sequence(name, padding, [1, 2, 4]) if isinstance(padding, list | tuple) else (padding,)
    left, top, right, bottom = (checks.integer(name, side, 0, LONGEST_SIDE) for side in given * (4 // len(given)))
    return left, top, right, bottom


def pad(pixels: Array, sides: Sides, border: Border = Border.CONSTANT, fill: Sequence[int] = (0, 0, 0)) -> Array:
    left, top, right, bottom = sides
    if not any(sides):
        return pixels
    height, width, *channels = pixels.shape
    if border is not Border.CONSTANT:
        mode: Any = border.value
        rows = np.pad(np.arange(height), (top, bottom), mode)
        return np.take(pixels[rows], np.pad(np.arange(width), (left, right), mode), axis=1)
    if channels != [3] and len(set(fill)) > 1:
        raise ValueError(f"fill_value {tuple(fill)} is a colour, but the image has shape {pixels.shape}")
    result = np.empty((top + height + bottom, left + width + right, *channels), pixels.dtype)
    result[...] = fill if channels == [3] else fill[0]
    result[top : top + height, left : left + width] = pixels
    return result


class Padding(KernelOperator):
    """The base of operators that add a border."""

    def __init__(self, padding: Any, fill_value: Any, padding_mode: Border) -> None:
        self.padding = padding_sides("padding", padding)
        self.fill_value = fill_colour("fill_value", fill_value)
        self.padding_mode = checks.instance("padding_mode", padding_mode, Border)

    def _native(self, **parameters: Any) -> dict[str, Any]:
        return {"padding": self.padding, "fill": self.fill_value, "border": BORDERS[self.padding_mode], **parameters}


class Pad(Padding):
    """Adds a border: one width for all sides, (left and right, top and bottom), or (left, top, right, bottom)."""

    def __init__(
        self, padding: int | Sequence[int], fill_value: int | Sequence[int] = 0, padding_mode: Border = Border.CONSTANT
    ) -> None:
        super().__init__(padding, fill_value, padding_mode)

    def apply(self, pixels: Array) -> Array:
        return pad(pixels, self.padding, self.padding_mode, self.fill_value)

    def output_size(self, height: int | None, width: int | None) -> tuple[int | None, int | None]:
        left, top, right, bottom = self.padding
        return height and height + top + bottom, width and width + left + right

    def kernel_parameters(self) -> dict[str, Any]:
        return self._native(kind=Kind.PAD)


class RandomCrop(Padding):
    """Pads as `Pad` does, then crops `size` at a random place.

    With `pad_if_needed`, an image that is still too small gets the missing length on both sides.
    """

    random = True

    def __init__(
        self,
        size: int | Sequence[int],
        padding: int | Sequence[int] | None = None,
        pad_if_needed: bool = False,
        fill_value: int | Sequence[int] = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        super().__init__(0 if padding is None else padding, fill_value, padding_mode)
        self.size = size_pair("size", size)
        self.pad_if_needed = checks.boolean("pad_if_needed", pad_if_needed)

    def apply(self, pixels: Array, rng: Rng) -> Array:
        height, width = self.size
        pixels = pad(pixels, self.padding, self.padding_mode, self.fill_value)
        short_y, short_x = max(0, height - pixels.shape[0]), max(0, width - pixels.shape[1])
        if (short_x or short_y) and not self.pad_if_needed:
            raise ValueError(
                f"it cannot crop {self.size} from an image of {pixels.shape[:2]}; "
                "pass pad_if_needed=True, or add Resize first"
            )
        pixels = pad(pixels, (short_x, short_y, short_x, short_y), self.padding_mode, self.fill_value)
        top, left = rng.below(pixels.shape[0] - height + 1), rng.below(pixels.shape[1] - width + 1)
        return pixels[top : top + height, left : left + width]

    def output_size(self, height: int | None, width: int | None) -> tuple[int, int]:
        return self.size

    def kernel_parameters(self) -> dict[str, Any]:
        height, width = self.size
        return self._native(kind=Kind.RANDOM_CROP, height=height, width=width, pad_if_needed=self.pad_if_needed)


class CenterCrop(KernelOperator):
    """Crops `size` from the middle. A smaller image is padded with zeros.

    Where the middle falls between two pixels, the crop starts at the earlier one, as in MindSpore. With
    `round_to_even` it starts where torchvision's does.
    """

    def __init__(self, size: int | Sequence[int], *, round_to_even: bool = False) -> None:
        self.size = size_pair("size", size)
        self.round_to_even = checks.boolean("round_to_even", round_to_even)

    def _start(self, outer: int, inner: int) -> int:
        if not self.round_to_even:
            return (outer - inner) // 2
        return round((outer - inner) / 2) if outer >= inner else -((inner - outer) // 2)

    def apply(self, pixels: Array) -> Array:
        (height, width), (rows, columns) = self.size, pixels.shape[:2]
        top, left = self._start(rows, height), self._start(columns, width)
        inside = pixels[max(0, top) : top + height, max(0, left) : left + width]
        return pad(inside, (max(0, -left), max(0, -top), max(0, left + width - columns), max(0, top + height - rows)))

    def output_size(self, height: int | None, width: int | None) -> tuple[int, int]:
        return self.size

    def kernel_parameters(self) -> dict[str, Any]:
        height, width = self.size
        return {"kind": Kind.CENTER_CROP, "height": height, "width": width, "round_to_even": self.round_to_even}
