"""The constructor for a folder of audio files."""

from feedline.api.sources.folder import FolderDataset
from feedline.formats.audio_folder import AudioFolder


class AudioFolderDataset(FolderDataset):
    """Audio files in one subfolder for each class, found as `ImageFolderDataset` finds images.

    It takes WAV, FLAC, OGG, Opus, MP3, AIFF and AU. In a folder without any of those, it takes M4A, AAC, WebM, MKA,
    WMA and AMR. For both groups together, or for the sound of videos, name their `extensions`. It warns of the files
    that it leaves out.

    Columns: `waveform`, float32 (channels, time) from -1 to 1; `sample_rate` and `label`, both int32.

    Args:
        extensions: the endings to accept instead, in any case.
        class_indexing: `{folder: label}`. Other folders are left out.
        storage_options: for fsspec, where `dataset_dir` is a URL.
    """

    _source = AudioFolder
