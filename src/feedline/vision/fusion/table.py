"""Pointwise operators on uint8 images, as one table of 256 values for each channel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline.core.columns import Array
from feedline.core.transform import Transform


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
