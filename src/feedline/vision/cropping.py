"""Operators that cut an image or add a border to it."""

from collections.abc import Sequence
from typing import Any

from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.core.rng import Rng
from feedline.vision.arguments import IMAGE
from feedline.vision.fusion.parameters import BORDERS, Kind
from feedline.vision.image import LONGEST_SIDE, fill_colour, size_pair
from feedline.vision.modes import Border
from feedline.vision.moves import KernelOperator, Move, Window

Sides = tuple[int, int, int, int]


def padding_sides(name: str, padding: Any) -> Sides:
    """Left, top, right and bottom, from those four, from (left and right, top and bottom), or from one for all."""
    given = checks.sequence(name, padding, [1, 2, 4]) if isinstance(padding, list | tuple) else (padding,)
    left, top, right, bottom = (checks.integer(name, side, 0, LONGEST_SIDE) for side in given * (4 // len(given)))
    return left, top, right, bottom


class Padding(KernelOperator, builtin=True):
    """The base of operators that add a border."""

    def __init__(self, padding: Any, fill_value: Any, padding_mode: Border) -> None:
        self.padding = padding_sides("padding", padding)
        self.fill_value = fill_colour("fill_value", fill_value)
        self.padding_mode = checks.instance("padding_mode", padding_mode, Border)

    def _padded(self, height: int, width: int, sides: Sides) -> Window:
        left, top, right, bottom = sides
        return Window(-top, -left, top + height + bottom, left + width + right, self.padding_mode, self.fill_value)

    def _native(self, **parameters: Any) -> dict[str, Any]:
        return {"padding": self.padding, "fill": self.fill_value, "border": BORDERS[self.padding_mode], **parameters}


@shared_args(IMAGE)
class Pad(Padding, builtin=True):
    """Adds a border around the image.

    Args:
        padding, fill_value, padding_mode: shared; see help().
    """

    def __init__(
        self, padding: int | Sequence[int], fill_value: int | Sequence[int] = 0, padding_mode: Border = Border.CONSTANT
    ) -> None:
        super().__init__(padding, fill_value, padding_mode)

    def moves(self, height: int, width: int, rng: Rng) -> list[Move]:
        return [self._padded(height, width, self.padding)]

    def output_size(self, height: int | None, width: int | None) -> tuple[int | None, int | None]:
        left, top, right, bottom = self.padding
        return height and height + top + bottom, width and width + left + right

    def kernel_parameters(self) -> dict[str, Any]:
        return self._native(kind=Kind.PAD)


@shared_args(IMAGE)
class RandomCrop(Padding, builtin=True):
    """Crops a region of a fixed size at a random place, after any padding.

    Args:
        size, padding: shared; see help().
        pad_if_needed: True pads an image that is still too small, by the missing length on both sides. With False, such
            an image is an error.
        fill_value, padding_mode: shared; see help().

    Example:
        >>> import numpy as np
        >>> import feedline as fl
        >>> crop = fl.vision.RandomCrop(32, padding=4)
        >>> crop(np.zeros((32, 32, 3), np.uint8)).shape
        (32, 32, 3)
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

    def moves(self, height: int, width: int, rng: Rng) -> list[Move]:
        padded = self._padded(height, width, self.padding)
        short_y, short_x = max(0, self.size[0] - padded.height), max(0, self.size[1] - padded.width)
        if (short_x or short_y) and not self.pad_if_needed:
            raise ValueError(
                f"it cannot crop {self.size} from an image of {(padded.height, padded.width)}; "
                "pass pad_if_needed=True, or add Resize first"
            )
        grown = self._padded(padded.height, padded.width, (short_x, short_y, short_x, short_y))
        top, left = rng.below(grown.height - self.size[0] + 1), rng.below(grown.width - self.size[1] + 1)
        return [padded, grown, Window(top, left, *self.size)]

    def output_size(self, height: int | None, width: int | None) -> tuple[int, int]:
        return self.size

    def kernel_parameters(self) -> dict[str, Any] | None:
        height, width = self.size
        return self._native(kind=Kind.RANDOM_CROP, height=height, width=width, pad_if_needed=self.pad_if_needed)


@shared_args(IMAGE)
class CenterCrop(KernelOperator, builtin=True):
    """Crops a region from the middle of the image. A smaller image is padded with zeros.

    Args:
        size: shared; see help().
        round_to_even: matters where the middle falls between two pixels. False starts the crop at the earlier one, as
            MindSpore does. True starts it where torchvision does.

    Example:
        >>> import numpy as np
        >>> import feedline as fl
        >>> fl.vision.CenterCrop(224)(np.zeros((256, 341, 3), np.uint8)).shape
        (224, 224, 3)
    """

    def __init__(self, size: int | Sequence[int], *, round_to_even: bool = False) -> None:
        self.size = size_pair("size", size)
        self.round_to_even = checks.boolean("round_to_even", round_to_even)

    def _start(self, outer: int, inner: int) -> int:
        if not self.round_to_even:
            return (outer - inner) // 2
        return round((outer - inner) / 2) if outer >= inner else -((inner - outer) // 2)

    def moves(self, height: int, width: int, rng: Rng) -> list[Move]:
        return [Window(self._start(height, self.size[0]), self._start(width, self.size[1]), *self.size)]

    def output_size(self, height: int | None, width: int | None) -> tuple[int, int]:
        return self.size

    def kernel_parameters(self) -> dict[str, Any]:
        height, width = self.size
        return {"kind": Kind.CENTER_CROP, "height": height, "width": width, "round_to_even": self.round_to_even}


@shared_args(IMAGE)
class PadToSize(Padding, builtin=True):
    """Pads the image to a fixed size. A larger image is an error.

    Args:
        size: shared; see help().
        offset: the border at the (top, left) in pixels, or one number for both. By default the image is centred.
        fill_value, padding_mode: shared; see help().
    """

    def __init__(
        self,
        size: int | Sequence[int],
        offset: int | Sequence[int] | None = None,
        fill_value: int | Sequence[int] = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        super().__init__(0, fill_value, padding_mode)
        self.size = size_pair("size", size)
        self.offset = None if offset is None else size_pair("offset", offset, 0)

    def moves(self, height: int, width: int, rng: Rng) -> list[Move]:
        spare_y, spare_x = self.size[0] - height, self.size[1] - width
        top, left = self.offset or (spare_y // 2, spare_x // 2)
        if not (0 <= top <= spare_y and 0 <= left <= spare_x):
            place = f" at {self.offset}" if self.offset else ""
            raise ValueError(f"an image of {(height, width)}{place} does not fit in {self.size}; add Resize first")
        return [Window(-top, -left, *self.size, self.padding_mode, self.fill_value)]

    def output_size(self, height: int | None, width: int | None) -> tuple[int, int]:
        return self.size

    def kernel_parameters(self) -> None:
        return None


@shared_args(IMAGE)
class Crop(KernelOperator, builtin=True):
    """Crops a fixed region, which must lie inside the image.

    Args:
        coordinates: the (top, left) corner of the region, in pixels.
        size: shared; see help().
    """

    def __init__(self, coordinates: Sequence[int], size: int | Sequence[int]) -> None:
        self.coordinates = size_pair("coordinates", checks.sequence("coordinates", coordinates, [2]), 0)
        self.size = size_pair("size", size)

    def moves(self, height: int, width: int, rng: Rng) -> list[Move]:
        if self.coordinates[0] + self.size[0] > height or self.coordinates[1] + self.size[1] > width:
            raise ValueError(
                f"it cannot crop {self.size} at {self.coordinates} from an image of {(height, width)}; "
                "add Resize or Pad first"
            )
        return [Window(*self.coordinates, *self.size)]

    def output_size(self, height: int | None, width: int | None) -> tuple[int, int]:
        return self.size

    def kernel_parameters(self) -> dict[str, Any]:
        (top, left), (height, width) = self.coordinates, self.size
        return {"kind": Kind.CROP, "x": left, "y": top, "height": height, "width": width}
