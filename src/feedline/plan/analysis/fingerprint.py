"""What a checkpoint must agree with: one line for each node, so that a refusal can show what differs."""

import difflib
from dataclasses import replace

from feedline.core.describe import digest
from feedline.plan.analysis.ranks import shares
from feedline.plan.batching import Group
from feedline.plan.leaves import Scan
from feedline.plan.node import Node, walk

_MOST_LINES = 24
_LONGEST_LINE = 240


def adjustable_batch(plan: Node) -> Group | None:
    """The last batching step, unless a later step holds a position that depends on its size."""
    while plan.passes_position_on and not isinstance(plan, Group):
        plan = plan.inputs[0]
    return plan if isinstance(plan, Group) and not callable(plan.size) else None


def fingerprint(plan: Node) -> list[str]:
    """It leaves out the ranks, which a checkpoint holds apart, since some plans can change them."""
    batch, one_share = adjustable_batch(plan), len(shares(plan)) == 1

    def line(node: Node) -> str:
        if node is batch:
            return "Batch"
        if one_share and isinstance(node, Scan):
            node = replace(node, share=None)
        text = node.meaning() + (f" as {', '.join(node.columns)}" if node.named and not node.inputs else "")
        return text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}... {digest(text)}"

    lines = [line(node) for node in walk(plan) if not (one_share and node.rank_share and node.inputs)]
    if len(lines) > _MOST_LINES:
        half = _MOST_LINES // 2
        lines[half:-half] = [f"{len(lines) - 2 * half} more steps {digest(*lines[half:-half])}"]
    return lines


def differences(saved: list[str], current: list[str]) -> str:
    names = {"- ": "  saved: ", "+ ": "  now:   "}
    return "\n".join(names[line[:2]] + line[2:] for line in difflib.ndiff(saved, current) if line[:2] in names)
