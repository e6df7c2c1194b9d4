"""Cursors hold the positions of a pass. All of them live on the caller's thread.

A cursor's state is never read from the cursor, which runs ahead of the consumer. Each span of rows carries a `mark`
that gives the state after any number of them, so a checkpoint describes exactly what was delivered.
"""

import bisect
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import numpy as np

from feedline.core.chunk import Chunk, concatenate
from feedline.core.errors import warn
from feedline.core.rng import combine
from feedline.plan.node import Node, walk
from feedline.runtime.failures import FailureLog
from feedline.runtime.origins import Origins
from feedline.runtime.settings import Settings
from feedline.runtime.stage.task import Env
from feedline.runtime.state.forms import State as State
from feedline.runtime.trace import Trace

_MOST_WANTED = 2**31

if TYPE_CHECKING:
    from feedline.runtime.stats.clock import ConsumerClock

Mark = Callable[[int], State]
Reaching = Callable[[State, Callable[[], State | None]], State]
"""For a cursor that holds rows: takes its input's state before those, and a way to the state after them."""


class Input(NamedTuple):
    """An input's part of a state. By the rest of that state, it has given at least `rows` rows."""

    node: Node
    state: State | None
    rows: int = 0


InputStates = Iterable[Input] | None


@dataclass(frozen=True, slots=True)
class Span:
    """At least one row. `mark(n)` resumes after the first n. A mark must not keep rows alive."""

    chunk: Chunk
    mark: Mark

    def __len__(self) -> int:
        return len(self.chunk)

    def part(self, begin: int, end: int) -> "Span":
        if begin == 0 and end == len(self):
            return self
        mark = self.mark
        return Span(self.chunk.take(slice(begin, end)), lambda count: mark(begin + count))


class LostBatch(list[BaseException]):
    """What a pass gives in place of a batch that failed, where it goes on after errors.

    Pop the error to raise it. If it stayed here, its traceback would keep the pass and its workers alive in a cycle.
    """


def lost_batch(error: BaseException, mark: Mark) -> Span:
    return Span(Chunk([[LostBatch([error])]], np.zeros(1, np.uint64), np.zeros(1, np.int64)), mark)


def join_spans(spans: list[Span]) -> Span:
    if len(spans) == 1:
        return spans[0]
    marks = [span.mark for span in spans]
    starts = list(itertools.accumulate(map(len, spans[:-1]), initial=0))

    def mark(count: int) -> State:
        piece = max(0, bisect.bisect_left(starts, count) - 1)
        return marks[piece](count - starts[piece])

    return Span(concatenate([span.chunk for span in spans]), mark)


class Cursor:
    """Subclasses take `(node, scope, state)`, where `state` comes from one of their marks or is None."""

    form: ClassVar[type | None] = None
    """The TypedDict of its state, or None if its input's state is its own."""
    counter: ClassVar[str] = ""
    """The key of its state that no number of rows given can exceed."""
    inputs: tuple["Cursor", ...] = ()

    @classmethod
    def most_given(cls, node: Any, state: Any) -> int | None:
        """How many rows can have come before a sound state, if it tells."""
        return state[cls.counter] if cls.counter else None

    @classmethod
    def least_taken(cls, state: Any, given: int) -> int:
        """For a cursor that counts nothing itself: how many rows of its input it took to give that many."""
        return given if cls.form is None else 0

    @classmethod
    def input_states(cls, node: Any, state: Any) -> InputStates:
        """The inputs' parts of a state that has the right form, or None if its numbers are out of reach."""
        if cls.form is None:
            return [Input(node.input, state)]
        if "inputs" in state:
            return map(Input, node.inputs, state["inputs"]) if len(state["inputs"]) == len(node.inputs) else None
        return [Input(node.input, state["input"])] if "input" in state else []

    def next(self, want: int) -> Span | None:
        """Any number of rows, or None at the end. A live source is asked for no more than `want`."""
        return self.inputs[0].next(want)

    def close(self) -> None:
        for cursor in self.inputs:
            cursor.close()

    def tree(self) -> Iterator["Cursor"]:
        yield self
        for cursor in self.inputs:
            yield from cursor.tree()


class Opener(Protocol):
    plan: Node
    settings: Settings
    clock: "ConsumerClock"
    origins: Origins
    bases: dict[str, int]
    kept: dict[Node, Any]
    reaching: Reaching
    trace: Trace | None

    def open(self, node: Node, scope: "Scope", state: State | None, batch: int | None, failed: bool) -> Cursor: ...


