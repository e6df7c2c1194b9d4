"""Lets a decoding kernel open its files itself, so that no Python runs for each of them."""

from dataclasses import replace

from feedline.plan.leaves import Read
from feedline.plan.node import Node, rewrite
from feedline.plan.rowwise import Map


def _deferred(node: Node, column: str) -> Node | None:
    if isinstance(node, Read):
        return replace(node, deferred=True) if node.source.file_column == column else None
    # User code on the way would run the read in its own process, and a join would mix paths with contents.
    if node.passes(column) and len(node.inputs) == 1 and not node.asks and not node.drops_rows:
        below = _deferred(node.inputs[0], column)
        return None if below is None else node.with_inputs([below])
    return None


def defer_file_reads(plan: Node, notes: list[str]) -> Node:
    def rule(node: Node) -> Node:
        if not (isinstance(node, Map) and node.first_kernel and node.first_kernel.opens_files):
            return node
        if (below := _deferred(node.input, node.reads[0])) is None:
            return node
        notes.append(f"the kernel reads the files of column {node.reads[0]!r} itself")
        return node.with_inputs([below])

    return rewrite(plan, rule)
