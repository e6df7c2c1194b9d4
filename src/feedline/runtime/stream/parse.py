"""Reads the files of a pipe one after another, a block at a time. At most one is open, and only while it is read."""

import contextlib
from collections.abc import Callable, Generator
from typing import TypedDict

import numpy as np

from feedline.core.chunk import Chunk, Failure
from feedline.core.errors import PipelineMistake
from feedline.core.rng import combine_all
from feedline.io.paths import shown
from feedline.plan.pipes import Parse, Parsed, ParseFailure
from feedline.runtime.stream.cursor import Cursor, Reader, Scope, Span, State


class ParseState(TypedDict):
    given: int
    input: State


class ParseCursor(Cursor):
    """Its state is the input's before the current file, and the number of that file's elements that were given.

    A failure takes the place of the rest of its file.
    """

    form = ParseState

    def __init__(self, node: Parse, scope: Scope, state: ParseState | None) -> None:
        self._node, self._scope = node, scope
        self.inputs = (scope.open(node.input, state["input"] if state else None),)
        self._reader = Reader(self.inputs[0])
        self._given = state["given"] if state else 0
        self._spans: Generator[Span, None, None] | None = None

    def next(self, want: int) -> Span | None:
        while self._spans is None or (span := next(self._spans, None)) is None:
            if (file := self._reader.take(1)) is None:
                if self._given:
                    self._given = 0
                    self._scope.out_of_reach(self._node)
                return None
            self._spans = _spans_of(self._node, file, self._given, self._scope.program.origins.in_file)
            self._given = 0
        return span

    def close(self) -> None:
        if self._spans is not None:
            self._spans.close()
        super().close()


def _spans_of(node: Parse, file: Span, given: int, in_file: Callable[[str, str], int]) -> Generator[Span, None, None]:
    element, origin, count = file.chunk.columns[0][0], int(file.chunk.origins[0]), 0
    try:
        if not (isinstance(element, tuple | list) and len(element) == 2):
            raise PipelineMistake(f"it needs (name, stream) pairs, such as open_files() gives, not {element!r:.80}")
        name = shown(str(element[0]))
        origin, base = in_file(name, ""), in_file(name, node.unit)
        with contextlib.closing(node.read(*element)) as blocks:
            for records in blocks:
                first, count = count, count + len(records.elements)
                if count > max(first, given):
                    yield _span(file, records, first, base).part(max(0, given - first), count - first)
        if count < given:
            raise PipelineMistake(f"the checkpoint was saved after {given:,} of its items, but it now has {count:,}")
        return
    except GeneratorExit:
        raise  # When the interpreter shuts down, the name below may be gone already.
    except ParseFailure as parse_failure:
        failure = Failure(0, base + parse_failure.place, node.label, parse_failure.__cause__ or parse_failure)
    except Exception as error:
        failure = Failure(0, origin, node.label, error)
    mark = file.mark
    chunk = Chunk([[None]], combine_all(file.chunk.keys, count), np.array([failure.origin]), failed=[failure])
    yield Span(chunk, lambda taken: {"input": mark(taken), "given": 0 if taken else count})


def _span(file: Span, records: Parsed, first: int, base: int) -> Span:
    places, mark = records.places, file.mark
    numbers = np.arange(places.start, places.stop) if isinstance(places, range) else np.array(places, np.int64)
    keys = combine_all(file.chunk.keys, np.arange(first, first + len(numbers)))
    return Span(Chunk([records.elements], keys, numbers + base), lambda n: {"input": mark(0), "given": first + n})
