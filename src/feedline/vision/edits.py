"""Changes that keep an image's size, as plain data: colour adjustments, small warps and blurs.

An operator only draws a list of edits. Pillow defines their pixels, and OpenCV those of the blur. For RGB images, the
native kernel gives the same bytes.
"""

import enum
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from feedline.core.columns import Array, Column
from feedline.core.errors import require
from feedline.core.rng import Keys, Rng
from feedline.vision import float_colour
from feedline.vision.edit_kernel import (
    LONGEST_NATIVE_SIDE,
    EditKernel,
    NativeEdit,
    edit_column,
    edit_natively,
    suits_kernel,
)
from feedline.vision.image import ImageTransform, as_type, channel_count
from feedline.vision.modes import Inter
from feedline.vision.warp import BLACK, Colour, warp


class Change(enum.IntEnum):
    """The numbers are those of `native/image/edits.h`, and for the blur that of `native/bindings/edits.cpp`."""

    BRIGHTNESS = 0
    CONTRAST = 1
    SATURATION = 2
    HUE = 3
    SHARPNESS = 4
    POSTERIZE = 5
    SOLARIZE = 6
    AUTO_CONTRAST = 7
    EQUALIZE = 8
    WARP_NEAREST = 9
    WARP_BILINEAR = 10
    WARP_BICUBIC = 11
    GAUSSIAN_BLUR = -1


class Edit(NamedTuple):
    change: Change
    amounts: tuple[float, ...] = ()


WARPS = {Change.WARP_NEAREST: Inter.NEAREST, Change.WARP_BILINEAR: Inter.BILINEAR, Change.WARP_BICUBIC: Inter.BICUBIC}
WARP_CHANGES = {filter: change for change, filter in WARPS.items()}
INVERT = Edit(Change.SOLARIZE, (0, 255))

_PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "F")
_NO_DRAWS = Rng(0)


def _point(image: Image.Image, level: Callable[[int], int]) -> Image.Image:
    return image.point([level(value) for value in range(256)] * len(image.getbands()))


def _shift_hue(image: Image.Image, share: float) -> Image.Image:
    if image.mode == "L":
        return image
    hue, *others = image.convert("HSV").split()
    return Image.merge("HSV", [_point(hue, lambda value: (value + int(share * 255)) % 256), *others]).convert("RGB")


_PILLOW: dict[Change, Callable[..., Image.Image]] = {
    Change.BRIGHTNESS: lambda image, factor: ImageEnhance.Brightness(image).enhance(factor),
    Change.CONTRAST: lambda image, factor: ImageEnhance.Contrast(image).enhance(factor),
    Change.SATURATION: lambda image, factor: ImageEnhance.Color(image).enhance(factor),
    Change.HUE: _shift_hue,
    Change.SHARPNESS: lambda image, factor: ImageEnhance.Sharpness(image).enhance(factor),
    Change.POSTERIZE: lambda image, bits: ImageOps.posterize(image, int(bits)),
    Change.SOLARIZE: lambda image, low, high: _point(image, lambda at: 255 - at if low <= at <= high else at),
    Change.AUTO_CONTRAST: lambda image, cutoff=0, *ignore: ImageOps.autocontrast(image, cutoff, ignore),
    Change.EQUALIZE: ImageOps.equalize,
}
_FLOATS: dict[Change, Callable[..., Array]] = {
    Change.BRIGHTNESS: np.multiply,
    Change.CONTRAST: float_colour.contrast,
    Change.SATURATION: float_colour.saturation,
    Change.HUE: float_colour.hue,
    Change.SHARPNESS: float_colour.sharpness,
}


def recolour(pixels: Array, function: Callable[[Array], Array]) -> Array:
    """Passes the HW grey or HWC RGB part of an image through `function`, and keeps its alpha."""
    channels = channel_count(pixels)
    if channels > 4:
        raise ValueError(f"it needs a grey or RGB image, and got shape {pixels.shape}; put the channels last")
    if pixels.ndim == 2 or channels == 3:
        return function(pixels)
    result = pixels.copy()
    colour = result[..., :3] if channels == 4 else result[..., 0]
    colour[...] = function(colour)
    return result


