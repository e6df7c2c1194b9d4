"""Tells each source which of its columns the plan uses, so that it can leave the others unread."""

from dataclasses import replace

from feedline.plan.leaves import SourceLeaf
from feedline.plan.node import Node
from feedline.plan.rowwise import Select
from feedline.plan.structure import Merge


def prune_columns(plan: Node, notes: list[str]) -> Node:
    return _pruned(plan, set(plan.columns), notes)


def _pruned(node: Node, used: set[str], notes: list[str]) -> Node:
    """A node with at least the columns `used`, and never with none."""
    if isinstance(node, SourceLeaf):
        return _narrowed(node, used, notes)
    if isinstance(node, Select):
        pairs = list(zip(node.reads, node.writes, strict=True))
        reads, writes = zip(*([pair for pair in pairs if pair[1] in used] or pairs[:1]), strict=True)
        return replace(node, input=_pruned(node.input, set(reads), notes), reads=reads, writes=writes)
    if isinstance(node, Merge):
        names = tuple(name for name in node.columns if name in node.needs(used)) or node.columns[:1]
        found: list[str] = []
        parts = [_pruned(part, set(names), found) for part in node.parts]
        if all(part.columns == node.columns for part in parts):
            notes += found
            return node.with_inputs(parts)
        # A Select right on a stream would be a new stage, with a place of its own in checkpoints.
        if all(part.columns == names or part.folds or part.row_wise for part in parts):
            notes += found
            return node.with_inputs([part if part.columns == names else Select(part, names, names) for part in parts])
    if len(node.inputs) == 1 and not isinstance(node, Merge):
        return node.with_inputs([_pruned(node.inputs[0], node.needs(used) or set(node.inputs[0].columns), notes)])
    return node.with_inputs([_pruned(child, set(child.columns), notes) for child in node.inputs])


def _narrowed(node: SourceLeaf, used: set[str], notes: list[str]) -> Node:
    names = [name for name in node.columns if name in used] or node.columns[:1]
    if len(names) == len(node.columns) or (source := node.source.narrowed(names)) is None:
        return node
    notes.append(f"{source.label} reads only {len(names)} of its {len(node.columns)} columns: {', '.join(names)}")
    return replace(node, source=source)
