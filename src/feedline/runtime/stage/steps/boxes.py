"""Runs operators that drop boxes, and notices the columns that they leave out of step."""

from collections.abc import Sequence
from typing import Any

from feedline.core.chunk import Chunk
from feedline.core.notices import Notice, report
from feedline.plan.rowwise import Op
from feedline.runtime.stage.steps.apply import Apply
from feedline.runtime.stage.task import Env


def _length(value: Any) -> int | None:
    return len(value) if isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0 else None


def _entries(value: Any, boxes: Any) -> Any:
    """How many entries it has. Where `boxes` are those of several samples, as for a mosaic, how many for each."""
    several = _length(boxes) and _length(boxes[0]) is not None and all(map(_length, boxes[0]))
    return [_length(part) for part in value] if several and _length(value) else _length(value)


class ApplyToBoxes(Apply):
    """A column counts as having an entry for each box until a row shows otherwise."""

    def __init__(self, ops: Sequence[Op], others: Sequence[str], width: int | None, named: bool) -> None:
        super().__init__(ops, len(others), width, named)
        self.others = others
        self.place = len(others) + next(op.transform.boxes_at for op in ops if op.transform.boxes_at is not None)
        self._cleared: set[int] = set()

    def __call__(self, chunk: Chunk, env: Env) -> Chunk:
        result = super().__call__(chunk, env)
        if min(len(chunk.columns), len(result.columns)) <= self.place:
            return result
        given = dict(zip(chunk.positions.tolist(), chunk.columns[self.place], strict=True))
        before = [given[position] for position in result.positions.tolist()]
        counts = [_entries(boxes, boxes) for boxes in before]
        changed = [row for row, boxes in enumerate(result.columns[self.place]) if _length(boxes) != counts[row]]
        for at, name in enumerate(self.others):
            if list(map(_entries, result.columns[at], before)) != counts:
                self._cleared.add(at)
            if changed and at not in self._cleared:
                finding = f"{self.label} changed the number of boxes, but not the entries of column {name!r}"
                advice = (
                    "If they belong to the boxes, name the column in Joint's labels= or instance_masks=, "
                    "or leave it out with project() first"
                )
                report(Notice(finding, finding, advice, int(result.origins[changed[0]])))
        return result
