"""The constructor for Mosaic's shards."""

from collections.abc import Sequence

from feedline.api.arguments import STREAM_SOURCE
from feedline.api.dataset import Dataset
from feedline.api.sources.streaming import stream
from feedline.core.docstrings import shared_args
from feedline.formats.records.mds.source import MDS
from feedline.io.files import PathLike, StorageOptions
from feedline.plan.samplers import Shuffle


@shared_args(STREAM_SOURCE)
class MDSDataset(Dataset):
    """The shards that Mosaic's `MDSWriter` writes, compressed or not. JPEG and PNG columns are `bytes`, for `Decode`.

    Args:
        directory: the folder or URL that holds `index.json`.
        columns: the columns to read, in order. By default all, sorted by name. A pickled column is refused.
        shuffle, num_samples, num_shards, shard_id, storage_options: shared; see help().
    """

    def __init__(
        self,
        directory: PathLike,
        columns: Sequence[str] | None = None,
        *,
        shuffle: bool | Shuffle = False,
        num_samples: int | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        super().__init__(stream(MDS(directory, columns, storage_options), shuffle, num_samples, num_shards, shard_id))
