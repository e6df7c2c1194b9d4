"""Audio files in a folder for each class."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from feedline.audio.decode import decode_audio
from feedline.core.columns import Array
from feedline.core.describe import digest
from feedline.core.permutation import Positions
from feedline.core.source import RowSource
from feedline.core.spec import Spec
from feedline.formats.class_folders import ClassFolders
from feedline.formats.packed import digest_of
from feedline.io.fetching import Range
from feedline.io.files import File, StorageOptions

AUDIO_EXTENSIONS = (
    *(".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".au"),
    *(".m4a", ".m4b", ".aac", ".webm", ".weba", ".mka", ".wma", ".amr"),
)


class AudioFolder(RowSource, builtin=True):
    columns = ("waveform", "sample_rate", "label")
    slow_identity = True
    label_columns = ("label",)
    sound_columns = ("waveform",)

    def __init__(
        self,
        root: str,
        extensions: Collection[str] | None = None,
        class_indexing: Mapping[str, int] | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        self._folders = ClassFolders(File(root, storage_options), extensions, AUDIO_EXTENSIONS, class_indexing)
        self.is_remote = self._folders.files.remote

    def remote_ranges(self, indices: Positions) -> Iterable[Range]:
        return self._folders.files.remote_ranges(indices)

    def __len__(self) -> int:
        return len(self._folders.files)

    def read_row(self, index: int) -> Sequence[Any]:
        waveform, rate = decode_audio(self._folders.files.read(index).tobytes())
        return waveform, np.int32(rate), self._folders.labels[index]

    def whole_column(self, name: str) -> Array:
        return self._folders.labels if name == "label" else super().whole_column(name)

    def locate(self, index: int) -> str:
        return self._folders.files.locate(index)

    def identity(self) -> str:
        return digest(self._folders.files.identity(), digest_of(self._folders.labels))

    def specs(self) -> Sequence[Spec]:
        return Spec((None, None), np.dtype(np.float32)), Spec((), np.dtype(np.int32)), Spec((), np.dtype(np.int32))

    def class_indexing(self) -> dict[str, int]:
        return dict(self._folders.classes)
