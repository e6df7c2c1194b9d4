"""Lets the image kernel take decoded clips."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.core.columns import Column
from feedline.core.kernel import Kernel
from feedline.core.rng import Keys


def is_clip(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 4 and value.size > 0


def run_on_clips(kernel: Kernel, column: Column, salts: Sequence[int], keys: Keys) -> tuple[Column, Sequence[int]]:
    """All frames of a clip go with its key, which gives them the same draws."""
    results: list[Any] = [None] * len(column)
    for row, clip in enumerate(column):
        if is_clip(clip):
            frames, undone = kernel.run(clip, salts, keys[row : row + 1].repeat(len(clip)))
            results[row] = None if len(undone) else np.asarray(frames)
    return results, [row for row, result in enumerate(results) if result is None]
