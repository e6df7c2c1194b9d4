"""An Arrow table that is in memory or mapped to it. Only the rows that are asked for are copied."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array, Column
from feedline.core.describe import digest
from feedline.core.errors import PipelineMistake
from feedline.core.notices import Guess
from feedline.core.permutation import Positions
from feedline.core.source import Source
from feedline.core.spec import Spec
from feedline.formats.packed import offsets_of
from feedline.formats.tables.arrow_columns import arrow, to_column, to_spec
from feedline.formats.tables.arrow_types import without_views
from feedline.io.files import find_file
from feedline.vision.encoded import marked_upright

_FILES = ("Image", "Audio", "Video", "Pdf")


class Batches:
    """Takes rows from a table of many batches. Arrow's own `take` would first join them all, for each call."""

    def __init__(self, table: Any) -> None:
        self.table = table
        classic = arrow().schema([field.with_type(without_views(field.type)) for field in table.schema])
        table = table if classic.equals(table.schema) else table.cast(classic)
        self._batches = [batch for batch in table.to_batches() if len(batch)]
        self._starts = offsets_of(map(len, self._batches))

    def take(self, indices: Array) -> Any:
        owners = np.searchsorted(self._starts, indices, side="right") - 1
        order = np.argsort(owners, kind="stable")
        places, owners = (indices - self._starts[owners])[order], owners[order]
        parts = []
        for begin, end in itertools.pairwise([0, *(np.flatnonzero(np.diff(owners)) + 1).tolist(), len(owners)]):
            batch = self._batches[owners[begin]]
            parts.append(batch.slice(places[begin], 1) if end - begin == 1 else batch.take(places[begin:end]))
        rows = arrow().Table.from_batches(parts)
        return rows if len(parts) == 1 else rows.take(np.argsort(order))


class ArrowTable(Source, builtin=True):
    def __init__(self, table: Any) -> None:
        self._data = table
        self.columns = checks.names("the table", table.column_names)

    def _table(self) -> Any:
        return self._data

    @functools.cached_property
    def _batches(self) -> Batches:
        return Batches(self._table())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not isinstance(value, Batches)}

    def __len__(self) -> int:
        return len(self._data)

    def read(self, indices: Positions) -> Sequence[Column]:
        pa = arrow()
        try:
            return [to_column(column) for column in self._batches.take(indices).columns]
        except (pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
            # No row is at fault, so reading them one by one would only find that each fails.
            types = {field.name: str(field.type) for field in self._batches.table.schema if not self._can_take(field)}
            raise PipelineMistake(f"Arrow cannot read rows of the columns {types} ({error}); cast them") from error

    def _can_take(self, field: Any) -> bool:
        try:
            to_column(Batches(self._batches.table.select([field.name])).take(np.zeros(2, np.int64)).column(0))
        except arrow().ArrowException:
            return False
        return True

    def specs(self) -> Sequence[Spec]:
        return [to_spec(field.type) for field in self._batches.table.schema]

    def identity(self) -> str:
        return digest(*(f"{field.name} {field.type}" for field in self._batches.table.schema))

    def locate(self, index: int) -> str:
        return f"row {index:,} of the table"


class HuggingFace(ArrowTable, builtin=True):
    """It holds the dataset and not its table, since a mapped dataset goes to a worker as the names of its files."""

    def __init__(self, dataset: Any) -> None:
        self._data = dataset
        if dataset.format["type"] == "custom":
            raise ValueError("from_huggingface reads the stored columns, so pass the dataset's transform to map_rows")
        shown = dataset.column_names if dataset.format["output_all_columns"] else dataset.format["columns"]
        self.columns = checks.names("the dataset", shown)
        kinds = {name: type(dataset.features[name]).__name__ for name in self.columns}
        self.label_columns = tuple(name for name in self.columns if kinds[name] == "ClassLabel")
        self._kinds = [kinds[name] for name in self.columns]

    def _table(self) -> Any:
        return self._data.data.table.select(list(self.columns))

    @functools.cached_property
    def _mapping(self) -> Batches | None:
        """Where `select`, `filter` and `shuffle` left the rows."""
        return None if self._data._indices is None else Batches(self._data._indices.table)

    def read(self, indices: Positions) -> Sequence[Column]:
        if self._mapping is not None:
            indices = self._mapping.take(indices).column(0).to_numpy().astype(np.int64)
        pairs = zip(super().read(indices), self._kinds, strict=True)
        return [[_content(file, kind) for file in column] if kind in _FILES else column for column, kind in pairs]

    def identity(self) -> str:
        if self._mapping is None or not len(self):
            return super().identity()
        some = self._mapping.take(np.arange(0, len(self), max(1, len(self) // 256)))
        return digest(super().identity(), str(some.column(0).to_pylist()))

    def class_indexing(self) -> dict[str, int] | None:
        names = self._data.features[self.label_columns[0]].names if self.label_columns else []
        return {name: number for number, name in enumerate(names)} or None


def _content(file: dict[str, Any] | None, kind: str) -> Any:
    if file is None:
        return None
    content = find_file(file["path"]).read() if file["bytes"] is None else file["bytes"]
    return marked_upright(content) if kind == "Image" else content


class HuggingFaceStream:
    def __init__(self, dataset: Any, columns: Sequence[str]) -> None:
        self._dataset, self._columns = dataset, columns

    def set_epoch(self, epoch: int) -> None:
        self._dataset.set_epoch(epoch)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        guess = Guess("the columns were taken from the first row", "give the dataset features, with its cast()")
        told = False
        for number, row in enumerate(self._dataset):
            if not told and (unread := row.keys() - self._columns):
                guess.doubt(f"the keys {sorted(unread)} are not read", f"row {number:,} of the Hugging Face dataset")
                told = True
            yield tuple(row[name] for name in self._columns)
