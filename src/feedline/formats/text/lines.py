"""The framing of text formats. Only CR and LF end a line, so U+2028, U+2029 and form feeds stay inside it."""

import functools
import re
from dataclasses import dataclass

from feedline.core import native
from feedline.formats.records.framing import Cut, Records, as_spans

LONGEST_LINE = 256 * 2**20


@dataclass(frozen=True)
class Lines:
    """With a `delimiter`, a field in quotes may hold line breaks. A line of only `blank` bytes is no record."""

    lone_cr: bool = False
    blank: bytes = b""
    delimiter: bytes | None = None
    unit = "line"
    limit = LONGEST_LINE

    def cut(self, data: bytes, final: bool) -> Cut:
        spans, used, lines, _ = self._scan(data, final)
        open_quote = used < len(data) and self.delimiter and (final or len(data) - used > self.limit)
        damage = "a quote is never closed; pass quoted=False if quotes are ordinary characters in this file"
        return Cut(as_spans(spans), used, lines, damage=damage if open_quote and b'"' in data[used:] else None)

    def misquoted(self, data: bytes) -> bool:
        """Whether a quote stands in the middle of a field."""
        return b'"' in data and bool(self._scan(data, True)[3])

    def _scan(self, data: bytes, final: bool) -> tuple[object, int, int, list[int]]:
        if native.ACTIVE:
            delimiter = self.delimiter[0] if self.delimiter else -1
            return native.kernels.cut_lines(data, final, delimiter, self.lone_cr, self.blank)
        record, sound, line_break = _patterns(self.delimiter, self.lone_cr)
        spans: list[tuple[int, int, int]] = []
        used, lines, misquoted = 0, 0, []
        while used < len(data) and (match := record.match(data, used)):
            if not final and match.end() == len(data) and not match[2].endswith(b"\n"):
                break
            text = match[1].removesuffix(b"\r")
            if text.strip(self.blank):
                if self.delimiter and b'"' in text and not sound.fullmatch(text):
                    misquoted.append(len(spans))
                spans.append((used, used + len(text), lines))
            used, lines = match.end(), lines + 1 + len(line_break.findall(text))
        return spans, used, lines, misquoted


@functools.cache
def _patterns(delimiter: bytes | None, lone_cr: bool) -> list[re.Pattern[bytes]]:
    ends, line_break = (rb"\r\n", rb"\r\n?|\n") if lone_cr else (rb"\n", rb"\n")
    record = sound = rb"[^%s]*+" % ends
    if delimiter:
        mark, quoted = re.escape(delimiter), rb'"(?:[^"]++|"")*+"'
        field, sound_field = rb'(?:%s|(?!"))[^%s%s]*+' % (quoted, mark, ends), rb'(?:%s|[^"%s]*+)' % (quoted, mark)
        record, sound = (rb"%s(?:%s%s)*+" % (one, mark, one) for one in (field, sound_field))
    return [re.compile(pattern) for pattern in (rb"(%s)(%s|\Z)" % (record, line_break), sound, line_break)]


def joined(records: Records) -> bytes:
    """The records, each after an LF."""
    if native.ACTIVE:
        return native.kernels.join_lines(records.array, records.spans)
    return b"\n".join([b"", *records])


def decoded(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise ValueError(
            f"the line is not valid text (at the byte {data[error.start]:#04x}); "
            'if the file is not UTF-8, pass encoding=, such as "gb18030" or "cp1252"'
        ) from None


def check_text(data: bytes) -> None:
    if not data.isascii():
        decoded(data)
