"""Several streams as one."""

from collections.abc import Sequence
from typing import TypedDict

from feedline.plan.structure import Concat, Zip
from feedline.runtime.index.access import zip_chunks
from feedline.runtime.stream.cursor import Cursor, Input, InputStates, Reader, Scope, Span, State
from feedline.runtime.stream.reorder import within


class ConcatState(TypedDict):
    part: int
    input: State


class ConcatCursor(Cursor):
    form = ConcatState

    @classmethod
    def input_states(cls, node: Concat, state: ConcatState) -> InputStates:
        return [Input(node.parts[state["part"]], state["input"])] if state["part"] < len(node.parts) else None

    def __init__(self, node: Concat, scope: Scope, state: ConcatState | None) -> None:
        self._parts, self._scope = node.parts, scope
        self._part = state["part"] if state else 0
        self._open(state["input"] if state else None)

    def _open(self, state: State | None) -> None:
        self.close()
        more = self._part < len(self._parts)
        self.inputs = (self._scope.open(self._parts[self._part], state, failed=True),) if more else ()

    def next(self, want: int) -> Span | None:
        while self.inputs:
            if (span := self.inputs[0].next(want)) is not None:
                return within(span, part=self._part)
            self._part += 1
            self._open(None)
        return None


class ZipState(TypedDict):
    inputs: list[State]


class ZipCursor(Cursor):
    form = ZipState

    def __init__(self, node: Zip, scope: Scope, state: ZipState | None) -> None:
        states: Sequence[State | None] = state["inputs"] if state else [None] * len(node.parts)
        self.inputs = tuple(scope.paired().open(part, saved) for part, saved in zip(node.parts, states, strict=True))
        self._readers = [Reader(cursor) for cursor in self.inputs]

    def next(self, want: int) -> Span | None:
        for reader in self._readers:
            reader.fill(1, want)
            if not reader.buffered:
                reader.check()
                return None
        rows = min(reader.buffered for reader in self._readers)
        spans = [span for reader in self._readers if (span := reader.take(rows)) is not None]
        marks = [span.mark for span in spans]
        return Span(zip_chunks([span.chunk for span in spans]), lambda count: {"inputs": [m(count) for m in marks]})
