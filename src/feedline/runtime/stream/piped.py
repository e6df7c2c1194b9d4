"""Runs a pipe's routine: a Python generator over the rows of other cursors.

A generator's stack cannot be saved. So the state is an anchor, the inputs' positions at a moment when the routine
held nothing, and the number of elements to make again from there. Where anchors lie depends on the data alone.
"""

import bisect
import contextlib
import itertools
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, TypedDict

import numpy as np

from feedline.core.chunk import Chunk, Failure
from feedline.core.rng import as_keys, combine
from feedline.plan.pipes import Ahead, Declared, FailedElement, Piped
from feedline.runtime.index.access import sample_keys
from feedline.runtime.stream.cursor import Cursor, InputStates, Mark, Scope, Span, State
from feedline.usercode import seeding
from feedline.usercode.iterating import check_replay

_ANCHOR_DISTANCE = 64
"""The fewest elements between two anchors. User code is seeded at each, so changing it changes users' draws."""
_VISIT_SECONDS = 0.004
_LONGEST_VISIT = 4096


PipedState = TypedDict("PipedState", {"items": int, "from": int, "carry": Any, "inputs": list[State | None]})


class _Tap:
    """How far a routine has read an input."""

    def __init__(self, state: State | None) -> None:
        self.start = state
        self.mark: Mark | None = None
        self.row = 0


class _Anchor(NamedTuple):
    made: int
    carry: Any
    places: list[tuple[State | None, Mark | None, int]]

    def state(self, items: int) -> State:
        inputs = [start if mark is None else mark(row) for start, mark, row in self.places]
        return {"items": items, "from": self.made, "carry": self.carry, "inputs": inputs}


class _Run:
    """What `plan.pipes.Run` describes. It does not refer to its cursor, so dropping that frees the rows at once."""

    def __init__(self, node: Piped, scope: Scope, state: State | None) -> None:
        self._node, self._scope = node, scope
        self._taps = [_Tap(saved) for saved in (state["inputs"] if state else [None] * len(node.parts))]
        self._laps = [0] * len(node.parts)
        self.key = combine(scope.env.salt(node.id), scope.lap)
        self.unseeded_key = combine(scope.env.epoch, scope.lap)
        self.carry = state["carry"] if state else None
        self.made: int = state["from"] if state else 0
        self.origin: int | None = None
        self.want = 1
        self.handing_over = False
        self.cursors: list[Cursor] = []
        self.input_error: BaseException | None = None
        self.anchors = [self._anchor(self.carry, 0)]

    def open(self, part: int = 0) -> Iterator[Any]:
        lap, tap, scope = self._laps[part], self._taps[part], self._scope
        self._laps[part] += 1
        if lap:
            tap, scope = _Tap(None), replace(scope, lap=combine(scope.lap, lap))
        if self._node.paired:
            scope = scope.paired()
        return self._elements(scope, part, tap)

    def _elements(self, scope: Scope, part: int, tap: _Tap) -> Iterator[Any]:
        cursor = None
        try:
            cursor = scope.open(self._node.parts[part], tap.start)
            self.cursors.append(cursor)
            while (span := cursor.next(self.want)) is not None:
                tap.mark, origins, column = span.mark, span.chunk.origins.tolist(), span.chunk.columns[0]
                del span
                for tap.row, self.origin, element in zip(itertools.count(1), origins, column):
                    yield element
                del column, element
        except Exception as error:
            self.input_error = error
            raise
        finally:
            if cursor in self.cursors:
                self.cursors.remove(cursor)
                cursor.close()

    def _anchor(self, carry: Any, unread: int) -> _Anchor:
        return _Anchor(self.made, carry, [(tap.start, tap.mark, tap.row - unread) for tap in self._taps])

    def settle(self, carry: Any = None, unread: int = 0) -> None:
        if self.made - self.anchors[-1].made >= _ANCHOR_DISTANCE:
            self.anchors.append(self._anchor(carry, unread))
            if self._node.user_code:
                seeding.seed_all(combine(self.key, self.made))

    def hand_over(self) -> None:
        self.handing_over = True


