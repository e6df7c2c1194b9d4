"""The stored form of a loader's position. `docs/stored-formats.md` describes it."""

import contextlib
import copy
import functools
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, NotRequired, TypedDict, get_type_hints

from feedline.core import checks
from feedline.core.describe import digest
from feedline.core.errors import warn
from feedline.core.source import Source
from feedline.io.sizes import Beforehand
from feedline.plan.analysis.fingerprint import (
    adjustable_batch,
    agree,
    cursor_shape,
    differences,
    fingerprint,
    outer_mixes,
    row_order,
)
from feedline.plan.analysis.ranks import Ranks, ranks_of
from feedline.plan.leaves import Read
from feedline.plan.mixing import Mix
from feedline.plan.node import Node, walk
from feedline.plan.virtual_shards import VirtualShards
from feedline.runtime.epochs import Checkpoint
from feedline.runtime.state.cache_changes import Uncached, carried, likeness, uncached
from feedline.runtime.state.forms import State, fits
from feedline.runtime.state.merging import merged, settled
from feedline.runtime.state.mix_changes import CannotChange, change, converted, mix_at
from feedline.runtime.state.rescaling import CannotRescale, rescaled
from feedline.runtime.state.validation import Impossible, places

VERSION = 1
_MANY_ROWS = 10_000


class StoredMix(TypedDict):
    setting: str
    inputs: dict[str, str]


class StoredRanks(TypedDict):
    count: int
    index: int
    fixed_by: str | None
    alone: bool


class Stored(TypedDict):
    version: int
    seed: int
    epoch: int
    position: State | None
    shape: str
    plan: list[str]
    batch_size: int | None
    ranks: StoredRanks
    order: NotRequired[str]
    step: NotRequired[int]
    mixes: NotRequired[dict[str, StoredMix]]
    virtual_shards: NotRequired[int]
    uncached: NotRequired[Uncached]
    released_order: NotRequired[bool]


