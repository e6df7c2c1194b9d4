"""Text in any encoding, read as UTF-8."""

import codecs
import io
from typing import Any, BinaryIO

from feedline.core import checks

# UTF-32 comes first, since its little-endian mark begins with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_NOT_TEXT = {b"PK\x03\x04": "a zip archive or an Excel workbook", b"PAR1\x15": "a Parquet file"}
_NOT_TEXT[b"\xd0\xcf\x11\xe0"] = "an Excel workbook"

# What cannot be decoded becomes invalid UTF-8, so that only its own line fails.
_SPOIL = "feedline.spoil"
codecs.register_error(_SPOIL, lambda error: ("\udcff", getattr(error, "end", 0)))


def checked_encoding(encoding: str | None) -> str | None:
    if encoding is None:
        return None
    try:
        "".encode(checks.instance("encoding", encoding, str))
    except LookupError:
        raise ValueError(f'encoding must name a text encoding, such as "gb18030", not {encoding!r}') from None
    name = codecs.lookup(encoding).name
    return {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}.get(name, name)


def encoding_of(head: bytes, given: str | None) -> str:
    """A byte-order mark decides, then the argument, and then it is UTF-8."""
    for start, kind in _NOT_TEXT.items():
        if head.startswith(start):
            raise ValueError(f"it is {kind}, not text")
    if found := next((name for mark, name in _MARKS.items() if head.startswith(mark)), given):
        return found
    for order, lane in (("le", head[1:512:2]), ("be", head[0:512:2])):
        if len(lane) > 1 and lane.count(0) > len(lane) / 2:
            raise ValueError(f'it looks like UTF-16 without a byte-order mark; if so, pass encoding="utf-16-{order}"')
    return "utf-8"


class _Recoded(io.RawIOBase):
    def __init__(self, stream: BinaryIO, encoding: str) -> None:
        self._stream = stream
        self._decoder = codecs.getincrementaldecoder(encoding)(_SPOIL)
        self._ready = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        ended = False
        while not (count := self._ready.readinto(buffer)) and not ended:
            data = self._stream.read(2**18)
            ended = not data
            self._ready = io.BytesIO(self._decoder.decode(data, ended).encode(errors="surrogateescape"))
        return count

    def close(self) -> None:
        self._stream.close()
        super().close()


def as_utf8(stream: BinaryIO, encoding: str) -> BinaryIO:
    return stream if encoding == "utf-8" else io.BufferedReader(_Recoded(stream, encoding))
