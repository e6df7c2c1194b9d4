"""Writing many regions at once. NumPy would let go of the GIL, and wait for it again, for each of them."""

from collections.abc import Sequence

import numpy as np

from feedline.core import native
from feedline.core.columns import Array


def _plain(array: Array) -> bool:
    return array.dtype.kind in "biuf" and array.dtype.isnative and array.itemsize <= 8 and array.flags.aligned


def write_patches(patches: Sequence[tuple[Array, Array]]) -> None:
    """Does `region[...] = values` for each pair in turn. The values have the region's type, and do not overlap it."""
    if native.ACTIVE and all(_plain(region) and _plain(values) for region, values in patches):
        native.kernels.copy_arrays([(to, np.broadcast_to(values, to.shape)) for to, values in patches if to.size])
        return
    for region, values in patches:
        region[...] = values
