"""Images with more than eight bits or three bands: kept as they are, or reduced to RGB with a word on what is lost."""

import io
from typing import Any

import numpy as np
from PIL import Image

from feedline.core.columns import Array
from feedline.core.errors import is_machine_fault, require
from feedline.core.notices import Notice, report
from feedline.vision.encoded import open_image, orientation_of, too_large

_TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_BITS, _ORIENTATION, _EXTRA_SAMPLES = 258, 274, 338
_COARSE = 64
"""A 16-bit image whose 8 high bits stay below this uses at most 14 bits, as scanners and masks do."""


class _Refused(ValueError):
    """A sound file that is no image, or too large."""


def _report_loss(finding: str) -> None:
    report(Notice("Decode loses range", finding, "Use Decode(keep_depth=True) to get the file's own values"))


def _has_deep_colour(image: Image.Image, data: bytes) -> bool:
    """Whether Pillow has already cut 16 bits a band down to 8."""
    if image.format == "TIFF":
        deep = np.max(image.tag_v2.get(_BITS, 8)) > 8  # type: ignore[attr-defined]
    elif image.format == "PPM":
        deep = len(data) >= 6 * image.width * image.height and data.startswith(b"P6")
    else:
        deep = image.format == "PNG" and data[24] == 16
    return bool(deep) and len(image.getbands()) > 1


def _from_floats(values: Array) -> Array | None:
    """None if Pillow's conversion, which clips to 0..255, is the one to use."""
    low, high = (extreme(values, axis=None) for extreme in (np.fmin.reduce, np.fmax.reduce))
    if low >= 0 and 0 < high <= 1:
        _report_loss("its floats lie between 0 and 1, and are stretched to 0..255")
        return np.asarray(np.rint(np.nan_to_num(values) * 255), np.uint8)
    if low < 0 or high > 255 or (high < _COARSE and (values % 1).any()):
        _report_loss(f"its floats run from {low:g} to {high:g}, and are cut to whole numbers in 0..255")
    return None


def to_rgb(image: Image.Image, data: bytes) -> Image.Image:
    if image.format == "TIFF" and getattr(image, "is_animated", False):
        report(Notice("TIFF pages", "it has several pages, and Decode reads the first", "tifffile reads the others"))
    # Pillow's own conversion would clip these to 255.
    if image.mode.startswith("I"):
        values = np.asarray(image)
        low, high = int(values.min()), int(values.max())
        if low < 0 or high > 65535 or 0 < high < _COARSE << 8:
            levels = (min(max(high, 0), 65535) >> 8) + 1
            _report_loss(f"its values run from {low:,} to {high:,}, and become {levels} of 256 levels")
        image = Image.fromarray((np.clip(values, 0, 65535) >> 8).astype(np.uint8))
    elif image.mode == "F" and (stretched := _from_floats(np.asarray(image))) is not None:
        image = Image.fromarray(stretched)
    elif image.mode == "P" and "transparency" in image.info:
        image = image.convert("RGBA")
    elif image.format == "TIFF" and 0 in image.tag_v2.get(_EXTRA_SAMPLES, ()):  # type: ignore[attr-defined]
        _report_loss("it has further bands that are not alpha, which are left out")
    elif _has_deep_colour(image, data) and (high := int(np.asarray(image.convert("RGB")).max())) < _COARSE:
        _report_loss(f"it uses few of its 16 bits, and becomes {high + 1} of 256 levels")
    return image.convert("RGB")


def _turned(pixels: Array, orientation: int) -> Array:
    """Upright, by the number that EXIF and TIFF give."""
    if orientation > 4:
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _read_tiff(data: bytes, max_pixels: int) -> Array | None:
    """None for what Pillow reads better: palettes, single bits, YCbCr, and compressions for which it has the codec."""
    tifffile = require("tifffile", "tiff", "Decode(keep_depth=True) of a TIFF file")
    try:
        with tifffile.TiffFile(io.BytesIO(data)) as file:
            series, page = file.series[0], file.series[0].keyframe
            if (
                page.photometric in (tifffile.PHOTOMETRIC.PALETTE, tifffile.PHOTOMETRIC.YCBCR)
                or page.bitspersample == 1
            ):
                return None
            plain = series.size == page.size and page.bitspersample * page.samplesperpixel in (8, 16, 24, 32)
            if page.compression not in tifffile.TIFF.DECOMPRESSORS or page.predictor not in tifffile.TIFF.UNPREDICTORS:
                if plain and (page.bitspersample == 8 or page.samplesperpixel == 1):
                    return None
                raise ImportError(f"{page.compression!r} in a TIFF file needs imagecodecs: pip install imagecodecs")
            if series.ndim > 3:
                raise _Refused(f"it has the axes {series.axes} of shape {series.shape}, and an image has three")
            if page.imagewidth * page.imagelength > max_pixels or series.size > 16 * max_pixels:
                raise _Refused(*too_large(page.imagewidth, series.size // page.imagewidth, max_pixels).args)
            pixels: Array = series.asarray(maxworkers=1)
            # An unnamed axis is that of an array that was saved as it is.
            if pixels.ndim == 3 and series.axes[1:] == "YX" and series.axes[0] != "Q":
                pixels = np.moveaxis(pixels, 0, -1)
            return _turned(pixels, int(page.tags.valueof(_ORIENTATION, 1)))
    except Exception as error:
        if isinstance(error, _Refused) or is_machine_fault(error):
            raise
        if "imagecodecs" in str(error):
            raise ImportError(f"{error}: pip install imagecodecs") from error
        raise ValueError(f"its TIFF data is damaged: {error}") from error


def _deep_colour(image: Image.Image, data: bytes) -> Array:
    cv2: Any = require("cv2", "opencv", "Decode(keep_depth=True) of 16-bit colour")
    pixels: Array = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    grey = image.format == "PNG" and data[25] == 4
    return pixels[..., [0, 3] if grey else [2, 1, 0, 3][: len(image.getbands())]]


def own_pixels(data: bytes, max_pixels: int, min_size: int | None, upright: bool) -> Array:
    """(height, width, bands), in the file's type. A palette is looked up."""
    if not data.startswith(_TIFF_MARKS) or (pixels := _read_tiff(data, max_pixels)) is None:
        image = open_image(data, max_pixels, min_size)
        if _has_deep_colour(image, data):
            pixels = _deep_colour(image, data)
        elif image.mode in ("P", "PA", "YCbCr"):
            pixels = np.array(image.convert("RGBA" if image.has_transparency_data else "RGB"))
        else:
            pixels = np.array(image.convert("L") if image.mode == "1" else image)
            pixels = pixels.astype(np.uint16) if image.mode == "I" and image.format in ("PNG", "PPM") else pixels
        pixels = _turned(pixels, orientation_of(image) if upright else 1)
    return np.ascontiguousarray(np.atleast_3d(pixels), pixels.dtype.newbyteorder("="))
