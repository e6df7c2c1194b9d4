"""Operators that turn, shear and tilt an image."""

import math
from collections.abc import Sequence
from typing import Any

from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.core.rng import Rng
from feedline.vision.arguments import IMAGE
from feedline.vision.edit_kernel import EditKernel, NativeEdit
from feedline.vision.edits import for_kernel
from feedline.vision.image import LONGEST_SIDE, fill_colour
from feedline.vision.modes import Inter
from feedline.vision.moves import Geometric, Move, Tilt, Warp
from feedline.vision.warp import Point, affine, perspective, rotation, warp_filter

_LARGEST = float(LONGEST_SIDE)


def _point(name: str, value: Any, limit: float = _LARGEST) -> Point:
    x, y = (checks.number(name, item, -limit, limit) for item in checks.sequence(name, value, [2]))
    return x, y


def _angles(name: str, value: Any) -> tuple[float, float]:
    if isinstance(value, list | tuple):
        return checks.interval(name, value, -_LARGEST, _LARGEST)
    return -checks.number(name, value, 0, _LARGEST), float(value)


def _ranges(name: str, value: Any, limit: float) -> tuple[tuple[float, float], tuple[float, float]]:
    """The ranges along x and y, from (lowest, highest) for x alone or from those of both."""
    ends = (*checks.sequence(name, value, [2, 4]), 0, 0)
    return checks.interval(name, ends[:2], -limit, limit), checks.interval(name, ends[2:4], -limit, limit)


class Warping(Geometric, builtin=True):
    """The base of operators that are one affine `Warp`."""

    fused_by = EditKernel

    def native_edits(self, height: int, width: int, rng: Rng) -> list[NativeEdit] | None:
        (move,) = self.moves(height, width, rng)
        assert isinstance(move, Warp)
        edits = move.as_edits(height, width)
        return None if edits is None else for_kernel(edits, move.fill)


class Turning(Warping, builtin=True):
    """The base of the rotations."""

    def __init__(self, resample: Inter, expand: bool, center: Any, fill_value: Any) -> None:
        self.resample = warp_filter("resample", resample)
        self.expand_image = checks.boolean("expand", expand)
        self.center = None if center is None else _point("center", center)
        self.fill_value = fill_colour("fill_value", fill_value)

    def _turn(self, degrees: float, height: int, width: int) -> list[Move]:
        middle = width / 2, height / 2
        if self.expand_image:
            cos, sin = map(abs, rotation(degrees, middle)[:2])
            across, down = (width * cos + height * sin) / 2, (width * sin + height * cos) / 2
            if sin and cos:
                across, down = (math.ceil(at + half) - at for at, half in zip(middle, (across, down), strict=True))
            coefficients, height, width = rotation(degrees, middle, (across, down)), round(2 * down), round(2 * across)
        else:
            coefficients = rotation(degrees, (self.center[0] + 0.5, self.center[1] + 0.5) if self.center else middle)
        return [Warp(coefficients, height, width, self.resample, self.fill_value)]

    def output_size(self, height: int | None, width: int | None) -> tuple[int | None, int | None]:
        return (None, None) if self.expand_image else (height, width)


@shared_args(IMAGE)
class Rotate(Turning, builtin=True):
    """Turns the image by a fixed angle.

    Args:
        degrees: the angle, counter-clockwise. A negative one turns clockwise.
        resample, expand, center, fill_value: shared; see help().
    """

    def __init__(
        self,
        degrees: float,
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill_value: int | Sequence[int] = 0,
    ) -> None:
        super().__init__(resample, expand, center, fill_value)
        self.degrees = checks.number("degrees", degrees, -_LARGEST, _LARGEST)

    def moves(self, height: int, width: int, rng: Rng) -> list[Move]:
        return self._turn(self.degrees, height, width)


@shared_args(IMAGE)
class RandomRotation(Turning, builtin=True):
    """Turns the image by a random angle.

    Args:
        degrees: the (lowest, highest) angle, counter-clockwise, which is drawn evenly. One number x stands for (-x, x).
        resample, expand, center, fill_value: shared; see help().
    """

    random = True

    def __init__(
        self,
        degrees: float | Sequence[float],
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill_value: int | Sequence[int] = 0,
    ) -> None:
        super().__init__(resample, expand, center, fill_value)
        self.degrees = _angles("degrees", degrees)

    def moves(self, height: int, width: int, rng: Rng) -> list[Move]:
        return self._turn(rng.uniform(*self.degrees), height, width)


class Shearing(Warping, builtin=True):
    """The base of the affine operators."""

    def __init__(self, resample: Inter, fill_value: Any) -> None:
        self.resample = warp_filter("resample", resample)
        self.fill_value = fill_colour("fill_value", fill_value)

    def _warp(self, height: int, width: int, degrees: float, shift: Point, scale: float, shear: Point) -> list[Move]:
        coefficients = affine(degrees, shift, scale, shear, (width / 2, height / 2))
        return [Warp(coefficients, height, width, self.resample, self.fill_value)]


