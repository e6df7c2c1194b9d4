"""What a loader's steps have cost, which of them holds the trainer up, and what would help."""

from dataclasses import asdict, dataclass, field
from typing import Any

from feedline.core import config, native
from feedline.io.traffic import Traffic
from feedline.plan.leaves import Iterate, ReadBatches, Scan
from feedline.plan.node import Node, walk
from feedline.runtime.program import Program
from feedline.runtime.stage.layout import Section
from feedline.runtime.stage.task import Step
from feedline.runtime.state.forms import State
from feedline.runtime.stats.clock import CursorCost
from feedline.runtime.stats.meter import Event
from feedline.runtime.stats.mixes import InputStatistics, mixes_at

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
    """Totals since the loader was made. `start_up`, the wait for the very first batch, is not part of `waiting`.

    `mixes` has a dict for each mix, with what each of its inputs has given in this epoch. `remote` has the `requests`,
    `retries`, `downloaded_bytes` and `cached_bytes` of remote files.
    """

    stages: list[StageStatistics]
    delivered: int
    start_up: float
    waiting: float
    consuming: float
    bottleneck: str
    remedy: str
    timeline: list[tuple[str, Event]] = field(repr=False)
    mixes: list[dict[str, InputStatistics]] = field(default_factory=list)
    remote: Traffic = field(default_factory=Traffic)

    @property
    def waiting_share(self) -> float:
        return self.waiting / (self.waiting + self.consuming) if self.waiting else 0.0

    def as_dict(self) -> dict[str, Any]:
        """Everything but the timeline, ready for JSON."""
        stages = [{**asdict(stage), "rows_per_second": stage.rows_per_second} for stage in self.stages]
        names = ("delivered", "start_up", "waiting", "consuming", "waiting_share", "bottleneck", "remedy")
        mixes = [{name: asdict(each) for name, each in mix.items()} for mix in self.mixes]
        return {
            "stages": stages,
            **({"remote": self.remote._asdict()} if any(self.remote) else {}),
            **({"mixes": mixes} if mixes else {}),
            **{name: getattr(self, name) for name in names},
        }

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
        requests, retries, downloaded, cached = self.remote
        remote = f"Remote files: {requests:,} requests, {retries:,} retries, {downloaded / 1e6:,.1f} MB downloaded"
        return [
            *[remote + (f", {cached / 1e6:,.1f} MB from the file cache." if cached else ".")] * any(self.remote),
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
        inputs = (
            f"Mix input {name}: {each.share:.1%} of the {'rows' if each.tokens is None else 'tokens'}, "
            f"{each.rows:,} rows, {each.passes:.2f} passes"
            for mix in self.mixes
            for name, each in mix.items()
        )
        return "\n".join([*lines, "", *inputs, *self.verdict()])


def _of_section(section: Section) -> StageStatistics:
    meter, function = section.meter, section.function
    labels = ["read" if function.access else "", *(step.label for step in function.steps)]
    steps = [(label, seconds) for label, seconds in zip(labels, meter.step_seconds, strict=True) if label]
    inline = function.placement == "inline"
    waited = meter.seconds if inline else meter.waited
    workers = 1 if inline else section.workers
    return StageStatistics(
        section.label, function.placement, workers, meter.rows, meter.bytes, meter.seconds, waited, steps
    )


def _of_cursor(node: Node, cost: CursorCost) -> StageStatistics:
    return StageStatistics(node.describe(), "driver", 1, cost.rows, 0, cost.seconds, cost.seconds, [])


def _cursor_remedy(node: Node) -> str:
    if isinstance(node, Iterate):
        return "an iterator runs on one thread. Let it yield only names or ids, and do the work in a map with workers"
    if isinstance(node, Scan):
        return "reading is the limit. Keep only the columns that you need with project(), or add cache() after it"
    return "this step runs on the caller's thread. Move heavy maps after it, so that it handles small rows"


def _section_remedy(section: Section, slowest: str, program: Program) -> str:
    step = next((step for step in section.function.steps if step.label == slowest), Step())
    remedy = _placement_remedy(section, step, slowest, program)
    return f"{advice}. Otherwise, {remedy}" if (advice := step.advice()) else remedy


def _placement_remedy(section: Section, step: Step, slowest: str, program: Program) -> str:
    function, meter, cores = section.function, section.meter, config.available_cores()
    blocked = meter.cpu_seconds < meter.seconds / 3
    if step.decodes and not native.ACTIVE:
        return f"the native kernels are not active. To get them: {native.remedy()}"
    if function.placement == "inline":
        return f"it runs on the caller's thread. Pass workers={4 * cores if blocked else max(2, cores)} to the loader"
    if meter.bytes_per_row * meter.largest_task * section.workers > program.window_budget() and not step.shared:
        needed = meter.bytes_per_row * meter.largest_task * (2 * section.workers + 1)
        return f'the workers wait for room. Pass memory="{int(needed / 1e6) + 1}MB" to the loader'
    if step.own_threads and slowest != "read" and function.placement == "threads":
        return f'{slowest} has every core. Tokenize once, with save(file_type="tokens") or cache() after it'
    if blocked and (slowest == "read" or function.placement != "threads" or not function.user_code):
        return (
            f"it mostly waits, for storage or for a core. Pass workers={2 * section.workers}, or add cache() after it"
        )
    if function.user_code and function.placement == "threads":
        return 'Python code on threads shares one core. Pass executor="processes" to the loader'
    if section.workers < cores:
        return f"it uses {section.workers} of {cores} cores. Pass workers={cores} to the loader"
    if slowest == "read":
        return "every core is busy reading. Add cache() after the source, so that only the first epoch pays"
    if step.decodes:
        return "every core is busy decoding. Add cache() after Decode, so that only the first epoch pays"
    if function.user_code:
        return (
            f"every core is busy. Replace {slowest} by built-in operators, or add cache() after it if it is not random"
        )
    return 'every core is busy. Shrink the data before this step, or use more machines with executor="ray"'


def _torch_remedy(source: Node | Section, slowest: str, program: Program) -> str:
    """A DataLoader has other arguments than a Loader, and its dataset has no methods of ours."""
    cores, workers = config.available_cores(), program.settings.workers
    less_work = "Store the images at a smaller size, or move the costliest transform to the accelerator"
    if not isinstance(source, Section):
        if not isinstance(source, ReadBatches):
            return "this step runs on the caller's thread. Do the heavy work after it"
        if not workers:
            return f"it runs on the caller's thread. Pass num_workers={max(2, cores)} to the DataLoader"
        if workers > 1 and not program.kept[source].splits:
            return "one worker reads it all. Let __iter__ take its worker's share, from get_worker_info()"
        if workers < cores:
            return f"it uses {workers} of {cores} cores. Pass num_workers={cores} to the DataLoader"
        return f"every worker is busy. {less_work}. If they wait for storage, pass num_workers={2 * workers}"
    meter, function = source.meter, source.function
    blocked = meter.cpu_seconds < meter.seconds / 3
    if any(step.decodes for step in function.steps) and not native.ACTIVE:
        return f"the native kernels are not active. To get them: {native.remedy()}"
    if function.placement == "inline":
        wanted = 4 * cores if blocked else max(2, cores)
        return f"it runs on the caller's thread. Pass num_workers={wanted} to the DataLoader"
    if blocked:
        return f"it mostly waits, for storage or for a core. Pass num_workers={2 * source.workers} to the DataLoader"
    if source.workers < cores:
        return f"it uses {source.workers} of {cores} cores. Pass num_workers={cores} to the DataLoader"
    where = "in the dataset's __getitem__" if slowest == "read" and function.user_code else f"with {slowest}"
    return f"every core is busy {where}. {less_work}"


def _reads(source: Node | Section, slowest: str) -> bool:
    if not isinstance(source, Section):
        return isinstance(source, Scan)
    blocked = source.meter.cpu_seconds < source.meter.seconds / 2
    return blocked and (
        slowest == "read" or any(step.fetches and step.label == slowest for step in source.function.steps)
    )


def gather(program: Program, position: State | None) -> Statistics:
    clock = program.clock
    sections = [s for layout in program.layouts.values() for s in layout.sections if s.meter.rows and s.label]
    found: list[tuple[StageStatistics, Node | Section]] = [
        *((_of_cursor(node, cost), node) for node, cost in clock.cursors.items()),
        *((_of_section(section), section) for section in sections),
    ]
    order = {node: place for place, node in enumerate(walk(program.plan))}
    found.sort(key=lambda pair: order.get(pair[1].top if isinstance(pair[1], Section) else pair[1], 0))
    waiting = clock.waiting - clock.start_up
    if not found or not clock.delivered:
        bottleneck, remedy = "unknown", "iterate the loader first"
    elif waiting < _NEGLIGIBLE_WAIT * (waiting + clock.consuming):
        bottleneck, remedy = "the trainer", "none is needed here. The data is ready when it is asked for"
    else:
        stage, source = max(found, key=lambda pair: pair[0].waited)
        bottleneck = max(stage.steps, key=lambda step: step[1])[0] if stage.steps else stage.name
        if program.settings.torch_names:
            remedy = _torch_remedy(source, bottleneck, program)
        elif isinstance(source, Section):
            remedy = _section_remedy(source, bottleneck, program)
        else:
            remedy = _cursor_remedy(source)
        fetcher = program.settings.fetcher
        if fetcher.in_use and not fetcher.supply.cache and _reads(source, bottleneck):
            remedy = "the store is the limit. Pass file_cache= to the loader, so that only the first epoch pays"
    timeline = [
        *(("waiting for data", event) for event in clock.waits),
        *((section.label, event) for section in sections for event in section.meter.events),
    ]
    stages = [stage for stage, _ in found]
    times, mixes = (clock.start_up, waiting, clock.consuming), mixes_at(program.plan, position)
    return Statistics(
        stages, clock.delivered, *times, bottleneck, remedy, timeline, mixes, program.settings.fetcher.counter.total
    )
