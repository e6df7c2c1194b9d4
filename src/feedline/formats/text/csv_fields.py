"""Turns CSV records into typed columns with Arrow, and says what is wrong with a record that it refuses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from feedline.core.columns import Array, Column
from feedline.core.exact import EXACT_FLOATS
from feedline.core.notices import Guess, Notice, report
from feedline.formats.records.framing import Records
from feedline.formats.tables.arrow_columns import arrow, to_column
from feedline.formats.text.csv_codes import suspect_cells
from feedline.formats.text.csv_dialect import CODE, MISSING, Dialect, would_be_rounded
from feedline.formats.text.lines import check_text, joined
from feedline.io.text import MARK


@dataclass(frozen=True)
class Field:
    """`default` fills empty cells. A field without a name is an empty one at the end of each row.

    `guess` says so if its type was inferred.
    """

    name: str
    dtype: np.dtype[Any]
    default: Any = None
    guess: Guess | None = None

    @property
    def is_text(self) -> bool:
        return self.dtype.kind == "U"


class _Reading(NamedTuple):
    """The fields to convert, those of them that are numbers by their type, and Arrow's options."""

    numbers: list[int]
    groups: dict[np.dtype[Any], list[int]]
    options: Any


def _matrix(table: Any, dtype: np.dtype[Any]) -> Array | None:
    """Columns of one type in a few calls, unless a value is missing, or so large that it needs a closer look."""
    if any(column.null_count for column in table.columns):
        return None
    (batch,) = table.combine_chunks().to_batches()
    with np.errstate(over="ignore"):
        matrix: Array = batch.to_tensor(row_major=False).to_numpy().T.astype(dtype)
    if dtype.kind == "f" and not -EXACT_FLOATS < float(matrix.min()) <= float(matrix.max()) < EXACT_FLOATS:
        return None
    return matrix


