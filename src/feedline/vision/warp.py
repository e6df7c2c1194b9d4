"""Affine and perspective warps of an array, with Pillow's pixels.

Coefficients are the rows of the matrix that takes a point of the result back to the image: six, or eight with
perspective.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from feedline.core import checks
from feedline.core.columns import Array
from feedline.vision.image import as_type, fill_for
from feedline.vision.modes import Inter
from feedline.vision.resample import PILLOW_FILTERS

Coefficients = tuple[float, ...]
Colour = tuple[int, int, int]
Point = tuple[float, float]

BLACK = (0, 0, 0)


def warp_filter(name: str, value: Any) -> Inter:
    """NEAREST, BILINEAR or BICUBIC. A warp has no area to average, so AREA is BILINEAR, as in OpenCV."""
    if checks.instance(name, value, Inter) is Inter.ANTIALIAS:
        raise ValueError(f"{name} cannot be Inter.ANTIALIAS in a warp; use Inter.BICUBIC")
    return {Inter.AREA: Inter.BILINEAR, Inter.PILCUBIC: Inter.BICUBIC}.get(value, Inter(value))


def as_matrix(coefficients: Coefficients) -> Array:
    return np.array([*(*coefficients, 0, 0)[:8], 1], np.float64).reshape(3, 3)


def warp(pixels: Array, coefficients: Coefficients, size: tuple[int, int], filter: Inter, fill: Colour) -> Array:
    method = Image.Transform.AFFINE if len(coefficients) == 6 else Image.Transform.PERSPECTIVE
    levels = fill_for(pixels, fill)

    def run(plane: Array, outside: Any) -> Array:
        image = Image.fromarray(plane)
        return np.array(image.transform(size[::-1], method, coefficients, PILLOW_FILTERS[filter], fillcolor=outside))

    if pixels.dtype == np.uint8 and pixels.shape[2:] in ((), (3,)):
        return run(pixels, levels)
    height, width = pixels.shape[:2]
    if filter is Inter.NEAREST:
        sources = run(np.arange(height * width, dtype=np.int32).reshape(height, width), -1)
        result: Array = pixels.reshape(height * width, *pixels.shape[2:])[sources]
        result[sources < 0] = levels
        return result
    planes = np.moveaxis(np.atleast_3d(pixels if pixels.dtype == np.uint8 else pixels.astype(np.float32)), 2, 0)
    result = np.stack([run(plane, level) for plane, level in zip(planes, levels, strict=True)], axis=2)
    return as_type(result.reshape(*size, *pixels.shape[2:]), pixels.dtype)


def _about(linear: Sequence[float], centre: Point, target: Point) -> Coefficients:
    """Completes an inverse linear map, so that `centre` in the image lands on `target` in the result."""
    a, b, d, e = linear
    return a, b, centre[0] - (a * target[0] + b * target[1]), d, e, centre[1] - (d * target[0] + e * target[1])


def rotation(degrees: float, centre: Point, target: Point | None = None) -> Coefficients:
    """Counter-clockwise. Rounding makes quarter turns exact."""
    angle = math.radians(degrees % 360)
    cos, sin = round(math.cos(angle), 15), round(math.sin(angle), 15)
    return _about((cos, -sin, sin, cos), centre, target or centre)


def affine(degrees: float, shift: Point, scale: float, shear: Point, centre: Point) -> Coefficients:
    """Shears along x, then y, turns clockwise, scales and shifts."""
    cos, minus_sin, _, sin, _, _ = rotation(-degrees, centre)
    along_x, along_y = (math.tan(math.radians(angle)) for angle in shear)
    unshear = np.array([[1 + along_x * along_y, along_x], [along_y, 1]])
    linear = (unshear[:, :1] * (cos, minus_sin) + unshear[:, 1:] * (sin, cos)) / scale
    return _about(linear.ravel().tolist(), centre, (centre[0] + shift[0], centre[1] + shift[1]))


def perspective(starts: Sequence[Point], ends: Sequence[Point]) -> Coefficients | None:
    """Takes four pixels' centres to four others. None if no warp does that."""
    rows: list[tuple[float, ...]] = []
    sources = np.add(starts, 0.5)
    for (u, v), (x, y) in zip(sources, np.add(ends, 0.5), strict=True):
        rows += [(x, y, 1, 0, 0, 0, -u * x, -u * y), (0, 0, 0, x, y, 1, -v * x, -v * y)]
    try:
        coefficients = tuple(np.linalg.solve(rows, sources.ravel()).tolist())
    except np.linalg.LinAlgError:
        return None
    return coefficients if np.linalg.matrix_rank(as_matrix(coefficients)) == 3 else None
