"""Batching is two nodes: one that decides which rows belong together, and `Collate`, which joins their values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from feedline.core.columns import Column
from feedline.core.describe import Described, qualified_name
from feedline.core.spec import Spec
from feedline.plan.analysis.time_axes import TimedColumn
from feedline.plan.node import INFINITE, Ids, Parallel, Unary
from feedline.plan.rowwise import OneToOne


@dataclass(frozen=True)
class BatchInfo:
    """Tells a `per_batch_map` function, or a function given as `batch_size`, which batch it is working on.

    Args:
        epoch: the number of the epoch, from 0.
        batch: the number of the batch in its epoch, from 0.
    """

    epoch: int
    batch: int

    def get_epoch_num(self) -> int:
        """The number of the epoch, from 0."""
        return self.epoch

    def get_batch_num(self) -> int:
        """The number of the batch in its epoch, from 0."""
        return self.batch


class Collator(Described):
    """Joins the members of one batch."""

    user_code: bool = False
    keeps_arrays: bool = False
    """Whether a column that is one array already would come out unchanged."""

    def output_columns(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        return columns

    def collate(self, columns: tuple[str, ...], members: list[Column], info: BatchInfo) -> Sequence[Any]:
        """One value for each output column, from the members' values in each input column."""
        raise NotImplementedError


class UnequalMembers(ValueError):
    """Two members of a batch do not fit together. `template` has a `{}` for the name of each."""

    def __init__(self, template: str, members: tuple[int, ...]) -> None:
        super().__init__(template, members)
        self.template = template
        self.members = members


@dataclass(frozen=True, eq=False)
class Grouping(Unary):
    """A node whose rows are groups of its input's rows. Only `Collate` may follow it."""

    @property
    def grouped(self) -> bool:
        return True

    def specs(self) -> dict[str, Spec]:
        return self.input.specs()


@dataclass(frozen=True, eq=False)
class Group(Grouping):
    """Consecutive rows. With `fused`, the worker that computes a batch's rows also collates them."""

    tag = "Group"
    counts_alike = True
    passes_position_on = True

    size: int | Callable[[BatchInfo], int]
    drop_remainder: bool = False
    fused: bool = False

    def length(self) -> int | None:
        rows = self.input.length()
        if rows is not None and rows >= INFINITE:
            return INFINITE
        if rows is None or callable(self.size):
            return None
        return rows // self.size if self.drop_remainder else -(-rows // self.size)

    @property
    def indexed(self) -> bool:
        return self.input.indexed and not callable(self.size)

    @property
    def folds(self) -> bool:
        return False

    @property
    def user_code(self) -> bool:
        return callable(self.size)

    def describe(self) -> str:
        size = qualified_name(self.size) if callable(self.size) else self.size
        return f"Batch({size}{', drop_remainder' if self.drop_remainder else ''})"


@dataclass(frozen=True, eq=False)
class Buckets(Grouping):
    """Rows of similar length. The input's last column holds the lengths, and is left out of the groups."""

    tag = "Buckets"
    resume_cost = "reads again from the oldest row that waits in a bucket"

    boundaries: tuple[int, ...]
    sizes: tuple[int, ...]
    drop_remainder: bool = False
    keep_lengths: bool = False
    timed: TimedColumn | None = field(default=None, compare=False)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.input.columns if self.keep_lengths else self.input.columns[:-1]

    def describe(self) -> str:
        dropping = ", drop_remainder" if self.drop_remainder else ""
        return f"Buckets({list(self.boundaries)}, {list(self.sizes)}{dropping})"


@dataclass(frozen=True, eq=False)
class Collate(OneToOne):
    tag = "Collate"
    collator: Collator
    parallel: Parallel = field(default_factory=Parallel)
    id: str = ""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.collator.output_columns(self.input.columns)

    def specs(self) -> dict[str, Spec]:
        if not self.collator.keeps_arrays:
            return super().specs()
        group = self.input
        size = group.size if isinstance(group, Group) and group.drop_remainder and not callable(group.size) else None
        known = group.specs()
        specs = {name: known[name] for name in self.columns}
        return {name: Spec(None if s.shape is None else (size, *s.shape), s.dtype) for name, s in specs.items()}

    @property
    def user_code(self) -> bool:
        return self.collator.user_code

    def numbered(self, ids: Ids) -> Self:
        return replace(self, id=ids("collate"))

    @property
    def asks(self) -> tuple[Parallel, ...]:
        return (self.parallel,) if self.user_code else ()

    def describe(self) -> str:
        return repr(self.collator)


@dataclass(frozen=True, eq=False)
class Unbatch(Unary):
    tag = "Unbatch"
    may_fail = True

    @property
    def grouped(self) -> bool:
        return False

    def length(self) -> int | None:
        collate = self.input
        if not (isinstance(collate, Collate) and collate.collator.keeps_arrays and isinstance(collate.input, Group)):
            return None
        group = collate.input
        rows = group.input.length()
        if rows is None or rows >= INFINITE or not group.drop_remainder:
            return rows
        return None if callable(group.size) else rows - rows % group.size
