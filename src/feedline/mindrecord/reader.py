"""The rows of MindRecord files, one by one."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from feedline.core import checks
from feedline.core.errors import DataError
from feedline.formats.records.mindrecord.source import MindRecord
from feedline.io.files import Paths

_ROWS_AT_ONCE = 32


class FileReader:
    """Reads the rows of MindRecord files in their stored order, shard by shard.

    Args:
        file_name: any one shard, which stands for its whole dataset, or a list of the shards to read.
        num_consumer: accepted for MindSpore's sake. It changes nothing.
        columns: the fields to read. By default all.
        operator: accepted for MindSpore's sake, which ignores it too.

    Example:
        ```py
        with FileReader("train.mindrecord0") as reader:
            for row in reader.get_next():
                print(row["label"])
        ```
    """

    def __init__(
        self, file_name: Paths, num_consumer: int = 4, columns: Sequence[str] | None = None, operator: Any = None
    ) -> None:
        checks.integer("num_consumer", num_consumer, 1)
        self._source = MindRecord(file_name, checks.names("columns", columns) if columns else None)
        self._rows = self._read(0, len(self._source), _ROWS_AT_ONCE)

    def _read(self, begin: int, end: int, step: int) -> Iterator[dict[str, Any]]:
        for start in range(begin, end, step):
            stop = min(start + step, end)
            try:
                columns = self._source.read(np.arange(start, stop))
            except ValueError as error:
                if step == 1:
                    raise DataError(f"{self._source.locate(start)}: {error}.") from error
                yield from self._read(start, stop, 1)
                continue
            for row in zip(*columns, strict=True):
                values = (value.item() if isinstance(value, np.generic) else value for value in row)
                yield dict(zip(self._source.columns, values, strict=True))

    def get_next(self) -> Iterator[dict[str, Any]]:
        """Gives the rows that have not been read yet.

        Each is a dict with NumPy arrays for the fields that have a shape, and Python's numbers, text and bytes for
        the others.

        Raises:
            DataError: a row is damaged.
        """
        return self._rows

    def schema(self) -> dict[str, dict[str, Any]]:
        """Gives the schema of all the fields, in the form that `FileWriter.add_schema` takes."""
        return {name: field.entry() for name, field in self._source.shards[0].fields.items()}

    def len(self) -> int:
        """Gives the number of rows in all the shards."""
        return len(self._source)

    def close(self) -> None:
        """Ends the reading: `get_next` gives no more rows."""
        self._rows = iter(())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
