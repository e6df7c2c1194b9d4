"""Turns CSV records into typed columns with Arrow, and says what is wrong with a record that it refuses."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.core.columns import Column
from feedline.formats.arrow_columns import arrow, to_column
from feedline.formats.csv_dialect import MISSING, Dialect
from feedline.formats.framing import Records
from feedline.formats.lines import check_text, joined


@dataclass(frozen=True)
class Field:
    """`default` fills empty cells. A field without a name is an empty one at the end of each row."""

    name: str
    dtype: np.dtype[Any]
    default: Any = None

    @property
    def is_text(self) -> bool:
        return self.dtype.kind == "U"


class FieldParser:
    def __init__(self, dialect: Dialect, fields: Sequence[Field], decimal: str) -> None:
        self.dialect, self.fields, self.decimal = dialect, fields, decimal

    def parse(self, records: Records, names: Collection[str]) -> list[Column]:
        """Numbers are checked even where they are not asked for, so that the same rows fail in any projection."""
        data = joined(records)
        check_text(data)
        if self.dialect.quoted and self.dialect.lines().misquoted(data):
            raise ValueError(
                "a quote stands in the middle of a field; "
                "put the whole field in quotes and double those inside, or pass quoted=False"
            )
        wanted = [n for n, field in enumerate(self.fields) if field.name in names or not (field.is_text and field.name)]
        try:
            arrays = self._read(data, wanted, len(records))
        except ValueError:
            if len(records) > 1:
                raise
            raise ValueError(self._diagnosis(data, wanted)) from None
        found = {
            self.fields[number].name: self._column(number, array, records)
            for number, array in zip(wanted, arrays, strict=True)
        }
        return [column for name, column in found.items() if name in names]

    def _read(self, data: bytes, wanted: Sequence[int], count: int) -> Sequence[Any]:
        pa, csv = arrow(), arrow("csv")
        types = {}
        for number in wanted:
            kind = self.fields[number].dtype
            # Arrow would turn a number that is too large for a narrow float into infinity, unnoticed.
            types[str(number)] = pa.float64() if kind.kind == "f" else pa.from_numpy_dtype(kind)
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=map(str, range(len(self.fields)))
            ),
            csv.ParseOptions(
                delimiter=self.dialect.delimiter,
                quote_char='"' if self.dialect.quoted else False,
                newlines_in_values=True,
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=types,
                include_columns=list(types),
                null_values=[*MISSING, " "],
                decimal_point=self.decimal,
            ),
        )
        if len(table) != count:
            raise ValueError("Arrow found other rows")
        return list(table.columns)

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
        return column

    def _diagnosis(self, data: bytes, wanted: Sequence[int]) -> str:
        cells = self.dialect.split(data[1:].decode())
        if len(cells) != len(self.fields):
            return (
                f"the row has {len(cells)} fields, not {len(self.fields)}, when it is split at "
                f"{self.dialect.delimiter!r}; check its quotes, and field_delim and skip_rows"
            )
        for number in wanted:
            try:
                self._read(data, [number], 1)
            except ValueError:
                field, text = self.fields[number], cells[number]
                return (
                    f"column {field.name!r} has {text[:60]!r}, which is no {field.dtype}; {self._remedy(field, text)}"
                )
        return "the row is not valid CSV"

    def _remedy(self, field: Field, text: str) -> str:
        other = "," if self.decimal == "." else "."
        if re.fullmatch(r"\s*[-+]?\d{1,3}([.,'\s]\d{3})+[.,]\d+\s*", text):
            return "separators of thousands are not read, so save the file without them"
        if field.dtype.kind == "f" and re.fullmatch(rf"\s*[-+]?\d*[{other}]\d+\s*", text):
            return f'pass decimal="{other}" if that is its decimal mark'
        return "correct it, or give the column another type in column_types"
