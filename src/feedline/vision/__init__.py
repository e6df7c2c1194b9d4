"""Operators for images. An image is an array of height, width and channels, or a PIL image.

An operator returns the kind that it got, with the same pixels for both: Pillow's, unless it says otherwise. A `size` is
(height, width), or one number. A `fill_value` is one level, or (red, green, blue). Most operators treat the frames of a
clip, or several columns of one size, alike. For masks, boxes and keypoints, see `Joint`.
"""

import importlib
from types import ModuleType

from feedline.core import left_out
from feedline.vision.blurring import GaussianBlur, RandomGaussianBlur
from feedline.vision.colour import (
    AdjustBrightness,
    AdjustContrast,
    AdjustGamma,
    AdjustHue,
    AdjustSaturation,
    AdjustSharpness,
    AutoContrast,
    Equalize,
    Invert,
    Posterize,
    Solarize,
)
from feedline.vision.colour_spaces import ConvertColor, ConvertMode, Grayscale, HsvToRgb, RgbToHsv
from feedline.vision.conversion import ToNumpy, ToPIL, ToType
from feedline.vision.cropping import CenterCrop, Crop, Pad, PadToSize, RandomCrop
from feedline.vision.decode import Decode
from feedline.vision.erasing import CutOut, Erase, RandomErasing
from feedline.vision.files import encode_jpeg, encode_png, read_file, read_image, write_file, write_jpeg, write_png
from feedline.vision.flipping import HorizontalFlip, RandomHorizontalFlip, RandomVerticalFlip, VerticalFlip
from feedline.vision.image import get_image_num_channels, get_image_size
from feedline.vision.iou_crop import RandomIoUCrop
from feedline.vision.joint import Joint
from feedline.vision.mixing import CutMixBatch, MixBatch, MixUp, MixUpBatch
from feedline.vision.modes import Border, ImageBatchFormat, ImageReadMode, Inter, SliceMode
from feedline.vision.mosaic import Mosaic
from feedline.vision.patches import FiveCrop, SlicePatches, TenCrop
from feedline.vision.policies import AutoAugment, AutoAugmentPolicy, RandAugment, TrivialAugmentWide
from feedline.vision.random_colour import (
    RandomAdjustSharpness,
    RandomAutoContrast,
    RandomColor,
    RandomColorAdjust,
    RandomEqualize,
    RandomGrayscale,
    RandomInvert,
    RandomLighting,
    RandomPosterize,
    RandomSharpness,
    RandomSolarize,
)
from feedline.vision.resizing import (
    Letterbox,
    RandomCropDecodeResize,
    RandomResize,
    RandomResizedCrop,
    Resize,
    ResizedCrop,
    ScaleJitter,
)
from feedline.vision.selection import RandomSelectSubpolicy, UniformAugment
from feedline.vision.tensors import HWC2CHW, LinearTransformation, Normalize, NormalizePad, Rescale, ToTensor
from feedline.vision.views import Views
from feedline.vision.warping import Affine, Perspective, RandomAffine, RandomPerspective, RandomRotation, Rotate
from feedline.vision.with_boxes import (
    BoundingBoxAugment,
    RandomCropWithBBox,
    RandomHorizontalFlipWithBBox,
    RandomResizedCropWithBBox,
    RandomResizeWithBBox,
    RandomVerticalFlipWithBBox,
    ResizeWithBBox,
)

__all__ = [
    "HWC2CHW",
    "AdjustBrightness",
    "AdjustContrast",
    "AdjustGamma",
    "AdjustHue",
    "AdjustSaturation",
    "AdjustSharpness",
    "Affine",
    "AutoAugment",
    "AutoAugmentPolicy",
    "AutoContrast",
    "Border",
    "BoundingBoxAugment",
    "CenterCrop",
    "ConvertColor",
    "ConvertMode",
    "Crop",
    "CutMixBatch",
    "CutOut",
    "Decode",
    "Equalize",
    "Erase",
    "FiveCrop",
    "GaussianBlur",
    "Grayscale",
    "HorizontalFlip",
    "HsvToRgb",
    "ImageBatchFormat",
    "ImageReadMode",
    "Inter",
    "Invert",
    "Joint",
    "Letterbox",
    "LinearTransformation",
    "MixBatch",
    "MixUp",
    "MixUpBatch",
    "Mosaic",
    "Normalize",
    "NormalizePad",
    "Pad",
    "PadToSize",
    "Perspective",
    "Posterize",
    "RandAugment",
    "RandomAdjustSharpness",
    "RandomAffine",
    "RandomAutoContrast",
    "RandomColor",
    "RandomColorAdjust",
    "RandomCrop",
    "RandomCropDecodeResize",
    "RandomCropWithBBox",
    "RandomEqualize",
    "RandomErasing",
    "RandomGaussianBlur",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomHorizontalFlipWithBBox",
    "RandomInvert",
    "RandomIoUCrop",
    "RandomLighting",
    "RandomPerspective",
    "RandomPosterize",
    "RandomResize",
    "RandomResizeWithBBox",
    "RandomResizedCrop",
    "RandomResizedCropWithBBox",
    "RandomRotation",
    "RandomSelectSubpolicy",
    "RandomSharpness",
    "RandomSolarize",
    "RandomVerticalFlip",
    "RandomVerticalFlipWithBBox",
    "Rescale",
    "Resize",
    "ResizeWithBBox",
    "ResizedCrop",
    "RgbToHsv",
    "Rotate",
    "ScaleJitter",
    "SliceMode",
    "SlicePatches",
    "Solarize",
    "TenCrop",
    "ToNumpy",
    "ToPIL",
    "ToTensor",
    "ToType",
    "TrivialAugmentWide",
    "UniformAugment",
    "VerticalFlip",
    "Views",
    "encode_jpeg",
    "encode_png",
    "get_image_num_channels",
    "get_image_size",
    "read_file",
    "read_image",
    "write_file",
    "write_jpeg",
    "write_png",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("c_transforms", "py_transforms", "transforms", "utils"):
        return importlib.import_module(f"{__name__}.{name}")
    raise left_out.missing(__name__, name)
