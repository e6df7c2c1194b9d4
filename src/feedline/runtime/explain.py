"""A plan and its execution tree as text."""

from collections.abc import Iterator, Sequence

from feedline.plan.batching import Buckets, Group
from feedline.plan.leaves import Iterate, Scan
from feedline.plan.node import INFINITE, Node, walk
from feedline.plan.orders import Window
from feedline.plan.pipes import Parse, Piped, Remember
from feedline.plan.sequences import BySize, Pack
from feedline.plan.structure import FlatMap, Sampled, order_of
from feedline.runtime.layout import Layout
from feedline.runtime.program import Program, fused_collate, needs_stage


def _plan_lines(node: Node) -> Iterator[str]:
    """Sources first. The inputs of a join are indented above it."""
    for child in node.inputs:
        lines = list(_plan_lines(child))
        if len(node.inputs) > 1:
            lines = [("- " if number == 0 else "  ") + line for number, line in enumerate(lines)]
        yield from lines
    yield node.describe()


def _stage_lines(layout: Layout) -> Iterator[str]:
    if layout.access is not None:
        yield f"index: {' > '.join(node.describe() for node in walk(layout.feed))}"
    for segment in layout.segments:
        place = segment.work.placement
        if segment.label:
            yield f"{place if place == 'inline' else f'{segment.workers} {place}'}: {segment.label}"


def _tree_lines(program: Program, node: Node, batch: int | None = None, staged: bool = False) -> Iterator[str]:
    if staged or not needs_stage(node, faults=True):
        size = node.size if isinstance(node, Group) and isinstance(node.size, int) else None
        for child in node.inputs:
            indent = "  " if len(node.inputs) > 1 else ""
            yield from (indent + line for line in _tree_lines(program, child, size))
        yield f"driver: {node.describe()}"
        return
    collate = fused_collate(node) if program.settings.on_error == "raise" else None
    if collate is not None:
        group = collate.input
        assert isinstance(group, Group) and isinstance(group.size, int)
        yield from _stage_lines(program.layout(collate, group.size, group))
        if collate is not node:
            yield from _stage_lines(program.layout(node, batch, above=collate))
        return
    layout = program.layout(node, batch)
    if layout.access is None:
        yield from _tree_lines(program, layout.feed, staged=True)
    yield from _stage_lines(layout)


def _resume_costs(node: Node) -> Iterator[str]:
    if node.folds:
        return
    if own := getattr(node, "resume_cost", None):
        yield own
    elif isinstance(node, Iterate | Sampled):
        yield f"replays {node.describe()} from the start of the epoch"
    elif isinstance(node, Scan):
        yield f"reads one block of {node.source.label} again"
    elif isinstance(order := order_of(node), Window):
        yield (
            "reads the whole epoch again"
            if order.size >= INFINITE
            else f"reads up to {2 * order.step + order.held:,} rows again"
        )
    elif isinstance(node, Buckets):
        yield "reads again from the oldest row that waits in a bucket"
    elif isinstance(node, BySize):
        yield f"reads one window of {node.window:,} rows again"
    elif isinstance(node, Pack):
        yield "reads the one sequence again that is partly packed"
    elif isinstance(node, Parse):
        yield f"reads the current file of {node.describe()} again"
    elif isinstance(node, Piped):
        yield f"replays {node.describe()} from where it last held nothing, at worst from the start of the epoch"
    elif isinstance(node, Remember):
        yield "reads the epoch again up to its place, unless the cache is full already"
    elif isinstance(node, FlatMap):
        yield f"replays one row of {node.describe()}"
    for child in node.inputs:
        yield from _resume_costs(child)


def explain(plan: Node, program: Program, notes: Sequence[str]) -> str:
    length = plan.length()
    rows = "unknown length" if length is None else "endless" if length >= INFINITE else f"length {length:,}"
    columns = ", ".join(f"{name}: {spec}" for name, spec in plan.specs().items()) if plan.named else "objects"
    if program.settings.on_error != "raise" and any(isinstance(node, Group) for node in walk(plan)):
        notes = [*notes, f'on_error="{program.settings.on_error}": batches are cut after bad samples are settled']
    sections = {
        "Plan": [*_plan_lines(plan), f"=> {columns}; {rows}"],
        "Execution": list(_tree_lines(program, program.plan)),
        "Optimizer": list(notes) or ["nothing to change"],
        "Resume": list(_resume_costs(plan)) or ["constant time"],
    }
    return "\n".join(
        f"{title}\n" + "".join(f"  {line}\n" for line in lines) for title, lines in sections.items()
    ).rstrip()
