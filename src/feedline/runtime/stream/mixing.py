"""A mix of streams, whose weights count rows or tokens."""

import bisect
import heapq
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NotRequired, TypedDict

import numpy as np

from feedline.core.chunk import Failure
from feedline.core.errors import PipelineMistake
from feedline.core.permutation import Positions
from feedline.core.rng import as_keys, combine
from feedline.plan.mix_rounds import ROUND
from feedline.plan.mixing import Mix
from feedline.plan.node import Node
from feedline.runtime.index.mixing import empty_input, round_keys
from feedline.runtime.state.mix_records import MixRecord, agrees, history_of, record_at, stored
from feedline.runtime.stream.cursor import Cursor, Input, InputStates, Scope, Span, State
from feedline.runtime.stream.interleaving import Strand, buffered_turns, interleave


class LapState(TypedDict):
    lap: int
    input: State | None


class MixState(TypedDict):
    position: int
    inputs: list[LapState]
    mix: NotRequired[MixRecord]


class _Input(Strand):
    def __init__(self, node: Node, scope: Scope, state: LapState, failed: bool) -> None:
        super().__init__(state)
        self._node, self._scope, self._failed = node, scope, failed
        self.lap, self._saved = state["lap"], state["input"]
        self.fresh = self._saved is None

    def open(self) -> Cursor:
        scope = replace(self._scope, lap=combine(self._scope.lap, self.lap)) if self.lap else self._scope
        return scope.open(self._node, self._saved, failed=self._failed)

    def wrapping(self) -> Callable[[int, State], State]:
        lap = self.lap
        return lambda _, inner: {"lap": lap, "input": inner}

    def took(self, count: int) -> None:
        self.fresh = False

    def restart(self) -> None:
        self.close()
        self.lap, self._saved, self.fresh = self.lap + 1, None, True
        state = {"lap": self.lap, "input": None}
        self.mark = lambda _: state


class MixCursor(Cursor):
    form = MixState

    @classmethod
    def input_states(cls, node: Mix, state: MixState) -> InputStates:
        record, inputs = state.get("mix"), state["inputs"]
        if record and not (agrees(record, node) and sum(record["rows"].values()) == state["position"]):
            return None
        if len(inputs) != len(node.parts) or state["position"] > _resumed(node, state).course().length:
            return None
        found = []
        for name, part, saved in zip(node.setting.names, node.parts, inputs, strict=True):
            rows = record["rows"].get(name, 0) if record else 0
            if saved["lap"] > (0 if node.stop == "first" else rows if record else state["position"]):
                return None
            if record and node.by is not None and record.get("tokens", {}).get(name, 0) < rows:
                return None
            found.append(Input(part, saved["input"], 0 if saved["lap"] else rows))
        return found

    @classmethod
    def most_given(cls, node: Mix, state: Any) -> int:
        return int(state["position"] + state.get("mix", {}).get("skip", 0))

    def __init__(self, node: Mix, scope: Scope, state: MixState | None) -> None:
        self._node = node = _resumed(node, state)
        self._course, self._live, self._log = node.course(), node.live, scope.log
        self._keys = round_keys(node, as_keys(scope.order_lap), scope.env)
        self._until_spent = node.stop == "all" and node.length() is None
        self._position = state["position"] if state else 0
        states: Sequence[LapState] = state["inputs"] if state else [{"lap": 0, "input": None}] * len(node.parts)
        self._parts = [
            _Input(part, scope, saved, node.by is None) for part, saved in zip(node.parts, states, strict=True)
        ]
        record: Any = state.get("mix", {}) if state else {}
        self._delivered = self._position + record.get("skip", 0)
        self._ahead = np.zeros(0, np.int64)
        self._tokens = None if node.by is None else _TokenTurns(node, record)

    @property
    def inputs(self) -> tuple[Cursor, ...]:  # type: ignore[override]
        return tuple(part.cursor for part in self._parts if part.cursor is not None)

    def next(self, want: int) -> Span | None:
        most = want if self._live else ROUND
        while self._position < self._course.length:
            if self._tokens is not None:
                owners, record = self._tokens.turns(self._parts, self._position, most, self._length_of)
                end = len(owners)
            else:
                owners, record = self._row_turns(most), self._row_record(self._position)
                if not len(owners):
                    continue
                end = buffered_turns(self._parts, owners)
            if end and record is not None:
                if (span := self._span(owners[:end], record)) is not None:
                    return span
            elif not self._go_on(int(owners[0])):
                break
        return None

    def _row_turns(self, most: int) -> Positions:
        """The inputs of the next rows. The turn of one that was removed passes."""
        if not len(self._ahead):
            positions = np.arange(self._position, min(self._position + ROUND, self._course.length))
            self._ahead = self._course.locate(positions, self._keys)[0]
        if self._ahead[0] < 0:
            self._position, self._ahead = self._position + 1, self._ahead[1:]
            return self._ahead[:0]
        return self._ahead[: min([most, *np.flatnonzero(self._ahead < 0)[:1].tolist()])]

    def _row_record(self, first: int) -> Callable[[int], MixRecord]:
        course, keys = self._course, self._keys
        return lambda count: record_at(course, first + count, keys)

    def _length_of(self, value: Any, origin: int) -> int:
        """An empty row counts as one token, or an input of nothing else would have every turn."""
        try:
            return max(1, len(value) if getattr(value, "ndim", 1) and hasattr(value, "__len__") else int(value))
        except (TypeError, ValueError):
            mistake = PipelineMistake(f"column {self._node.by!r} must hold sequences or counts, not {value!r:.40}")
            raise self._log.exception(Failure(self._position, origin, "mix", mistake)) from None

    def _go_on(self, number: int) -> bool:
        """Deals with an input that has no row for its turn."""
        part, last = self._parts[number], self._course.settings[-1].schedule[-1][1]
        part.reader.check()
        if self._node.stop == "first":
            return False
        if part.fresh:
            raise empty_input(self._node, number)
        others = (other for other, weight in zip(self._parts, last, strict=True) if weight and other is not part)
        if self._until_spent and not part.lap and all(other.lap for other in others):
            return False
        part.restart()
        return True

    def _span(self, owners: Positions, record: Callable[[int], MixRecord]) -> Span | None:
        (chunk, states), first = interleave(self._parts, owners), self._position
        self._position, self._ahead = first + len(owners), self._ahead[len(owners) :]
        span = Span(chunk, lambda count: {"position": first + count, "inputs": states(count), "mix": record(count)})
        return span.part(max(0, self._delivered - first), len(span)) if self._position > self._delivered else None


