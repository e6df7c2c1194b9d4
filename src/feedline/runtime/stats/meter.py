"""What a section's tasks have cost. Task sizes, the tuner and `loader.stats()` all read it."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from feedline.deferred import Tally
from feedline.runtime.stage.task import Cost

TIMELINE_EVENTS = 5000
"""Each timeline keeps only this many of its latest events."""


class Event(NamedTuple):
    start: float
    seconds: float
    worker: str
    rows: int


@dataclass
class Meter:
    """`seconds` counts helping threads too, and `task_seconds` does not. The means per row lean to recent tasks."""

    rows: int = 0
    seconds: float = 0.0
    task_seconds: float = 0.0
    cpu_seconds: float = 0.0
    bytes: int = 0
    waited: float = 0.0
    step_seconds: list[float] = field(default_factory=list)
    seconds_per_row: float = 0.0
    cpu_per_row: float = 0.0
    least_seconds_per_row: float = float("inf")
    tasks: int = 0
    bytes_per_row: float = 0.0
    largest_task: int = 0
    images: Tally = field(default_factory=Counter)
    events: deque[Event] = field(default_factory=lambda: deque(maxlen=TIMELINE_EVENTS))

    def record(self, rows: int, cost: Cost, size: int) -> None:
        weight = 0.3 if self.rows else 1.0
        self.seconds_per_row += weight * (cost.thread_times[0].seconds / rows - self.seconds_per_row)
        self.bytes_per_row = max(size / rows, self.bytes_per_row + weight * (size / rows - self.bytes_per_row))
        self.cpu_per_row += weight * (cost.thread_times[0].cpu_seconds / rows - self.cpu_per_row)
        self.least_seconds_per_row = min(self.least_seconds_per_row, cost.thread_times[0].seconds / rows)
        self.tasks += 1
        self.task_seconds += cost.thread_times[0].seconds
        self.rows += rows
        self.seconds += sum(cost.steps)
        self.cpu_seconds += cost.cpu_seconds
        self.bytes += size
        self.largest_task = max(self.largest_task, rows)
        self.log(rows, cost)

    def log(self, rows: int, cost: Cost) -> None:
        self.step_seconds = list(map(float.__add__, cost.steps, self.step_seconds or [0.0] * len(cost.steps)))
        self.events.extend(
            Event(s.start, s.seconds, f"thread {s.thread}", rows) for s in cost.thread_times if s.seconds > 0
        )
