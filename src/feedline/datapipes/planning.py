"""From pipes to a plan, and from a plan to the iterator that a plain `for` loop gets."""

import functools
import itertools
import secrets
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from feedline.api.base import MakesPlan
from feedline.api.loader import one_pass
from feedline.core import config, workspace
from feedline.core.describe import qualified_name
from feedline.core.rng import combine
from feedline.core.transform import seeded_calls
from feedline.datapipes.streams import Loan, adopted
from feedline.plan.analysis.ranks import shares
from feedline.plan.node import INFINITE, Node, beneath
from feedline.plan.orders import Order, Permute, Shard, Window
from feedline.plan.pipes import Piped, Run
from feedline.plan.rowwise import Map
from feedline.plan.structure import Reorder
from feedline.runtime import SEED_BITS, EpochCounter, choose_seed
from feedline.usercode import torch_loader
from feedline.usercode.copying import snapshot
from feedline.usercode.hooks import length_of

SHUFFLE_BUFFER = 10_000


@dataclass(eq=False)
class Seed:
    """Counts the loops that use a seed, apart for each branch of a fork, so that the n-th loops of all agree.

    A loop that one branch left early and then began anew, as after a look at its first element, is skipped by the rest.
    """

    value: int | None = None
    loops: defaultdict[tuple[int, ...], EpochCounter] = field(
        default_factory=functools.partial(defaultdict, EpochCounter)
    )
    unfinished: dict[tuple[int, ...], int] = field(default_factory=dict)
    given_up: set[int] = field(default_factory=set)

    def count(self, branches: tuple[int, ...] = ()) -> int:
        """The epoch of a new loop."""
        epoch = self.loops[branches].take()
        while branches and epoch in self.given_up:
            epoch = self.loops[branches].take()
        return epoch

    def branch_loop(self, branches: tuple[int, ...], plan: Node, seed: int) -> Iterator[Any]:
        """It is counted at its first element, so that `zip(a, b)` and `zip(b, a)` agree alike."""

        def elements() -> Iterator[Any]:
            epoch = self.unfinished[branches] = self.count(branches)
            yield from run_inline(plan, seed, epoch)
            self.unfinished.pop(branches, None)

        if branches in self.unfinished:
            self.given_up.add(self.unfinished.pop(branches))
        return elements()


@dataclass
class Build:
    """The making of one plan.

    Attributes:
        shuffle: what the pipes that are being planned were told.
        shufflers: how many of the pipes so far can shuffle.
        worker: the share of a worker of torch's loader, until a `sharding_filter` takes it.
        bound: the plans that stand in for certain pipes, by their `id`.
    """

    shuffle: bool | None = None
    shufflers: int = 0
    worker: Shard | None = None
    worker_divided: bool = False
    seeds: list[Seed] = field(default_factory=list)
    forks: list[tuple[Seed, int]] = field(default_factory=list)
    bound: dict[int, Node] = field(default_factory=dict)

    def plan(self, pipe: Any) -> Node:
        return self.whole(pipe, None)

    def whole(self, pipe: Any, shuffle: bool | None) -> Node:
        """The plan up to `pipe`, told to shuffle or not. What a later pipe was told comes first."""
        if id(pipe) in self.bound:
            return self.bound[id(pipe)]
        outer, before = self.shuffle, self.shufflers
        if outer is None:
            self.shuffle = pipe._feedline_shuffle if shuffle is None else shuffle
        node: Node = pipe._node(self) if pipe._feedline_is_planned() else self._users(pipe)
        if outer is None and self.shuffle and self.shufflers == before:
            node = shuffled(node)
            self.shufflers += 1
        self.shuffle = outer
        if pipe._feedline_seed is not None:
            self.seeds.append(pipe._feedline_seed)
        return node

    def untold(self, pipe: Any) -> Node:
        """The plan up to `pipe` as it was written, with its shuffles left out of the count."""
        told, count = self.shuffle, self.shufflers
        self.shuffle = None
        node = self.plan(pipe)
        self.shuffle, self.shufflers = told, count
        return node

    def shuffles(self, by_default: bool = True) -> bool:
        """Whether a pipe that can shuffle does."""
        self.shufflers += 1
        return by_default if self.shuffle is None else self.shuffle

    def _users(self, pipe: Any) -> Node:
        sources, others = _inside(pipe)
        for own in others:
            if own._feedline_overrides("set_shuffle"):
                self.shufflers += 1
                if self.shuffle is not None:
                    own.set_shuffle(self.shuffle)
        routine = _UsersRoutine(pipe, sources, [own for own in others if own._feedline_overrides("set_seed")])
        parts = tuple(map(self.plan, sources))
        waits = not parts and not hasattr(type(pipe), "__len__")
        return Piped(parts, routine, qualified_name(pipe), routine.length, calls_user=True, waits=waits)


def shuffled(node: Node) -> Node:
    """The best shuffle that needs no more than a buffer: of all indices, or of the files and then through a buffer."""
    return beneath(node, lambda step: step.shuffles_beneath, _shuffled_here)


def _shuffled_here(node: Node) -> Node:
    def permuted(rows: Node) -> Node:
        return Reorder(rows, Permute()) if rows.indexed and rows.length() != INFINITE else rows

    if (whole := permuted(node)) is not node:
        return whole
    return Reorder(beneath(node, lambda step: step.keeps_files_apart, permuted), Window(SHUFFLE_BUFFER))


def beneath_maps(node: Node, order: Order) -> Node:
    """There a buffer holds a path or a line instead of what is made of it, and a worker computes only its own."""
    return beneath(node, lambda step: isinstance(step, Map), lambda rows: Reorder(rows, order))


