"""Carries a position over to the same plan with a cache more or less.

A cache over a stream has a state of its own around the stream's. One over files indexes them, and then the states of
all orders above it fold into one number.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict

import numpy as np

from feedline.core.describe import digest
from feedline.core.rng import as_keys, combine
from feedline.formats.index_store import IndexedStream
from feedline.plan.analysis.fingerprint import adjustable_batch, all_steps, cursor_shape, fingerprint, row_order
from feedline.plan.analysis.ranks import ranks_of
from feedline.plan.analysis.reshuffling import with_random_access
from feedline.plan.batching import Group
from feedline.plan.caching import Cached, CachedFilter
from feedline.plan.leaves import Iterate, Read, Scan
from feedline.plan.mix_rounds import ROUND, Course
from feedline.plan.mixing import Mix, mix_beneath
from feedline.plan.node import Node, rewrite, walk
from feedline.plan.orders import Repeat, Shard, Slice, Window
from feedline.plan.rowwise import split_row_wise
from feedline.plan.structure import Concat, Zip, order_of
from feedline.runtime.epochs import Checkpoint
from feedline.runtime.index.access import size_of
from feedline.runtime.index.mixing import round_keys
from feedline.runtime.program import Program
from feedline.runtime.settings import Settings
from feedline.runtime.stage.feeds import IndexState
from feedline.runtime.stage.task import Env
from feedline.runtime.state.forms import State, fits
from feedline.runtime.state.mix_changes import CannotChange
from feedline.runtime.state.mix_records import history_of, record_at, stored
from feedline.runtime.state.validation import places


class Uncached(TypedDict):
    """The number of a plan's caches, and digests of the plan without them."""

    caches: int
    order: str
    steps: str


def _without_caches(node: Node) -> Node:
    if isinstance(node, Read) and isinstance(node.source, IndexedStream):
        return Scan(node.source.source, id=node.id)
    return node.input if isinstance(node, Cached | CachedFilter) else node


def uncached(plan: Node) -> Uncached:
    bare = rewrite(plan, _without_caches)
    sizes = repr((getattr(adjustable_batch(bare), "size", None), ranks_of(bare).count))
    return {
        "caches": sum(isinstance(node, Cached) for node in walk(plan)),
        "order": digest(row_order(bare, with_mixes=True), cursor_shape(bare), sizes),
        "steps": all_steps(bare),
    }


def likeness(state: Mapping[str, Any], plan: Node, now: Uncached) -> tuple[bool, bool]:
    """If the state is from a plan with other caches: whether that had the same order, and the same steps."""
    saved = state.get("uncached")
    if (state["plan"].count("Cache") if saved is None else saved["caches"]) == now["caches"]:
        return False, False
    if saved is not None:
        return saved["order"] == now["order"], saved["steps"] == now["steps"]
    bare = rewrite(plan, _without_caches)
    same = (
        sorted(line for line in state["plan"] if line != "Cache") == sorted(fingerprint(bare))
        and state["shape"].replace("cached(", "").replace(")", "") == cursor_shape(bare).replace(")", "")
        and (state["batch_size"], state["ranks"]["count"])
        == (getattr(adjustable_batch(bare), "size", None), ranks_of(bare).count)
    )
    return same, same


def carried(plan: Node, saved: Checkpoint, lines: Sequence[str], ranks: int) -> State:
    """`lines` are the fingerprint of the plan that it was saved from."""
    position: State = _Carrier(Env(saved.seed, saved.epoch), lines).state(plan, saved.position)
    for _ in places(plan, position, ranks, lambda *_: None):
        pass
    return position


def _feed(node: Node) -> Node:
    node = split_row_wise(node)[0]
    return _feed(node.input) if isinstance(node, Cached) and node.indexed else node


def _ranks(node: Node) -> int:
    """The position of a shard with random access counts the rows of all ranks."""
    return order.count if isinstance(order := order_of(_feed(node)), Shard) else 1


def _unwrapped(state: Any) -> tuple[Any, int]:
    """A state without the replays around it, and their rows."""
    replayed = 0
    while "replay" in state:
        replayed, state = replayed + state["replay"], state["input"]
    return state, replayed


def _replaying(count: int, state: State) -> State:
    state, replayed = _unwrapped(state)
    return {"replay": count + replayed, "input": state} if count + replayed else state


def _indexed(node: Node) -> Any:
    return node if node.indexed else _feed(with_random_access(node) or node)


