"""Carries a position over to the same plan with a cache more or less.

A cache over a stream has a state of its own around the stream's. One over files indexes them, and then the states of
all orders above it fold into one number.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict

import numpy as np

from feedline.core.describe import digest
from feedline.core.permutation import Positions
from feedline.core.rng import as_keys, combine
from feedline.formats.index_store import IndexedStream
from feedline.plan.analysis.fingerprint import adjustable_batch, all_steps, cursor_shape, fingerprint, row_order
from feedline.plan.analysis.ranks import ranks_of
from feedline.plan.analysis.reshuffling import with_random_access
from feedline.plan.batching import Group
from feedline.plan.caching import Cached, CachedFilter
from feedline.plan.leaves import Iterate, Read, Scan
from feedline.plan.mix_rounds import Course
from feedline.plan.mixing import Mix, mix_beneath
from feedline.plan.node import Node, rewrite, walk
from feedline.plan.orders import Repeat, Shard, Slice, Window
from feedline.plan.rowwise import split_row_wise
from feedline.plan.scanning import KnownScan, Scanned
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
from feedline.runtime.state.mix_records import history_of, record_at
from feedline.runtime.state.validation import places


class Uncached(TypedDict):
    """The number of a plan's caches, and digests of the plan without them."""

    caches: int
    order: str
    steps: str


def _without_caches(node: Node) -> Node:
    if isinstance(node, Read) and isinstance(node.source, IndexedStream):
        return Scan(node.source.source, id=node.id)
    if isinstance(order := order_of(node), Scanned):
        shuffling: Any = {"shuffle_parts": True, "round_rows": order.round_rows}
        return rewrite(node.inputs[0], lambda each: replace(each, **shuffling) if isinstance(each, Scan) else each)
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
        if ranks > 1:
            rows = self._rows(top.inputs[0], state["input"]) + state.get("skip", 0)
            position = min(rows + replayed * ranks, size_of(top.inputs[0]))
        else:
            position = self._rows(top, saved)
        if (found := mix_beneath(top.inputs[0] if ranks > 1 else top, 0)) is None:
            return {"position": position}
        while "inputs" not in state:
            state = state["input"]
        # The rows that a stage would have replayed are behind this position, in the order that they had.
        mix, reach = mix_beneath(top.inputs[0] if ranks > 1 else top, position) or found
        course = Course(history_of(state["mix"]) if "mix" in state else [mix.setting])
        reach = reach if reach < mix.course().length else max(reach, position)
        return {"position": position, "mix": record_at(course, reach, round_keys(mix, as_keys(self.lap), self.env))}

    def _rows(self, top: Node, saved: Any) -> int:
        """How many rows come before a stream's state."""
        node, (state, rows) = _feed(top), _unwrapped(saved)
        order = order_of(node)
        if fits(state, IndexState):
            return rows + int(state["position"]) // _ranks(node)
        if isinstance(node, Read):
            starts = node.source.part_starts  # type: ignore[attr-defined]
            return rows + int(starts[state["part"]] + sum(state["block"][1:]))
        if isinstance(order, Scanned):
            scan, step = order.scan(self._scan_key(node)), state["part"]
            own = scan.wave(step).starts[state["round"]] + state["given"] if scan.in_waves else sum(state["block"][1:])
            return rows + int(scan.starts[step] + own)
        if isinstance(node, Mix):
            return rows + int(state["position"] + state.get("mix", {}).get("skip", 0))
        if isinstance(node, Group):
            return rows + int(state["batch"])
        if isinstance(node, Zip):
            return rows + self._rows(node.parts[0], state["inputs"][0])
        if isinstance(order, Window):
            return rows + int(state["round"] * order.step + state["given"])
        part = state.get("part", 0)
        inner = self._in(state)._rows(node.inputs[part], state["input"])
        if isinstance(order, Shard):
            return rows + -(-inner // order.count)
        if isinstance(order, Slice):
            return rows + max(0, inner - order.start)
        return rows + inner + int(state.get("lap", 0)) * size_of(node.inputs[0]) + sum(map(size_of, node.inputs[:part]))

    def _unfolded(self, node: Node, state: State) -> State:
        record, rows = state.get("mix"), state["position"]
        if _ranks(node) > 1:
            return {"input": self._at(node.inputs[0], min(rows, size_of(_indexed(node.inputs[0]))), record)}
        return self._at(node, rows, record)

    def _at(self, top: Node, rows: int, record: Any) -> State:
        """The state of a stream after that many rows. `record` is that of its mix, if one was saved."""
        node = _feed(top)
        if node.folds:
            return {"position": rows * _ranks(node)}
        order, sizes = order_of(node), [size_of(_indexed(child)) for child in node.inputs]
        if isinstance(node, Mix):
            return self._mix_at(node, rows, record, sizes)
        if isinstance(node, Zip):
            return {"inputs": [self._at(part, rows, None) for part in node.parts]}
        if isinstance(node, Scan):
            return self._scan_at(node, rows)
        if isinstance(node, Concat):
            part, rows = _within(np.cumsum([0, *sizes]), rows)
            return {"part": part, "input": self._at(node.inputs[part], rows, None)}
        if isinstance(order, Window):
            number = min(rows // order.step, max(0, (sizes[0] - order.size) // order.step + 1))
            own = {"round": number, "given": rows - number * order.step}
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
        return own | {"input": self._in(own)._at(node.inputs[0], rows, record)}

    def _scan_key(self, node: Any) -> int:
        return combine(self.env.salt(node.id), self.lap)

    def _scan_at(self, node: Scan, rows: int) -> State:
        source: Any = node.source.indexed()
        scan = KnownScan(source, node.round_rows, self._scan_key(node)) if node.shuffle_parts else None
        step, rows = _within(source.part_starts if scan is None else scan.starts, rows)
        if scan is None or not scan.in_waves:
            return {"part": step, "block": [None, 0, rows]}
        wave = scan.wave(step)
        number, given = _within(wave.starts, rows)
        asked = zip(wave.due(np.array([number]))[0].tolist(), wave.sizes.tolist(), strict=True)
        parts = [False if due > size else {"block": [None, 0, due]} if due else None for due, size in asked]
        return {"part": step, "round": number, "given": given, "parts": parts}

    def _mix_at(self, mix: Mix, rows: int, saved: Any, sizes: list[int]) -> State:
        course = Course(history_of(saved)) if saved else _indexed(mix).course()
        record = record_at(course, rows, round_keys(mix, as_keys(self.lap), self.env))
        inputs = []
        for name, part, size in zip(mix.setting.names, mix.parts, sizes, strict=True):
            count = record["rows"].get(name, 0)
            own = {"lap": max(0, count - 1) // max(1, size)}
            inner = self._in(own)._at(part, count - own["lap"] * size, None) if count else None
            inputs.append({**own, "input": inner})
        return {"position": rows, "inputs": inputs, "mix": record}


def _within(starts: Positions, rows: int) -> tuple[int, int]:
    """The stretch that holds the last of that many rows, and how many of them it holds."""
    number = int(np.searchsorted(starts, max(rows, 1))) - 1
    return number, rows - int(starts[number])
