"""Groups of rows, and the step that collates them.

In a chunk of groups, each value holds the members' values. Two more columns follow the plan's own: the members'
origins, and the number of the batch.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from feedline.core.chunk import Chunk
from feedline.core.columns import Column
from feedline.core.describe import qualified_name
from feedline.core.notices import Collecting, report
from feedline.core.permutation import Positions
from feedline.core.rng import combine_all
from feedline.plan.batching import BatchInfo, Collate, UnequalMembers
from feedline.runtime.stage.steps.apply import seeded_rows
from feedline.runtime.stage.task import Env, Step
from feedline.usercode.copying import owned


def group_rows(chunk: Chunk, edges: Positions, numbers: Positions) -> Chunk:
    """Makes a group of the rows between each edge and the next. The edges run from 0 to the number of rows."""
    count, sizes = len(edges) - 1, edges[1:] - edges[:-1]
    even = count == 1 or bool((sizes == sizes[0]).all())

    def grouped(column: Column) -> Column:
        if even and isinstance(column, np.ndarray):
            return column.reshape(count, len(chunk) // count, *column.shape[1:])
        return [column[begin:end] for begin, end in itertools.pairwise(edges.tolist())]

    keys = combine_all(np.add.reduceat(chunk.keys, edges[:-1]), sizes)
    columns = [*map(grouped, chunk.columns), grouped(chunk.origins), numbers]
    return Chunk(columns, keys, chunk.origins[edges[:-1]], failures=chunk.failures)


def even_edges(rows: int, size: int) -> Positions:
    return np.minimum(np.arange(0, rows + size, size), rows)


@dataclass
class GroupRows(Step):
    """Batches inside a stage whose tasks are whole batches. A batch with a failure is left out."""

    size: int
    drop_remainder: bool
    light = True

    def __call__(self, chunk: Chunk, env: Env) -> Chunk:
        if chunk.failures:
            failed = [(failure.position - env.batch_origin) // self.size for failure in chunk.failures]
            chunk = chunk.take(np.flatnonzero(~np.isin((chunk.positions - env.batch_origin) // self.size, failed)))
        if self.drop_remainder and len(chunk) % self.size:
            chunk = chunk.take(slice(len(chunk) - len(chunk) % self.size))
        if not len(chunk):
            return chunk
        edges = even_edges(len(chunk), self.size)
        positions = chunk.positions[edges[1:] - 1]
        numbers = (positions - env.batch_origin) // self.size
        return replace(group_rows(chunk, edges, numbers), positions=positions, seed_groups=numbers)


def _origin(origins: Positions, member: int) -> int:
    # A user's function may have changed the number of members.
    return int(origins[min(member, len(origins) - 1)])


class CollateGroups(Step):
    def __init__(self, node: Collate) -> None:
        self.collator = node.collator
        self.names = node.input.columns
        self.named = node.named
        self.id = node.id
        function = getattr(node.collator, "function", None)
        self.label = "batch" if function is None else f"batch({qualified_name(function)})"
        self.user = node.parallel if node.user_code else None
        self.light = not node.user_code

    def __call__(self, chunk: Chunk, env: Env) -> Chunk:
        *columns, origins, numbers = chunk.columns
        if self.collator.keeps_arrays and all(isinstance(column, np.ndarray) for column in columns):
            return chunk.with_columns(columns)
        batches: list[Sequence[Any]] = []
        errors: dict[int, tuple[str, BaseException]] = {}
        for row in seeded_rows(chunk, env, self.id if self.user else None):
            members = [column[row] for column in columns]
            try:
                with Collecting() as notices:
                    batches.append(self.collator.collate(self.names, members, BatchInfo(env.epoch, int(numbers[row]))))
                if self.user and (self.named or row + 1 < len(chunk)):
                    # The user's function may fill the same arrays for the next batch.
                    batches[-1] = owned(batches, -1, members, views=not self.named)
                for notice in notices:
                    place = _origin(origins[row], notice.place) if isinstance(notice.place, int) else notice.place
                    report(replace(notice, place=place))
            except UnequalMembers as error:
                named = tuple(_origin(origins[row], member) for member in error.members)
                errors[row] = (self.label, UnequalMembers(error.template, named))
            except Exception as error:
                errors[row] = (self.label, error)
        # Skipping would lose every sample of the batch, and not the one at fault.
        chunk = chunk.without(errors, fatal=True)
        return chunk.with_columns([list(column) for column in zip(*batches, strict=True)])
