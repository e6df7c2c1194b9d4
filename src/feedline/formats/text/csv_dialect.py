"""Finds how a CSV file is written from its first rows. Where they allow two readings, it asks instead of guessing."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from feedline.core.exact import is_rounded
from feedline.formats.text.lines import Lines

DELIMITERS = (",", ";", "\t", "|")
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "null", "NULL")

_SAMPLE_ROWS = 100
_LONGEST_TITLE = 20
_FEW_ROWS = 50
_YEAR = re.compile(r"(18|19|20)\d\d|2100", re.ASCII)
_NUMERIC = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_WHOLE = re.compile(r"\s*([-+]?\d{16,300})(?:[.,]0*)?\s*", re.ASCII)
CODE = re.compile(r"[-+]?0\d|\+\d{6,}$", re.ASCII)
"""A postal code or a telephone number, which would lose something as a number."""
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_KINDS_OF_DATA = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"\w{2,10}://\S+",
        r"[^@\s]+@[^@\s]+\.\w+",
        r".+\.(jpe?g|png|bmp|gif|webp|tiff?|dcm|wav|flac|mp[34]|ogg|avi|mkv|webm|np[yz]|pt|txt|json|xml|pdf|gz)",
        r"[0-9a-f][0-9a-f-]{11,}",
        r"true|false",
    )
]
"""Addresses, files, hashes and flags. Nobody names a column like one of them."""


class Row(NamedTuple):
    """`end` is the byte after it, and `lines` counts those before its first and up to its last."""

    cells: list[str]
    end: int
    lines: tuple[int, int]

    @property
    def reach(self) -> int:
        """The number of cells up to the last that is filled."""
        return next((len(self.cells) - n for n, cell in enumerate(reversed(self.cells)) if cell.strip()), 0)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoted: bool

    def lines(self, blank: str = "", on_blank: str = "ignore", loose_end: bool = False) -> Lines:
        return Lines(True, blank.encode(), self.delimiter.encode() if self.quoted else None, on_blank, loose_end)

    def split(self, text: str) -> list[str]:
        if not self.quoted or '"' not in text:
            return text.split(self.delimiter)
        mark = re.escape(self.delimiter)
        fields = re.findall(rf'(?:"((?:[^"]++|"")*+)")?([^{mark}]*){mark}', text + self.delimiter)
        return [inside.replace('""', '"') + outside for inside, outside in fields]

    def rows(self, head: bytes, whole: bool, most: int = _SAMPLE_ROWS) -> list[Row]:
        """The first rows that are not blank."""
        rows = []
        for begin, end, line in self.lines(f" \t{self.delimiter}").cut(head, whole).spans[:most].tolist():
            text = head[begin:end].decode(errors="surrogateescape")
            rows.append(Row(self.split(text), end, (line, line + len(re.findall(r"\r\n?|\n", text)))))
        return rows


def _width(rows: Sequence[Row]) -> int:
    """The commonest number of cells. Of equally common ones it is the last, since titles come first."""
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def is_numeric(cell: str) -> bool:
    return _NUMERIC.fullmatch(cell.strip()) is not None


def mostly_numbers(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if cell not in MISSING]
    return 2 * sum(map(is_numeric, present)) > len(present)


def find_delimiter(head: bytes, whole: bool, quoted: bool, width: int | None) -> str:
    """`width` is the number of columns, where the caller has named them."""
    scores = {}
    for delimiter in DELIMITERS:
        dialect = Dialect(delimiter, quoted)
        rows = dialect.rows(head, whole)
        if rows and (wanted := width or _width(rows)) > 1:
            scores[delimiter] = sum(len(row.cells) == wanted for row in rows) / len(rows)
            if width and all(len(row.cells) == width + 1 and row.reach <= width for row in rows[1:] or rows):
                scores[delimiter] = max(scores[delimiter], 0.9)
            if rows[0].reach > 1 and all(len(row.cells) == wanted for row in rows[:2]):
                scores[delimiter] += 0.5
            # A quote that closes in the middle of a field speaks against this reading.
            if scores[delimiter] and quoted and dialect.lines().misquoted(head[: rows[-1].end]):
                scores[delimiter] -= 1e-6
    best = [delimiter for delimiter, score in scores.items() if score == max(scores.values()) > 0]
    if len(best) > 1:
        raise ValueError(f"the delimiter could be {' or '.join(map(repr, best))}; pass field_delim")
    return best[0] if best else ","


def find_header(rows: Sequence[Row], first_line: int) -> int:
    """Which row is the header: the first, unless a title clearly stands above it."""
    width = _width(rows)
    if width == 1:
        if [after.lines[0] > before.lines[1] + 1 for before, after in itertools.pairwise(rows[:3])] == [True, False]:
            raise _title_or_header(rows, 1, first_line)
        return 0
    full = max(row.reach for row in rows if len(row.cells) == width)

    def could_be_title(row: Row) -> bool:
        return row.reach < full and (len(row.cells) != width or row.reach <= max(1, full // 2))

    number = next(number for number, row in enumerate(rows) if not could_be_title(row))
    if number == 0:
        return 0
    header, below = rows[number], rows[number + 1 :]
    worded = number <= _LONGEST_TITLE and not any(map(is_numeric, header.cells))
    set_apart = header.lines[0] > rows[number - 1].lines[1] + 1
    one_cell = all(row.reach == 1 for row in rows[:number])
    over_numbers = bool(below) and any(map(is_numeric, below[0].cells))
    if worded and (set_apart or (one_cell and over_numbers)):
        return number
    if rows[0].reach > 1:
        return 0
    raise _title_or_header(rows, number, first_line)


def _title_or_header(rows: Sequence[Row], other: int, first_line: int) -> ValueError:
    top, line = (first_line + rows[number].lines[0] for number in (0, other))
    return ValueError(
        f"line {top} ({rows[0].cells[0][:40]!r}) could be the header, or a title above a header on line {line}. "
        f"Pass skip_rows={line - 1} if it is a title, and otherwise skip_rows={top - 1} and field_delim"
    )


def find_decimal(values: Sequence[str], delimiter: str) -> str:
    """From cells that may be numbers. Only a file that is not separated by commas is suspected of decimal commas."""
    if delimiter == ",":
        return "."
    marked = {mark: [text for text in values if is_numeric(text) and text.count(mark) == 1] for mark in ".,"}
    for mark, texts in marked.items():
        if any(not _THOUSANDS.fullmatch(text) and text.rstrip("0123456789eE+-")[-1] == mark for text in texts):
            return mark
    if doubtful := marked[","] or (marked["."] if delimiter == ";" else []):
        raise ValueError(f'{doubtful[0]!r} could be a fraction or a number of thousands; pass decimal="," or "."')
    return "."


def would_be_rounded(cell: str) -> bool:
    """Whether it is an integer that float64 cannot hold."""
    return (match := _WHOLE.fullmatch(cell)) is not None and is_rounded(int(match[1]))


def name_like_data(names: Sequence[str], sample: Sequence[Sequence[str]]) -> str | None:
    """A name that would fit among its column's values, unless another name shows that the row is a header."""
    numeric = [mostly_numbers(cells) for cells in sample]
    if any(
        numbers and name not in MISSING and not is_numeric(name) for name, numbers in zip(names, numeric, strict=True)
    ):
        return None
    if _numbers_its_columns(names, sample):
        return None
    for name, cells, numbers in zip(names, sample, numeric, strict=True):
        form = re.sub(r"\d+", "0", name)
        patterned = "0" in form and 2 * sum(re.sub(r"\d+", "0", cell) == form for cell in cells) > len(cells)
        kinds = (kind for kind in _KINDS_OF_DATA if kind.fullmatch(name))
        alike = any(2 * sum(bool(kind.fullmatch(cell)) for cell in cells) > len(cells) for kind in kinds)
        # A column of words may well hold its own name once. A label comes again and again.
        among_words = len(cells) > _FEW_ROWS and cells.count(name) == 1 and 2 * len(set(cells)) > len(cells)
        repeats = len(names) > 1 or 2 * len(set(cells)) <= len(cells)
        category = name not in MISSING and name in cells and repeats and not among_words
        if (numbers and is_numeric(name)) or patterned or alike or category:
            return name
    return None


