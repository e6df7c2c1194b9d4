"""Divides the caller's time: into the consumer's own, its waiting for data, and each cursor's share of that."""

import time
from collections import Counter, deque
from dataclasses import dataclass

from feedline.deferred import Tally
from feedline.plan.node import Node
from feedline.runtime.stats.meter import TIMELINE_EVENTS, Event
from feedline.runtime.stream.cursor import Cursor, Span


@dataclass
class CursorCost:
    rows: int = 0
    seconds: float = 0.0


class ConsumerClock:
    def __init__(self) -> None:
        self.waiting = 0.0
        self.start_up = 0.0
        self.consuming = 0.0
        self.delivered = 0
        self.waits: deque[Event] = deque(maxlen=TIMELINE_EVENTS)
        self.cursors: dict[Node, CursorCost] = {}
        self.images: Tally = Counter()
        """Of the caller's thread, and of the readers of an iterable-style dataset."""
        self.in_inputs = 0.0
        self._left: float | None = None

    def wait_for(self, cursor: Cursor) -> Span | None:
        self.pause()
        start = time.perf_counter()
        span = cursor.next(1)
        self._left = time.perf_counter()
        rows = len(span) if span else 0
        self.waiting += self._left - start
        self.start_up = self.start_up or self.waiting
        self.delivered += rows
        self.waits.append(Event(start, self._left - start, "consumer", rows))
        return span

    def pause(self) -> None:
        if self._left is not None:
            self.consuming += time.perf_counter() - self._left
        self._left = None


class Timed(Cursor):
    """Charges `node` with a cursor's time, less that of its inputs. A stage has meters of its own, and no node."""

    def __init__(self, cursor: Cursor, clock: ConsumerClock, node: Node | None) -> None:
        self.inputs = (cursor,)
        self._clock = clock
        self._cost = CursorCost() if node is None else clock.cursors.setdefault(node, CursorCost())

    def next(self, want: int) -> Span | None:
        clock, start = self._clock, time.perf_counter()
        before = clock.in_inputs
        try:
            span = self.inputs[0].next(want)
        finally:
            elapsed = time.perf_counter() - start
            self._cost.seconds += elapsed - (clock.in_inputs - before)
            clock.in_inputs = before + elapsed
        self._cost.rows += len(span) if span else 0
        return span