def held_pipes(pipe: Any) -> Iterator[Any]:
    """The pipes in a pipe's attributes, also inside collections that begin with one."""
    for value in list(vars(pipe).values()):
        groups = (value, value.values()) if type(value) is dict else (value,) if type(value) in (list, tuple) else ()
        for group in groups or [(value,)]:
            yield from itertools.takewhile(lambda item: isinstance(item, MakesPlan), group)


def upstream(pipe: Any) -> list[Any]:
    """A pipe and all that feed it, the nearest first."""
    found, seen = [pipe], {id(pipe)}
    for later in found:
        for held in held_pipes(later):
            if id(held) not in seen:
                seen.add(id(held))
                found.append(held)
    return found


def _inside(pipe: Any) -> tuple[list[Any], list[Any]]:
    """The nearest built-in pipes that a user's pipe holds, and the users' pipes on the way to them, itself first."""
    sources, others, seen = list[Any](), [pipe], {id(pipe)}
    for own in others:
        for held in held_pipes(own):
            if id(held) not in seen:
                seen.add(id(held))
                (sources if held._feedline_is_planned() else others).append(held)
    return sources, others


_running: ContextVar[tuple[dict[int, int], Run] | None] = ContextVar("running", default=None)
"""While a user's pipe runs in a plan: which input each of its sources is."""


def in_routine() -> bool:
    return _running.get() is not None


def tapped(pipe: Any) -> Iterator[Any] | None:
    """The elements of `pipe` within the plan that is running, if that plan has it as an input of a user's pipe."""
    if (routine := _running.get()) is None:
        return None
    parts, run = routine
    return run.open(parts[id(pipe)]) if id(pipe) in parts else None


class _UsersRoutine:
    def __init__(self, pipe: Any, sources: Sequence[Any], seeded: Sequence[Any]) -> None:
        self._pipe, self._sources, self._seeded = pipe, sources, seeded

    def length(self, inputs: Sequence[int | None]) -> int | None:
        return length_of(self._pipe)

    def __call__(self, run: Run) -> Iterator[Any]:
        for number, own in enumerate(self._seeded):
            own.set_seed(combine(run.key, number) >> 32)
        return made_safe(self._elements(({id(pipe): part for part, pipe in enumerate(self._sources)}, run)), run)

    def _elements(self, routine: tuple[dict[int, int], Run]) -> Iterator[Any]:
        elements, end = None, object()
        while True:
            outer = _running.set(routine)
            try:
                if elements is None:
                    elements = iter(self._pipe)
                element = next(elements, end)
            finally:
                _running.reset(outer)
            if element is end:
                return
            yield element


def made_safe(elements: Iterable[Any], run: Run | None = None) -> Iterator[Any]:
    """The elements of a user's iterator, in a form that stays valid when it is asked for more before they are used.

    It may fill the same list or array again, or close the file that it has just given.
    """
    for element in elements:
        if type(element) is tuple and (loan := Loan.of(element := adopted(element))) is not None:
            if run is not None:
                run.hand_over()
            yield element
            del element
            loan.recall()
        else:
            yield snapshot(element, images=False)


def needs_plan(pipe: Any) -> bool:
    """Whether a loop over a user's pipe needs more than that pipe's own `__iter__`."""
    if pipe._feedline_shuffle is not None or torch_loader.worker_of(pipe) is not None:
        return True
    return pipe._feedline_seed is not None and bool(_inside(pipe)[0])


def iterate(pipe: Any, make: Callable[[Build], Node]) -> Iterator[Any]:
    """One pass on the caller's thread. Each gives the next epoch."""
    worker = torch_loader.worker_of(pipe)
    build = Build(worker=worker and Shard(worker.num_workers, worker.id, "uneven"))
    plan = make(build)
    seed, epochs = _seed_and_epochs(pipe, plan, build, worker)
    if build.worker is not None and not build.worker_divided:
        plan = beneath_maps(plan, build.worker)
    if isinstance(epochs, Seed) and build.forks:
        elements = epochs.branch_loop(tuple(branch for _, branch in build.forks), plan, seed)
    else:
        elements = run_inline(plan, seed, epochs.count() if isinstance(epochs, Seed) else epochs)
    return elements if worker is None else torch_loader.unaware_of_workers(elements)


def run_inline(plan: Node, seed: int, epoch: int) -> Iterator[Any]:
    return one_pass(plan, seed, epoch, workers=0)


def _seed_and_epochs(pipe: Any, plan: Node, build: Build, worker: Any) -> tuple[int, Seed | int]:
    """The seed, and the epoch or what counts the epochs."""
    nested = seeded_calls.keys is not None and workspace.current.epoch is not None
    if nested and not build.seeds and not build.forks:
        # User code in a pipeline loops over this pipe, and that pipeline must repeat itself when it is resumed.
        assert seeded_calls.keys is not None
        return config.get_seed() if shares(plan) else seeded_calls.keys.bits(), workspace.current.epoch or 0
    own = vars(pipe).setdefault("_feedline_loops", Seed())
    counted = build.seeds[-1] if build.seeds else build.forks[0][0] if build.forks else own
    if build.seeds:
        return combine(0, *(seed.value or 0 for seed in build.seeds)), counted
    epochs: Seed | int = counted

    def draw() -> int:
        nonlocal epochs
        torch = sys.modules.get("torch")
        if worker is not None:
            return int((worker.seed - worker.id) % 2**64)
        if torch is not None and build.shufflers and counted is own:
            # As in the original, so that `torch.manual_seed` repeats a shuffle.
            epochs = 0
            return int(torch.empty((), dtype=torch.int64).random_())
        if counted.value is None:
            counted.value = secrets.randbits(SEED_BITS) if torch is None else torch.initial_seed()
        return counted.value

    return choose_seed(bool(shares(plan)), draw), epochs
