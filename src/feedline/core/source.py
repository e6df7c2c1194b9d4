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
        return not (self.builtin or self.frees_gil)

    def identity(self) -> str:
        """Text that changes when the data does, and not when it is moved. A checkpoint must match it."""
        return ""

    def specs(self) -> Sequence[Spec]:
        return [Spec()] * len(self.columns)

    def class_indexing(self) -> dict[str, Any] | None:
        """The class numbers by name, if the source has classes."""
        return None

    def num_classes(self) -> int | None:
        classes = self.class_indexing()
        return None if classes is None else len(classes)

    def narrowed(self, names: Collection[str]) -> Self | None:
        """A copy that reads only these columns, in its own order, if that saves work. The same rows must fail."""
        return None

    def begin_epoch(self, epoch: int) -> None:
        """Called in the loader's process before each pass reads anything."""


class Source(BaseSource):
    """Rows that can be read in any order. Define `columns`, `__len__` and `read`.

    Attributes:
        file_column: a column that holds a whole local file for each row. A source that names one also defines
            `read_paths`, so that the image kernels can open the files themselves.
        slow_identity: `identity` looks at a file for each row, and keeps its result.
    """

    file_column: str | None = None
    slow_identity: bool = False
    is_remote: bool = False

    def __len__(self) -> int:
        raise NotImplementedError(f"{self.label} must define __len__()")

    def read(self, indices: Positions) -> Sequence[Column]:
        """One list or array for each column, with a value for each index.

        If it raises, the indices are read again one by one, to find the bad rows.
        """
        raise NotImplementedError(f"{self.label} must define read()")

    def read_paths(self, indices: Positions) -> Sequence[Column]:
        """Like `read`, with a `FilePath` for each value of `file_column`."""
        raise NotImplementedError(f"{self.label} must define read_paths()")

    def locate(self, index: int) -> str:
        """Names a row in a message: its path, or its file and line."""
        return f"index {index} of {self.label}"

    def remote_ranges(self, indices: Positions) -> Iterable[Any]:
        """For a built-in source that `is_remote`: the ranges that `read` will ask for, to be fetched ahead."""
        return ()

    def whole_column(self, name: str) -> Array:
        """Every value of a small column, for samplers that go by class."""
        place = list(self.columns).index(name)
        starts = range(0, len(self), 256)
        return np.concatenate([self.read(np.arange(at, min(at + 256, len(self))))[place] for at in starts])


class RowSource(Source):
    """A source that reads one row at a time. A bad row costs no second reading of its neighbours."""

    def read_row(self, index: int) -> Sequence[Any]:
        """One value for each column."""
        raise NotImplementedError(f"{self.label} must define read_row()")

    def read(self, indices: Positions) -> Sequence[Column]:
        return [list(values) for values in zip(*map(self.read_row, indices.tolist()), strict=True)]


@dataclass
class Block:
    """Consecutive records of a part. `read(part, offset)` must start at the first of them.

    `names` are what the records call themselves, if anything, and appear in messages.
    """

    columns: Sequence[Column]
    offset: Any
    names: Sequence[str] | None = None


@dataclass
class BadRecord:
    """Stands for one record that cannot be read, where those after it still can."""

    error: Exception
    offset: Any


class StreamSource(BaseSource):
    """Rows in parts (usually files) that are read from front to back. Define `columns`, `parts` and `read`.

    Attributes:
        seekable: `indexed` is cheap, since it needs no copy of the data and no network.
    """

    @property
    def seekable(self) -> bool:
        return False

    def parts(self) -> Sequence[Any]:
        raise NotImplementedError(f"{self.label} must define parts()")

    def read(self, part: Any, offset: Any) -> Iterator[Block | BadRecord]:
        """Yields the records of `part` from `offset` on, which is None for the start.

        Offsets go into checkpoints, so they must be small and fit JSON. An exception ends the pass, whatever
        `on_error` says, since the rest of the part would be lost.
        """
        raise NotImplementedError(f"{self.label} must define read()")

    def locate(self, part: Any, record: int) -> str:
        """Names a record, counted from 0 in its part, in a message."""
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
