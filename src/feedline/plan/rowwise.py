"""Nodes that treat each row alone, and so can run on any worker."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from feedline.core.describe import qualified_name
from feedline.core.kernel import Kernel
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.plan.node import Ids, Node, Parallel, Unary


@dataclass(frozen=True, eq=False)
class Op:
    """An operator at its place in a plan. `id` keys its draws, and stays with it through every rewrite."""

    transform: Transform
    parallel: Parallel = field(default_factory=Parallel)
    id: str = ""

    def __str__(self) -> str:
        return repr(self.transform)


@dataclass(frozen=True, eq=False)
class Fused:
    """Operators that run as one call of `kernel`."""

    ops: tuple[Op, ...]
    kernel: Kernel

    def __str__(self) -> str:
        return f"kernel({' + '.join(op.transform.label for op in self.ops)})"


@dataclass(frozen=True, eq=False)
class RowWise(Unary):
    """A node that a stage runs as steps."""

    row_wise = True
    counts_alike = True


@dataclass(frozen=True, eq=False)
class OneToOne(RowWise):
    def length(self) -> int | None:
        return self.input.length()

    @property
    def indexed(self) -> bool:
        return self.input.indexed

    @property
    def folds(self) -> bool:
        return self.input.folds


@dataclass(frozen=True, eq=False)
class Map(OneToOne):
    """Passes the columns `reads` through `ops`. The results take their places, or come first if the count differs."""

    tag = "Map"
    ignores_order = shuffles_beneath = keeps_files_apart = True

    ops: tuple[Op | Fused, ...]
    reads: tuple[str, ...]
    writes: tuple[str, ...]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        if len(self.reads) == len(self.writes):
            renamed = dict(zip(self.reads, self.writes, strict=True))
            return tuple(renamed.get(name, name) for name in self.input.columns)
        return (*self.writes, *(name for name in self.input.columns if name not in self.reads))

    @property
    def plain_ops(self) -> list[Op]:
        return [op for item in self.ops for op in (item.ops if isinstance(item, Fused) else [item])]

    @property
    def transforms(self) -> list[Transform]:
        return [op.transform for op in self.plain_ops]

    @property
    def first_kernel(self) -> Kernel | None:
        """The kernel that gets the input column, if one does."""
        return self.ops[0].kernel if self.ops and isinstance(self.ops[0], Fused) else None

    @property
    def labels(self) -> frozenset[str]:
        before = self.input.labels
        if any(transform.casts for transform in self.transforms):
            return before - set(self.reads)
        if len(self.reads) != len(self.writes):
            return before & set(self.columns)
        return frozenset(new for old, new in zip(self.input.columns, self.columns, strict=True) if old in before)

    def specs(self) -> dict[str, Spec]:
        known = self.input.specs()
        specs: Spec | tuple[Spec, ...] | None = tuple(known[name] for name in self.reads)
        for transform in self.transforms:
            try:
                specs = transform.output_spec(*(specs if isinstance(specs, tuple) else [specs or Spec()]))
            except (TypeError, ValueError):
                specs = None
        results = specs if isinstance(specs, tuple) else (specs or Spec(),)
        if len(results) != len(self.writes):
            results = (Spec(),) * len(self.writes)
        known.update(zip(self.writes, results, strict=True))
        return {name: known[name] for name in self.columns}

    @property
    def user_code(self) -> bool:
        return any(transform.user_code for transform in self.transforms)

    def numbered(self, ids: Ids) -> Self:
        ops: list[Op | Fused] = []
        stage = ""
        for op in self.ops:
            if isinstance(op, Op) and op.transform.user_code and not op.transform.random:
                # Neighbouring functions are one user stage: they share a seeding, and take each row in turn.
                stage = stage or ids("function")
                ops.append(replace(op, id=stage))
            else:
                stage = ""
                ops.append(replace(op, id=ids("operator")) if isinstance(op, Op) and op.transform.random else op)
        return replace(self, ops=tuple(ops))

    @property
    def asks(self) -> tuple[Parallel, ...]:
        return tuple(op.parallel for op in self.plain_ops if op.transform.user_code)

    def passes(self, column: str) -> bool:
        return column not in (*self.reads, *self.writes)

    def needs(self, used: set[str]) -> set[str]:
        return used - set(self.writes) | set(self.reads)

    def describe(self) -> str:
        columns = ", ".join(self.reads) + ("" if self.reads == self.writes else " -> " + ", ".join(self.writes))
        return f"Map({columns}{': ' if columns else ''}{', '.join(map(str, self.ops))})"


@dataclass(frozen=True, eq=False)
class Select(OneToOne):
    """Keeps the columns `reads`, in that order, under the names `writes`."""

    tag = "Select"
    ignores_order = True

    reads: tuple[str, ...]
    writes: tuple[str, ...]
    of_source: bool = False
    """It only puts a source's columns in order, so checkpoints leave it out."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.writes

    @property
    def labels(self) -> frozenset[str]:
        before = self.input.labels
        return frozenset(new for old, new in zip(self.reads, self.writes, strict=True) if old in before)

    def specs(self) -> dict[str, Spec]:
        known = self.input.specs()
        return {new: known[old] for old, new in zip(self.reads, self.writes, strict=True)}

    def describe(self) -> str:
        pairs = zip(self.reads, self.writes, strict=True)
        return f"Select({', '.join(old if old == new else f'{old} -> {new}' for old, new in pairs)})"


@dataclass(frozen=True, eq=False)
class Filter(RowWise):
    tag = "Filter"
    drops_rows = True
    counts_alike = False
    ignores_order = shuffles_beneath = keeps_files_apart = True
    predicate: Callable[..., Any]
    reads: tuple[str, ...]
    parallel: Parallel = field(default_factory=Parallel)
    id: str = ""

    def specs(self) -> dict[str, Spec]:
        return self.input.specs()

    @property
    def user_code(self) -> bool:
        return True

    def numbered(self, ids: Ids) -> Self:
        return replace(self, id=ids("filter"))

    @property
    def asks(self) -> tuple[Parallel, ...]:
        return (self.parallel,) if self.user_code else ()

    def needs(self, used: set[str]) -> set[str]:
        return used | set(self.reads)

    def describe(self) -> str:
        return f"Filter({qualified_name(self.predicate)})"


def split_row_wise(node: Node, above: Node | None = None) -> tuple[Node, list[RowWise]]:
    """The first node that is not row-wise or is `above`, and those after it, in the order that rows pass them."""
    chain: list[RowWise] = []
    while isinstance(node, RowWise) and node is not above:
        chain.insert(0, node)
        node = node.input
    return node, chain
