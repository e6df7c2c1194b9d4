"""The constructor for MindRecord files."""

from collections.abc import Mapping, Sequence
from typing import Any

from feedline.api.arguments import SAMPLED_SOURCE
from feedline.api.base import parallel
from feedline.api.dataset import Dataset
from feedline.api.sources.options import sample
from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.formats.records.mindrecord.source import MindRecord
from feedline.io.files import Paths, StorageOptions
from feedline.plan.leaves import Read


@shared_args(SAMPLED_SOURCE)
class MindDataset(Dataset):
    """MindRecord files of version 2.0 or 3.0, with or without their `.db`. A `bytes` field gives Python bytes.

    Args:
        dataset_files: the path of any one shard, which stands for its whole dataset. A list or a pattern reads just the
            shards that it names.
        columns_list: the fields to read. By default all, in the order of their names.
        num_parallel_workers, shuffle, num_shards, shard_id, sampler: shared; see help().
        padded_sample: a filler row, as a dict with a value for each column. Use it to make the rows divide evenly among
            shards without repeating real ones.
        num_padded: how many copies of `padded_sample` to add. Pass both or neither.
        num_samples, cache, storage_options: shared; see help().
    """

    def __init__(
        self,
        dataset_files: Paths,
        columns_list: Sequence[str] | None = None,
        num_parallel_workers: int | None = None,
        shuffle: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        sampler: Any = None,
        padded_sample: Mapping[str, Any] | None = None,
        num_padded: int | None = None,
        num_samples: int | None = None,
        cache: Any = None,
        *,
        storage_options: StorageOptions = None,
    ) -> None:
        if (padded_sample is None) != (num_padded is None):
            raise ValueError("padded_sample and num_padded must be given together")
        if not isinstance(padded_sample, Mapping | None):
            raise TypeError(f"padded_sample must be a dict from column to value, not {padded_sample!r}")
        source = MindRecord(
            dataset_files,
            None if columns_list is None else checks.names("columns_list", columns_list),
            padded_sample,
            checks.optional_integer("num_padded", num_padded, 0) or 0,
            storage_options,
        )
        rows = Read(source, parallel(num_parallel_workers))
        super().__init__(sample(rows, shuffle, sampler, num_samples, num_shards, shard_id, cache))
