"""Reading and writing one image file, outside a pipeline."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.enums import member
from feedline.core.errors import DataError
from feedline.core.spec import Spec
from feedline.io.files import PathLike
from feedline.io.paths import local_path
from feedline.io.staging import drafted
from feedline.vision.decode import Decode
from feedline.vision.encoded import as_encoded
from feedline.vision.image import single_image
from feedline.vision.modes import ImageReadMode


def read_file(filename: PathLike) -> Array:
    """Reads a file's bytes as a uint8 vector.

    Args:
        filename: the path of a local file.
    """
    return np.fromfile(local_path("filename", filename), np.uint8)


def write_file(filename: PathLike, data: Any) -> None:
    """Writes bytes to a file, which appears once it is whole.

    Args:
        filename: the path of a local file. One that exists is replaced.
        data: bytes, or a uint8 vector.
    """
    path = Path(local_path("filename", filename)).resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{path} cannot be written, since its folder does not exist")
    with drafted(path) as draft:
        as_encoded(data).tofile(draft)


def read_image(filename: PathLike, mode: ImageReadMode = ImageReadMode.UNCHANGED) -> Array:
    """Reads an image file, in any format that `Decode` reads, as an array of shape (height, width, channels).

    Args:
        filename: the path of a local file.
        mode: UNCHANGED keeps the file's depth, and gives one channel for a grey file without alpha and RGB for any
            other. GRAYSCALE and COLOR give uint8, and turn the image upright by its EXIF tag.

    Raises:
        DataError: the file is not an image, or is damaged.
    """
    mode, data = member("mode", mode, ImageReadMode), read_file(filename)
    try:
        if mode is ImageReadMode.UNCHANGED:
            pixels: Array = Decode(keep_depth=True)(data)
            if pixels.shape[2] in (1, 3):
                return pixels
            # Four bytes a pixel may be CMYK.
            if pixels.dtype != np.uint8:
                return pixels[..., [0, 0, 0] if pixels.shape[2] == 2 else [0, 1, 2]]
        image = Decode(to_pil=True, exif_orientation=mode is not ImageReadMode.UNCHANGED)(data)
    except ValueError as error:
        raise DataError(f"{filename} cannot be read: {error}.") from error
    return np.atleast_3d(np.array(image.convert("L") if mode is ImageReadMode.GRAYSCALE else image))


def _encoded(image: Any, format: str, channels: tuple[int, ...], **options: int) -> Array:
    if isinstance(image, Image.Image) and image.mode not in ("L", "RGB", "RGBA"):
        raise ValueError(f"image has the mode {image.mode}; call its convert('RGB') first")
    pixels = np.atleast_3d(single_image(image))
    if pixels.dtype != np.uint8 or pixels.shape[2] not in channels:
        counts = " or ".join(map(str, channels))
        raise ValueError(f"a {format} image must be uint8 with {counts} channels, not {Spec.of(pixels)}")
    file = io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(file, format, **options)
    return np.array(file.getbuffer(), np.uint8)


def encode_jpeg(image: Any, quality: int = 75) -> Array:
    """Gives the bytes of a JPEG file, as a uint8 vector.

    Args:
        image: a PIL image or a uint8 array, grey or RGB.
        quality: from 1, the smallest file, to 100.
    """
    return _encoded(image, "JPEG", (1, 3), quality=checks.integer("quality", quality, 1, 100))


def encode_png(image: Any, compression_level: int = 6) -> Array:
    """Gives the bytes of a PNG file, as a uint8 vector.

    Args:
        image: a PIL image or a uint8 array, grey, RGB or RGBA.
        compression_level: from 0, the fastest, to 9, the smallest file.
    """
    return _encoded(
        image, "PNG", (1, 3, 4), compress_level=checks.integer("compression_level", compression_level, 0, 9)
    )


def write_jpeg(filename: PathLike, image: Any, quality: int = 75) -> None:
    """Saves an image as a JPEG file.

    Args:
        filename: the path of a local file. One that exists is replaced.
        image: a PIL image or a uint8 array, grey or RGB.
        quality: from 1, the smallest file, to 100.
    """
    write_file(filename, encode_jpeg(image, quality))


def write_png(filename: PathLike, image: Any, compression_level: int = 6) -> None:
    """Saves an image as a PNG file.

    Args:
        filename: the path of a local file. One that exists is replaced.
        image: a PIL image or a uint8 array, grey, RGB or RGBA.
        compression_level: from 0, the fastest, to 9, the smallest file.
    """
    write_file(filename, encode_png(image, compression_level))
