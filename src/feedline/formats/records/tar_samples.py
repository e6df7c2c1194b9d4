"""The framing of WebDataset: a sample is a run of neighbouring tar members whose names agree up to the first dot.

The headers are read here, since `tarfile` cannot work on blocks, and would show beside JPEG decoding.
"""

import re
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from feedline.formats.records.framing import Cut, as_spans

_BLOCK = 512
_ZEROS = re.compile(rb"(?:\0{512})+")
_PAX_RECORD = re.compile(rb"(\d{1,10}) ([^=]*)=")
_EXTENDED, _REGULAR, _WITHOUT_DATA, _LINKS = b"xXLKg", b"0\x007", b"123456", b"12S"


class Member(NamedTuple):
    """It lies from `begin`, where its extended headers start, to `end`. `key` is None if it belongs to no sample."""

    key: bytes | None
    extension: bytes
    begin: int
    content: slice
    end: int
    regular: bool


class _Damage(ValueError):
    pass


def _number(field: bytes) -> int:
    if field[0] == 0x80:
        return int.from_bytes(field[1:])
    digits = field.rstrip(b" \0").lstrip()
    if digits.strip(b"01234567"):
        raise _Damage
    return int(digits or b"0", 8)


def _check(header: bytes) -> None:
    # The low half of an Adler sum that starts at 0 is the plain sum of up to 256 bytes.
    total = (zlib.adler32(header[:256], 0) & 0xFFFF) + (zlib.adler32(header[256:], 0) & 0xFFFF)
    if _number(header[148:156]) != total - sum(header[148:156]) + 8 * ord(" "):
        raise _Damage


def _pax_fields(text: bytes) -> dict[bytes, bytes]:
    fields, at = {}, 0
    while (match := _PAX_RECORD.match(text, at)) and at + int(match[1]) > match.end():
        at += int(match[1])
        fields[match[2]] = text[match.end() : at - 1]
    return fields


def _member(data: bytes | memoryview, begin: int, check: bool) -> Member:
    """Its end lies past that of `data` if it is incomplete."""
    at, fields = begin, dict[bytes, bytes]()
    while len(header := bytes(data[at : at + _BLOCK])) == _BLOCK:
        if check:
            _check(header)
        kind, size = header[156], _number(header[124:136])
        if kind not in _EXTENDED and fields.get(b"size", b"").isdigit():
            size = int(fields[b"size"][:30])
        content = slice(at + _BLOCK, at + _BLOCK + (0 if kind in _WITHOUT_DATA else size))
        at = content.stop + -(content.stop - begin) % _BLOCK
        if kind not in _EXTENDED:
            name = header[:100].partition(b"\0")[0]
            if header[345] and header[257:263] == b"ustar\0":
                name = header[345:500].partition(b"\0")[0] + b"/" + name
            folder, slash, base = fields.get(b"path", name).rpartition(b"/")
            stem, _, extension = base.partition(b".")
            belongs = stem and extension and (kind in _REGULAR or kind in _LINKS)
            regular = kind in _REGULAR and b"GNU.sparse.major" not in fields
            return Member(folder + slash + stem if belongs else None, extension.lower(), begin, content, at, regular)
        if kind == ord("L"):
            fields[b"path"] = bytes(data[content]).partition(b"\0")[0]
        elif kind in b"xX":
            fields |= _pax_fields(bytes(data[content]))
    return Member(None, b"", begin, slice(0), at + _BLOCK, False)


def members(data: bytes | memoryview, begin: int, end: int) -> Iterator[Member]:
    """Those of one sample, whose headers were checked when it was cut."""
    while begin < end:
        member = _member(data, begin, False)
        begin = member.end
        if member.key is not None:
            yield member


class TarSamples:
    unit = "byte"
    limit = 2**31

    def cut(self, data: bytes, final: bool) -> Cut:
        spans: list[list[int]] = []
        key: bytes | None = None
        at = used = needed = 0
        closed, damage = False, None
        while at < len(data):
            # Archives that were joined with `cat` go on after their end marks.
            if not data[at] and (zeros := _ZEROS.match(data, at)):
                at, closed, key = zeros.end(), True, None
                # One block of the mark stays, to show the next call that the archive was closed.
                used = at if final else at - _BLOCK
                continue
            try:
                member = _member(data, at, True)
            except _Damage:
                damage = "a header does not match its checksum: the file is damaged, or is no tar file"
                if key is not None:
                    spans.pop()
                return Cut(as_spans(spans), at, at, damage=damage)
            if member.end > len(data):
                closed = closed and not data[at:].strip(b"\0")
                if not closed:
                    needed, used = member.end, at if key is None else used
                break
            closed = False
            if member.key is not None and member.key != key:
                key, used = member.key, at
                spans.append([at, member.end, at])
            elif member.key is not None:
                spans[-1][1] = member.end
            at = member.end
            used = at if key is None else used
        # The last sample may have more members.
        if key is not None:
            spans.pop()
        if final and data and not closed and not needed:
            damage = "the file is cut short: the mark that ends a tar file is missing"
        return Cut(as_spans(spans), used, used, needed and needed - used, damage)
