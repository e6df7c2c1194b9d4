"""Where in a plan its rows are divided among ranks or virtual shards: as near to the sources as its steps allow."""

from dataclasses import replace

from feedline.core.errors import warn
from feedline.core.source import ParallelStream
from feedline.formats.divided import divided, weights_of
from feedline.plan.analysis.ranks import shares
from feedline.plan.analysis.stream_order import beneath_maps
from feedline.plan.leaves import Scan
from feedline.plan.mixing import Mix
from feedline.plan.node import Node, check_distinct, walk
from feedline.plan.orders import Shard, Window
from feedline.plan.sequences import dealt_by_size
from feedline.plan.structure import Concat, Reorder
from feedline.plan.virtual_shards import ShareOfIndex, ShareOfStream, VirtualShards

MOST_VIRTUAL_SHARDS = 2**16
_MOST_IMBALANCE = 1.25
_LEAST_WINDOW = 64
"""Changing it changes users' orders and checkpoints."""


def _check(plan: Node, shard: Shard) -> None:
    if shares(plan):
        raise ValueError("this dataset is sharded already, and sharding it again would lose rows")
    check_distinct(Reorder(plan, shard).columns, "mask_column")


def sharded(plan: Node, shard: Shard) -> Node:
    _check(plan, shard)
    # Ranks that read different files get different numbers of rows, which does no harm where no epoch ends.
    if shard.count > 1 and shard.mask_column is None and plan.endless:
        by_parts = _by_parts(plan, replace(shard, remainder="pad"), borrows=True)
        if scans := [node for node in walk(by_parts or plan) if isinstance(node, Scan) and node.share]:
            for scan in scans:
                _warn_if_unequal(scan, shard.count)
            return by_parts or plan
    return beneath_maps(plan, shard, lambda node: dealt_by_size(node, shard) or Reorder(node, shard))


def _by_parts(node: Node, shard: Shard, borrows: bool) -> Node | None:
    """The plan with each source divided by itself, or None if a step depends on seeing all rows."""
    if isinstance(node, Scan) and len(node.source.parts()) >= shard.count:
        return replace(node, share=(shard.count, shard.index), borrows=borrows)
    if node.indexed or not node.inputs:
        return Reorder(node, shard)
    if not node.divisible:
        return None if node.endless else Reorder(node, shard)
    found = (_by_parts(child, shard, borrows and not isinstance(node, Concat)) for child in node.inputs)
    inputs = list(filter(None, found))
    return _one_of(node.with_inputs(inputs), shard.count) if len(inputs) == len(node.inputs) else None


def _one_of(node: Node, count: int) -> Node:
    return replace(node, copies=count) if isinstance(node, Mix) else node


def _warn_if_unequal(scan: Scan, count: int) -> None:
    weights = weights_of(scan.source)
    loads = [sum(weights[rank::count]) for rank in range(count)]
    if isinstance(scan.source, ParallelStream) and max(loads) > _MOST_IMBALANCE * min(loads):
        warn(
            f"the {len(weights):,} parts of {scan.source.label} do not divide evenly among {count} ranks: the smallest "
            f"share is {min(loads) / max(loads):.0%} of the largest, so its rows are drawn more often. "
            "shard(virtual_shards=...) divides them by size"
        )


def virtually_sharded(plan: Node, shard: Shard, count: int) -> Node:
    _check(plan, shard)
    order = replace(shard, count=count, index=0)
    one = _dealt(plan, order) if shard.mask_column else _by_size(plan, order, borrows=True)
    return VirtualShards(one, count, shard.count, shard.index, shard.remainder == "uneven")


def _dealt(plan: Node, order: Shard) -> Node:
    return beneath_maps(plan, order, lambda node: (ShareOfIndex if node.indexed else ShareOfStream)(node, order))


def _reaches_a_source(node: Node) -> bool:
    """Whether there is a stream of parts or a mix beneath it, with only steps in between that can run on a share."""
    return any(isinstance(each, Scan | Mix) for each in walk(node, lambda each: each.divisible))


def _by_size(node: Node, order: Shard, borrows: bool) -> Node:
    """Each shard gets a mix of its own, so that a resume can change it wherever that shard is."""
    count = order.count
    if isinstance(node, Scan):
        rows = node.round_rows and max(_LEAST_WINDOW // 4, node.round_rows // count)
        return replace(node, source=divided(node.source, count), round_rows=rows, virtual_shards=count, borrows=borrows)
    if not _reaches_a_source(node):
        return _dealt(node, order)
    if isinstance(node, Reorder) and isinstance(node.order, Window) and node.order.implicit:
        # The shards' buffers together are as large as the one that they stand for.
        node = replace(node, order=replace(node.order, size=max(_LEAST_WINDOW, node.order.size // count)))
    inputs = []
    for child in node.inputs:
        # Within a join, padding would repeat rows in every lap. It is only for an input that some shards would lack.
        joined = replace(order, remainder="uneven" if (child.length() or count) >= count else "pad")
        inputs.append(
            _by_size(child, joined if len(node.inputs) > 1 else order, borrows and not isinstance(node, Concat))
        )
    return _one_of(node.with_inputs(inputs), count)