def _resumed(node: Mix, state: MixState | None) -> Mix:
    return replace(node, history=history_of(state["mix"])) if state and "mix" in state else node


class _TokenTurns:
    """Each row comes from the input that is furthest behind its share of the tokens since the weights last changed."""

    def __init__(self, node: Mix, record: Any) -> None:
        self._settings, self._names = node.course().settings, node.setting.names
        self._column = node.columns.index(node.by or "")
        self._rows, self._tokens, self._since = (
            Counter[str](record.get(key, {})) for key in ("rows", "tokens", "since")
        )
        self._entry: list[int] = record.get("entry", [0, 0])
        self._last: str | None = record.get("last")
        self._lengths = [deque[int]() for _ in node.parts]

    def turns(
        self, parts: Sequence[_Input], position: int, most: int, length_of: Callable[[Any, int], int]
    ) -> tuple[Positions, Callable[[int], MixRecord] | None]:
        """The inputs of the next rows, and the record after any number of them. None if the one input has no row."""
        at = bisect.bisect_right(self._settings, position, key=lambda setting: setting.start) - 1
        setting, total = self._settings[at], self._tokens.total()
        entry = setting.entry_at(total)
        if self._entry != [setting.start, entry]:
            self._entry, self._since = [setting.start, entry], Counter()
        most = min([most, *(later.start - position for later in self._settings[at + 1 :])])
        until = next((amount for amount, _ in setting.schedule[entry + 1 :]), None)
        weights = {name: weight for name, weight in setting.weights(entry).items() if name in self._names}
        since = {name: self._since[name] for name in weights}
        queue = sorted((since[name] / weight, place, name) for place, (name, weight) in enumerate(weights.items()))
        taken: list[tuple[str, int]] = []
        while len(taken) < most and (until is None or total < until):
            _, place, name = queue[0]
            lengths = self._lengths[number := self._names.index(name)]
            if not lengths and not taken:
                parts[number].reader.fill(1)
                for chunk in parts[number].reader.peek():
                    lengths += map(length_of, chunk.columns[self._column], chunk.origins.tolist())
            if not lengths:
                break
            taken.append((name, length := lengths.popleft()))
            since[name], total = since[name] + length, total + length
            heapq.heapreplace(queue, (since[name] / weights[name], place, name))
        if not taken:
            return np.array([number]), None
        return np.array([self._names.index(name) for name, _ in taken]), self._count(taken)

    def _count(self, taken: list[tuple[str, int]]) -> Callable[[int], MixRecord]:
        before, settings, entry, last = (self._rows, self._tokens, self._since), self._settings, self._entry, self._last

        def counts(used: int) -> list[Counter[str]]:
            rows, tokens = Counter(name for name, _ in taken[:used]), Counter[str]()
            for name, length in taken[:used]:
                tokens[name] += length
            return [old + new for old, new in zip(before, (rows, tokens, tokens), strict=True)]

        def record(used: int) -> MixRecord:
            rows, tokens, since = map(dict, counts(used))
            course, latest = list(map(stored, settings)), taken[used - 1][0] if used else last
            return {"course": course, "rows": rows, "last": latest, "tokens": tokens, "since": since, "entry": entry}

        (self._rows, self._tokens, self._since), self._last = counts(len(taken)), taken[-1][0]
        return record
