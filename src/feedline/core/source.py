"""Where rows come from: a `Source` reads any row on demand, a `StreamSource` reads its parts from front to back."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from feedline.core.columns import Array, Column
from feedline.core.describe import Described
from feedline.core.permutation import Positions
from feedline.core.spec import Spec


class BaseSource(Described):
    """What both kinds of source declare.

    Attributes:
        columns: the names of the columns.
        label_columns: those that hold class numbers, which become int64 for torch.
        sound_columns: those that hold waveforms of shape (channels, time), whose length is that of the last axis.
        frees_gil: reading is thread-safe and spends its time outside Python. Otherwise a user's source is treated
            like a plain function.
    """

    columns: Sequence[str]
    label_columns: Sequence[str] = ()
    sound_columns: Sequence[str] = ()
    frees_gil: bool = False
    _copies_arguments = False

    @property
    def user_code(self) -> bool:
        """Whether reading may be unsafe on threads. Set `frees_gil` to declare that it is safe."""
        return not (self.builtin or self.frees_gil)

    def identity(self) -> str:
        """Text that changes when the data does, and not when it is moved. A checkpoint must match it."""
        return ""

    def specs(self) -> Sequence[Spec]:
        """Optionally, a `Spec` for each column. By default nothing is known."""
        return [Spec()] * len(self.columns)

    def class_indexing(self) -> dict[str, Any] | None:
        """The class numbers by name, if the source has classes."""
        return None

    def num_classes(self) -> int | None:
        """The number of classes. By default it is counted from `class_indexing`."""
        classes = self.class_indexing()
        return None if classes is None else len(classes)

    def narrowed(self, names: Collection[str]) -> Self | None:
        """Optionally, a copy of the source that reads fewer columns. Return None if that saves no work.

        The copy must fail on the same rows as the whole source does.

        Args:
            names: the columns that the pipeline needs. The copy keeps them in the source's own order.
        """
        return None

    def begin_epoch(self, epoch: int) -> None:
        """Called in the loader's process before each pass reads anything.

        Args:
            epoch: the number of the epoch that starts, from 0.
        """


class Source(BaseSource):
    """Rows that can be read in any order. Define `columns`, `__len__` and `read`.

    Attributes:
        file_column: a column that holds a whole local file for each row. A source that names one also defines
            `read_paths`, so that the image kernels can open the files themselves.
        slow_identity: `identity` looks at a file for each row, and keeps its result.

    Example:
        >>> import feedline as fl
        >>> class Squares(fl.Source):
        ...     columns = ("square",)
        ...     def __len__(self):
        ...         return 4
        ...     def read(self, indices):
        ...         return [indices**2]
        >>> [int(square) for (square,) in fl.from_source(Squares())]
        [0, 1, 4, 9]
    """

    file_column: str | None = None
    slow_identity: bool = False
    is_remote: bool = False

    def __len__(self) -> int:
        raise NotImplementedError(f"{self.label} must define __len__()")

    def read(self, indices: Positions) -> Sequence[Column]:
        """One list or array for each column, with a value for each index.

        If it raises, the indices are read again one by one, to find the bad rows.

        Args:
            indices: the rows to read, as an array of integers. They may be in any order, and may repeat.
        """
        raise NotImplementedError(f"{self.label} must define read()")

    def read_paths(self, indices: Positions) -> Sequence[Column]:
        """Like `read`, with a `FilePath` for each value of `file_column`.

        Args:
            indices: the rows to read, as an array of integers.
        """
        raise NotImplementedError(f"{self.label} must define read_paths()")

    def locate(self, index: int) -> str:
        """Names a row in a message: its path, or its file and line.

        Args:
            index: the number of the row, from 0.
        """
        return f"index {index} of {self.label}"

    def remote_ranges(self, indices: Positions) -> Iterable[Any]:
        """For a built-in source that `is_remote`: the ranges that `read` will ask for, to be fetched ahead.

        Args:
            indices: the rows that will be read soon.
        """
        return ()

    def _rows_by_file(self) -> Sequence[int] | None:
        """How many rows each of its files has, if `Shuffle.FILES` and `Shuffle.INFILE` should go by them."""
        return None

    def whole_column(self, name: str) -> Array:
        """Every value of a small column, for samplers that go by class.

        Args:
            name: the column to read, one of `columns`.
        """
        place = list(self.columns).index(name)
        starts = range(0, len(self), 256)
        return np.concatenate([self.read(np.arange(at, min(at + 256, len(self))))[place] for at in starts])


class RowSource(Source):
    """A source that reads one row at a time. A bad row costs no second reading of its neighbours."""

    def read_row(self, index: int) -> Sequence[Any]:
        """One value for each column."""
        raise NotImplementedError(f"{self.label} must define read_row()")

    def _row_reader(self) -> tuple[Callable[[int], Any], Callable[[Any], Sequence[Any]] | None]:
        """What reads a row. If that gives a user's item as it is, also what finds the columns in a copy of it."""
        return self.read_row, None

    def read(self, indices: Positions) -> Sequence[Column]:
        return [list(values) for values in zip(*map(self.read_row, indices.tolist()), strict=True)]


