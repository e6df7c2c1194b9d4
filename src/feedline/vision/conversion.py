"""Operators that change an image's container or type, and not its content."""

from typing import Any

import numpy as np
from PIL import Image

from feedline.core.columns import Array
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.transforms.casting import TypeCast
from feedline.vision.image import channel_count, single_image


class ToNumpy(Transform, builtin=True):
    """Turns a PIL image into an array. Several, such as those of `FiveCrop`, are stacked."""

    def compute(self, *images: Any) -> Array:
        for image in images:
            if isinstance(image, bytes | str):
                raise TypeError(f"it needs an image, and got {type(image).__name__}; add Decode first")
        return np.array(images[0] if len(images) == 1 else images)

    def output_spec(self, *specs: Spec) -> Spec | None:
        return specs[0] if len(specs) == 1 else None


class ToPIL(Transform, builtin=True):
    """Turns an HW or HWC array into a PIL image. With more than one channel it must be uint8."""

    def compute(self, image: Any) -> Image.Image:
        if isinstance(image, Image.Image):
            return image
        pixels = single_image(image)
        channels = channel_count(pixels)
        if channels > 4 or (channels > 1 and pixels.dtype != np.uint8) or pixels.dtype in (np.int64, np.uint64, "f2"):
            raise TypeError(f"PIL has no image of shape {pixels.shape} and type {pixels.dtype}; add ToType('uint8')")
        return Image.fromarray(pixels.reshape(pixels.shape[:2]) if channels == 1 else pixels)

    def output_spec(self, spec: Spec) -> Spec | None:
        return spec if spec.shape is not None and spec.shape[2:] != (1,) and spec.dtype == np.uint8 else None


class ToType(TypeCast, builtin=True):
    """Casts an image to another type without rescaling it, as `transforms.TypeCast` does.

    Args:
        data_type: a NumPy type or its name, such as "float32".
    """
