"""Operators that hold other operators."""

from collections.abc import Iterable, Sequence
from typing import Any

from feedline.core import checks
from feedline.core.rng import Rng
from feedline.core.spec import Spec
from feedline.core.transform import Transform, as_transform

Specs = tuple[Spec, ...]


def run_in_turn(transforms: Sequence[Transform], values: tuple[Any, ...], rng: Rng) -> Any:
    for transform in transforms:
        values = transform.run(values, rng.child())
    return values[0] if len(values) == 1 else values


def _after(transforms: Iterable[Transform], specs: Specs) -> Specs | None:
    for transform in transforms:
        if (result := transform.output_spec(*specs)) is None:
            return None
        specs = result if isinstance(result, tuple) else (result,)
    return specs


def _either(first: Spec, second: Spec) -> Spec:
    dtype = (
        first.dtype if first.dtype is not None and second.dtype is not None and first.dtype == second.dtype else None
    )
    if first.shape is None or second.shape is None or len(first.shape) != len(second.shape):
        return Spec(None, dtype)
    return Spec(tuple(a if a == b else None for a, b in zip(first.shape, second.shape, strict=True)), dtype)


def _common(outcomes: Sequence[Specs | None]) -> Specs | None:
    """What holds whichever of the outcomes it is."""
    result = outcomes[0]
    for outcome in outcomes[1:]:
        if result is None or outcome is None or len(result) != len(outcome):
            return None
        result = tuple(map(_either, result, outcome))
    return result


class Container(Transform, builtin=True):
    """The base of operators that apply some of `transforms`, which may be plain functions."""

    random = True

    def __init__(self, transforms: Sequence[Any]) -> None:
        self.transforms = tuple(as_transform("transforms", item) for item in checks.sequence("transforms", transforms))
        if not self.transforms:
            raise ValueError("transforms must not be empty")
        self.casts = any(transform.casts for transform in self.transforms)
        self.fused_by = self.transforms[0].fused_by
        self.boxes_at = next((part.boxes_at for part in self.transforms if part.boxes_at is not None), None)

    @property
    def user_code(self) -> bool:
        return super().user_code or any(transform.user_code for transform in self.transforms)

    def choose(self, rng: Rng) -> Sequence[Transform]:
        """Those to apply to one sample, in order."""
        raise NotImplementedError

    def compute(self, *values: Any, rng: Rng | None = None) -> Any:
        rng = rng or Rng(0)
        return run_in_turn(self.choose(rng), values, rng)

    def possible_specs(self, specs: Specs) -> Specs | None:
        """By default, what holds after any of `transforms` in any order."""
        wider = _common([specs, *(_after([transform], specs) for transform in self.transforms)])
        return wider if wider is None or str(wider) == str(specs) else self.possible_specs(wider)

    def output_spec(self, *specs: Spec) -> Spec | Specs | None:
        result = self.possible_specs(specs)
        return result[0] if result is not None and len(result) == 1 else result


class Compose(Container, builtin=True):
    """Applies `transforms` one after another. In a `map`, it is the same as the list itself.

    Args:
        transforms: a list of operators or functions. Each is given the results of the one before.
    """

    def __init__(self, transforms: Sequence[Any]) -> None:
        super().__init__(transforms)
        self.random = any(transform.random for transform in self.transforms)

    def expand(self) -> tuple[Transform, ...]:
        return tuple(part for transform in self.transforms for part in transform.expand()) if self.builtin else (self,)

    def choose(self, rng: Rng) -> Sequence[Transform]:
        return self.transforms

    def possible_specs(self, specs: Specs) -> Specs | None:
        return _after(self.transforms, specs)


class RandomApply(Container, builtin=True):
    """Applies a list of operators to some of the rows, and leaves the others as they are.

    Args:
        transforms: a list of operators or functions, which run all or not at all.
        prob: the probability that a row goes through them, from 0 to 1.
    """

    def __init__(self, transforms: Sequence[Any], prob: float = 0.5) -> None:
        super().__init__(transforms)
        self.prob = checks.probability("prob", prob)

    def choose(self, rng: Rng) -> Sequence[Transform]:
        return self.transforms if rng.random() < self.prob else ()

    def possible_specs(self, specs: Specs) -> Specs | None:
        return _common([specs, _after(self.transforms, specs)])


class RandomChoice(Container, builtin=True):
    """Applies one of `transforms`, each as likely as another.

    Args:
        transforms: the list of operators or functions to choose from, anew for each row.
    """

    def choose(self, rng: Rng) -> Sequence[Transform]:
        return [rng.choice(self.transforms)]

    def possible_specs(self, specs: Specs) -> Specs | None:
        return _common([_after([transform], specs) for transform in self.transforms])


class RandomOrder(Container, builtin=True):
    """Applies all of `transforms`, in a random order.

    Args:
        transforms: the list of operators or functions, which is shuffled anew for each row.
    """

    def choose(self, rng: Rng) -> Sequence[Transform]:
        return sorted(self.transforms, key=lambda _: rng.random())
