"""Turns each run of operators that a kernel can take into one call of it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from feedline.core.kernel import first_kernel
from feedline.plan.node import Node, rewrite
from feedline.plan.rowwise import Fused, Map, Op


def _fuse(ops: Sequence[Op], notes: list[str]) -> Iterator[Op | Fused]:
    while ops:
        kernel = first_kernel([op.transform for op in ops])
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
