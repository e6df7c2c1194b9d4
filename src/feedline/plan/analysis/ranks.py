"""What a sharded plan promises: whether its ranks keep in step, and whose checkpoints it can go on from."""

from collections.abc import Iterator
from dataclasses import dataclass

from feedline.core.errors import warn
from feedline.plan.caching import Cached
from feedline.plan.node import Node, walk
from feedline.plan.orders import Shard
from feedline.plan.structure import order_of
from feedline.plan.virtual_shards import VirtualShards


@dataclass(frozen=True)
class Ranks:
    """The place of a loader in its job.

    Attributes:
        fixed_by: the step whose position has a meaning only for this number of ranks, if there is one.
        alone: that position also differs from rank to rank.
    """

    count: int = 1
    index: int = 0
    fixed_by: str | None = None
    alone: bool = False


def shares(plan: Node) -> list[tuple[int, int]]:
    return list(dict.fromkeys(share for node in walk(plan) if (share := node.rank_share) is not None))


def _after_the_shard(node: Node) -> Iterator[Node]:
    """The steps that see only this rank's rows, the earliest first."""
    if any(shares(child) for child in node.inputs):
        for child in node.inputs:
            yield from _after_the_shard(child)
        yield node


def uneven_step(plan: Node) -> Node | None:
    """The step that can give the ranks different numbers of rows, so that a collective call would hang."""
    if plan.endless:
        return None
    found = (uneven_step(child) for child in plan.inputs if shares(child))
    if (earlier := next(filter(None, found), None)) is not None:
        return earlier
    sized = plan.counts_alike or isinstance(plan, Cached) or plan.length() is not None
    return plan if not sized and any(shares(child) for child in plan.inputs) else None


def ranks_of(plan: Node) -> Ranks:
    if not (found := shares(plan)):
        return Ranks()
    later = list(_after_the_shard(plan))
    by_parts = [node for node in walk(plan) if node.rank_share and not node.inputs]
    alone = by_parts + [node for node in later if not node.counts_alike]
    fixing = alone + [node for node in later if not node.passes_position_on]
    return Ranks(*found[0], fixing[0].describe() if fixing else None, bool(alone))


def warn_if_out_of_step(plan: Node, on_error: str) -> None:
    orders = [order for node in walk(plan) if isinstance(order := order_of(node), Shard)]
    if on_error == "replace" and any(order.mask_column for order in orders):
        warn('on_error="replace" puts another row in the place of a bad one, and mask_column will count that row too')
    virtual = next((node for node in walk(plan) if isinstance(node, VirtualShards)), None)
    allowed = any(order.remainder == "uneven" for order in orders) or (virtual is not None and virtual.uneven)
    if allowed or all(count == 1 for count, _ in shares(plan)):
        return
    hang = "so the ranks may take different numbers of steps, and training would hang at the end of the epoch."
    if virtual is not None and not (virtual.counts_alike or virtual.endless or plan.endless):
        warn(
            f"the virtual shards end at different times, {hang} Call repeat() before shard(), and count the steps. "
            'If the ranks never wait for each other, say so with shard(remainder="uneven")'
        )
    elif (step := uneven_step(plan)) is not None:
        warn(
            f"{step.describe()} comes after the shard, {hang} Call shard() after it, or repeat() without end and count "
            'the steps. If the ranks never wait for each other, say so with shard(remainder="uneven")'
        )
    elif on_error == "skip" and not plan.endless:
        warn(f'on_error="skip" drops a sample on one rank alone, {hang} Pass on_error="replace"')
