"""Operators that mix the images of a batch, and their labels to match. They come after `batch`."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.core import checks, native, workspace
from feedline.core.columns import Array
from feedline.core.docstrings import shared_args
from feedline.core.rng import Rng
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.transforms.casting import OneHot
from feedline.vision.arguments import IMAGE
from feedline.vision.image import as_pixels, as_type
from feedline.vision.modes import ImageBatchFormat
from feedline.vision.patching import write_patches

_FLOAT32 = np.dtype(np.float32)
_LARGEST_ALPHA = 2**24


Shape = tuple[int, ...]


@dataclass(frozen=True)
class MixDraw:
    """What to do to each image of a batch. The draws are kept apart from the pixels, so a device can do the rest.

    Attributes:
        partners: the image that each is mixed with.
        weights: float32. The result is `image * weight + partner * (1 - weight)`, with each step in float32, and
            rounded to even for integers. If all are 1, nothing is blended.
        boxes: the (top, left, bottom, right) that is then pasted from the partner. It may be empty.
    """

    partners: Array
    weights: Array
    boxes: Array
    channels_first: bool = False

    @classmethod
    def blending(cls, partners: Array, weights: Any) -> "MixDraw":
        return cls(partners, np.full(len(partners), weights, np.float32), np.zeros((len(partners), 4), np.int64))

    @classmethod
    def pasting(cls, partners: Array, boxes: Any, channels_first: bool) -> "MixDraw":
        count = len(partners)
        return cls(partners, np.ones(count, np.float32), np.full((count, 4), boxes, np.int64), channels_first)

    def shares(self, shape: Shape) -> Array:
        """How much of each image is still its own."""
        areas = (self.boxes[:, 2:] - self.boxes[:, :2]).prod(axis=1)
        result: Array = self.weights * (1 - areas / math.prod(_sides(shape, self.channels_first)))
        return result.astype(np.float32)

    def apply(self, images: Array) -> Array:
        result = workspace.allocate(images.shape, images.dtype)
        patches = []
        if (self.weights == 1).all():
            patches.append((result, images))
        else:
            self.blend(images, result)
        planes = (slice(None),) * self.channels_first
        for row in np.flatnonzero(self.boxes.any(axis=1)).tolist():
            top, left, bottom, right = self.boxes[row].tolist()
            region = (*planes, slice(top, bottom), slice(left, right))
            patches.append((result[row][region], images[self.partners[row]][region]))
        if patches:
            write_patches(patches)
        return result

    def blend(self, images: Array, result: Array) -> None:
        if native.ACTIVE and images.dtype in (np.float32, np.uint8):
            rows = np.ascontiguousarray(images).reshape(len(images), -1)
            native.kernels.blend_rows(rows, self.partners.tolist(), self.weights.tolist(), result.reshape(rows.shape))
            return
        exact = np.float64 if images.dtype == np.float64 else np.float32
        # A row at a time stays in the cache.
        for row, (partner, weight, rest) in enumerate(zip(self.partners, self.weights, 1 - self.weights, strict=True)):
            mixed = np.multiply(images[row], weight, dtype=exact)
            mixed += np.multiply(images[partner], rest, dtype=exact)
            result[row] = as_type(mixed, images.dtype)


def _sides(shape: Shape, channels_first: bool) -> Shape:
    return shape[2:4] if channels_first else shape[1:3]


def _draw_box(sides: Shape, alpha: float, rng: Rng) -> list[int]:
    """A box with its centre anywhere in the image, clipped to it."""
    share = math.sqrt(1 - rng.beta(alpha, alpha))
    lengths = [int(side * share) for side in sides]
    starts = [rng.below(side) - length // 2 for side, length in zip(sides, lengths, strict=True)]
    ends = [min(side, start + length) for side, start, length in zip(sides, starts, lengths, strict=True)]
    return [*(max(0, start) for start in starts), *ends]


def _alpha(name: str, value: Any) -> float:
    return checks.positive(name, checks.number(name, value, high=_LARGEST_ALPHA))


class BatchMixer(Transform, builtin=True):
    """The base of the mixers. Images keep their type, and labels become float32."""

    random = True
    casts = True

    def recipe(self, shape: Shape, rng: Rng) -> MixDraw:
        raise NotImplementedError

    def soft_labels(self, labels: Array) -> Array:
        if labels.ndim < 2:
            raise ValueError(f"it needs one-hot labels, and got shape {labels.shape}; add OneHot before batch")
        return labels

    def draw(self, shape: Shape, labels: Any, rng: Rng) -> tuple[MixDraw, Array]:
        """The recipe for images of this shape, and the mixed labels."""
        labels = np.asarray(labels)
        if len(shape) < 3 or labels.shape[:1] != shape[:1] or labels.dtype.kind not in "biuf":
            raise ValueError(
                f"it needs a batch of images and of labels, and got the shapes {shape} and {labels.shape}; "
                "call batch first"
            )
        labels = self.soft_labels(labels).astype(np.float32)
        mix_draw = self.recipe(shape, rng)
        mixed = np.empty(labels.shape, np.float32)
        MixDraw.blending(mix_draw.partners, mix_draw.shares(shape)).blend(labels, mixed)
        return mix_draw, mixed

    def compute(self, *columns: Any, rng: Rng) -> tuple[Array, Array]:
        if len(columns) != 2:
            raise TypeError(f"it needs images and labels, and got {len(columns)} columns; name both in input_columns")
        images = as_pixels(columns[0])
        mix_draw, labels = self.draw(images.shape, columns[1], rng)
        return mix_draw.apply(images), labels

    def output_spec(self, images: Spec, labels: Spec) -> tuple[Spec, Spec]:
        return images, Spec(labels.shape, _FLOAT32)


@shared_args(IMAGE)
class MixUpBatch(BatchMixer, builtin=True):
    """Blends each image and its one-hot label with another of the batch, all by one weight. Map it after `batch`.

    Args:
        alpha: shared; see help().
    """

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = _alpha("alpha", alpha)

    def recipe(self, shape: Shape, rng: Rng) -> MixDraw:
        return MixDraw.blending(rng.permutation(shape[0]), rng.beta(self.alpha, self.alpha))


@shared_args(IMAGE)
class MixUp(BatchMixer, builtin=True):
    """Blends each image and its one-hot label with the next of the batch, each by its own weight. Map it after `batch`.

    Args:
        batch_size: the size of the batches. A shorter batch is fine, and a longer one is an error.
        alpha: shared; see help().
        is_single: must be True. False would mix with the batch before, so the result would depend on which worker had
            that batch.
    """

    def __init__(self, batch_size: int, alpha: float, is_single: bool = True) -> None:
        self.batch_size = checks.integer("batch_size", batch_size, 1)
        self.alpha = _alpha("alpha", alpha)
        if not checks.boolean("is_single", is_single):
            raise ValueError(
                "is_single=False keeps the previous batch as state, which operators cannot; use MixUpBatch"
            )

    def recipe(self, shape: Shape, rng: Rng) -> MixDraw:
        if shape[0] > self.batch_size:
            raise ValueError(f"it got a batch of {shape[0]}, but batch_size is {self.batch_size}")
        weights = [rng.beta(self.alpha, self.alpha) for _ in range(shape[0])]
        return MixDraw.blending(np.roll(np.arange(shape[0]), -1), weights)


@shared_args(IMAGE)
class CutMixBatch(BatchMixer, builtin=True):
    """Pastes into each image a patch from a random image of the batch. Map it after `batch`.

    It takes the images and their one-hot labels, and mixes the labels by the patch's true share of the area.

    Args:
        image_batch_format: an `ImageBatchFormat`, which says whether the channels come first or last.
        alpha: the patch's share of the area is drawn from Beta(alpha, alpha), less what hangs over the edge. With 1,
            all shares are equally likely.
        prob: shared; see help().
    """

    def __init__(self, image_batch_format: ImageBatchFormat, alpha: float = 1.0, prob: float = 1.0) -> None:
        self.image_batch_format = checks.instance("image_batch_format", image_batch_format, ImageBatchFormat)
        self.alpha = _alpha("alpha", alpha)
        self.prob = checks.probability("prob", prob)

    def recipe(self, shape: Shape, rng: Rng) -> MixDraw:
        channels_first = self.image_batch_format is ImageBatchFormat.NCHW
        sides = _sides(shape, channels_first)
        if len(shape) != 4 or shape[1 if channels_first else 3] > 4 >= min(sides):
            name = self.image_batch_format.name
            raise ValueError(f"it needs a batch in {name}, and got shape {shape}; check image_batch_format")
        boxes = [_draw_box(sides, self.alpha, rng) if rng.random() < self.prob else [0] * 4 for _ in range(shape[0])]
        return MixDraw.pasting(rng.permutation(shape[0]), boxes, channels_first)


class MixBatch(BatchMixer, builtin=True):
    """Applies MixUp or CutMix to a batch, and turns its class numbers into soft labels.

    Each image is mixed with the one before it, all by the same weight or patch. The channels are taken to be on the
    shorter of the second and the last axis. Labels that are one-hot or soft already are mixed as they are.

    Args:
        num_classes: the number of classes, which is the length of each soft label.
        mixup_alpha: MixUp's weight is from Beta(alpha, alpha). 0 turns MixUp off.
        cutmix_alpha: CutMix's share of the area is from Beta(alpha, alpha). 0 turns CutMix off.
        switch_prob: the probability of CutMix, when both are on.
        label_smoothing: the share of each label that is spread over all classes.

    Example:
        >>> import numpy as np
        >>> import feedline as fl
        >>> images = fl.NumpySlicesDataset({"image": np.zeros((8, 32, 32, 3), np.uint8), "label": np.arange(8)})
        >>> mixed = images.batch(4).map(fl.vision.MixBatch(num_classes=10), ["image", "label"])
        >>> mixed.output_shapes()
        [[4, 32, 32, 3], [4, 10]]
    """

    def __init__(
        self,
        num_classes: int,
        *,
        mixup_alpha: float = 0.8,
        cutmix_alpha: float = 1.0,
        switch_prob: float = 0.5,
        label_smoothing: float = 0.0,
    ) -> None:
        self.one_hot = OneHot(num_classes)
        self.mixup_alpha = checks.number("mixup_alpha", mixup_alpha, 0, _LARGEST_ALPHA)
        self.cutmix_alpha = checks.number("cutmix_alpha", cutmix_alpha, 0, _LARGEST_ALPHA)
        self.switch_prob = checks.probability("switch_prob", switch_prob)
        self.label_smoothing = checks.probability("label_smoothing", label_smoothing)
        if not (self.mixup_alpha or self.cutmix_alpha):
            raise ValueError("mixup_alpha and cutmix_alpha cannot both be 0; for smoothing alone, use OneHot")

    def soft_labels(self, labels: Array) -> Array:
        classes = self.one_hot.num_classes
        if labels.size == len(labels) and (labels.ndim == 1 or classes > 1):
            labels = self.one_hot.compute_chunk(labels.ravel())
        if labels.shape[1:] != (classes,):
            raise ValueError(f"it needs class numbers or rows of {classes}, and got {labels.shape}; check num_classes")
        return labels * (1 - self.label_smoothing) + self.label_smoothing / classes

    def recipe(self, shape: Shape, rng: Rng) -> MixDraw:
        partners = np.roll(np.arange(shape[0]), 1)
        if self.cutmix_alpha and len(shape) > 4:
            raise ValueError(f"CutMix needs a batch of images, and got shape {shape}; pass cutmix_alpha=0")
        if not self.cutmix_alpha or (self.mixup_alpha and rng.random() >= self.switch_prob):
            return MixDraw.blending(partners, rng.beta(self.mixup_alpha, self.mixup_alpha))
        channels_first = len(shape) == 4 and shape[1] < shape[3]
        box = _draw_box(_sides(shape, channels_first), self.cutmix_alpha, rng)
        return MixDraw.pasting(partners, box, channels_first)

    def output_spec(self, images: Spec, labels: Spec) -> tuple[Spec, Spec]:
        return images, Spec((images.shape[0] if images.shape else None, self.one_hot.num_classes), _FLOAT32)
