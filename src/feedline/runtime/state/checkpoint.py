"""The stored form of a loader's position. `docs/checkpoints.md` describes it."""

import contextlib
import copy
import functools
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, TypedDict, get_type_hints

from feedline.core.errors import warn
from feedline.core.source import Source
from feedline.io.sizes import Beforehand
from feedline.plan.analysis.fingerprint import adjustable_batch, differences, fingerprint
from feedline.plan.analysis.ranks import Ranks, ranks_of
from feedline.plan.leaves import Read
from feedline.plan.node import Node, walk
from feedline.plan.structure import order_of
from feedline.runtime.state.forms import State, fits
from feedline.runtime.state.rescaling import CannotRescale, rescaled
from feedline.runtime.state.validation import impossible_at
from feedline.runtime.table import implementation

VERSION = 1
_MANY_ROWS = 10_000


class Stored(TypedDict):
    version: int
    seed: int
    epoch: int
    position: State | None
    shape: str
    plan: list[str]
    batch_size: int | None
    ranks: State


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
    if node.row_wise:
        return cursor_shape(node.inputs[0])
    if implementation(node).feed:
        return "sampler"
    inner = ",".join(map(cursor_shape, node.inputs))
    return (order_of(node) or node).tag.lower() + (f"({inner})" if inner else "")


class CheckpointFormat:
    """Writes and reads the checkpoints of one plan. `skips` says that the loader leaves out bad samples."""

    def __init__(self, plan: Node, skips: bool = False) -> None:
        self._plan, self._skips = plan, skips
        self._looking: Beforehand | None = None
        self._shape = cursor_shape(plan)
        self._ranks = ranks_of(plan)
        batch = adjustable_batch(plan)
        self._batch_size = None if batch is None else batch.size

    def prepare(self) -> None:
        """Starts to look at the files of large sources, so that the first checkpoint does not wait for that."""
        if self._looking is None:
            sources = [node.source for node in walk(self._plan) if isinstance(node, Read) and not node.user_code]
            many = [
                source for source in sources if source.builtin and source.slow_identity and len(source) >= _MANY_ROWS
            ]
            self._looking = Beforehand(target=_identify, args=(many,), name="feedline-fingerprint", daemon=False)
            if many:
                self._looking.start()

    @functools.cached_property
    def _fingerprint(self) -> list[str]:
        if self._looking is not None and self._looking.is_alive():
            self._looking.join()
        return fingerprint(self._plan)

    def write(self, checkpoint: Checkpoint) -> dict[str, Any]:
        return {
            "version": VERSION,
            "seed": checkpoint.seed,
            "epoch": checkpoint.epoch,
            "position": copy.deepcopy(checkpoint.position),
            "shape": self._shape,
            "plan": list(self._fingerprint),
            "batch_size": self._batch_size,
            "ranks": asdict(self._ranks),
        }

    def read(self, state: Any, strict: bool) -> Checkpoint:
        ranks = _checked(state)
        try:
            position = self._position(state, ranks)
        except _NoMeaning as reason:
            if strict:
                raise ValueError(f"{reason}\nPass strict=False to start epoch {state['epoch']} again.") from None
            warn(f"{reason}\nSo epoch {state['epoch']} starts again")
            position = None
        if strict and state["plan"] != self._fingerprint:
            raise ValueError(
                "this state was saved from another pipeline or other data:\n"
                f"{differences(state['plan'], self._fingerprint)}\n"
                "Pass strict=False to keep its position all the same."
            )
        return Checkpoint(state["seed"], state["epoch"], position)

    def _position(self, state: Mapping[str, Any], ranks: Ranks) -> State | None:
        if state["position"] is None:
            return None
        position = copy.deepcopy(dict(state["position"]))
        self._check_ranks(ranks)
        if state["shape"] != self._shape:
            raise _NoMeaning(
                "this state was saved from another pipeline, and its position has no meaning in this one:\n"
                + differences([*state["plan"], state["shape"]], [*self._fingerprint, self._shape])
            )
        if (node := impossible_at(self._plan, position, ranks.count)) is not None:
            if state["plan"] == self._fingerprint:
                raise ValueError(f"{damaged('position')}: no pass over {node.describe()} comes to that place")
            raise _NoMeaning(
                f"this state is from another pipeline or other data, and {node.describe()} has no such position:\n"
                + differences(state["plan"], self._fingerprint)
            )
        if (ranks.count, state["batch_size"]) == (self._ranks.count, self._batch_size):
            return position
        try:
            return rescaled(self._plan, position, ranks.count, state["batch_size"])
        except CannotRescale as step:
            raise _NoMeaning(f"this position in {step} needs the batch size that it was saved with.") from None

    def _check_ranks(self, saved: Ranks) -> None:
        now = self._ranks
        if saved.count != now.count and (step := saved.fixed_by or now.fixed_by):
            raise _NoMeaning(
                f"this state was saved on {saved.count} ranks and cannot go on with {now.count}, because {step} keeps "
                "a position in the rows of one rank. Resume on as many ranks as before; to be free of that, call "
                "shard() after that step, on rows with random access."
            )
        if saved.index != now.index and now.alone:
            raise _NoMeaning(
                f"this state is from rank {saved.index}, and this is rank {now.index}. Because of {now.fixed_by}, each "
                "rank is at a place of its own, and must save and load its own state."
            )
        if self._skips and saved.count > 1 and saved != now:
            warn(
                'with on_error="skip" the ranks drift apart, so another rank\'s state may repeat or leave out a few '
                'rows. With on_error="replace" it is exact'
            )


def _identify(sources: list[Source]) -> None:
    with contextlib.suppress(Exception):  # The checkpoint meets it again, on the caller's thread.
        for source in sources:
            source.identity()


class _NoMeaning(Exception):
    pass


def damaged(field: str) -> ValueError:
    return ValueError(f"this is not a state from state_dict(): its {field!r} is missing or damaged")


def _checked(state: Any) -> Ranks:
    if not isinstance(state, Mapping):
        raise TypeError(f"state must be the dict that state_dict() returned, not {type(state).__name__}")
    if isinstance(state.get("version"), int) and state["version"] > VERSION:
        raise ValueError(f"this state has format version {state['version']}, and needs a newer feedline")
    for name, form in get_type_hints(Stored).items():
        if not fits(state.get(name, ...), form):
            raise damaged(name)
    try:
        ranks = Ranks(**state["ranks"])
        if 0 <= ranks.index < ranks.count:
            return ranks
    except TypeError:
        pass
    raise damaged("ranks")
