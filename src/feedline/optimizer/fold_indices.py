"""Moves maps after the orders that follow them, so the orders fold into one function and the maps into one stage."""

from feedline.plan.node import Node, rewrite
from feedline.plan.rowwise import Map, Select
from feedline.plan.structure import Reorder


def fold_indices(plan: Node, notes: list[str]) -> Node:
    def rule(node: Node) -> Node:
        if not (isinstance(node, Reorder) and node.folds):
            return node
        below = node.input
        if not (isinstance(below, Map) or (isinstance(below, Select) and not node.mask_column)):
            return node
        if node.mask_column in below.input.columns:
            return node
        notes.append(f"{node.describe()} acts on indices, before any row is read")
        return below.with_inputs([rule(node.with_inputs([below.input]))])

    return rewrite(plan, rule)
