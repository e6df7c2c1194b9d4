"""Finds the axis along which a column's length is counted. For sound it is not the first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from feedline.plan.node import Node
from feedline.plan.rowwise import Map, Select

_MOST_CHANNELS = 8


@dataclass(frozen=True)
class TimeAxis:
    """`axis` counts from the end, and `bands` is the length of the one before it. By default, the first axis counts.

    It is not `sure` after a step that may have changed the layout, such as a user's function. It then holds for the
    values that still look as they did, so a logarithm keeps it and a transposition does not.
    """

    axis: int | None = None
    bands: int | None = None
    sure: bool = True

    def of(self, value: Any) -> int:
        shape = getattr(value, "shape", ())
        if self.axis is None or len(shape) <= -self.axis:
            return 0
        before, length = shape[self.axis - 1], shape[self.axis]
        alike = before == self.bands if self.bands else before <= _MOST_CHANNELS and before < length
        return len(shape) + self.axis if self.sure or alike else 0


FIRST_AXIS = TimeAxis()


@dataclass(frozen=True)
class TimedColumn:
    """The column, by number, that a batching step measures along its time axis.

    Version 0.1.0 measured its first axis, or took `padded` for that, and its checkpoints count the batches that this
    gave. A cursor finds the rows that such a state has delivered by forming those batches again.
    """

    column: int
    time: TimeAxis
    padded: int | None = None

    @classmethod
    def of(cls, node: Node, name: str, padded: int | None = None) -> "TimedColumn | None":
        time = time_axis(node, name)
        return None if time.axis is None else cls(node.columns.index(name), time, padded)

    def first_axis_length(self, columns: Sequence[Any], row: int) -> Any:
        """The last of `columns` holds the lengths."""
        value = columns[self.column][row]
        return (self.padded or len(value)) if self.time.of(value) else columns[-1][row]


def time_axis(node: Node, column: str) -> TimeAxis:
    if node.grouped:
        return FIRST_AXIS
    if not node.inputs:
        heard = column in getattr(getattr(node, "source", None), "sound_columns", ())
        return TimeAxis(-1) if heard else FIRST_AXIS
    if isinstance(node, Select):
        return time_axis(node.input, node.reads[node.writes.index(column)])
    if isinstance(node, Map) and column in node.writes:
        paired = len(node.reads) == len(node.writes)
        found = time_axis(node.input, node.reads[node.writes.index(column)]) if paired else FIRST_AXIS
        for transform in node.transforms:
            if transform.time_axis is not None:
                found = TimeAxis(transform.time_axis, transform.bands)
            elif not (transform.sound and transform.builtin):
                found = replace(found, sure=False)
        return found
    found = next((time_axis(below, column) for below in node.inputs if column in below.columns), FIRST_AXIS)
    return found if node.passes(column) or node.drops_rows else replace(found, sure=False)
