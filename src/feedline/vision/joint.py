"""One draw for an image and everything that is annotated on it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from feedline.core import checks
from feedline.core.rng import Rng
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.transforms.composition import Compose, Container
from feedline.vision.decode import Decode, as_encoded, open_image
from feedline.vision.edits import WARPS, EditOperator, edit_image, need_bytes, with_plain_colours
from feedline.vision.image import like, single_image
from feedline.vision.iou_crop import RandomIoUCrop
from feedline.vision.mosaic import Mosaic, four
from feedline.vision.moves import NO_DRAWS, Geometric, Warp
from feedline.vision.patches import Cutting
from feedline.vision.policies import Policy
from feedline.vision.targets import BOX_FORMATS, Pairs, Sample, as_keypoints, check_pairs, from_corners, to_corners
from feedline.vision.views import Views
from feedline.vision.with_boxes import BoundingBoxAugment, boxes_spec

# Decoding arguments that move pixels without a `Move`.
_MOVE_UNSEEN = ("exif_orientation", "min_size", "draft")


def _within(transform: Transform) -> list[Transform]:
    parts = transform.transforms if isinstance(transform, Container) else ()
    return [transform, *(inner for part in parts for inner in _within(part))]


def _decoded_mask(mask: Any, decode: Decode) -> Any:
    if not isinstance(mask, bytes) and (np.ndim(mask) != 1 or np.asarray(mask).dtype != np.uint8):
        return mask
    image = open_image(as_encoded(mask).tobytes(), decode.max_pixels)
    return image if decode.to_pil else np.array(image)


def _edited(operator: EditOperator, sample: Sample, rng: Rng) -> Sample:
    for edit in operator.edits(*sample.size, rng):
        image = with_plain_colours(sample.image)
        image = like(image, edit_image(need_bytes(single_image(image)), [edit], operator.fill_value))
        warps = edit.change in WARPS
        sample = sample.following(Warp(edit.amounts, *sample.size), image) if warps else replace(sample, image=image)
    return sample


def _sides(image: Any) -> tuple[int, ...]:
    """The height and width, in either layout. Nothing for a path or a file."""
    shape = (image.height, image.width) if isinstance(image, Image.Image) else tuple(np.shape(image))
    return () if len(shape) < 2 else shape[1:] if len(shape) == 3 and shape[0] <= 4 < shape[2] else shape[:2]


def _apply(transform: Transform, sample: Sample, rng: Rng) -> Sample:
    if isinstance(transform, Geometric):
        return sample.moved(transform.moves(*sample.size, rng))
    if isinstance(transform, RandomIoUCrop):
        return transform.crop(sample, rng)
    if isinstance(transform, Policy):
        return _edited(transform, sample, rng)
    if isinstance(transform, BoundingBoxAugment) and sample.corners is not None:
        return replace(sample, image=transform.compute(sample.image, from_corners(sample.corners, "xywh"), rng=rng)[0])
    (image,) = transform.run((sample.image,), rng)
    if isinstance(transform, Decode):
        return replace(sample, image=image, masks=[_decoded_mask(mask, transform) for mask in sample.masks])
    before, after = _sides(sample.image), _sides(image)
    if before and before != after and not transform.pointwise:
        raise ValueError(
            f"{transform.label} changed the image from {before} to {after}, "
            "and the targets cannot follow; use a geometric operator of feedline.vision for that"
        )
    return replace(sample, image=image)


def _run(transform: Transform, samples: list[Sample], rng: Rng) -> list[Sample]:
    if isinstance(transform, Mosaic):
        return [transform.combine(samples, rng)]
    if isinstance(transform, Container):
        for part in transform.choose(rng):
            samples = _run(part, samples, rng.child())
        return samples
    return [_apply(transform, sample, rng if len(samples) == 1 else rng.child()) for sample in samples]


class Joint(Transform, builtin=True):
    """Applies `transforms` to an image, and moves its masks, boxes and keypoints by the same draws.

    The arguments name columns, so `map` needs no `input_columns`. Called alone, it takes and returns the values in the
    order of these arguments. Operators that move no pixel, and your own functions, see only the image. After
    `dataset.sample_with(3)`, operators before a `Mosaic` treat each of the four samples on its own.

    Args:
        transforms: the list of operators or functions to apply in turn.
        image: the name of the column that holds the image.
        masks: the columns of masks. Each is (H, W) or (H, W, C), or (N, H, W) with a plane for each box. They are
            resized by nearest neighbour and padded with `mask_fill`. `Decode` turns a mask's file into its class
            numbers, not its colours.
        boxes: the column of boxes: rows of four numbers in pixels, and any further values. An image may have none. They
            come back as float32, clipped to the image. A box that leaves the image is dropped, and a turned box becomes
            the box around it.
        labels: columns with an entry for each box, which is dropped with it. The loader warns if it finds one that is
            not named here.
        keypoints: the column of points: (x, y), or (x, y, visibility) as in COCO, where a point that leaves the image
            becomes (0, 0, 0). With boxes, it has an entry for each.
        box_format: what a box's four numbers are: "xywh" (corner and size), "xyxy" (two corners) or "cxcywh" (centre
            and size).
        mask_fill: what `masks` get where padding or a warp adds pixels, such as 255 for a loss's `ignore_index`.
        instance_masks: columns of (N, H, W), with a plane for each box that is dropped with it. They are padded with 0.
        flip_pairs: the numbers of keypoints that trade places when the image is mirrored, as (left, right) pairs.

    Example:
        >>> import numpy as np
        >>> import feedline as fl
        >>> flip = fl.vision.Joint([fl.vision.HorizontalFlip()], boxes="bbox")
        >>> image, boxes = flip(np.zeros((100, 100, 3), np.uint8), np.array([[10, 20, 30, 40]]))
        >>> boxes.tolist()
        [[60.0, 20.0, 30.0, 40.0]]
    """

    def __init__(
        self,
        transforms: Sequence[Any],
        *,
        image: str = "image",
        masks: str | Sequence[str] = (),
        boxes: str | None = None,
        labels: str | Sequence[str] = (),
        keypoints: str | None = None,
        box_format: str = "xywh",
        mask_fill: int = 0,
        instance_masks: str | Sequence[str] | None = None,
        flip_pairs: Sequence[Sequence[int]] = (),
    ) -> None:
        self.whole = Compose(transforms)
        self.random = self.whole.random
        self.masks = checks.names("masks", masks) if masks else ()
        self.labels = checks.names("labels", labels) if labels else ()
        self.boxes, self.keypoints = boxes, keypoints
        self.boxes_at = None if boxes is None else 1 + len(self.masks)
        self.box_format = checks.choice("box_format", box_format, BOX_FORMATS)
        self.mask_fill = checks.integer("mask_fill", mask_fill, -(2**31), 2**31 - 1)
        self.instance_masks = checks.names("instance_masks", instance_masks) if instance_masks else ()
        self.flip_pairs = _pairs(flip_pairs)
        named = (image, *self.masks, boxes, *self.labels, keypoints, *self.instance_masks)
        self.input_columns = checks.names(
            "Joint", [name for at, name in enumerate(named) if name is not None or not at]
        )
        if self.labels and boxes is None:
            raise ValueError("labels are dropped along with their boxes, so they need boxes= too")
        if self.flip_pairs and keypoints is None:
            raise ValueError("flip_pairs swaps keypoints, so it needs keypoints= too")
        for part in _within(self.whole):
            if isinstance(part, RandomIoUCrop) and boxes is None:
                raise ValueError("RandomIoUCrop chooses its region by the boxes, so it needs boxes= too")
            if isinstance(part, Cutting | Joint | Views) or any(getattr(part, name, None) for name in _MOVE_UNSEEN):
                raise ValueError(f"targets cannot follow {part!r}; apply it outside Joint")
        self.takes_four = _holds_mosaic(self.whole)

    @property
    def user_code(self) -> bool:
        return super().user_code or self.whole.user_code

    def _sample(self, values: Sequence[Any]) -> Sample:
        image, *rest = values
        masks, rest = rest[: len(self.masks)], rest[len(self.masks) :]
        instances = [rest.pop() for _ in self.instance_masks][::-1]
        keypoints = as_keypoints(rest.pop()) if self.keypoints else None
        if keypoints is not None:
            check_pairs(keypoints, self.flip_pairs, bool(self.boxes))
        corners = to_corners(rest[0], self.box_format) if rest else None
        return Sample(image, masks, corners, rest[1:], keypoints, instances, self.mask_fill, self.flip_pairs)

    def compute(self, *values: Any, rng: Rng = NO_DRAWS) -> Any:
        assert self.input_columns is not None
        if len(values) != len(self.input_columns):
            raise TypeError(f"it needs {list(self.input_columns)}, and got {len(values)} values; check input_columns")
        rows = zip(*map(four, values), strict=True) if self.takes_four else [values]
        samples = [self._sample(row) for row in rows]
        for at, transform in enumerate(self.whole.transforms):
            if len(samples) > 1 and not any(map(_holds_mosaic, self.whole.transforms[at:])):
                samples = samples[:1]
            samples = _run(transform, samples, rng.child())
        sample = samples[0]
        boxes = [] if sample.corners is None else [from_corners(sample.corners, self.box_format)]
        keypoints = [] if sample.keypoints is None else [sample.keypoints.astype(np.float32)]
        results = (sample.image, *sample.masks, *boxes, *sample.labels, *keypoints, *sample.instances)
        return results if len(results) > 1 else results[0]

    def output_spec(self, *specs: Spec) -> Spec | tuple[Spec, ...]:
        results = [Spec(None, spec.dtype) for spec in specs]
        results[1 : 1 + len(self.masks)] = [Spec()] * len(self.masks)
        try:
            image = self.whole.output_spec(specs[0])
        except (TypeError, ValueError):
            image = None
        results[0] = image if isinstance(image, Spec) else Spec()
        if self.boxes:
            results[1 + len(self.masks)] = boxes_spec(specs[1 + len(self.masks)])
        if self.keypoints:
            results[-1 - len(self.instance_masks)] = Spec(None, np.dtype(np.float32))
        return tuple(results) if len(results) > 1 else results[0]


def _pairs(given: Any) -> Pairs:
    pairs = [checks.sequence("each of flip_pairs", pair, [2]) for pair in checks.sequence("flip_pairs", given)]
    points = [checks.integer("a point in flip_pairs", point, 0) for pair in pairs for point in pair]
    if len(set(points)) != len(points):
        raise ValueError(f"flip_pairs must name each point at most once, but is {given}")
    return list(zip(points[::2], points[1::2], strict=True))


def _holds_mosaic(transform: Transform) -> bool:
    return any(isinstance(part, Mosaic) for part in _within(transform))
