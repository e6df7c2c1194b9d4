"""Turns each run of operators that a kernel can take into one call of it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from feedline.core.kernel import Kernel
from feedline.plan.node import Node, rewrite
from feedline.plan.rowwise import Fused, Map, Op


def _match(ops: Sequence[Op]) -> Kernel | None:
    """The first operator need not name the kernel itself: a cast may begin an image's table."""
    transforms = list(itertools.takewhile(lambda transform: not transform.user_code, (op.transform for op in ops)))
    kinds = dict.fromkeys(transform.fused_by for transform in transforms if transform.fused_by)
    return next((kernel for kind in kinds if (kernel := kind.match(transforms)) is not None), None)


def _fuse(ops: Sequence[Op], notes: list[str]) -> Iterator[Op | Fused]:
    while ops:
        kernel = _match(ops)
        count = 1 if kernel is None else len(kernel.transforms)
        taken, ops = tuple(ops[:count]), ops[count:]
        if kernel is None:
            yield from taken
        elif (reason := kernel.unavailable()) is not None:
            notes.append(f"operators are not fused: {reason}")
            yield from taken
        else:
            fused = Fused(taken, kernel)
            notes.append(f"fused into {fused}{kernel.saves and f', which {kernel.saves}'}")
            for stop in (op.transform for op in ops[:1]):
                reason = "is user code" if stop.user_code else kernel.stops_before(stop)
                notes.append(f"{stop.label} is not fused: it {reason}")
            yield fused


def fuse_kernels(plan: Node, notes: list[str]) -> Node:
    def rule(node: Node) -> Node:
        if not isinstance(node, Map) or len(node.reads) != 1:
            return node
        return replace(node, ops=tuple(_fuse(node.plain_ops, notes)))

    return rewrite(plan, rule)
