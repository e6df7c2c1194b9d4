"""Arrow's filters, on rows and on the statistics of Parquet's row groups."""

import functools
import operator
import pickle
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from feedline.core.describe import digest
from feedline.formats.tables.arrow_columns import arrow


class RowFilter:
    """From an expression, a list of (column, operator, value) that must all hold, or a list of such lists."""

    def __init__(self, filters: Any, known: Iterable[str]) -> None:
        try:
            self._expression = arrow("parquet").filters_to_expression(filters)
        except (TypeError, ValueError, IndexError) as error:
            raise ValueError(f'filters must be an Arrow expression or like [("year", ">", 2020)]: {error}') from None
        self.text = str(self._expression)
        # An expression does not tell its fields. One that is found here by chance is only read in vain.
        self.columns = [name for name in known if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self.text)]

    @property
    def key(self) -> str:
        """Unlike `text`, it leaves out nothing of a long list of values."""
        return digest(pickle.dumps(self._expression))

    def check(self, schema: Any, known: Collection[str]) -> None:
        try:
            schema.empty_table().filter(self._expression)
        except (arrow().ArrowException, TypeError) as error:
            types = {field.name: str(field.type) for field in schema}
            found = f"their types are {types}" if "No match for Field" not in str(error) else f"they are {list(known)}"
            raise ValueError(f"filters does not fit the columns ({str(error).splitlines()[0]:.200}); {found}") from None

    def matching_rows(self, batch: Any) -> list[Any]:
        """As one batch, or none."""
        scanner = arrow("dataset").Scanner.from_batches(
            iter([batch]), schema=batch.schema, filter=self._expression, use_threads=False
        )
        return [rows for rows in scanner.to_table().combine_chunks().to_batches() if len(rows)]

    def matching_groups(self, stream: Any, schema: Any, partition: Mapping[str, Any]) -> set[int] | None:
        """The row groups that may hold matching rows, or None if Arrow cannot tell."""
        dataset = arrow("dataset")
        facts = [dataset.field(k) == v if v.is_valid else dataset.field(k).is_null() for k, v in partition.items()]
        known = functools.reduce(operator.and_, facts, dataset.scalar(True))
        try:
            fragment = dataset.ParquetFileFormat().make_fragment(stream, partition_expression=known)
            return {group.id for group in fragment.subset(self._expression, schema).row_groups}
        except arrow().ArrowException:
            return None
