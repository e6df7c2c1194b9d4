"""How a run of row-wise nodes becomes a stage: its feed, its seed groups, and which executor runs which steps."""

from dataclasses import dataclass, field

from feedline.core import config
from feedline.plan.batching import Group
from feedline.plan.node import Node, Parallel
from feedline.plan.rowwise import split_row_wise
from feedline.runtime.index.access import Access, Builder
from feedline.runtime.settings import Settings
from feedline.runtime.stage.steps.columns import StackRows
from feedline.runtime.stage.steps.groups import GroupRows
from feedline.runtime.stage.task import Step, TaskFunction
from feedline.runtime.stage.tuner import Tuner
from feedline.runtime.stats.meter import Meter

UNBATCHED_SEED_ROWS = 32
"""Rows that share one seeding of user code where no batch size says otherwise. Changing it changes users' draws."""
_POOL_FEEDERS = 2
"""While a library's pool works on the chunk of one thread, the other converts its results."""


@dataclass
class Section:
    """`top` is the last node of its stage. With a tuner, `workers` may change."""

    function: TaskFunction
    workers: int
    label: str
    top: Node
    tuner: Tuner | None
    meter: Meter = field(default_factory=Meter)


@dataclass
class StageLayout:
    """`seed_rows` is None where no user code needs seeding. Tasks hold a multiple of `unit` rows."""

    top: Node
    feed: Node
    access: Access | None
    sections: list[Section]
    seed_rows: int | None
    unit: int
    group: Group | None


def lay_out(
    node: Node, settings: Settings, builder: Builder, batch: int | None, group: Group | None, above: Node | None
) -> StageLayout:
    """With `group`, `node` is the `Collate` above it, and the stage reaches down through both.

    With `above`, the stage stops short of that node, and takes it as its feed.
    """
    feed, chain = split_row_wise(node if group is None else group.input, above)
    steps = [step for part in chain for step in builder.steps(part)]
    if group is not None:
        assert batch is not None
        steps += [StackRows(), GroupRows(batch, group.drop_remainder), *builder.steps(node)]
    elif batch is not None and node.named:
        steps.append(StackRows())
    access = builder.access(feed) if feed.folds or feed.selects else None
    fetchers = list(access.user_code()) if access else []

    seed_rows = None
    if fetchers or any(step.user for step in steps):
        filtered = any(part.drops_rows for part in chain)
        alone = feed.grouped or (feed.live and (batch is None or filtered))
        seed_rows = 1 if alone else batch or UNBATCHED_SEED_ROWS
    unit = seed_rows if seed_rows and (group is None) else batch or 1
    return StageLayout(node, feed, access, _sections(node, access, fetchers, steps, settings), seed_rows, unit, group)


def _feeds_a_pool(steps: list[Step]) -> bool:
    heavy = [step for step in steps if not (step.light or step.holds_gil)]
    return bool(heavy) and all(step.own_threads for step in heavy)


def _sections(
    top: Node, access: Access | None, fetchers: list[Parallel], steps: list[Step], settings: Settings
) -> list[Section]:
    users = [*fetchers, *(step.user for step in steps if step.user)]
    # Built-in steps join user code in its process, where their input is, instead of having it sent over.
    built_in = "processes" if any(settings.place(user) == "processes" for user in users) else settings.place(None)
    runs: list[tuple[str, list[Step]]] = []
    if access is not None:
        places = {settings.place(user) for user in fetchers} or {built_in}
        runs.append((places.pop() if len(places) == 1 else "inline", []))
    for step in steps:
        if step.light or (step.holds_gil and built_in == "threads" and not step.user):
            place = runs[-1][0] if runs else "inline"
        else:
            place = settings.place(step.user) if step.user else built_in
        # Tasks wait for their downloads between two sections. A process has to fetch for itself.
        if runs and runs[-1][0] == place and not (step.fetches and place in ("inline", "threads")):
            runs[-1][1].append(step)
        else:
            runs.append((place, [step]))

    sections = []
    for number, (place, run) in enumerate(runs):
        reads = access is not None and number == 0
        own = [*(fetchers if reads else []), *(step.user for step in run if step.user)]
        asked = max((user.workers or 1 for user in (users if place == "processes" else own)), default=1)
        labels = [*(["read"] if reads else []), *(step.label for step in run if step.label)]
        function = TaskFunction(
            access if reads else None, tuple(run), place, bool(own), settings.defers_images, settings.fetcher
        )
        workers = settings.worker_count(asked if asked > 1 else None)
        free = settings.executor == "auto" and settings.workers is None and config.chosen_workers() is None
        tuned = free and place == "threads" and not own
        if tuned and _feeds_a_pool(run):
            # To the tuner, a thread that waits for the pool looks like one that waits for storage.
            workers, tuned = _POOL_FEEDERS + (workers > _POOL_FEEDERS), reads
        tuner = Tuner(workers) if tuned else None
        sections.append(Section(function, workers, " > ".join(labels), top, tuner))
    return sections
