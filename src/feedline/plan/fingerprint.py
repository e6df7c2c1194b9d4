"""What a checkpoint must agree with: one line for each node, so that a refusal can show what differs."""

import difflib

from feedline.core.describe import digest
from feedline.plan.batching import Group
from feedline.plan.node import Node, walk
from feedline.plan.orders import Shard
from feedline.plan.rowwise import OneToOne, RowWise
from feedline.plan.structure import Reorder

_MOST_LINES = 24
_LONGEST_LINE = 240


def elastic_shard(node: Node) -> Reorder | None:
    """The shard that `node` is only row-by-row work away from. Its position means the same on any rank count."""
    while isinstance(node, RowWise):
        node = node.input
    return node if isinstance(node, Reorder) and isinstance(node.order, Shard) else None


def _adjustable(plan: Node) -> list[Node]:
    """The last batching step and shard, where no later step holds a position that is counted in their units."""
    found: list[Node] = []
    node = plan
    while isinstance(node, RowWise):
        node = node.input
    if isinstance(node, Group) and not callable(node.size):
        found.append(node)
        node = node.input
    # After a filter, the ranks are at different places, and no one state describes them all.
    while isinstance(node, OneToOne):
        node = node.input
    if elastic_shard(node) is node and (node is plan or not _filters_above(plan, node)):
        found.append(node)
    return found


def _filters_above(plan: Node, node: Node) -> bool:
    while plan is not node:
        if isinstance(plan, RowWise) and not isinstance(plan, OneToOne):
            return True
        plan = plan.inputs[0]
    return False


def fingerprint(plan: Node) -> list[str]:
    adjustable = _adjustable(plan)

    def line(node: Node) -> str:
        if node in adjustable:
            return "Batch" if isinstance(node, Group) else "Shard"
        text = node.meaning() + (f" as {', '.join(node.columns)}" if node.named and not node.inputs else "")
        return text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}... {digest(text)}"

    lines = [line(node) for node in walk(plan)]
    if len(lines) > _MOST_LINES:
        half = _MOST_LINES // 2
        lines[half:-half] = [f"{len(lines) - 2 * half} more steps {digest(*lines[half:-half])}"]
    return lines


def differences(saved: list[str], current: list[str]) -> str:
    names = {"- ": "  saved: ", "+ ": "  now:   "}
    return "\n".join(names[line[:2]] + line[2:] for line in difflib.ndiff(saved, current) if line[:2] in names)
