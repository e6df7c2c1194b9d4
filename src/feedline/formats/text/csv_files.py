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
from feedline.core.notices import Guess, Notice, report
from feedline.core.spec import Spec
from feedline.formats.records.framing import Records
from feedline.formats.records.record_files import Opening
from feedline.formats.tables.partitions import report_unread_partitions
from feedline.formats.text import csv_dialect
from feedline.formats.text.csv_dialect import Dialect
from feedline.formats.text.csv_fields import Field, FieldParser
from feedline.formats.text.lines import check_text
from feedline.formats.text.text_files import LONGEST_HEAD, TextRecords
from feedline.io.files import File, Paths, StorageOptions, find_files, looking_at

_ENDINGS = (".csv", ".tsv", ".tab")
_HEAD_LINES = 8
_ROWS_FOR_TYPES = 1000
_ROWS_FOR_MISFITS = 100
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
        keep_blank: bool = False,
    ) -> None:
        if field_delim is not None and not re.fullmatch(
            r'[^"\r\n\0\x80-\U0010ffff]', checks.instance("field_delim", field_delim, str)
        ):
            raise ValueError(f"field_delim must be one ASCII character, and no quote or line end, not {field_delim!r}")
        if not (column_types is None or isinstance(column_types, Mapping)):
            checks.choice("column_types, unless it is a dict,", column_types, ("infer",))
        checks.choice("decimal", decimal, (None, ".", ","))
        checks.boolean("quoted", quoted)
        self._keep_blank = checks.boolean("keep_blank", keep_blank)
        self._titled = False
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
        names = self._field_names(rows)
        rows = [[""] * len(names) if row == [""] else row for row in rows]
        sample = [[row[n].strip() for row in rows if len(row) == len(names)] for n in range(len(names))]
        if self._has_header:
            self._doubt_header(names, sample)
        fields = self._fields(names, sample, column_defaults, column_types if isinstance(column_types, Mapping) else {})
        infers = column_types == "infer"
        mark = decimal or "."
        if decimal is None:
            typed = [
                cells
                for field, cells in zip(fields, sample, strict=True)
                if not field.is_text or (infers and csv_dialect.mostly_numbers(cells))
            ]
            with looking_at(self.label, first[0] if first else self.files[0]):
                mark = csv_dialect.find_decimal(list(itertools.chain(*typed)), self._dialect.delimiter)
        if infers:
            fields = [self._inferred(field, cells, mark) for field, cells in zip(fields, sample, strict=True)]
            if decimal is None and mark == ",":
                self._doubt_decimal_comma(fields, sample)
        else:
            self._refuse_misfits(fields, sample)
        header = self._names if self._has_header else ()
        self._parser = FieldParser(self._dialect, fields, mark, header, keep_blank)
        self.columns = tuple(field.name for field in fields if field.name)
        report_unread_partitions(self.files, self.columns)

    def _field_names(self, rows: Sequence[Sequence[str]]) -> list[str]:
        """The names, with an empty one more or fewer where only the rows, or only the header, end in a delimiter."""
        names, filled = self._names, [row for row in rows if row != [""]]
        if 2 * sum(len(row) == len(names) + 1 and not row[-1].strip() for row in filled) > len(filled):
            return [*names, ""]
        if len(names) > 1 and not names[-1] and 2 * sum(len(row) == len(names) - 1 for row in filled) > len(filled):
            return names[:-1]
        return names

    def _doubt_header(self, names: Sequence[str], sample: Sequence[Sequence[str]]) -> None:
        if all(map(csv_dialect.is_numeric, self._names)):
            warn(f"the header of {self.files[0]} is all numbers. If the file has no header, pass column_names")
        elif self._skip_rows is None and (name := csv_dialect.name_like_data(names, sample)) is not None:
            remedy = "pass column_names if it is data, or else skip_rows with the number of lines above it"
            finding = f"the name {name[:60]!r} looks like the values below it"
            Guess("the first row is taken for the header", remedy).doubt(finding, self._header_place)

    def _doubt_decimal_comma(self, fields: Sequence[Field], sample: Sequence[Sequence[str]]) -> None:
        for field, cells in zip(fields, sample, strict=True):
            if field.guess and (cell := next((cell for cell in cells if "," in cell), None)):
                remedy = 'pass decimal="," if it is one, or decimal="." to keep such values as text'
                finding = f"{cell[:60]!r} in column {field.name!r} is read as a number"
                return Guess("its comma is taken for a decimal mark", remedy).doubt(finding, str(self.files[0]))

    def _refuse_misfits(self, fields: Sequence[Field], sample: Sequence[Sequence[str]]) -> None:
        """A column of words that is declared a number would fail in every row, so skipping is no remedy."""
        for field, cells in zip(fields, sample, strict=True):
            words = [cell for cell in cells if cell not in csv_dialect.MISSING and cell.lower() not in ("nan", "inf")]
            all_words = len(words) == len(cells) >= _ROWS_FOR_MISFITS and not any(map(csv_dialect.is_numeric, words))
            if field.dtype.kind in "iuf" and all_words:
                raise DataError(
                    f"column {field.name!r} of {self.files[0]} is declared {field.dtype}, but its first {len(cells):,} "
                    f"rows hold no number, only values such as {words[0][:60]!r}; correct its type.",
                    self.label,
                    str(self.files[0]),
                )

    def _inferred(self, field: Field, cells: Sequence[str], decimal: str) -> Field:
        if field.default is not None:
            return field
        dtype = np.dtype(csv_dialect.infer_type(cells, decimal))
        if dtype == _TEXT and (odd := csv_dialect.odd_one_out(cells, decimal)) is not None:
            warn(
                f"column {field.name!r} of {self.files[0]} is read as text, since it has {odd[:60]!r} among its "
                "numbers. Give it a type in column_types to find such rows, or to keep it as text"
            )
        claim = f"the type of {field.name!r} was inferred from the first rows of {self.files[0]}"
        guess = Guess(claim, 'to keep it as text, pass column_types as a dict, where it is "str"')
        return replace(field, dtype=dtype, guess=guess if dtype.kind in "if" else None)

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
                    self._names, after = self._header(file, opening, head, whole)
                    self._header_place = f"line {after.place - (not after.in_header)} of {file}"
                    if repeated := [name for name, count in Counter(self._names).items() if name and count > 1]:
                        remedy = "pass column_names and skip_rows=1, or only column_names if this is no header"
                        raise ValueError(f"the header has the name {repeated[0]!r} twice; {remedy}")
                    # Said now, a title need not be mentioned again for each file.
                    report(*after.notices)
                    self._titled = bool(after.notices)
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

    def _header(self, file: File, opening: Opening, head: bytes, whole: bool) -> tuple[list[str], Opening]:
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
        after = replace(opening, offset=opening.offset + row.end, place=opening.place + row.lines[1], in_header=True)
        if self._keep_blank and (line_end := re.compile(rb"\r\n?|\n").match(head, row.end)):
            after = replace(after, offset=opening.offset + line_end.end(), place=after.place + 1, in_header=False)
        if row is not rows[0] and not self._titled:
            top, line = opening.place + rows[0].lines[0], opening.place + row.lines[0]
            finding = f"{rows[0].cells[0][:40]!r} is taken for a title and left out, and line {line} for the header"
            advice = f"Pass skip_rows={line - 1} if that is right, and otherwise skip_rows={top - 1} and field_delim"
            title = Notice(f"titles of {self.files[0]}", finding, advice, f"line {top} of {file}")
            after = replace(after, notices=(title,))
        return [cell.strip() for cell in row.cells], after

    def _fields(
        self,
        header: Sequence[str],
        sample: Sequence[Sequence[str]],
        defaults: Sequence[Any] | None,
        types: Mapping[str, Any],
    ) -> list[Field]:
        names = list(header)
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
        return fields + [Field("", _TEXT)] * (len(header) - len(names))

    def opening(self, file: File) -> Opening:
        opening, head, whole, _ = self._top(file)
        delimiter = self._dialect.delimiter
        blank = " \t".replace(delimiter, "") if len(self._names) > 1 else ""
        if self._has_header:
            names, opening = self._header(file, opening, head, whole)
            if names and names != self._names:
                raise ValueError(f"its header is {names}, but that of the first file is {self._names}")
            blank += delimiter
        # In a single column an empty line is a missing value, even at the end.
        framing = self._dialect.lines(blank, "keep" if self._keep_blank else "report", loose_end=len(self._names) > 1)
        return replace(opening, framing=framing)

    def framing_settings(self) -> list[Any]:
        dialect = self._dialect
        settings = [
            self.encoding,
            dialect.delimiter,
            dialect.quoted,
            self._skip_rows,
            self._has_header,
            len(self._names),
        ]
        return settings + ["keep_blank"] * self._keep_blank

    def specs(self) -> Sequence[Spec]:
        fields = {field.name: field for field in self._parser.fields}
        return [Spec() if fields[name].is_text else Spec((), fields[name].dtype) for name in self.columns]

    def parse(self, records: Records) -> Sequence[Column]:
        return self._parser.parse(records, frozenset(self.columns))
