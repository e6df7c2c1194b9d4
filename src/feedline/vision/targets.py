"""An image with what is annotated on it, and how all of that follows a move."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from feedline.core.columns import Array
from feedline.vision.image import as_pixels, single_image
from feedline.vision.moves import Move, move_image

BOX_FORMATS = ("xywh", "xyxy", "cxcywh")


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
        return move_image(mask, pixels, [move])
    return np.stack([move.pixels(plane) for plane in pixels]) if len(pixels) else np.empty((0, *after), pixels.dtype)


@dataclass(frozen=True)
class Sample:
    """With boxes, each of `labels`, `keypoints` and a stack of masks has one entry for each box."""

    image: Any
    masks: Sequence[Any] = ()
    corners: Array | None = None
    labels: Sequence[Any] = ()
    keypoints: Array | None = None

    @property
    def size(self) -> tuple[int, int]:
        if isinstance(self.image, Image.Image):
            return self.image.height, self.image.width
        height, width = single_image(self.image).shape[:2]
        return height, width

    def moved(self, moves: Sequence[Move]) -> "Sample":
        sample = self
        for move in moves:
            sample = sample.following(move, move_image(sample.image, single_image(sample.image), [move]))
        return sample

    def following(self, move: Move, image: Any) -> "Sample":
        """The sample around `image`, which is its own after `move`."""
        before, after = self.size, Sample(image).size
        matrix = move.matrix(*before)
        masks = [_move_mask(mask, move.for_labels(), before, after) for mask in self.masks]
        keypoints = None if self.keypoints is None else _move_keypoints(self.keypoints, matrix, *after)
        if self.corners is None:
            return Sample(image, masks, None, self.labels, keypoints)
        corners = self.corners
        if matrix[2, :2].any():
            # A corner outside the image may lie beyond a perspective's horizon, and come back on the other side.
            corners = np.hstack([corners[:, :4].clip(0, before[::-1] * 2), corners[:, 4:]])
        return Sample(image, masks, _move_boxes(corners, matrix, *after), self.labels, keypoints)._visible()

    def _visible(self) -> "Sample":
        assert self.corners is not None
        # A box that only touches the edge is left with the width of a rounding error.
        kept = (self.corners[:, 2:4] - self.corners[:, :2]).min(axis=1) > 1e-6
        masks = [_rows("a stack of masks", mask, kept) if is_stack(mask, self.size) else mask for mask in self.masks]
        labels = [_rows("a label column", column, kept) for column in self.labels]
        keypoints = None if self.keypoints is None else _rows("keypoints", self.keypoints, kept)
        return replace(self, masks=masks, corners=self.corners[kept], labels=labels, keypoints=keypoints)


def _rows(name: str, values: Any, kept: Array) -> Any:
    count = len(values) if isinstance(values, list | tuple) or np.ndim(values) else "no"
    if count != len(kept):
        raise ValueError(f"{name} must have an entry for each of the {len(kept)} boxes, but has {count} entries")
    if isinstance(values, np.ndarray):
        return values[kept]
    return [value for value, keep in zip(values, kept, strict=True) if keep]
