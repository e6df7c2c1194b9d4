"""A loader's settings, and where they put each step. None of them changes what a plan yields."""

from dataclasses import dataclass

from feedline.core import config
from feedline.plan.node import Parallel

EXECUTORS = ("auto", "inline", "threads", "processes", "ray")
ON_ERROR = ("raise", "skip", "replace")

_MEMORY_PER_WORKER = 64 * 2**20


@dataclass(frozen=True)
class Settings:
    workers: int | None = None
    executor: str = "auto"
    on_error: str = "raise"
    max_errors: int = 100
    memory: int | None = None
    timeout: float | None = None

    def place(self, user: Parallel | None) -> str:
        """The executor for a step. `user` is None for built-in code."""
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
        return self.workers or asked or config.get_num_parallel_workers()

    def budget(self) -> int:
        """Bytes of results that may wait for the consumer."""
        return self.memory or _MEMORY_PER_WORKER * max(2, self.worker_count())
