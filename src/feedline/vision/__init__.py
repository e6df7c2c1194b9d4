"""Operators for images. An image is an array of height, width and channels, or a PIL image."""

from feedline.vision.cropping import CenterCrop, Pad, RandomCrop
from feedline.vision.decode import Decode
from feedline.vision.flipping import RandomHorizontalFlip
from feedline.vision.modes import Border, Inter
from feedline.vision.resizing import RandomCropDecodeResize, RandomResizedCrop, Resize
from feedline.vision.tensors import HWC2CHW, Normalize, Rescale, ToTensor

__all__ = [
    "HWC2CHW",
    "Border",
    "CenterCrop",
    "Decode",
    "Inter",
    "Normalize",
    "Pad",
    "RandomCrop",
    "RandomCropDecodeResize",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "Rescale",
    "Resize",
    "ToTensor",
]
