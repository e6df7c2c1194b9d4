"""The cores and memory that this process may use, under nested control groups and beside its host's other ranks."""

import contextlib
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from feedline.core.launchers import local_ranks, started_by_lightning
from feedline.core.system import physical_memory

_GROUPS = Path("/sys/fs/cgroup")
_PROC = Path("/proc")
_ONE_RANKS_GROUP = re.compile(r"task_\d+")


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8").strip()
    except OSError:
        return ""


def _groups(controller: str) -> Iterator[tuple[Path, bool]]:
    """This process's control group and those above it, and whether each holds the other ranks too.

    Slurm has a group for each task. Ranks that such a task starts itself, as torchrun does, are all inside it.
    """
    paths = {Path()}
    for controllers, path in re.findall(r"^\d+:([^:]*):/*(.*)$", _read(_PROC / "self/cgroup"), re.MULTILINE):
        if not controllers or controller in controllers.split(","):
            paths.update((Path(path), *Path(path).parents))
    nested = "TORCHELASTIC_RUN_ID" in os.environ or started_by_lightning()
    for path in paths:
        shared = nested or not any(map(_ONE_RANKS_GROUP.fullmatch, path.parts))
        yield from ((top / path, shared) for top in (_GROUPS, _GROUPS / controller))


def _quotas() -> Iterator[tuple[float, bool]]:
    for group, shared in _groups("cpu"):
        text = _read(group / "cpu.max") or f"{_read(group / 'cpu.cfs_quota_us')} {_read(group / 'cpu.cfs_period_us')}"
        if found := re.fullmatch(r"(\d+) (\d+)", text):
            yield int(found[1]) / int(found[2]), shared


def _affinity(process: int) -> int:
    return len(os.sched_getaffinity(process)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _cores_of_all_ranks(mine: int) -> int:
    """A rank's own affinity does not tell, since a launcher may pin each rank to a part of them."""
    if started_by_lightning():
        return mine
    bounds = [os.cpu_count() or 1]
    for group, shared in _groups("cpuset"):
        listed = _read(group / "cpuset.cpus.effective") or _read(group / "cpuset.effective_cpus")
        if shared:
            bounds.append(sum(int(b or a) - int(a) + 1 for a, b in re.findall(r"(\d+)(?:-(\d+))?", listed)))
    if (allotted := os.environ.get("SLURM_CPUS_ON_NODE", "")).isdecimal():
        bounds.append(int(allotted))
    if "TORCHELASTIC_RUN_ID" in os.environ:
        with contextlib.suppress(OSError):
            bounds.append(_affinity(os.getppid()))
    return min((bound for bound in bounds if bound >= mine), default=mine)


def available_cores() -> int:
    """This rank's share of the cores that its job may really use on this host."""
    mine, ranks = _affinity(0), local_ranks()
    shares = [math.ceil(quota) // (ranks if shared else 1) for quota, shared in _quotas()]
    return max(1, min([mine if ranks == 1 else min(mine, _cores_of_all_ranks(mine) // ranks), *shares]))


def _memory_limits() -> Iterator[tuple[int, bool]]:
    yield physical_memory(), True
    for group, shared in _groups("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            if (limit := _read(group / name)).isdecimal():
                yield int(limit), shared


def memory_limit() -> int:
    """The most that this process may hold, if the other ranks hold nothing. It does not change with what is free."""
    return min(limit for limit, _ in _memory_limits())


def available_memory(*, for_all_ranks: bool) -> int:
    """What is free for something that the host's ranks share, or else this rank's part of that."""
    found = re.search(r"MemAvailable:\s*(\d+) kB", _read(_PROC / "meminfo"))
    limits = list(_memory_limits())
    limits.append((int(found[1]) * 1024 if found else limits[0][0] // 2, True))
    ranks = 1 if for_all_ranks else local_ranks()
    return min(limit // (ranks if shared else 1) for limit, shared in limits)
