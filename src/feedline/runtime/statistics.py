"""What a loader's steps have cost, which of them holds the trainer up, and what would help."""

from dataclasses import asdict, dataclass, field
from typing import Any

from feedline.core import config, native
from feedline.plan.leaves import Iterate, Scan
from feedline.plan.node import Node, walk
from feedline.runtime.clock import CursorCost
from feedline.runtime.layout import Segment
from feedline.runtime.meter import Event
from feedline.runtime.program import Program

_NEGLIGIBLE_WAIT = 0.05


@dataclass(frozen=True)
class StageStatistics:
    """`busy` adds up the seconds of all workers, and `steps` divides it. `waited` is the driver's time lost to it."""

    name: str
    executor: str
    workers: int
    rows: int
    bytes: int
    busy: float
    waited: float
    steps: list[tuple[str, float]]

    @property
    def rows_per_second(self) -> float:
        """What it could do if nothing else held it up."""
        return self.rows * self.workers / self.busy if self.busy else 0.0


@dataclass(frozen=True)
class Statistics:
    """Totals since the loader was made. `start_up`, the wait for the very first batch, is not part of `waiting`."""

    stages: list[StageStatistics]
    delivered: int
    start_up: float
    waiting: float
    consuming: float
    bottleneck: str
    remedy: str
    timeline: list[tuple[str, Event]] = field(repr=False)

    @property
    def waiting_share(self) -> float:
        return self.waiting / (self.waiting + self.consuming) if self.waiting else 0.0

    def as_dict(self) -> dict[str, Any]:
        """Everything but the timeline, ready for JSON."""
        stages = [{**asdict(stage), "rows_per_second": stage.rows_per_second} for stage in self.stages]
        names = ("delivered", "start_up", "waiting", "consuming", "waiting_share", "bottleneck", "remedy")
        return {"stages": stages, **{name: getattr(self, name) for name in names}}

    def table(self) -> list[tuple[str, ...]]:
        rows: list[tuple[str, ...]] = [("stage", "runs on", "rows", "rows/s", "busy s", "waited s", "MB")]
        for stage in self.stages:
            place = stage.executor if stage.executor in ("inline", "driver") else f"{stage.workers} {stage.executor}"
            figures = f"{stage.rows:,}", f"{stage.rows_per_second:,.0f}", f"{stage.busy:.2f}", f"{stage.waited:.2f}"
            several = len(stage.steps) > 1
            title = f"{len(stage.steps)} steps in one task" if several else stage.name
            rows.append((title, place, *figures, f"{stage.bytes / 1e6:,.1f}" if stage.bytes else ""))
            rows += [(f"  {name}", "", "", "", f"{seconds:.2f}", "", "") for name, seconds in stage.steps if several]
        return rows

    def verdict(self) -> list[str]:
        waits = f"After {self.start_up:.2f} s to start, the consumer waited {self.waiting:.2f} s"
        return [
            f"{waits} ({self.waiting_share:.0%} of its time).",
            f"Bottleneck: {self.bottleneck}",
            f"Remedy: {self.remedy}",
        ]

    def __str__(self) -> str:
        rows = self.table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(
                cell.rjust(width) if at > 1 else cell.ljust(width)
                for at, (cell, width) in enumerate(zip(row, widths, strict=True))
            ).rstrip()
            for row in rows
        ]
        return "\n".join([*lines, "", *self.verdict()])


def _of_segment(segment: Segment) -> StageStatistics:
    meter, work = segment.meter, segment.work
    labels = ["read" if work.access else "", *(step.label for step in work.steps)]
    steps = [(label, seconds) for label, seconds in zip(labels, meter.step_seconds, strict=True) if label]
    inline = work.placement == "inline"
    waited = meter.seconds if inline else meter.waited
    workers = 1 if inline else segment.workers
    return StageStatistics(
        segment.label, work.placement, workers, meter.rows, meter.bytes, meter.seconds, waited, steps
    )