@shared_args(IMAGE)
class Affine(Shearing, builtin=True):
    """Shears, turns and scales the image about its middle, then shifts it.

    Args:
        degrees: the angle to turn by, clockwise, from -180 to 180.
        translate: the shift along (x, y), as shares of the width and height, from -1 to 1.
        scale: the factor to enlarge by, above 0. 1 keeps the size.
        shear: the angle to shear by in degrees: one number along x, or a pair along (x, y).
        resample, fill_value: shared; see help().
    """

    def __init__(
        self,
        degrees: float,
        translate: Sequence[float],
        scale: float,
        shear: float | Sequence[float],
        resample: Inter = Inter.NEAREST,
        fill_value: int | Sequence[int] = 0,
    ) -> None:
        super().__init__(resample, fill_value)
        self.degrees = checks.number("degrees", degrees, -180, 180)
        self.translate = _point("translate", translate, 1)
        self.scale = checks.positive("scale", checks.number("scale", scale, high=_LARGEST))
        self.shear = _point("shear", shear if isinstance(shear, list | tuple) else (shear, 0), 180)

    def moves(self, height: int, width: int, rng: Rng) -> list[Move]:
        shift = self.translate[0] * width, self.translate[1] * height
        return self._warp(height, width, self.degrees, shift, self.scale, self.shear)


@shared_args(IMAGE)
class RandomAffine(Shearing, builtin=True):
    """Applies `Affine` with each amount drawn evenly from a range. The shift is rounded to whole pixels.

    Args:
        degrees: the (lowest, highest) angle to turn by, clockwise. One number x stands for (-x, x).
        translate: the (lowest, highest) shift along x as a share of the width, or four numbers: those, then the same
            along y. This is not torchvision's meaning: its (0.1, 0.2) is (-0.1, 0.1, -0.2, 0.2) here.
        scale: the (lowest, highest) factor to enlarge by. By default the size is kept.
        shear: the range of the shear in degrees: one number for either direction along x, or two or four numbers as for
            `translate`.
        resample, fill_value: shared; see help().
    """

    random = True

    def __init__(
        self,
        degrees: float | Sequence[float],
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: float | Sequence[float] | None = None,
        resample: Inter = Inter.NEAREST,
        fill_value: int | Sequence[int] = 0,
    ) -> None:
        super().__init__(resample, fill_value)
        self.degrees = _angles("degrees", degrees)
        self.translate = _ranges("translate", (0, 0) if translate is None else translate, 1)
        self.scale = checks.interval("scale", (1, 1) if scale is None else scale, 0, _LARGEST)
        checks.positive("scale's upper end", self.scale[1])
        self.shear = _ranges("shear", shear if isinstance(shear, list | tuple) else _angles("shear", shear or 0), 360)

    def moves(self, height: int, width: int, rng: Rng) -> list[Move]:
        degrees, x, y, scale, along_x, along_y = (
            rng.uniform(*ends) for ends in (self.degrees, *self.translate, self.scale, *self.shear)
        )
        shift = round(x * width), round(y * height)
        return self._warp(height, width, degrees, shift, scale or self.scale[1], (along_x, along_y))


class Perspective(Geometric, builtin=True):
    """Tilts the image so that four given points land on four others. The pixels that it uncovers are black.

    On an array a point is a pixel's centre, as in OpenCV. On a PIL image it is the pixel's top left corner, as in
    Pillow and torchvision.

    Args:
        start_points: four (x, y) points in the image, in pixels. No three may lie on one line.
        end_points: the four (x, y) places that those points move to, in the same order.
        interpolation: the `Inter` filter that computes the new pixels. ANTIALIAS is not allowed.
    """

    def __init__(
        self,
        start_points: Sequence[Sequence[float]],
        end_points: Sequence[Sequence[float]],
        interpolation: Inter = Inter.BILINEAR,
    ) -> None:
        starts = [_point("start_points", point) for point in checks.sequence("start_points", start_points, [4])]
        ends = [_point("end_points", point) for point in checks.sequence("end_points", end_points, [4])]
        if (coefficients := perspective(starts, ends)) is None:
            raise ValueError("start_points and end_points must each be four corners, with no three on one line")
        self.coefficients = coefficients
        self.interpolation = warp_filter("interpolation", interpolation)

    def moves(self, height: int, width: int, rng: Rng) -> list[Move]:
        return [Tilt(self.coefficients, height, width, self.interpolation)]


@shared_args(IMAGE)
class RandomPerspective(Geometric, builtin=True):
    """Tilts some of the images, by moving each corner inwards at random. The pixels that it uncovers are black.

    Args:
        distortion_scale: the farthest that a corner moves, as a share of half the image's side, from 0 to 1.
        prob: shared; see help().
        interpolation: the `Inter` filter that computes the new pixels. ANTIALIAS is not allowed.
    """

    random = True

    def __init__(self, distortion_scale: float = 0.5, prob: float = 0.5, interpolation: Inter = Inter.BICUBIC) -> None:
        self.distortion_scale = checks.probability("distortion_scale", distortion_scale)
        self.prob = checks.probability("prob", prob)
        self.interpolation = warp_filter("interpolation", interpolation)

    def moves(self, height: int, width: int, rng: Rng) -> list[Move]:
        if rng.random() >= self.prob:
            return []

        def inwards(at: int, side: int) -> int:
            return abs(at - rng.below(int(side / 2 * self.distortion_scale) + 1))

        corners = [(0, 0), (width - 1, 0), (width - 1, height - 1), (0, height - 1)]
        coefficients = perspective(corners, [(inwards(x, width), inwards(y, height)) for x, y in corners])
        return [] if coefficients is None else [Tilt(coefficients, height, width, self.interpolation)]
