"""What a state holds of a mix, so that a resume can change its weights and inputs.

A step that holds rows, such as a buffer shuffle, resumes by reading them again. Those rows must come as they did, so a
mix keeps its old setting up to the `reach`, the furthest row that anything delivered has depended on.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NotRequired, TypedDict

from feedline.core.rng import Keys
from feedline.plan.mix_rounds import Course, Setting
from feedline.plan.mixing import Mix
from feedline.plan.node import Node, rewrite
from feedline.runtime.state.forms import State


class Entry(TypedDict):
    after: int
    weights: list[float]


class StoredSetting(TypedDict):
    names: list[str]
    schedule: list[Entry]
    start: int
    before: dict[str, int]
    length: int | None


class Progress(TypedDict):
    rows: dict[str, int]
    last: str | None


class MixRecord(Progress):
    """`rows` counts what each input has given, and `last` names the input of the latest row.

    Attributes:
        reach: None where it is not known. Without it, no step holds a row.
        replayed: where the stage right after it had come to, if that replays rows.
        skip: rows that were delivered already.
        tokens, since, entry: with `by`, the tokens in all and in this phase, and which weights that phase has.
    """

    course: list[StoredSetting]
    reach: NotRequired[Progress | None]
    replayed: NotRequired[Progress]
    skip: NotRequired[int]
    tokens: NotRequired[dict[str, int]]
    since: NotRequired[dict[str, int]]
    entry: NotRequired[list[int]]


def stored(setting: Setting) -> StoredSetting:
    return {
        "names": list(setting.names),
        "schedule": [{"after": amount, "weights": list(weights)} for amount, weights in setting.schedule],
        "start": setting.start,
        "before": dict(setting.before),
        "length": setting.length if setting.length < 2**53 else None,
    }


def history_of(record: MixRecord) -> tuple[Setting, ...]:
    return tuple(
        Setting(
            tuple(each["names"]),
            tuple((entry["after"], tuple(entry["weights"])) for entry in each["schedule"]),
            each["start"],
            each["before"],
            Setting.length if each["length"] is None else each["length"],
        )
        for each in record["course"]
    )


def with_history(node: Node, state: State | None) -> Node:
    """If the state is that of random access to a mix which a resume has changed, the plan with that mix."""
    while state and "mix" not in state and ("replay" in state or "batch" in state):
        state = state.get("input")
    if not state or "inputs" in state or len(state.get("mix", {}).get("course", ())) < 2:
        return node
    history = history_of(state["mix"])

    def rule(each: Node) -> Node:
        return replace(each, history=history) if isinstance(each, Mix) else each

    return rewrite(node, rule, lambda each: not isinstance(each, Mix))


def is_sound(record: MixRecord) -> bool:
    def sound(each: StoredSetting) -> bool:
        entries = each["schedule"]
        fitting = all(len(entry["weights"]) == len(each["names"]) and sum(entry["weights"]) > 0 for entry in entries)
        adds_up = each["start"] == sum(each["before"].values())
        return fitting and adds_up and _rise([entry["after"] for entry in entries])

    course, tokens = record["course"], record.get("tokens", {})
    counted = all(count <= tokens.get(name, 0) for name, count in record.get("since", {}).items())
    if not (counted and _rise([each["start"] for each in course]) and all(map(sound, course))):
        return False
    entry = record.get("entry", [0, 0])
    return len(entry) == 2 and entry[0] <= sum(record["rows"].values()) and entry[1] <= sum(tokens.values())


def _rise(amounts: list[int]) -> bool:
    return amounts[:1] == [0] and all(first < second for first, second in itertools.pairwise(amounts))


def agrees(record: MixRecord, mix: Mix) -> bool:
    """Whether it is sound, and goes on with that mix's inputs and weights."""
    last = history_of(record)[-1] if is_sound(record) else None
    return last is not None and (last.names, last.schedule) == (mix.setting.names, mix.setting.schedule)


def record_at(course: Course, position: int, keys: Keys) -> MixRecord:
    """For weights that count rows."""
    rows, last = course.progress(position, keys)
    return {"course": list(map(stored, course.settings)), "rows": rows, "last": last}


def reaching(near: State, far: State | None) -> State:
    """`near`, where a step will read from again, with notes on how far it had read. None stands for the end."""
    if "replay" in near:
        return {**near, "input": reaching(near["input"], far)}
    noted = dict(near)
    while far is not None and "replay" in far:
        # The stage's own mark has noted how far it came.
        far = far["input"]
    if far is not None and any(near.get(name) != far.get(name) for name in ("lap", "part")):
        far = None
    if "mix" in near:
        beyond = far and far["mix"].get("reach", {name: far["mix"][name] for name in ("rows", "last")})
        noted["mix"] = {**near["mix"], "reach": beyond}
    elif "shards" in near and far is not None:
        noted["shards"] = {name: _shard_reaching(own, far["shards"][name]) for name, own in near["shards"].items()}
    elif near.get("input") is not None:
        noted["input"] = reaching(near["input"], far and far["input"])
    elif "inputs" in near:
        pairs = zip(near["inputs"], far["inputs"] if far else [None] * len(near["inputs"]), strict=True)
        noted["inputs"] = [own and reaching(own, other) for own, other in pairs]
    return noted


def replaying(count: int, near: State, far: Callable[[], State], note: Callable[..., State]) -> State:
    """The state of a stage that computes `count` rows again."""
    near = note(near, far)
    if "mix" in near:
        near = {**near, "mix": {**near["mix"], "replayed": near["mix"]["reach"]}}
    return {"replay": count, "input": near}


def _shard_reaching(near: State, far: State) -> State:
    inner = near["input"] and reaching(near["input"], far["input"])
    return {**near, "input": inner, "reach": far.get("reach", far["given"])}


def records_in(state: Any) -> Iterator[State]:
    """The states of the outermost mixes."""
    if isinstance(state, Mapping) and "mix" in state:
        yield state
    elif isinstance(state, Mapping | list):
        for inner in state.values() if isinstance(state, Mapping) else state:
            yield from records_in(inner)
