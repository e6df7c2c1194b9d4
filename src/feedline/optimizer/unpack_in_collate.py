"""Unpacks rows a batch at a time, just before they are collated.

What they unpack to then never leaves the processor's cache, and is gone before the garbage collector looks at it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from feedline.core.columns import Column
from feedline.plan.batching import BatchInfo, Collate, Collator, Group
from feedline.plan.node import Node, rewrite
from feedline.plan.pipes import Unpacking
from feedline.plan.rowwise import Map


class _UnpackFirst(Collator, builtin=True):
    def __init__(self, unpacking: Unpacking, collator: Collator) -> None:
        self._unpacking, self._collator = unpacking, collator
        self.user_code, self.function = collator.user_code, getattr(collator, "function", None)

    def collate(self, columns: tuple[str, ...], members: list[Column], info: BatchInfo) -> Sequence[Any]:
        # A collator says so if it makes of rows of strings one tuple for each field, as torch's default does.
        if getattr(self._collator, "transposes_text", False) and (
            fields := self._unpacking.transposed(list(members[0]))
        ):
            return [fields]
        return self._collator.collate(columns, [self._unpacking.compute_chunk(*members)], info)

    def __repr__(self) -> str:
        return f"{self._unpacking.label} + {self._collator!r}"


def unpack_in_collate(plan: Node, notes: list[str]) -> Node:
    def rule(node: Node) -> Node:
        if not (isinstance(node, Collate) and isinstance(node.input, Group) and not node.named):
            return node
        below = node.input.input
        if not isinstance(below, Map) or below.input.row_wise or len(below.transforms) > 1:
            return node
        if not isinstance(unpacking := below.transforms[0], Unpacking):
            return node
        notes.append(f"{unpacking.label} runs a batch at a time, as part of collating")
        return replace(
            node, input=node.input.with_inputs([below.input]), collator=_UnpackFirst(unpacking, node.collator)
        )

    return rewrite(plan, rule)
