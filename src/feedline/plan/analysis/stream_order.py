"""Keeps a cache from changing the order of files that it has indexed.

Random access orders three things otherwise than a stream does: a source's own shuffle, the last round of a mix, and
the row that pads a shard. The plan as written has the orders of random access, which release 0.1.0 gave.
"""

from collections.abc import Callable
from dataclasses import replace

from feedline.plan.caching import CachedFilter
from feedline.plan.leaves import Read, Scan
from feedline.plan.mixing import Mix
from feedline.plan.node import Node, beneath, rewrite, walk
from feedline.plan.orders import Permute, Shard
from feedline.plan.rowwise import Map
from feedline.plan.scanning import Scanned
from feedline.plan.structure import Reorder
from feedline.plan.virtual_shards import VirtualShards


def beneath_maps(plan: Node, shard: Shard, deal: Callable[[Node], Node]) -> Node:
    """On a stream, a rank would otherwise compute the rows of all the others too."""
    mask = shard.mask_column
    return beneath(plan, lambda node: isinstance(node, Map) and not (node.indexed or mask in node.input.columns), deal)


def in_stream_order(plan: Node) -> Node:
    """The plan itself if nothing in it depends on that."""
    changed: list[Node] = []

    def rule(node: Node) -> Node:
        if (result := _as_on_a_stream(node)) is not node:
            changed.append(node)
        return result

    result = rewrite(plan, rule, _runs_on_streams) if _stands_for_a_stream(plan) else plan
    return result if changed else plan


def _runs_on_streams(node: Node) -> bool:
    if isinstance(node, CachedFilter):  # It needs random access, which a mix that runs out does not have.
        return not any(isinstance(each, Mix) for each in walk(node))
    return not (node.seeks or isinstance(node, VirtualShards))


def _stream_of(node: Node) -> Node | None:
    return node.stream if isinstance(node, Read) else None


def _stands_for_a_stream(node: Node) -> bool:
    return any(map(_stream_of, walk(node, _runs_on_streams)))


def _as_on_a_stream(node: Node) -> Node:
    if isinstance(node, Mix) and node.stop != "never" and node.length() is not None:
        streams = rewrite(node, lambda each: _stream_of(each) or each, _runs_on_streams)
        return replace(node, runs_out=True) if streams.length() is None else node
    if not isinstance(node, Reorder):
        return node
    if node.order == Permute(implicit=True) and node.reshuffles:
        leaf = next(walk(node))
        if isinstance(leaf, Read) and leaf.stream is not None and leaf.source.builtin:
            return rewrite(leaf.stream, lambda each: _scanned(each, leaf, node.input))
    if isinstance(shard := node.order, Shard) and _stands_for_a_stream(node):
        if not node.indexed and isinstance(node.input, Map):
            return beneath_maps(node.input, shard, lambda rows: Reorder(rows, shard))
        if node.indexed and shard.remainder == "pad" and shard.count > 1:
            return replace(node, order=replace(shard, pads_from_the_end=True))
    return node


def _scanned(node: Node, leaf: Read, rows: Node) -> Node:
    """A node of the stream that `leaf` stands for, with `rows` in place of its scan."""
    if not isinstance(node, Scan):
        return node
    return Reorder(rows, Scanned(True, source=leaf.source, round_rows=node.round_rows)) if node.shuffle_parts else rows
