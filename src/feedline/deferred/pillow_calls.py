"""The calls of Pillow that have a kernel. Each takes only arguments that it is sure of, and leaves Pillow the rest."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from feedline.core.native import kernels
from feedline.deferred.patches import shortcut
from feedline.deferred.pixels import FARTHEST_POINT, LONGEST_SIDE, Flat, Move, Pixels, Size, Transposed
from feedline.deferred.rounding import PILLOW_FUSES
from feedline.deferred.storage import any_pixels, deferred_pixels, derived

_Resampling, _Transpose = Image.Resampling, Image.Transpose
# The numbers of `Filter` in native/image/filter_weights.h.
_FILTERS = {
    _Resampling.NEAREST: 0,
    _Resampling.BOX: 1,
    _Resampling.BILINEAR: 2,
    _Resampling.BICUBIC: 3,
    _Resampling.LANCZOS: 4,
}
_DEGREES = {_Resampling.NEAREST: 0, _Resampling.BILINEAR: 1, _Resampling.BICUBIC: 3}
# The flips, and whether rows and columns then change places.
_TURNS = {
    _Transpose.FLIP_LEFT_RIGHT: ([Move.FLIP_X], False),
    _Transpose.FLIP_TOP_BOTTOM: ([Move.FLIP_Y], False),
    _Transpose.ROTATE_180: ([Move.FLIP_Y, Move.FLIP_X], False),
    _Transpose.ROTATE_90: ([Move.FLIP_X], True),
    _Transpose.ROTATE_270: ([Move.FLIP_Y], True),
    _Transpose.TRANSPOSE: ([], True),
    _Transpose.TRANSVERSE: ([Move.FLIP_Y, Move.FLIP_X], True),
}
_SMOOTH = ((3, 3), 13, 0, (1, 1, 1, 1, 5, 1, 1, 1, 1))
_LARGEST_FACTOR, _LARGEST_BLUR = 256, 16

_WHOLE = (int, np.int32, np.int64)
_REAL = (*_WHOLE, float, np.float32, np.float64)


def _resizes_rows_first() -> bool:
    """The order shows in the rounding. Our kernel, like Pillow 13, starts with columns where mostly they shrink."""
    image = Image.frombytes("L", (8, 32), bytes(level * 89 % 256 for level in range(256))).im
    narrowed = image.resize((7, 32), _Resampling.BICUBIC)
    return list(image.resize((7, 9), _Resampling.BICUBIC)) == list(narrowed.resize((7, 9), _Resampling.BICUBIC))


_ROWS_FIRST = _resizes_rows_first()


def _numbers(values: Any, count: int, low: float, high: float, kinds: tuple[type, ...] = _REAL) -> bool:
    if type(values) not in (tuple, list) or len(values) != count:
        return False
    for value in values:  # noqa: SIM110 (twice as fast as `all`)
        if type(value) not in kinds or not low <= value <= high:
            return False
    return True


def _size(size: Any) -> Size | None:
    return (int(size[0]), int(size[1])) if _numbers(size, 2, 1, LONGEST_SIDE, _WHOLE) else None


def _choice(options: dict[Any, Any], value: Any) -> Any:
    return options.get(value) if isinstance(value, int) else None


def _edited(image: Any, pixels: Pixels, kernel: Callable[..., bytes], *arguments: Any) -> Image.Image:
    return derived(image, Pixels(pixels.size, kernel(pixels.data(), pixels.size, *arguments)))


def _copy(image: Any) -> Any:
    return derived(image, pixels) if (pixels := deferred_pixels(image)) else NotImplemented


def _convert(image: Any, mode: Any = None, matrix: Any = None, dither: Any = None) -> Any:
    if type(mode) is not str or mode not in ("RGB", "L") or matrix is not None or dither is not None:
        return NotImplemented
    if "transparency" in image.info or not (pixels := deferred_pixels(image)):
        return NotImplemented
    if mode == "L" and image.mode == "RGB":
        pixels = Pixels(pixels.size, kernels.rgb_grey(pixels.data(), pixels.size))
    return derived(image, pixels, mode)


def _crop(image: Any, box: Any = None) -> Any:
    if not _numbers(box, 4, -FARTHEST_POINT, FARTHEST_POINT):
        return NotImplemented
    left, top, right, bottom = map(round, box)
    size = _size((right - left, bottom - top))
    if size is None or (Image.MAX_IMAGE_PIXELS is not None and math.prod(size) > Image.MAX_IMAGE_PIXELS):
        return NotImplemented
    return derived(image, pixels.window(left, top, size)) if (pixels := deferred_pixels(image)) else NotImplemented


def _resize(image: Any, size: Any, resample: Any = None, box: Any = None, reducing_gap: Any = None) -> Any:
    size, filter = _size(size), _choice(_FILTERS, _Resampling.BICUBIC if resample is None else resample)
    if size is None or size == image.size or filter is None or box is not None or reducing_gap is not None:
        return NotImplemented
    # Some versions of Pillow resize a very tall image in a way of its own.
    if image.height > 100 * image.width or not (pixels := any_pixels(image) if filter else deferred_pixels(image)):
        return NotImplemented
    if _ROWS_FIRST and size[0] != image.width and size[1] < image.height:
        pixels = pixels.resized((size[0], image.height), filter)
    return derived(image, pixels.resized(size, filter))


def _transpose(image: Any, method: Any) -> Any:
    turn = _choice(_TURNS, method)
    # Pillow turns one channel faster than we turn three.
    if not turn or (turn[1] and image.mode == "L") or not (pixels := deferred_pixels(image)):
        return NotImplemented
    for flip in turn[0]:
        pixels = pixels.flipped(flip)
    return derived(image, Transposed(pixels) if turn[1] else pixels)


def _fill(colour: Any, mode: str) -> Any:
    if colour is None or (type(colour) is int and colour == 0):
        return (0, 0, 0)
    if mode == "L":
        colour = (colour if type(colour) is tuple else (colour,)) * 3
    return colour if type(colour) is tuple and _numbers(colour, 3, 0, 255, (int,)) else None


def _transform(
    image: Any, size: Any, method: Any, data: Any = None, resample: Any = 0, fill: Any = 1, fillcolor: Any = None
) -> Any:
    # Only Pillow 13 takes a list for the size.
    size = _size(size) if type(size) is tuple else None
    degree, colour = _choice(_DEGREES, resample), _fill(fillcolor, image.mode)
    if not isinstance(method, int) or method != Image.Transform.AFFINE or None in (size, degree, colour):
        return NotImplemented
    if PILLOW_FUSES or not _numbers(data, 6, -FARTHEST_POINT, FARTHEST_POINT):
        return NotImplemented
    a, b, c, d, e, f = inverse = [float(entry) for entry in data]
    # Beyond the range of its fixed point, Pillow finds the nearest pixel in another way.
    if max(abs(a), abs(d)) * size[0] + max(abs(b), abs(e)) * size[1] + max(abs(c), abs(f)) > FARTHEST_POINT:
        return NotImplemented
    # The kernel copies its whole source, which does not pay for a small patch.
    if image.width * image.height > 16 * math.prod(size):
        return NotImplemented
    if not (pixels := any_pixels(image) if degree else deferred_pixels(image)):
        return NotImplemented
    return derived(image, Pixels(size, kernels.rgb_warp(pixels.data(), pixels.size, size, inverse, degree, colour)))


def _point(image: Any, lut: Any, mode: Any = None) -> Any:
    if mode is not None or isinstance(lut, Image.ImagePointHandler) or not (pixels := deferred_pixels(image)):
        return NotImplemented
    bands = len(image.mode)
    if callable(lut):
        return image.point([lut(level) for level in range(256)] * bands)
    if type(lut) not in (tuple, list) or len(lut) != 256 * bands or not set(map(type, lut)).issubset(_REAL):
        return NotImplemented
    try:
        table = bytes(lut)
    except (TypeError, ValueError):
        levels = np.array(lut, np.float64).round()
        if not (abs(levels) < 2**31).all():
            return NotImplemented
        table = levels.clip(0, 255).astype(np.uint8).tobytes()
    return _edited(image, pixels, kernels.rgb_map_levels, table * (3 // bands))


def _filter(image: Any, filter: Any) -> Any:
    if PILLOW_FUSES:
        return NotImplemented
    if type(filter) is ImageFilter.GaussianBlur:
        radii: Any = (filter.radius,) * 2 if isinstance(filter.radius, int | float) else filter.radius
        if _numbers(radii, 2, 0, _LARGEST_BLUR) and (pixels := any_pixels(image)):
            return _edited(image, pixels, kernels.rgb_blur, *map(float, radii))
    elif filter is ImageFilter.SMOOTH and filter.filterargs == _SMOOTH and (pixels := any_pixels(image)):
        return _edited(image, pixels, kernels.rgb_smooth)
    return NotImplemented


def _histogram(image: Any, mask: Any = None) -> Any:
    if mask is not None or not (pixels := deferred_pixels(image)):
        return NotImplemented
    red, green, blue = kernels.rgb_count_levels(pixels.data(), pixels.size)
    return red if image.mode == "L" else red + green + blue


def _tobytes(image: Any) -> Any:
    if not (pixels := deferred_pixels(image)):
        return NotImplemented
    return pixels.private_data() if image.mode == "RGB" else pixels.grey_data()


def _blend(im1: Any, im2: Any, alpha: Any) -> Any:
    if PILLOW_FUSES or not _numbers((alpha,), 1, -_LARGEST_FACTOR, _LARGEST_FACTOR):
        return NotImplemented
    if not (base := deferred_pixels(im1)) or not (pixels := deferred_pixels(im2)):
        return NotImplemented
    if base.size != pixels.size or im1.mode != im2.mode:
        return NotImplemented
    if isinstance(base, Flat):
        return _edited(im1, pixels, kernels.rgb_blend_with_level, base.level, float(alpha))
    return _edited(im1, pixels, kernels.rgb_blend, base.data(), float(alpha))


def _enhancer(level_of: Callable[[Pixels], int]) -> Callable[..., Any]:
    """The constructor of an enhancer that blends with one grey level."""

    def construct(enhancer: Any, image: Any) -> Any:
        # A file that is not loaded yet must fail in `enhance`, if that is where Pillow first reads it.
        if getattr(image, "tile", None) or not (pixels := deferred_pixels(image)) or "transparency" in image.info:
            return NotImplemented
        enhancer.image = image
        enhancer.degenerate = derived(Image.Image(), Flat(pixels.size, level_of(pixels)), image.mode)
        return None

    return construct


PATCHES = [
    shortcut(Image.Image, "copy", _copy),
    shortcut(Image.Image, "__copy__", _copy),
    shortcut(Image.Image, "convert", _convert, "convert"),
    shortcut(Image.Image, "crop", _crop, "crop"),
    shortcut(Image.Image, "resize", _resize, "resize"),
    shortcut(Image.Image, "transpose", _transpose, "transpose"),
    shortcut(Image.Image, "transform", _transform, "transform"),
    shortcut(Image.Image, "point", _point, "point"),
    shortcut(Image.Image, "filter", _filter, "filter"),
    shortcut(Image.Image, "histogram", _histogram, "histogram"),
    shortcut(Image.Image, "tobytes", _tobytes, "to bytes or array"),
    shortcut(Image, "blend", _blend, "blend"),
    shortcut(ImageEnhance.Brightness, "__init__", _enhancer(lambda pixels: 0)),
    shortcut(ImageEnhance.Contrast, "__init__", _enhancer(lambda it: kernels.rgb_mean_grey(it.data(), it.size))),
]
