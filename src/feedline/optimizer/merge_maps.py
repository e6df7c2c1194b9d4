"""Joins maps of built-in operators on one column, so that kernel fusion sees them as one list."""

from dataclasses import replace

from feedline.plan.node import Node, rewrite
from feedline.plan.rowwise import Map


def _in_place(node: Node) -> bool:
    return isinstance(node, Map) and len(node.reads) == 1 and node.reads == node.writes and not node.user_code


def _join(node: Map, below: Node) -> Node | None:
    """`below` with the operators of `node` added to the nearest map of their column."""
    if not (isinstance(below, Map) and _in_place(below)):
        return None
    if below.reads == node.reads:
        return replace(below, ops=below.ops + node.ops)
    joined = _join(node, below.input)
    return None if joined is None else below.with_inputs([joined])


def merge_maps(plan: Node, notes: list[str]) -> Node:
    def rule(node: Node) -> Node:
        joined = _join(node, node.input) if isinstance(node, Map) and _in_place(node) else None
        if joined is None:
            return node
        assert isinstance(node, Map)
        notes.append(f"merged the maps of column {node.reads[0]!r}")
        return joined

    return rewrite(plan, rule)
