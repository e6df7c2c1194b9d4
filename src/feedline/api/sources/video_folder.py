"""The constructor for a folder of video files."""

from feedline.api.sources.folder import FolderDataset
from feedline.formats.video_folder import VideoFolder


class VideoFolderDataset(FolderDataset):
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

    _source = VideoFolder
