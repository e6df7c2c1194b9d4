"""Operators that change what an image's channels mean."""

import enum
from typing import Any

import numpy as np
from PIL import Image

from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.docstrings import shared_args
from feedline.core.errors import require
from feedline.core.rng import Rng
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.vision import float_colour
from feedline.vision.arguments import IMAGE
from feedline.vision.edit_kernel import EditKernel, NativeEdit
from feedline.vision.edits import Change, ColourOperator, Edit, for_kernel
from feedline.vision.image import as_pixels, as_type, channel_count
from feedline.vision.warp import BLACK


class ConvertMode(enum.IntEnum):
    """A conversion for `ConvertColor`. Each is named COLOR_, the channels that it takes, 2, and those that it gives.

    The numbers are OpenCV's, so names with the same effect are equal.

    Attributes:
        COLOR_BGR2BGRA: converts BGR pixels into BGRA pixels.
        COLOR_RGB2RGBA: converts RGB pixels into RGBA pixels.
        COLOR_BGRA2BGR: converts BGRA pixels into BGR pixels.
        COLOR_RGBA2RGB: converts RGBA pixels into RGB pixels.
        COLOR_BGR2RGBA: converts BGR pixels into RGBA pixels.
        COLOR_RGB2BGRA: converts RGB pixels into BGRA pixels.
        COLOR_RGBA2BGR: converts RGBA pixels into BGR pixels.
        COLOR_BGRA2RGB: converts BGRA pixels into RGB pixels.
        COLOR_BGR2RGB: converts BGR pixels into RGB pixels.
        COLOR_RGB2BGR: converts RGB pixels into BGR pixels.
        COLOR_BGRA2RGBA: converts BGRA pixels into RGBA pixels.
        COLOR_RGBA2BGRA: converts RGBA pixels into BGRA pixels.
        COLOR_BGR2GRAY: converts BGR pixels into grey pixels.
        COLOR_RGB2GRAY: converts RGB pixels into grey pixels.
        COLOR_GRAY2BGR: converts grey pixels into BGR pixels.
        COLOR_GRAY2RGB: converts grey pixels into RGB pixels.
        COLOR_GRAY2BGRA: converts grey pixels into BGRA pixels.
        COLOR_GRAY2RGBA: converts grey pixels into RGBA pixels.
        COLOR_BGRA2GRAY: converts BGRA pixels into grey pixels.
        COLOR_RGBA2GRAY: converts RGBA pixels into grey pixels.
    """

    COLOR_BGR2BGRA = 0
    COLOR_RGB2RGBA = 0
    COLOR_BGRA2BGR = 1
    COLOR_RGBA2RGB = 1
    COLOR_BGR2RGBA = 2
    COLOR_RGB2BGRA = 2
    COLOR_RGBA2BGR = 3
    COLOR_BGRA2RGB = 3
    COLOR_BGR2RGB = 4
    COLOR_RGB2BGR = 4
    COLOR_BGRA2RGBA = 5
    COLOR_RGBA2BGRA = 5
    COLOR_BGR2GRAY = 6
    COLOR_RGB2GRAY = 7
    COLOR_GRAY2BGR = 8
    COLOR_GRAY2RGB = 8
    COLOR_GRAY2BGRA = 9
    COLOR_GRAY2RGBA = 9
    COLOR_BGRA2GRAY = 10
    COLOR_RGBA2GRAY = 11


class ChangesChannels(ColourOperator, builtin=True):
    """The base of operators that give `channels` channels. One channel gets no axis."""

    channels: int

    def image_spec(self, spec: Spec) -> Spec:
        if spec.shape is None:
            return spec
        sides = spec.shape if len(spec.shape) == 2 else spec.shape[:-1]
        return Spec(sides if self.channels == 1 else (*sides, self.channels), spec.dtype)


