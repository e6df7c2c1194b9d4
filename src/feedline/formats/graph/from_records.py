"""A graph from a MindRecord dataset that has a row for each node and each edge."""

from collections import defaultdict

import numpy as np

from feedline.core.columns import Array, Column, take
from feedline.core.errors import DataError, explain_error, is_machine_fault
from feedline.core.source import Source
from feedline.formats.graph.structure import Elements, Feature, Graph

_NUMBERS = ("first_id", "second_id", "third_id", "type")
_BLOCK = 8192


class _Collected:
    """The nodes, or the edges, of the rows that were read so far."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._count = 0
        self._columns: dict[str, list[Array]] = defaultdict(list)
        self._features: dict[int, list[tuple[Array, Array]]] = defaultdict(list)

    def add(self, block: dict[str, Column]) -> None:
        rows = np.flatnonzero(np.asarray(block["attribute"], object) == self.kind[0])
        for name in (*_NUMBERS, "weight"):
            self._columns[name].append(np.asarray(block[name])[rows] if name in block else np.ones(len(rows)))
        if len(rows) and (listed := block.get(f"{self.kind}_feature_index")) is not None:
            indexes = take(listed, rows)
            numbers, owners = np.concatenate(indexes), np.repeat(np.arange(len(rows)), list(map(len, indexes)))
            for number in np.unique(numbers[numbers >= 0]).tolist():
                self._add_feature(block, number, rows, np.unique(owners[numbers == number]))
        self._count += len(rows)

    def _add_feature(self, block: dict[str, Column], number: int, rows: Array, owners: Array) -> None:
        ids, name = self._columns["first_id"][-1][owners], f"{self.kind}_feature_{number}"
        if name not in block:
            raise ValueError(f"{self.kind} {ids[0]} lists the feature {number}, but there is no field {name}")
        vectors, earlier = take(block[name], rows[owners]), self._features[number]
        sizes = np.array([np.size(vector) for vector in vectors])
        width = earlier[0][1].shape[1] if earlier else sizes[0]
        for odd in np.flatnonzero(sizes != width)[:1]:
            raise ValueError(f"{name} has {sizes[odd]} values for {self.kind} {ids[odd]}, but {width} for those before")
        earlier.append((owners + self._count, np.array(vectors).reshape(len(owners), width)))

    def column(self, name: str) -> Array:
        return np.concatenate(self._columns[name] or [np.zeros(0)]).astype(np.float64 if name == "weight" else np.int64)

    def elements(self) -> Elements:
        features: dict[int | str, Feature] = {}
        for number, parts in self._features.items():
            rows, values = map(np.concatenate, zip(*parts, strict=True))
            features[number] = Feature(values, None if len(rows) == self._count else rows)
        return Elements(self.kind, self.column("first_id"), self.column("type"), features)


def _read(source: Source, indices: Array) -> dict[str, Column]:
    try:
        return dict(zip(source.columns, source.read(indices), strict=True))
    except ValueError as error:
        if is_machine_fault(error):
            raise
        if len(indices) == 1:
            raise DataError(f"{source.locate(int(indices[0]))}: {explain_error(error)}.") from error
        for half in np.array_split(indices, 2):
            _read(source, half)
        raise


def graph_from_records(source: Source, name: str) -> Graph:
    if missing := [field for field in ("attribute", *_NUMBERS) if field not in source.columns]:
        raise DataError(f"{name} is not a graph: it lacks the fields {', '.join(missing)}.")
    nodes, edges = _Collected("node"), _Collected("edge")
    try:
        for start in range(0, len(source), _BLOCK):
            block = _read(source, np.arange(start, min(start + _BLOCK, len(source))))
            nodes.add(block)
            edges.add(block)
        return Graph(nodes.elements(), edges.elements(), *map(edges.column, ("second_id", "third_id", "weight")))
    except ValueError as error:
        raise DataError(f"{name}: {error}.") from None
