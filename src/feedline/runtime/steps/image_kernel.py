"""Runs fused image operators as one native call for a whole chunk.

The kernel never reports an error. It leaves out any row that it is not sure of, and the plain operators take that
row, so a failure reads the same with and without fusion.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from feedline.core import native, workspace
from feedline.core.chunk import Chunk, merge
from feedline.core.columns import Column
from feedline.core.files import FilePath, read_file
from feedline.core.spec import Spec
from feedline.plan.rowwise import Fused, Op
from feedline.runtime.steps.apply import Apply
from feedline.runtime.work import Env, Step, run_steps
from feedline.vision.kernel import KernelOperator, PixelTable, native_operator, pixel_table


def _channels(value: Any) -> int | None:
    usable = isinstance(value, np.ndarray) and value.dtype == np.uint8 and value.ndim == 3 and value.size
    return value.shape[2] if usable and value.shape[2] <= 4 else None


def _encoded(value: Any) -> bool:
    return isinstance(value, bytes) or (isinstance(value, np.ndarray) and value.dtype == np.uint8 and value.ndim == 1)


def _as_array(value: Any) -> Any:
    return np.frombuffer(value, np.uint8) if isinstance(value, bytes) else np.ascontiguousarray(value)


class OpenFiles(Step):
    """Reads the files that a source left as paths, failing under the source's name as it would have itself."""

    def __init__(self, source_label: str) -> None:
        self.label = source_label

    def __call__(self, chunk: Chunk, env: Env) -> Chunk:
        contents: list[Any] = []
        errors: dict[int, tuple[str, BaseException]] = {}
        for row, value in enumerate(chunk.columns[-1]):
            try:
                contents.append(read_file(value) if isinstance(value, FilePath) else value)
            except OSError as error:
                errors[row] = (self.label, error)
        chunk = chunk.without(errors)
        return chunk.with_columns([*chunk.columns[:-1], contents])


class ImageKernel(Step):
    """Acts on the column after the first `keep`."""

    def __init__(self, fused: Fused, keep: int, width: int | None, named: bool, source_label: str = "") -> None:
        self.fused = fused
        self.keep = keep
        self.width = width
        self.label = str(fused)
        self._tables: dict[int, PixelTable | None] = {}
        self._fallback: list[Step] = [
            Apply([op], keep, width if op is fused.ops[-1] else None, named) for op in fused.ops
        ]
        if fused.decode:
            rest = [ImageKernel(replace(fused, decode=None), keep, width, named)] if len(fused.ops) > 1 else []
            self._fallback = [OpenFiles(source_label), self._fallback[0], *rest]

    def __call__(self, chunk: Chunk, env: Env) -> Chunk:
        if len(chunk.columns) != self.keep + 1 or self.width not in (None, 1):
            return run_steps(self._fallback, chunk, env)
        column = chunk.columns[-1]
        channels = 3 if self.fused.decode else _channels(column[0])
        table = None if channels is None else self._table(channels)
        if channels is None or table is None:
            return run_steps(self._fallback, chunk, env)
        if isinstance(column, np.ndarray):
            unusable = [] if self._usable(column[0], channels) else list(range(len(chunk)))
        else:
            unusable = [row for row, value in enumerate(column) if not self._usable(value, channels)]
        if not unusable:
            return self._run(chunk, env, channels, table)
        parts = [run_steps(self._fallback, chunk.take(np.array(unusable)), env)]
        if len(unusable) < len(chunk):
            usable = replace(chunk.take(np.delete(np.arange(len(chunk)), unusable)), failures=())
            parts.append(self._run(usable, env, channels, table))
        return merge(parts)

    def _usable(self, value: Any, channels: int) -> bool:
        return _encoded(value) if self.fused.decode else _channels(value) == channels

    def _table(self, channels: int) -> PixelTable | None:
        if channels not in self._tables:
            self._tables[channels] = pixel_table([op.transform for op in self.fused.table], channels)
        return self._tables[channels]

    def _output_size(self, column: Column, channels: int) -> tuple[int, int] | None:
        whole = isinstance(column, np.ndarray) and not self.fused.decode
        spec: Any = Spec.of(column[0]) if whole else Spec((None, None, channels), np.dtype(np.uint8))
        for op in self.fused.geometry:
            spec = op.transform.output_spec(spec)
        height, width, _ = spec.shape
        return None if height is None or width is None else (height, width)

    def _run(self, chunk: Chunk, env: Env, channels: int, table: PixelTable) -> Chunk:
        column, fused = chunk.columns[-1], self.fused
        job = native.kernels.ImageJob(
            [native_operator(_parameters(op)) for op in fused.geometry],
            [env.salt(op.id) for op in fused.geometry],
            np.ascontiguousarray(chunk.keys),
            channels,
            table.values,
            table.planar,
            getattr(fused.decode.transform, "max_pixels", 0) if fused.decode else 0,
        )
        if isinstance(column, np.ndarray) and not fused.decode:
            job.add_arrays([np.ascontiguousarray(column)])
        elif isinstance(column[0], FilePath):
            job.add_paths([bytes(path) for path in column])
        else:
            job.add_arrays([_as_array(value) for value in column])

        images: Column
        size = self._output_size(column, channels)
        if size is not None:
            images = workspace.allocate((len(chunk), *table.shape(*size, channels)), table.dtype)
            job.write_to(images.reshape(-1).view(np.uint8), *size)
        workspace.share(job.run)
        undone = job.undone()
        if size is None:
            missing = set(undone)
            images = [None if row in missing else table.view(job.release(row), channels) for row in range(len(chunk))]
        result = chunk.with_columns([*chunk.columns[:-1], images])
        if not undone:
            return result
        redone = run_steps(self._fallback, replace(chunk.take(np.array(undone)), failures=()), env)
        if size is not None and len(redone) == len(undone) and all(_fits(x, images[0]) for x in redone.columns[-1]):
            for row, image in zip(undone, redone.columns[-1], strict=True):
                images[row] = image
            return result
        return merge([result.take(np.delete(np.arange(len(chunk)), undone)), redone])


def _parameters(op: Op) -> dict[str, Any]:
    assert isinstance(op.transform, KernelOperator)
    parameters = op.transform.kernel_parameters()
    assert parameters is not None
    return parameters


def _fits(image: Any, place: Any) -> bool:
    return Spec.of(image) == Spec.of(place)
