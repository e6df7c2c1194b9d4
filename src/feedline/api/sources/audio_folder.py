"""The constructor for a folder of audio files."""

from feedline.api.arguments import SOURCE
from feedline.api.sources.folder import FolderDataset
from feedline.core.docstrings import shared_args
from feedline.formats.audio_folder import AudioFolder


@shared_args(SOURCE)
class AudioFolderDataset(FolderDataset):
    """Audio files in one subfolder for each class, found as `ImageFolderDataset` finds images.

    It takes WAV, FLAC, OGG, Opus, MP3, AIFF and AU. In a folder without any of those, it takes M4A, AAC, WebM, MKA,
    WMA and AMR. For both groups together, or for the sound of videos, name their `extensions`. It warns of the files
    that it leaves out.

    Columns: `waveform`, float32 (channels, time) from -1 to 1; `sample_rate` and `label`, both int32.

    Args:
        dataset_dir: the path or URL of the folder that holds the class folders.
        extensions: the file endings to accept instead of those above, such as `[".wav", ".m4a"]`, in any case.
        class_indexing, shuffle, num_samples, num_shards, shard_id, storage_options: shared; see help().
    """

    _source = AudioFolder
