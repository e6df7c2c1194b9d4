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
            if taken[0].transform.holds_kernels:
                notes.append(f"{taken[0].transform.label} fuses the operators inside it")
            yield from taken
        elif (reason := kernel.unavailable()) is not None:
            notes.append(f"operators are not fused: {reason}")
            yield from taken
        else:
            fused = Fused(taken, kernel)
            notes.append(f"fused into {fused}{kernel.saves and f', which {kernel.saves}'}")
            following = first_kernel([op.transform for op in ops])
            for stop in (op.transform for op in ops[:1]):
                if stop.holds_kernels or (following is not None and type(following) is not type(kernel)):
                    continue
                reason = "is user code" if stop.user_code else kernel.stops_before(stop)
                notes.append(f"{stop.label} is not fused: it {reason}")
            yield fused


def fuse_kernels(plan: Node, notes: list[str]) -> Node:
    def rule(node: Node) -> Node:
        if not isinstance(node, Map):
            return node
        ops = node.plain_ops
        if len(node.reads) == 1:
            return replace(node, ops=tuple(_fuse(ops, notes)))
        # A decoder's further columns only say which part it takes, so one value goes on.
        if len(node.writes) == 1 and ops and ops[0].transform.takes_paths:
            return replace(node, ops=(ops[0], *_fuse(ops[1:], notes)))
        return node

    return rewrite(plan, rule)
