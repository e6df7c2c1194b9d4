"""Lets a kernel read images where the cache keeps them. Anyone else gets a copy, which they may change."""

from dataclasses import replace

from feedline.plan.caching import Cached
from feedline.plan.node import Node, rewrite
from feedline.plan.rowwise import Map


def _lending(node: Node, column: str, notes: list[str]) -> Node:
    if isinstance(node, Cached):
        notes.append(f"the kernel reads column {column!r} from the cache without a copy")
        return replace(node, lent=node.lent | {column})
    if node.passes(column):
        return node.with_inputs([_lending(child, column, notes) for child in node.inputs])
    return node


def lend_cached_rows(plan: Node, notes: list[str]) -> Node:
    def rule(node: Node) -> Node:
        if isinstance(node, Map) and node.first_kernel:
            return node.with_inputs([_lending(node.input, node.reads[0], notes)])
        return node

    return rewrite(plan, rule)
