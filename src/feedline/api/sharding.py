"""Dividing a dataset among the ranks of a job."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from feedline.api.base import DatasetBase
from feedline.api.dividing import MOST_VIRTUAL_SHARDS, sharded, virtually_sharded
from feedline.core import checks
from feedline.core.launchers import ranks_to_shard_for
from feedline.plan.orders import Shard

if TYPE_CHECKING:
    from feedline.api.dataset import Dataset

_DATA_PARALLEL = re.compile("dp|ddp|fsdp|hsdp|data|batch|replica|shard", re.IGNORECASE)
_NOT_A_MEMBER = -100
"""What torch's `new_group` gives to the processes outside the group."""


def shard_numbers(num_shards: Any, shard_id: Any) -> tuple[int, int]:
    if num_shards is None or shard_id is None:
        raise ValueError("num_shards and shard_id must be given together")
    count = checks.integer("num_shards", num_shards, 1)
    return count, checks.integer("shard_id", shard_id, 0, count - 1)


def _ranks_in(group: Any) -> tuple[int, int]:
    """The size of a process group or a device mesh, and this process's place in it."""
    if hasattr(group, "get_coordinate"):
        names, place = group.mesh_dim_names or (), group.get_coordinate()
        if group.ndim > 1 and not (names and all(map(_DATA_PARALLEL.match, names))):
            raise ValueError(
                f"group is a mesh with the dimensions {list(names) or group.ndim}, and ranks that hold parts of one "
                'model need the same rows. Pass its data-parallel part, such as mesh["dp"]'
            )
        if place is not None:
            return group.size(), int(np.ravel_multi_index(place, group.shape))
    elif callable(getattr(group, "rank", None)):
        return shard_numbers(group.size(), group.rank())
    elif group != _NOT_A_MEMBER:
        raise TypeError(f"group must be a process group or a device mesh of torch, not {type(group).__name__}")
    raise ValueError("this process is not in group; each must pass the data-parallel group that it belongs to")


def _ranks(num_shards: Any, shard_id: Any, group: Any) -> tuple[int, int]:
    if num_shards is None and shard_id is None:
        return ranks_to_shard_for() if group is None else _ranks_in(group)
    if group is not None:
        raise ValueError("group gives num_shards and shard_id, so pass either it or them")
    return shard_numbers(num_shards, shard_id)


class ShardingMethods(DatasetBase):
    def shard(
        self,
        num_shards: int | None = None,
        shard_id: int | None = None,
        *,
        remainder: str = "pad",
        mask_column: str | None = None,
        virtual_shards: int | None = None,
        group: Any = None,
    ) -> "Dataset":
        """Takes every `num_shards`-th row, from row `shard_id`. After a batching step, it deals out whole batches.

        Without numbers, they come from `torch.distributed`, or else from the launcher: torchrun, srun, mpirun or
        Lightning's. An endless stream of files is divided by part instead, so that a rank reads only its own.

        Args:
            num_shards: the number of ranks that share the data. Pass it together with `shard_id`, or leave both out.
            shard_id: which shard this rank reads, from 0 to `num_shards - 1`. All ranks must use the same seed.
            remainder: what becomes of the last, incomplete round. "pad" fills it with repeated rows, "drop" leaves it
                out, and "uneven" gives some ranks one row less.
            mask_column: the name of a new column that is false on the rows that "pad" added.
            virtual_shards: divides the data among this many shards, a multiple of the number of ranks, and runs the
                steps from here to `batch` apart for each. Row r of the job comes from shard r mod `virtual_shards`, so
                the batches do not depend on the number of ranks, and `merge_states` carries a run to another.
            group: the data-parallel process group or device mesh, where several ranks hold one model and so need the
                same rows.

        Example:
            >>> import feedline as fl
            >>> numbers = fl.NumpySlicesDataset({"x": range(6)}, shuffle=False)
            >>> [int(x) for (x,) in numbers.shard(2, 1)]
            [1, 3, 5]
        """
        count, index = _ranks(num_shards, shard_id, group)
        checks.choice("remainder", remainder, ("pad", "drop", "uneven"))
        if mask_column is not None:
            checks.names("mask_column", checks.instance("mask_column", mask_column, str))
        shard = Shard(count, index, remainder, mask_column)
        if virtual_shards is None:
            return self._derive(sharded(self._plan, shard))
        if checks.integer("virtual_shards", virtual_shards, 1, MOST_VIRTUAL_SHARDS) % count:
            raise ValueError(f"virtual_shards must be a multiple of the {count} ranks, not {virtual_shards}")
        return self._derive(virtually_sharded(self._plan, shard, int(virtual_shards)))
