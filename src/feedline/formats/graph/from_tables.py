"""A graph from a table of nodes and a table of edges in a SQLite database."""

import contextlib
import json
import pathlib
import sqlite3
from collections.abc import Iterator
from typing import Any

import numpy as np

from feedline.core.columns import Array
from feedline.core.errors import DataError
from feedline.formats.graph.structure import Elements, Feature, FeatureName, Graph


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class _Table:
    def __init__(self, connection: sqlite3.Connection, name: str) -> None:
        self._name = name
        cursor = connection.execute(f"SELECT * FROM {_quoted(name)}")
        self._columns: dict[str, list[Any]] = {column[0]: [] for column in cursor.description}
        self._names = list(self._columns)
        self.rows = 0
        while rows := cursor.fetchmany(65536):
            self.rows += len(rows)
            for column, values in zip(self._columns.values(), zip(*rows, strict=True), strict=True):
                column += values

    def _refuse(self, column: str, row: int, value: Any, expected: str) -> ValueError:
        return ValueError(f"table {self._name!r}, row {row + 1}: its {column!r} is {value!r:.60}, not {expected}")

    def take(self, column: str, default: Array | None = None, dtype: type = np.int64) -> Array:
        """Removes a column of numbers, so that it is not taken for a feature."""
        found = next((name for name in self._columns if name.lower() == column.lower()), None)
        if found is None:
            if default is None:
                raise ValueError(f"table {self._name!r} has no column {column!r}, only {', '.join(self._names)}")
            return default
        values, kinds = self._columns.pop(found), {int} if dtype is np.int64 else {int, float}
        if not set(map(type, values)) <= kinds:
            row = next(row for row, value in enumerate(values) if type(value) not in kinds)
            raise self._refuse(found, row, values[row], "an integer" if dtype is np.int64 else "a number")
        return np.array(values, dtype)

    def features(self) -> Iterator[tuple[FeatureName, Feature]]:
        for name, values in self._columns.items():
            rows = [row for row, value in enumerate(values) if value is not None]
            if not rows or (first := _vector(values[rows[0]])) is None:
                continue
            vectors = [_vector(values[row]) for row in rows]
            for row, vector in zip(rows, vectors, strict=True):
                if vector is None or len(vector) != len(first):
                    raise self._refuse(name, row, values[row], f"{len(first)} numbers like those before")
            array = np.array(vectors)
            array = array if array.dtype == np.int64 else array.astype(np.float32)
            yield name, Feature(array, None if len(rows) == self.rows else np.array(rows))

    def elements(self, kind: str, ids: Array) -> Elements:
        return Elements(kind, ids, self.take("type", np.zeros(self.rows, np.int64)), dict(self.features()))


def _vector(value: Any) -> list[Any] | None:
    if isinstance(value, str) and value.lstrip().startswith("["):
        with contextlib.suppress(ValueError, RecursionError):
            numbers: list[Any] = json.loads(value)
            return numbers if set(map(type, numbers)) <= {int, float} else None
    return [value] if isinstance(value, int | float) else None


def graph_from_tables(path: str, nodes: str, edges: str, node_id: str, source: str, destination: str) -> Graph:
    try:
        with contextlib.closing(sqlite3.connect(f"{pathlib.Path(path).as_uri()}?mode=ro", uri=True)) as connection:
            # One transaction, so that both tables are from the same moment.
            connection.execute("BEGIN")
            node_table, edge_table = _Table(connection, nodes), _Table(connection, edges)
        ends = edge_table.take(source), edge_table.take(destination)
        weights = edge_table.take("weight", np.ones(edge_table.rows), np.float64)
        return Graph(
            node_table.elements("node", node_table.take(node_id)),
            edge_table.elements("edge", edge_table.take("id", np.arange(edge_table.rows))),
            *ends,
            weights,
        )
    except (sqlite3.Error, ValueError) as error:
        raise DataError(f"{path}: {error}.") from None
