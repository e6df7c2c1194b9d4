"""From an encoded file to RGB pixels."""

import io
import struct
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from feedline.core import checks, native
from feedline.core.columns import Array
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.vision.fusion.kernel import ImageKernel
from feedline.vision.fusion.parameters import Kind

MAX_PIXELS = 2**28

# Not EPS, WMF and the like: a data file must never start another program.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF", "QOI", "PCX", "ICO")


def as_encoded(data: Any) -> Array:
    if isinstance(data, bytes | bytearray | memoryview):
        return np.frombuffer(data, np.uint8)
    if isinstance(data, np.ndarray) and data.dtype == np.uint8 and data.ndim == 1:
        return np.ascontiguousarray(data)
    if isinstance(data, str):
        raise TypeError(f"it needs a file's bytes, and got the text {data[:80]!r}; add ReadFile first")
    if isinstance(data, Image.Image) or np.ndim(data) >= 2:
        raise TypeError(f"it got an image of shape {np.shape(data)} that is decoded already; remove one Decode")
    raise TypeError(f"it needs a file's bytes, and got {type(data).__name__}; check input_columns")


def open_image(data: bytes, max_pixels: int = MAX_PIXELS, min_size: int | None = None) -> Image.Image:
    """Reads an image in its own mode. Pillow's `open` is not used, since its size limit is global."""
    if not data:
        raise ValueError("the file is empty")
    for load_plugins in (Image.preinit, Image.init):
        load_plugins()
        for name in _FORMATS:
            factory, accepts = Image.OPEN.get(name, (None, None))
            if factory is not None and accepts is not None and accepts(data[:16]) is True:
                return _load(factory, name, data, max_pixels, min_size)
    raise ValueError(f"it is not an image in a known format: it starts with {data[:16]!r}")


def _load(factory: Any, name: str, data: bytes, max_pixels: int, min_size: int | None) -> Image.Image:
    try:
        image: Image.Image = factory(io.BytesIO(data), "")
        if image.width * image.height <= max_pixels:
            # Only JPEGs have these tables, and not the lossless ones, which cannot be reduced.
            if min_size and getattr(image, "quantization", None):
                image.draft(None, (min_size, min_size))
            image.load()
            return image
    except (OSError, SyntaxError, IndexError, EOFError, struct.error, ValueError, TypeError) as error:
        if "truncated" in str(error).lower() or (name == "JPEG" and b"\xff\xd9" not in data):
            raise ValueError(f"the file ends after {len(data):,} bytes, before its {name} image does") from error
        raise ValueError(f"its {name} data is damaged: {error}") from error
    raise ValueError(f"it has {image.width:,} x {image.height:,} pixels, more than max_pixels={max_pixels:,}")


def _to_rgb(image: Image.Image) -> Image.Image:
    # Pillow's own conversion would clip these to 255.
    if image.mode.startswith("I"):
        image = Image.fromarray((np.clip(np.asarray(image), 0, 65535) >> 8).astype(np.uint8))
    elif image.mode == "P" and "transparency" in image.info:
        image = image.convert("RGBA")
    return image.convert("RGB")


def _decode_jpeg(data: Array, max_pixels: int, min_size: int | None) -> Array | None:
    job = native.kernels.ImageJob([], [], np.zeros(1, np.uint64), 3, None, False, max_pixels)
    job.reduce(min_size or 0, False)
    job.add_arrays([data])
    job.run()
    return None if job.undone() else job.release(0)


class Decode(Transform, builtin=True):
    """Decodes an image file to RGB, whatever its name, colour space and depth. Alpha is dropped.

    Args:
        to_pil: gives a PIL image instead of a uint8 array.
        exif_orientation: turns the image upright by its EXIF tag.
        max_pixels: a larger image is refused before any memory is set aside for it.
        min_size: decodes a JPEG at 1/2, 1/4 or 1/8 of its size, the smallest that leaves both sides at least this
            long. That is much faster for large photographs, and gives the pixels of Pillow's `draft()`. Other formats
            keep their size.
    """

    decodes = True
    fused_by = ImageKernel

    def __init__(
        self,
        to_pil: bool = False,
        *,
        exif_orientation: bool = False,
        max_pixels: int = MAX_PIXELS,
        min_size: int | None = None,
    ) -> None:
        self.to_pil = checks.boolean("to_pil", to_pil)
        self.exif_orientation = checks.boolean("exif_orientation", exif_orientation)
        self.max_pixels = checks.integer("max_pixels", max_pixels, 1, 2**62)
        self.min_size = None if min_size is None else checks.integer("min_size", min_size, 1, 2**24)

    def kernel_parameters(self) -> dict[str, Any] | None:
        if not self.fusable:
            return None
        return {"kind": Kind.DECODE, "max_pixels": self.max_pixels, "min_size": self.min_size}

    @property
    def fusable(self) -> bool:
        return not (self.to_pil or self.exif_orientation)

    def compute(self, data: Any) -> Any:
        encoded = as_encoded(data)
        native.warn_if_missing()
        may_turn = self.exif_orientation and any(tag in encoded.tobytes() for tag in (b"Exif\0\0", b":Orientation"))
        pixels = _decode_jpeg(encoded, self.max_pixels, self.min_size) if native.ACTIVE and not may_turn else None
        if pixels is not None:
            return Image.fromarray(pixels) if self.to_pil else pixels
        image = open_image(encoded.tobytes(), self.max_pixels, self.min_size)
        if self.exif_orientation:
            ImageOps.exif_transpose(image, in_place=True)
        return _to_rgb(image) if self.to_pil else np.array(_to_rgb(image))

    def output_spec(self, spec: Spec) -> Spec:
        return Spec((None, None, 3), np.dtype(np.uint8))
