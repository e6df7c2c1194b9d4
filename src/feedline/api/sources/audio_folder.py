"""The constructor for a folder of audio files."""

import os
from collections.abc import Mapping, Sequence

from feedline.api.dataset import Dataset
from feedline.api.sources.python import from_source
from feedline.core import checks
from feedline.formats.audio_folder import AudioFolder
from feedline.io.files import StorageOptions
from feedline.io.paths import folder_path


class AudioFolderDataset(Dataset):
    """Audio files in one subfolder for each class, found as `ImageFolderDataset` finds images.

    It takes WAV, FLAC, OGG, Opus, MP3, AIFF, M4A, AAC and WebM. For the sound of videos, name their `extensions`.

    Columns: `waveform`, float32 (channels, time) from -1 to 1; `sample_rate` and `label`, both int32.

    Args:
        extensions: the endings to accept instead, in any case.
        class_indexing: `{folder: label}`. Other folders are left out.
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
        source = AudioFolder(folder_path("dataset_dir", dataset_dir), endings, class_indexing, storage_options)
        rows = from_source(source, shuffle=shuffle, num_samples=num_samples, num_shards=num_shards, shard_id=shard_id)
        super().__init__(rows._plan)
