"""Colour changes, warps and blurs that follow each other, as one native call for a whole chunk.

The operators make their draws in Python, which takes microseconds and never lets go of the GIL. All pixels are then
worked on without it.
"""

import itertools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from feedline.core import native, workspace
from feedline.core.columns import Column
from feedline.core.kernel import Kernel
from feedline.core.rng import Keys, Rng, combine_all
from feedline.core.transform import Transform
from feedline.transforms.composition import Container

NativeEdit = tuple[int, Sequence[float], Sequence[int]]
"""A change, its amounts, and the colour of what a warp uncovers."""

# Beyond this, Pillow's warp leaves the fixed-point arithmetic that the kernel has.
LONGEST_NATIVE_SIDE = 8192


def suits_kernel(pixels: Any) -> bool:
    return (
        native.ACTIVE
        and type(pixels) is np.ndarray
        and pixels.dtype == np.uint8
        and pixels.shape[2:] == (3,)
        and 0 < min(pixels.shape) <= max(pixels.shape) <= LONGEST_NATIVE_SIDE
    )


def edit_natively(images: Column, edits: Sequence[Sequence[NativeEdit]], results: Column) -> None:
    job = native.kernels.EditJob([np.ascontiguousarray(image) for image in images], list(results), edits)
    if len(images) > 1:
        workspace.share(job.run)
    else:
        job.run()
    if job.out_of_memory():
        raise MemoryError("there is no memory left to edit an image in")


def _takes(transform: Transform) -> bool:
    if isinstance(transform, Container):
        return transform.builtin and all(map(_takes, transform.transforms))
    return transform.builtin and transform.fused_by is EditKernel


def _draw(transform: Any, height: int, width: int, rng: Rng, edits: list[NativeEdit]) -> bool:
    """Adds to `edits`. False if something was drawn that the kernel cannot do."""
    if isinstance(transform, Container):
        return all(_draw(part, height, width, rng.child(), edits) for part in transform.choose(rng))
    own = transform.native_edits(height, width, rng)
    edits += own or ()
    return own is not None


def edit_column(transforms: Sequence[Transform], column: Column, keys: Sequence[Keys]) -> tuple[Column, Sequence[int]]:
    """The results and the rows left undone, as from a kernel. Operator j draws for row i from `Rng(keys[j][i])`."""
    edits: dict[int, list[NativeEdit]] = {}
    row_keys = zip(*(own.tolist() for own in keys), strict=True)
    for row, (image, own_keys) in enumerate(zip(column, row_keys, strict=True)):
        own: list[NativeEdit] = []
        if suits_kernel(image) and all(
            _draw(transform, image.shape[0], image.shape[1], Rng(key), own)
            for transform, key in zip(transforms, own_keys, strict=True)
        ):
            edits[row] = own
    if not edits:
        return column, range(len(column))
    images = [column[row] for row in edits]
    results: Column
    if len({image.shape for image in images}) == 1:
        results = workspace.allocate((len(column), *images[0].shape), np.dtype(np.uint8))
    else:
        results = [np.empty(image.shape, np.uint8) if row in edits else None for row, image in enumerate(column)]
    edit_natively(images, list(edits.values()), [results[row] for row in edits])
    return results, [row for row in range(len(column)) if row not in edits]


class EditKernel(Kernel):
    """Takes operators that have `native_edits(height, width, rng)`, and containers that hold only those."""

    @classmethod
    def match(cls, transforms: Sequence[Transform]) -> Self | None:
        taken = list(itertools.takewhile(_takes, transforms))
        return cls(taken) if taken else None

    def unavailable(self) -> str | None:
        return None if native.ACTIVE else f"the native kernels are not active ({native.REASON})"

    def stops_before(self, transform: Transform) -> str:
        return "is not a change of colour, a warp or a blur"

    def run(self, column: Column, salts: Sequence[int], keys: Keys) -> tuple[Column, Sequence[int]]:
        return edit_column(self.transforms, column, [combine_all(salt, keys) for salt in salts])
