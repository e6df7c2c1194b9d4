"""Operators that take an image and its boxes: rows of (x, y, width, height), and any further columns.

Boxes come back as float32, clipped to the image, without those that left it.
"""

from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.docstrings import shared_args
from feedline.core.rng import Rng
from feedline.core.spec import Spec
from feedline.core.transform import Transform, as_transform
from feedline.vision.cropping import RandomCrop
from feedline.vision.flipping import RandomHorizontalFlip, RandomVerticalFlip
from feedline.vision.image import like, single_image
from feedline.vision.modes import Inter
from feedline.vision.moves import NO_DRAWS, KernelOperator
from feedline.vision.resample import resample
from feedline.vision.resizing import RandomResize, RandomResizedCrop, Resize
from feedline.vision.targets import Sample, from_corners, to_corners


def _image_and_boxes(values: tuple[Any, ...]) -> tuple[Any, Array]:
    if len(values) != 2:
        raise TypeError(f"it needs an image and its boxes, and got {len(values)} columns; name both in input_columns")
    return values[0], to_corners(values[1], "xywh")


def boxes_spec(spec: Spec) -> Spec:
    return Spec((None, spec.shape[1] if spec.shape and len(spec.shape) == 2 else None), np.dtype(np.float32))


class WithBoxes(KernelOperator, builtin=True):
    """Makes a geometric operator take boxes too."""

    boxes_at = 1

    def compute(self, *values: Any, rng: Rng = NO_DRAWS, **keywords: Any) -> tuple[Any, Array]:
        image, corners = _image_and_boxes(values)
        sample = Sample(image, corners=corners)
        sample = sample.moved(self.moves(*sample.size, rng))
        assert sample.corners is not None
        return sample.image, from_corners(sample.corners, "xywh")

    def output_spec(self, *specs: Spec) -> tuple[Spec, ...]:
        image, boxes = specs
        return self.image_spec(image), boxes_spec(boxes)

    def kernel_parameters(self) -> None:
        return None


@shared_args(Resize)
class ResizeWithBBox(WithBoxes, Resize, builtin=True):
    """`Resize` for an image and its (x, y, width, height) boxes.

    Args:
        size, interpolation, antialias, max_size: shared; see help().
    """


@shared_args(Resize)
class RandomResizeWithBBox(WithBoxes, RandomResize, builtin=True):
    """`RandomResize` for an image and its (x, y, width, height) boxes.

    Args:
        size, antialias: shared; see help().
    """


@shared_args(RandomCrop)
class RandomCropWithBBox(WithBoxes, RandomCrop, builtin=True):
    """`RandomCrop` for an image and its (x, y, width, height) boxes. To drop labels with their boxes, use `Joint`.

    Args:
        size, padding, pad_if_needed, fill_value, padding_mode: shared; see help().
    """


@shared_args(RandomResizedCrop)
class RandomResizedCropWithBBox(WithBoxes, RandomResizedCrop, builtin=True):
    """`RandomResizedCrop` for an image and its (x, y, width, height) boxes. For labels too, use `Joint`.

    Args:
        size, scale, ratio, interpolation, max_attempts, antialias: shared; see help().
    """


@shared_args(RandomHorizontalFlip)
class RandomHorizontalFlipWithBBox(WithBoxes, RandomHorizontalFlip, builtin=True):
    """`RandomHorizontalFlip` for an image and its (x, y, width, height) boxes.

    Args:
        prob: shared; see help().
    """


@shared_args(RandomVerticalFlip)
class RandomVerticalFlipWithBBox(WithBoxes, RandomVerticalFlip, builtin=True):
    """`RandomVerticalFlip` for an image and its (x, y, width, height) boxes.

    Args:
        prob: shared; see help().
    """


class BoundingBoxAugment(Transform, builtin=True):
    """Applies an operator inside some of an image's (x, y, width, height) boxes. The boxes stay as they are.

    Args:
        transform: the operator or function. It must keep the type and the channels. A result of another size is resized
            to fit its box.
        ratio: the probability that it is applied to each box, from 0 to 1.
    """

    random = True

    def __init__(self, transform: Any, ratio: float = 0.3) -> None:
        self.transform = as_transform("transform", transform)
        self.ratio = checks.probability("ratio", ratio)

    @property
    def user_code(self) -> bool:
        return super().user_code or self.transform.user_code

    def compute(self, *values: Any, rng: Rng = NO_DRAWS) -> tuple[Any, Array]:
        image, corners = _image_and_boxes(values)
        pixels = single_image(image).copy()
        for left, top, right, bottom in corners[:, :4].clip(0, 2**31).astype(np.int64).tolist():
            region = pixels[top:bottom, left:right]
            if rng.random() < self.ratio and region.size:
                result = single_image(self.transform.run((like(image, region.copy()),), rng.child())[0])
                if result.dtype != region.dtype or result.shape[2:] != region.shape[2:]:
                    raise ValueError(f"{self.transform.label} must keep the image's type and channels to be used here")
                region[...] = resample(result, region.shape[0], region.shape[1], Inter.BILINEAR)
        return like(image, pixels), from_corners(corners, "xywh")

    def output_spec(self, image: Spec, boxes: Spec) -> tuple[Spec, Spec]:
        return image, boxes_spec(boxes)
