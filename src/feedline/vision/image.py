"""What image operators share: taking an array or a PIL image, and returning the same kind."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.kernel import Kernel
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.vision.fusion.kernel import ImageKernel

LONGEST_SIDE = 2**24


def as_pixels(image: Any) -> Array:
    """The image as an array of at least two axes."""
    array = None if isinstance(image, bytes | bytearray | str) else np.asarray(image)
    if array is None and isinstance(image, str):
        raise TypeError(f"it needs an image, and got the text {image[:80]!r}; add ReadFile and Decode first")
    if array is None or (array.ndim == 1 and array.dtype == np.uint8):
        raise TypeError(f"it needs an image, and got {len(image):,} encoded bytes; add Decode first")
    if array.ndim < 2 or array.dtype.kind not in "biuf" or not array.size:
        raise TypeError(
            f"it needs an image, and got {type(image).__name__} of shape {array.shape} and type {array.dtype}; "
            "check input_columns"
        )
    return array


def as_hwc(image: Any) -> Array:
    array = as_pixels(image)
    if array.ndim >= 3 and array.shape[-3] in (1, 3) and array.shape[-1] > 4 and array.shape[-2] > 4:
        raise ValueError(f"it needs channels last, and got shape {array.shape}; move it before HWC2CHW or ToTensor")
    return array


def single_image(image: Any) -> Array:
    pixels = as_hwc(image)
    if pixels.ndim > 3:
        raise ValueError(f"it needs one image, and got shape {pixels.shape}; move it before batch")
    return pixels


def like(original: Any, pixels: Array) -> Any:
    """`pixels` as a PIL image if `original` is one."""
    if not isinstance(original, Image.Image):
        return pixels
    if original.mode in ("P", "CMYK", "YCbCr", "HSV") and pixels.shape[2:] == np.asarray(original).shape[2:]:
        result = Image.frombytes(original.mode, (pixels.shape[1], pixels.shape[0]), pixels.tobytes())
        if original.mode == "P":
            result.putpalette(original.getpalette() or [])
        return result
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def size_pair(name: str, size: Any, least: int = 1) -> tuple[int, int]:
    """(height, width), from a pair or from one number for both."""
    sides = checks.sequence(name, size, [1, 2]) if isinstance(size, list | tuple | np.ndarray) else (size,)
    return checks.integer(name, sides[0], least, LONGEST_SIDE), checks.integer(name, sides[-1], least, LONGEST_SIDE)


def fill_colour(name: str, value: Any) -> tuple[int, int, int]:
    levels = checks.sequence(name, value, [3]) if isinstance(value, list | tuple) else (value,) * 3
    red, green, blue = (checks.integer(name, level, 0, 255) for level in levels)
    return red, green, blue


def channel_count(pixels: Array) -> int:
    return 1 if pixels.ndim == 2 else int(pixels.shape[2])


def _frame_shape(image: Any) -> tuple[int, ...]:
    if isinstance(image, Image.Image):
        return image.height, image.width, len(image.getbands())
    return np.atleast_3d(as_pixels(image)).shape[-3:]


def get_image_size(image: Any) -> list[int]:
    """Gives an image's [height, width].

    Args:
        image: a PIL image, or an array of shape (height, width) or (..., height, width, channels).
    """
    return list(_frame_shape(image)[:2])


def get_image_num_channels(image: Any) -> int:
    """Gives the number of an image's channels.

    Args:
        image: a PIL image, or an array of shape (height, width) or (..., height, width, channels).
    """
    return _frame_shape(image)[2]


def fill_for(pixels: Array, fill: Sequence[float]) -> tuple[float, ...]:
    """One level for each channel of an HW or HWC image."""
    channels = channel_count(pixels)
    if channels != len(fill) and len(set(fill)) > 1:
        raise ValueError(f"the fill {tuple(fill)} is a colour, but the image has shape {pixels.shape}; give one number")
    return tuple(fill) if channels == len(fill) else (fill[0],) * channels


def as_type(result: Array, dtype: np.dtype[Any]) -> Array:
    """Casts the result of arithmetic back to an image's type, rounding where that is an integer."""
    if result.dtype != dtype and dtype.kind in "iu":
        limits = np.iinfo(dtype)
        result = np.clip(np.rint(result), limits.min, limits.max)
    return result >= 0.5 if dtype == np.bool_ else result.astype(dtype, copy=False)


class ImageTransform(Transform, builtin=True):
    """An operator from image to image. Define `apply`, and `output_size` if the size changes.

    An array with more than three axes is a clip: each frame is treated alike, with the same draws. So are several
    columns.
    """

    fused_by: type[Kernel] = ImageKernel

    def apply(self, pixels: Array, *args: Any, **keywords: Any) -> Array:
        """Takes HW or HWC, and `rng=` if it is random. It may return a view of its input."""
        raise NotImplementedError

    def output_size(self, height: int | None, width: int | None) -> tuple[int | None, int | None]:
        return height, width

    def compute(self, *images: Any, **keywords: Any) -> Any:
        if len(images) == 1:
            return self.compute_one(images[0], **keywords)
        shapes = [as_hwc(image).shape for image in images]
        if not images or (self.random and len({shape[-3:][:2] for shape in shapes}) > 1):
            raise ValueError(f"it needs images of one size, and got {shapes}; add Resize first, or use Joint")
        return tuple(self.compute_one(image, **copy.deepcopy(keywords)) for image in images)

    def compute_one(self, image: Any, **keywords: Any) -> Any:
        pixels = as_hwc(image)
        if pixels.ndim > 3:
            return np.stack([self.compute_one(frame, **copy.deepcopy(keywords)) for frame in pixels])
        return like(image, np.ascontiguousarray(self.apply(pixels, **keywords)))

    def output_spec(self, *specs: Spec) -> Spec | tuple[Spec, ...]:
        return self.image_spec(specs[0]) if len(specs) == 1 else tuple(map(self.image_spec, specs))

    def image_spec(self, spec: Spec) -> Spec:
        if spec.shape is None or len(spec.shape) < 2:
            return Spec(None, spec.dtype)
        at = max(0, len(spec.shape) - 3)
        size = self.output_size(spec.shape[at], spec.shape[at + 1])
        return Spec((*spec.shape[:at], *size, *spec.shape[at + 2 :]), spec.dtype)
