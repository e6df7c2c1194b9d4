"""An open video stream: its packets, and a decoder whose frames say which packet they come from."""

import contextlib
from collections.abc import Iterator
from typing import Any

from feedline.io.media import Media, only_stream, open_container

_SKIP_SAFELY = frozenset(("h264", "mpeg4", "mpeg2video", "mpeg1video"))
# Decoders count the rows and columns that they add around a picture.
_PADDING_ALLOWED = 2**20


def check_pixels(height: int, width: int, max_pixels: int) -> None:
    if height * width > max_pixels:
        raise ValueError(f"its frames have {width:,} x {height:,} pixels, more than max_pixels={max_pixels:,}")


class Track:
    def __init__(self, container: Any, max_pixels: int) -> None:
        self.container = container
        self.stream = only_stream(container, "video")
        self.decoder = self.stream.codec_context
        self.format: str = container.format.name.partition(",")[0]
        self.codec: str = self.decoder.codec.canonical_name
        check_pixels(self.decoder.height, self.decoder.width, max_pixels)
        # The header may understate the size, so the decoder has the limit too.
        self.decoder.options = {"max_pixels": str(min(max_pixels + _PADDING_ALLOWED, 2**31 - 1))}

    def __iter__(self) -> Iterator[Any]:
        """The packets from where the file stands. An empty one would tell the decoder that the video has ended."""
        return (packet for packet in self.container.demux(self.stream) if packet.size)

    @property
    def can_skip(self) -> bool:
        """Whether a frame that is marked as not referred to really is so."""
        if self.codec != "hevc":
            return self.codec in _SKIP_SAFELY
        # HEVC's mark holds only within a temporal layer. Its configuration record counts the layers.
        record = self.decoder.extradata or b""
        return len(record) > 22 and record[0] == 1 and record[21] >> 3 & 7 == 1

    def hold_frames_back(self) -> None:
        """H.264 need not state how far it reorders. The decoder then drops frames, unless it assumes the most."""
        if self.codec == "h264":
            self.decoder.options = {**self.decoder.options, "strict": "strict"}

    def decode(self, packet: Any, number: int) -> list[Any]:
        """The frames that are ready, each with its packet's number as `pts`. None gets the rest."""
        if packet is not None:
            packet.pts = packet.dts = number
        try:
            frames: list[Any] = self.decoder.decode(packet)
        except MemoryError:
            # PyAV's is also an FFmpegError, which would be taken for damage.
            raise MemoryError("there is no memory left for a video's frames") from None
        return frames


@contextlib.contextmanager
def open_track(media: Media, max_pixels: int) -> Iterator[Track]:
    with open_container(media, "it is not a whole video in a known format") as container:
        yield Track(container, max_pixels)
