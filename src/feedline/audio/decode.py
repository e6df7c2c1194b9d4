"""From an audio file's bytes to samples."""

import io
import struct
from typing import Any

import numpy as np

from feedline.audio.resampling import resample
from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.errors import require
from feedline.core.spec import Spec
from feedline.core.transform import Transform

# Programs that write a WAV file to a pipe cannot know its size, and put about 2 or 4 GiB there.
_UNKNOWN_SIZES = (range(0x7FFF0000, 0x80010000), range(0xFFFF0000, 2**32))
_BLOCK_FRAMES = 2**22


def _plain_wav(data: bytes | memoryview) -> tuple[Array, int] | None:
    """Reads 16-bit WAV, for which opening libsndfile costs more than decoding. Refuses any WAV that is cut short."""
    if data[:4] != b"RIFF" or data[8:12] != b"WAVE":
        return None
    at, layout = 12, None
    while at + 8 <= len(data):
        name, size = struct.unpack_from("<4sI", data, at)
        at += 8
        if name == b"fmt " and size >= 16 and at + 16 <= len(data):
            layout = struct.unpack_from("<HHIIHH", data, at)
        elif name == b"data" and layout is not None:
            encoding, channels, rate, _, frame_bytes, bits = layout
            if at + size > len(data):
                if any(size in sizes for sizes in _UNKNOWN_SIZES):
                    return None
                raise ValueError(f"the file ends after {len(data) - at:,} of its {size:,} bytes of samples")
            if (encoding, bits, frame_bytes) != (1, 16, 2 * channels) or not (size and channels and rate):
                return None
            samples = np.frombuffer(data, "<i2", size // frame_bytes * channels, at).reshape(-1, channels)
            return np.multiply(samples.T, np.float32(2**-15), dtype=np.float32, order="C"), rate
        at += size + size % 2
    return None


def decode_audio(data: bytes | memoryview) -> tuple[Array, int]:
    """The samples as float32 of shape (channels, time), and their rate."""
    if (plain := _plain_wav(data)) is not None:
        return plain
    if not data:
        raise ValueError("the file is empty")
    soundfile = require("soundfile", "audio", "Decoding audio")
    try:
        with soundfile.SoundFile(io.BytesIO(data)) as file:
            # In blocks, since a damaged header may promise any length.
            blocks = [file.read(_BLOCK_FRAMES, "float32", always_2d=True)]
            while len(blocks[-1]) == _BLOCK_FRAMES:
                blocks.append(file.read(_BLOCK_FRAMES, "float32", always_2d=True))
            rate = int(file.samplerate)
    except soundfile.LibsndfileError as error:
        reason = error.error_string.removeprefix("Error : ").rstrip(".")
        raise ValueError(f"it is not a whole WAV, FLAC, OGG or MP3 file ({reason})") from error
    return np.ascontiguousarray(np.concatenate(blocks).T), rate


class Decode(Transform, builtin=True):
    """Turns the bytes of a WAV, FLAC, OGG or MP3 file into float32 samples from -1 to 1, of shape (channels, time).

    Args:
        sample_rate: brings every file to this rate, as `Resample` does. By default each keeps its own.
        mono: averages the channels, which gives the shape (time,).
    """

    decodes = True

    def __init__(self, sample_rate: int | None = None, mono: bool = False) -> None:
        self.sample_rate = checks.optional_integer("sample_rate", sample_rate, 1)
        self.mono = checks.boolean("mono", mono)

    def compute(self, data: Any) -> Array:
        if isinstance(data, np.ndarray) and data.dtype == np.uint8 and data.ndim == 1:
            data = np.ascontiguousarray(data).data
        if not isinstance(data, bytes | bytearray | memoryview):
            got = Spec.of(data) if isinstance(data, np.ndarray) else type(data).__name__
            fix = "add transforms.ReadFile first" if isinstance(data, str) else "if it is decoded, leave Decode out"
            raise TypeError(f"it needs the bytes of an audio file, and got {got}; {fix}")
        waveform, rate = decode_audio(memoryview(data))
        if self.mono:
            waveform = waveform[0] if len(waveform) == 1 else waveform.mean(axis=0)
        return resample(waveform, rate, self.sample_rate) if self.sample_rate and waveform.size else waveform

    def output_spec(self, spec: Spec) -> Spec:
        return Spec((None,) if self.mono else (None, None), np.dtype(np.float32))
