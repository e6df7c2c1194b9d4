"""Operators for any kind of data."""

from feedline.transforms.casting import OneHot, TypeCast
from feedline.transforms.composition import Compose

__all__ = ["Compose", "OneHot", "TypeCast"]