@dataclass(frozen=True)
class _Carrier:
    env: Env
    lines: Sequence[str]
    lap: int = 0

    def _in(self, holder: State) -> "_Carrier":
        return replace(self, lap=combine(self.lap, holder["lap"])) if holder.get("lap") else self

    def state(self, top: Node, saved: Any) -> Any:
        if saved is None:
            return None
        node, (state, replayed) = split_row_wise(top)[0], _unwrapped(saved)
        if "row" in state and not (isinstance(node, Cached) and not node.indexed):
            return self._out_of_cache(top, state, replayed)
        if node.folds:
            return saved if fits(state, IndexState) else self._folded(node, saved)
        if isinstance(node, Cached) and "row" not in state:
            return {"row": None, "input": self.state(node.input, saved)}
        if fits(state, IndexState) and not node.selects:
            return self._unfolded(node, state)
        inner = self._in(state)
        if isinstance(node, Cached) and state["row"] is not None:
            inner = _Carrier(Env(0, 0), self.lines)
        if isinstance(node, Mix):
            pairs = zip(node.parts, state["inputs"], strict=True)
            state["inputs"] = [each | {"input": self._in(each).state(part, each["input"])} for part, each in pairs]
            _end_anew(node, state.get("mix"), state["position"])
        elif "inputs" in state:
            state["inputs"] = list(map(self.state, node.inputs, state["inputs"]))
        elif "shards" in state:
            for shard in state["shards"].values():
                shard["input"] = self.state(node.inputs[0], shard["input"])
        elif "input" in state:
            state["input"] = inner.state(node.inputs[state.get("part", 0)], state["input"])
        return saved

    def _out_of_cache(self, top: Node, state: State, replayed: int) -> State:
        """A full cache knows only its number of rows, so the stream is then read up to there."""
        kept, chain = split_row_wise(top)
        filters = [step for step in chain if step.drops_rows]
        if state["input"] is not None and not (replayed and filters):
            return _replaying(replayed, self.state(top, state["input"]))
        if filters:
            lines = [line for line in self.lines if line == "Cache" or line in {step.meaning() for step in filters}]
            if state["row"] is None or len(lines) != len(filters) + 1 or "Cache" not in lines:
                raise CannotChange(f"the state does not tell whether it kept the rows of {filters[0].describe()}")
            kept = [kept, *filters][lines.index("Cache")]
        rows = state["row"] + replayed
        if type(kept) is Iterate:
            return {"items": rows}
        start = Checkpoint(self.env.seed, self.env.epoch, None)
        if (found := Program(kept, Settings(workers=0)).run(start, rows, self.lap)) is None or found.position is None:
            raise CannotChange(f"{kept.describe()} now has fewer than the {rows:,} rows that came from it")
        return found.position

    def _folded(self, node: Node, saved: State) -> State:
        top, (state, replayed), ranks = _feed(node), _unwrapped(saved), _ranks(node)
        found = mix_beneath(top.inputs[0] if ranks > 1 else top, 0)
        if ranks > 1:
            rows = self._rows(top.inputs[0], state["input"], 0 if found is None else None) + state.get("skip", 0)
            position = min(rows + replayed * ranks, size_of(top.inputs[0]))
        else:
            position = self._rows(top, saved, 0 if found is None else None)
        if found is None:
            return {"position": position}
        while "inputs" not in state:
            state = state["input"]
        # The rows that a stage would have replayed are behind this position, in the order that they had.
        mix, reach = mix_beneath(top.inputs[0] if ranks > 1 else top, position) or found
        course = Course(history_of(state["mix"]) if "mix" in state else [mix.setting])
        reach = reach if reach < mix.course().length else max(reach, position)
        record = record_at(course, reach, round_keys(mix, as_keys(self.lap), self.env))
        _end_anew(mix, record, reach)
        return {"position": position, "mix": record}

    def _rows(self, top: Node, saved: Any, held: int | None) -> int:
        """How many rows come before a stream's state. Later steps hold `held` more, unless a mix keeps its record."""
        node, (state, rows) = _feed(top), _unwrapped(saved)
        order = order_of(node)
        if fits(state, IndexState):
            return rows + int(state["position"]) // _ranks(node)
        if isinstance(node, Read):
            starts = node.source.part_starts  # type: ignore[attr-defined]
            return rows + int(starts[state["part"]] + sum(state["block"][1:]))
        if isinstance(node, Mix):
            if held is not None:
                _refuse_the_end(node, state.get("mix"), rows + state["position"] + held)
            return rows + int(state["position"] + state.get("mix", {}).get("skip", 0))
        if isinstance(node, Group):
            return rows + int(state["batch"])
        if isinstance(node, Zip):
            return rows + self._rows(node.parts[0], state["inputs"][0], held)
        part = state.get("part", 0)
        if isinstance(order, Window):
            self._rows(node.inputs[0], state["input"], None if held is None else held + rows + 2 * order.size)
            return rows + int(state["round"] * order.step + state["given"])
        inner = self._rows(node.inputs[part], state["input"], None if held is None else held + rows)
        if isinstance(order, Shard):
            return rows + -(-inner // order.count)
        if isinstance(order, Slice):
            return rows + max(0, inner - order.start)
        return rows + inner + int(state.get("lap", 0)) * size_of(node.inputs[0]) + sum(map(size_of, node.inputs[:part]))

    def _unfolded(self, node: Node, state: State) -> State:
        record, rows = state.get("mix"), state["position"]
        if _ranks(node) > 1:
            return {"input": self._at(node.inputs[0], min(rows, size_of(_indexed(node.inputs[0]))), record, 0)}
        return self._at(node, rows, record, 0)

    def _at(self, top: Node, rows: int, record: Any, held: int) -> State:
        """The state of a stream after that many rows. `record` is that of its mix, if one was saved."""
        node = _feed(top)
        if node.folds:
            return {"position": rows * _ranks(node)}
        order, sizes = order_of(node), [size_of(_indexed(child)) for child in node.inputs]
        if isinstance(node, Mix):
            return self._mix_at(node, rows, record, held, sizes)
        if isinstance(node, Zip):
            return {"inputs": [self._at(part, rows, None, held) for part in node.parts]}
        if isinstance(node, Scan | Concat):
            starts = np.cumsum([0, *sizes]) if sizes else _indexed(node).source.part_starts
            part = int(np.searchsorted(starts, max(rows, 1))) - 1
            rows -= int(starts[part])
            inner = {"input": self._at(node.inputs[part], rows, None, held)} if sizes else {"block": [None, 0, rows]}
            return {"part": part, **inner}
        if isinstance(order, Window):
            number = min(rows // order.step, max(0, (sizes[0] - order.size) // order.step + 1))
            own, held = {"round": number, "given": rows - number * order.step}, held + 2 * order.size
            rows = order.size + (number - 2) * order.step if number > 1 else 0
        elif isinstance(order, Repeat):
            own = {"lap": max(0, rows - 1) // sizes[0]}
            rows -= own["lap"] * sizes[0]
        elif isinstance(order, Slice):
            own = {"position": (rows := rows + order.start)}
        elif isinstance(order, Shard):
            own, rows = {}, min(rows * order.count, sizes[0])
        elif isinstance(node, Group) and isinstance(node.size, int):
            own, rows = {"batch": rows}, min(rows * node.size, sizes[0])
        else:
            raise CannotChange(f"{node.describe()} cannot go on from a row's number")
        return own | {"input": self._in(own)._at(node.inputs[0], rows, record, held)}

    def _mix_at(self, mix: Mix, rows: int, saved: Any, held: int, sizes: list[int]) -> State:
        course = Course(history_of(saved)) if saved else _indexed(mix).course()
        record = record_at(course, rows, round_keys(mix, as_keys(self.lap), self.env))
        if held:
            _refuse_the_end(mix, record, rows + held)
        _end_anew(mix, record, rows)
        inputs = []
        for name, part, size in zip(mix.setting.names, mix.parts, sizes, strict=True):
            count = record["rows"].get(name, 0)
            own = {"lap": max(0, count - 1) // max(1, size)}
            inner = self._in(own)._at(part, count - own["lap"] * size, None, held) if count else None
            inputs.append({**own, "input": inner})
        return {"position": rows, "inputs": inputs, "mix": record}


def _ends_otherwise(mix: Mix, record: Any, reach: int) -> bool:
    """A mix that knows its length draws its last round over just the rows that are left."""
    saved = history_of(record)[-1].length if record else mix.setting.length
    return saved != mix.course().length and reach > min(saved, mix.course().length) - ROUND


def _refuse_the_end(mix: Mix, record: Any, reach: int) -> None:
    if _ends_otherwise(mix, record, reach) or len((record or {}).get("course", ())) > 1:
        raise CannotChange(f"a step after {mix.describe()} holds some of its last rows, whose order the cache changes")


def _end_anew(mix: Mix, record: Any, position: int) -> None:
    """Where the last round has begun, each input goes on where it was, as after a change of the weights."""
    reach = record and record.get("reach", record)
    start = sum(reach["rows"].values()) if reach else position
    if not (start and _ends_otherwise(mix, record, start)):
        return
    if not reach:
        _refuse_the_end(mix, record, start)
    record["course"] = [each for each in record["course"] if each["start"] < start]
    record["course"].append(stored(replace(mix.setting, start=start, before=reach["rows"])))
