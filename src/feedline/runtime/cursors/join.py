"""Several streams as one."""

from feedline.plan.structure import Concat, Zip
from feedline.runtime.access import zip_chunks
from feedline.runtime.cursor import Cursor, Reader, Scope, Span, State
from feedline.runtime.cursors.registry import cursor_for, may_fault
from feedline.runtime.cursors.reorder import within

may_fault.register(Concat, lambda node: not node.folds and any(map(may_fault, node.parts)))


@cursor_for(Concat)
class ConcatCursor(Cursor):
    def __init__(self, node: Concat, scope: Scope, state: State | None) -> None:
        self._parts, self._scope = node.parts, scope
        self._turn = state["part"] if state else 0
        self._open(state and state["input"])

    def _open(self, state: State | None) -> None:
        self.close()
        more = self._turn < len(self._parts)
        self.inputs = (self._scope.open(self._parts[self._turn], state, faults=True),) if more else ()

    def next(self, want: int) -> Span | None:
        while self.inputs:
            if (span := self.inputs[0].next(want)) is not None:
                return within(span, part=self._turn)
            self._turn += 1
            self._open(None)
        return None


@cursor_for(Zip)
class ZipCursor(Cursor):
    def __init__(self, node: Zip, scope: Scope, state: State | None) -> None:
        states = state["inputs"] if state else [None] * len(node.parts)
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
