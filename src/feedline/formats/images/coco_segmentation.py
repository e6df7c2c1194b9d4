"""The three forms of a COCO segmentation: polygons, run lengths, and run lengths compressed into text."""

from typing import Any

import numpy as np

from feedline.core.columns import Array
from feedline.formats.text.annotations import member

# Up to here float32, the column's type, holds every integer.
_LONGEST_RUN = 2**24


def run_lengths(text: str) -> Array:
    """Each character holds five bits of a signed number, lowest first, and a sixth that says that more follow.

    From the fourth on, a number is the difference from the run two before.
    """
    codes = np.frombuffer(text.encode(errors="replace"), np.uint8).astype(np.int64) - 48
    if not len(codes) or codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        raise ValueError("its 'counts' is not compressed RLE")
    ends = np.flatnonzero(codes & 32 == 0) + 1
    widths = np.diff(ends, prepend=0)
    if widths.max() > 8:
        raise ValueError("its 'counts' holds a run of more than 2**40 pixels")
    starts = ends - widths
    runs: Array = np.add.reduceat((codes & 31) << 5 * (np.arange(len(codes)) - np.repeat(starts, widths)), starts)
    runs -= (codes[ends - 1] >> 4 & 1) << 5 * widths
    runs[1::2], runs[2::2] = np.cumsum(runs[1::2]), np.cumsum(runs[2::2])
    return runs


def numbers(values: Any, what: str) -> Array:
    if not isinstance(values, list) or not set(map(type, values)) <= {int, float}:
        raise ValueError(f"its {what} is {values!r:.60}, not a list of numbers")
    with np.errstate(over="ignore"):
        array = np.array(values, np.float32)
    if not np.isfinite(array).all():
        raise ValueError(f"its {what} is {values!r:.60}, which is not all finite")
    return array


def segmentation_rows(annotation: Any) -> list[Array]:
    """One row for each polygon, or one row of run lengths."""
    segmentation = member(annotation, "segmentation", list, dict)
    if isinstance(segmentation, list):
        return [numbers(polygon, "polygon") for polygon in segmentation]
    counts = member(segmentation, "counts", list, str)
    if isinstance(counts, str):
        runs = run_lengths(counts)
        size = numbers(member(segmentation, "size", list), "'size'")
        if runs.min() < 0 or runs.sum() != size.prod(dtype=np.float64):
            raise ValueError(f"its compressed RLE does not cover a mask of size {segmentation['size']}")
        counts = runs.tolist()
    row = numbers(counts, "'counts'")
    if counts and max(counts) > _LONGEST_RUN:
        raise ValueError(f"it has a run of {max(counts):,} pixels, and float32 is exact up to {_LONGEST_RUN:,}")
    return [row]
