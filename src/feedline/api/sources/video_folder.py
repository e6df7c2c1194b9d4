"""The constructor for a folder of video files."""

import os
from collections.abc import Mapping, Sequence

from feedline.api.dataset import Dataset
from feedline.api.sources.python import from_source
from feedline.core import checks
from feedline.formats.video_folder import VideoFolder
from feedline.io.files import StorageOptions
from feedline.io.paths import folder_path


class VideoFolderDataset(Dataset):
    """Video files in one subfolder for each class, found as `ImageFolderDataset` finds images.

    Columns: `video`, the file's bytes as a uint8 vector, and `label`, int32. Map an operator of `feedline.video` over
    `video` to get clips. It then reads only the part of a local file that it needs.

    Args:
        extensions: the endings to accept, in any case. By default `.mp4`, `.mov`, `.mkv`, `.webm`, `.avi` and the
            other usual ones.
        class_indexing: `{folder: label}`. Other folders are left out.
        shuffle: gives the videos in a new order each epoch.
        num_samples: gives at most this many in an epoch.
        num_shards, shard_id: gives only this rank's share.
        storage_options: for fsspec, where `dataset_dir` is a URL.
    """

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
        source = VideoFolder(folder_path("dataset_dir", dataset_dir), endings, class_indexing, storage_options)
        rows = from_source(source, shuffle=shuffle, num_samples=num_samples, num_shards=num_shards, shard_id=shard_id)
        super().__init__(rows._plan)
