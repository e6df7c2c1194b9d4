"""Operators that paint over parts of an image."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

from feedline.core import checks, workspace
from feedline.core.columns import Array, Column
from feedline.core.docstrings import shared_args
from feedline.core.rng import Keys, Rng, as_normals, joined_randoms
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.vision.arguments import IMAGE
from feedline.vision.image import LONGEST_SIDE, as_hwc, as_pixels, as_type, fill_for, like
from feedline.vision.patching import write_patches

_NO_DRAWS = Rng(0)

Patch = tuple[Array, Array | Rng]
"""A region, and its new values or the generator of its noise."""


def _levels(value: Any) -> tuple[float, ...]:
    levels = checks.sequence("value", value) if isinstance(value, list | tuple | np.ndarray) else (value,)
    if not levels:
        raise ValueError("value must be a number, or one for each channel")
    return tuple(checks.number("value", level) for level in levels)


def _filled(region: Array, levels: Sequence[float]) -> Patch:
    return region, as_type(np.array(fill_for(region, levels)), region.dtype)


def paint_all(patches: Iterable[Patch]) -> None:
    """The regions are of one type. The noise of all is made together."""
    patches = list(patches)
    runs = [(values, region.size) for region, values in patches if isinstance(values, Rng)]
    noise = np.empty(0)
    if runs and patches[0][0].dtype == np.uint8:
        noise = (joined_randoms(runs) * 256).astype(np.uint8)
    elif runs:
        noise = as_normals(joined_randoms([(rng, 2 * count) for rng, count in runs])).astype(patches[0][0].dtype)
    ready = []
    for region, values in patches:
        if isinstance(values, Rng):
            values, noise = noise[: region.size].reshape(region.shape), noise[region.size :]
        ready.append((region, values))
    write_patches(ready)


class Erasing(Transform, builtin=True):
    """The base of operators that paint on a copy. A clip's frames are painted alike. A PIL image is always HWC."""

    is_hwc = True

    def patches(self, canvas: Array, rng: Rng) -> Iterator[Patch]:
        """`canvas` is an HW or HWC view of the copy."""
        raise NotImplementedError

    def paint(self, canvas: Array, rng: Rng) -> None:
        paint_all(self.patches(canvas, rng))

    def _canvases(self, pixels: Array, is_hwc: bool, rng: Rng) -> Iterator[tuple[Array, Rng]]:
        if pixels.ndim > 3:
            key = rng.bits()
            for frame in pixels:
                yield from self._canvases(frame, is_hwc, Rng(key))
        elif is_hwc or pixels.ndim == 2:
            yield as_hwc(pixels), rng
        elif pixels.shape[2] in (1, 3) and min(pixels.shape[:2]) > 4:
            raise ValueError(
                f"it needs channels first, and got shape {pixels.shape}; "
                "move it after HWC2CHW or ToTensor, or pass is_hwc=True"
            )
        else:
            yield pixels.transpose(1, 2, 0), rng

    def compute(self, image: Any, rng: Rng = _NO_DRAWS) -> Any:
        pixels = as_pixels(image).copy()
        for canvas, own in self._canvases(pixels, self.is_hwc or isinstance(image, Image.Image), rng):
            self.paint(canvas, own)
        return like(image, pixels)

    def compute_chunk(self, images: Column, keys: Keys | None = None) -> Any:
        if not (isinstance(images, np.ndarray) and self.builtin):
            return NotImplemented
        as_pixels(images[0])
        results = workspace.allocate(images.shape, images.dtype)
        patches: list[Patch] = [(results, images)]
        for pixels, key in zip(results, [0] * len(images) if keys is None else keys.tolist(), strict=True):
            for canvas, rng in self._canvases(pixels, self.is_hwc, Rng(key)):
                patches += self.patches(canvas, rng)
        paint_all(patches)
        return results

    def output_spec(self, spec: Spec) -> Spec:
        return spec


@shared_args(IMAGE)
class Erase(Erasing, builtin=True):
    """Fills a fixed region of the image with one value.

    Args:
        top, left, height, width: shared; see help().
        value: one number, or one for each channel, on the image's own scale.
        inplace: shared; see help().
    """

    def __init__(
        self, top: int, left: int, height: int, width: int, value: float | Sequence[float] = 0.0, inplace: bool = False
    ) -> None:
        self.top = checks.integer("top", top, 0, LONGEST_SIDE)
        self.left = checks.integer("left", left, 0, LONGEST_SIDE)
        self.height = checks.integer("height", height, 1, LONGEST_SIDE)
        self.width = checks.integer("width", width, 1, LONGEST_SIDE)
        self.value = _levels(value)
        checks.boolean("inplace", inplace)

    def patches(self, canvas: Array, rng: Rng) -> Iterator[Patch]:
        yield _filled(canvas[self.top : self.top + self.height, self.left : self.left + self.width], self.value)


@shared_args(IMAGE)
class CutOut(Erasing, builtin=True):
    """Sets squares at random places to 0. They may hang over the image's edge.

    Args:
        length: the side of each square, in pixels.
        num_patches: how many squares to set in each image.
        is_hwc: shared; see help().
    """

    random = True

    def __init__(self, length: int, num_patches: int = 1, is_hwc: bool = True) -> None:
        self.length = checks.integer("length", length, 1, LONGEST_SIDE)
        self.num_patches = checks.integer("num_patches", num_patches, 1)
        self.is_hwc = checks.boolean("is_hwc", is_hwc)

    def patches(self, canvas: Array, rng: Rng) -> Iterator[Patch]:
        for _ in range(self.num_patches):
            bottom, right = (rng.below(side + self.length + 1) for side in canvas.shape[:2])
            yield _filled(canvas[max(0, bottom - self.length) : bottom, max(0, right - self.length) : right], (0,))


@shared_args(IMAGE)
class RandomErasing(Erasing, builtin=True):
    """Fills a random rectangle of the image. By default it takes channels first, so it usually comes last.

    Args:
        prob: shared; see help().
        scale: the (lowest, highest) share of the image's area that the rectangle covers.
        ratio: the (lowest, highest) ratio of its width to its height.
        value: what to fill it with: one number, one for each channel, or "random". That is standard normal noise, or
            uniform noise for uint8.
        inplace: shared; see help().
        max_attempts: how many rectangles to draw. If none of them fits, the image stays as it is.
        log_ratio: True draws as torchvision does: `ratio` is height over width, and log-uniform instead of uniform.
        is_hwc: shared; see help().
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

    def patches(self, canvas: Array, rng: Rng) -> Iterator[Patch]:
        height, width = canvas.shape[:2]
        for _ in range(self.max_attempts if rng.random() < self.prob else 0):
            rows, columns = self._draw_size(height * width * rng.uniform(*self.scale), rng)
            if rows < height and columns < width:
                top, left = rng.below(height - rows + 1), rng.below(width - columns + 1)
                region = canvas[top : top + rows, left : left + columns]
                yield (region, rng) if self.value is None else _filled(region, self.value)
                return
