"""The constructors for data that is in Python already."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from feedline.api.arguments import SAMPLED_SOURCE, SOURCE
from feedline.api.base import parallel
from feedline.api.calls import recorded
from feedline.api.dataset import Dataset
from feedline.api.sources.options import sample, shard_and_limit
from feedline.api.sources.schema import schema_columns
from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.core.errors import warn
from feedline.core.source import Source, StreamSource
from feedline.formats.tables.arrays import Arrays, by_column
from feedline.plan.batching import Collate
from feedline.plan.collators import CollateColumns, Stack
from feedline.plan.leaves import Iterate, Read, Scan
from feedline.plan.node import Node
from feedline.plan.orders import Window
from feedline.plan.rowwise import Map, Op
from feedline.plan.samplers import wants_shuffle
from feedline.plan.structure import Reorder, Sampled
from feedline.transforms.casting import TypeCast
from feedline.usercode.hooks import EpochHooks
from feedline.usercode.indexed import IndexedObject, RowShape
from feedline.usercode.iterating import Reopen, ReopenSized
from feedline.usercode.remembering import Remembered, runs_once

_STREAM_WINDOW = 4096


def _has_random_access(source: Any) -> bool:
    iterable_by_design = isinstance(source, Dataset) or any(
        base.__name__ == "IterableDataset" for base in type(source).__mro__
    )
    return hasattr(source, "__getitem__") and hasattr(source, "__len__") and not iterable_by_design


def _cast(plan: Node, types: Sequence[Any] | None) -> Node:
    if types is not None:
        for name, kind in zip(plan.columns, checks.sequence("column_types", types, [len(plan.columns)]), strict=True):
            plan = Map(plan, (Op(TypeCast(kind)),), (name,), (name,))
    return plan


@shared_args(SAMPLED_SOURCE)
class GeneratorDataset(Dataset):
    """Reads rows from your own Python object or generator. Each row is a tuple with a value for each column.

    Args:
        source: an object with `__getitem__` and `__len__`, or an iterable or a generator function, which is started
            anew for each epoch. Its `set_epoch(epoch)` and `on_epoch_end()` are called if it has them. Resuming an
            iterable replays it from the start of the epoch. A generator object or a `zip` cannot start anew, so up to
            512 MiB of its rows are kept for later epochs.
        column_names: a name for each value of a row. It is required unless you pass `schema`.
        column_types: a NumPy type for each column, to which its values are cast. By default they keep their types.
        schema: a `Schema` or the path of a schema file, which gives the names and the types instead.
        num_samples: shared; see help().
        num_parallel_workers: above 1, `__getitem__` runs on that many workers. An iterable is always read by one.
        shuffle: True gives a new order each epoch, which needs `__getitem__` and `__len__`. The default, None, shuffles
            such an object unless there is a sampler, and reads an iterable in order. True on an iterable other than a
            `zip` gives a warning, and no shuffle.
        sampler, num_shards, shard_id: shared; see help().
        python_multiprocessing: True makes the workers processes. False makes them threads, for which `source` must be
            thread-safe.
        max_rowsize: accepted for MindSpore scripts and ignored.
        batch_sampler: an iterable of lists of indices. Each list becomes a batch. It cannot be combined with the other
            arguments that choose rows.
        collate_fn: a function that makes each batch of `batch_sampler`. It is given a list for each column, and returns
            the batch's columns.

    Example:
        >>> import feedline as fl
        >>> def squares():
        ...     for n in range(4):
        ...         yield n, n * n
        >>> dataset = fl.GeneratorDataset(squares, ["n", "square"])
        >>> [square.tolist() for n, square in dataset.batch(2)]
        [[0, 1], [4, 9]]
    """

    def __init__(
        self,
        source: Any,
        column_names: str | Sequence[str] | None = None,
        column_types: Sequence[Any] | None = None,
        schema: Any = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        python_multiprocessing: bool = True,
        max_rowsize: Any = None,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        collate_fn: Callable[..., Any] | None = None,
    ) -> None:
        if schema is not None:
            column_names, column_types = schema_columns(schema)
        if column_names is None:
            raise ValueError("GeneratorDataset needs column_names or a schema")
        names = checks.names("column_names", column_names)
        hint = parallel(num_parallel_workers, python_multiprocessing)
        if isinstance(source, str | bytes) or not any(
            hasattr(source, m) for m in ("__iter__", "__getitem__", "__call__")
        ):
            raise TypeError(f"source must be indexable, iterable or a generator function, not {source!r}")
        if collate_fn is not None and batch_sampler is None:
            raise ValueError("collate_fn needs batch_sampler; otherwise pass it to batch()")

        shuffles = bool(shuffle) and wants_shuffle("shuffle", shuffle)
        samples = sampler is not None or batch_sampler is not None
        if isinstance(source, zip) and (shuffles or samples):
            source = list(source)
        if not _has_random_access(source):
            if samples:
                raise ValueError(
                    "samplers need a source with __getitem__ and __len__. "
                    "To shuffle a generator, call .shuffle(buffer_size) on the dataset"
                )
            if shuffles:
                warn(
                    "shuffle=True has no effect on a source without __getitem__ and __len__, so the rows come in "
                    "order. To shuffle them, call .shuffle(buffer_size) on the dataset"
                )
            sized = hasattr(source, "__len__") and not isinstance(source, Dataset)
            start = Remembered(source) if runs_once(source) else (ReopenSized if sized else Reopen)(source)
            rows = Iterate(start, RowShape(names).copied, names, source, EpochHooks(source))
            super().__init__(_cast(shard_and_limit(rows, num_samples, num_shards, shard_id), column_types))
            return
        plan = _cast(Read(IndexedObject(source, names), hint), column_types)
        if batch_sampler is None:
            super().__init__(sample(plan, shuffle, sampler, num_samples, num_shards, shard_id))
            return
        if shuffle or any(value is not None for value in (sampler, num_samples, num_shards, shard_id)):
            raise ValueError("batch_sampler chooses the rows itself, so it allows no other sampling argument")
        if not isinstance(batch_sampler, Iterable):
            raise TypeError(f"batch_sampler must be an iterable of lists of indices, not {batch_sampler!r}")
        collator = Stack() if collate_fn is None else CollateColumns(checks.function("collate_fn", collate_fn), names)
        groups = Sampled(plan, batch_sampler, batched=True, hooks=EpochHooks(batch_sampler, ends=False), bounded=True)
        super().__init__(Collate(groups, collator, hint))


@shared_args(SAMPLED_SOURCE)
class NumpySlicesDataset(Dataset):
    """Rows from arrays or lists, cut along the first axis. Arrays are not copied.

    Args:
        data: an array or a list for one column, a tuple of those for several, or a dict or data frame of named columns.
            All must have the same length.
        column_names: a name for each column. By default they are the dict's keys, or `column_0`, `column_1` and so on.
        num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id: shared; see help().

    Example:
        >>> import numpy as np
        >>> import feedline as fl
        >>> dataset = fl.NumpySlicesDataset({"x": np.zeros((10, 3)), "y": np.arange(10)}, shuffle=False)
        >>> x, y = next(iter(dataset.batch(4)))
        >>> x.shape, y.tolist()
        ((4, 3), [0, 1, 2, 3])
    """

    def __init__(
        self,
        data: Any,
        column_names: str | Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        data = by_column(data, column_names)
        if hasattr(data, "keys"):
            found = list(data.keys())
            values = [data[key] for key in found]
        else:
            values = list(data) if isinstance(data, tuple) else [data]
            found = [f"column_{number}" for number in range(len(values))]
        if not values:
            raise ValueError("data must hold at least one column")
        names = checks.names("column_names", [str(key) for key in found] if column_names is None else column_names)
        if len(names) != len(values):
            raise ValueError(
                f"column_names has {len(names)} names, but data has {len(values)} columns; pass several as a tuple"
            )
        rows = Read(Arrays(names, values), parallel(num_parallel_workers))
        super().__init__(sample(rows, shuffle, sampler, num_samples, num_shards, shard_id))


class PaddedDataset(Dataset):
    """Gives a few filler rows, in order. Add it to another dataset so that the rows divide evenly among shards.

    Args:
        padded_samples: the rows, as a list of dicts that all have the same keys. The keys become the columns.
    """

    def __init__(self, padded_samples: Sequence[Mapping[str, Any]]) -> None:
        rows = checks.sequence("padded_samples", padded_samples)
        if not all(isinstance(row, Mapping) for row in rows):
            raise TypeError("padded_samples must be a list of dicts")
        if not rows or any(row.keys() != rows[0].keys() for row in rows):
            raise ValueError("padded_samples must be one or more dicts with the same keys")
        names = checks.names("the keys of padded_samples", list(rows[0]))
        super().__init__(Read(Arrays(names, [[row[name] for row in rows] for name in names])))


@recorded
@shared_args(SOURCE)
def from_source(
    source: Source | StreamSource,
    *,
    shuffle: bool = False,
    num_samples: int | None = None,
    num_shards: int | None = None,
    shard_id: int | None = None,
) -> Dataset:
    """Makes a dataset of your own `Source` or `StreamSource`.

    Args:
        source: an instance of your subclass of `Source` or `StreamSource`.
        shuffle: True gives a new order each epoch. A `Source` is shuffled fully. A stream is shuffled by part, and
            within a buffer of 4,096 rows.
        num_samples, num_shards, shard_id: shared; see help().
    """
    if not isinstance(source, Source | StreamSource):
        raise TypeError(f"source must be a Source or a StreamSource, not {source!r}; see also GeneratorDataset")
    checks.names(f"{source.label}.columns", getattr(source, "columns", None))
    shuffled = wants_shuffle("shuffle", shuffle)
    if isinstance(source, Source):
        return Dataset(sample(Read(source), shuffled, None, num_samples, num_shards, shard_id))
    plan = Reorder(Scan(source, True), Window(_STREAM_WINDOW, implicit=True)) if shuffled else Scan(source)
    return Dataset(shard_and_limit(plan, num_samples, num_shards, shard_id))
