"""CSV files. The first decides the delimiter, the columns and their types, and the others must agree with it."""

import itertools
import numbers
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Column
from feedline.core.errors import DataError, warn
from feedline.core.spec import Spec
from feedline.formats.records.framing import Records
from feedline.formats.records.record_files import Opening
from feedline.formats.text import csv_dialect
from feedline.formats.text.csv_dialect import Dialect
from feedline.formats.text.csv_fields import Field, FieldParser
from feedline.formats.text.lines import check_text
from feedline.formats.text.text_files import LONGEST_HEAD, TextRecords
from feedline.io.files import File, Paths, StorageOptions, find_files, looking_at

_ENDINGS = (".csv", ".tsv", ".tab")
_HEAD_LINES = 8
_ROWS_FOR_TYPES = 1000
_TEXT = np.dtype(str)


def _default_type(value: Any) -> np.dtype[Any]:
    if isinstance(value, np.number | np.bool_ | bool):
        return np.asarray(value).dtype
    if isinstance(value, numbers.Integral):
        checks.integer("column_defaults", value, -(2**31), 2**31 - 1)
        return np.dtype(np.int32)
    if not isinstance(value, float | str):
        raise TypeError(f"column_defaults must hold integers, floats and strings, not {value!r}")
    return _TEXT if isinstance(value, str) else np.dtype(np.float32)


