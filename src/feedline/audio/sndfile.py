"""Reads through libsndfile, and notices where that would stop before the sound does."""

import numpy as np

from feedline.audio.parts import ENDLESS, WARM_UP_SECONDS, Part
from feedline.core.columns import Array
from feedline.core.errors import require
from feedline.io.media import Media

_BLOCK_FRAMES = 2**22
_MOST_MP3_SAMPLES_IN_A_BYTE = 48
_ID3V1_BYTES = 128


def read_with_libsndfile(media: Media, part: Part) -> tuple[Array, int, bool] | None:
    """The samples, their rate, and whether the file may hold more of them. None for a file that it does not know.

    libsndfile stops at the length that it expects. For MP3 without a Xing header that is a guess from the first frame,
    and for joined MP3 or Ogg files it is the first one's.
    """
    soundfile = require("soundfile", "audio", "Decoding audio")
    with media.stream() as stream:
        try:
            file = soundfile.SoundFile(stream, "r")
        except soundfile.LibsndfileError:
            return None
        with file:
            rate, mp3 = int(file.samplerate), file.subtype.startswith("MPEG")
            unsure = mp3 or file.format == "OGG" or not file.frames
            start, stop = part.samples(rate)
            if (file.format == "FLAC" and file.frames >= ENDLESS) or (unsure and start and start >= file.frames):
                return None
            part.within(file.frames, rate)
            early = min(start, WARM_UP_SECONDS * rate) if unsure else 0
            # In blocks, since a damaged header may promise any length. But the seek after each would garble MP3.
            block = _MOST_MP3_SAMPLES_IN_A_BYTE * media.size if mp3 else _BLOCK_FRAMES
            blocks: list[Array] = []
            left = stop - start + early
            try:
                if start > early and file.seek(start - early) != start - early:
                    return None
                while not blocks or (left and len(blocks[-1]) == block):
                    blocks.append(file.read(min(block, left), "float32", always_2d=True))
                    left -= len(blocks[-1])
            except soundfile.LibsndfileError as error:
                if mp3:
                    return None
                reason = error.error_string.removeprefix("Error : ").rstrip(".")
                raise ValueError(f"it is not a whole {file.format} file ({reason})") from error
            unread = media.size - stream.tell()
    samples = np.ascontiguousarray(np.concatenate(blocks)[early:].T)
    if start and not samples.size and stop > start:
        return None
    only_a_tag = unread == _ID3V1_BYTES and media.read(media.size - unread, 3) == b"TAG"
    return samples, rate, bool(unsure and left and unread > 0 and not only_a_tag)
