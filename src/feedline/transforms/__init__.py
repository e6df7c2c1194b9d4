"""Operators for any kind of data."""

import importlib
from types import ModuleType

from feedline.core import left_out
from feedline.transforms.arrays import Concatenate, Duplicate, Fill, Mask, PadEnd, Relational, Slice, Unique
from feedline.transforms.casting import OneHot, TypeCast
from feedline.transforms.composition import Compose, RandomApply, RandomChoice, RandomOrder
from feedline.transforms.files import ReadFile

__all__ = [
    "Compose",
    "Concatenate",
    "Duplicate",
    "Fill",
    "Mask",
    "OneHot",
    "PadEnd",
    "RandomApply",
    "RandomChoice",
    "RandomOrder",
    "ReadFile",
    "Relational",
    "Slice",
    "TypeCast",
    "Unique",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("c_transforms", "py_transforms", "transforms"):
        return importlib.import_module(f"{__name__}.{name}")
    raise left_out.missing(__name__, name)
