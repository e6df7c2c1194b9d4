"""One JSON object on each line.

Each column's type is learnt from the first rows, so no value depends on where blocks are cut. Arrow parses the blocks
that keep to those types. Python's parser takes the others, and gives the same values where Arrow would have any.
"""

import contextlib
import itertools
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Column
from feedline.core.errors import DataError, warn
from feedline.formats.records.framing import BLOCK_BYTES, Records
from feedline.formats.tables.arrow_columns import arrow, to_column
from feedline.formats.text.lines import check_text, decoded, joined
from feedline.formats.text.text_files import TextRecords
from feedline.io.files import Paths, StorageOptions, find_files, looking_at

JSON_ENDINGS = (".jsonl", ".json", ".ndjson")
_SCALARS = {(str,): "string", (bool,): "bool", (int,): "int64", (float,): "float64", (float, int): "float64"}
_NUMPY = {"string": str, "bool": bool, "int64": np.int64, "uint64": np.uint64, "float64": np.float64}
_ACCEPTED: dict[str, set[type]] = {
    "string": {str},
    "bool": {bool},
    "int64": {int},
    "uint64": {int},
    "float64": {int, float},
}

Kind = tuple[str, bool] | None
"""Arrow's name for a type and whether the column holds lists of it, or None for any other column."""


def json_object(line: bytes) -> dict[str, Any]:
    text = decoded(line)
    try:
        value = json.loads(text)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    except json.JSONDecodeError as error:
        cause = f"the line is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
        spread = text.strip() in ("{", "[", "[{")
        raise ValueError(
            cause + ("; each object must be on one line, with no array around" if spread else "")
        ) from None
    if not isinstance(value, dict):
        found = "an array" if isinstance(value, list) else f"the value {text[:40]}"
        raise ValueError(f"the line holds {found}, but each line must hold one JSON object")
    return value


def _kind(values: list[Any]) -> Kind:
    values = [value for value in values if value is not None]
    lists = bool(values) and all(isinstance(value, list) for value in values)
    items = list(itertools.chain.from_iterable(values)) if lists else values
    name = _SCALARS.get(tuple(sorted(set(map(type, items)), key=str)))
    # Hashes would otherwise be int64 and uint64 by turns, and a batch of both is float64.
    if name == "int64" and min(items) >= 0 and 2**63 <= max(items) < 2**64:
        name = "uint64"
    return None if name is None else (name, lists)


def _conformed(value: Any, kind: Kind) -> Any:
    """As Arrow gives it, if it is of the column's kind."""
    if kind is not None:
        name, lists = kind
        with contextlib.suppress(OverflowError):
            if lists and isinstance(value, list) and set(map(type, value)) <= _ACCEPTED[name]:
                return np.array(value, _NUMPY[name])
            if kind == ("uint64", False) and type(value) is int and value >= 0:
                return np.uint64(value)
            if kind == ("float64", False) and (value is None or type(value) is int):
                return float("nan" if value is None else value)
    return value


class JsonLines(TextRecords, builtin=True):
    blank = b" \t\r"
    prunes = True

    def __init__(
        self,
        paths: Paths,
        columns: Sequence[str] | None = None,
        encoding: str | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        super().__init__(find_files("dataset_files", paths, storage_options, JSON_ENDINGS), encoding)
        rows, whole = self._first_rows()
        found = list(dict.fromkeys(key for row in rows for key in row))
        if columns is None and not found:
            raise DataError(f"{self.files[0]} holds no rows with keys, so its columns are unknown; pass columns=.")
        self.columns = checks.names("columns", found if columns is None else columns)
        if rows and (absent := [name for name in self.columns if name not in found]):
            problem = f"columns names {absent[0]!r}, but the first rows of {self.files[0]} have the keys {found}"
            if whole:
                raise ValueError(problem)
            warn(f"{problem}. It will be None wherever it is missing")
        self._kinds = {name: _kind([row.get(name) for row in rows]) for name in self.columns}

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

    def parse(self, records: Records) -> Sequence[Column]:
        if all(self._kinds[name] for name in self.columns) and (columns := self._by_arrow(records)) is not None:
            return columns
        rows = [json_object(line) for line in records]
        return [[_conformed(row.get(name), self._kinds[name]) for row in rows] for name in self.columns]

    def _by_arrow(self, records: Records) -> list[Column] | None:
        pa, reader = arrow(), arrow("json")
        ends = records.array[records.spans[:, :2] - np.array([0, 1])]
        if ends.tobytes() != b"{}" * len(records):
            return None
        data = joined(records)
        check_text(data)
        fields = []
        for name in self.columns:
            item, lists = self._kinds[name] or ("null", False)
            fields.append((name, pa.list_(pa.type_for_alias(item)) if lists else pa.type_for_alias(item)))
        parsing = reader.ParseOptions(explicit_schema=pa.schema(fields), unexpected_field_behavior="ignore")
        try:
            table = reader.read_json(pa.BufferReader(data), reader.ReadOptions(False, len(data) + 1), parsing)
            arrays = [table[name].combine_chunks() for name in self.columns]
            holes = any(pa.types.is_list(array.type) and array.flatten().null_count for array in arrays)
            return None if holes or len(table) != len(records) else [to_column(array) for array in arrays]
        except (pa.ArrowException, ValueError):
            return None
