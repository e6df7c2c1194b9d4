"""Splits a transform into the operators that stand for its known beginning, and the rest.

The image stays an HWC uint8 array, whether torchvision would hold a PIL image or a tensor. Conversions, scaling and
normalizing are not imitated: the user's own transforms are run once on an image of all 256 levels, which gives a
table with exactly their values, and shows which type they return.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image

from feedline import vision
from feedline.core.columns import Array
from feedline.core.describe import qualified_name
from feedline.core.transform import Transform
from feedline.torch.lowering.equivalents import Picture, equivalent
from feedline.torch.lowering.operators import Lookup
from feedline.torch.lowering.stock import NotLowered, flatten, names, transform_name

_POINTWISE = frozenset(
    ("ToTensor", "PILToTensor", "ToImage", "ToPureTensor", "ConvertImageDtype", "ToDtype", "Normalize", "Identity")
)


@dataclass(frozen=True)
class Recipe:
    """`operators` give CHW arrays for a tensor type as `image_type`, and HWC ones for PIL's."""

    operators: list[Transform]
    image_type: type
    lowered: list[Any]
    rest: list[Any]
    notes: list[str]


def as_pil(pixels: Array) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _ramp(channels: int) -> Array:
    return np.repeat(np.arange(256, dtype=np.uint8)[:, None], channels, axis=1)


def _probe(transforms: list[Any], channels: int) -> tuple[Array, type]:
    """The table of pointwise transforms, by level and channel, and the type of their result."""
    image: Any = as_pil(_ramp(channels)[None])
    try:
        for transform in transforms:
            image = transform(image)
        if isinstance(image, Image.Image):
            return _ramp(channels), Image.Image
        table = image.as_subclass(torch.Tensor).numpy()
    except Exception as error:
        raise NotLowered(f"a trial on an image of {channels} channels raised {error!r}") from error
    if table.shape != (channels, 1, 256):
        raise NotLowered("it changes the number of channels")
    return np.ascontiguousarray(table[:, 0].T), type(image)


class _Builder:
    def __init__(self, channels: int) -> None:
        self.channels = channels
        self.on_levels: list[Transform] = []
        self.pointwise: list[Any] = []
        self.table, self.image_type = _probe([], channels)
        self.on_tensors: list[Any] = []

    @property
    def picture(self) -> Picture:
        levels = self.table.dtype == np.uint8 and np.array_equal(self.table, _ramp(self.channels))
        return Picture(self.channels, self.image_type is not Image.Image, levels)

    def add(self, transform: Any) -> None:
        if transform_name(transform) in _POINTWISE:
            self.table, self.image_type = _probe([*self.pointwise, transform], self.channels)
            self.pointwise.append(transform)
            return
        self.on_levels.append(equivalent(transform, self.picture))

    def operators(self) -> list[Transform]:
        picture = self.picture
        scaling = [] if picture.levels else [Lookup(" + ".join(map(qualified_name, self.pointwise)), self.table)]
        return [*self.on_levels, *scaling, *([vision.HWC2CHW()] if picture.tensor else [])]


def translate(transform: Any, channels: int) -> Recipe:
    steps, builder, notes = flatten(transform), _Builder(channels), []
    done = 0
    for step in steps:
        try:
            builder.add(step)
        except NotLowered as reason:
            notes.append(f"stopped at {qualified_name(step)}, since {reason}")
            break
        done += 1
    if 0 < done < len(steps):
        notes.append(f"run as written: {names(steps[done:])}")
    return Recipe(builder.operators(), builder.image_type, steps[:done], steps[done:], notes)
