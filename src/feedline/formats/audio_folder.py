"""Audio files in a folder for each class."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from feedline.audio.decode import decode_audio
from feedline.core.spec import Spec
from feedline.formats.folder_source import FolderSource

_USUAL = (".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".au")
_FURTHER = (".m4a", ".m4b", ".aac", ".webm", ".weba", ".mka", ".wma", ".amr")
AUDIO_EXTENSIONS = (*_USUAL, *_FURTHER)


class AudioFolder(FolderSource, builtin=True):
    names = ("waveform", "sample_rate", "label")
    sound_columns = ("waveform",)
    usual_extensions = _USUAL

    def further_extensions(self) -> Collection[str]:
        return _FURTHER

    def num_classes(self) -> int:
        """One for each folder, even where several share a label."""
        return len(self.classes)

    def read_row(self, index: int) -> Sequence[Any]:
        content, label = super().read_row(index)
        waveform, rate = decode_audio(content.tobytes())
        return waveform, np.int32(rate), label

    def specs(self) -> Sequence[Spec]:
        return Spec((None, None), np.dtype(np.float32)), Spec((), np.dtype(np.int32)), Spec((), np.dtype(np.int32))
