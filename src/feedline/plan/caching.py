"""The cache node, and its place in a plan: beneath every step that differs from epoch to epoch."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from feedline.core.describe import Described
from feedline.core.spec import Spec
from feedline.plan.analysis.reshuffling import indexed_scan
from feedline.plan.leaves import Scan
from feedline.plan.node import Ids, Node, Unary, walk
from feedline.plan.rowwise import Filter, Map, RowWise, Select, split_row_wise
from feedline.plan.structure import Reorder


class CacheOptions(Described, builtin=True):
    """What the user asked for. A cache in memory lives as long as this object."""

    def __init__(self, directory: str | None = None, memory: int | None = None, key: str | None = None) -> None:
        self.directory, self.memory, self.key = directory, memory, key


@dataclass(frozen=True, eq=False)
class Cached(Unary):
    """Keeps its input's rows by position.

    Over filters of a random-access input, it keeps the positions from before them, and gives no row for one that
    was dropped. A `CachedFilter` node then follows.

    Attributes:
        part: tells apart the caches that one call made, one for each input of a join.
        written: the input before the optimizer changed it, which names the cache.
        lent: the columns that only a kernel will see, and that need no copy.
    """

    tag = "Cached"

    options: CacheOptions
    part: int = 0
    id: str = ""
    written: Node | None = field(default=None, repr=False)
    lent: frozenset[str] = frozenset()

    @property
    def indexed(self) -> bool:
        return split_row_wise(self.input)[0].folds

    def length(self) -> int | None:
        return (split_row_wise(self.input)[0] if self.indexed else self.input).length()

    def specs(self) -> dict[str, Spec]:
        return self.input.specs()

    def numbered(self, ids: Ids) -> Self:
        return replace(self, id=ids("cache"), written=self.input)

    def describe(self) -> str:
        return f"Cache({self.options.directory or 'in memory'})"

    def meaning(self) -> str:
        return "Cache"


@dataclass(frozen=True, eq=False)
class CachedFilter(Filter):
    """Stands where a filter was that now runs beneath a cache. It does nothing but make the length unknown."""

    tag = "Survivors"

    @property
    def user_code(self) -> bool:
        return False

    def numbered(self, ids: Ids) -> Self:
        return self

    def passes(self, column: str) -> bool:
        return True


def _varies(plan: Node) -> bool:
    """Whether it has an order that a cache must not freeze, or that would make it keep rows twice."""
    return any(node.reshuffles or node.reuses_rows for node in walk(plan))


def _stacked(node: Node, steps: Sequence[RowWise]) -> Node:
    for step in steps:
        node = step.with_inputs([node])
    return node


class Placement:
    """Puts a cache into a plan. Afterwards, `left_out` has the steps that could not go beneath it."""

    def __init__(self, options: CacheOptions) -> None:
        self._options = options
        self._parts = 0
        self._needs_index = False
        self.left_out: list[Node] = []

    def __call__(self, node: Node, steps: Sequence[RowWise] = ()) -> Node:
        """The plan of `node` followed by `steps`, which are carried down through the orders."""
        self._needs_index |= node.seeks
        if isinstance(node, CachedFilter):
            return node.with_inputs([self(node.input, steps)])
        if isinstance(node, Filter):
            return self._filtered(node, steps)
        if isinstance(node, RowWise) and node.ignores_order:
            return self(node.input, [node, *steps])
        if isinstance(node, Scan):
            if (indexed := indexed_scan(node, node)) is not None:
                return self(indexed, steps)
            node = replace(node, shuffle_parts=False)
        if isinstance(node, Reorder) and (node.indexed or _varies(node)):
            return self._ordered(node, steps)
        # Batches are kept as a stream, so their rows are kept instead where that saves random access.
        by_rows = node.grouped if node.folds else node.indexed and (self._needs_index or not steps)
        if not (by_rows or _varies(node)):
            return self._cached(node, steps)
        if all(map(node.passes, node.columns)):
            return node.with_inputs([self(child, steps) for child in node.inputs])
        if (node.user_code and node.grouped) or not (node.grouped or node.seeks):
            self.left_out.append(node)
        return self._leave_out(node.with_inputs([self(child) for child in node.inputs]), steps)

    def _cached(self, node: Node, steps: Sequence[RowWise]) -> Node:
        self._parts += 1
        return Cached(_stacked(node, steps), self._options, self._parts - 1)

    def _ordered(self, node: Reorder, steps: Sequence[RowWise]) -> Node:
        mask = node.mask_column
        movable = len(steps)
        if mask is not None:
            blind = (isinstance(step, Map) and mask not in step.reads for step in steps)
            movable = next((number for number, is_blind in enumerate(blind) if not is_blind), movable)
        before = self._needs_index
        self._needs_index |= node.indexed and not node.order.sequential
        below = self(node.input, steps[:movable])
        self._needs_index = before
        return self._leave_out(node.with_inputs([below]), steps[movable:])

    def _filtered(self, node: Filter, steps: Sequence[RowWise]) -> Node:
        base, chain = split_row_wise(node)
        if base.folds and not any(isinstance(part, Reorder) and part.mask_column for part in walk(base)):
            # The orders can do without the dropped rows only if every filter ends up beneath a cache.
            trial = copy.copy(self)
            trial.left_out = []
            below = trial(base, [*chain, *steps])
            if not any(step.drops_rows for step in trial.left_out):
                vars(self).update(vars(trial), left_out=self.left_out + trial.left_out)
                return CachedFilter(below, node.predicate, ())
        if base.folds or _varies(node):
            return self._leave_out(self(node.input), [node, *steps])
        return self._cached(node, steps)

    def _leave_out(self, node: Node, steps: Sequence[RowWise]) -> Node:
        self.left_out += [step for step in steps if not isinstance(step, Select)]
        return _stacked(node, steps)


def random_steps(plan: Node) -> list[str]:
    """The names of the steps that draw at random."""
    maps = (node for node in walk(plan) if isinstance(node, Map))
    return [transform.label for node in maps for transform in node.transforms if transform.random]
