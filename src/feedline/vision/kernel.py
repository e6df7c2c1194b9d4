"""How operators describe themselves to the native image kernel. The numbers are those of `native/geometry.h`."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline.core import native
from feedline.core.columns import Array
from feedline.core.transform import Transform
from feedline.vision.modes import Border, Inter
from feedline.vision.moves import Geometric


class Kind(enum.IntEnum):
    RESIZE = 0
    RESIZE_SHORTER = 1
    CROP = 2
    CENTER_CROP = 3
    RANDOM_CROP = 4
    RANDOM_RESIZED_CROP = 5
    PAD = 6
    FLIP_X = 7
    FLIP_Y = 8


FILTERS = {Inter.NEAREST: 0, Inter.AREA: 1, Inter.BILINEAR: 2, Inter.BICUBIC: 3, Inter.PILCUBIC: 3, Inter.ANTIALIAS: 4}
BORDERS = {Border.CONSTANT: 0, Border.EDGE: 1, Border.REFLECT: 2, Border.SYMMETRIC: 3}

_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(("x", "y", "width", "height", "filter", "border", "attempts"), 0),
    "padding": (0, 0, 0, 0),
    "fill": (0, 0, 0),
    "pad_if_needed": False,
    "round_to_even": False,
    "scale": (1.0, 1.0),
    "ratio": (1.0, 1.0),
    "probability": 1.0,
}


class KernelOperator(Geometric, builtin=True):
    """A geometric operator that the kernel can also run. Both forms must draw alike and give the same bytes."""

    def kernel_parameters(self) -> dict[str, Any] | None:
        """Its `kind` and the other fields of a native operator, or None if these arguments have no native form."""
        raise NotImplementedError


def native_operator(parameters: dict[str, Any]) -> Any:
    return native.kernels.Operator(**{**_DEFAULTS, **parameters, "kind": int(parameters["kind"])})


@dataclass(frozen=True)
class PixelTable:
    """The result for each of the 256 levels of each channel, as bytes. None stands for the levels themselves."""

    values: NDArray[np.uint8] | None
    dtype: np.dtype[Any]
    planar: bool

    def shape(self, height: int, width: int, channels: int) -> tuple[int, int, int]:
        return (channels, height, width) if self.planar else (height, width, channels)

    def view(self, memory: NDArray[np.uint8], channels: int) -> Array:
        return memory.reshape(-1).view(self.dtype).reshape(self.shape(memory.shape[0], memory.shape[1], channels))


def pixel_table(transforms: Sequence[Transform], channels: int) -> PixelTable | None:
    """Runs pointwise operators on an image of all levels, so the table cannot differ from them. None if they refuse."""
    ramp = np.repeat(np.arange(256, dtype=np.uint8).reshape(8, 32, 1), channels, axis=2)
    result = ramp
    try:
        for transform in transforms:
            result = transform.compute(result)
    except (TypeError, ValueError):
        return None
    planar = result.shape == (channels, 8, 32)
    if not (planar or result.shape == ramp.shape) or result.dtype.itemsize > 8:
        return None
    levels = np.ascontiguousarray(result if planar else result.transpose(2, 0, 1)).reshape(channels, 256)
    unchanged = levels.dtype == np.uint8 and (levels == np.arange(256)).all()
    return PixelTable(None if unchanged else levels.view(np.uint8), levels.dtype, planar)
