"""Images, videos and sounds that are not sorted into class folders, as sources without labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from feedline.core.source import RowSource


class ImageFiles(RowSource, builtin=True):
    columns: Sequence[str] = ("image",)

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths

    def __len__(self) -> int:
        return len(self.paths)

    def locate(self, index: int) -> str:
        return self.paths[index]

    def read_row(self, index: int) -> Sequence[Any]:
        return (np.fromfile(self.paths[index], np.uint8),)


class VideoFiles(ImageFiles, builtin=True):
    columns = ("video",)


class AudioFiles(ImageFiles, builtin=True):
    columns = ("waveform", "sample_rate")
    sound_columns = ("waveform",)

    def read_row(self, index: int) -> Sequence[Any]:
        from feedline.audio.decode import decode_audio

        waveform, rate = decode_audio(Path(self.paths[index]).read_bytes())
        return waveform, np.int32(rate)
