"""A loader's settings, and where they put each step. None of them changes what a plan yields."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field

from feedline.core import config
from feedline.core.errors import warn
from feedline.core.system import POSIX
from feedline.io.fetching import Fetcher
from feedline.plan.node import Parallel

EXECUTORS = ("auto", "inline", "threads", "processes", "ray")
ON_ERROR = ("raise", "skip", "replace")

_NO_PROCESSES = (
    "feedline has no worker processes on Windows, so your Python code runs on the calling thread. That is slower. "
    "Run under WSL to get them"
)
_MEMORY_PER_WORKER = 64 * 2**20
_MOST_MEMORY_FOR_A_CLUSTER = 4 * 2**30


@dataclass(frozen=True)
class Settings:
    workers: int | None = None
    executor: str = "auto"
    on_error: str = "raise"
    max_errors: float | None = 100
    memory: int | None = None
    timeout: float | None = None
    prefetch: float | None = None
    """The tasks in flight for each worker."""
    start_method: str | None = None
    """How worker processes start: "fork", the default on Linux, or "spawn"."""
    initializer: Callable[[int, int], None] | None = None
    """Called in each new worker process, with its number and the number of workers."""
    persistent: bool = False
    """Worker processes outlive a pass, and so do not see later changes to the user's objects."""
    reads_ahead: bool = True
    """Otherwise a task is one batch, so that the loop can steer the user's objects at each step."""
    in_turn: bool = False
    """Worker processes take one batch each in turn, as torch's do, so that what they keep between batches repeats."""
    torch_names: bool = False
    """Advice names the arguments of a DataLoader."""
    outlives_errors: bool = False
    """A batch that fails is given as a `LostBatch`, and the pass goes on."""
    defers_images: bool = True
    fetcher: Fetcher = field(default_factory=Fetcher, compare=False, repr=False)
    told: set[str] = field(default_factory=set, compare=False, repr=False)
    """The topics that have had their warning. The loaders behind the loops over one dataset share it."""

    def place(self, user: Parallel | None) -> str:
        """The executor for a step. `user` is None for built-in code."""
        if (wanted := self._wanted(user)) != "processes" or POSIX:
            return wanted
        # On threads, user code would share the global generators, and draw otherwise than in processes.
        skipped = getattr(self.initializer, "worker_init_fn", None) is not None
        self.tell_of_no_processes(". Here, worker_init_fn is not called" if skipped else "")
        return "threads" if user is None else "inline"

    def tell_of_no_processes(self, consequence: str = "") -> None:
        if _NO_PROCESSES not in self.told:
            self.told.add(_NO_PROCESSES)
            warn(_NO_PROCESSES + consequence)

    def _wanted(self, user: Parallel | None) -> str:
        if self.workers == 0:
            return "inline"
        if self.executor != "auto":
            return self.executor
        if user is None:
            return "threads"
        if self.workers is None and (user.workers or 1) == 1:
            return "inline"
        return "processes" if user.processes else "threads"

    def worker_count(self, asked: int | None = None) -> int:
        """The size of a pool, where `asked` is the largest `num_parallel_workers` of its user code."""
        if self.executor == "ray" and self.workers is None and asked is None:
            cores: int = importlib.import_module("feedline.runtime.workers.ray").cluster_cores()
            return cores
        return self.workers or asked or config.get_num_parallel_workers()

    def window(self, workers: int) -> int:
        """The most tasks that a section keeps in flight, counting the one that it is about to hand on."""
        return max(int(self.prefetch * workers), workers + 1) if self.prefetch else 2 * workers + 1

    def least_window(self, placement: str, workers: int) -> int:
        """The tasks in flight that only the user's own `memory` may cut. Threads share a task, and processes cannot."""
        if self.memory is not None or placement == "ray":
            return 0
        if placement == "threads":
            return 2
        return self.window(workers) if self.prefetch else workers + 1

    def budget(self) -> int:
        """Bytes of results that may wait for the consumer."""
        default = _MEMORY_PER_WORKER * max(2, self.worker_count())
        return self.memory or (min(default, _MOST_MEMORY_FOR_A_CLUSTER) if self.executor == "ray" else default)
