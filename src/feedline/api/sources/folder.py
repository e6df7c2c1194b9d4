"""The arguments that folders of sounds and of videos take."""

import os
from collections.abc import Mapping, Sequence

from feedline.api.dataset import Dataset
from feedline.api.sources.python import from_source
from feedline.core import checks
from feedline.formats.folder_source import FolderSource
from feedline.io.files import StorageOptions
from feedline.io.paths import folder_path


class FolderDataset(Dataset):
    _source: type[FolderSource]

    def __init__(
        self,
        dataset_dir: str | os.PathLike[str],
        extensions: Sequence[str] | None = None,
        class_indexing: Mapping[str, int] | None = None,
        *,
        shuffle: bool = False,
        num_samples: int | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        endings = checks.names("extensions", extensions) if extensions else None
        source = self._source(folder_path("dataset_dir", dataset_dir), endings, class_indexing, None, storage_options)
        rows = from_source(source, shuffle=shuffle, num_samples=num_samples, num_shards=num_shards, shard_id=shard_id)
        super().__init__(rows._plan)