def _of_cursor(node: Node, cost: CursorCost) -> StageStatistics:
    return StageStatistics(node.describe(), "driver", 1, cost.rows, 0, cost.seconds, cost.seconds, [])


def _cursor_remedy(node: Node) -> str:
    if isinstance(node, Iterate):
        return "an iterator runs on one thread. Let it yield only names or ids, and do the work in a map with workers"
    if isinstance(node, Scan):
        return "reading is the limit. Keep only the columns that you need with project(), or add cache() after it"
    return "this step runs on the caller's thread. Move heavy maps after it, so that it handles small rows"


def _segment_remedy(segment: Segment, slowest: str, program: Program) -> str:
    work, meter, cores = segment.work, segment.meter, config.available_cores()
    blocked = meter.cpu_seconds < meter.seconds / 3
    if "Decode" in slowest and not native.ACTIVE:
        return f"the native kernels are not active. To get them: {native.remedy()}"
    if work.placement == "inline":
        return f"it runs on the caller's thread. Pass workers={4 * cores if blocked else max(2, cores)} to the loader"
    if meter.bytes_per_row * meter.largest_task * segment.workers > program.lane_budget() and not slowest.startswith(
        "kernel"
    ):
        needed = meter.bytes_per_row * meter.largest_task * (2 * segment.workers + 1)
        return f'the workers wait for room. Pass memory="{int(needed / 1e6) + 1}MB" to the loader'
    if blocked and (slowest == "read" or work.placement != "threads" or not work.user_code):
        return (
            f"it mostly waits, for storage or for a core. Pass workers={2 * segment.workers}, or add cache() after it"
        )
    if work.user_code and work.placement == "threads":
        return 'Python code on threads shares one core. Pass executor="processes" to the loader'
    if segment.workers < cores:
        return f"it uses {segment.workers} of {cores} cores. Pass workers={cores} to the loader"
    if slowest == "read":
        return "every core is busy reading. Add cache() after the source, so that only the first epoch pays"
    if "Decode" in slowest:
        return "every core is busy decoding. Add cache() after Decode, so that only the first epoch pays"
    if work.user_code:
        return (
            f"every core is busy. Replace {slowest} by built-in operators, or add cache() after it if it is not random"
        )
    return 'every core is busy. Shrink the data before this step, or use more machines with executor="ray"'


def gather(program: Program) -> Statistics:
    clock = program.clock
    segments = [s for layout in program.layouts.values() for s in layout.segments if s.meter.rows and s.label]
    found: list[tuple[StageStatistics, Node | Segment]] = [
        *((_of_cursor(node, cost), node) for node, cost in clock.cursors.items()),
        *((_of_segment(segment), segment) for segment in segments),
    ]
    order = {node: place for place, node in enumerate(walk(program.plan))}
    found.sort(key=lambda pair: order.get(pair[1].top if isinstance(pair[1], Segment) else pair[1], 0))
    waiting = clock.waiting - clock.start_up
    if not found or not clock.delivered:
        bottleneck, remedy = "unknown", "iterate the loader first"
    elif waiting < _NEGLIGIBLE_WAIT * (waiting + clock.consuming):
        bottleneck, remedy = "the trainer", "none is needed here. The data is ready when it is asked for"
    else:
        stage, source = max(found, key=lambda pair: pair[0].waited)
        bottleneck = max(stage.steps, key=lambda step: step[1])[0] if stage.steps else stage.name
        remedy = _segment_remedy(source, bottleneck, program) if isinstance(source, Segment) else _cursor_remedy(source)
    timeline = [
        *(("waiting for data", event) for event in clock.waits),
        *((segment.label, event) for segment in segments for event in segment.meter.events),
    ]
    stages = [stage for stage, _ in found]
    return Statistics(stages, clock.delivered, clock.start_up, waiting, clock.consuming, bottleneck, remedy, timeline)
