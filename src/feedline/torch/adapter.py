"""A plan as a dataset for torch's own DataLoader."""

from collections.abc import Iterator
from typing import Any

import torch

from feedline.api.loader import exact_length, one_pass
from feedline.core import checks
from feedline.core.rng import combine
from feedline.plan.analysis.ranks import shares
from feedline.plan.batching import Collate
from feedline.plan.node import Node, beneath
from feedline.plan.orders import Shard
from feedline.plan.structure import Reorder
from feedline.runtime import SEED_BITS, choose_seed
from feedline.usercode.torch_loader import unaware_of_workers

_EPOCH_BITS = 31


def _share(plan: Node, shard: Shard) -> Node:
    """A worker's rows. On a stream, the cut is made before the maps, so that no row is computed twice."""
    return beneath(
        plan,
        lambda node: node.row_wise and not isinstance(node, Collate) and not node.indexed,
        lambda node: Reorder(node, shard),
    )


class PlanDataset(torch.utils.data.IterableDataset):  # type: ignore[misc]
    """Each pass is the next epoch, although torch's workers get only copies of this object."""

    def __init__(self, plan: Node) -> None:
        self._plan = plan
        self._seed = choose_seed(bool(shares(plan)), lambda: int(torch.randint(2**SEED_BITS, ())))
        # The name of the latest pass, above the number of the next. As one word, it needs no lock.
        self._latest = torch.zeros((), dtype=torch.int64).share_memory_()
        self._passes = 0
        self._told: set[str] = set()

    def __len__(self) -> int:
        return exact_length(self._plan)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next pass."""
        self._latest.fill_(checks.integer("epoch", epoch, 0, 2**_EPOCH_BITS - 2))

    def _count_pass(self, info: Any) -> int:
        """The workers of a pass share a base seed. The first to come counts the pass, and the others see that."""
        self._passes += 1
        name: int = 0 if info is None else combine(info.seed - info.id, self._passes) % (2**31 - 1) + 1
        latest, following = divmod(int(self._latest), 1 << _EPOCH_BITS)
        if name and name == latest:
            return following - 1
        self._latest.fill_(name << _EPOCH_BITS | following + 1)
        return following

    def __iter__(self) -> Iterator[Any]:
        info = torch.utils.data.get_worker_info()
        plan = self._plan if info is None else _share(self._plan, Shard(info.num_workers, info.id, "uneven"))
        epoch, workers = self._count_pass(info), None if info is None else 0
        rows = one_pass(plan, self._seed, epoch, workers=workers, output="torch", _settings={"told": self._told})
        return rows if info is None else unaware_of_workers(rows)
