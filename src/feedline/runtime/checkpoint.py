"""The stored form of a loader's position. `docs/checkpoints.md` describes it."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from feedline.core.errors import warn
from feedline.plan.fingerprint import differences, fingerprint
from feedline.plan.node import Node
from feedline.plan.rowwise import RowWise
from feedline.plan.structure import Sampled, order_of
from feedline.runtime.cursor import State

VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    """`position` is None at the start of the epoch."""

    seed: int
    epoch: int
    position: State | None


def cursor_shape(node: Node) -> str:
    """Plans of the same shape can read each other's positions, whatever their data and operators."""
    if node.folds:
        return "index"
    if isinstance(node, RowWise):
        return cursor_shape(node.input)
    if isinstance(node, Sampled):
        return "sampler"
    inner = ",".join(map(cursor_shape, node.inputs))
    return type(order_of(node) or node).__name__.lower() + (f"({inner})" if inner else "")


class CheckpointFormat:
    """Writes and reads the checkpoints of one plan."""

    def __init__(self, plan: Node) -> None:
        self._fingerprint = fingerprint(plan)
        self._shape = cursor_shape(plan)

    def write(self, checkpoint: Checkpoint) -> dict[str, Any]:
        return {
            "version": VERSION,
            "seed": checkpoint.seed,
            "epoch": checkpoint.epoch,
            "position": copy.deepcopy(checkpoint.position),
            "shape": self._shape,
            "plan": list(self._fingerprint),
        }

    def read(self, state: Any, strict: bool) -> Checkpoint:
        if not isinstance(state, Mapping):
            raise TypeError(f"state must be the dict that state_dict() returned, not {type(state).__name__}")
        if isinstance(state.get("version"), int) and state["version"] > VERSION:
            raise ValueError(f"this state has format version {state['version']}, and needs a newer feedline")
        fields = {"version": int, "seed": int, "epoch": int, "position": Mapping | None, "shape": str, "plan": list}
        for name, kind in fields.items():
            if name not in state or not isinstance(state[name], kind):
                raise ValueError(f"this is not a state from state_dict(): its {name!r} is missing or damaged")
        position = copy.deepcopy(state["position"])
        if strict and state["plan"] != self._fingerprint:
            raise ValueError(
                "this state was saved from another pipeline or other data:\n"
                f"{differences(state['plan'], self._fingerprint)}\n"
                "Pass strict=False to keep its position all the same."
            )
        if position is not None and state["shape"] != self._shape:
            warn(f"the saved position has no meaning in this pipeline, so epoch {state['epoch']} starts again")
            position = None
        return Checkpoint(state["seed"], state["epoch"], position)
