"""How a run of row-wise nodes becomes a stage: its feed, its blocks, and which executor runs which steps."""

from dataclasses import dataclass, field

from feedline.core import config
from feedline.plan.batching import Group
from feedline.plan.node import Node, Parallel
from feedline.plan.rowwise import Filter, RowWise
from feedline.plan.structure import Sampled
from feedline.runtime.access import Access, Bases, access_for
from feedline.runtime.meter import Meter
from feedline.runtime.settings import Settings
from feedline.runtime.steps.build import steps_for
from feedline.runtime.steps.columns import StackRows
from feedline.runtime.steps.groups import GroupRows
from feedline.runtime.tuner import Tuner
from feedline.runtime.work import Step, Work

UNBATCHED_BLOCK = 32
"""Rows that share one seeding of user code where no batch size says otherwise. Changing it changes users' draws."""


@dataclass
class Segment:
    """`top` is the last node of its stage. With a tuner, `workers` may change."""

    work: Work
    workers: int
    label: str
    top: Node
    tuner: Tuner | None
    meter: Meter = field(default_factory=Meter)


@dataclass
class Layout:
    """`block` is None where no user code needs seeding. Tasks hold a multiple of `unit` rows."""

    feed: Node
    access: Access | None
    segments: list[Segment]
    block: int | None
    unit: int
    group: Group | None


def split_row_wise(node: Node, above: Node | None = None) -> tuple[Node, list[RowWise]]:
    """The first node that is not row-wise or is `above`, and those after it, in the order that rows pass them."""
    chain: list[RowWise] = []
    while isinstance(node, RowWise) and node is not above:
        chain.insert(0, node)
        node = node.input
    return node, chain


def lay_out(
    node: Node, settings: Settings, bases: Bases, batch: int | None, group: Group | None, above: Node | None
) -> Layout:
    """With `group`, `node` is the `Collate` above it, and the stage reaches down through both.

    With `above`, the stage stops short of that node, and takes it as its feed.
    """
    feed, chain = split_row_wise(node if group is None else group.input, above)
    steps = [step for part in chain for step in steps_for(part)]
    if group is not None:
        assert batch is not None
        steps += [StackRows(), GroupRows(batch, group.drop_remainder), *steps_for(node)]
    elif batch is not None and node.named:
        steps.append(StackRows())
    access = access_for(feed, bases) if feed.folds or isinstance(feed, Sampled) else None
    fetchers = list(access.user_code()) if access else []

    block = None
    if fetchers or any(step.user for step in steps):
        filtered = any(isinstance(part, Filter) for part in chain)
        alone = feed.grouped or (feed.live and (batch is None or filtered))
        block = 1 if alone else batch or UNBATCHED_BLOCK
    unit = block if block and (group is None) else batch or 1
    return Layout(feed, access, _segments(node, access, fetchers, steps, settings), block, unit, group)


def _segments(
    top: Node, access: Access | None, fetchers: list[Parallel], steps: list[Step], settings: Settings
) -> list[Segment]:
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
        if runs and runs[-1][0] == place:
            runs[-1][1].append(step)
        else:
            runs.append((place, [step]))

    segments = []
    for number, (place, run) in enumerate(runs):
        reads = access is not None and number == 0
        own = [*(fetchers if reads else []), *(step.user for step in run if step.user)]
        asked = max((user.workers or 1 for user in (users if place == "processes" else own)), default=1)
        labels = [*(["read"] if reads else []), *(step.label for step in run if step.label)]
        work = Work(access if reads else None, tuple(run), place, bool(own))
        workers = settings.worker_count(asked if asked > 1 else None)
        free = settings.executor == "auto" and settings.workers is None and config.chosen_workers() is None
        tuner = Tuner(workers) if free and place == "threads" and not own else None
        segments.append(Segment(work, workers, " > ".join(labels), top, tuner))
    return segments
