"""The states of all ranks as one."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from feedline.runtime.state.forms import State

_DIFFERENT_STEPS = "these states were saved at different steps; save them all after the same one"


def settled(position: State) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """A copy of a position over virtual shards in which no stage replays, and the shards' entries in that copy.

    A replay counts one rank's batches, so it is turned into rows that each shard skips.
    """
    replayed = 0
    while "replay" in position:
        replayed, position = replayed + position["replay"], position["input"]
    result = copy.deepcopy(dict(position))
    if "shards" in result:
        for shard in result["shards"].values():
            if (reach := shard.pop("reach", 0)) > shard["given"]:
                shard["skip"] = reach - shard["given"]
        return result, result["shards"]
    if not isinstance(result.get("input"), Mapping):
        return result, None
    result |= {name: result[name] + replayed for name in ("batch", "position") if name in result}
    result["input"], shards = settled(result["input"])
    return result, shards


def _laps(position: State | None) -> list[int]:
    return [] if position is None or "shards" in position else [position.get("lap", 0), *_laps(position.get("input"))]


def merged(states: Sequence[State]) -> dict[str, Any]:
    """Takes checked states."""
    first, count = states[0], states[0]["ranks"]["count"]
    for name in ("seed", "shape", "plan"):
        if any(state[name] != first[name] for state in states):
            raise ValueError(f"these states are not from one run: their {name!r} differs")
    by_rank = {state["ranks"]["index"]: state for state in states if state["ranks"]["count"] == count}
    if len(states) != count or len(by_rank) != count:
        raise ValueError(f"it needs one state from each of {count} ranks, and got {len(states)}, of {sorted(by_rank)}")
    if step := first["ranks"]["fixed_by"]:
        raise ValueError(
            f"these states cannot be merged, because {step} keeps a position in the rows of one rank. "
            "Call shard(virtual_shards=...) before it, and let only maps follow the batch"
        )
    epoch = min(state["epoch"] for state in states)
    running = [state for state in states if state["epoch"] == epoch]
    inside = [state for state in running if state["position"] is not None]
    if "virtual_shards" not in first or not (inside or len(running) < count):
        if any(state["epoch"] != epoch or _differs(state["position"], first["position"]) for state in states):
            raise ValueError(_DIFFERENT_STEPS)
        return copy.deepcopy(dict(by_rank[0]))
    ended = [state for state in states if state["epoch"] > epoch]
    if not inside or any(state["position"] or state["epoch"] > epoch + 1 for state in ended):
        raise ValueError("these states were saved in different epochs; save them all after the same step")
    if len({state.get("step") for state in running}) > 1:
        raise ValueError(_DIFFERENT_STEPS)
    if len({tuple(_laps(settled(state["position"])[0])) for state in inside}) > 1:
        raise ValueError("the ranks are in different laps of a repeat() after the batch; call repeat() before batch()")
    position, shards = settled(inside[0]["position"])
    assert shards is not None
    for rank, state in by_rank.items():
        own = state["position"] and settled(state["position"])[1]
        for name in map(str, range(rank, first["virtual_shards"], count)):
            shards[name] = own[name] if own else {"given": 0, "input": None, "ended": state["epoch"] > epoch}
    return copy.deepcopy(dict(inside[0])) | {"position": position, "ranks": {**first["ranks"], "count": 1, "index": 0}}


def _differs(position: State | None, other: State | None) -> bool:
    """Ranks that replace bad samples replay different numbers of batches from the same place."""
    if position is None or other is None or "replay" in position or "replay" in other:
        return (position is None) != (other is None)
    return position != other
