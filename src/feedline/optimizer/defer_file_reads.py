"""Lets a decoding kernel open its files itself, so that no Python runs for each of them."""

from dataclasses import replace

from feedline.plan.leaves import Read
from feedline.plan.node import Node, rewrite
from feedline.plan.rowwise import Fused, Map
from feedline.plan.structure import Reorder, Sampled


def _deferred(node: Node, column: str) -> Node | None:
    if isinstance(node, Read):
        return replace(node, deferred=True) if node.source.file_column == column else None
    untouched = isinstance(node, Map) and column not in (*node.reads, *node.writes) and not node.user_code
    if untouched or isinstance(node, Reorder) or (isinstance(node, Sampled) and not node.batched):
        below = _deferred(node.inputs[0], column)
        return None if below is None else node.with_inputs([below])
    return None


def defer_file_reads(plan: Node, notes: list[str]) -> Node:
    def rule(node: Node) -> Node:
        if not (isinstance(node, Map) and node.ops and isinstance(node.ops[0], Fused) and node.ops[0].decode):
            return node
        if (below := _deferred(node.input, node.reads[0])) is None:
            return node
        notes.append(f"the kernel reads the files of column {node.reads[0]!r} itself")
        return node.with_inputs([below])

    return rewrite(plan, rule)
