"""A wide table's numbers as one matrix for each type, so that moving a row is one copy and not one for each column.

After the matrices and the other columns comes one more, with None for most rows. For a row with values that its
matrices cannot hold, such as a missing integer, it has a dict of them by their columns' places.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from feedline.core.columns import Array, Column, as_values
from feedline.core.source import BadRecord, Block, ParallelStream, ReadTask
from feedline.core.spec import Spec
from feedline.core.transform import Transform

_STRIP = 256


def _transposed(matrix: Array) -> Array:
    """In strips of rows that stay in the CPU's cache."""
    result = np.empty(matrix.shape[::-1], matrix.dtype)
    for start in range(0, len(matrix), _STRIP):
        result[:, start : start + _STRIP] = matrix[start : start + _STRIP].T
    return result


class Layout:
    """Which columns go into which matrix."""

    def __init__(self, specs: Sequence[Spec]) -> None:
        self.width = len(specs)
        self.groups: dict[np.dtype[Any], list[int]] = {}
        self.others: list[int] = []
        for place, spec in enumerate(specs):
            if spec.shape == () and spec.dtype is not None and spec.dtype.kind in "biuf":
                self.groups.setdefault(spec.dtype, []).append(place)
            else:
                self.others.append(place)

    def pack(self, columns: Sequence[Column]) -> list[Column]:
        rows = len(columns[0])
        packed: list[Column] = []
        odd = np.full(rows, None)
        for dtype, places in self.groups.items():
            arrays = [_fitted(columns[place], dtype, place, odd) for place in places]
            packed.append(np.ascontiguousarray(np.array(arrays).T))
        return [*packed, *(columns[place] for place in self.others), odd]

    def unpack(self, packed: Sequence[Column]) -> list[Column]:
        columns: dict[int, Column] = dict(zip(self.others, packed[len(self.groups) : -1], strict=True))
        for places, matrix in zip(self.groups.values(), packed, strict=False):
            # Each gets memory of its own, so that keeping the labels does not keep the features.
            columns.update(zip(places, map(np.ndarray.copy, _transposed(np.asarray(matrix))), strict=True))
        odd = np.asarray(packed[-1], object)
        for row in np.flatnonzero(odd).tolist():
            for place, value in odd[row].items():
                if isinstance(columns[place], np.ndarray):
                    columns[place] = list(columns[place])
                columns[place][row] = value
        return [columns[place] for place in range(self.width)]


def _fitted(column: Column, dtype: np.dtype[Any], place: int, odd: Array) -> Array:
    if isinstance(column, np.ndarray) and column.dtype == dtype:
        return column
    values, kind = list(as_values(column)), dtype.type
    for row in [row for row, value in enumerate(values) if type(value) is not kind]:
        odd[row] = odd[row] or {}
        odd[row][place], values[row] = values[row], kind(0)
    return np.array(values, dtype)


class InMatrices(ParallelStream, builtin=True):
    def __init__(self, source: ParallelStream, layout: Layout) -> None:
        self._source, self._layout = source.lending(), layout
        self.files = source.files
        self.columns = tuple(f"(packed {number})" for number in range(len(layout.groups) + len(layout.others) + 1))

    @property
    def label(self) -> str:
        return self._source.label

    def parts(self) -> Sequence[Any]:
        return self._source.parts()

    def count(self) -> int | None:
        return self._source.count()

    def weight(self, part: Any) -> int:
        return self._source.weight(part)

    def locate(self, part: Any, record: int) -> str:
        return self._source.locate(part, record)

    def read_tasks(self, part: Any, offset: Any) -> Iterator[ReadTask]:
        return (functools.partial(self._packed, task) for task in self._source.read_tasks(part, offset))

    def _packed(self, task: ReadTask) -> Iterable[Block | BadRecord]:
        blocks = task()
        packed = (
            Block(self._layout.pack(block.columns), block.offset, block.names) if isinstance(block, Block) else block
            for block in blocks
        )
        # A list is ready, and is packed on the reading thread. The search for bad records stays lazy.
        return list(packed) if isinstance(blocks, list) else packed


class Unpack(Transform, builtin=True):
    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def __repr__(self) -> str:
        return "Unpack"

    def compute_chunk(self, *packed: Column) -> tuple[Column, ...]:
        return tuple(self._layout.unpack(packed))

    def compute(self, *values: Any) -> tuple[Any, ...]:
        return tuple(column[0] for column in self._layout.unpack([[value] for value in values]))
