"""Which rank of a job this process is, and how many ranks share its host, under each launcher."""

import os
import re
import sys
from typing import NamedTuple

from feedline.core.errors import warn

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_FIRST_SPECIAL_STEP = 2**32 - 16
"""Slurm numbers a batch script and an interactive shell from here."""
_MPI = (
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"),
    ("PMI_SIZE", "PMI_RANK", "MPI_LOCALNRANKS"),
)


class _Launch(NamedTuple):
    ranks: int
    rank: int
    on_this_host: int | None


def _number(*names: str) -> int | None:
    return next((int(value) for name in names if (value := os.environ.get(name, "")).isdecimal()), None)


def _slurm() -> _Launch | None:
    """A batch script that was not started by srun has the job's variables too, and is a single process."""
    ranks, rank = _number("SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"), _number("SLURM_PROCID")
    step = _number("SLURM_STEP_ID", "SLURM_STEPID")
    in_step = bool(rank or _number("SLURM_STEP_NUM_TASKS")) if step is None else step < _FIRST_SPECIAL_STEP
    if not ranks or rank is None or not in_step or "SLURM_PTY_PORT" in os.environ:
        return None
    # "8(x2),4" stands for 8, 8 and 4.
    listed = os.environ.get("SLURM_STEP_TASKS_PER_NODE") or os.environ.get("SLURM_TASKS_PER_NODE", "")
    hosts = [int(tasks) for tasks, times in re.findall(r"(\d+)(?:\(x(\d+)\))?", listed) for _ in range(int(times or 1))]
    host = _number("SLURM_NODEID") or 0
    return _Launch(ranks, rank, hosts[host] if host < len(hosts) else _number("SLURM_NTASKS_PER_NODE"))


def _scheduled(ranks: int | None) -> list[_Launch]:
    """What mpirun and srun say of a job of that size. Within an allocation mpirun decides, so it comes first."""
    found = [
        _Launch(count, rank, _number(names[2]))
        for names in _MPI
        if (count := _number(names[0])) and (rank := _number(names[1])) is not None
    ]
    return [launch for launch in (*found, _slurm()) if launch and ranks in (None, launch.ranks)]


def _process_group() -> tuple[int, int] | None:
    distributed = sys.modules.get("torch.distributed")
    if distributed is not None and distributed.is_available() and distributed.is_initialized():
        return distributed.get_world_size(), distributed.get_rank()
    return None


def _possible_host_sizes(ranks: int) -> list[int]:
    """Lightning gives every host as many ranks, and does not say how many."""
    host, place = _number("NODE_RANK", "GROUP_RANK") or 0, _number("LOCAL_RANK") or 0
    if told := _number("LOCAL_WORLD_SIZE"):
        return [told]
    if host and (group := _process_group()):
        return [max(1, (group[1] - place) // host)]
    return [size for size in range(place + 1, ranks // (host + 1) + 1) if ranks % size == 0]


def _lightning_rank(ranks: int, place: int) -> int:
    if not (host := _number("NODE_RANK", "GROUP_RANK")):
        return place
    if len(sizes := _possible_host_sizes(ranks)) != 1:
        raise ValueError(
            f"this is process {place} of host {host}, and its rank is not known until the job's process group starts. "
            "With Lightning, shard in setup() or train_dataloader(); or set LOCAL_WORLD_SIZE to the ranks of a host"
        )
    return host * sizes[0] + place


def job_ranks() -> tuple[int, int]:
    """The number of ranks and this one's. Outside a distributed job, that is one rank."""
    if group := _process_group():
        return group
    given = [os.environ.get(name) for name in ("WORLD_SIZE", "RANK")]
    ranks, rank = _number("WORLD_SIZE"), _number("RANK")
    if (ranks is None or rank is None) and (launches := _scheduled(ranks)):
        ranks, rank, _ = launches[0]
    elif given == [None, None]:
        return 1, 0
    elif ranks and given[1] is None and (place := _number("LOCAL_RANK")) is not None:
        rank = _lightning_rank(ranks, place)
    if ranks is None or rank is None:
        raise ValueError(f"WORLD_SIZE and RANK must both be whole numbers, but are {given[0]!r} and {given[1]!r}")
    if rank >= ranks:
        raise ValueError(f"the launcher's variables make this rank {rank} of only {ranks}; check WORLD_SIZE and RANK")
    return ranks, rank


class _Assumed:
    alone = False


def ranks_to_shard_for() -> tuple[int, int]:
    """`job_ranks`, for a plan that keeps them."""
    ranks = job_ranks()
    _Assumed.alone |= ranks == (1, 0)
    return ranks


def warn_if_sharded_too_early() -> None:
    """For a plan that is sharded for one rank. Lightning and `mp.spawn` start a job in the middle of a script."""
    if _Assumed.alone and (ranks := job_size()) > 1:
        warn(
            f"shard() was called before this process joined its job of {ranks} ranks, so it reads all rows. Call it "
            "after init_process_group, or with Lightning in setup() or train_dataloader()"
        )


def job_size() -> int:
    """The number of ranks, also where this one's is not known."""
    if group := _process_group():
        return group[0]
    return _number("WORLD_SIZE") or next((launch.ranks for launch in _scheduled(None)), 1)


def _stated_local_ranks() -> int | None:
    stated = (min(launch.on_this_host or 0, launch.ranks) for launch in _scheduled(job_size()))
    return _number("LOCAL_WORLD_SIZE") or next(filter(None, stated), None)


def may_share_its_host() -> bool:
    return (_stated_local_ranks() or job_size()) > 1


def local_ranks() -> int:
    """How many ranks run on this host."""
    if stated := _stated_local_ranks():
        return stated
    ranks = job_size()
    if os.environ.get("MASTER_ADDR") in _LOOPBACK:
        return ranks
    if not started_by_lightning() or not (sizes := _possible_host_sizes(ranks)):
        return 1
    torch = sys.modules.get("torch")
    devices = (torch.cuda.device_count() if torch else 0) or ranks
    return max((size for size in sizes if size <= devices), default=sizes[0])


def started_by_lightning() -> bool:
    return "LOCAL_RANK" in os.environ and "RANK" not in os.environ and not _scheduled(job_size())
