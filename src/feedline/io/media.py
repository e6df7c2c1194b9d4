"""A video or sound that a column holds or names, and FFmpeg's view of it.

FFmpeg never sees a path. It reads through a stream of ours, may use no protocol, and knows only containers that are
whole in one file. So no playlist or reference inside a file can make it open anything else.
"""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from feedline.core.columns import file_bytes
from feedline.core.errors import require
from feedline.core.spec import Spec
from feedline.io.files import File, StorageOptions, find_file
from feedline.io.local import FilePath
from feedline.io.paths import shown

_CONTAINERS = (
    *("mov", "matroska", "avi", "mpegts", "mpeg", "flv", "asf", "ogg", "nut", "mxf", "rm", "dv", "ivf", "gif"),
    *("h264", "hevc", "m4v", "mpegvideo", "obu", "yuv4mpegpipe"),
    *("mp3", "aac", "loas", "flac", "wav", "w64", "aiff", "au", "caf", "amr", "ac3", "eac3", "wv", "ape", "nistsphere"),
)
_OPTIONS = {"format_whitelist": ",".join(_CONTAINERS), "protocol_whitelist": "none"}
_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"


class NoSuchStream(ValueError):
    """A sound file has no video, or a video no sound."""


class Stream:
    """A file for C libraries to read. They take a failed read for damage, so the fault is kept, to be raised later."""

    def __init__(self, content: memoryview | BinaryIO, size: int) -> None:
        self._content, self._size, self._position = content, size, 0
        self.fault: Exception | None = None

    def read(self, count: int) -> bytes:
        if self._position >= self._size or self.fault is not None:
            return b""
        if isinstance(self._content, memoryview):
            data = self._content[self._position : self._position + count].tobytes()
        else:
            try:
                self._content.seek(self._position)
                data = self._content.read(count)
            except Exception as error:
                data, self.fault = b"", error
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence & 3])
        return self._position

    def tell(self) -> int:
        return self._position


@dataclass(frozen=True)
class Media:
    """A file's bytes, or a file of which only the parts that are needed are read."""

    content: memoryview | File

    @classmethod
    def of(cls, value: Any, kind: str, options: StorageOptions = None) -> "Media":
        """Takes bytes, an array of them, a path or a URL. `kind` is for messages, such as "a video"."""
        if isinstance(value, np.ndarray):
            if (content := file_bytes(value)) is not None:
                return cls(content.data)
            value = value.item() if value.size == 1 and value.dtype.kind in "UO" else value
        elif isinstance(value, dict) and "bytes" in value:
            value = value.get("path") if value["bytes"] is None else value["bytes"]  # Hugging Face's form.
        if isinstance(value, bytes | bytearray | memoryview) and not isinstance(value, FilePath):
            return cls(memoryview(value))
        if isinstance(value, str | os.PathLike | FilePath):
            path = os.fsdecode(value)
            try:
                return cls(find_file(path, options))
            except FileNotFoundError:
                raise ValueError(
                    f"it got str {shown(path)[:200]!r}, and there is no such file; "
                    "for paths inside a folder, add transforms.ReadFile(root) first"
                ) from None
        got = Spec.of(value) if isinstance(value, np.ndarray) else type(value).__name__
        raise TypeError(f"it needs the bytes or the path of {kind}, and got {got}; if it is decoded, leave Decode out")

    @property
    def size(self) -> int:
        return self.content.size if isinstance(self.content, File) else self.content.nbytes

    def read(self, offset: int, length: int) -> bytes | memoryview:
        if isinstance(self.content, File):
            return self.content.read(offset, length)
        return self.content[offset : offset + length]

    @contextlib.contextmanager
    def stream(self) -> Iterator[Stream]:
        if not self.size:
            raise ValueError("the file is empty")
        with self.content.open() if isinstance(self.content, File) else contextlib.nullcontext(self.content) as content:
            stream = Stream(content, self.size)
            try:
                yield stream
            except Exception:
                if stream.fault is None:
                    raise
            if stream.fault is not None:
                raise stream.fault


def pyav(purpose: str = "Decoding video") -> Any:
    return require("av", "video", purpose)


@contextlib.contextmanager
def open_container(media: Media, unknown: str, *, probe: bool = False) -> Iterator[Any]:
    """A PyAV container. FFmpeg's errors leave the block as `ValueError`, which says `unknown` if it does not open.

    Without `probe`, FFmpeg may not decode while it opens the file. That would cost as much as a tenth of a clip, and
    allocate frames of any size.
    """
    av = pyav("Decoding this format")
    options = _OPTIONS if probe else {**_OPTIONS, "codec_whitelist": "none"}
    # PyAV 18 fails on tags that are not UTF-8 unless it is told otherwise. Later versions have no such argument.
    lenient = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
    container = None
    with media.stream() as stream:
        try:
            with av.open(stream, "r", container_options=options, **lenient) as container:
                yield container
        except av.FFmpegError as error:
            # Also ENOMEM and EIO, which demuxers give for absurd sizes in a header and for a file that is cut.
            if container is None:
                raise ValueError(f"{unknown}: it starts with {bytes(media.read(0, 16))!r}") from None
            raise ValueError(f"its data is damaged ({error.strerror})") from None


def only_stream(container: Any, kind: str) -> Any:
    """The first "video" or "audio" stream, with the others turned off. Cover art is no video."""
    av = pyav()
    streams = [each for each in container.streams if not each.disposition & av.stream.Disposition.attached_pic]
    if (chosen := next((each for each in streams if each.type == kind), None)) is None:
        raise NoSuchStream(f"it has no {kind} stream")
    if chosen.codec_context is None:
        raise ValueError(f"this build of PyAV has no decoder for its {kind} stream")
    for other in container.streams:
        if other is not chosen:
            other.discard = av.stream.Discard.all
    chosen.codec_context.thread_count = 1
    return chosen


def refuse_if_cut(media: Media, container: Any, stream: Any) -> None:
    """FFmpeg takes the end of a half-copied file for the end of its streams."""
    end = 0
    if container.format.name.startswith("mov") and len(entries := stream.index_entries):
        end = entries[len(entries) - 1].pos + entries[len(entries) - 1].size
    elif container.format.name.startswith("matroska"):
        end = _segment_end(bytes(media.read(0, 256)))
    elif container.format.name == "avi" and (size := int.from_bytes(media.read(4, 4), "little")) < 2**32 - 1:
        end = 8 + size - size % 2
    if end > media.size:
        raise ValueError(f"the file ends after {media.size:,} of its {end:,} or more bytes")


def _segment_end(head: bytes) -> int:
    """0 for a live recording, whose size is all ones. A size's leading zeros say how many more bytes it has."""
    at = head.find(_MATROSKA_SEGMENT) + 4
    if not 4 <= at < len(head) - 8:
        return 0
    length = 9 - head[at].bit_length()
    unknown = (1 << 7 * length) - 1
    size = int.from_bytes(head[at : at + length], "big") & unknown
    return 0 if size == unknown else at + length + size
