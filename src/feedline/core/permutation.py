"""A keyed permutation of range(size) that needs no table, so any position of any shuffle costs the same.

It is a Feistel network over a grid just large enough to hold `size`; a value that lands past the end goes through
again. `native/permutation.h` repeats the arithmetic.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline.core import native
from feedline.core.rng import GOLDEN, Keys, as_keys, mix_all

Positions = NDArray[np.int64]


def permute(positions: Positions, sizes: int | NDArray[Any], keys: int | Keys) -> Positions:
    """Where each position lands. `sizes` and `keys` are one value for all, or one for each position."""
    indices, sizes, keys = as_keys(positions), as_keys(sizes), as_keys(keys)
    result = np.empty(len(indices), np.uint64)
    if not len(indices):
        return result.view(np.int64)
    if native.ACTIVE:
        native.kernels.permute(indices, sizes, keys, result)
        return result.view(np.int64)
    indices, sizes, keys = np.broadcast_arrays(indices, sizes, keys)
    result[:] = indices
    # A small grid has few values in each half, and needs more rounds to mix as well.
    for rounds, chosen in ((8, sizes < 4096), (3, sizes >= 4096)):
        walking = np.flatnonzero(chosen)
        while len(walking):
            result[walking] = _encipher(result[walking], sizes[walking], keys[walking], rounds)
            walking = walking[result[walking] >= sizes[walking]]
    return result.view(np.int64)


def _encipher(indices: Keys, sizes: Keys, keys: Keys, rounds: int) -> Keys:
    one, two, four, half = (np.uint64(value) for value in (1, 2, 4, 32))
    rows = np.maximum(four, (np.sqrt(sizes.astype(np.float64)).astype(np.uint64) + two) & ~one)
    columns = np.maximum(four, (sizes + rows - one) // rows)
    row, column = np.divmod(indices, columns)
    for _ in range(rounds):
        keys = keys + np.uint64(GOLDEN)
        row = (row + ((mix_all(keys ^ column) >> half) * rows >> half)) % rows
        keys = keys + np.uint64(GOLDEN)
        column = (column + ((mix_all(keys ^ row) >> half) * columns >> half)) % columns
    result: Keys = row * columns + column
    return result
