"""An image with what is annotated on it, and how all of that follows a move."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from feedline.core.columns import Array
from feedline.vision.image import as_pixels, like, single_image
from feedline.vision.moves import Move, move_image, moves_for

BOX_FORMATS = ("xywh", "xyxy", "cxcywh")

Pairs = Sequence[tuple[int, int]]


def to_corners(boxes: Any, box_format: str) -> Array:
    """A float64 copy as (left, top, right, bottom). Further columns are kept."""
    array = np.asarray(boxes)
    if not array.size and (array.ndim != 2 or array.shape[1] < 4):
        return np.empty((0, 4))
    if array.ndim != 2 or array.shape[1] < 4 or array.dtype.kind not in "iuf":
        raise ValueError(
            f"it needs boxes as rows of at least 4 numbers, and got shape {array.shape} and type {array.dtype}; "
            "check input_columns"
        )
    corners = array.astype(np.float64)
    if box_format == "cxcywh":
        corners[:, :2] -= corners[:, 2:4] / 2
    if box_format != "xyxy":
        corners[:, 2:4] += corners[:, :2]
    sound = np.isfinite(corners[:, :4]).all(axis=1) & (corners[:, 2:4] >= corners[:, :2]).all(axis=1)
    if not sound.all():
        raise ValueError(f"{array[~sound][0, :4].tolist()} is not a box in the format {box_format}; check box_format")
    return corners


def from_corners(corners: Array, box_format: str) -> Array:
    boxes = corners.copy()
    if box_format != "xyxy":
        boxes[:, 2:4] -= boxes[:, :2]
    if box_format == "cxcywh":
        boxes[:, :2] += boxes[:, 2:4] / 2
    return boxes.astype(np.float32)


def as_keypoints(keypoints: Any) -> Array:
    array = np.array(keypoints, np.float64)
    if array.size and (not array.ndim or (array.shape[-1] != 2 and array.shape[-1] % 3)):
        raise ValueError(f"it needs keypoints as (x, y) or as (x, y, visibility), and got shape {array.shape}")
    return array


def _project(points: Array, matrix: Array) -> Array:
    moved = points[..., :1] * matrix[:, 0] + points[..., 1:2] * matrix[:, 1] + matrix[:, 2]
    result: Array = moved[..., :2] / moved[..., 2:]
    return result


def _move_boxes(corners: Array, matrix: Array, height: int, width: int) -> Array:
    points = _project(corners[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2), matrix)
    outline = np.hstack([points.min(axis=1), points.max(axis=1)]).clip(0, (width, height, width, height))
    return np.hstack([outline, corners[:, 4:]])


def _move_keypoints(keypoints: Array, matrix: Array, height: int, width: int) -> Array:
    if not keypoints.size:
        return keypoints
    points = keypoints.reshape(-1, 2 if keypoints.shape[-1] == 2 else 3).copy()
    points[:, :2] = _project(points, matrix)
    if points.shape[1] == 3:
        inside = ((points[:, :2] >= 0) & (points[:, :2] <= (width, height))).all(axis=1)
        points[~inside | (points[:, 2] == 0)] = 0
    return points.reshape(keypoints.shape)


def _mirrors(matrix: Array, height: int, width: int) -> bool:
    return bool(np.linalg.det(matrix) * (matrix[2] @ (width / 2, height / 2, 1)) < 0)


def _swapped(keypoints: Array, pairs: Pairs) -> Array:
    points = keypoints if keypoints.shape[-1] in (2, 3) else keypoints.reshape(*keypoints.shape[:-1], -1, 3)
    order = np.arange(points.shape[-2])
    for left, right in pairs:
        order[left], order[right] = right, left
    return points.take(order, axis=-2).reshape(keypoints.shape)


def check_pairs(keypoints: Array, pairs: Pairs, for_each_box: bool) -> None:
    """Whether or not a flip is drawn."""
    shape = keypoints.shape[for_each_box:] or (0,)
    count = shape[-1] // 3 if shape[-1] not in (2, 3) else shape[-2] if len(shape) > 1 else 1
    if keypoints.size and pairs and (last := max(map(max, pairs))) >= count:
        raise ValueError(f"flip_pairs names point {last}, but keypoints of shape {keypoints.shape} have only {count}")


def check_fill(mask: Any, fill: int) -> None:
    dtype = np.asarray(mask).dtype
    if dtype.kind in "biu" and np.array(fill).astype(dtype) != fill:
        raise ValueError(f"mask_fill={fill} does not fit a mask of {dtype}; cast the mask to a wider type first")


def as_instances(masks: Any, size: tuple[int, int]) -> Array:
    stack = np.asarray(masks)
    if not stack.size and stack.shape[:1] == (0,):
        return stack.reshape(0, *size)
    if stack.shape[1:] != size:
        raise ValueError(f"instance_masks must be (N, {size[0]}, {size[1]}) to fit the image, not {stack.shape}")
    return stack


def is_stack(mask: Any, size: tuple[int, ...]) -> bool:
    """Whether it is one mask for each object, (N, H, W), and not one for the image, (H, W) or (H, W, C)."""
    shape = np.shape(mask)
    if shape[:2] == size and len(shape) <= 3 and (shape[1:] != size or isinstance(mask, Image.Image)):
        return False
    if shape[1:] == size:
        return True
    as_pixels(mask)
    raise ValueError(f"a mask of shape {shape} does not fit the image of {size}; resize them together, in one Joint")


def _move_mask(mask: Any, move: Move, before: tuple[int, ...], after: tuple[int, ...]) -> Any:
    pixels = np.asarray(mask)
    if not is_stack(mask, before):
        return like(mask, np.ascontiguousarray(move.pixels(pixels)))
    return _move_planes(pixels, move, after)


def _move_planes(planes: Array, move: Move, after: tuple[int, ...]) -> Array:
    result = np.empty((len(planes), *after), planes.dtype)
    for at, plane in enumerate(planes):
        result[at] = move.pixels(plane)
    return result


@dataclass(frozen=True)
class Sample:
    """With boxes, each of `labels`, `keypoints`, `instances` and a stack of masks has one entry for each box."""

    image: Any
    masks: Sequence[Any] = ()
    corners: Array | None = None
    labels: Sequence[Any] = ()
    keypoints: Array | None = None
    instances: Sequence[Any] = ()
    mask_fill: int = 0
    flip_pairs: Pairs = ()

    @property
    def size(self) -> tuple[int, int]:
        if isinstance(self.image, Image.Image):
            return self.image.height, self.image.width
        height, width = single_image(self.image).shape[:2]
        return height, width

    def moved(self, moves: Sequence[Move]) -> "Sample":
        sample = self
        for move in moves_for(self.image, moves):
            sample = sample.following(move, move_image(sample.image, single_image(sample.image), [move]))
        return sample

    def following(self, move: Move, image: Any) -> "Sample":
        """The sample around `image`, which is its own after `move`."""
        before, after = self.size, Sample(image).size
        matrix = move.matrix(*before)
        for mask in self.masks if self.mask_fill else ():
            check_fill(mask, self.mask_fill)
        masks = [_move_mask(mask, move.for_labels(self.mask_fill), before, after) for mask in self.masks]
        instances = [_move_planes(as_instances(stack, before), move.for_labels(), after) for stack in self.instances]
        keypoints = None if self.keypoints is None else _move_keypoints(self.keypoints, matrix, *after)
        if keypoints is not None and keypoints.size and self.flip_pairs and _mirrors(matrix, *before):
            keypoints = _swapped(keypoints, self.flip_pairs)
        sample = replace(self, image=image, masks=masks, keypoints=keypoints, instances=instances)
        if self.corners is None:
            return sample
        corners = self.corners
        if matrix[2, :2].any():
            # A corner outside the image may lie beyond a perspective's horizon, and come back on the other side.
            corners = np.hstack([corners[:, :4].clip(0, before[::-1] * 2), corners[:, 4:]])
        corners = _move_boxes(corners, matrix, *after)
        # A box that only touches the edge is left with the width of a rounding error.
        return replace(sample, corners=corners).keeping((corners[:, 2:4] - corners[:, :2]).min(axis=1) > 1e-6)

    def keeping(self, kept: Array) -> "Sample":
        """The sample with only the boxes for which `kept` is true, and what belongs to them."""
        assert self.corners is not None
        masks = [_rows("a stack of masks", mask, kept) if is_stack(mask, self.size) else mask for mask in self.masks]
        labels = [_rows("a label column", column, kept) for column in self.labels]
        keypoints = None if self.keypoints is None else _rows("keypoints", self.keypoints, kept)
        instances = [_rows("instance_masks", stack, kept) for stack in self.instances]
        corners = self.corners[kept]
        return replace(self, masks=masks, corners=corners, labels=labels, keypoints=keypoints, instances=instances)


def _rows(name: str, values: Any, kept: Array) -> Any:
    count = len(values) if isinstance(values, list | tuple) or np.ndim(values) else "no"
    if count != len(kept):
        raise ValueError(f"{name} must have an entry for each of the {len(kept)} boxes, but has {count} entries")
    if isinstance(values, np.ndarray):
        return values[kept]
    return [value for value, keep in zip(values, kept, strict=True) if keep]
