"""Takes the last cast, normalize, layout and mixing steps out of a plan, so that images reach the device as uint8.

On uint8, all but the mixing are a table of 256 values for each channel. It is made by running them on the host, and
the device only looks values up, so the bytes are the same on any device.
"""

from dataclasses import dataclass, replace

import numpy as np

from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.plan.batching import Collate, Group
from feedline.plan.node import Node
from feedline.plan.rowwise import Map, Op, Select
from feedline.runtime.device.transfer import DeviceStep, DrawMix
from feedline.transforms.casting import TypeCast
from feedline.vision.fusion.table import PixelTable, pixel_table
from feedline.vision.mixing import BatchMixer
from feedline.vision.tensors import HWC2CHW, Normalize, Rescale, ToTensor

_TAKE_BATCHES = (TypeCast, Rescale, Normalize, HWC2CHW, ToTensor)


@dataclass(frozen=True)
class _Cut:
    """A plan without the last `transforms` of a column, which then has the spec `image` for each sample."""

    plan: Node
    transforms: tuple[Transform, ...]
    image: Spec
    mixer: BatchMixer | None = None

    def table(self) -> PixelTable | None:
        """None unless the images are uint8, and the operators would make them larger."""
        shape = self.image.shape or ()
        channels = shape[2] if len(shape) == 3 and self.image.dtype == np.uint8 else None
        table = pixel_table(self.transforms, channels) if channels and channels <= 4 else None
        return table if table is not None and table.dtype.itemsize > 1 else None


def _movable(op: object, batched: bool) -> bool:
    if not isinstance(op, Op) or not op.transform.builtin or op.transform.random:
        return False
    return type(op.transform) in _TAKE_BATCHES if batched else op.transform.pointwise


def _cuts(node: Node, column: str) -> list[_Cut]:
    """Every way to leave out the last operators of a column, the shortest first."""
    if isinstance(node, Map) and node.reads == node.writes == (column,):
        cuts: list[_Cut] = []
        ops, taken = node.ops, tuple[Transform, ...]()
        while ops and _movable(last := ops[-1], node.grouped):
            assert isinstance(last, Op)
            ops, taken = ops[:-1], (last.transform, *taken)
            rest = replace(node, ops=ops) if ops else node.input
            spec = rest.specs()[column]
            cuts.append(_Cut(rest, taken, Spec(spec.shape and spec.shape[node.grouped :], spec.dtype)))
        deeper = [] if ops else _cuts(node.input, column)
        return cuts + [replace(cut, transforms=cut.transforms + taken) for cut in deeper if cut.mixer is None]
    if isinstance(node, Map) and node.reads == node.writes and node.reads[0] == column:
        return _cuts_through_a_mixer(node)
    if isinstance(node, Select):
        column = node.reads[node.writes.index(column)]
    elif not (
        isinstance(node, Group)
        or (node.passes(column) and len(node.inputs) == 1)
        or (isinstance(node, Collate) and node.collator.keeps_arrays and not node.input.inputs[0].grouped)
    ):
        return []
    if column not in node.inputs[0].columns:
        return []
    return [replace(cut, plan=node.with_inputs([cut.plan])) for cut in _cuts(node.inputs[0], column)]


def _cuts_through_a_mixer(node: Map) -> list[_Cut]:
    op = node.ops[0]
    if len(node.ops) > 1 or len(node.reads) != 2 or not node.grouped or not isinstance(op, Op):
        return []
    if not (isinstance(mixer := op.transform, BatchMixer) and mixer.builtin):
        return []
    cuts = []
    for cut in _cuts(node.input, node.reads[0]):
        if cut.mixer is None and (table := cut.table()) is not None and table.dtype.kind == "f":
            drawing = replace(node, input=cut.plan, ops=(replace(op, transform=DrawMix(mixer, table.planar)),))
            cuts.append(replace(cut, plan=drawing, mixer=mixer))
    return cuts


def _offload_column(plan: Node, column: str, notes: list[str]) -> tuple[Node, DeviceStep | None]:
    cuts = _cuts(plan, column)
    name = f" of column {column!r}" if column else ""
    for cut in reversed(cuts):
        if (table := cut.table()) is not None:
            labels = ", ".join(transform.label for transform in (*cut.transforms, cut.mixer) if transform is not None)
            notes.append(f"{labels}{name}: on the device, so that uint8 crosses the bus")
            return cut.plan, DeviceStep(table)
    if cuts and not isinstance(last := cuts[0].transforms[-1], TypeCast):
        notes.append(f"{last.label}{name} stays on the host: its input is not known to be a uint8 image")
    return plan, None


def offload_to_device(plan: Node, notes: list[str]) -> tuple[Node, dict[str, DeviceStep]]:
    """Takes a numbered plan, before the other rewrites. Also returns what is left to do for each column."""
    steps = {}
    for column in plan.columns:
        plan, step = _offload_column(plan, column, notes)
        if step is not None:
            steps[column] = step
    return plan, steps