class PipedCursor(Cursor):
    form, counter = PipedState, "items"

    @classmethod
    def input_states(cls, node: Piped, state: PipedState) -> InputStates:
        if made := state["from"]:
            anchored = _ANCHOR_DISTANCE <= made <= state["items"] and node.carries(state["carry"], made)
        else:
            anchored = state["carry"] is None and not any(state["inputs"])
        return super().input_states(node, state) if anchored else None

    def __init__(self, node: Piped, scope: Scope, state: PipedState | None) -> None:
        self._node, self._scope, self._live = node, scope, node.live
        self._run = run = _Run(node, scope, state)
        self._goal = state["items"] if state else 0
        self._elements: Iterator[Any] | None = None
        self._own_origin = scope.program.origins.in_file(node.label, "item")
        self._context: contextlib.AbstractContextManager[None] = contextlib.nullcontext()
        if node.user_code:
            self._context = seeding.IteratorContext(combine(run.key, run.made), scope.env.epoch)
        self._ahead = 1
        self._error: BaseException | None = None
        self._ended = False

    def next(self, want: int) -> Span | None:
        run, elements, origins = self._run, list[Any](), list[int]()
        if not self._ended:
            run.want = 1 if self._node.expands else want
            start = time.perf_counter()
            with self._context:
                self._visit(want if self._live else self._ahead, elements, origins)
            affordable = _VISIT_SECONDS * len(elements) / (time.perf_counter() - start + 1e-9)
            self._ahead = max(1, int(min(affordable, 4 * self._ahead, _LONGEST_VISIT)))
            self.inputs = tuple(run.cursors)
        if elements:
            return self._span(elements, origins)
        if self._error is not None:
            raise self._error
        return None

    def _visit(self, count: int, elements: list[Any], origins: list[int]) -> None:
        run, own = self._run, self._own_origin
        try:
            if self._elements is None:
                self._elements = self._node.routine(run)
                self._wind(self._elements)
            run.handing_over = False
            for element in self._elements:
                elements.append(element)
                origins.append(own + run.made if run.origin is None else run.origin)
                run.made += 1
                if len(elements) == count or run.handing_over:
                    return
        except Exception as error:
            # A generator cannot go on after an exception, so skipping would end the epoch early in silence.
            failure = Failure(run.made, own + run.made if run.origin is None else run.origin, self._node.label, error)
            self._error = error if error is run.input_error else self._scope.log.exception(failure)
        self._ended = True

    def _wind(self, elements: Iterator[Any]) -> None:
        run = self._run
        for _ in itertools.islice(elements, self._goal - run.made):
            run.made += 1
        check_replay(self._goal, run.made)

    def _span(self, elements: list[Any], origins: list[int]) -> Span:
        node, run = self._node, self._run
        first, anchors = run.made - len(elements), run.anchors
        run.anchors = anchors[-1:]
        keys = sample_keys(node.id, np.arange(first, run.made), as_keys(self._scope.lap))
        chunk = Chunk([elements], keys, np.array(origins, np.int64))
        if node.may_fail and FailedElement in set(map(type, elements)):
            chunk.failed = [
                Failure(0, origin, node.label, element.error) if type(element) is FailedElement else None
                for element, origin in zip(elements, origins, strict=True)
            ]

        def mark(count: int) -> State:
            latest = bisect.bisect_right(anchors, first + count, key=lambda anchor: anchor.made) - 1
            return anchors[latest].state(first + count)

        return Span(chunk, mark)

    def close(self) -> None:
        elements, self._elements, self._ended = self._elements, None, True
        try:
            if hasattr(elements, "close"):
                elements.close()  # type: ignore[union-attr]
        finally:
            self.inputs, self._run.cursors = tuple(self._run.cursors), []
            super().close()


class AheadCursor(Cursor):
    def __init__(self, node: Ahead, scope: Scope, state: State | None) -> None:
        self._size = node.size
        self.inputs = (scope.open(node.input, state),)

    def next(self, want: int) -> Span | None:
        return self.inputs[0].next(self._size)


class DeclaredCursor(Cursor):
    def __init__(self, node: Declared, scope: Scope, state: State | None) -> None:
        self.inputs = (scope.open(node.input, state),)
