"""From an encoded file to RGB pixels."""

from typing import Any

import numpy as np
from PIL import Image, ImageOps

from feedline.core import checks, native
from feedline.core.columns import Array
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.vision.depth import own_pixels, to_rgb
from feedline.vision.encoded import MAX_PIXELS as MAX_PIXELS
from feedline.vision.encoded import Upright, unwrapped
from feedline.vision.encoded import as_encoded as as_encoded
from feedline.vision.encoded import open_image as open_image
from feedline.vision.fusion.kernel import ImageKernel
from feedline.vision.fusion.parameters import Kind


def _decode_jpeg(data: Array, max_pixels: int, min_size: int | None) -> Array | None:
    job = native.kernels.ImageJob([], [], np.zeros(1, np.uint64), 3, None, False, max_pixels)
    job.reduce(min_size or 0, False)
    job.add_arrays([data])
    job.run()
    return None if job.undone() else job.release(0)


class Decode(Transform, builtin=True):
    """Decodes an image file to RGB, whatever its name, colour space and depth. Alpha is dropped.

    It takes the file's bytes, also as a vector of uint8 or int8, or Hugging Face's `{"bytes": ..., "path": ...}`. That
    library's images are turned upright, as it does. Formats that your program has registered with Pillow are read too.

    Args:
        to_pil: True gives a PIL image instead of a uint8 array of (height, width, 3).
        exif_orientation: True turns the image upright by its EXIF tag. False keeps the pixels as they are stored.
        max_pixels: the largest height times width to accept. A larger image is refused before any memory is set aside
            for it.
        min_size: decodes a JPEG at 1/2, 1/4 or 1/8 of its size, the smallest that leaves both sides at least this long.
            That is much faster for large photographs, and gives the pixels of Pillow's `draft()`. Other formats keep
            their size.
        keep_depth: gives (height, width, bands) with the file's own type and bands, as for 16-bit, float and multi-band
            TIFF. Without it, you are warned if much of an image's range is lost.

    Example:
        >>> import feedline as fl
        >>> data, label = fl.ImageFolderDataset("photos/train")[0]
        >>> image = fl.vision.Decode()(data)
        >>> image.dtype, image.shape[2]
        (dtype('uint8'), 3)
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
        keep_depth: bool = False,
    ) -> None:
        self.to_pil = checks.boolean("to_pil", to_pil)
        self.exif_orientation = checks.boolean("exif_orientation", exif_orientation)
        self.max_pixels = checks.integer("max_pixels", max_pixels, 1, 2**62)
        self.min_size = None if min_size is None else checks.integer("min_size", min_size, 1, 2**24)
        self.keep_depth = checks.boolean("keep_depth", keep_depth)
        if keep_depth and to_pil:
            raise ValueError("keep_depth gives an array, since PIL images hold few types; leave out to_pil")

    def kernel_parameters(self) -> dict[str, Any] | None:
        if not self.fusable:
            return None
        return {"kind": Kind.DECODE, "max_pixels": self.max_pixels, "min_size": self.min_size}

    @property
    def fusable(self) -> bool:
        return not (self.to_pil or self.exif_orientation or self.keep_depth)

    def compute(self, data: Any) -> Any:
        data = unwrapped(data)
        encoded, upright = as_encoded(data), self.exif_orientation or isinstance(data, Upright)
        if self.keep_depth:
            return own_pixels(encoded.tobytes(), self.max_pixels, self.min_size, upright)
        native.warn_if_missing()
        may_turn = upright and any(tag in encoded.tobytes() for tag in (b"Exif\0\0", b":Orientation"))
        pixels = _decode_jpeg(encoded, self.max_pixels, self.min_size) if native.ACTIVE and not may_turn else None
        if pixels is not None:
            return Image.fromarray(pixels) if self.to_pil else pixels
        image = open_image(content := encoded.tobytes(), self.max_pixels, self.min_size)
        if upright:
            ImageOps.exif_transpose(image, in_place=True)
        image = to_rgb(image, content)
        return image if self.to_pil else np.array(image)

    def output_spec(self, spec: Spec) -> Spec:
        return Spec((None, None, None)) if self.keep_depth else Spec((None, None, 3), np.dtype(np.uint8))
