"""What a checkpoint must agree with: one line for each node, so that a refusal can show what differs."""

import difflib

from feedline.core.describe import digest
from feedline.plan.batching import Group
from feedline.plan.node import Node, walk
from feedline.plan.orders import Shard
from feedline.plan.rowwise import Filter, RowWise
from feedline.plan.structure import order_of

_MOST_LINES = 24
_LONGEST_LINE = 240


def _adjustable(plan: Node) -> list[Node]:
    """The last batching step and shard, where no later step holds a position that is counted in their units."""
    found: list[Node] = []
    node, filtered = plan, False
    while isinstance(node, RowWise) or (isinstance(node, Group) and not callable(node.size) and not found):
        if isinstance(node, Group):
            found.append(node)
        filtered |= isinstance(node, Filter)
        node = node.input
    # After a filter the ranks are at different places, and no one state describes them all.
    if isinstance(order_of(node), Shard) and not filtered:
        found.append(node)
    return found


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
