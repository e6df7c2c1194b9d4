"""Makes each task whole batches, so that the worker that computes the rows also collates them."""

from dataclasses import replace

from feedline.plan.batching import Group
from feedline.plan.node import Node, rewrite
from feedline.plan.rowwise import OneToOne


def _counts_rows(node: Node) -> bool:
    """Whether a task knows beforehand how many rows it will give."""
    while isinstance(node, OneToOne):
        node = node.input
    return not node.grouped and (node.folds or node.selects)


def fuse_collate(plan: Node, notes: list[str]) -> Node:
    def rule(node: Node) -> Node:
        if not isinstance(node, Group):
            return node
        if callable(node.size) or not _counts_rows(node.input):
            notes.append(f"{node.describe()} is cut by the driver: its rows are not known by position")
            return node
        notes.append(f"{node.describe()} is made in the task that reads and maps its rows")
        return replace(node, fused=True)

    return rewrite(plan, rule)
