"""A clip operator and the image operators after it, straight into the batch."""

import contextlib
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from feedline.core import native, workspace
from feedline.core.columns import Array, Column
from feedline.core.kernel import Kernel
from feedline.core.rng import Keys, Rng
from feedline.core.spec import Spec
from feedline.vision.fusion.kernel import ImageKernel


class ClipKernel(Kernel):
    """Frames go through the image kernel a few at a time, so a long clip is never held at its full size.

    All frames of a clip go with the clip's key, which gives them the same draws.
    """

    opens_files = True

    def __init__(self, transforms: Sequence[Any], images: Kernel | None) -> None:
        super().__init__([transforms[0], *(images.transforms if images else ())])
        self._images = images
        self.saves = "reads and converts only the frames that it needs"

    @classmethod
    def match(cls, transforms: Sequence[Any]) -> Self | None:
        if not (transforms and transforms[0].builtin and transforms[0].fused_by is cls):
            return None
        images = ImageKernel.match(transforms[1:]) if native.ACTIVE else None
        return cls(transforms, None if images is None or images.opens_files else images)

    def stops_before(self, transform: Any) -> str:
        return self._images.stops_before(transform) if self._images else super().stops_before(transform)

    def advice(self) -> str:
        return "if the videos are large or have few keyframes, encode them near the training size with one each second"

    def split(self) -> tuple[Kernel | None, Kernel] | None:
        parts = self._images.split() if self._images else None
        return parts and (ClipKernel(self.transforms, parts[0]), parts[1])

    def _result(self, spec: Spec) -> Spec:
        for transform in self.transforms[1:]:
            spec = transform.output_spec(spec)
        return spec

    def run(self, column: Column, salts: Sequence[int], keys: Keys) -> tuple[Column, Sequence[int]]:
        spec: Any = self._result(self.transforms[0].output_spec(Spec()))
        results: Column = [None] * len(column)
        if None not in spec.shape:
            results = workspace.allocate((len(column), *spec.shape), spec.dtype)
        rows, undone = iter(range(len(column))), set(range(len(column)))

        def work() -> None:
            for row in rows:
                # The plain operators meet the failure again, and report it.
                with contextlib.suppress(Exception):
                    self._make(column[row], salts, keys[row : row + 1], results, row)
                    undone.remove(row)

        workspace.share(work)
        return results, sorted(undone)

    def _make(self, video: Any, salts: Sequence[int], key: Keys, results: Column, row: int) -> None:
        clip, images = self.transforms[0].clip(video, Rng.of(salts[0], key[0])), self._images
        if isinstance(results, list):
            spec: Any = self._result(Spec(clip.shape, np.dtype(np.uint8)))
            results[row] = workspace.allocate(spec.shape, spec.dtype)
        if images is None:
            clip.write(results[row])
            return
        if not clip.shape[0]:
            raise ValueError("image operators refuse an empty clip")

        def put(frames: list[Array], target: Array) -> None:
            with workspace.writing_to(target):
                made, undone = images.run(frames, salts[1:], key.repeat(len(frames)))
            if len(undone):
                raise ValueError("the image kernel refuses these frames")
            if made is not target:
                np.stack(list(made), out=target)

        clip.write(results[row], put)
