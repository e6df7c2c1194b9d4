"""What a checkpoint must agree with: one line for each node, so that a refusal can show what differs."""

import difflib
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from feedline.core.describe import digest
from feedline.plan.analysis.ranks import shares
from feedline.plan.batching import Group
from feedline.plan.caching import Cached
from feedline.plan.leaves import Read, Scan
from feedline.plan.mixing import Mix
from feedline.plan.node import Node, walk
from feedline.plan.rowwise import Select
from feedline.plan.structure import Sampled, order_of

_MOST_LINES = 24
_LONGEST_LINE = 240
_NAME_ENDS = " := "


def adjustable_batch(plan: Node) -> Group | None:
    """The last batching step, unless a later step holds a position that depends on its size."""
    while plan.passes_position_on and not isinstance(plan, Group):
        plan = plan.inputs[0]
    return plan if isinstance(plan, Group) and not callable(plan.size) else None


def cursor_shape(node: Node) -> str:
    """Plans of the same shape can read each other's positions, whatever their data and operators."""
    if node.folds:
        return "index"
    if node.row_wise:
        return cursor_shape(node.inputs[0])
    if isinstance(node, Sampled):
        return "sampler"
    if node.names_inputs:
        return node.tag.lower()
    inner = ",".join(map(cursor_shape, node.inputs))
    return (order_of(node) or node).tag.lower() + (f"({inner})" if inner else "")


def _lines(plan: Node, nodes: Iterable[Node]) -> Iterator[tuple[Node, str]]:
    """They leave out the ranks, which a checkpoint holds apart, since some plans can change them."""
    batch, one_share = adjustable_batch(plan), len(shares(plan)) == 1
    for node in nodes:
        if isinstance(node, Select) and node.of_source:
            continue
        if node is batch:
            yield node, "Batch"
        elif not (one_share and node.rank_share and node.inputs):
            shown = replace(node, share=None) if one_share and isinstance(node, Scan) else node
            text = shown.meaning() + (f" as {', '.join(node.columns)}" if node.named and not node.inputs else "")
            yield node, text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}... {digest(text)}"


def fingerprint(plan: Node) -> list[str]:
    """A named input of a mix has one line for all its steps."""
    nodes = list(walk(plan, lambda node: not node.names_inputs))
    lines = [line for _, line in _lines(plan, nodes)]
    if len(lines) > _MOST_LINES:
        half = _MOST_LINES // 2
        lines[half:-half] = [f"{len(lines) - 2 * half} more steps {digest(*lines[half:-half])}"]
    for mix in (node for node in nodes if isinstance(node, Mix) and node.names_inputs):
        for name, part in zip(mix.names, mix.parts, strict=True):
            steps = fingerprint(part)
            lines.append(f"input {name!r} of {mix.id}{_NAME_ENDS}{steps[0]}, in all {digest(*steps)}")
    return lines


def all_steps(plan: Node) -> str:
    """A digest of every line, whichever side of the orders and joins the row-wise steps are on."""
    nodes, waiting = [], [(plan, list[Node]())]
    while waiting:
        node, after = waiting.pop()
        after = [node, *after] if node.row_wise else after
        nodes += [] if node.row_wise else [node] if node.inputs else [node, *after]
        waiting += [(child, after) for child in node.inputs]
    return digest(*(line for _, line in _lines(plan, nodes)))


def agree(saved: list[str], current: list[str]) -> bool:
    """Whether they are equal, but for named inputs that only one of them has."""
    names = [{line.partition(_NAME_ENDS)[0] for line in lines if _NAME_ENDS in line} for lines in (saved, current)]
    alone = names[0] ^ names[1]
    first, second = (
        [line for line in lines if line.partition(_NAME_ENDS)[0] not in alone] for lines in (saved, current)
    )
    return len(first) == len(second) and all(map(_same_line, first, second))


def _same_line(one: str, other: str) -> bool:
    """Older releases of NumPy give their ufuncs no qualified name, so that a line has "ufunc" in its place."""
    if one == other:
        return True
    words = [re.split(r"(\w+)", line) for line in (one, other)]
    return len(words[0]) == len(words[1]) and all(
        a == b or ("ufunc" in (a, b) and isinstance(vars(np).get(b if a == "ufunc" else a), np.ufunc))
        for a, b in zip(*words, strict=True)
    )


def outer_mixes(plan: Node) -> list[Mix]:
    return [node for node in walk(plan, lambda node: not isinstance(node, Mix)) if isinstance(node, Mix)]


def row_order(plan: Node, *, with_mixes: bool) -> str:
    """A digest of what decides which record is at which position. What is done to the rows is no part of it."""
    parts = []
    every = walk(plan, lambda node: with_mixes or not isinstance(node, Mix))
    nodes = [node for node in every if not (node.row_wise or isinstance(node, Cached))]
    # In stored order, rows that are added at the end move no others. A mix's inputs go round, so there they do.
    stored_order = not with_mixes and all(isinstance(node, Read | Group) for node in nodes)
    for node, line in _lines(plan, nodes):
        if isinstance(node, Mix):
            line = repr((node.stop, node.by, node.frozen, node.setting if with_mixes else None))
        elif isinstance(node, Read):
            line = "" if node.may_change_length or stored_order else str(node.length())
        parts += [line, getattr(node, "id", "") if node.reshuffles else ""]
    return digest(*parts)


def differences(saved: list[str], current: list[str]) -> str:
    names = {"- ": "  saved: ", "+ ": "  now:   "}
    return "\n".join(names[line[:2]] + line[2:] for line in difflib.ndiff(saved, current) if line[:2] in names)
