"""Parquet files, read a few pages at a time, and only the columns that are used."""

import contextlib
import copy
import functools
import io
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, Self

from feedline.core import checks
from feedline.core.describe import digest
from feedline.core.errors import is_machine_fault
from feedline.core.notices import Guess
from feedline.core.source import Block, ReadTask, Source
from feedline.core.spec import Spec
from feedline.formats.records.framing import BLOCK_BYTES
from feedline.formats.tables.arrow_columns import arrow, field_at, to_columns, to_spec
from feedline.formats.tables.arrow_types import exact_cast, find_column, wider
from feedline.formats.tables.parquet_index import ArrowStream, IndexedParquet
from feedline.formats.tables.partitions import partition_columns
from feedline.formats.tables.row_filter import RowFilter
from feedline.io import remote
from feedline.io.fetching import Range
from feedline.io.files import File, Paths, StorageOptions, find_files, identity, looking_at
from feedline.io.local import may_hold

MOST_FOOTERS = 256
"""Up to this many files, all footers are read at the start, and the parts are row groups. Beyond it they are files."""

_MOST_BLOCK_ROWS = 8192
_COLUMN_BYTES = 2**14
"""A wide table gets larger blocks, since each column of each block costs some calls."""


class Part(NamedTuple):
    """A row group and the number of its first row, or a whole file."""

    file: File
    group: int | None = None
    first: int = 0
    rows: int | None = None


class _Ranges(io.RawIOBase):
    """A remote file with one request for each read, since Arrow asks for exactly the pages that it needs."""

    def __init__(self, file: File) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(self._position, None if size < 0 else size)
        self._position += len(data)
        return data


@contextlib.contextmanager
def _stream(file: File) -> Iterator[Any]:
    pa, ranges = arrow(), _Ranges(file)
    if not file.remote:
        file.open().close()
    try:
        with ranges if file.remote or not may_hold(ranges) else pa.OSFile(file.path) as stream:
            yield stream
    except (pa.ArrowException, OSError) as error:
        if is_machine_fault(error):
            raise
        raise ValueError(
            f"the file is damaged, cut short or no Parquet file ({str(error).strip().rstrip('.')})"
        ) from error


@contextlib.contextmanager
def _opened(file: File, footer: Any = None) -> Iterator[Any]:
    with _stream(file) as stream:
        buffer = (4 if file.remote else 1) * BLOCK_BYTES
        yield arrow("parquet").ParquetFile(
            stream, metadata=footer, buffer_size=buffer, pre_buffer=False, page_checksum_verification=True
        )


def _footer(file: File) -> tuple[Any, Any]:
    with looking_at("Parquet", file), _opened(file) as reader:
        return reader.metadata, reader.schema_arrow


def _named(schema: Any) -> list[str]:
    return [name for name in schema.names if not re.fullmatch(r"__index_level_\d+__", name)]


