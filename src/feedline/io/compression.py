"""Compressed files, which are known by their first bytes and not by their names."""

import bz2
import contextlib
import gzip
import io
import lzma
import re
from collections.abc import Callable
from typing import Any, BinaryIO

from feedline.core.errors import is_machine_fault, require
from feedline.io.faults import FileChanged
from feedline.io.files import File

_SIGNATURES = {
    "gzip": rb"\x1f\x8b\x08",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\x00",
}
_PIECE = 2**20

SEEKABLE: dict[str, Callable[[Any], Any]] = {"gzip": gzip.open, "xz": lzma.open, "bz2": bz2.open}
"""Python's own readers, which can seek and need no extra."""


def compression_of(head: bytes) -> str | None:
    """From a file's first ten bytes. zlib is never the answer, since ordinary text can begin as it does."""
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, head)), None)


def _snappy_block(arrow: Any, data: bytes, name: str) -> Any:
    """It can only be unpacked whole. It begins with its size, seven bits to a byte."""
    size = 0
    for place, byte in enumerate(data[:5]):
        size |= (byte & 127) << 7 * place
        if byte < 128:
            break
    try:
        return arrow.BufferReader(arrow.decompress(data, min(size, 32 * len(data)), "snappy"))
    except (OSError, ValueError) as error:
        raise ValueError(f"the snappy data of {name} is damaged or cut short ({error})") from error


class _Unpacked(io.RawIOBase):
    def __init__(self, stored: BinaryIO, compression: str, name: str) -> None:
        self._stored, self._compression, self._name = stored, compression, name
        self._position = 0
        self._stream: Any = None
        if compression == "xz":
            self._stream = SEEKABLE["xz"](stored)
        else:
            # Arrow's gzip reader takes zlib too, and all its readers free the GIL and notice a missing end.
            arrow = require("pyarrow", "formats", f"Reading {compression} files")
            if compression == "snappy":
                self._stream = _snappy_block(arrow, stored.read(), name)
            else:
                self._stream = arrow.CompressedInputStream(stored, "gzip" if compression == "zlib" else compression)

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        try:
            count = int(self._stream.readinto(buffer)) if len(buffer) else 0
        except (OSError, EOFError, ValueError, lzma.LZMAError) as error:
            if is_machine_fault(error) or isinstance(error, FileChanged):
                raise
            place = f"within the first {self._stored.tell():,} bytes of {self._name}"
            raise ValueError(f"the {self._compression} data is damaged or cut short {place} ({error})") from error
        self._position += count
        return count

    def close(self) -> None:
        if self._stream is not None:
            self._stream.close()
        self._stored.close()
        super().close()


def open_content(file: File, offset: int = 0, compression: str | None = "detect") -> BinaryIO:
    """The file's content from `offset`, unpacked if need be. Only a file that is not compressed can seek."""
    if compression == "detect":
        compression = compression_of(file.read(0, 10))
    if compression is None:
        return file.open(offset)
    return pass_over(io.BufferedReader(_Unpacked(file.open(), compression, file.name)), offset)


def pass_over(stream: BinaryIO, count: int) -> BinaryIO:
    """Moves a new stream that cannot seek forward."""
    with contextlib.ExitStack() as on_failure:
        on_failure.enter_context(stream)
        while count and (passed := len(stream.read(min(count, _PIECE)))):
            count -= passed
        on_failure.pop_all()
    return stream


def read_up_to(stream: BinaryIO, count: int) -> bytes:
    """`stream.read(count)`, with memory only for the bytes that are really there."""
    pieces = []
    while count > 0 and (piece := stream.read(min(count, 16 * _PIECE))):
        pieces.append(piece)
        count -= len(piece)
    return b"".join(pieces)
