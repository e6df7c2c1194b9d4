"""Four samples as one picture."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.docstrings import shared_args
from feedline.core.rng import Rng
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.vision.arguments import IMAGE
from feedline.vision.edits import with_plain_colours
from feedline.vision.image import like, size_pair
from feedline.vision.moves import NO_DRAWS, Scale, Window
from feedline.vision.targets import Sample, from_corners, is_stack, to_corners
from feedline.vision.with_boxes import boxes_spec


def four(column: Any) -> Sequence[Any]:
    encoded = isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype == np.uint8
    if encoded or not isinstance(column, list | tuple | np.ndarray) or len(column) != 4:
        got = f"{len(column)}" if isinstance(column, list | tuple) else f"one {type(column).__name__}"
        raise TypeError(f"Mosaic needs 4 values in each column, and got {got}; call dataset.sample_with(3) first")
    return list(column)


def _tiled(tiles: Sequence[Any]) -> Any:
    arrays = [np.asarray(tile) for tile in tiles]
    if len({(array.shape[2:], array.dtype) for array in arrays}) > 1:
        raise ValueError("Mosaic needs images of one type and number of channels; convert them first")
    return like(tiles[0], np.vstack([np.hstack(arrays[:2]), np.hstack(arrays[2:])]))


def _joined(parts: Sequence[Any]) -> Any:
    # An empty list has neither the shape nor the type of its neighbours.
    filled = [part for part in parts if len(part)] or parts[:1]
    return np.concatenate(filled) if isinstance(filled[0], np.ndarray) else [item for part in filled for item in part]


@shared_args(IMAGE)
class Mosaic(Transform, builtin=True):
    """Tiles four images into one of `size`. It takes the lists that `dataset.sample_with(3)` makes.

    The tiles meet at a point that is uniform in the middle half of each side. Each shows the largest part of its image
    that has the tile's proportions, from a random place. Alone, it takes decoded images, then optionally their
    (x, y, width, height) boxes and columns of labels. Inside `Joint`, all targets follow.

    Args:
        size, antialias: shared; see help().
    """

    random = True
    boxes_at = 1

    def __init__(self, size: int | Sequence[int], *, antialias: bool = True) -> None:
        self.size = size_pair("size", size, 2)
        self.antialias = checks.boolean("antialias", antialias)

    def _fit(self, sample: Sample, rows: int, columns: int, rng: Rng) -> Sample:
        height, width = sample.size
        factor = min(height / rows, width / columns)
        tall, wide = max(1, round(rows * factor)), max(1, round(columns * factor))
        window = Window(rng.below(height - tall + 1), rng.below(width - wide + 1), tall, wide)
        return sample.moved([window, Scale(rows, columns, antialias=self.antialias)])

    def combine(self, samples: Sequence[Sample], rng: Rng) -> Sample:
        if len(samples) != 4:
            raise ValueError("Mosaic got one sample, since an earlier Mosaic has joined the four; keep only one")
        height, width = self.size
        y, x = (min(max(1, round(side * rng.uniform(0.25, 0.75))), side - 1) for side in self.size)
        places = [(0, 0, y, x), (0, x, y, width - x), (y, 0, height - y, x), (y, x, height - y, width - x)]
        tiles = [self._fit(sample, *place[2:], rng) for sample, place in zip(samples, places, strict=True)]
        image = _tiled([with_plain_colours(tile.image) for tile in tiles])
        spread = [
            tile.following(Window(-top, -left, height, width), image)
            for tile, (top, left, _, _) in zip(tiles, places, strict=True)
        ]
        masks = [
            _joined([sample.masks[at] for sample in spread])
            if is_stack(mask, tiles[0].size)
            else _tiled([tile.masks[at] for tile in tiles])
            for at, mask in enumerate(tiles[0].masks)
        ]
        corners = None if spread[0].corners is None else _joined([sample.corners for sample in spread])
        keypoints = None if spread[0].keypoints is None else _joined([sample.keypoints for sample in spread])
        labels = [_joined(column) for column in zip(*(sample.labels for sample in spread), strict=True)]
        instances = [_joined(column) for column in zip(*(sample.instances for sample in spread), strict=True)]
        joined = replace(spread[0], masks=masks, corners=corners, labels=labels)
        return replace(joined, keypoints=keypoints, instances=instances)

    def compute(self, *columns: Any, rng: Rng = NO_DRAWS) -> Any:
        samples = [
            Sample(image, corners=to_corners(rest[0], "xywh") if rest else None, labels=rest[1:])
            for image, *rest in zip(*map(four, columns), strict=True)
        ]
        result = self.combine(samples, rng)
        corners: Array | None = result.corners
        return result.image if corners is None else (result.image, from_corners(corners, "xywh"), *result.labels)

    def output_spec(self, *specs: Spec) -> Spec | tuple[Spec, ...]:
        shape = specs[0].shape or ()
        image = Spec((*self.size, shape[-1]) if len(shape) >= 3 and shape[-1] in (1, 3) else None, specs[0].dtype)
        return image if len(specs) == 1 else (image, boxes_spec(Spec()), *(Spec() for _ in specs[2:]))
