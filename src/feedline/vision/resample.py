"""Resizing an array, outside the fused kernel."""

import numpy as np
from PIL import Image

from feedline.core.columns import Array
from feedline.core.errors import require
from feedline.vision.image import as_type
from feedline.vision.modes import Inter

PILLOW_FILTERS = {
    Inter.NEAREST: Image.Resampling.NEAREST,
    Inter.AREA: Image.Resampling.BOX,
    Inter.BILINEAR: Image.Resampling.BILINEAR,
    Inter.BICUBIC: Image.Resampling.BICUBIC,
    Inter.PILCUBIC: Image.Resampling.BICUBIC,
    Inter.ANTIALIAS: Image.Resampling.LANCZOS,
}


def resample(pixels: Array, height: int, width: int, interpolation: Inter, antialias: bool = True) -> Array:
    """Pillow's result, with each channel on its own. Without `antialias`, OpenCV's."""
    if pixels.shape[:2] == (height, width):
        return pixels
    if not antialias:
        return _with_opencv(pixels, height, width, interpolation)
    if interpolation is Inter.NEAREST:
        return pixels.take(_nearest(pixels.shape[1], width), axis=1).take(_nearest(pixels.shape[0], height), axis=0)
    if pixels.ndim == 3 and (pixels.shape[2] != 3 or pixels.dtype != np.uint8):
        return np.stack([resample(plane, height, width, interpolation) for plane in pixels.transpose(2, 0, 1)], axis=2)
    image = Image.fromarray(pixels if pixels.dtype == np.uint8 else pixels.astype(np.float32))
    # The order of the passes shows in the rounding. This is Pillow 13's, spelled out to hold with any version.
    rows_first = image.height > height and image.height - height > 2 * (image.width - width)
    for size in ((image.width, height) if rows_first else (width, image.height), (width, height)):
        if size != image.size:
            image = image.resize(size, PILLOW_FILTERS[interpolation])
    return as_type(np.array(image), pixels.dtype)


def _nearest(before: int, after: int) -> Array:
    places = Image.fromarray(np.arange(before, dtype=np.int32)[None])
    return np.asarray(places.resize((after, 1), Image.Resampling.NEAREST)).ravel()


def _with_opencv(pixels: Array, height: int, width: int, interpolation: Inter) -> Array:
    cv2 = require("cv2", "opencv", "antialias=False")
    flags = {
        Inter.NEAREST: cv2.INTER_NEAREST,
        Inter.AREA: cv2.INTER_AREA,
        Inter.BILINEAR: cv2.INTER_LINEAR,
        Inter.ANTIALIAS: cv2.INTER_LANCZOS4,
    }
    usable = pixels if pixels.dtype in (np.uint8, np.uint16, np.int16, np.float32) else pixels.astype(np.float64)
    result = cv2.resize(usable, (width, height), interpolation=flags.get(interpolation, cv2.INTER_CUBIC))
    return as_type(result.reshape(height, width, *pixels.shape[2:]), pixels.dtype)
