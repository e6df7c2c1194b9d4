"""A mask for each COCO object, with the pixels that pycocotools gives, since scores are computed against those.

COCO reads a mask down each column in turn. Both of its forms come down to the positions at which the value changes.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from feedline.core.columns import Array
from feedline.core.spec import Spec
from feedline.formats.images.coco_segmentation import numbers, run_lengths
from feedline.formats.packed import Ragged
from feedline.formats.text.annotations import member

_GRID = 5
"""Outlines are traced on a grid this many times finer than the pixels."""
_FARTHEST_POINT = 2**17
_MOST_PIXELS = 2**31 - 1


class Outline(NamedTuple):
    """One object: polygons as x and y on the fine grid, or one array of the positions where its mask changes."""

    size: tuple[int, int]
    polygons: bool
    parts: list[Array]


def outline(annotation: Any, image: Any) -> Outline:
    segmentation = member(annotation, "segmentation", list, dict)
    height, width = sides = image.get("height"), image.get("width")
    if not all(isinstance(side, int | float) and side >= 1 and side % 1 == 0 for side in sides):
        raise ValueError(f"its mask needs the image's 'height' and 'width', which are {height!r:.20} and {width!r:.20}")
    if height * width > _MOST_PIXELS:
        raise ValueError(f"its mask of {height} by {width} has more than {_MOST_PIXELS:,} pixels")
    size = int(height), int(width)
    if isinstance(segmentation, list):
        return Outline(size, True, [_corners(polygon) for polygon in segmentation])
    return Outline(size, False, [_changes(segmentation, size)])


def _corners(polygon: Any) -> Array:
    if len(numbers(polygon, "polygon")) % 2:
        raise ValueError(f"its polygon has {len(polygon)} numbers, where each point needs two")
    points = np.array(polygon, np.float64)
    if np.abs(points).max(initial=0) > _FARTHEST_POINT:
        raise ValueError(f"its polygon has a point more than {_FARTHEST_POINT:,} pixels from the image's corner")
    return (points * _GRID + 0.5).astype(np.int32)


def _changes(encoded: Any, size: tuple[int, int]) -> Array:
    if (stated := member(encoded, "size", list)) != list(size):
        raise ValueError(f"its mask has the size {stated!r:.40}, and its image {list(size)}")
    counts = member(encoded, "counts", list, str)
    if isinstance(counts, list):
        numbers(counts, "'counts'")
    runs = run_lengths(counts) if isinstance(counts, str) else np.array(counts, np.float64)
    if runs.min(initial=0) < 0 or (runs % 1).any() or runs.sum() != size[0] * size[1]:
        raise ValueError(f"its 'counts' does not cover a mask of size {list(size)}")
    return np.cumsum(runs).astype(np.int32)


def _crossings(corners: Array, height: int, width: int) -> Array:
    """Where a polygon's outline passes the middle of a column of pixels."""
    start = corners.reshape(-1, 2).astype(np.int64)
    end = np.concatenate([start[1:], start[:1]])
    reach = np.abs(end - start)
    length = reach.max(axis=1)
    # An edge is rounded from its lower end along its longer axis, whichever way the outline runs.
    along = np.arange(len(start)), reach.argmax(axis=1)
    backwards = start[along] > end[along]
    low, high = np.where(backwards[:, None], end, start), np.where(backwards[:, None], start, end)
    slope = (high - low) / np.maximum(length, 1)[:, None]
    counts = length + 1
    steps = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    steps = np.abs(np.repeat(backwards * length, counts) - steps)
    x, y = (
        (np.repeat(low[:, axis], counts) + np.repeat(slope[:, axis], counts) * steps + 0.5).astype(np.int64)
        for axis in (0, 1)
    )
    moved = np.flatnonzero(x[1:] != x[:-1])
    column, offset = np.divmod(x[moved + 1] - (x[moved + 1] > x[moved]), _GRID)
    kept = (offset == _GRID // 2) & (column >= 0) & (column < width)
    row = (np.minimum(y[moved], y[moved + 1]) + _GRID // 2) // _GRID
    return np.sort((column * height + row.clip(0, height))[kept])


def _paint(mask: Array, changes: Array) -> None:
    if not len(changes):
        return
    height, width = mask.shape
    left = changes[0] // height
    right = width if len(changes) % 2 else -(-changes[-1] // height)
    runs = np.diff(changes, prepend=left * height, append=right * height)
    values = (np.arange(len(runs)) % 2).astype(np.uint8)
    mask[:, left:right] |= np.repeat(values, runs).reshape(-1, height).T


class InstanceMasks:
    """A column of (objects, height, width), which holds the outlines and draws them when a row is read."""

    spec = Spec((None, None, None), np.dtype(np.uint8))

    def __init__(self, images: Sequence[Sequence[Outline]]) -> None:
        parts = [
            [(number, found.polygons, part) for number, found in enumerate(image) for part in found.parts]
            for image in images
        ]
        values = np.concatenate([np.zeros(0, np.int32), *(part for image in parts for *_, part in image)])
        self._values = Ragged(values, (sum(len(part) for *_, part in image) for image in parts))
        self._parts = Ragged.of([[(*head, len(part)) for *head, part in image] for image in parts], np.int32, 3)
        self._shapes = np.array([(len(image), *(image[0].size if image else (0, 0))) for image in images], np.int64)

    def __getitem__(self, index: int) -> Array:
        masks = np.zeros(self._shapes[index], np.uint8)
        values, parts = self._values[index], self._parts[index].tolist()
        ends = itertools.accumulate(length for *_, length in parts)
        for (number, polygon, length), end in zip(parts, ends, strict=True):
            part = values[end - length : end].astype(np.int64)
            _paint(masks[number], _crossings(part, *masks.shape[1:]) if polygon else part)
        return masks

    def arrays(self) -> tuple[Array, ...]:
        return *self._values.arrays(), *self._parts.arrays(), self._shapes

    @classmethod
    def from_arrays(cls, *arrays: Array) -> "InstanceMasks":
        masks = cls(())
        masks._values, masks._parts = Ragged.from_arrays(*arrays[:2]), Ragged.from_arrays(*arrays[2:4])
        masks._shapes = arrays[4]
        return masks