def _numbers_its_columns(names: Sequence[str], sample: Sequence[Sequence[str]]) -> bool:
    """Tables have columns for years, and a data frame numbers those without names, after its nameless index."""
    columns = {number: int(name) for number, name in enumerate(names) if re.fullmatch(r"\d{1,4}", name, re.ASCII)}
    if not (counted := list(columns.values())):
        return False
    if counted == list(range(len(counted))):
        return len(counted) > 2 or (not names[0] and len(counted) == len(names) - 1 and all(sample[0]))
    years = len(counted) > 1 and counted in (sorted(set(counted)), sorted(set(counted), reverse=True))
    below = [cell for number in columns for cell in sample[number]]
    years_below = 2 * sum(bool(_YEAR.fullmatch(cell)) for cell in below) > len(below)
    return years and all(_YEAR.fullmatch(str(year)) for year in counted) and not years_below


def infer_type(values: Sequence[str], decimal: str) -> str:
    """Codes stay text, and so do integers that the column's type would round."""
    present = [value for value in values if value not in MISSING]
    if not present or any(map(CODE.match, present)):
        return "str"
    whole = len(present) == len(values)
    if all(re.fullmatch(r"-?\d+", value, re.ASCII) for value in present):
        limit = 2**63 if whole else 2**53
        fits = all(len(value) <= 20 and -limit <= int(value) < limit for value in present)
        return "str" if not fits else "int64" if whole else "float64"
    if all(map(_number(decimal).fullmatch, present)):
        return "str" if any(map(would_be_rounded, present)) else "float64"
    return "bool" if whole and {value.lower() for value in present} <= {"true", "false"} else "str"


def odd_one_out(values: Sequence[str], decimal: str) -> str | None:
    """A value that is no number, where most are."""
    present = [value for value in values if value not in MISSING]
    others = [value for value in present if not _number(decimal).fullmatch(value)]
    return others[0] if 0 < 2 * len(others) < len(present) else None


def _number(decimal: str) -> re.Pattern[str]:
    return re.compile(rf"(?ai)[-+]?((\d+([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|nan|inf|infinity)")
