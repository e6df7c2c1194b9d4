"""Runs fused operators. The plain ones take the rows that the kernel leaves undone."""

from dataclasses import replace
from typing import Any

import numpy as np

from feedline.core.chunk import Chunk, merge
from feedline.core.spec import Spec
from feedline.io.local import FilePath, read_file
from feedline.plan.rowwise import Fused
from feedline.runtime.stage.steps.apply import Apply
from feedline.runtime.stage.task import Env, Step, run_steps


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


class RunKernel(Step):
    """Acts on the column after the first `keep`. `reader` names the source whose files the kernel opens."""

    shared = True

    def __init__(self, fused: Fused, keep: int, width: int | None, named: bool, reader: str = "") -> None:
        self.fused, self.keep, self.width, self.reader = fused, keep, width, reader
        self.label = str(fused)
        self.decodes = fused.ops[0].transform.decodes
        self._plain: list[Step] = [Apply([op], keep, width if op is fused.ops[-1] else None, named) for op in fused.ops]
        if fused.kernel.opens_files:
            # A file in another format needs only its decoding done plainly.
            rest = type(fused.kernel).match(fused.kernel.transforms[1:])
            if rest is not None and len(rest.transforms) == len(fused.ops) - 1:
                self._plain[1:] = [RunKernel(Fused(fused.ops[1:], rest), keep, width, named)]
            self._plain.insert(0, OpenFiles(reader))

    def advice(self) -> str:
        return self.fused.kernel.advice()

    def __call__(self, chunk: Chunk, env: Env) -> Chunk:
        if len(chunk.columns) != self.keep + 1 or self.width not in (None, 1):
            return run_steps(self._plain, chunk, env)
        salts = [env.salt(op.id) for op in self.fused.ops]
        values, undone = self.fused.kernel.run(chunk.columns[-1], salts, chunk.keys)
        if len(undone) == len(chunk):
            return run_steps(self._plain, chunk, env)
        result = chunk.with_columns([*chunk.columns[:-1], values])
        if not len(undone):
            return result
        redone = run_steps(self._plain, replace(chunk.take(np.array(undone)), failures=()), env)
        whole = isinstance(values, np.ndarray) and len(redone) == len(undone)
        if whole and all(Spec.of(value) == Spec.of(values[0]) for value in redone.columns[-1]):
            for row, value in zip(undone, redone.columns[-1], strict=True):
                values[row] = value
            return result
        return merge([result.take(np.delete(np.arange(len(chunk)), undone)), redone])
