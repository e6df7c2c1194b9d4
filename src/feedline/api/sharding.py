"""Dividing a dataset among the ranks of a job."""

import os
import sys
from typing import TYPE_CHECKING, Any

from feedline.api.base import DatasetBase
from feedline.api.dividing import MOST_VIRTUAL_SHARDS, sharded, virtually_sharded
from feedline.core import checks
from feedline.plan.orders import Shard

if TYPE_CHECKING:
    from feedline.api.dataset import Dataset


def shard_numbers(num_shards: Any, shard_id: Any) -> tuple[int, int]:
    if num_shards is None or shard_id is None:
        raise ValueError("num_shards and shard_id must be given together")
    count = checks.integer("num_shards", num_shards, 1)
    return count, checks.integer("shard_id", shard_id, 0, count - 1)


def job_ranks() -> tuple[int, int]:
    """The number of ranks and this one's. Outside a distributed job, that is one rank."""
    distributed = sys.modules.get("torch.distributed")
    if distributed is not None and distributed.is_available() and distributed.is_initialized():
        return distributed.get_world_size(), distributed.get_rank()
    given = [os.environ.get(name) for name in ("WORLD_SIZE", "RANK")]
    if given == [None, None]:
        return 1, 0
    if not all(value is not None and value.isdecimal() for value in given):
        raise ValueError(f"WORLD_SIZE and RANK must both be whole numbers, but are {given[0]!r} and {given[1]!r}")
    return shard_numbers(*(int(value or 0) for value in given))


class ShardingMethods(DatasetBase):
    def shard(
        self,
        num_shards: int | None = None,
        shard_id: int | None = None,
        *,
        remainder: str = "pad",
        mask_column: str | None = None,
        virtual_shards: int | None = None,
    ) -> "Dataset":
        """Takes every `num_shards`-th row, from row `shard_id`. After a batching step, it deals out whole batches.

        Without numbers, they come from `torch.distributed`, or else from RANK and WORLD_SIZE. An endless stream of
        files is divided by part instead, so that a rank reads only its own.

        Args:
            remainder: what becomes of the last, incomplete round. "pad" fills it with repeated rows, "drop" leaves
                it out, and "uneven" gives some ranks one row less.
            mask_column: the name of a new column that is false on the rows that "pad" added.
            virtual_shards: divides the data among this many shards, a multiple of the number of ranks, and runs the
                steps from here to `batch` apart for each. Row r of the job comes from shard r mod `virtual_shards`,
                so the batches do not depend on the number of ranks, and `merge_states` carries a run to another.
        """
        count, index = job_ranks() if num_shards is None and shard_id is None else shard_numbers(num_shards, shard_id)
        checks.choice("remainder", remainder, ("pad", "drop", "uneven"))
        if mask_column is not None:
            checks.names("mask_column", checks.instance("mask_column", mask_column, str))
        shard = Shard(count, index, remainder, mask_column)
        if virtual_shards is None:
            return self._derive(sharded(self._plan, shard))
        if checks.integer("virtual_shards", virtual_shards, 1, MOST_VIRTUAL_SHARDS) % count:
            raise ValueError(f"virtual_shards must be a multiple of the {count} ranks, not {virtual_shards}")
        return self._derive(virtually_sharded(self._plan, shard, int(virtual_shards)))
