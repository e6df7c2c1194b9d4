"""From a row-wise node to its steps."""

from dataclasses import dataclass

from feedline.plan.leaves import Read
from feedline.plan.node import walk
from feedline.plan.rowwise import Fused, Map, OneToOne, Op, Select
from feedline.runtime.stage.steps.apply import Apply, has_chunk_form
from feedline.runtime.stage.steps.boxes import ApplyToBoxes
from feedline.runtime.stage.steps.columns import Arrange
from feedline.runtime.stage.steps.downloads import ApplyToUrls, downloads
from feedline.runtime.stage.steps.kernel import RunKernel
from feedline.runtime.stage.task import Step


@dataclass(frozen=True, eq=False)
class GivenSteps(OneToOne):
    """A node whose steps are made already, as those are that a preview watches rows with."""

    tag = "GivenSteps"

    steps: tuple[Step, ...]
    names: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names


def _arrange(have: tuple[str, ...], want: tuple[str, ...]) -> list[Step]:
    return [] if have == want else [Arrange(tuple(have.index(name) for name in want))]


def _share_a_pass(first: Op, second: Op) -> bool:
    """Whether each row goes through both before the next row starts, which keeps few large values alive."""
    if downloads(second):
        return False
    if first.transform.user_code or second.transform.user_code:
        return first.transform.user_code == second.transform.user_code and first.id == second.id
    return not (has_chunk_form(first.transform) or has_chunk_form(second.transform))


def map_steps(node: Map) -> list[Step]:
    runs: list[list[Op] | Fused] = []
    for op in node.ops:
        if isinstance(op, Fused):
            runs.append(op)
        elif runs and isinstance(runs[-1], list) and _share_a_pass(runs[-1][-1], op):
            runs[-1].append(op)
        else:
            runs.append([op])
    others = tuple(name for name in node.input.columns if name not in node.reads)
    steps = _arrange(node.input.columns, others + node.reads)
    for run in runs:
        width = len(node.writes) if run is runs[-1] else None
        if isinstance(run, Fused):
            reader = next((leaf.source.label for leaf in walk(node) if isinstance(leaf, Read) and leaf.deferred), "")
            steps.append(RunKernel(run, len(others), width, node.named, reader))
        elif downloads(run[0]):
            steps.append(ApplyToUrls(run, len(others), width, node.named))
        elif others and any(op.transform.boxes_at is not None for op in run):
            steps.append(ApplyToBoxes(run, others, width, node.named))
        else:
            steps.append(Apply(run, len(others), width, node.named))
    return steps + _arrange(others + node.writes, node.columns)


def select_steps(node: Select) -> list[Step]:
    return _arrange(node.input.columns, node.reads)
