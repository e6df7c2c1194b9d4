"""The constructor for a folder of video files."""

from feedline.api.arguments import SOURCE
from feedline.api.sources.folder import FolderDataset
from feedline.core.docstrings import shared_args
from feedline.formats.video_folder import VideoFolder


@shared_args(SOURCE)
class VideoFolderDataset(FolderDataset):
    """Video files in one subfolder for each class, found as `ImageFolderDataset` finds images.

    Columns: `video`, the file's bytes as a uint8 vector, and `label`, int32. Map an operator of `feedline.video` over
    `video` to get clips. It then reads only the part of a local file that it needs.

    Args:
        dataset_dir: the path or URL of the folder that holds the class folders.
        extensions: the endings to accept, in any case. By default `.mp4`, `.mov`, `.mkv`, `.webm`, `.avi` and the other
            usual ones.
        class_indexing, shuffle, num_samples, num_shards, shard_id, storage_options: shared; see help().
    """

    _source = VideoFolder
