"""The constructors for rows that another library holds: a database, Arrow, or Hugging Face."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from feedline.api.arguments import SOURCE
from feedline.api.calls import recorded
from feedline.api.dataset import Dataset
from feedline.api.sources.python import GeneratorDataset, from_source
from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.formats.tables.arrow_columns import arrow
from feedline.formats.tables.arrow_table import ArrowTable, HuggingFace, HuggingFaceStream
from feedline.formats.tables.arrow_types import exported_table
from feedline.formats.tables.sql import SqlQuery


@shared_args(SOURCE)
class SQLDataset(Dataset):
    """The rows of a query, fetched in blocks. The columns are the query's, and NULL is None.

    The query runs once here, to name the columns, and again for each epoch and resume. Give it an ORDER BY on a
    unique key: without one a database may change the order, and resuming and sharding count on it.

    Args:
        connect: a function that opens a new DB-API connection, such as `lambda: sqlite3.connect(path)`. Each is closed
            after use, and nothing is committed.
        query: the SQL text of the query. Put values into `parameters`, not into this text.
        parameters: the values of the query's placeholders, as a tuple or a dict.
        shuffle: True mixes the rows within a buffer of 4,096. It is not a full shuffle.
        num_samples, num_shards, shard_id: shared; see help().
    """

    def __init__(
        self,
        connect: Callable[[], Any],
        query: str,
        parameters: Sequence[Any] | Mapping[str, Any] = (),
        *,
        shuffle: bool = False,
        num_samples: int | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        if hasattr(connect, "cursor") or not callable(connect):
            raise TypeError(f"connect must be a function such as `lambda: sqlite3.connect(path)`, not {connect!r}")
        values = dict(parameters) if isinstance(parameters, Mapping) else checks.sequence("parameters", parameters)
        source = SqlQuery(connect, checks.instance("query", query, str), values)
        rows = from_source(source, shuffle=shuffle, num_samples=num_samples, num_shards=num_shards, shard_id=shard_id)
        super().__init__(rows._plan)


@recorded
@shared_args(SOURCE)
def from_arrow(
    table: Any,
    *,
    shuffle: bool = False,
    num_samples: int | None = None,
    num_shards: int | None = None,
    shard_id: int | None = None,
) -> Dataset:
    """The rows of an Arrow table or record batch, or of a data frame that exports one. The table is not copied.

    Args:
        table: a `pyarrow.Table` or `RecordBatch`, or a data frame such as one of Polars.
        shuffle, num_samples, num_shards, shard_id: shared; see help().
    """
    pa = arrow()
    if not isinstance(table, pa.Table):
        if not (isinstance(table, pa.RecordBatch) or hasattr(table, "__arrow_c_stream__")):
            raise TypeError(f"table must be an Arrow table or a data frame, not {type(table).__name__}")
        table = exported_table(table)
    source = ArrowTable(table)
    return from_source(source, shuffle=shuffle, num_samples=num_samples, num_shards=num_shards, shard_id=shard_id)


def _is_hugging_face(value: Any, kind: str) -> bool:
    return isinstance(value, getattr(sys.modules.get("datasets"), kind, ()))


@recorded
@shared_args(SOURCE)
def from_huggingface(
    dataset: Any,
    *,
    shuffle: bool = False,
    num_samples: int | None = None,
    num_shards: int | None = None,
    shard_id: int | None = None,
) -> Dataset:
    """The rows of a Hugging Face `Dataset`, read from its Arrow table without a copy of that.

    Image and audio columns hold the bytes of their files, for `Decode`. An `IterableDataset` is read like a
    generator, and gives the values that it yields.

    Args:
        dataset: a `Dataset` or an `IterableDataset` of the `datasets` library. Pass one split, not a `DatasetDict`.
        shuffle: True gives a new order each epoch. It is refused for an `IterableDataset`; call `.shuffle(buffer_size)`
            on the result instead.
        num_samples, num_shards, shard_id: shared; see help().
    """
    if isinstance(dataset, Mapping) and type(dataset).__name__.endswith("DatasetDict"):
        raise TypeError(f"dataset has the splits {list(dataset)}; pass one, as in dataset[{next(iter(dataset))!r}]")
    options: dict[str, Any] = {"num_samples": num_samples, "num_shards": num_shards, "shard_id": shard_id}
    if _is_hugging_face(dataset, "IterableDataset"):
        names = dataset.column_names or list(next(iter(dataset), ()))
        return GeneratorDataset(HuggingFaceStream(dataset, names), names, shuffle=shuffle, **options)
    if not _is_hugging_face(dataset, "Dataset"):
        raise TypeError(f"dataset must be a Hugging Face Dataset, not {type(dataset).__name__}")
    return from_source(HuggingFace(dataset), shuffle=shuffle, **options)
