"""Carries a position over to a mix with other weights or other inputs."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from feedline.plan.mixing import Mix, mix_beneath
from feedline.plan.node import Node, walk
from feedline.plan.sequences import Pack
from feedline.runtime.state.forms import fits
from feedline.runtime.state.mix_records import MixRecord, history_of, is_sound, stored
from feedline.runtime.state.validation import Impossible, Place


class CannotChange(Exception):
    """Its text says why."""


def mix_at(place: Place) -> Mix | None:
    """The outermost mix whose record is in this place."""
    if place.node is None or "mix" not in place.state or any("mix" in above.state for above in place.upwards()):
        return None
    found = mix_beneath(place.node, 0)
    if found is None or not is_sound(place.state["mix"]):
        raise Impossible(place.node.describe())
    return found[0]


def converted(node: Node, state: Any) -> None:
    """Inputs that come or go may give a mix random access, or take it away. This rewrites its state to match."""
    dealt = bool(node.rank_share and node.inputs)
    mix = node.inputs[0] if dealt else node
    if not isinstance(mix, Mix) or not isinstance(state, dict):
        return
    inner = state.get("input", state)
    if not (isinstance(inner, dict) and fits(inner.get("mix"), MixRecord) and is_sound(inner["mix"])):
        return
    if node.folds != ("inputs" in inner) or "skip" in state or "skip" in inner["mix"]:
        return
    saved = {name: inner.get(name) for name in ("position", "mix")}
    if not node.folds:
        sizes = {name: part.length() for name, part in zip(mix.setting.names, mix.parts, strict=True)}
        rows = (
            (inner["mix"]["rows"].get(name, 0), sizes.get(name) or 1) for name in inner["mix"]["course"][-1]["names"]
        )
        # An input starts its next lap only when it is asked for a row of it.
        laps = ((count and (count - 1) // size, count, size) for count, size in rows)
        saved["inputs"] = [{"lap": lap, "input": {"position": n - lap * size} if n else None} for lap, n, size in laps]
    state.clear()
    state.update({"input": saved} if dealt and not node.folds else saved)


def change(mix: Mix, place: Place, same: Collection[str], own_positions: bool) -> None:
    """Rewrites the place's state. `same` names the inputs that still give the same rows.

    With `own_positions`, each rank saves a position of its own.
    """
    assert place.node is not None
    state, record, above = place.state, place.state["mix"], list(place.upwards())
    reach = record.get("reach", record)
    if reach is None or (reach is record and any(each.node and each.node.holds_rows for each in above)):
        raise CannotChange("a step after it would have to read its rows again to their end")
    shared = [each.node for each in above if each.node] + [node for node in walk(place.node) if node is not mix]
    if own_positions and any(node.rank_share and node.inputs and mix in walk(node) for node in shared):
        raise CannotChange("the ranks deal out one mix, but are at different places in it; use shard(virtual_shards=)")
    history, start = history_of(record), sum(reach["rows"].values())
    gone = {name: f"{name}, until row {start}" for name in history[-1].names if name not in same}
    if any(reach["rows"].get(name, 0) > record["rows"].get(name, 0) for name in gone) or _shuffled(place.node, mix):
        _leave_out(mix, place, reach, gone)
    if "inputs" in state:
        saved = dict(zip(history[-1].names, state["inputs"], strict=False))
        state["inputs"] = [saved[name] if name in same else {"lap": 0, "input": None} for name in mix.setting.names]
    record["course"] = [stored(each) for each in history if each.start < start]
    for each in (record, record.get("reach", {}), record.get("replayed", {}), *record["course"]):
        _rename(each, gone)
    record["course"].append(stored(replace(mix.setting, start=start, before=reach["rows"])))


def _shuffled(node: Node, mix: Mix) -> bool:
    return node is not mix and (node.reshuffles or _shuffled(node.inputs[0], mix))


def _leave_out(mix: Mix, place: Place, reach: Any, gone: Collection[str]) -> None:
    """Of the rows that are read again, those of removed inputs cannot be. The steps that held them must do without."""
    state, record, above = place.state, place.state["mix"], list(place.upwards())
    if not gone:
        return
    refusal = CannotChange(f"a step after it still holds rows of {next(iter(gone))!r}; give that the weight 0 instead")
    if place.node is not None and _shuffled(place.node, mix):
        raise refusal
    if above and above[0].node is None and above[0].state["replay"] and "replayed" in record:
        rows = record.pop("replayed")["rows"]
        counted = (name for name in rows if mix.by is None or name not in gone)
        record["skip"], above[0].state["replay"] = sum(rows[name] - record["rows"].get(name, 0) for name in counted), 0
    holders = [each for each in above if (each.node.holds_rows if each.node else each.state["replay"])]
    if any(not isinstance(each.node, Pack) or not each.node.holds_one_row for each in holders) or len(holders) > 1:
        raise refusal
    if holders and reach["last"] in gone:
        holders[0].state["offset"] = 0
    if mix.by is not None:
        # The order of the others does not depend on these, which then only have to be counted.
        record["rows"] |= {name: reach["rows"][name] for name in gone if name in reach["rows"]}
        state["position"] = sum(record["rows"].values())


def _rename(holder: Any, names: dict[str, str]) -> None:
    for key, value in holder.items():
        if key in ("rows", "before", "tokens", "since"):
            holder[key] = {names.get(name, name): count for name, count in value.items()}
        elif key == "names":
            holder[key] = [names.get(name, name) for name in value]
        elif key == "last":
            holder[key] = names.get(value, value)
