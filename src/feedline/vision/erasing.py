"""Operators that paint over parts of an image."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from feedline.core import checks, workspace
from feedline.core.columns import Array, Column
from feedline.core.rng import Keys, Rng
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.vision.image import LONGEST_SIDE, as_hwc, as_pixels, as_type, fill_for, like

_NO_DRAWS = Rng(0)


def _levels(value: Any) -> tuple[float, ...]:
    levels = checks.sequence("value", value) if isinstance(value, list | tuple | np.ndarray) else (value,)
    if not levels:
        raise ValueError("value must be a number, or one for each channel")
    return tuple(checks.number("value", level) for level in levels)


def _paint(region: Array, levels: Sequence[float]) -> None:
    region[...] = as_type(np.array(fill_for(region, levels)), region.dtype)


class Erasing(Transform, builtin=True):
    """The base of operators that paint on a copy. A clip's frames are painted alike. A PIL image is always HWC."""

    is_hwc = True

    def paint(self, canvas: Array, rng: Rng) -> None:
        """`canvas` is an HW or HWC view of the copy."""
        raise NotImplementedError

    def _paint_frames(self, pixels: Array, is_hwc: bool, rng: Rng) -> None:
        if pixels.ndim > 3:
            key = rng.bits()
            for frame in pixels:
                self._paint_frames(frame, is_hwc, Rng(key))
        elif is_hwc or pixels.ndim == 2:
            self.paint(as_hwc(pixels), rng)
        elif pixels.shape[2] in (1, 3) and min(pixels.shape[:2]) > 4:
            raise ValueError(
                f"it needs channels first, and got shape {pixels.shape}; "
                "move it after HWC2CHW or ToTensor, or pass is_hwc=True"
            )
        else:
            self.paint(pixels.transpose(1, 2, 0), rng)

    def compute(self, image: Any, rng: Rng = _NO_DRAWS) -> Any:
        pixels = as_pixels(image).copy()
        self._paint_frames(pixels, self.is_hwc or isinstance(image, Image.Image), rng)
        return like(image, pixels)

    def compute_chunk(self, images: Column, keys: Keys | None = None) -> Any:
        if not isinstance(images, np.ndarray) or keys is None:
            return NotImplemented
        as_pixels(images[0])
        results = workspace.allocate(images.shape, images.dtype)
        results[...] = images
        for pixels, key in zip(results, keys.tolist(), strict=True):
            self._paint_frames(pixels, self.is_hwc, Rng(key))
        return results

    def output_spec(self, spec: Spec) -> Spec:
        return spec


class Erase(Erasing, builtin=True):
    """Fills a region with `value`, which is one number or one for each channel, on the image's own scale."""

    def __init__(
        self, top: int, left: int, height: int, width: int, value: float | Sequence[float] = 0.0, inplace: bool = False
    ) -> None:
        self.top = checks.integer("top", top, 0, LONGEST_SIDE)
        self.left = checks.integer("left", left, 0, LONGEST_SIDE)
        self.height = checks.integer("height", height, 1, LONGEST_SIDE)
        self.width = checks.integer("width", width, 1, LONGEST_SIDE)
        self.value = _levels(value)
        checks.boolean("inplace", inplace)

    def paint(self, canvas: Array, rng: Rng) -> None:
        _paint(canvas[self.top : self.top + self.height, self.left : self.left + self.width], self.value)


class CutOut(Erasing, builtin=True):
    """Sets `num_patches` squares of side `length` to 0. They lie at random, and may hang over the image's edge."""

    random = True

    def __init__(self, length: int, num_patches: int = 1, is_hwc: bool = True) -> None:
        self.length = checks.integer("length", length, 1, LONGEST_SIDE)
        self.num_patches = checks.integer("num_patches", num_patches, 1)
        self.is_hwc = checks.boolean("is_hwc", is_hwc)

    def paint(self, canvas: Array, rng: Rng) -> None:
        for _ in range(self.num_patches):
            bottom, right = (rng.below(side + self.length + 1) for side in canvas.shape[:2])
            canvas[max(0, bottom - self.length) : bottom, max(0, right - self.length) : right] = 0


class RandomErasing(Erasing, builtin=True):
    """With probability `prob`, fills a random rectangle. It takes channels first, so it usually comes last.

    Args:
        scale: the range of the rectangle's share of the area.
        ratio: the range of its width over its height.
        value: one number, one for each channel, or "random": standard normal noise, and uniform noise for uint8.
        max_attempts: if no rectangle fits in this many draws, the image stays as it is.
        log_ratio: draws as torchvision does: `ratio` is height over width, and log-uniform instead of uniform.
        is_hwc: takes channels last.
    """

    random = True

    def __init__(
        self,
        prob: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: float | str | Sequence[float] = 0,
        inplace: bool = False,
        max_attempts: int = 10,
        *,
        log_ratio: bool = False,
        is_hwc: bool = False,
    ) -> None:
        self.prob = checks.probability("prob", prob)
        self.scale = checks.interval("scale", scale, 0, 1e6)
        self.ratio = checks.interval("ratio", ratio, 1e-6, 1e6)
        self.value = None if isinstance(value, str) and checks.choice("value", value, ["random"]) else _levels(value)
        checks.boolean("inplace", inplace)
        self.max_attempts = checks.integer("max_attempts", max_attempts, 1)
        self.log_ratio = checks.boolean("log_ratio", log_ratio)
        self.is_hwc = checks.boolean("is_hwc", is_hwc)

    def _draw_size(self, area: float, rng: Rng) -> tuple[int, int]:
        low, high = self.ratio
        aspect = math.exp(-rng.uniform(math.log(low), math.log(high))) if self.log_ratio else rng.uniform(low, high)
        return round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))

    def paint(self, canvas: Array, rng: Rng) -> None:
        height, width = canvas.shape[:2]
        for _ in range(self.max_attempts if rng.random() < self.prob else 0):
            rows, columns = self._draw_size(height * width * rng.uniform(*self.scale), rng)
            if rows < height and columns < width:
                top, left = rng.below(height - rows + 1), rng.below(width - columns + 1)
                region = canvas[top : top + rows, left : left + columns]
                if self.value is not None:
                    _paint(region, self.value)
                elif region.dtype == np.uint8:
                    region[...] = (rng.randoms(region.size) * 256).reshape(region.shape)
                else:
                    region[...] = rng.normals(region.size).reshape(region.shape)
                return