class FieldParser:
    def __init__(
        self, dialect: Dialect, fields: Sequence[Field], decimal: str, header: Sequence[str], keeps_blank: bool
    ) -> None:
        self._keeps_blank = keeps_blank
        self.dialect, self.fields, self.decimal = dialect, fields, decimal
        # In a single column, a word that equals the header may well be data.
        self._header = list(header) if len(header) > 1 else []
        self._integers = [number for number, field in enumerate(fields) if field.dtype.kind in "iu"]
        self._numerals = [str(number) for number in range(len(fields))]
        self._readings: dict[frozenset[str], _Reading] = {}

    def parse(self, records: Records, names: frozenset[str]) -> list[Column]:
        """Numbers are checked even where they are not asked for, so that the same rows fail in any projection."""
        data = joined(records)
        check_text(data)
        if self.dialect.quoted and self.dialect.lines().misquoted(data):
            raise ValueError(
                "a quote stands in the middle of a field; "
                "put the whole field in quotes and double those inside, or pass quoted=False"
            )
        self._refuse_header(data, records)
        self._refuse_hexadecimal(data, records)
        reading = self._reading(names)
        try:
            table = self._read(data, reading.options, len(records))
        except ValueError:
            if len(records) > 1:
                raise
            raise ValueError(self._diagnosis(data, reading.numbers)) from None
        found: dict[int, Column] = {}
        for dtype, numbers in reading.groups.items():
            if (matrix := _matrix(table.select(list(map(str, numbers))), dtype)) is not None:
                found.update(zip(numbers, matrix, strict=True))
        for number in reading.numbers:
            if number not in found:
                found[number] = self._column(number, table[str(number)], records)
        self._look_for_codes(data, records, names)
        return [found[number] for number in reading.numbers if self.fields[number].name in names]

    def _cell(self, records: Records, row: int, number: int) -> str:
        return self.dialect.split(next(iter(records[row : row + 1])).decode())[number]

    def _look_for_codes(self, data: bytes, records: Records, names: frozenset[str]) -> None:
        guesses = {n: field.guess for n, field in enumerate(self.fields) if field.guess and field.name in names}
        for row, number in suspect_cells(data, self.dialect, self.decimal, guesses) if guesses else ():
            if number in guesses and CODE.match(cell := self._cell(records, row, number).strip()):
                finding = f"column {self.fields[number].name!r} has {cell[:60]!r}, which is read as a plain number"
                guesses.pop(number).doubt(finding, row)

    def _refuse_header(self, data: bytes, records: Records) -> None:
        """Joining files with `cat` leaves their headers among the rows. A column of numbers refuses them anyway."""
        if not self._header or (len(records) > 1 and not all(field.is_text for field in self.fields)):
            return
        mark = re.escape(self.dialect.delimiter)
        cells = mark.join(f' *"?{re.escape(name)}"? *' for name in self._header)
        header = f"(?:{MARK})?{cells}".encode()
        if re.search(b"\n" + header, data) and any(map(re.compile(header).fullmatch, records)):
            raise ValueError("the row repeats the header, as when files were joined; remove it")

    def _refuse_hexadecimal(self, data: bytes, records: Records) -> None:
        """Arrow takes it for a bit pattern, so 0xFF would be -1 in int8."""
        if not self._integers or not any(mark[1:] in data and mark in data for mark in (b"0x", b"0X")):
            return
        for line in (line for line in records if b"0x" in line.lower()):
            cells = self.dialect.split(line.decode())
            for number in self._integers if len(cells) == len(self.fields) else ():
                if "x" in cells[number].lower():
                    raise ValueError(self._misfit(self.fields[number], cells[number]))

    def _reading(self, names: frozenset[str]) -> "_Reading":
        if names not in self._readings:
            fields = self.fields
            numbers = [n for n, field in enumerate(fields) if field.name in names or not (field.is_text and field.name)]
            groups: dict[np.dtype[Any], list[int]] = {}
            for number in numbers:
                if fields[number].dtype.kind in "iuf":
                    groups.setdefault(fields[number].dtype, []).append(number)
            self._readings[names] = _Reading(numbers, groups, self._options(numbers))
        return self._readings[names]

    def _options(self, numbers: Sequence[int]) -> Any:
        pa, types = arrow(), {}
        for number in numbers:
            kind = self.fields[number].dtype
            # Arrow would turn a number that is too large for a narrow float into infinity, unnoticed.
            types[str(number)] = pa.float64() if kind.kind == "f" else pa.from_numpy_dtype(kind)
        return arrow("csv").ConvertOptions(
            check_utf8=False,
            column_types=types,
            include_columns=list(types),
            null_values=[*MISSING, " "],
            decimal_point=self.decimal,
        )

    def _read(self, data: bytes, options: Any, count: int) -> Any:
        csv, quote = arrow("csv"), '"' if self.dialect.quoted else False
        if self._keeps_blank:
            data = data[1:] + b"\n"
        table = csv.read_csv(
            arrow().BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=self._numerals),
            csv.ParseOptions(
                delimiter=self.dialect.delimiter,
                quote_char=quote,
                newlines_in_values=True,
                ignore_empty_lines=not self._keeps_blank,
            ),
            options,
        )
        if len(table) != count:
            raise ValueError("Arrow found other rows")
        return table

    def _column(self, number: int, array: Any, records: Records) -> Column:
        field = self.fields[number]
        if field.is_text:
            texts = to_column(array)
            if not field.name and any(text.strip() for text in texts):
                raise ValueError(f"field {number + 1} has a value but no name in the header; pass column_names")
            return [text or field.default for text in texts] if field.default else texts
        if array.null_count and field.default is not None:
            array = array.fill_null(field.default)
        if array.null_count and field.dtype.kind != "f":
            raise ValueError(
                f"column {field.name!r} has no value, which {field.dtype} cannot hold; "
                "make it a float in column_types to get NaN, or give a value in column_defaults"
            )
        values = np.asarray(to_column(array, copy=False))
        with np.errstate(over="ignore"):
            column = values.astype(field.dtype)
        if field.dtype.kind == "f" and np.isinf(column).any():
            for line in records[np.flatnonzero(np.isinf(column))]:
                if any(map(str.isdigit, text := self.dialect.split(line.decode())[number])):
                    raise ValueError(f"column {field.name!r} has {text[:60]!r}, which is too large for {field.dtype}")
        for row in np.flatnonzero(np.abs(values) >= EXACT_FLOATS).tolist() if field.dtype.kind == "f" else ():
            if records.spans[row, 0] < records.spans[row, 1] and would_be_rounded(
                text := self._cell(records, row, number)
            ):
                finding = f"column {field.name!r} has {text[:60]!r}, which {field.dtype} rounds"
                if field.guess is not None:
                    raise field.guess.refusal(finding)
                report(Notice(f"rounding in {field.name!r}", finding, "Make it int64 or str in column_types", row))
                break
        return column

    def _diagnosis(self, data: bytes, wanted: Sequence[int]) -> str:
        cells = self.dialect.split(data[1:].decode())
        if len(cells) != len(self.fields):
            ending = " (the first rows end in a delimiter)" * (not self.fields[-1].name)
            return (
                f"the row has {len(cells)} fields, not {len(self.fields)}{ending}, when it is split at "
                f"{self.dialect.delimiter!r}; check its quotes, and field_delim and skip_rows"
            )
        for number in wanted:
            try:
                self._read(data, self._options([number]), 1)
            except ValueError:
                return self._misfit(self.fields[number], cells[number])
        return "the row is not valid CSV"

    def _misfit(self, field: Field, text: str) -> str:
        return f"column {field.name!r} has {text[:60]!r}, which is no {field.dtype}; {self._remedy(field, text)}"

    def _remedy(self, field: Field, text: str) -> str:
        other = "," if self.decimal == "." else "."
        if re.fullmatch(r"\s*[-+]?\d{1,3}([.,'\s]\d{3})+[.,]\d+\s*", text):
            return "separators of thousands are not read, so save the file without them"
        if field.dtype.kind == "f" and re.fullmatch(rf"\s*[-+]?\d*[{other}]\d+\s*", text):
            return f'pass decimal="{other}" if that is its decimal mark'
        return "correct it, or give the column another type in column_types"
