"""Operators that resize. They give Pillow's antialiased pixels, which pretrained weights expect."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.core.rng import Rng
from feedline.transforms.composition import Compose
from feedline.vision.arguments import IMAGE
from feedline.vision.cropping import Crop
from feedline.vision.decode import Decode
from feedline.vision.drafting import DraftCrop, DraftDecode
from feedline.vision.fusion.parameters import FILTERS, Kind
from feedline.vision.image import LONGEST_SIDE, fill_colour, size_pair
from feedline.vision.modes import Inter
from feedline.vision.moves import Geometric, KernelOperator, Move, Scale, Window


class Resizing(KernelOperator, builtin=True):
    """The base of operators that interpolate."""

    def __init__(self, interpolation: Inter, antialias: bool) -> None:
        self.interpolation = checks.instance("interpolation", interpolation, Inter)
        self.antialias = checks.boolean("antialias", antialias)

    def _scale(self, height: int, width: int) -> Scale:
        return Scale(height, width, self.interpolation, self.antialias)

    def _native(self, **parameters: Any) -> dict[str, Any] | None:
        return {"filter": FILTERS[self.interpolation], **parameters} if self.antialias else None


@shared_args(IMAGE)
class Resize(Resizing, builtin=True):
    """Resizes the image, with Pillow's pixels.

    Args:
        size: (height, width) in pixels. One number is the length of the shorter side, and keeps the proportions.
        interpolation, antialias: shared; see help().
        max_size: a limit for the longer side, where `size` is one number. The image is made smaller until it fits. With
            `size=None`, the longer side always gets this length.

    Example:
        >>> import numpy as np
        >>> import feedline as fl
        >>> image = np.zeros((200, 400, 3), np.uint8)
        >>> fl.vision.Resize(100)(image).shape, fl.vision.Resize((64, 64))(image).shape
        ((100, 200, 3), (64, 64, 3))
    """

    def __init__(
        self,
        size: int | Sequence[int] | None,
        interpolation: Inter = Inter.BILINEAR,
        *,
        antialias: bool = True,
        max_size: int | None = None,
    ) -> None:
        super().__init__(interpolation, antialias)
        self.max_size = 0 if max_size is None else checks.integer("max_size", max_size, 1, LONGEST_SIDE)
        self.by_longer_side = size is None and max_size is not None
        self.size = size_pair("size", max_size if self.by_longer_side else size)
        self.keeps_ratio = size is None or np.size(size) == 1
        if self.max_size and (not self.keeps_ratio or self.max_size < self.size[0]):
            raise ValueError(f"max_size={max_size} needs size to be one number that is no larger, not {size}")

    def output_size(self, height: int | None, width: int | None) -> tuple[int | None, int | None]:
        if not self.keeps_ratio:
            return self.size
        if height is None or width is None:
            return None, None
        shorter, longer = min(height, width), max(height, width)
        if not self.by_longer_side:
            shorter, longer = self.size[0], self.size[0] * longer // shorter
        if self.by_longer_side or 0 < self.max_size < longer:
            shorter, longer = max(1, self.max_size * shorter // longer), self.max_size
        return (longer, shorter) if width <= height else (shorter, longer)

    def moves(self, height: int, width: int, rng: Rng) -> list[Move]:
        rows, columns = self.output_size(height, width)
        assert rows is not None and columns is not None
        return [self._scale(rows, columns)]

    def kernel_parameters(self) -> dict[str, Any] | None:
        if self.keeps_ratio:
            shorter = 0 if self.by_longer_side else self.size[0]
            return self._native(kind=Kind.RESIZE_SHORTER, width=shorter, height=self.max_size)
        return self._native(kind=Kind.RESIZE, height=self.size[0], width=self.size[1])


@shared_args(Resize)
class RandomResize(Resize, builtin=True):
    """Resizes as `Resize` does, with NEAREST, BILINEAR, BICUBIC or AREA chosen at random.

    Args:
        size, antialias: shared; see help().
    """

    random = True

    def __init__(self, size: int | Sequence[int], *, antialias: bool = True) -> None:
        super().__init__(size, antialias=antialias)

    def moves(self, height: int, width: int, rng: Rng) -> list[Move]:
        (scale,) = super().moves(height, width, rng)
        assert isinstance(scale, Scale)
        return [replace(scale, interpolation=rng.choice((Inter.NEAREST, Inter.BILINEAR, Inter.BICUBIC, Inter.AREA)))]

    def kernel_parameters(self) -> None:
        return None


@shared_args(IMAGE)
class ScaleJitter(Geometric, builtin=True):
    """Large-scale jitter: resizes the image to fit a target size, times a random factor.

    The proportions are kept, so a crop that pads usually follows.

    Args:
        target_size: the size to fit, in pixels: one number, or (width, height), in that order as in torchvision.
        scale_range: the (lowest, highest) factor, which is drawn evenly.
        interpolation, antialias: shared; see help().
    """

    random = True

    def __init__(
        self,
        target_size: int | Sequence[int],
        scale_range: Sequence[float] = (0.1, 2.0),
        interpolation: Inter = Inter.BILINEAR,
        antialias: bool = True,
    ) -> None:
        self.target_size = size_pair("target_size", target_size)
        self.scale_range = checks.interval("scale_range", scale_range, 0, 1e6)
        checks.positive("scale_range's upper end", self.scale_range[1])
        self.interpolation = checks.instance("interpolation", interpolation, Inter)
        self.antialias = checks.boolean("antialias", antialias)

    def moves(self, height: int, width: int, rng: Rng) -> list[Move]:
        factor = min(self.target_size[0] / width, self.target_size[1] / height) * rng.uniform(*self.scale_range)
        # Without the nudge, a side that should fit exactly can come out a pixel short.
        rows, columns = (max(1, int(side * factor + 1e-9)) for side in (height, width))
        return [Scale(rows, columns, self.interpolation, self.antialias)]

    def output_size(self, height: int | None, width: int | None) -> tuple[None, None]:
        return None, None


@shared_args(IMAGE)
class ResizedCrop(Compose, builtin=True):
    """Crops a fixed region, which must lie inside the image, and resizes it.

    Args:
        top, left, height, width, size, interpolation, antialias: shared; see help().
    """

    def __init__(
        self,
        top: int,
        left: int,
        height: int,
        width: int,
        size: int | Sequence[int],
        interpolation: Inter = Inter.BILINEAR,
        *,
        antialias: bool = True,
    ) -> None:
        corner = checks.integer("top", top, 0), checks.integer("left", left, 0)
        region = checks.integer("height", height, 1), checks.integer("width", width, 1)
        super().__init__([Crop(corner, region), Resize(size_pair("size", size), interpolation, antialias=antialias)])


@shared_args(IMAGE)
class Letterbox(Geometric, builtin=True):
    """Resizes the whole image to fit a size, keeping its proportions, and centres it on a plain background.

    Args:
        size, fill_value, antialias: shared; see help().
    """

    def __init__(
        self, size: int | Sequence[int], fill_value: int | Sequence[int] = 114, *, antialias: bool = True
    ) -> None:
        self.size = size_pair("size", size)
        self.fill_value = fill_colour("fill_value", fill_value)
        self.antialias = checks.boolean("antialias", antialias)

    def moves(self, height: int, width: int, rng: Rng) -> list[Move]:
        factor = min(self.size[0] / height, self.size[1] / width)
        rows, columns = max(1, round(height * factor)), max(1, round(width * factor))
        top, left = (self.size[0] - rows) // 2, (self.size[1] - columns) // 2
        scale = Scale(rows, columns, Inter.BILINEAR, self.antialias)
        return [scale, Window(-top, -left, *self.size, fill=self.fill_value)]

    def output_size(self, height: int | None, width: int | None) -> tuple[int, int]:
        return self.size


@shared_args(IMAGE)
class RandomResizedCrop(Resizing, builtin=True):
    """Crops a random region and resizes it. This is the usual augmentation for training on ImageNet.

    Args:
        size: shared; see help().
        scale: the (lowest, highest) share of the image's area that the region covers. It is drawn evenly.
        ratio: the (lowest, highest) ratio of the region's width to its height. Its logarithm is drawn evenly.
        interpolation: shared; see help().
        max_attempts: how many regions to draw. If none of them fits, the largest centred region of an allowed ratio is
            taken.
        antialias: shared; see help().

    Example:
        >>> import feedline as fl
        >>> train = fl.ImageFolderDataset("photos/train").map([fl.vision.Decode(), fl.vision.RandomResizedCrop(224)])
        >>> next(iter(train.batch(4)))[0].shape
        (4, 224, 224, 3)
    """

    random = True

    def __init__(
        self,
        size: int | Sequence[int],
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Inter = Inter.BILINEAR,
        max_attempts: int = 10,
        *,
        antialias: bool = True,
    ) -> None:
        super().__init__(interpolation, antialias)
        self.size = size_pair("size", size)
        self.scale = checks.interval("scale", scale, 0, 1e6)
        self.ratio = checks.interval("ratio", ratio, 1e-6, 1e6)
        checks.positive("scale's upper end", self.scale[1])
        self.max_attempts = checks.integer("max_attempts", max_attempts, 1, 2**31 - 1)

    def draw_box(self, height: int, width: int, rng: Rng) -> tuple[int, int, int, int]:
        """Top, left, height and width."""
        low, high = self.ratio
        for _ in range(self.max_attempts):
            area = height * width * rng.uniform(*self.scale)
            aspect = math.exp(rng.uniform(math.log(low), math.log(high)))
            w, h = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
            if 0 < w <= width and 0 < h <= height:
                return rng.below(height - h + 1), rng.below(width - w + 1), h, w
        h = max(1, round(width / low)) if width / height < low else height
        w = max(1, round(height * high)) if width / height > high else width
        return (height - h) // 2, (width - w) // 2, h, w

    def moves(self, height: int, width: int, rng: Rng) -> list[Move]:
        return [Window(*self.draw_box(height, width, rng)), self._scale(*self.size)]

    def output_size(self, height: int | None, width: int | None) -> tuple[int, int]:
        return self.size

    def kernel_parameters(self) -> dict[str, Any] | None:
        draw = {"scale": self.scale, "ratio": self.ratio, "attempts": self.max_attempts}
        return self._native(kind=Kind.RANDOM_RESIZED_CROP, height=self.size[0], width=self.size[1], **draw)


@shared_args(RandomResizedCrop)
class RandomCropDecodeResize(Compose, builtin=True):
    """`Decode`, then `RandomResizedCrop`. Written apart, the two are fused just the same.

    Args:
        size, scale, ratio, interpolation, max_attempts, antialias: shared; see help().
        draft: decodes a JPEG at 1/2, 1/4 or 1/8 of its size, the smallest that leaves the crop at least as large as
            `size`. That is much faster for large photographs. The crops are the same to within a pixel of the result,
            but the pixels differ slightly, as with Pillow's `draft()`.
    """

    def __init__(
        self,
        size: int | Sequence[int],
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Inter = Inter.BILINEAR,
        max_attempts: int = 10,
        *,
        antialias: bool = True,
        draft: bool = False,
    ) -> None:
        crop = RandomResizedCrop(size, scale, ratio, interpolation, max_attempts, antialias=antialias)
        self.draft = checks.boolean("draft", draft)
        super().__init__([DraftDecode(fusable=antialias), DraftCrop(crop)] if draft else [Decode(), crop])