class CheckpointFormat:
    """Writes and reads the checkpoints of one plan.

    `skips` says that the loader leaves out bad samples, and `released_order` that it keeps to an order of 0.1.0.
    """

    def __init__(self, plan: Node, skips: bool = False, released_order: bool = False) -> None:
        self._plan, self._skips, self._released_order = plan, skips, released_order
        self._looking: Beforehand | None = None
        self._mixes = outer_mixes(plan)
        self._virtual = next((node for node in walk(plan) if isinstance(node, VirtualShards)), None)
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

    @functools.cached_property
    def _order(self) -> str:
        return row_order(self._plan, with_mixes=False)

    @functools.cached_property
    def _mix_orders(self) -> dict[str, Any]:
        return {
            mix.id: {
                "setting": digest(repr(mix.setting)),
                "inputs": {
                    name: digest(row_order(part, with_mixes=True), cursor_shape(part))
                    for name, part in zip(mix.setting.names, mix.parts, strict=True)
                },
            }
            for mix in self._mixes
        }

    @functools.cached_property
    def _uncached(self) -> Uncached:
        return uncached(self._plan)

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
            "order": self._order,
            "step": checkpoint.step,
            "uncached": dict(self._uncached),
            **({"mixes": copy.deepcopy(self._mix_orders)} if self._mixes else {}),
            **({"virtual_shards": self._virtual.count} if self._virtual else {}),
            **({"released_order": True} if self._released_order else {}),
        }

    def read(self, state: Any, strict: bool) -> Checkpoint:
        ranks = _checked(state)
        agrees = agree(state["plan"], self._fingerprint)
        comparable = not (self._released_order or "released_order" in state)
        same_order, same_steps = likeness(state, self._plan, self._uncached) if comparable else (False, False)
        if strict and not (agrees or same_steps):
            raise ValueError(
                "this state was saved from another pipeline or other data:\n"
                f"{differences(state['plan'], self._fingerprint)}\n"
                "With strict=False its position is kept if that still means the same rows."
            )
        try:
            position = self._position(state, ranks, same_order)
        except _NoMeaning as reason:
            if strict:
                raise ValueError(f"{reason}\nPass strict=False to start epoch {state['epoch']} again.") from None
            warn(f"{reason}\nSo epoch {state['epoch']} starts again")
            position = None
        step = 0 if position is None else state.get("step", position.get("batch", 0))
        # Another rank may have had a row more, and a changed mix may lack the rows that were held.
        as_saved = ranks == self._ranks and state.get("mixes", self._mix_orders) == self._mix_orders
        return Checkpoint(state["seed"], state["epoch"], position, step, strict if as_saved else None)

    def _position(self, state: Mapping[str, Any], ranks: Ranks, recached: bool) -> State | None:
        """With `recached`, the plans have other caches, and give the same rows in the same order."""
        if state["position"] is None:
            return None
        position = copy.deepcopy(dict(state["position"]))
        self._check_ranks(ranks)
        cursors = (state["shape"], state.get("order"), state.get("mixes", {}))
        if recached and cursors != (self._shape, self._order, self._mix_orders):
            start = Checkpoint(state["seed"], state["epoch"], position)
            try:
                return carried(self._plan, start, state["plan"], ranks.count)
            except CannotChange as reason:
                raise _NoMeaning(f"a cache has come or gone, and {reason}.") from None
            except (Impossible, LookupError, TypeError) as error:
                raise damaged("position") from error
        # A state from before `order` was saved cannot tell what changed. Only in a mix is the harm great.
        unchanged = state["plan"] == self._fingerprint
        same_rows = unchanged or state.get("order", None if self._mixes else self._order) == self._order
        saved = state.get("mixes", {})
        changed = {mix for mix in self._mixes if mix.id in saved and saved[mix.id] != self._mix_orders[mix.id]}
        other = differences([*state["plan"], state["shape"]], [*self._fingerprint, self._shape])
        if not same_rows or (state["shape"] != self._shape and not changed):
            raise _NoMeaning(f"this state is from another pipeline or other data, and means other rows here:\n{other}")
        waiting = set(changed)
        try:
            for place in places(self._plan, position, ranks.count, converted if changed else lambda *_: None):
                if (mix := mix_at(place)) in changed:
                    waiting.discard(mix)
                    change(mix, place, self._same_inputs(mix, saved[mix.id]["inputs"]), self._ranks.alone)
            if waiting:
                raise CannotChange("it was not under way, or a later step needs all its rows")
        except CannotChange as reason:
            raise _NoMeaning(f"the mix has changed, and cannot go on from this state, since {reason}.") from None
        except Impossible as step:
            if unchanged and not changed:
                raise ValueError(f"{damaged('position')}: no pass over {step} comes to that place") from None
            raise _NoMeaning(
                f"this state is from another pipeline, and {step} has no such position:\n{other}"
            ) from None
        if (ranks.count, state["batch_size"]) == (self._ranks.count, self._batch_size):
            return position
        if self._virtual is not None and self._ranks.fixed_by is None:
            return settled(position)[0]
        try:
            return rescaled(self._plan, position, ranks.count, state["batch_size"])
        except CannotRescale as step:
            raise _NoMeaning(f"this position in {step} needs the batch size that it was saved with.") from None

    def _same_inputs(self, mix: Mix, saved: Mapping[str, str]) -> list[str]:
        now = self._mix_orders[mix.id]["inputs"]
        if others := [name for name in now if saved.get(name, now[name]) != now[name]]:
            if not mix.names_inputs:
                raise CannotChange(f"datasets[{others[0]}] now gives other rows; pass dicts to mix, to name its inputs")
            warn(f"the input {others[0]!r} of the mix now gives other rows, so it starts again. The others go on")
        return [name for name in now if saved.get(name) == now[name]]

    def _check_ranks(self, saved: Ranks) -> None:
        now = self._ranks
        if saved.count != now.count and (step := saved.fixed_by or now.fixed_by):
            raise _NoMeaning(
                f"this state was saved on {saved.count} ranks and cannot go on with {now.count}, because {step} keeps "
                "a position in the rows of one rank. Resume on as many ranks as before; to be free of that, call "
                "shard() after that step, on rows with random access, or pass virtual_shards= to it."
            )
        if self._virtual is not None and (now.count % saved.count or now.index % saved.count != saved.index):
            raise _NoMeaning(
                f"this state holds the virtual shards of rank {saved.index} of {saved.count}, and this is rank "
                f"{now.index} of {now.count}. Load what feedline.merge_states makes of the states of all ranks."
            )
        if saved.index != now.index and now.alone:
            raise _NoMeaning(
                f"this state is from rank {saved.index}, and this is rank {now.index}. Because of {now.fixed_by}, each "
                "rank is at a place of its own, and must save and load its own state."
            )
        if self._skips and not self._virtual and saved.count > 1 and saved != now:
            warn(
                'with on_error="skip" the ranks drift apart, so another rank\'s state may repeat or leave out a few '
                'rows. With on_error="replace" it is exact'
            )


def in_released_order(state: Any) -> bool:
    """Whether release 0.1.0 saved it, or a loader that goes on from such a state."""
    return isinstance(state, Mapping) and ("uncached" not in state or "released_order" in state)


def is_state_of(state: Any, plan: Node, strict: bool) -> bool:
    """Without `strict`, also of a plan that does something else to the same rows."""
    _checked(state)
    order = row_order(plan, with_mixes=False)
    same_rows = state["shape"] == cursor_shape(plan) and state.get("order", order) == order
    return agree(state["plan"], fingerprint(plan)) or (same_rows and not strict)


def merge_states(states: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """One state from those that all ranks saved after the same step, in any order.

    With `shard(virtual_shards=V)`, it loads on any number of ranks that divides V.

    Args:
        states: a list with the `Loader.state_dict()` of every rank.
    """
    given = checks.sequence("states", states)
    if not given:
        raise ValueError("states must hold the state of each rank")
    for state in given:
        _checked(state)
    try:
        return merged(given)
    except (AttributeError, KeyError, TypeError) as error:
        raise damaged("position") from error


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
        if (name in state or name in Stored.__required_keys__) and not fits(state.get(name, ...), form):
            raise damaged(name)
    if state["batch_size"] == 0:
        raise damaged("batch_size")
    if state["ranks"]["index"] >= state["ranks"]["count"]:
        raise damaged("ranks")
    return Ranks(**state["ranks"])
