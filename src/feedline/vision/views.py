"""Several augmentations of one image, as self-supervised training needs."""

import copy
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Column
from feedline.core.kernel import Kernel, first_kernel
from feedline.core.rng import Keys, Rng, combine, combine_all
from feedline.core.spec import Spec
from feedline.core.transform import Transform, as_transform
from feedline.vision.decode import Decode
from feedline.vision.drafting import DraftDecode


def _is_file(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and value.dtype == np.uint8
    return isinstance(value, bytes | bytearray | memoryview)


def _plainly(transform: Transform, value: Any, rng: Rng) -> Any:
    results = transform.run((value,), rng)
    if len(results) != 1:
        raise ValueError(f"each pipeline must give one value, but {transform.label} gave {len(results)}")
    return results[0]


def _alone(transform: Transform, column: Column, salt: int, keys: Keys) -> Column:
    own = combine_all(salt, keys)
    if not transform.user_code:
        whole: Column = transform.compute_chunk(column, **({"keys": own} if transform.random else {}))
        if whole is not NotImplemented and not isinstance(whole, tuple):
            return whole
    return [_plainly(transform, value, Rng(key)) for value, key in zip(column, own.tolist(), strict=True)]


def _fused(kernel: Kernel, column: Column, salts: Sequence[int], keys: Keys) -> Column:
    results, undone = kernel.run(column, salts, keys)
    if len(undone):
        results = list(results)
    for row in undone:
        value = column[row]
        for transform, salt in zip(kernel.transforms, salts, strict=True):
            value = _plainly(transform, value, Rng.of(salt, keys[row]))
        results[row] = value
    return results


class _Pipeline:
    """Operators for one column, each run of them on its kernel. Operator j draws from `Rng.of(salts[j], key)`."""

    def __init__(self, transforms: Sequence[Transform], number: int) -> None:
        self.transforms = tuple(transforms)
        self.salts = [combine(number, place) for place in range(len(transforms))]

    def _steps(self) -> Iterator[tuple[int, Kernel | None]]:
        place = 0
        while place < len(self.transforms):
            kernel = first_kernel(self.transforms[place:])
            kernel = kernel if kernel is not None and kernel.unavailable() is None else None
            yield place, kernel
            place += 1 if kernel is None else len(kernel.transforms)

    @functools.cached_property
    def steps(self) -> list[tuple[int, Kernel | None]]:
        return list(self._steps())

    def __getstate__(self) -> dict[str, Any]:
        # Another machine may have no kernels.
        return {"transforms": self.transforms, "salts": self.salts}

    def run(self, column: Column, keys: Keys) -> Column:
        for place, kernel in self.steps:
            if kernel is None:
                column = _alone(self.transforms[place], column, self.salts[place], keys)
            else:
                column = _fused(kernel, column, self.salts[place : place + len(kernel.transforms)], keys)
        return column


class Views(Transform, builtin=True):
    """Gives a column for each of `pipelines`, all made from one image, each with draws of its own.

    A file's bytes are decoded first, once. The pipelines run on the same kernels as a list in `map` does. Give `map` a
    name for each in `output_columns`.

    Args:
        pipelines: each is an operator, a function, or a list of them. To decode with other arguments than `Decode()`,
            put it before `Views`, or begin every pipeline with it.
    """

    random = True
    holds_kernels = True

    def __init__(self, pipelines: Sequence[Any]) -> None:
        given = [each if isinstance(each, list | tuple) else [each] for each in checks.sequence("pipelines", pipelines)]
        if not given:
            raise ValueError("pipelines must not be empty")
        lists = [[part for item in each for part in as_transform("pipelines", item).expand()] for each in given]
        if any(isinstance(part, DraftDecode) for each in lists for part in each):
            raise ValueError(
                "Views decodes once, so draft=True cannot choose a scale for each view; "
                "use RandomResizedCrop, and put Decode(min_size=...) before Views"
            )
        decoders = [each.pop(0) for each in lists if each and isinstance(each[0], Decode)]
        if len(set(map(repr, decoders))) > 1:
            raise ValueError(f"Views decodes once, so its pipelines cannot begin with different decoders: {decoders}")
        self.decoder = decoders[0] if decoders else None
        self.decodes = bool(decoders)
        self._decoding = _Pipeline([self.decoder or Decode()], 0)
        self.pipelines = [_Pipeline(each, number) for number, each in enumerate(lists)]

    @property
    def user_code(self) -> bool:
        parts = (part for pipeline in (self._decoding, *self.pipelines) for part in pipeline.transforms)
        return super().user_code or any(part.user_code for part in parts)

    def expand(self) -> tuple[Transform, ...]:
        # As an operator of the map, the decoder opens its files itself.
        if self.decoder is None or not self.builtin:
            return (self,)
        return self.decoder, Views([pipeline.transforms for pipeline in self.pipelines])

    def _views(self, column: Column, keys: Keys) -> Iterator[Column]:
        if _is_file(column[0]):
            column = self._decoding.run(column, keys)
        for pipeline in self.pipelines:
            # A user's function may change its argument.
            shared = not any(part.user_code for part in pipeline.transforms) and pipeline.transforms
            yield pipeline.run(column if shared else [copy.copy(image) for image in column], keys)

    def compute(self, image: Any, rng: Rng) -> Any:
        views = tuple(column[0] for column in self._views([image], np.array([rng.bits()], np.uint64)))
        return views if len(views) > 1 else views[0]

    def compute_chunk(self, images: Column, keys: Keys) -> Any:
        if len(set(map(_is_file, images))) > 1:
            return NotImplemented
        return tuple(self._views(images, np.array([Rng(key).bits() for key in keys.tolist()], np.uint64)))

    def output_spec(self, spec: Spec) -> Spec | tuple[Spec, ...]:
        if spec.shape is not None and len(spec.shape) < 2:
            spec = _spec_after(spec, self._decoding.transforms[0])
        specs = tuple(functools.reduce(_spec_after, pipeline.transforms, spec) for pipeline in self.pipelines)
        return specs if len(specs) > 1 else specs[0]


def _spec_after(spec: Spec, transform: Transform) -> Spec:
    result = transform.output_spec(spec)
    return result if isinstance(result, Spec) else Spec()
