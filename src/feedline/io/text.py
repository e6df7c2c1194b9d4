"""The one place where bytes become text. `json.detect_encoding` knows the byte-order marks."""

import codecs
import io
import json
from collections.abc import Iterator
from typing import Any, BinaryIO

from feedline.core import checks

MARK = "\ufeff"
_MARKED = ("utf-8-sig", "utf-16", "utf-32")

# What cannot be decoded becomes invalid UTF-8, so that only its own line fails.
_SPOIL = "feedline.spoil"
codecs.register_error(_SPOIL, lambda error: ("\udcff", getattr(error, "end", 0)))


def known_encoding(encoding: str) -> str:
    try:
        "".encode(checks.instance("encoding", encoding, str))
    except LookupError:
        raise ValueError(f'encoding must name a text encoding, such as "gb18030", not {encoding!r}') from None
    return encoding


def checked_encoding(encoding: str | None) -> str | None:
    """Its usual name, for a file without a byte-order mark."""
    if encoding is None:
        return None
    name = codecs.lookup(known_encoding(encoding)).name
    return {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}.get(name, name)


def encoding_of(head: bytes, unmarked: str | None = None) -> str:
    """The codec for a file that begins so. A byte-order mark wins over `unmarked`."""
    found = json.detect_encoding(head)
    return found if found in _MARKED else unmarked or found


def decode(data: bytes, unmarked: str | None = None) -> str:
    """A whole file's text. The caller adds the file's name to the ValueError."""
    encoding = encoding_of(data, unmarked)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        cause = f"line {line}: the byte 0x{error.object[error.start]:02x} is not {error.encoding.upper()} text"
    except (LookupError, UnicodeError):
        cause = f"line 1: the encoding {encoding!r} is unknown"
    raise ValueError(f"{cause}. Save the file as UTF-8")


def numbered_lines(path: str) -> Iterator[tuple[int, str]]:
    """The lines of a local file of any length, without their ends, from 1."""
    with open(path, "rb") as file, io.TextIOWrapper(file, encoding_of(file.peek(4), "utf-8"), _SPOIL) as lines:
        if lines.encoding == "utf-8" and 3 * (head := file.peek(512)[:512]).count(0) > max(len(head), 3):
            raise ValueError(f"{path} looks like UTF-16 or UTF-32 without a byte-order mark; save it as UTF-8")
        for number, line in enumerate(lines, 1):
            if "\udcff" in line:
                raise ValueError(f"{path}, line {number:,}, is not UTF-8; save the file in that encoding")
            yield number, line.removesuffix("\n")


def without_mark(text: Any) -> Any:
    """For text that someone else has decoded, or that stays UTF-8 bytes."""
    if isinstance(text, bytes):
        return text.removeprefix(codecs.BOM_UTF8)
    return text.removeprefix(MARK) if isinstance(text, str) else text


class _Recoded(io.RawIOBase):
    def __init__(self, stream: BinaryIO, encoding: str) -> None:
        self._stream = stream
        self._decoder = codecs.getincrementaldecoder(encoding)(_SPOIL)
        # The offsets in checkpoints count the mark, which these decoders drop.
        self._ready = io.BytesIO(codecs.BOM_UTF8 if encoding in _MARKED else b"")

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
