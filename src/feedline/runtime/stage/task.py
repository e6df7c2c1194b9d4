"""What executors run: a fixed list of steps, applied to one task after another. It holds no state."""

import functools
import itertools
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from feedline.core import workspace
from feedline.core.chunk import Chunk
from feedline.core.notices import Collecting, summarized
from feedline.core.permutation import Positions
from feedline.core.rng import Keys, combine
from feedline.core.workspace import ThreadTime
from feedline.deferred import Deferring, Tally
from feedline.io.fetching import Fetcher as RemoteFetcher
from feedline.io.fetching import Range
from feedline.io.traffic import Traffic
from feedline.plan.node import Node, Parallel
from feedline.usercode import seeding

_salt = functools.lru_cache(maxsize=1024)(combine)


@dataclass(frozen=True)
class Env:
    """Everything besides the rows that a task's result depends on."""

    seed: int
    epoch: int
    on_error: str = "raise"
    batch_origin: int = 0
    """In a stage that also batches, the position at which batch 0 would start."""
    seeds_globals: bool = True
    only_origins: bool = False
    """Finds out which records a selection stands for, without reading them."""
    asked: list[tuple[Node, Positions]] | None = field(default=None, compare=False)
    """With `only_origins`, each source adds the records that it would read."""

    def salt(self, name: str) -> int:
        return _salt(self.seed, self.epoch, name)

    def seed_user_code(self, name: str, first_key: Any) -> None:
        if self.seeds_globals:
            seeding.seed_all(combine(self.salt(name), int(first_key)))


@dataclass(frozen=True)
class Selection:
    """Asks an indexed plan for some positions. `laps` has one item for all, or one for each."""

    indices: Positions
    laps: Keys
    positions: Positions
    seed_groups: Positions | None
    members: Sequence[Positions] | None = None
    """From a batch sampler: the positions in each batch. Then `laps` has an item for each member."""
    shard_offset: int = 0
    """The offset of the shard that this selection is addressed to."""
    keys: Sequence[Any] = ()
    """From a sampler: its keys that are no indices."""

    def part(self, rows: Positions, indices: Positions) -> "Selection":
        laps = self.laps if len(self.laps) == 1 else self.laps[rows]
        return Selection(
            indices, laps, self.positions[rows], None if self.seed_groups is None else self.seed_groups[rows]
        )


class Step:
    """A pure function from chunk to chunk. It reports a bad row as a failure in its result, and does not raise.

    Attributes:
        user: what its author asked for, if it calls user code.
        light: it is not worth a move to another executor, so it runs wherever the step before it does.
        shared: all threads work on one task together, so few tasks are in flight.
    """

    label: str = ""
    user: Parallel | None = None
    light: bool = False
    holds_gil: bool = False
    own_threads: bool = False
    shared: bool = False
    decodes: bool = False
    fetches: bool = False

    def remote_ranges(self, chunk: Chunk) -> Iterable[Range]:
        """What a step that `fetches` will download for these rows."""
        return ()

    def __call__(self, chunk: Chunk, env: Env) -> Chunk:
        raise NotImplementedError

    def advice(self) -> str:
        """A change to its arguments that would make it much faster, if it knows one."""
        return ""


class Fetcher(Protocol):
    def fetch(self, selection: Selection, env: Env) -> Chunk: ...


def run_steps(steps: Sequence[Step], chunk: Chunk, env: Env) -> Chunk:
    for step in steps:
        if len(chunk):
            chunk = step(chunk, env)
    return chunk


@dataclass(frozen=True)
class TaskInput:
    env: Env
    input: Selection | Chunk


class Cost(NamedTuple):
    """`steps` has the seconds of all threads for fetching, and then for each step.

    `thread_times` says who worked when, on the host's monotonic clock. The first is the task's own thread.
    """

    steps: tuple[float, ...]
    cpu_seconds: float
    thread_times: tuple[ThreadTime, ...]


@dataclass(frozen=True)
class TaskResult:
    chunk: Chunk
    cost: Cost
    images: Tally | None = None
    traffic: Traffic | None = None
    """That of a worker in another process."""


@dataclass(frozen=True, eq=False)
class TaskFunction:
    """The steps of a stage that share an executor. The first of a stage's functions also fetches the rows."""

    access: Fetcher | None
    steps: tuple[Step, ...]
    placement: str
    user_code: bool
    defers_images: bool = False
    remote: RemoteFetcher | None = None

    def __call__(self, given: TaskInput) -> TaskResult:
        if (remote := self.remote) is None:
            return self._run_collecting(given)
        with remote.serving():
            result = self._run_collecting(given)
        return replace(result, traffic=remote.counter.take()) if remote.is_copy else result

    def _run_collecting(self, given: TaskInput) -> TaskResult:
        with Collecting() as notices:
            # The caller's thread defers images for the whole of `next`.
            result = self._run_deferring(given) if self.user_code and self.placement != "inline" else self._run(given)
        earlier = given.input.notices if isinstance(given.input, Chunk) else ()
        if not (earlier or notices):
            return result
        return replace(result, chunk=replace(result.chunk, notices=tuple(summarized([*earlier, *notices]))))

    def _run_deferring(self, given: TaskInput) -> TaskResult:
        with Deferring(self.defers_images) as block:
            result = self._run(given)
        return replace(result, images=block.tally) if block.tally else result

    def _run(self, given: TaskInput) -> TaskResult:
        start, cpu_start = time.perf_counter(), time.thread_time()
        times, workspace.current.thread_times = [start], ()
        env = replace(given.env, seeds_globals=False) if self.placement == "threads" else given.env
        restore = seeding.set_aside() if self.user_code and self.placement == "inline" else None
        outer_epoch, workspace.current.epoch = workspace.current.epoch, env.epoch
        try:
            if isinstance(given.input, Selection):
                assert self.access is not None
                chunk = self.access.fetch(given.input, env)
            else:
                chunk = given.input
            times.append(_task_clock())
            for step in self.steps:
                chunk = run_steps([step], chunk, env)
                times.append(_task_clock())
        finally:
            workspace.current.epoch = outer_epoch
            if restore is not None:
                restore()
        own = ThreadTime(start, time.perf_counter() - start, time.thread_time() - cpu_start, threading.get_native_id())
        thread_times = (own, *workspace.current.thread_times)
        steps = tuple(after - before for before, after in itertools.pairwise(times))
        return TaskResult(chunk, Cost(steps, sum(spent.cpu_seconds for spent in thread_times), thread_times))


def _task_clock() -> float:
    return time.perf_counter() + sum(spent.seconds for spent in workspace.current.thread_times)
