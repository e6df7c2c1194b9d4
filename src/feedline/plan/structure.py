"""Nodes that move, join or multiply rows without looking at their values."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from feedline.core.describe import qualified_name
from feedline.core.spec import Spec
from feedline.plan.leaves import Leaf
from feedline.plan.node import INFINITE, Ids, Nary, Node, Unary, walk
from feedline.plan.orders import Order, Repeat, Shard, Slice, Split
from feedline.usercode.hooks import EpochHooks, length_of


@dataclass(frozen=True, eq=False)
class Reorder(Unary):
    """Applies an order. With `frozen`, that key alone decides a random one, in every loader and epoch."""

    tag = "Reorder"
    counts_alike = True

    order: Order
    frozen: int | None = None
    id: str = ""

    @property
    def mask_column(self) -> str | None:
        return self.order.mask_column if isinstance(self.order, Shard) else None

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return (*self.input.columns, self.mask_column) if self.mask_column else self.input.columns

    def specs(self) -> dict[str, Spec]:
        mask = {self.mask_column: Spec((), np.dtype(bool))} if self.mask_column else {}
        return self.input.specs() | mask

    def length(self) -> int | None:
        size = self.input.length()
        if size is not None:
            return self.order.length(size)
        if isinstance(self.order, Split):
            return self.order.length(self.order.total)
        return INFINITE if self.order == Repeat(INFINITE) else None

    @property
    def indexed(self) -> bool:
        return self.input.indexed

    @property
    def folds(self) -> bool:
        # Batches that are only repeated or cut short stay a stream, so that a skipped sample leaves no short batch.
        return self.input.folds if self.order.sequential else self.indexed

    def outlasts(self, endless_inputs: list[bool]) -> bool:
        return endless_inputs[0] and not (isinstance(self.order, Slice) and self.order.stop < INFINITE)

    @property
    def reshuffles(self) -> bool:
        return self.order.random and self.frozen is None

    @property
    def reuses_rows(self) -> bool:
        # Each rank of a stream goes by its own rows, since it would otherwise have to compute those of all.
        return isinstance(self.order, Repeat) or (isinstance(self.order, Shard) and self.indexed)

    def numbered(self, ids: Ids) -> Self:
        if self.order.keyed_by_source:
            return replace(self, id=cast(Leaf, next(walk(self))).id)
        return replace(self, id=ids("order")) if self.reshuffles else self

    @property
    def divisible(self) -> bool:
        return self.order.divisible

    @property
    def holds_rows(self) -> bool:
        return self.order.shuffles

    @property
    def passes_position_on(self) -> bool:
        steps = isinstance(self.order, Slice) and self.grouped
        return not self.folds and (steps or isinstance(self.order, Repeat))

    @property
    def rank_share(self) -> tuple[int, int] | None:
        return (self.order.count, self.order.index) if isinstance(self.order, Shard) else None

    @property
    def may_fail(self) -> bool:
        return not self.folds and self.input.may_fail

    @property
    def resume_cost(self) -> str | None:
        return self.order.resume_cost

    def passes(self, column: str) -> bool:
        return column != self.mask_column

    def needs(self, used: set[str]) -> set[str]:
        return used

    def fixed(self, key: Callable[[], int]) -> Self:
        return replace(self, frozen=key()) if self.reshuffles else self

    def describe(self) -> str:
        return str(self.order) + ("" if self.frozen is None else f" fixed by {self.frozen}")


@dataclass(frozen=True, eq=False)
class Join(Nary):
    @property
    def counts_alike(self) -> bool:
        return True

    @property
    def indexed(self) -> bool:
        return all(part.indexed for part in self.parts)

    @property
    def folds(self) -> bool:
        return all(part.folds for part in self.parts)

    def _lengths(self) -> list[int] | None:
        lengths = [length for part in self.parts if (length := part.length()) is not None]
        return lengths if len(lengths) == len(self.parts) else None


@dataclass(frozen=True, eq=False)
class Merge(Join):
    """Each of its rows is a row of one input. They all have the same columns."""

    divisible = True

    @property
    def may_fail(self) -> bool:
        return not self.folds and any(part.may_fail for part in self.parts)

    def passes(self, column: str) -> bool:
        return True

    def needs(self, used: set[str]) -> set[str]:
        return used

    def specs(self) -> dict[str, Spec]:
        first, *others = (part.specs() for part in self.parts)
        return {name: spec if all(o[name] == spec for o in others) else Spec() for name, spec in first.items()}


@dataclass(frozen=True, eq=False)
class Concat(Merge):
    tag = "Concat"

    def length(self) -> int | None:
        lengths = self._lengths()
        return None if lengths is None else min(sum(lengths), INFINITE)


@dataclass(frozen=True, eq=False)
class Zip(Join):
    tag = "Zip"

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for part in self.parts for name in part.columns)

    def length(self) -> int | None:
        lengths = self._lengths()
        return None if lengths is None else min(lengths)

    def outlasts(self, endless_inputs: list[bool]) -> bool:
        return all(endless_inputs)

    def specs(self) -> dict[str, Spec]:
        return {name: spec for part in self.parts for name, spec in part.specs().items()}


@dataclass(frozen=True, eq=False)
class FlatMap(Unary):
    """Replaces each row by those that `children(values, seed)` yields, as tuples. `function` names the node."""

    tag = "FlatMap"
    divisible = True
    may_fail = True

    children: Callable[[tuple[Any, ...], int], Iterable[tuple[Any, ...]]]
    function: Any
    names: tuple[str, ...]
    id: str = ""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    @property
    def user_code(self) -> bool:
        return True

    def numbered(self, ids: Ids) -> Self:
        return replace(self, id=ids("flat map"))

    @property
    def resume_cost(self) -> str:
        return f"replays one row of {self.describe()}"

    def describe(self) -> str:
        return f"FlatMap({qualified_name(self.function)})"


@dataclass(frozen=True, eq=False)
class Sampled(Unary):
    """The rows of an indexed input that a user's sampler asks for. With `batched`, it yields lists of indices.

    The sampler runs in the loader's process as it is needed, may be endless, and is resumed by replay. With
    `any_key`, it may yield whatever its input, a map-style dataset, takes. If `bounded`, it is stopped at its
    own `len`.
    """

    tag = "Sampled"
    selects = True
    reuses_rows = seeks = True

    sampler: Iterable[Any]
    batched: bool = False
    id: str = ""
    hooks: EpochHooks | None = None
    any_key: bool = False
    bounded: bool = False

    def length(self) -> int | None:
        return length_of(self.sampler)

    def specs(self) -> dict[str, Spec]:
        return self.input.specs()

    @property
    def user_code(self) -> bool:
        return True

    @property
    def grouped(self) -> bool:
        return self.batched or self.input.grouped

    def numbered(self, ids: Ids) -> Self:
        return replace(self, id=ids("sampler"))

    @property
    def resume_cost(self) -> str:
        return f"replays {self.describe()} from the start of the epoch"

    def passes(self, column: str) -> bool:
        return not self.batched

    def needs(self, used: set[str]) -> set[str]:
        return used

    def fixed(self, key: Callable[[], int]) -> Self:
        raise ValueError("a user-written sampler may choose other rows in each epoch, so the parts could overlap")

    def describe(self) -> str:
        return f"{'BatchSampler' if self.batched else 'Sampler'}({qualified_name(self.sampler)})"


def order_of(node: Node) -> Order | None:
    return node.order if isinstance(node, Reorder) else None
