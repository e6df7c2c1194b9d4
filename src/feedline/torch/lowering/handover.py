"""From the kernels' arrays to what torchvision and torch's collation would have given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image

from feedline.core.columns import Array, Column, stacked
from feedline.core.describe import qualified_name
from feedline.core.transform import Transform
from feedline.deferred import expect_images
from feedline.plan.batching import BatchInfo, Collator, UnequalMembers
from feedline.plan.node import ELEMENT
from feedline.torch.lowering.translation import as_pil


@dataclass(frozen=True)
class Form:
    """The types of a sample where the lowered part ends."""

    image_type: type
    label_kind: str

    def sample(self, pixels: Array, label: Any) -> tuple[Any, Any]:
        if self.image_type is Image.Image:
            expect_images()
            image: Any = as_pil(pixels)
        else:
            image = torch.from_numpy(np.require(pixels, requirements=["C", "W"]))
            if self.image_type is not torch.Tensor:
                image = image.as_subclass(self.image_type)
        if self.label_kind == "numpy":
            return image, label
        return image, label.item() if self.label_kind == "python" else torch.from_numpy(np.array(label))


class Finish(Transform, builtin=True):
    """Makes the pair that `dataset[i]` gives, and runs what was not lowered."""

    def __init__(self, form: Form, rest: Sequence[Any] = (), target_transform: Any = None) -> None:
        self.form = form
        self.rest = tuple(rest)
        self.target_transform = target_transform

    @property
    def user_code(self) -> bool:
        return bool(self.rest) or self.target_transform is not None

    @property
    def label(self) -> str:
        written = [*self.rest, *([] if self.target_transform is None else [self.target_transform])]
        return " + ".join(map(qualified_name, written)) or "AsSample"

    def compute(self, pixels: Array, label: Any) -> tuple[tuple[Any, Any]]:
        image, target = self.form.sample(pixels, label)
        for transform in self.rest:
            image = transform(image)
        return ((image, target if self.target_transform is None else self.target_transform(target)),)

    def __repr__(self) -> str:
        return self.label


class WrapArrays(Collator, builtin=True):
    """torch's default collation of tensors and numbers, around the memory that the kernel wrote."""

    def output_columns(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        return ELEMENT

    def collate(self, columns: tuple[str, ...], members: list[Column], info: BatchInfo) -> Sequence[Any]:
        images, labels = map(stacked, members)
        if not isinstance(images, np.ndarray):
            _check_shapes(images)
        return ([torch.from_numpy(np.require(column, requirements=["C", "W"])) for column in (images, labels)],)

    def __repr__(self) -> str:
        return "default_collate"


def _check_shapes(images: Sequence[Any]) -> None:
    for member, image in enumerate(images):
        if image.shape != images[0].shape:
            shapes = f"{tuple(images[0].shape)} in {{}}, but {tuple(image.shape)} in {{}}"
            raise UnequalMembers(f"the image has shape {shapes}. Resize or crop it, or pass a collate_fn", (0, member))
