"""Dividing a dataset among the ranks of a job."""

import os
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from feedline.api.base import DatasetBase
from feedline.core import checks
from feedline.plan.analysis.ranks import shares
from feedline.plan.leaves import Scan
from feedline.plan.node import Node, check_distinct, walk
from feedline.plan.orders import Shard
from feedline.plan.rowwise import Map
from feedline.plan.sequences import dealt_by_size
from feedline.plan.structure import Reorder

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


def sharded(plan: Node, shard: Shard) -> Node:
    if shares(plan):
        raise ValueError("this dataset is sharded already, and sharding it again would lose rows")
    check_distinct(Reorder(plan, shard).columns, "mask_column")
    # Ranks that read different files get different numbers of rows, which does no harm where no epoch ends.
    if shard.count > 1 and shard.mask_column is None and plan.endless:
        divided = _by_parts(plan, replace(shard, remainder="pad"))
        if divided is not None and any(node.rank_share and not node.inputs for node in walk(divided)):
            return divided
    return _beneath_maps(plan, shard)


def _by_parts(node: Node, shard: Shard) -> Node | None:
    """The plan with each source divided by itself, or None if a step depends on seeing all rows."""
    if isinstance(node, Scan) and len(node.source.parts()) >= shard.count:
        return replace(node, share=(shard.count, shard.index))
    if node.indexed or not node.inputs:
        return Reorder(node, shard)
    if node.divisible:
        inputs = [found for child in node.inputs if (found := _by_parts(child, shard)) is not None]
        return node.with_inputs(inputs) if len(inputs) == len(node.inputs) else None
    return None if node.endless else Reorder(node, shard)


def _beneath_maps(plan: Node, shard: Shard) -> Node:
    """On a stream, a rank would otherwise compute the rows of all the others too."""
    if isinstance(plan, Map) and not plan.indexed and shard.mask_column not in plan.input.columns:
        return plan.with_inputs([_beneath_maps(plan.input, shard)])
    return dealt_by_size(plan, shard) or Reorder(plan, shard)


class ShardingMethods(DatasetBase):
    def shard(
        self,
        num_shards: int | None = None,
        shard_id: int | None = None,
        *,
        remainder: str = "pad",
        mask_column: str | None = None,
    ) -> "Dataset":
        """Takes every `num_shards`-th row, from row `shard_id`. After a batching step, it deals out whole batches.

        Without numbers, they come from `torch.distributed`, or else from RANK and WORLD_SIZE. An endless stream of
        files is divided by part instead, so that a rank reads only its own.

        Args:
            remainder: what becomes of the last, incomplete round. "pad" fills it with repeated rows, "drop" leaves
                it out, and "uneven" gives some ranks one row less.
            mask_column: the name of a new column that is false on the rows that "pad" added.
        """
        count, index = job_ranks() if num_shards is None and shard_id is None else shard_numbers(num_shards, shard_id)
        checks.choice("remainder", remainder, ("pad", "drop", "uneven"))
        if mask_column is not None:
            checks.names("mask_column", checks.instance("mask_column", mask_column, str))
        return self._derive(sharded(self._plan, Shard(count, index, remainder, mask_column)))
