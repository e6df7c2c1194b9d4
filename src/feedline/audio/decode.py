"""From an audio file to samples."""

from importlib.util import find_spec
from typing import Any

import numpy as np

from feedline.audio.containers import goes_on_after, read_with_ffmpeg
from feedline.audio.parts import Part
from feedline.audio.resampling import resample
from feedline.audio.sndfile import read_with_libsndfile
from feedline.audio.wav import read_plain_wav
from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.errors import warn
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.io.files import StorageOptions
from feedline.io.media import Media

_WHOLE = Part()
_INSTALL = "PyAV reads more; install it with: pip install 'feedline[audio]'"
_LONGEST_SECONDS = 1e9


def decode_audio(data: Media | bytes | memoryview, part: Part = _WHOLE) -> tuple[Array, int]:
    """The samples as float32 of shape (channels, time), and their rate."""
    media = data if isinstance(data, Media) else Media(memoryview(data))
    if (plain := read_plain_wav(media, part)) is not None:
        return plain
    if (found := read_with_libsndfile(media, part)) is None:
        if find_spec("av") is None:
            raise ValueError(f"it is not a whole WAV, FLAC, OGG or MP3 file that libsndfile reads. {_INSTALL}")
        return read_with_ffmpeg(media, part)
    waveform, rate, more = found
    if more and find_spec("av") is None:
        warn(f"libsndfile may have stopped before the end of an MP3 or Ogg file. {_INSTALL}")
        return waveform, rate
    # What libsndfile left unread may also be only a tag.
    if more and goes_on_after(media, (part.samples(rate)[0] + waveform.shape[1]) / rate):
        return read_with_ffmpeg(media, part)
    return waveform, rate


def _seconds(name: str, value: Any) -> float | None:
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    return None if value is None else checks.number(name, value, 0, _LONGEST_SECONDS)


class Decode(Transform, builtin=True):
    """Turns an audio file into float32 samples from -1 to 1, of shape (channels, time).

    It takes the file's bytes, path or URL, and reads WAV, FLAC, OGG, Opus, MP3, AIFF, M4A, AAC and WebM, and the first
    audio stream of a video. Further input columns give each row its own `offset` and `duration`, in that order,
    leaving out one that is given here.

    Args:
        sample_rate: the rate in Hz that every file is brought to, as by `Resample`. By default each keeps its own.
        mono: True averages the channels, which gives the shape (time,).
        offset: the seconds to leave out at the start. They are jumped over, not decoded. An offset past the end is an
            error.
        duration: the most seconds to decode. By default, all up to the end.
        storage_options: the settings for reading a file that is named by a URL, as a dict in the form of fsspec.

    Example:
        >>> import feedline as fl
        >>> fl.audio.Decode(sample_rate=8000, mono=True, duration=0.5)("speech.wav").shape
        (4000,)
    """

    decodes = True
    takes_paths = True
    sound = True
    time_axis = -1

    def __init__(
        self,
        sample_rate: int | None = None,
        mono: bool = False,
        *,
        offset: float | None = None,
        duration: float | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        self.sample_rate = checks.optional_integer("sample_rate", sample_rate, 1)
        self.mono = checks.boolean("mono", mono)
        self.offset, self.duration = _seconds("offset", offset), _seconds("duration", duration)
        self.storage_options = storage_options
        self._fixed_part = Part(self.offset or 0.0, self.duration)

    def _rate_after(self, rate: int | None) -> int | None:
        return self.sample_rate

    def given_arguments(self) -> dict[str, Any]:
        # They hold secrets, and say nothing about the sound.
        return {name: value for name, value in super().given_arguments().items() if name != "storage_options"}

    def _part(self, columns: tuple[Any, ...]) -> Part:
        if not columns:
            return self._fixed_part
        given = {"offset": self.offset, "duration": self.duration}
        missing = [name for name, value in given.items() if value is None]
        if len(columns) > len(missing):
            raise TypeError(
                f"it takes {' and '.join(['the file', *missing])}, and got {len(columns) + 1} columns; "
                "check input_columns"
            )
        given.update((name, _seconds(name, value)) for name, value in zip(missing, columns, strict=False))
        return Part(given["offset"] or 0.0, given["duration"])

    def compute(self, data: Any, *seconds: Any) -> Array:
        waveform, rate = decode_audio(Media.of(data, "an audio file", self.storage_options), self._part(seconds))
        if self.mono:
            waveform = waveform[0] if len(waveform) == 1 else waveform.mean(axis=0)
        return resample(waveform, rate, self.sample_rate) if self.sample_rate and waveform.size else waveform

    def output_spec(self, spec: Spec, *seconds: Spec) -> Spec:
        return Spec((None,) if self.mono else (None, None), np.dtype(np.float32))
