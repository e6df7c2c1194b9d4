"""The framing of text formats. Only CR and LF end a line, so U+2028, U+2029 and form feeds stay inside it."""

import functools
import re
from dataclasses import dataclass

import numpy as np

from feedline.core import native
from feedline.core.columns import Array
from feedline.formats.records.framing import Cut, Records, Spans, as_spans

LONGEST_LINE = 256 * 2**20


@dataclass(frozen=True)
class Lines:
    """With a `delimiter`, a field in quotes may hold line breaks. A line of only `blank` bytes is no record.

    If `on_blank` is "report", a cut lists such lines, and if it is "keep" they become empty records. With `loose_end`,
    the empty lines at the very end are neither.
    """

    lone_cr: bool = False
    blank: bytes = b""
    delimiter: bytes | None = None
    on_blank: str = "ignore"
    loose_end: bool = False
    unit = "line"
    limit = LONGEST_LINE

    @property
    def at_each_newline(self) -> bool:
        """Whether a record starts after every LF, so that reading can start anywhere."""
        return self.delimiter is None and not self.lone_cr

    def cut(self, data: bytes, final: bool) -> Cut:
        found, used, lines, _ = self._scan(data, final)
        spans, blank = as_spans(found), None
        if self.on_blank != "ignore" and lines > len(spans):
            blank = self._blank_lines(data, spans, used, lines)
            if final and self.loose_end:
                ending = _patterns(None, self.lone_cr)[2].findall(data, len(filled := data.rstrip(b"\r\n")))
                blank = blank[blank < lines - len(ending) + bool(filled)]
            if self.on_blank == "report" and self.lone_cr and len(blank) and b"\r\r\n" in data:
                blank = blank[~self._ends_a_doubled_break(data, self._line_starts(data, used)[blank])]
            if self.on_blank == "keep":
                starts = self._line_starts(data, used)[blank]
                rows = np.stack([starts, starts, blank], axis=1)
                spans, blank = np.insert(spans, np.searchsorted(spans[:, 2], blank), rows, axis=0), None
        rest = data[used:] if self.delimiter else b""
        if b'"' in rest and (final or len(rest) > self.limit):
            damage = "a quote is never closed; pass quoted=False if quotes are ordinary characters in this file"
            return Cut(spans, used, lines, damage=damage, misread=True, blank=blank)
        in_quotes = b"\n" in rest and rest.count(b'"') % 2
        awaits = b'"' if in_quotes else b"" if data.endswith(b"\r") else b"\r\n"
        return Cut(spans, used, lines, blank=blank, awaits=awaits)

    def _blank_lines(self, data: bytes, spans: Spans, used: int, lines: int) -> Array:
        """The numbers of the lines that belong to no record."""
        if self.delimiter is None or not len(spans) or b'"' not in data:
            blank = np.ones(lines, bool)
            blank[spans[:, 2]] = False
            return np.flatnonzero(blank)
        # Here a record may have several lines. Usually nothing but a line end lies between each and the next.
        array, ends = np.frombuffer(data, np.uint8), spans[:, 1]
        gaps = np.append(spans[1:, 0], used) - ends
        wide = ends[gaps > 1]
        if spans[0, 0] == 0 and gaps.max() <= 2 and (array[wide] == 13).all() and (array[wide + 1] == 10).all():
            return np.zeros(0, np.intp)
        starts = self._line_starts(data, used)[:lines]
        before = np.searchsorted(spans[:, 0], starts, side="right") - 1
        return np.flatnonzero((before < 0) | (starts > ends[before]))

    @staticmethod
    def _ends_a_doubled_break(data: bytes, starts: Array) -> Array:
        """CR CR LF, which Python's `csv` writes on Windows, holds no blank line. Its first CR may lie before `data`."""
        padded = np.frombuffer(b"\r" + data + b"\0\0", np.uint8)
        doubled: Array = (padded[starts] == 13) & (padded[starts + 1] == 13) & (padded[starts + 2] == 10)
        return doubled

    def _line_starts(self, data: bytes, used: int) -> Array:
        array = np.frombuffer(data, np.uint8, used)
        breaks = array == 10
        if self.lone_cr:
            breaks |= (array == 13) & ~np.append(breaks[1:], False)
        return np.append(0, np.flatnonzero(breaks) + 1)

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