class Parquet(ArrowStream, builtin=True):
    _copies = True

    def __init__(
        self,
        paths: Paths,
        columns: Sequence[str] | None = None,
        storage_options: StorageOptions = None,
        filters: Any = None,
    ) -> None:
        self.files = files = find_files("dataset_files", paths, storage_options, (".parquet", ".parq", ".pq"))
        looked_at = files if len(files) <= MOST_FOOTERS else files[:1]
        footers = remote.each(_footer, looked_at, files[0].remote)
        self._footers = {file: footer for file, (footer, _) in zip(looked_at, footers, strict=True)}
        footer, schema = footers[0]
        schemas = [schema, *(other for _, other in footers if other != schema)]
        self.columns = checks.names("columns", _named(schema) if columns is None else columns)
        self._required = self.columns if columns is None else ()
        partitions = partition_columns(files)
        known = list(dict.fromkeys([*(name for one in schemas for name in one.names), *partitions]))
        self._filter = None if filters is None else RowFilter(filters, known)
        self._types: dict[str, Any] = {}
        self._partitions: dict[str, dict[str, Any]] = {}
        for name in dict.fromkeys([*self.columns, *(self._filter.columns if self._filter else ())]):
            if name in partitions and not any(find_column(one, name) for one in schemas):
                self._types[name] = partitions[name].type
                self._partitions[name] = dict(zip((file.path for file in files), partitions[name], strict=True))
            else:
                self._types[name] = self._stored_type(name, schemas, known)
        if self._filter is not None:
            self._filter.check(self._schema_of(self._filter.columns), known)
        if columns is None:
            self._doubt_columns(partitions, [other for _, other in footers])
        unpacked = sum(footer.row_group(group).total_byte_size for group in range(footer.num_row_groups))
        self._row_bytes = max(1, unpacked // max(1, footer.num_rows))
        self._parts = (
            [part for file in files for part in self._groups(file)] if looked_at is files else list(map(Part, files))
        )

    def _stored_type(self, name: str, schemas: list[Any], known: list[str]) -> Any:
        """One that holds the values of all these schemas. If none has the column, the other files are searched."""
        found = [column[1] for schema in schemas if (column := find_column(schema, name))]
        for file in self.files[len(self._footers) :]:
            if found:
                break
            found = [column[1]] if (column := find_column(_footer(file)[1], name)) else []
        if not found:
            raise ValueError(f"columns names {name!r}, but {self.files[0]} has the columns {known}")
        return functools.reduce(lambda kind, other: kind if (both := wider(kind, other)) is None else both, found)

    def _doubt_columns(self, partitions: dict[str, Any], schemas: list[Any]) -> None:
        unread = {
            name: file for name, values in partitions.items() for file in self.files[:1] if len(values.unique()) > 1
        }
        for file, schema in zip(self.files, schemas, strict=False):
            unread = dict.fromkeys(_named(schema), file) | unread
        if names := [name for name in unread if name not in self.columns]:
            self._doubt(names, unread[names[0]])

    def _doubt(self, unread: Sequence[str], file: File) -> None:
        others = f", nor {list(unread[1:20])}" * (len(unread) > 1)
        Guess(f"the columns are those stored in {self.files[0]}", "pass columns= to choose").doubt(
            f"column {unread[0]!r} of {file} is not read{others}"
        )

    def _schema_of(self, names: Sequence[str]) -> Any:
        return arrow().schema([(name, self._types[name]) for name in names])

    def _matching_groups(self, file: File) -> Collection[int] | None:
        if self._filter is None:
            return None
        partition = {name: values[file.path] for name, values in self._partitions.items()}
        with _stream(file) as stream:
            return self._filter.matching_groups(stream, self._schema_of(list(self._types)), partition)

    def _groups(self, file: File) -> Iterator[Part]:
        footer, first, matching = self._footers[file], 0, self._matching_groups(file)
        for group in range(footer.num_row_groups):
            if (rows := footer.row_group(group).num_rows) and (matching is None or group in matching):
                yield Part(file, group, first, rows)
            first += rows

    def parts(self) -> Sequence[Part]:
        return self._parts

    def count(self) -> int | None:
        return self._count

    @functools.cached_property
    def _count(self) -> int | None:
        return (
            sum(part.rows or 0 for part in self._parts)
            if len(self.files) <= MOST_FOOTERS and not self._filter
            else None
        )

    def weight(self, part: Part) -> int:
        return part.rows or part.file.size

    def remote_ranges(self, part: Part) -> Iterator[Range]:
        """The chunks of the columns that are read. Neighbours are joined."""
        if not part.file.remote or part.group is None:
            return
        names = [*self.columns, *(self._filter.columns if self._filter else ())]
        group, tops = self._footers[part.file].row_group(part.group), {name.partition(".")[0] for name in names}
        spans: list[list[int]] = []
        for chunk in map(group.column, range(group.num_columns)):
            if chunk.path_in_schema.partition(".")[0] in tops:
                begin = min(chunk.dictionary_page_offset or chunk.data_page_offset, chunk.data_page_offset)
                if not spans or begin != spans[-1][1]:
                    spans.append([begin, begin])
                spans[-1][1] += chunk.total_compressed_size
        yield from ((part.file, begin, end) for begin, end in spans)

    def row_bytes(self) -> int:
        return int(self._row_bytes)

    def identity(self) -> str:
        partitions = (f"{name}={value}" for name, values in self._partitions.items() for value in values.values())
        choices = [*partitions, *([self._filter.text] if self._filter else ())]
        return digest(identity(self.files), *choices) if choices else identity(self.files)

    def row_settings(self) -> list[str]:
        return [self._filter.key] if self._filter else []

    def specs(self) -> Sequence[Spec]:
        return [to_spec(self._types[name]) for name in self.columns]

    def schema(self) -> Any:
        return self._schema_of(self.columns)

    def locate(self, part: Part, record: int) -> str:
        if self._filter is not None:
            return f"matching row {record:,} after row {part.first:,} of {part.file}"
        return f"row {part.first + record:,} of {part.file}"

    def narrowed(self, names: Collection[str]) -> Self:
        narrow = copy.copy(self)
        narrow.columns = tuple(name for name in self.columns if name in names)
        return narrow

    def read_tasks(self, part: Part, offset: int | None) -> Iterator[ReadTask]:
        return (functools.partial(self._block, batch, row) for row, batch in self.batches(part, offset or 0))

    def resumes_at(self, offset: Any, record: int, part: Part | None) -> bool:
        rows = 2**62 if part is None or part.rows is None else part.rows
        return record == 0 if offset is None else type(offset) is int and record <= offset < rows

    def has_ranges(self, part: Part) -> bool:
        return part.group is not None and self._filter is None

    def range_tasks(self, part: Part, begin: int, end: int, offset: int | None) -> Iterator[ReadTask]:
        for row, batch in self.batches(part, offset or begin):
            if row < end:
                yield functools.partial(self._block, batch.slice(0, end - row), row)
            if row + len(batch) >= end:
                return

    def locate_in_range(self, part: Part, begin: int, record: int) -> str:
        return self.locate(part, begin + record)

    def batches(self, part: Part, offset: int = 0) -> Iterator[tuple[int, Any]]:
        """Arrow batches from row `offset` of the part on, each with the number of its first row."""
        size = max(1, min(_MOST_BLOCK_ROWS, max(BLOCK_BYTES, _COLUMN_BYTES * len(self.columns)) // self._row_bytes))
        names = list(dict.fromkeys([*self.columns, *(self._filter.columns if self._filter else ())]))
        matching = self._matching_groups(part.file) if part.group is None else [part.group]
        with _opened(part.file, self._footers.get(part.file)) as reader:
            paths, wanted, row = self._paths(part.file, reader.schema_arrow, names), self._schema_of(names), 0
            stored = [name for name in names if name in paths]
            for group in range(reader.num_row_groups) if part.group is None else [part.group]:
                end = row + reader.metadata.row_group(group).num_rows
                if end > offset and (matching is None or group in matching):
                    for batch in reader.iter_batches(size, [group], stored, use_threads=False):
                        if row + len(batch) > offset:
                            rows = batch.slice(offset - row) if offset > row else batch
                            for kept in self._filtered(self._conformed(rows, part.file, wanted, paths)):
                                yield max(row, offset), kept
                        row += len(batch)
                    if row != end:
                        raise ValueError(f"the file is damaged: row group {group} ends {end - row:,} rows early")
                row = end

    def _paths(self, file: File, schema: Any, names: Sequence[str]) -> dict[str, Sequence[str]]:
        """For those of the columns that the file stores."""
        present = set(schema.names)
        if absent := [name for name in self._required if name not in present]:
            raise ValueError(
                f"the file has no column {absent[0]!r}, which the first file has; name it in columns= to get None"
            )
        unchecked = self._required and file not in self._footers
        if unchecked and (unread := [name for name in _named(schema) if name not in self._required]):
            self._doubt(unread, file)
        nested = {name: found[0] for name in names if name not in present and (found := find_column(schema, name))}
        return {name: [name] for name in names if name in present} | nested

    def _conformed(self, batch: Any, file: File, wanted: Any, paths: dict[str, Sequence[str]]) -> Any:
        if not batch.schema.equals(wanted):
            arrays = [self._array(batch, file, field, paths.get(field.name)) for field in wanted]
            batch = arrow().RecordBatch.from_arrays(arrays, schema=wanted)
        batch.validate(full=True)
        return batch

    def _array(self, batch: Any, file: File, field: Any, path: Sequence[str] | None) -> Any:
        if path is None:
            value = self._partitions.get(field.name, {}).get(file.path)
            return arrow().nulls(len(batch), field.type) if value is None else arrow().repeat(value, len(batch))
        array = field_at(batch.column(path[0]), path[1:])
        if (found := array.type) != field.type and (array := exact_cast(array, field.type)) is None:
            other = "another" if file == self.files[0] else "the first"
            raise ValueError(
                f"column {field.name!r} is {found} here, but {field.type} in {other} file, which would alter it"
            )
        return array

    def _filtered(self, batch: Any) -> list[Any]:
        if self._filter is None:
            return [batch]
        return [rows.select(list(self.columns)) for rows in self._filter.matching_rows(batch)]

    def indexed(self) -> Source:
        return IndexedParquet(self)

    def lending(self) -> Self:
        lender = copy.copy(self)
        lender._copies = False
        return lender

    def _block(self, batch: Any, row: int) -> list[Block]:
        return [Block(to_columns(batch, self._copies), row)]
