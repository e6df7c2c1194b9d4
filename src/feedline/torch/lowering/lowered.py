"""Builds the plan of a torchvision dataset."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from feedline.core.describe import digest, qualified_name
from feedline.core.permutation import Positions
from feedline.core.rng import Keys
from feedline.core.transform import Transform
from feedline.plan.batching import Collate
from feedline.plan.leaves import Read
from feedline.plan.node import ELEMENT, Node, walk
from feedline.plan.orders import Located, Order
from feedline.plan.rowwise import Map, Op
from feedline.plan.structure import Concat, Reorder
from feedline.torch.collation import CollateSamples
from feedline.torch.lowering.datasets import Part, find_parts, stock_source
from feedline.torch.lowering.handover import Finish, Form, WrapArrays
from feedline.torch.lowering.operators import Decode
from feedline.torch.lowering.snapshot import snapshot
from feedline.torch.lowering.stock import NotLowered, names
from feedline.torch.lowering.translation import translate


@dataclass(frozen=True, eq=False, repr=False)
class Pick(Order):
    """Position i is row `rows[i]` of the input."""

    tag = "Pick"

    rows: Positions

    def locate(self, positions: Positions, laps: Keys, size: int, keys: Keys) -> Located:
        return self.rows[positions], laps

    def __str__(self) -> str:
        return f"Subset({digest(self.rows.tobytes())})"


@dataclass(frozen=True)
class _Branch:
    read: Read
    operators: list[Transform]
    finish: Finish

    def mapped(self, node: Node) -> Node:
        return Map(node, tuple(map(Op, self.operators)), ("image",), ("image",)) if self.operators else node


def _finished(node: Node, finish: Finish) -> Node:
    return Map(node, (Op(finish),), node.columns, ELEMENT)


@dataclass(frozen=True)
class Lowered:
    """A dataset as a plan.

    Attributes:
        plan: indexed, in the dataset's own order, or None if nothing was lowered. Its rows are for `collate`.
        notes: what was lowered, and what stopped it.
    """

    plan: Node | None
    notes: list[str]
    _dataset: Any = field(repr=False)
    _snapshot: list[Any] = field(repr=False)
    _finish: Finish | None = None

    @property
    def whole(self) -> bool:
        """Whether no user code is left."""
        return self.plan is not None and not any(node.user_code for node in walk(self.plan))

    def elements(self) -> Node:
        """To be used in place of `plan`: its rows are what `dataset[i]` gives."""
        assert self.plan is not None
        return self.plan if self._finish is None else _finished(self.plan, self._finish)

    def collate(self, grouped: Node) -> Node:
        """Default collation of groups of `plan`'s rows. Each row of the result is a batch."""
        return Collate(grouped, WrapArrays() if grouped.named else CollateSamples(None, not self.whole))

    def changed(self) -> bool:
        """Whether the dataset or its transforms were edited since, so that it must be lowered again."""
        return snapshot(self._dataset) != self._snapshot


def lower(dataset: Any) -> Lowered:
    notes: list[str] = []
    try:
        parts = find_parts(dataset)
        if not parts:
            raise NotLowered("the dataset is empty")
        branches = [_branch(part, notes) for part in parts]
    except NotLowered as reason:
        return Lowered(None, [f"nothing was lowered: {reason}"], dataset, snapshot(dataset))
    first = branches[0]
    stays_arrays = first.finish.form.image_type is not Image.Image and all(
        branch.finish.form == first.finish.form and not branch.finish.user_code for branch in branches
    )
    if not stays_arrays:
        plan = _joined([_finished(branch.mapped(branch.read), branch.finish) for branch in branches], parts)
    elif len({repr(branch.operators) for branch in branches}) == 1:
        # One kernel for all parts writes straight into the batch.
        plan = first.mapped(_joined([branch.read for branch in branches], parts))
    else:
        plan = _joined([branch.mapped(branch.read) for branch in branches], parts)
    return Lowered(plan, list(dict.fromkeys(notes)), dataset, snapshot(dataset), first.finish if stays_arrays else None)


def _branch(part: Part, notes: list[str]) -> _Branch:
    dataset, records = part.dataset, stock_source(part)
    name, translation = records.source.label, translate(dataset.transform, records.channels)
    if not translation.lowered:
        # Its first transform gets the image as Pillow opened it, with its EXIF tags and its profile.
        raise NotLowered(f"{name} {translation.notes[0] if translation.notes else 'has no transform'}")
    notes += [f"lowered {name} with {names(translation.lowered)}", *translation.notes]
    if dataset.target_transform is not None:
        notes.append(f"run as written: the target_transform {qualified_name(dataset.target_transform)}")
    decode: list[Transform] = [Decode()] if records.source.file_column else []
    finish = Finish(Form(translation.image_type, records.label_kind), translation.rest, dataset.target_transform)
    return _Branch(Read(records.source), decode + translation.operators, finish)


def _joined(nodes: list[Node], parts: list[Part]) -> Node:
    joined = nodes[0] if len(nodes) == 1 else Concat(tuple(nodes))
    indices = np.concatenate([part.indices for part in parts])
    return joined if np.all(indices[1:] > indices[:-1]) else Reorder(joined, Pick(np.argsort(indices)))
