"""A pipe's `in_memory_cache`. What it holds is a function of the seed, so a new process can make it again."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from feedline.core.chunk import Chunk
from feedline.plan.analysis.fingerprint import fingerprint
from feedline.plan.pipes import Remember
from feedline.runtime.stream.cursor import Cursor, Scope, Span
from feedline.runtime.stream.iterate import ItemCount
from feedline.usercode.copying import snapshot


class RememberCursor(Cursor):
    """Its state is a count of rows. A resume with nothing in memory reads those rows again, and keeps them."""

    form, counter = ItemCount, "items"

    def __init__(self, node: Remember, scope: Scope, state: ItemCount | None) -> None:
        self._skip = state["items"] if state else 0
        self._node, self._scope, self._position = node, scope, 0
        self._want = [1]
        self._chunks = _chunks(node, scope, self._want)

    def next(self, want: int) -> Span | None:
        self._want[0] = want
        for chunk in self._chunks:
            first = self._position
            self._position += len(chunk)
            if self._position > self._skip:
                span = Span(chunk, lambda count: {"items": first + count})  # noqa: B023
                return span.part(max(0, self._skip - first), len(chunk))
        if self._position < self._skip:
            self._skip = 0
            self._scope.out_of_reach(self._node)
        return None

    def close(self) -> None:
        self._chunks.close()


def _chunks(node: Remember, scope: Scope, want: list[int]) -> Generator[Chunk, None, None]:
    memory, plan = node.memory, [*fingerprint(node.input), node.input.describe()]
    hit = memory.plan == plan
    kept, state, seed = (memory.chunks, memory.state, memory.seed) if hit else ([], None, scope.env.seed)
    origin = scope.program.origins.in_file("in_memory_cache", "item")
    whole = hit and memory.whole
    for chunk in kept:
        yield replace(chunk, columns=snapshot(chunk.columns), origins=np.arange(origin, origin + len(chunk)))
        origin += len(chunk)
    if whole:
        return
    cursor = replace(scope, env=replace(scope.env, seed=seed, epoch=0), lap=0).open(node.input, state)
    size, last, full = 0, None, hit
    try:
        while (span := cursor.next(want[0])) is not None:
            size += span.chunk.estimate_bytes()
            full = full or (node.limit is not None and size > node.limit)
            if not full:
                kept.append(span.chunk.with_columns(snapshot(span.chunk.columns)))
                last = (span.mark, len(span))
            yield span.chunk
    finally:
        cursor.close()
    if not hit:
        memory.plan, memory.chunks, memory.seed, memory.whole = plan, kept, seed, not full
        memory.state = last[0](last[1]) if last and full else None
