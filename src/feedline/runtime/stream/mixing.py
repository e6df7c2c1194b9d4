"""Runs a mix, by position or over streams. Where the lengths are known, both give the same rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypedDict

import numpy as np

from feedline.core.chunk import Chunk, concatenate, merge
from feedline.core.permutation import Positions
from feedline.core.rng import Keys, as_keys, combine, combine_all
from feedline.plan.mixing import ROUND, Mix
from feedline.plan.node import INFINITE, Node
from feedline.plan.orders import next_laps
from feedline.runtime.index.access import Access, size_of
from feedline.runtime.stage.task import Env, Selection
from feedline.runtime.stream.cursor import Cursor, InputStates, Mark, Reader, Scope, Span, State

_ROUNDS_AT_ONCE = 256


def _empty_input(number: int) -> ValueError:
    return ValueError(f"mix cannot keep to its weights, since datasets[{number}] gives no rows")


def _round_keys(node: Mix, laps: Keys, env: Env) -> Keys:
    return combine_all(env.salt(node.id), laps) if node.frozen is None else as_keys(node.frozen)


class MixAccess(Access):
    node: Mix

    def _locate(self, selection: Selection, env: Env) -> tuple[Positions, Positions]:
        numbers, places = np.divmod(selection.indices, ROUND)
        keys = np.broadcast_to(_round_keys(self.node, selection.laps, env), numbers.shape)
        changes = np.concatenate([[True], (numbers[1:] != numbers[:-1]) | (keys[1:] != keys[:-1])])
        firsts, runs = np.flatnonzero(changes), np.cumsum(changes) - 1
        found = np.empty((2, len(numbers)), np.int64)
        for start in range(0, len(firsts), _ROUNDS_AT_ONCE):
            chosen = firsts[start : start + _ROUNDS_AT_ONCE]
            rows = slice(*np.searchsorted(runs, [start, start + _ROUNDS_AT_ONCE]))
            tables = self.node.rounds(numbers[chosen], keys[chosen], size_of(self.node))
            found[:, rows] = [table[runs[rows] - start, places[rows]] for table in tables]
        return found[0], found[1]

    def fetch(self, selection: Selection, env: Env) -> Chunk:
        owners, indices = self._locate(selection, env)
        chunks = []
        for owner in np.unique(owners).tolist():
            if not (size := size_of(self.node.parts[owner])):
                raise _empty_input(owner)
            rows = np.flatnonzero(owners == owner)
            occurrences, positions = np.divmod(indices[rows], size)
            part = selection.part(rows, positions)
            chunks.append(self.inputs[owner].fetch(replace(part, laps=next_laps(part.laps, occurrences)), env))
        return merge(chunks)


class LapState(TypedDict):
    lap: int
    input: State | None


class _Input:
    """One stream of a mix. `mark(0)` is its state after the rows that were taken."""

    def __init__(self, node: Node, scope: Scope, state: State | None) -> None:
        self._node, self._scope = node, scope
        self._open(*((state["lap"], state["input"]) if state else (0, None)))

    def _open(self, lap: int, state: State | None) -> None:
        scope = replace(self._scope, lap=combine(self._scope.lap, lap)) if lap else self._scope
        self.lap, self.fresh = lap, state is None
        self.cursor = scope.open(self._node, state, failed=True)
        self.reader = Reader(self.cursor)
        self.mark: Mark = lambda _: {"lap": lap, "input": state}

    def restart(self) -> None:
        self.cursor.close()
        self._open(self.lap + 1, None)

    def take(self, count: int) -> tuple[Chunk | None, Mark]:
        """The rows, and the state after any number of them."""
        before, lap = self.mark, self.lap
        if not count or (span := self.reader.take(count)) is None:
            return None, before
        inner, self.fresh = span.mark, False
        self.mark = lambda _: {"lap": lap, "input": inner(count)}
        return span.chunk, lambda used: {"lap": lap, "input": inner(used)} if used else before(0)


class MixState(TypedDict):
    position: int
    inputs: list[LapState]


class MixCursor(Cursor):
    form = MixState

    @classmethod
    def input_states(cls, node: Mix, state: MixState) -> InputStates:
        if len(state["inputs"]) != len(node.parts) or state["position"] > (node.length() or INFINITE):
            return None
        return zip(node.parts, (saved["input"] for saved in state["inputs"]), strict=True)

    def __init__(self, node: Mix, scope: Scope, state: MixState | None) -> None:
        self._node, self._live = node, node.live
        self._keys = _round_keys(node, as_keys(scope.lap), scope.env)
        self._length = length if (length := node.length()) is not None else INFINITE
        self._until_spent = node.stop == "all" and length is None
        self._position = state["position"] if state else 0
        states: Sequence[LapState | None] = state["inputs"] if state else [None] * len(node.parts)
        self._parts = [_Input(part, scope, saved) for part, saved in zip(node.parts, states, strict=True)]
        self.inputs = tuple(part.cursor for part in self._parts)
        self._round: tuple[int, Positions] | None = None

    def _owners(self, want: int) -> Positions:
        """The inputs of the next rows, as far as the end of the round."""
        number, place = divmod(self._position, ROUND)
        if self._round is None or self._round[0] != number:
            self._round = number, self._node.rounds(np.array([number]), self._keys, self._length)[0][0]
        return self._round[1][place : place + min(want if self._live else ROUND, self._length - self._position)]

    def next(self, want: int) -> Span | None:
        while len(owners := self._owners(want)):
            wanted = np.bincount(owners, minlength=len(self._parts)).tolist()
            end = len(owners)
            for number, (part, count) in enumerate(zip(self._parts, wanted, strict=True)):
                part.reader.fill(count)
                if part.reader.buffered < count:
                    end = min(end, int(np.flatnonzero(owners == number)[part.reader.buffered]))
            if end:
                return self._interleave(owners[:end])
            if not self._go_on(int(owners[0])):
                break
        return None

    def _go_on(self, number: int) -> bool:
        """Deals with an input that has no row for its turn."""
        part = self._parts[number]
        part.reader.check()
        if self._node.stop == "first":
            return False
        if part.fresh:
            raise _empty_input(number)
        if self._until_spent and not part.lap and all(other.lap for other in self._parts if other is not part):
            return False
        part.restart()
        self.inputs = tuple(part.cursor for part in self._parts)
        return True

    def _interleave(self, owners: Positions) -> Span:
        counts = np.bincount(owners, minlength=len(self._parts)).tolist()
        chunks, marks = zip(*(part.take(n) for part, n in zip(self._parts, counts, strict=True)), strict=True)
        order = np.empty(len(owners), np.int64)
        order[np.argsort(owners, kind="stable")] = np.arange(len(owners))
        first = self._position
        self._position += len(owners)

        def mark(count: int) -> State:
            used = np.bincount(owners[:count], minlength=len(marks)).tolist()
            return {"position": first + count, "inputs": [part(n) for part, n in zip(marks, used, strict=True)]}

        return Span(concatenate([chunk for chunk in chunks if chunk is not None]).take(order), mark)