class CSV(TextRecords, builtin=True):
    prunes = True

    def __init__(
        self,
        paths: Paths,
        field_delim: str | None = None,
        column_defaults: Sequence[Any] | None = None,
        column_names: Sequence[str] | None = None,
        column_types: Mapping[str, Any] | str | None = None,
        encoding: str | None = None,
        skip_rows: int | None = None,
        decimal: str | None = None,
        quoted: bool = True,
        storage_options: StorageOptions = None,
    ) -> None:
        if field_delim is not None and not re.fullmatch(
            r'[^"\r\n\0\x80-\U0010ffff]', checks.instance("field_delim", field_delim, str)
        ):
            raise ValueError(f"field_delim must be one ASCII character, and no quote or line end, not {field_delim!r}")
        if not (column_types is None or isinstance(column_types, Mapping)):
            checks.choice("column_types, unless it is a dict,", column_types, ("infer",))
        checks.choice("decimal", decimal, (None, ".", ","))
        checks.boolean("quoted", quoted)
        self._skip_rows = checks.optional_integer("skip_rows", skip_rows, 0)
        self._has_header = column_names is None or len(column_names) == 0
        self._names = (
            [] if column_names is None or self._has_header else list(checks.names("column_names", column_names))
        )
        super().__init__(find_files("dataset_files", paths, storage_options, _ENDINGS), encoding)

        self._dialect = Dialect(field_delim or ",", quoted)
        self._learn_layout(field_delim is None)
        first = self.first_records()
        blocks = itertools.chain([first[1]], self.sample_after(*first)) if first else ()
        lines = itertools.islice(itertools.chain.from_iterable(blocks), _ROWS_FOR_TYPES)
        rows = [self._dialect.split(line.decode(errors="replace")) for line in lines]
        if not self._has_header and rows and [cell.strip() for cell in rows[0]] == self._names:
            warn(f"the first row of {self.files[0]} equals column_names, and is read as data; skip_rows=1 skips it")
        sample = [[row[n].strip() for row in rows if len(row) == len(self._names)] for n in range(len(self._names))]
        fields = self._fields(sample, column_defaults, column_types if isinstance(column_types, Mapping) else {})
        infers = column_types == "infer"
        if decimal is None:
            typed = [
                cells
                for field, cells in zip(fields, sample, strict=True)
                if not field.is_text or (infers and csv_dialect.mostly_numbers(cells))
            ]
            with looking_at(self.label, first[0] if first else self.files[0]):
                decimal = csv_dialect.find_decimal(list(itertools.chain(*typed)), self._dialect.delimiter)
        if infers:
            fields = [self._inferred(field, cells, decimal) for field, cells in zip(fields, sample, strict=True)]
        self._parser = FieldParser(self._dialect, fields, decimal, self._names if self._has_header else ())
        self.columns = tuple(field.name for field in fields if field.name)

    def _inferred(self, field: Field, cells: Sequence[str], decimal: str) -> Field:
        if field.default is not None:
            return field
        dtype = np.dtype(csv_dialect.infer_type(cells, decimal))
        if dtype == _TEXT and (odd := csv_dialect.odd_one_out(cells, decimal)) is not None:
            warn(
                f"column {field.name!r} of {self.files[0]} is read as text, since it has {odd[:60]!r} among its "
                "numbers. Give it a type in column_types to find such rows, or to keep it as text"
            )
        return replace(field, dtype=dtype)

    def _learn_layout(self, find_delimiter: bool) -> None:
        for file in self.files:
            with looking_at(self.label, file):
                opening, head, whole, stated = self._top(file)
                if not head.strip():
                    continue
                if find_delimiter:
                    width, quoted = len(self._names) or None, self._dialect.quoted
                    self._dialect = Dialect(stated or csv_dialect.find_delimiter(head, whole, quoted, width), quoted)
                if self._has_header:
                    self._names = self._header(opening, head, whole)[0]
                    if repeated := [name for name, count in Counter(self._names).items() if name and count > 1]:
                        remedy = "pass column_names and skip_rows=1, or only column_names if this is no header"
                        raise ValueError(f"the header has the name {repeated[0]!r} twice; {remedy}")
                    if self._names and all(map(csv_dialect.is_numeric, self._names)):
                        warn(f"the header of {file} is all numbers. If the file has no header, pass column_names")
            if self._names:
                return
        if not self._names:
            raise DataError(f"{self.files[0]} is empty, so its columns are unknown; pass column_names.", self.label)

    def _top(self, file: File) -> tuple[Opening, bytes, bool, str | None]:
        """Like `head`, after the skipped rows, and with the delimiter from Excel's `sep=` line."""
        opening, head, whole = self.head(file, (self._skip_rows or 0) + _HEAD_LINES)
        stated = None if self._skip_rows else re.match(rb'"?sep=([ -!#-~\t])"?(\r\n?|\n)', head)
        count = self._skip_rows or (1 if stated else 0)
        ends = [match.end() for match in itertools.islice(re.finditer(rb"\r\n?|\n", head), count)]
        if len(ends) < count and not whole:
            raise ValueError(f"skip_rows reaches past the limit of {LONGEST_HEAD // 2**20} MiB above the table")
        start = len(head) if len(ends) < count else ends[-1] if ends else 0
        opening = replace(opening, offset=opening.offset + start, place=1 + count)
        return opening, head[start:], whole, stated[1].decode() if stated else None

    def _header(self, opening: Opening, head: bytes, whole: bool) -> tuple[list[str], Opening]:
        rows = self._dialect.rows(head, whole)
        if not rows:
            damage = self._dialect.lines().cut(head, whole).damage
            if damage or not whole:
                raise ValueError(f"in the header, {damage or f'the limit of {LONGEST_HEAD // 2**20} MiB is passed'}")
            return [], replace(opening, offset=opening.offset + len(head))
        number = 0
        if self._names:
            number = next((n for n, row in enumerate(rows) if [cell.strip() for cell in row.cells] == self._names), 0)
        elif self._skip_rows is None:
            number = csv_dialect.find_header(rows, opening.place)
        # Data that lies above a repeated header must not pass for a title.
        row = rows[0 if self._names and any(above.reach == len(self._names) for above in rows[:number]) else number]
        check_text("".join(row.cells).encode(errors="surrogateescape"))
        after = replace(opening, offset=opening.offset + row.end, place=opening.place + row.lines[1])
        return [cell.strip() for cell in row.cells], after

    def _fields(
        self, sample: Sequence[Sequence[str]], defaults: Sequence[Any] | None, types: Mapping[str, Any]
    ) -> list[Field]:
        names = list(self._names)
        while len(names) > 1 and not names[-1] and not any(sample[len(names) - 1]):
            names.pop()
        names = list(checks.names("the header", [name or f"column_{number}" for number, name in enumerate(names)]))
        fields = [Field(name, _TEXT) for name in names]
        if defaults is not None and len(checks.sequence("column_defaults", defaults)):
            if len(defaults) != len(names):
                raise ValueError(
                    f"column_defaults has {len(defaults)} values, but {self.files[0]} has the columns {names}"
                )
            fields = [Field(name, _default_type(value), value) for name, value in zip(names, defaults, strict=True)]
        for name, kind in types.items():
            if name not in names:
                raise ValueError(f"column_types names {name!r}, but {self.files[0]} has the columns {names}")
            dtype, number = checks.dtype(f"column_types[{name!r}]", kind), names.index(name)
            if dtype.kind in "cS":
                raise TypeError(f"column_types[{name!r}] must be a real number type, bool or str, not {kind!r}")
            default = fields[number].default
            if default is not None and not np.can_cast(fields[number].dtype, dtype, "same_kind"):
                raise ValueError(f"column_defaults gives {name!r} the value {default!r}, which is no {dtype.name}")
            fields[number] = Field(name, dtype, default)
        return fields + [Field("", _TEXT)] * (len(self._names) - len(names))

    def opening(self, file: File) -> Opening:
        opening, head, whole, _ = self._top(file)
        delimiter = self._dialect.delimiter
        blank = " \t".replace(delimiter, "") if len(self._names) > 1 else ""
        if self._has_header:
            names, opening = self._header(opening, head, whole)
            if names and names != self._names:
                raise ValueError(f"its header is {names}, but that of the first file is {self._names}")
            blank += delimiter
        return replace(opening, framing=self._dialect.lines(blank))

    def framing_settings(self) -> list[Any]:
        dialect = self._dialect
        return [self.encoding, dialect.delimiter, dialect.quoted, self._skip_rows, self._has_header, len(self._names)]

    def specs(self) -> Sequence[Spec]:
        fields = {field.name: field for field in self._parser.fields}
        return [Spec() if fields[name].is_text else Spec((), fields[name].dtype) for name in self.columns]

    def parse(self, records: Records) -> Sequence[Column]:
        return self._parser.parse(records, frozenset(self.columns))
