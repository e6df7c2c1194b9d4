"""Virtual shards: the data is divided among V shards, whatever the number of ranks, and each rank runs some of them.

Beneath `VirtualShards` is the plan of any one shard. The runtime opens it once for each, and says which one it is.
"""

from dataclasses import dataclass
from functools import cached_property

from feedline.core.spec import Spec
from feedline.plan.batching import Group
from feedline.plan.caching import Cached
from feedline.plan.leaves import Scan
from feedline.plan.node import INFINITE, Node, Unary, rewrite, walk
from feedline.plan.orders import Shard
from feedline.plan.structure import Reorder


@dataclass(frozen=True, eq=False)
class VirtualShards(Unary):
    """A row from each of this rank's shards in turn. Shard v belongs to rank v mod `ranks`.

    With `uneven`, the user has said that the ranks need not take the same number of steps.
    """

    tag = "VirtualShards"
    holds_rows = False

    count: int
    ranks: int
    rank: int
    uneven: bool = False

    @property
    def own(self) -> range:
        return range(self.rank, self.count, self.ranks)

    @property
    def rank_share(self) -> tuple[int, int]:
        return self.ranks, self.rank

    @property
    def counts_alike(self) -> bool:
        return self.length() is not None

    def length(self) -> int | None:
        each = self.input.length()
        return None if each is None else min(each * len(self.own), INFINITE)

    def specs(self) -> dict[str, Spec]:
        return self.input.specs()

    def passes(self, column: str) -> bool:
        return True

    def needs(self, used: set[str]) -> set[str]:
        return used

    def describe(self) -> str:
        return f"VirtualShards({len(self.own)} of {self.count}, for rank {self.rank} of {self.ranks})"


@dataclass(frozen=True, eq=False)
class Share(Unary):
    """Every V-th row of the input, for one virtual shard. The index in `order` is not used."""

    order: Shard

    @cached_property
    def dealing(self) -> Reorder:
        return Reorder(self.input, self.order)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.dealing.columns

    def specs(self) -> dict[str, Spec]:
        return self.dealing.specs()

    def length(self) -> int | None:
        size = self.input.length()
        unequal = self.order.remainder == "uneven" and size is not None and size < INFINITE and size % self.order.count
        return None if unequal else self.dealing.length()

    @property
    def counts_alike(self) -> bool:
        return True

    def passes(self, column: str) -> bool:
        return self.dealing.passes(column)

    def needs(self, used: set[str]) -> set[str]:
        return used

    def describe(self) -> str:
        return f"Share(1 of {self.order.count}, {self.order.remainder})"


@dataclass(frozen=True, eq=False)
class ShareOfIndex(Share):
    tag = "ShareOfIndex"
    selects = True


@dataclass(frozen=True, eq=False)
class ShareOfStream(Share):
    """Each shard reads the whole stream."""

    tag = "ShareOfStream"

    @property
    def may_fail(self) -> bool:
        return self.input.may_fail


def with_steps_inside(plan: Node) -> Node:
    """The plan with each step that follows virtual shards moved beneath them, up to a batch of a fixed size."""
    return rewrite(plan, _lifted) if any(isinstance(node, VirtualShards) for node in walk(plan)) else plan


def _differs_by_shard(node: Node) -> bool:
    parts = walk(node, lambda each: not isinstance(each, VirtualShards))
    return any(isinstance(each, Share) or (isinstance(each, Scan) and each.virtual_shards) for each in parts)


def _lifted(node: Node) -> Node:
    tops = [child for child in node.inputs if isinstance(child, VirtualShards)]
    if isinstance(node, Cached) and (tops or _differs_by_shard(node)):
        raise ValueError("virtual shards cannot have a cache each; call cache() before shard()")
    if not tops or isinstance(node, Group):
        return node
    first, inputs = tops[0], [child.input if isinstance(child, VirtualShards) else child for child in node.inputs]
    others = [part for child in inputs for part in walk(child) if part.rank_share]
    if others or any((top.count, top.rank_share) != (first.count, first.rank_share) for top in tops):
        raise ValueError(f"the inputs of {node.describe()} are sharded in different ways; call shard() once, after it")
    return first.with_inputs([node.with_inputs(inputs)])
