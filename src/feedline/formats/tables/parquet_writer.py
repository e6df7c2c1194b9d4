"""Parquet files, in row groups of a bounded size."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from feedline.core.columns import estimate_bytes
from feedline.formats.tables.arrow_columns import arrow
from feedline.formats.writer import Counts, Row, Unfit, Writer, kind_of, plain

_GROUP_ROWS = 65536
_GROUP_BYTES = 2**25


def _groups(rows: Iterator[tuple[int, Row]]) -> Iterator[list[tuple[int, Row]]]:
    group, size = [], 0
    for row in rows:
        group.append(row)
        size += sum(map(estimate_bytes, row[1]))
        if len(group) == _GROUP_ROWS or size >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _nested(value: Any) -> Any:
    """Arrow takes vectors, so an array of more axes becomes lists of them."""
    if isinstance(value, np.ndarray) and (value.ndim > 1 or value.dtype.kind in "OU" or not value.size):
        return [_nested(part) for part in value] if value.ndim > 1 else value.tolist()
    if isinstance(value, dict):
        return {key: _nested(item) for key, item in value.items()}
    return [_nested(item) for item in value] if isinstance(value, list | tuple) else value


def _array(values: list[Any]) -> Any:
    if all(isinstance(value, np.ndarray) for value in values):
        # An empty Python list arrives as float64, which says nothing about its column.
        dtypes = {value.dtype for value in values if value.size} or {values[0].dtype}
        if all(dtype.kind in "biuf" for dtype in dtypes) and len({value.ndim for value in values}) == 1:
            return _lists(values, np.result_type(*dtypes))
    if {str, bytes} <= set(map(type, values)):
        raise TypeError("it has both text and bytes")
    return arrow().array([_nested(value) for value in values])


def _lists(arrays: list[Any], dtype: np.dtype[Any]) -> Any:
    """Nests the items in one list for each axis, with no Python for each item."""
    pa, shapes = arrow(), np.array([array.shape for array in arrays])
    result = pa.array(np.concatenate([array.ravel() for array in arrays], dtype=dtype, casting="unsafe"))
    for axis in reversed(range(shapes.shape[1])):
        lengths = np.repeat(shapes[:, axis], shapes[:, :axis].prod(axis=1))
        result = pa.ListArray.from_arrays(pa.array(np.concatenate([[0], np.cumsum(lengths)]), pa.int32()), result)
    return result


class ParquetWriter(Writer):
    """The first row group decides the types, for all files."""

    def __init__(self, columns: Sequence[str]) -> None:
        super().__init__(columns)
        self._schema: Any = None

    def write(self, paths: Sequence[str], rows: Iterator[Row], counts: Counts) -> None:
        # The group comes from the whole dataset, since the first file's share may be a single row.
        numbered = enumerate(rows)
        first = next(_groups(numbered))
        self._schema = self._table(first).schema
        super().write(paths, (row for _, row in itertools.chain(first, numbered)), counts)

    def write_file(self, path: str, rows: Iterator[tuple[int, Row]]) -> None:
        with open(path, "xb") as file, arrow("parquet").ParquetWriter(file, self._schema) as writer:
            for group in _groups(rows):
                writer.write_table(self._table(group))

    def _table(self, group: list[tuple[int, Row]]) -> Any:
        columns = zip(self.columns, zip(*(row for _, row in group), strict=True), strict=True)
        return arrow().table(
            {name: self._column(name, group[0][0], list(map(plain, values))) for name, values in columns}
        )

    def _column(self, name: str, first: int, values: list[Any]) -> Any:
        failures = (arrow().ArrowException, TypeError, ValueError, OverflowError)
        try:
            return self._conformed(name, values)
        except failures as error:
            cause = error
        good, bad = 0, len(values)
        while bad - good > 1:
            try:
                self._conformed(name, values[: (middle := (good + bad) // 2)])
                good = middle
            except failures:
                bad = middle
        raise Unfit(name, first + good, f"is {kind_of(values[good])}, which does not fit the column: {cause}")

    def _conformed(self, name: str, values: list[Any]) -> Any:
        pa, array = arrow(), _array(values)
        if self._schema is None or array.type == (kind := self._schema.field(name).type):
            return array
        if all(isinstance(value, np.ndarray) and value.shape == (0,) for value in values):
            return pa.array([[]] * len(values), kind)
        widest = pa.unify_schemas([pa.schema({name: k}) for k in (kind, array.type)], promote_options="permissive")
        if widest.field(name).type != kind:
            raise TypeError(f"the first rows made it {kind}; give it one type, with TypeCast")
        return array.cast(kind)
