"""Reads 16-bit WAV, for which opening libsndfile costs more than decoding."""

import struct

import numpy as np

from feedline.audio.parts import Part
from feedline.core.columns import Array
from feedline.io.media import Media

# Programs that write a WAV file to a pipe cannot know its size, and put about 2 or 4 GiB there.
_UNKNOWN_SIZES = (range(0x7FFF0000, 0x80010000), range(0xFFFF0000, 2**32))


def read_plain_wav(media: Media, part: Part) -> tuple[Array, int] | None:
    """None for any other file. Refuses any WAV that is cut short."""
    head, end = media.read(0, 4096), media.size
    if head[:4] != b"RIFF" or head[8:12] != b"WAVE":
        return None
    at, layout = 12, None
    while at + 8 <= end:
        chunk = head[at : at + 24] if at + 24 <= len(head) else media.read(at, 24)
        name, size = struct.unpack_from("<4sI", chunk)
        at += 8
        if name == b"fmt " and size >= 16 and len(chunk) == 24:
            layout = struct.unpack_from("<HHIIHH", chunk, 8)
        elif name == b"data" and layout is not None:
            encoding, channels, rate, _, frame_bytes, bits = layout
            if at + size > end:
                if any(size in sizes for sizes in _UNKNOWN_SIZES):
                    return None
                raise ValueError(f"the file ends after {end - at:,} of its {size:,} bytes of samples")
            if (encoding, bits, frame_bytes) != (1, 16, 2 * channels) or not (size and channels and rate):
                return None
            start, stop = part.within(size // frame_bytes, rate)
            samples = np.frombuffer(media.read(at + start * frame_bytes, (stop - start) * frame_bytes), "<i2")
            return np.multiply(samples.reshape(-1, channels).T, np.float32(2**-15), dtype=np.float32, order="C"), rate
        at += size + size % 2
    return None