@dataclass
class Block:
    """Some consecutive records of a part, as `StreamSource.read` yields them.

    Args:
        columns: a list or an array for each column, with a value for each record.
        offset: where the block starts. `read(part, offset)` must start at its first record. It goes into checkpoints,
            so it must be small and fit JSON.
        names: what each record calls itself, such as its key, for error messages.
    """

    columns: Sequence[Column]
    offset: Any
    names: Sequence[str] | None = None


@dataclass
class BadRecord:
    """Stands for one record that cannot be read, where those after it still can. `StreamSource.read` yields it.

    Args:
        error: the exception that says what is wrong. The loader raises or skips it, as `on_error` says.
        offset: where the record starts, as for a `Block`.
    """

    error: Exception
    offset: Any


class StreamSource(BaseSource):
    """Rows in parts (usually files) that are read from front to back. Define `columns`, `parts` and `read`.

    Attributes:
        seekable: `indexed` is cheap, since it needs no copy of the data and no network.
    """

    @property
    def seekable(self) -> bool:
        """Whether `indexed` is cheap, since it needs no copy of the data and no network."""
        return False

    def parts(self) -> Sequence[Any]:
        """The parts to read, such as the paths of files. They must be the same, in the same order, on every rank."""
        raise NotImplementedError(f"{self.label} must define parts()")

    def read(self, part: Any, offset: Any) -> Iterator[Block | BadRecord]:
        """Yields the records of a part as `Block`s, with a `BadRecord` for each one that cannot be read.

        An exception ends the pass, whatever `on_error` says, since the rest of the part would be lost.

        Args:
            part: one of the items of `parts()`.
            offset: where to start: the offset of a block that was yielded before, or None for the beginning.
        """
        raise NotImplementedError(f"{self.label} must define read()")

    def locate(self, part: Any, record: int) -> str:
        """Names a record in a message, for instance by its file and line.

        Args:
            part: one of the items of `parts()`.
            record: the number of the record in that part, from 0.
        """
        return f"record {record} of {part}"

    def count(self) -> int | None:
        """The number of records, if it is known without reading them."""
        return None

    def indexed(self) -> Source | None:
        """The same rows with random access, for a full shuffle or a split."""
        return None


ReadTask = Callable[[], Iterable[Block | BadRecord]]


class ParallelStream(StreamSource):
    """A stream that threads read ahead of the consumer: one at a time takes the next job, and all may run jobs."""

    files: Sequence[Any]
    frees_gil = True

    def read_tasks(self, part: Any, offset: Any) -> Iterator[ReadTask]:
        raise NotImplementedError(f"{self.label} must define jobs()")

    def read(self, part: Any, offset: Any) -> Iterator[Block | BadRecord]:
        for read_task in self.read_tasks(part, offset):
            yield from read_task()

    def remote_ranges(self, part: Any) -> Iterable[Any]:
        """The ranges that reading the part begins with, to be fetched ahead."""
        return ()

    def weight(self, part: Any) -> int:
        """In proportion to the part's rows, roughly. Parts that are read together go at this pace, and end together."""
        return 1

    def has_ranges(self, part: Any) -> bool:
        """Whether it can read any range of the part, in the units of `weight`, without reading what comes before."""
        return False

    def range_tasks(self, part: Any, begin: int, end: int, offset: Any) -> Iterator[ReadTask]:
        """Like `read_tasks`, for the records that start from `begin` up to `end`."""
        raise NotImplementedError

    def locate_in_range(self, part: Any, begin: int, record: int) -> str:
        raise NotImplementedError

    def lending(self) -> Self:
        """The same stream for a reader that copies each column of single numbers, which may then be read-only."""
        return self

    def row_bytes(self) -> int:
        """The size of a typical row, which must depend on the data alone."""
        raise NotImplementedError(f"{self.label} must define row_bytes()")
