"""The branches of a fork.

Every branch runs the same copy of the forked plan, so all get the same rows whether or not they share a cursor.
Sharing only saves the work, and a branch that cannot keep up, or that resumes elsewhere, goes its own way.
"""

import weakref
from collections import deque

from feedline.plan.node import walk
from feedline.plan.pipes import Branch
from feedline.runtime.failures import FailureLog
from feedline.runtime.stream.cursor import Cursor, Mark, Scope, Span, State
from feedline.usercode.copying import snapshot

_ALWAYS_HELD_BYTES = 64 * 2**20
"""Stages read ahead by bytes, so branches that are consumed in step may still be many rows apart."""


class _Shared:
    """One cursor, and the spans that some branch has not taken yet. `first` is the number of the oldest."""

    def __init__(self, cursor: Cursor, state: State | None, branches: int, patience: int) -> None:
        self.cursor: Cursor | None = cursor
        self.state, self.expected, self._patience = state, branches, patience
        self.places: dict[int, int] = {}
        self.first = 0
        self.ended = False
        self._spans: deque[tuple[Span, int]] = deque()
        self._rows = self._bytes = 0

    def holds(self, branch: int) -> bool:
        place = self.places[branch] - self.first
        return place >= 0 and (place < len(self._spans) or self.ended or self.cursor is not None)

    def next(self, branch: int, want: int) -> Span | None:
        place = self.places[branch] - self.first
        if place == len(self._spans):
            # After an exception it stays None, so that each other branch meets that exception by itself.
            cursor, self.cursor = self.cursor, None
            if cursor is None:
                return None
            try:
                span = cursor.next(want)
            except BaseException:
                cursor.close()
                raise
            if span is None:
                self.ended = True
                cursor.close()
                return None
            self.cursor, size = cursor, span.chunk.estimate_bytes()
            self._spans.append((span, size))
            self._rows, self._bytes = self._rows + len(span), self._bytes + size
        span = self._spans[place][0]
        self.places[branch] += 1
        self._forget()
        kept = bool(self._spans) and self.places[branch] > self.first
        return Span(span.chunk.with_columns(snapshot(span.chunk.columns)), span.mark) if kept else span

    def _forget(self) -> None:
        needed = 0 if self.expected > 0 else min(self.places.values(), default=self.first + len(self._spans))
        while self._spans and (
            self.first < needed or (self._rows > self._patience and self._bytes > _ALWAYS_HELD_BYTES)
        ):
            span, size = self._spans.popleft()
            self.first, self._rows, self._bytes = self.first + 1, self._rows - len(span), self._bytes - size

    def leave(self, branch: int) -> None:
        del self.places[branch]
        self._forget()
        if not self.places and self.cursor is not None:
            cursor, self.cursor = self.cursor, None
            cursor.close()


# A pass is known by its log.
_passes: weakref.WeakKeyDictionary[FailureLog, dict[object, _Shared]] = weakref.WeakKeyDictionary()


class BranchCursor(Cursor):
    def __init__(self, node: Branch, scope: Scope, state: State | None) -> None:
        plan = scope.program.plan
        branches = [other for other in walk(plan) if isinstance(other, Branch) and other.fork is node.fork]
        self._input, self._scope, self._start = branches[0].input, scope, state
        self._last: tuple[Mark, int] | None = None
        self._forks, self._key = _passes.setdefault(scope.log, {}), (node.fork, scope.env)
        shared = self._forks.get(self._key)
        if shared is None or shared.expected <= 0 or shared.state != {"lap": scope.lap, "input": state}:
            start = {"lap": scope.lap, "input": state}
            shared = _Shared(scope.open(self._input, state), start, len(branches), node.patience)
            self._forks[self._key] = shared
        shared.expected -= 1
        shared.places[id(self)] = 0
        self._shared: _Shared | None = shared

    def next(self, want: int) -> Span | None:
        if self._shared is not None and not self._shared.holds(id(self)):
            self.close()
            state = self._start if self._last is None else self._last[0](self._last[1])
            self.inputs = (self._scope.open(self._input, state),)
        if self._shared is None:
            return self.inputs[0].next(want) if self.inputs else None
        if (span := self._shared.next(id(self), want)) is not None:
            self._last = (span.mark, len(span))
        return span

    def close(self) -> None:
        shared, self._shared = self._shared, None
        if shared is not None:
            shared.leave(id(self))
        super().close()
