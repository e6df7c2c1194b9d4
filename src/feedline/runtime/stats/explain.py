"""A plan and its execution tree as text."""

from collections import Counter
from collections.abc import Iterator, Sequence

from feedline import deferred
from feedline.plan.batching import Group
from feedline.plan.node import INFINITE, Node, walk
from feedline.runtime.program import Program, needs_stage
from feedline.runtime.stage.layout import StageLayout


def _plan_lines(node: Node) -> Iterator[str]:
    """Sources first. The inputs of a join are indented above it."""
    for child in node.inputs:
        lines = list(_plan_lines(child))
        if len(node.inputs) > 1:
            lines = [("- " if number == 0 else "  ") + line for number, line in enumerate(lines)]
        yield from lines
    yield node.describe()


def _stage_lines(layout: StageLayout) -> Iterator[str]:
    if layout.access is not None:
        yield f"index: {' > '.join(node.describe() for node in walk(layout.feed))}"
    for section in layout.sections:
        place = section.function.placement
        if section.label:
            yield f"{place if place == 'inline' else f'{section.workers} {place}'}: {section.label}"


def _tree_lines(program: Program, node: Node, batch: int | None = None, staged: bool = False) -> Iterator[str]:
    if staged or not needs_stage(node, failed=True):
        size = node.size if isinstance(node, Group) and isinstance(node.size, int) else None
        for child in node.inputs:
            indent = "  " if len(node.inputs) > 1 else ""
            yield from (indent + line for line in _tree_lines(program, child, size))
        yield f"driver: {node.describe()}"
        return
    layouts = program.stages(node, batch, program.settings.on_error)
    if layouts[0].access is None:
        yield from _tree_lines(program, layouts[0].feed, staged=True)
    for layout in layouts:
        yield from _stage_lines(layout)


def _resume_costs(node: Node) -> Iterator[str]:
    if node.folds:
        return
    if node.resume_cost:
        yield node.resume_cost
    for child in node.inputs:
        yield from _resume_costs(child)


def _deferred_images(program: Program) -> list[str]:
    """What has become of the JPEG files that user code has loaded so far."""
    if program.wholly_built_in or not program.settings.defers_images:
        return []
    tally = Counter(program.clock.images)
    for layout in program.layouts.values():
        for section in layout.sections:
            tally.update(section.meter.images)
    waiting = [] if program.clock.delivered else ["on; after some batches, this lists what was deferred"]
    return deferred.summary(tally) or waiting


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
        "Deferred images": _deferred_images(program),
        "Resume": list(_resume_costs(plan)) or ["constant time"],
    }
    return "\n".join(
        f"{title}\n" + "".join(f"  {line}\n" for line in lines) for title, lines in sections.items() if lines
    ).rstrip()
