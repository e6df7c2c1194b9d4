"""What a suite is made of. Suites are imported in the peers' environments too, so they import libraries late."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Contender:
    """`run` gets the case's folder and returns the figure. It runs in a new process, in `peer`'s environment."""

    run: Callable[[Path], float]
    peer: str | None = None


@dataclass(frozen=True)
class Case:
    """The first contender is compared with the best of the others, and should beat it by the factor `bar`.

    `prepare` gets the folder of sample data and an empty folder, in which it puts what the contenders read.
    """

    name: str
    unit: str
    prepare: Callable[[Path, Path], None]
    contenders: Mapping[str, Contender]
    bar: float | None = None
    lower_is_better: bool = False


def rate(batches: Iterable[Any], size: Callable[[Any], int], warm_up: int = 0) -> float:
    """Rows a second, from the end of `warm_up` batches to the last batch. Some loaders sleep when they end."""
    start = end = time.perf_counter()
    rows = 0
    for number, batch in enumerate(batches, 1):
        end = time.perf_counter()
        if number <= warm_up:
            start = end
        else:
            rows += size(batch)
    return rows / (end - start)
