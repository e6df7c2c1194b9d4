"""Decoding, geometry and pointwise operators as one native call for a whole chunk."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from feedline.core import native, workspace
from feedline.core.columns import Column, take
from feedline.core.kernel import Kernel
from feedline.core.rng import Keys
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.io.local import FilePath
from feedline.vision.encoded import Upright, unwrapped
from feedline.vision.fusion.clips import is_clip, run_on_clips
from feedline.vision.fusion.oversize import Oversize
from feedline.vision.fusion.parameters import Kind, native_operator
from feedline.vision.fusion.table import PixelTable, pixel_table

_DECODE, _GEOMETRY, _TABLE = range(3)


def _parameters(transform: Any) -> Any:
    return transform.kernel_parameters() if hasattr(transform, "kernel_parameters") else None


def _phase(transform: Transform) -> int | None:
    if not transform.builtin:
        return None
    if (parameters := _parameters(transform)) is not None:
        return _DECODE if parameters["kind"] == Kind.DECODE else _GEOMETRY
    return _TABLE if transform.pointwise and not transform.random else None


def _channels(value: Any) -> int | None:
    usable = isinstance(value, np.ndarray) and value.dtype == np.uint8 and value.ndim == 3 and value.size
    return value.shape[2] if usable and value.shape[2] <= 4 else None


def _encoded(value: Any) -> bool:
    if isinstance(value, Upright):
        return False
    return isinstance(value, bytes) or (isinstance(value, np.ndarray) and value.dtype == np.uint8 and value.ndim == 1)


def _as_array(value: Any) -> Any:
    return np.frombuffer(value, np.uint8) if isinstance(value, bytes) else np.ascontiguousarray(value)


class ImageKernel(Kernel):
    """A decoder or none, then geometry, then a table."""

    def __init__(self, transforms: Sequence[Transform]) -> None:
        super().__init__(transforms)
        self._decode, self._geometry, self._pointwise = (
            [transform for transform in transforms if _phase(transform) == phase] for phase in range(3)
        )
        self.opens_files = bool(self._decode)
        self.saves = "decodes only the region that it needs" if self._decode and self._geometry else ""
        self._tables: dict[int, PixelTable | None] = {}
        self._decoding = _parameters(self._decode[0]) if self._decode else {}
        self._moves = [_parameters(transform) for transform in self._geometry]
        self._oversize = Oversize.watch(self._decoding, self._moves[0]) if self._moves else None

    @classmethod
    def match(cls, transforms: Sequence[Transform]) -> Self | None:
        count, least = 0, _DECODE
        while count < len(transforms) and (phase := _phase(transforms[count])) is not None and phase >= least:
            count, least = count + 1, max(phase, _GEOMETRY)
        # A cast alone is more often a label's than an image's.
        return cls(transforms[:count]) if any(each.fused_by is cls for each in transforms[:count]) else None

    def unavailable(self) -> str | None:
        if native.ACTIVE:
            return None
        if self._decode or self._geometry:
            native.warn_if_missing()
        return f"the native kernels are not active ({native.REASON})"

    def stops_before(self, transform: Transform) -> str:
        return "must come before the kernel's pointwise operators" if _phase(transform) else "has no native form"

    def advice(self) -> str:
        return self._oversize.advice() if self._oversize else ""

    def split(self) -> tuple[Kernel | None, Kernel] | None:
        if not any(table is not None and table.dtype.itemsize > 1 for table in map(self._table, (3, 1))):
            return None
        first = self._decode + self._geometry
        return ImageKernel(first) if first else None, ImageKernel(self._pointwise)

    def run(self, column: Column, salts: Sequence[int], keys: Keys) -> tuple[Column, Sequence[int]]:
        if self._decode and isinstance(column[0], dict):
            column = [unwrapped(value) for value in column]
        if not self._decode and is_clip(column[0]):
            return run_on_clips(self, column, salts, keys)
        channels = 3 if self._decode else _channels(column[0])
        if channels is None or (table := self._table(channels)) is None:
            return column, range(len(column))
        if isinstance(column, np.ndarray):
            unusable = [] if self._usable(column[0], channels) else list(range(len(column)))
        else:
            unusable = [row for row, value in enumerate(column) if not self._usable(value, channels)]
        if not unusable:
            return self._render(column, salts, keys, channels, table)
        results, usable = list(column), np.delete(np.arange(len(column)), unusable)
        if len(usable):
            images, undone = self._render(take(column, usable), salts, keys[usable], channels, table)
            unusable += usable[list(undone)].tolist()
            for row, image in zip(usable.tolist(), images, strict=True):
                results[row] = image
        return results, sorted(unusable)

    def _usable(self, value: Any, channels: int) -> bool:
        return _encoded(value) if self._decode else _channels(value) == channels

    def _table(self, channels: int) -> PixelTable | None:
        if channels not in self._tables:
            self._tables[channels] = pixel_table(self._pointwise, channels)
        return self._tables[channels]

    def _output_size(self, column: Column, channels: int) -> tuple[int, int] | None:
        whole = isinstance(column, np.ndarray) and not self._decode
        spec: Any = Spec.of(column[0]) if whole else Spec((None, None, channels), np.dtype(np.uint8))
        for transform in self._geometry:
            spec = transform.output_spec(spec)
        height, width, _ = spec.shape
        return None if height is None or width is None else (height, width)

    def _run(self, job: Any) -> None:
        workspace.share(job.run)
        if self._oversize:
            self._oversize.add(*job.decoded_pixels())

    def _render(
        self, column: Column, salts: Sequence[int], keys: Keys, channels: int, table: PixelTable
    ) -> tuple[Column, Sequence[int]]:
        job = native.kernels.ImageJob(
            list(map(native_operator, self._moves)),
            list(salts[len(self._decode) :][: len(self._geometry)]),
            np.ascontiguousarray(keys),
            channels,
            table.values,
            table.planar,
            self._decoding.get("max_pixels", 0),
        )
        job.reduce(self._decoding.get("min_size") or 0, self._decoding.get("draft", False))
        if isinstance(column, np.ndarray) and not self._decode:
            job.add_arrays([np.ascontiguousarray(column)])
        elif isinstance(column[0], FilePath):
            job.add_paths([bytes(path) for path in column])
        else:
            job.add_arrays([_as_array(value) for value in column])
        if (size := self._output_size(column, channels)) is not None:
            images = workspace.allocate((len(column), *table.shape(*size, channels)), table.dtype)
            job.write_to(images.reshape(-1).view(np.uint8), *size)
            self._run(job)
            return images, job.undone()
        self._run(job)
        undone = set(job.undone())
        rows = range(len(column))
        return [None if row in undone else table.view(job.release(row), channels) for row in rows], sorted(undone)