class ConvertColor(ChangesChannels, builtin=True):
    """Reorders, adds or drops channels, or turns colour to grey, with OpenCV. Grey has no channel axis.

    Args:
        convert_mode: a `ConvertMode`, such as `ConvertMode.COLOR_RGB2BGR`. The image must have the channels that its
            first half names.
    """

    def __init__(self, convert_mode: ConvertMode) -> None:
        self.convert_mode = checks.instance("convert_mode", convert_mode, ConvertMode)
        spaces = self.convert_mode.name.removeprefix("COLOR_").split("2")
        self.needed, self.channels = (1 if space == "GRAY" else len(space) for space in spaces)

    def apply(self, pixels: Array) -> Array:
        if channel_count(pixels) != self.needed:
            raise ValueError(f"it needs {self.needed} channels, and got shape {pixels.shape}; check convert_mode")
        if pixels.dtype not in (np.uint8, np.uint16, np.float32):
            raise TypeError(f"it needs uint8, uint16 or float32, and got {pixels.dtype}; add ToType first")
        result: Array = require("cv2", "opencv", "ConvertColor").cvtColor(pixels, int(self.convert_mode))
        return result


class Grayscale(ChangesChannels, builtin=True):
    """Turns an image grey.

    Args:
        num_output_channels: 1 gives (height, width), with no channel axis. 3 gives three equal channels.
    """

    def __init__(self, num_output_channels: int = 1) -> None:
        self.channels = checks.choice(
            "num_output_channels", checks.integer("num_output_channels", num_output_channels), [1, 3]
        )
        if self.channels == 3:
            self.fused_by = EditKernel

    def native_edits(self, height: int, width: int, rng: Rng) -> list[NativeEdit] | None:
        return for_kernel([Edit(Change.SATURATION, (0.0,))], BLACK)

    def apply(self, pixels: Array) -> Array:
        if channel_count(pixels) > 4:
            raise ValueError(f"it needs a grey or RGB image, and got shape {pixels.shape}; put the channels last")
        if channel_count(pixels) < 3:
            grey = np.atleast_3d(pixels)[..., 0]
        elif pixels.dtype == np.uint8:
            grey = np.array(Image.fromarray(pixels).convert("L"))
        else:
            grey = as_type(float_colour.grey(pixels), pixels.dtype)
        return grey if self.channels == 1 else np.dstack([grey] * 3)


class HsvConversion(Transform, builtin=True):
    """The base of the two conversions. They return arrays, and also take batches."""

    def __init__(self, is_hwc: bool = False) -> None:
        self.is_hwc = checks.boolean("is_hwc", is_hwc)

    def convert(self, pixels: Array) -> Array:
        raise NotImplementedError

    def compute(self, image: Any) -> Array:
        pixels, axis = as_pixels(image), -1 if self.is_hwc else -3
        if pixels.ndim < 3 or pixels.shape[axis] != 3:
            place = "last" if self.is_hwc else "first"
            raise ValueError(f"it needs 3 channels, {place}, and got shape {pixels.shape}; check is_hwc")
        floats = pixels.astype(_float_type(pixels.dtype), copy=False)
        return np.ascontiguousarray(np.moveaxis(self.convert(np.moveaxis(floats, axis, -1)), -1, axis))

    def output_spec(self, spec: Spec) -> Spec:
        return Spec(spec.shape, None if spec.dtype is None else _float_type(spec.dtype))


def _float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype == np.float64 else np.dtype(np.float32)


@shared_args(IMAGE)
class RgbToHsv(HsvConversion, builtin=True):
    """Converts RGB to hue and saturation from 0 to 1, and value on the image's own scale.

    Args:
        is_hwc: shared; see help().
    """

    def convert(self, pixels: Array) -> Array:
        return float_colour.to_hsv(pixels)


@shared_args(IMAGE)
class HsvToRgb(HsvConversion, builtin=True):
    """Converts hue, saturation and value back to RGB floats. It is the inverse of `RgbToHsv`.

    Args:
        is_hwc: shared; see help().
    """

    def convert(self, pixels: Array) -> Array:
        return float_colour.from_hsv(pixels)