class VirtualShard(NamedTuple):
    """Which one a cursor runs, how many its rank runs, and whether they go on without end."""

    number: int
    on_this_rank: int
    endless: bool


@dataclass(frozen=True)
class Scope:
    """What a cursor knows of its pass."""

    program: Opener
    env: Env
    log: FailureLog
    lap: int = 0
    advice: str | None = None
    shard: VirtualShard | None = None
    strict: bool | None = None
    """That of `load_state_dict`, if the pass starts from a state that must be within its reach."""

    def out_of_reach(self, node: Node, input_ended: bool = True) -> None:
        """A resumed cursor has found that no pass comes to its state. If this returns, it goes on as near as it can.

        It only warns where the saved pass may have had other rows: bad samples need not be bad again, and user code
        may draw from generators of its own, and so fill a window in another way.
        """
        if self.strict is None:
            return
        message = f"this pass over {node.describe()} does not come to the position that was loaded"
        may_vary = not input_ended and any(part.user_code and part.inputs for part in walk(node))
        if self.strict and self.env.on_error == "raise" and not may_vary:
            raise ValueError(
                f"{message}. Either the state is damaged, or the rows are not those that it was saved with. "
                "Load it with strict=False to go on from the nearest place"
            )
        warn(f"{message}, so it goes on from the nearest place. Some rows may be left out or come twice")

    @property
    def order_lap(self) -> int:
        """Keys an order that is drawn for a stream, so that the virtual shards do not all draw the same."""
        return self.lap if self.shard is None else combine(self.lap, "shard", self.shard.number)

    def open(self, node: Node, state: State | None, *, batch: int | None = None, failed: bool = False) -> Cursor:
        """Opens an input.

        `batch` is the size of the batches that its rows go straight into. A cursor that never looks at values
        passes `faults=True`, and then gets unreadable records as marked rows.
        """
        return self.program.open(node, self, state, batch, failed)

    def goes_on_after_errors(self, node: Node) -> bool:
        """Only the last node can, since no later step would know what to do with a `LostBatch`."""
        return self.program.settings.outlives_errors and node is self.program.plan

    def paired(self) -> "Scope":
        """For streams that are read side by side, where one missing row would mispair all later ones."""
        advice = "No sample can be left out of a zipped stream, since the rows after it would be mispaired."
        return replace(self, env=replace(self.env, on_error="raise"), advice=advice)


class Reader:
    """Cuts a cursor's spans at any row. The cursor's exception waits until the rows before it are taken."""

    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._spans: deque[Span] = deque()
        self._used = 0
        self._error: Exception | None = None
        self.buffered = 0
        self.ended = False

    def fill(self, count: int, want: int = 0) -> None:
        """Reads until `count` rows are buffered, or the input ends."""
        while self.buffered < count and not self.ended:
            try:
                span = self._cursor.next(min(max(count, want) - self.buffered, _MOST_WANTED))
            except Exception as error:
                span, self._error = None, error
            if span is None:
                self.ended = True
            else:
                self._spans.append(span)
                self.buffered += len(span)

    def peek(self) -> Iterator[Chunk]:
        """The buffered rows."""
        return (span.chunk.take(slice(0 if at else self._used, None)) for at, span in enumerate(self._spans))

    def look(self, count: int) -> Span:
        """The next `count` of the buffered rows, which stay to be taken."""
        pieces, begin = [], self._used
        for span in self._spans:
            if count:
                pieces.append(span.part(begin, min(len(span), begin + count)))
                count, begin = count - len(pieces[-1]), 0
        return join_spans(pieces)

    def check(self) -> None:
        """Raises if the input ended with an exception. Call it before acting on a short read."""
        if self._error is not None:
            raise self._error

    def take(self, count: int) -> Span | None:
        """Exactly `count` rows, or fewer at the end."""
        self.fill(count)
        if not self.buffered:
            self.check()
            return None
        count = min(count, self.buffered)
        self.buffered -= count
        pieces = []
        while count:
            span, begin = self._spans[0], self._used
            self._used = min(len(span), begin + count)
            pieces.append(span.part(begin, self._used))
            count -= self._used - begin
            if self._used == len(span):
                self._spans.popleft()
                self._used = 0
        return join_spans(pieces)

    def take_units(self, unit: int, want: int, limit: int | None = None) -> Span | None:
        """A whole number of units that needs little copying, or what is left at the end."""
        self.fill(unit, want)
        ready = len(self._spans[0]) - self._used if self._spans else 0
        return self.take(max(unit, min(ready, limit or ready) // unit * unit))
