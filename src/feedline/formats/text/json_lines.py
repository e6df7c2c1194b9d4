"""One JSON object on each line.

Each column's type is learnt from the first rows, so no value depends on where blocks are cut. Arrow parses the blocks
that keep to those types. Python's parser takes the others, and gives the same values where Arrow would have any.
"""

import contextlib
import itertools
import json
from collections.abc import Collection, Sequence
from typing import Any, Self

import numpy as np

from feedline.core import checks
from feedline.core.columns import Column
from feedline.core.errors import DataError, warn
from feedline.core.exact import EXACT_FLOATS
from feedline.core.notices import Guess, Notice, report
from feedline.formats.records.framing import BLOCK_BYTES, Records
from feedline.formats.tables.arrow_columns import arrow, field_at, to_column
from feedline.formats.tables.partitions import report_unread_partitions
from feedline.formats.text.json_values import (
    Path,
    arrow_schema,
    conformed,
    first_flag_among_numbers,
    first_misfit,
    kind_of,
    path_of,
    value_at,
)
from feedline.formats.text.lines import check_text, decoded, joined
from feedline.formats.text.text_files import TextRecords
from feedline.io.files import Paths, StorageOptions, find_files, looking_at

JSON_ENDINGS = (".jsonl", ".json", ".ndjson")
_FOR_ARRAYS = "; for a file that is one array, use JsonDataset"


def json_object(line: bytes) -> dict[str, Any]:
    text = decoded(line)
    try:
        value = json.loads(text)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    except json.JSONDecodeError as error:
        cause = f"the line is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
        spread = text.strip() in ("{", "[", "[{")
        advice = "; each object must be on one line, with no array around" if spread else ""
        raise ValueError(cause + advice + _FOR_ARRAYS * text.lstrip().startswith("[")) from None
    if not isinstance(value, dict):
        found = "an array" if isinstance(value, list) else f"the value {text[:40]}"
        raise ValueError(
            f"the line holds {found}, but each line must hold one JSON object" + _FOR_ARRAYS * isinstance(value, list)
        )
    return value


