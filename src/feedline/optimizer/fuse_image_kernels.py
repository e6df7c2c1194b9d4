"""Turns each run of decoding, geometry and pointwise operators into one native kernel."""

from dataclasses import replace

from feedline.core import native
from feedline.plan.node import Node, rewrite
from feedline.plan.rowwise import Fused, Map, Op
from feedline.vision.decode import Decode
from feedline.vision.kernel import KernelOperator

_DECODE, _GEOMETRY, _TABLE = range(3)


def _phase(op: Op | Fused) -> int | None:
    # A subclass may compute something else than the kernel would.
    if isinstance(op, Fused) or not op.transform.builtin:
        return None
    transform = op.transform
    if isinstance(transform, Decode):
        return _DECODE if transform.fusable else None
    if isinstance(transform, KernelOperator) and transform.kernel_parameters() is not None:
        return _GEOMETRY
    return _TABLE if transform.pointwise and not transform.random else None


def _worth_a_kernel(decode: Op | None, geometry: list[Op], table: list[Op]) -> bool:
    """A cast alone is more often a label's than an image's."""
    return bool(decode or geometry) or any(type(op.transform).__module__.startswith("feedline.vision") for op in table)


def _fuse(ops: tuple[Op | Fused, ...], notes: list[str]) -> tuple[Op | Fused, ...]:
    result: list[Op | Fused] = []
    at = 0
    while at < len(ops):
        start = at
        phases: list[list[Op]] = [[], [], []]
        for phase, members in enumerate(phases):
            while at < len(ops) and _phase(op := ops[at]) == phase and not (phase == _DECODE and members):
                assert isinstance(op, Op)
                members.append(op)
                at += 1
        decode = phases[_DECODE][0] if phases[_DECODE] else None
        if not _worth_a_kernel(decode, phases[_GEOMETRY], phases[_TABLE]):
            at = max(at, start + 1)
            result += ops[start:at]
            continue
        fused = Fused(decode, tuple(phases[_GEOMETRY]), tuple(phases[_TABLE]))
        result.append(fused)
        region = ", which decodes only the region that it needs" if decode and fused.geometry else ""
        notes.append(f"fused into {fused}{region}")
        if at < len(ops) and isinstance(stop := ops[at], Op):
            reason = "must come before the kernel's pointwise operators" if _phase(stop) else "has no native form"
            notes.append(
                f"{stop.transform.label} is not fused: it {'is user code' if stop.transform.user_code else reason}"
            )
    return tuple(result)


def fuse_image_kernels(plan: Node, notes: list[str]) -> Node:
    def rule(node: Node) -> Node:
        if not isinstance(node, Map) or len(node.reads) != 1:
            return node
        if native.ACTIVE:
            return replace(node, ops=_fuse(node.ops, notes))
        if any(_phase(op) in (_DECODE, _GEOMETRY) for op in node.ops):
            native.warn_if_missing()
            notes.append(f"image operators are not fused: the native kernels are not active ({native.REASON})")
        return node

    return rewrite(plan, rule)