def need_bytes(pixels: Array) -> Array:
    if pixels.dtype != np.uint8:
        raise TypeError(f"it needs a uint8 image, and got {pixels.dtype}; move it before Normalize, Rescale or a cast")
    return pixels


def _blur(pixels: Array, width: float, height: float, sigma_x: float, sigma_y: float) -> Array:
    cv2 = require("cv2", "opencv", "GaussianBlur")
    usable = pixels if pixels.dtype in (np.uint8, np.uint16, np.float32) else pixels.astype(np.float64)
    result = cv2.GaussianBlur(usable, (int(width), int(height)), sigmaX=sigma_x, sigmaY=sigma_y)
    return as_type(result.reshape(pixels.shape), pixels.dtype)


def _edit_in_python(pixels: Array, edit: Edit, fill: Colour) -> Array:
    change, amounts = edit
    if change == Change.GAUSSIAN_BLUR:
        return _blur(pixels, *amounts)
    if change in WARPS:
        return warp(pixels, amounts, (pixels.shape[0], pixels.shape[1]), WARPS[change], fill)
    if pixels.dtype.kind == "f" and change in _FLOATS:
        return recolour(pixels, lambda part: _FLOATS[change](part, *amounts).astype(part.dtype, copy=False))
    return recolour(need_bytes(pixels), lambda part: np.array(_PILLOW[change](Image.fromarray(part), *amounts)))


def _has_native_form(edit: Edit) -> bool:
    change, amounts = edit
    if change == Change.GAUSSIAN_BLUR:
        return max(amounts[:2]) <= LONGEST_NATIVE_SIDE
    return not (change == Change.AUTO_CONTRAST and amounts)


def for_kernel(edits: Sequence[Edit], fill: Colour) -> list[NativeEdit] | None:
    return [(int(change), amounts, fill) for change, amounts in edits] if all(map(_has_native_form, edits)) else None


def edit_image(pixels: Array, edits: Sequence[Edit], fill: Colour = BLACK) -> Array:
    if edits and suits_kernel(pixels) and (native_edits := for_kernel(edits, fill)):
        result = np.empty(pixels.shape, np.uint8)
        edit_natively([pixels], [native_edits], [result])
        return result
    for edit in edits:
        pixels = _edit_in_python(pixels, edit, fill)
    return pixels


def with_plain_colours(image: Any) -> Any:
    """A PIL image with a palette or in another colour space, as RGB. Anything else as it is."""
    if isinstance(image, Image.Image) and image.mode not in _PLAIN_MODES and not image.mode.startswith("I"):
        return image.convert("RGBA" if image.has_transparency_data else "RGB")
    return image


class ColourOperator(ImageTransform, builtin=True):
    """The base of operators that work on a pixel's colour, which for a palette image is not its value."""

    def compute_one(self, image: Any, **keywords: Any) -> Any:
        return super().compute_one(with_plain_colours(image), **keywords)


class EditOperator(ColourOperator, builtin=True):
    """An operator that is a list of edits. `fill_value` is for those that warp."""

    fill_value: Colour = BLACK
    fused_by = EditKernel

    def edits(self, height: int, width: int, rng: Rng) -> Sequence[Edit]:
        raise NotImplementedError

    def apply(self, pixels: Array, rng: Rng = _NO_DRAWS) -> Array:
        return edit_image(pixels, self.edits(pixels.shape[0], pixels.shape[1], rng), self.fill_value)

    def native_edits(self, height: int, width: int, rng: Rng) -> list[NativeEdit] | None:
        return for_kernel(self.edits(height, width, rng), self.fill_value)

    def compute_chunk(self, *columns: Column, keys: Keys | None = None, **keywords: Any) -> Any:
        if len(columns) > 1 or not self.builtin:
            return NotImplemented
        results, undone = edit_column(
            [self], columns[0], [np.zeros(len(columns[0]), np.uint64) if keys is None else keys]
        )
        return NotImplemented if len(undone) else results