class JsonLines(TextRecords, builtin=True):
    blank = b" \t\r"
    prunes = True
    endings: Sequence[str] = JSON_ENDINGS

    def __init__(
        self,
        paths: Paths,
        columns: Sequence[str] | None = None,
        encoding: str | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        super().__init__(find_files("dataset_files", paths, storage_options, self.endings), encoding)
        rows, whole = self._first_rows()
        found = list(dict.fromkeys(key for row in rows for key in row))
        if columns is None and not found:
            raise DataError(f"{self.files[0]} holds no rows with keys, so its columns are unknown; pass columns=.")
        self.columns = checks.names("columns", found if columns is None else columns)
        if columns is None:
            report_unread_partitions(self.files, self.columns)
        self._paths: dict[str, Path] = {name: path_of(name, rows) for name in self.columns}
        if rows and (absent := [name for name, path in self._paths.items() if path is None]):
            problem = f"columns names {absent[0]!r}, but the first rows of {self.files[0]} have the keys {found}"
            if whole:
                raise ValueError(problem)
            warn(f"{problem}. It will be None wherever it is missing")
        self._kinds = {name: kind_of([value_at(row, name, path) for row in rows]) for name, path in self._paths.items()}
        sample = f"the first rows of {self.files[0]}"
        self._types = Guess(f"the types were taken from {sample}", "map TypeCast over the column to give it one")
        self._keys = Guess(f"the columns were taken from {sample}", "choose them with columns=")
        self._checks_keys = columns is None
        full = next((list(row) for row in rows if len(row) == len(found)), found)
        if columns is None and full != found:
            self._keys.doubt(f"the first row lacks a key, so the order is {found} and not {full}", str(self.files[0]))

    def _first_rows(self) -> tuple[list[dict[str, Any]], bool]:
        """The sound rows of about a block, and whether there are no others."""
        if (first := self.first_records()) is None:
            return [], True
        (file, records), rows = first, []
        with looking_at(self.label, file):
            # A line of an indented document can be an object by itself, and must not pass for a row.
            spread = next(iter(records)).strip() in (b"[", b"{", b"[{")
            for line in [] if spread else records:
                with contextlib.suppress(ValueError):
                    rows.append(json_object(line))
            try:
                rows = rows or [json_object(next(iter(records)))]
            except ValueError as error:
                raise self.placed(error, records) from None
        for line in itertools.chain.from_iterable(self.sample_after(file, records)):
            with contextlib.suppress(ValueError):
                rows.append(json_object(line))
        return rows, len(self.files) == 1 and len(records.data) < BLOCK_BYTES

    def narrowed(self, names: Collection[str]) -> Self | None:
        """Whoever keeps only some columns misses no further one."""
        if (narrow := super().narrowed(names)) is not None:
            narrow._checks_keys = False
        return narrow

    def parse(self, records: Records) -> Sequence[Column]:
        if all(self._kinds[name] for name in self.columns) and (columns := self._by_arrow(records)) is not None:
            return columns
        rows = [json_object(line) for line in records]
        if self._checks_keys and (unread := set().union(*rows) - set(self.columns)):
            filled = ((n, key) for n, row in enumerate(rows) for key in row if key in unread and row[key] is not None)
            self._doubt_keys(dict(reversed([(key, n) for n, key in filled])))
        return [self._column(name, rows) for name in self.columns]

    def _doubt_keys(self, first_rows: dict[str, int]) -> None:
        if first_rows:
            keys = sorted(first_rows, key=lambda key: (first_rows[key], key))
            self._keys.doubt(f"the keys {keys[:20]} are not read", first_rows[keys[0]])

    def _column(self, name: str, rows: list[dict[str, Any]]) -> Column:
        path, kind = self._paths[name], self._kinds[name]
        values = [row.get(name) for row in rows] if path == (name,) else [value_at(row, name, path) for row in rows]
        if kind is None:
            if (row := first_flag_among_numbers(values)) is not None:
                finding = f"column {name!r} mixes numbers with true or false, which a batch turns into 1 or 0"
                report(Notice(f"flags in {name!r}", finding, "Give the column one type in the file", row))
            return values
        if (row := first_misfit(values, kind)) is not None:
            usual = f"lists of {kind[0]}" if kind[1] else kind[0]
            self._types.doubt(f"column {name!r} has {values[row]!r:.60}, and otherwise {usual}", row)
        return conformed(values, kind)

    def _by_arrow(self, records: Records) -> list[Column] | None:
        pa, reader = arrow(), arrow("json")
        ends = records.array[records.spans[:, :2] - np.array([0, 1])]
        if ends.tobytes() != b"{}" * len(records):
            return None
        data = joined(records)
        check_text(data)
        paths = [self._paths[name] or () for name in self.columns]
        parsing = reader.ParseOptions(
            explicit_schema=arrow_schema(zip(paths, map(self._kinds.get, self.columns), strict=True)),
            unexpected_field_behavior="infer" if self._checks_keys else "ignore",
        )
        try:
            table = reader.read_json(pa.BufferReader(data), reader.ReadOptions(False, len(data) + 1), parsing)
            arrays = [table[path[0]].combine_chunks() for path in paths]
            arrays = [field_at(array, path[1:]) for array, path in zip(arrays, paths, strict=True)]
            if len(table) != len(records) or not all(map(_is_plain, arrays)):
                return None
            columns = [to_column(array) for array in arrays]
        except (pa.ArrowException, ValueError):
            return None
        if self._checks_keys and table.num_columns > len(columns):
            unread = (name for name in table.column_names if name not in self._paths)
            present = {name: table[name].is_valid().to_numpy() for name in unread}
            self._doubt_keys({name: int(rows.argmax()) for name, rows in present.items() if rows.any()})
        return columns


def _is_plain(array: Any) -> bool:
    """Not so for lists with holes, nor for floats so large that they may be rounded integers."""
    types = arrow().types
    if types.is_list(array.type) and (array := array.flatten()).null_count:
        return False
    return not (types.is_floating(array.type) and (np.abs(array.to_numpy(zero_copy_only=False)) >= EXACT_FLOATS).any())
