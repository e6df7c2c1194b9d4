"""Process-wide defaults. A loader reads them when it is made."""

import itertools
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from feedline.core import checks


@dataclass
class _Defaults:
    seed: int | None = None
    workers: int | None = None
    prefetch_size: int = 16
    calls: Iterator[int] = field(default_factory=itertools.count)


_defaults = _Defaults()


def set_seed(seed: int) -> None:
    """Sets the seed of every later loader that is not given one."""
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
    """Sets how many threads run built-in operators. It never moves user code off the caller's thread."""
    _defaults.workers = checks.integer("num", num, 1)


def get_num_parallel_workers() -> int:
    return _defaults.workers or available_cores()


def chosen_workers() -> int | None:
    return _defaults.workers


def set_prefetch_size(size: int) -> None:
    """Accepted and not used: prefetch is bounded in bytes, by `loader(memory=...)`."""
    _defaults.prefetch_size = checks.integer("size", size, 1)


def get_prefetch_size() -> int:
    return _defaults.prefetch_size


def available_cores() -> int:
    """The cores that this process may really use: its affinity and its quota, shared among the host's ranks."""
    host = os.cpu_count() or 1
    mine = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else host
    ranks = os.environ.get("LOCAL_WORLD_SIZE", "1")
    sharing = max(1, int(ranks)) if ranks.isdecimal() else 1
    quota = cgroup_quota(Path("/sys/fs/cgroup"), Path("/proc/self/cgroup"))
    # A launcher that pins each rank to its own cores has divided them already.
    share = mine if mine * sharing <= host else mine // sharing
    return max(1, share if quota is None else min(share, math.ceil(quota) // sharing))


def cgroup_quota(root: Path, membership: Path) -> float | None:
    """The tightest CPU quota, in cores, of this process's control group and those above it."""
    folders = {root, root / "cpu"}
    for line in _read(membership).splitlines():
        group = Path(line.rpartition(":")[2].lstrip("/"))
        folders.update(top / folder for top in (root, root / "cpu") for folder in (group, *group.parents))
    quotas = []
    for folder in folders:
        old_form = f"{_read(folder / 'cpu.cfs_quota_us')} {_read(folder / 'cpu.cfs_period_us')}"
        words = (_read(folder / "cpu.max") or old_form).split()
        if len(words) == 2 and all(word.isdecimal() for word in words):
            quotas.append(int(words[0]) / int(words[1]))
    return min(quotas, default=None)


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def cache_directory() -> Path:
    """Where indexes and caches go: FEEDLINE_CACHE_DIR, or else `feedline` in the user's cache folder."""
    chosen = os.environ.get("FEEDLINE_CACHE_DIR")
    return Path(chosen) if chosen else Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "feedline"
