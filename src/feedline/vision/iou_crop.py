"""SSD's crop, which keeps enough of some object."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.rng import Rng
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.vision.moves import NO_DRAWS, Window
from feedline.vision.targets import Sample, from_corners, to_corners
from feedline.vision.with_boxes import boxes_spec

_ROUNDS = 100


def _centred_in(corners: Array, window: Window) -> Array:
    x, y = (corners[:, :2] + corners[:, 2:4]).T / 2 - [[window.left], [window.top]]
    inside: Array = (x > 0) & (x < window.width) & (y > 0) & (y < window.height)
    return inside


def _best_overlap(corners: Array, window: Window) -> float:
    start, end = (window.left, window.top), (window.left + window.width, window.top + window.height)
    shared = (np.minimum(corners[:, 2:4], end) - np.maximum(corners[:, :2], start)).clip(0).prod(axis=1)
    areas = (corners[:, 2:4] - corners[:, :2]).prod(axis=1)
    return float((shared / (areas + window.width * window.height - shared)).max())


class RandomIoUCrop(Transform, builtin=True):
    """Crops a random region that overlaps a box well enough, and drops the boxes whose centres lie outside it.

    It draws as torchvision's does. Alone, it takes an image, its (x, y, width, height) boxes, and then any columns of
    labels. Inside `Joint`, all targets follow.

    Args:
        min_scale: the least length of each side of the region, as a share of the image's side.
        max_scale: the greatest length of each side, as a share of the image's side, up to 1.
        min_aspect_ratio: the least ratio of the region's width to its height.
        max_aspect_ratio: the greatest ratio of its width to its height.
        sampler_options: the thresholds of intersection over union, of which one is drawn. Some box must overlap the
            region that much, and 1 leaves the image as it is. By default they are 0, 0.1, 0.3, 0.5, 0.7, 0.9 and 1.
        trials: the regions to try before another option is drawn. After 100 options, the image stays as it is.
    """

    random = True
    boxes_at = 1

    def __init__(
        self,
        min_scale: float = 0.3,
        max_scale: float = 1.0,
        min_aspect_ratio: float = 0.5,
        max_aspect_ratio: float = 2.0,
        sampler_options: Sequence[float] | None = None,
        trials: int = 40,
    ) -> None:
        self.scale = checks.interval("(min_scale, max_scale)", (min_scale, max_scale), 0, 1)
        self.ratio = checks.interval("(min_aspect_ratio, max_aspect_ratio)", (min_aspect_ratio, max_aspect_ratio), 0)
        options = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1) if sampler_options is None else sampler_options
        self.options = [checks.number("sampler_options", at, 0) for at in checks.sequence("sampler_options", options)]
        if not self.options:
            raise ValueError("sampler_options must not be empty")
        self.trials = checks.integer("trials", trials, 1)

    def _draw(self, height: int, width: int, corners: Array, rng: Rng) -> Window | None:
        for _ in range(_ROUNDS if len(corners) else 0):
            if (least := rng.choice(self.options)) >= 1:
                break
            for _ in range(self.trials):
                columns, rows = int(width * rng.uniform(*self.scale)), int(height * rng.uniform(*self.scale))
                if not (rows and columns and self.ratio[0] <= columns / rows <= self.ratio[1]):
                    continue
                window = Window(rng.below(height - rows), rng.below(width - columns), rows, columns)
                inside = corners[_centred_in(corners, window)]
                if len(inside) and _best_overlap(inside, window) >= least:
                    return window
        return None

    def crop(self, sample: Sample, rng: Rng) -> Sample:
        assert sample.corners is not None
        window = self._draw(*sample.size, sample.corners, rng)
        return sample if window is None else sample.keeping(_centred_in(sample.corners, window)).moved([window])

    def compute(self, *values: Any, rng: Rng = NO_DRAWS) -> tuple[Any, ...]:
        if len(values) < 2:
            raise TypeError("it needs an image and its boxes, and got one column; name both in input_columns")
        sample = self.crop(Sample(values[0], corners=to_corners(values[1], "xywh"), labels=values[2:]), rng)
        assert sample.corners is not None
        return sample.image, from_corners(sample.corners, "xywh"), *sample.labels

    def output_spec(self, *specs: Spec) -> Spec | tuple[Spec, ...]:
        shape = specs[0].shape
        image = Spec(shape and (None, None, *shape[2:]), specs[0].dtype)
        return image if len(specs) == 1 else (image, boxes_spec(specs[1]), *(Spec() for _ in specs[2:]))
