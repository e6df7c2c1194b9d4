"""Counts the rows of an epoch without reading any, where only the draws of a mix decide how many there are."""

from collections.abc import Sequence

from feedline.core.columns import Column
from feedline.core.permutation import Positions
from feedline.core.source import Source
from feedline.plan.leaves import Read
from feedline.plan.node import Node
from feedline.runtime.epochs import Checkpoint
from feedline.runtime.program import Program
from feedline.runtime.settings import Settings

_ROWS_AT_ONCE = 4096


class _Blanks(Source, builtin=True):
    columns = ("row",)

    def __init__(self, size: int) -> None:
        self.size = size

    def __len__(self) -> int:
        return self.size

    def read(self, indices: Positions) -> Sequence[Column]:
        return [indices]


def _without_data(node: Node) -> Node:
    if (size := node.length()) is not None:
        return Read(_Blanks(size))
    inputs = list(map(_without_data, node.inputs))
    return inputs[0] if node.row_wise else node.with_inputs(inputs)


def rows_in_epoch(plan: Node, seed: int, epoch: int) -> int:
    """For a numbered plan whose length would be known if none of its mixes ran out."""
    program = Program(_without_data(plan), Settings(workers=0))
    cursor, _ = program.begin(Checkpoint(seed, epoch, None))
    try:
        return sum(map(len, iter(lambda: cursor.next(_ROWS_AT_ONCE), None)))
    finally:
        program.end(cursor, finished=False)
