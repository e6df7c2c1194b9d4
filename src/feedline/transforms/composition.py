"""Operators that hold other operators."""

from collections.abc import Sequence
from typing import Any

from feedline.core import checks
from feedline.core.rng import Rng
from feedline.core.spec import Spec
from feedline.core.transform import Transform, as_transform


class Container(Transform):
    """The base of operators that apply some of `transforms`, which may be plain functions."""

    def __init__(self, transforms: Sequence[Any]) -> None:
        self.transforms = tuple(as_transform("transforms", item) for item in checks.sequence("transforms", transforms))
        if not self.transforms:
            raise ValueError("transforms must not be empty")

    @property
    def user_code(self) -> bool:
        return super().user_code or any(transform.user_code for transform in self.transforms)


def run_in_turn(transforms: Sequence[Transform], values: tuple[Any, ...], rng: Rng) -> Any:
    for transform in transforms:
        values = transform.run(values, rng.child())
    return values[0] if len(values) == 1 else values


class Compose(Container):
    """Applies `transforms` one after another. In a `map`, it is the same as the list itself."""

    def __init__(self, transforms: Sequence[Any]) -> None:
        super().__init__(transforms)
        self.random = any(transform.random for transform in self.transforms)

    def expand(self) -> tuple[Transform, ...]:
        return tuple(part for transform in self.transforms for part in transform.expand()) if self.builtin else (self,)

    def compute(self, *values: Any, rng: Rng | None = None) -> Any:
        return run_in_turn(self.transforms, values, rng or Rng(0))

    def output_spec(self, *specs: Spec) -> Spec | tuple[Spec, ...] | None:
        for transform in self.transforms:
            if (result := transform.output_spec(*specs)) is None:
                return None
            specs = result if isinstance(result, tuple) else (result,)
        return specs[0] if len(specs) == 1 else specs
