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
from feedline.torch.lowering.equivalents import Picture, equivalent, erasing_value, rounds
from feedline.torch.lowering.operators import Lookup, RandomErasing, channels_after
from feedline.torch.lowering.stock import NotLowered, flatten, names, refusing_arguments, transform_name

_POINTWISE = frozenset(
    ("ToTensor", "PILToTensor", "ToImage", "ToPureTensor", "ConvertImageDtype", "ToDtype", "Normalize", "Identity")
)


@dataclass(frozen=True)
class Translation:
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


@dataclass(frozen=True)
class _Erasing:
    """A RandomErasing of scaled values. `colour` is a tensor of one pixel, or None for noise."""

    transform: Any
    colour: Any

    def then(self, pointwise: Any) -> "_Erasing":
        """The same erasing, moved after a pointwise transform."""
        if self.colour is not None:
            return _Erasing(self.transform, pointwise(self.colour.clone()))
        if transform_name(pointwise) not in ("ToImage", "ToPureTensor", "Identity"):
            raise NotLowered("it follows an erasing with noise")
        return self

    def operator(self) -> Transform:
        value = "random" if self.colour is None else self.colour.flatten().tolist()
        return RandomErasing(self.transform.p, self.transform.scale, self.transform.ratio, value, log_ratio=True)


class _Builder:
    """Puts the operators in the kernels' order: those on levels, then one table, then erasings."""

    def __init__(self, channels: int) -> None:
        self.channels = channels
        self.on_levels: list[Transform] = []
        self.pointwise: list[Any] = []
        self.table, self.image_type = _probe([], channels)
        self.erasings: list[_Erasing] = []
        self.approximated: list[Any] = []

    @property
    def picture(self) -> Picture:
        levels = self.table.dtype == np.uint8 and np.array_equal(self.table, _ramp(self.channels))
        return Picture(self.channels, self.image_type is not Image.Image, levels and not self.erasings)

    def add(self, transform: Any) -> None:
        name, picture = transform_name(transform), self.picture
        if name in _POINTWISE:
            found = _probe([*self.pointwise, transform], self.channels)
            self.erasings = [erasing.then(transform) for erasing in self.erasings]
            self.table, self.image_type = found
            self.pointwise.append(transform)
        elif name == "RandomErasing" and self.table.dtype.kind == "f":
            self.erasings.append(self._erasing(transform))
        else:
            operator = equivalent(transform, picture)
            if self.erasings:
                raise NotLowered("it follows an erasing")
            if (channels := channels_after(operator, self.channels)) != self.channels:
                self.table, self.channels = _ramp(channels), channels
            self.on_levels.append(operator)
            self.approximated += [transform] if picture.tensor and rounds(transform) else []

    def _erasing(self, transform: Any) -> _Erasing:
        value, colour = erasing_value(transform), None
        if value is not None:
            if len(value) not in (1, self.channels):
                raise NotLowered(f"it has {len(value)} values, and the image {self.channels} channels")
            colour = torch.tensor(value).expand(self.channels).reshape(-1, 1, 1).to(torch.from_numpy(self.table).dtype)
        erasing = _Erasing(transform, colour)
        with refusing_arguments():
            erasing.operator()
        return erasing

    def operators(self) -> list[Transform]:
        picture = self.picture
        scaling = [] if picture.levels else [Lookup(" + ".join(map(qualified_name, self.pointwise)), self.table)]
        layout = [vision.HWC2CHW()] if picture.tensor else []
        return [*self.on_levels, *scaling, *layout, *(erasing.operator() for erasing in self.erasings)]


def translate(transform: Any, channels: int) -> Translation:
    steps, builder, notes = flatten(transform), _Builder(channels), []
    done = 0
    for step in steps:
        try:
            builder.add(step)
        except NotLowered as reason:
            notes.append(f"stopped at {qualified_name(step)}, since {reason}")
            break
        done += 1
    if builder.approximated:
        notes.append(f"Pillow's pixels in place of those of torch's tensor kernels: {names(builder.approximated)}")
    if 0 < done < len(steps):
        notes.append(f"run as written: {names(steps[done:])}")
    return Translation(builder.operators(), builder.image_type, steps[:done], steps[done:], notes)
