"""Process-wide defaults. A loader reads them when it is made."""

import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from feedline.core import checks
from feedline.core.resources import available_cores as available_cores


@dataclass
class _Defaults:
    seed: int | None = None
    workers: int | None = None
    prefetch_size: int = 16
    calls: Iterator[int] = field(default_factory=itertools.count)


_defaults = _Defaults()


def set_seed(seed: int) -> None:
    """Sets the seed of every later loader that is not given one.

    Args:
        seed: an integer from 0 to 2**64 - 1. It also seeds `split`, `save`, and random operators that you call
            directly.
    """
    _defaults.seed = checks.integer("seed", seed, 0, 2**64 - 1)
    _defaults.calls = itertools.count()


def get_seed() -> int:
    """The seed from `set_seed`, or 0 if there is none."""
    return _defaults.seed or 0


def chosen_seed() -> int | None:
    return _defaults.seed


def next_call() -> int:
    return next(_defaults.calls)


def set_num_parallel_workers(num: int) -> None:
    """Sets how many threads run built-in operators. It never moves user code off the caller's thread.

    Args:
        num: the number of threads, at least 1. `loader(workers=...)` overrules it.
    """
    _defaults.workers = checks.integer("num", num, 1)


def get_num_parallel_workers() -> int:
    """The number from `set_num_parallel_workers`, or else the number of cores that this process may use."""
    return _defaults.workers or available_cores()


def chosen_workers() -> int | None:
    return _defaults.workers


def set_prefetch_size(size: int) -> None:
    """Accepted and not used: prefetch is bounded in bytes, by `loader(memory=...)`.

    Args:
        size: a number of rows, at least 1. It is only remembered.
    """
    _defaults.prefetch_size = checks.integer("size", size, 1)


def get_prefetch_size() -> int:
    """The value from `set_prefetch_size`, which has no effect."""
    return _defaults.prefetch_size


def cache_directory() -> Path:
    """Where indexes and caches go: FEEDLINE_CACHE_DIR, or else `feedline` in the user's cache folder."""
    chosen = os.environ.get("FEEDLINE_CACHE_DIR")
    return Path(chosen) if chosen else Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "feedline"
