"""`on_error="replace"` on a stream, where no other record can be fetched: the last good row stands in.

Bad rows at the very start wait for the first good one. A checkpoint reaches back to the row that would stand in
next, so that a resumed pass has it too.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from feedline.core.chunk import Chunk, merge
from feedline.core.rng import combine_all
from feedline.runtime.stage.feeds import Task
from feedline.runtime.stream.cursor import Mark
from feedline.usercode.copying import snapshot


class Substitutes:
    def __init__(self) -> None:
        self._substitute: Chunk | None = None
        self._anchor: tuple[int, Mark] | None = None
        self._owed: list[int] = []

    def fill(self, chunk: Chunk, task: Task, seed_rows: int) -> tuple[Chunk, Callable[[int], tuple[int, Mark]]]:
        """The chunk with a row for each failure, and for each position the place that a resume must start from."""
        earlier, mark, good = self._anchor or (task.start, task.mark), task.mark, chunk.positions

        def anchors(position: int) -> tuple[int, Mark]:
            before = int(np.searchsorted(good, position))
            return (int(good[before - 1]) // seed_rows * seed_rows, mark) if before else earlier

        self._anchor = anchors(task.start + task.count)
        self._owed += sorted({failure.position for failure in chunk.failures} - set(good.tolist()))
        chunk = replace(chunk, seed_groups=None, failures=())
        parts = [chunk]
        if self._substitute is not None or len(chunk):
            for position in self._owed:
                before = int(np.searchsorted(good, position))
                substitute = (
                    self._substitute if self._substitute and not before else chunk.take(np.array([max(0, before - 1)]))
                )
                distance = np.array([position]) - substitute.positions
                keys = combine_all(substitute.keys, distance)
                parts.append(
                    replace(substitute, columns=snapshot(substitute.columns), keys=keys, positions=np.array([position]))
                )
            self._owed = []
        if len(chunk):
            last = chunk.take(np.array([len(chunk) - 1]))
            self._substitute = last.with_columns(snapshot(last.columns))
        return merge(parts), anchors
