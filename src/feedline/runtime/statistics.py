"""What a loader's steps have cost."""

from dataclasses import dataclass

from feedline.runtime.program import Program


@dataclass(frozen=True)
class Statistics:
    waiting: float
    consuming: float


def gather(program: Program) -> Statistics:
    return Statistics(program.clock.waiting, program.clock.consuming)
