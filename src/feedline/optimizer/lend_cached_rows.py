"""Lets a kernel read images where the cache keeps them. Anyone else gets a copy, which they may change."""

from dataclasses import replace

from feedline.plan.caching import Cached, Survivors
from feedline.plan.mixing import Mix
from feedline.plan.node import Node, rewrite
from feedline.plan.rowwise import Fused, Map
from feedline.plan.structure import Concat, Reorder, Sampled


def _lending(node: Node, column: str, notes: list[str]) -> Node:
    if isinstance(node, Cached):
        notes.append(f"the kernel reads column {column!r} from the cache without a copy")
        return replace(node, lent=node.lent | {column})
    untouched = isinstance(node, Map) and column not in (*node.reads, *node.writes)
    if untouched or isinstance(node, Reorder | Sampled | Survivors | Concat | Mix):
        return node.with_inputs([_lending(child, column, notes) for child in node.inputs])
    return node


def lend_cached_rows(plan: Node, notes: list[str]) -> Node:
    def rule(node: Node) -> Node:
        if isinstance(node, Map) and node.ops and isinstance(node.ops[0], Fused):
            return node.with_inputs([_lending(node.input, node.reads[0], notes)])
        return node

    return rewrite(plan, rule)
