"""Parquet files, read a few pages at a time, and only the columns that are used."""

import contextlib
import copy
import functools
import io
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, Self

from feedline.core import checks
from feedline.core.errors import is_machine_fault, warn
from feedline.core.source import Block, ReadTask, Source
from feedline.core.spec import Spec
from feedline.formats.records.framing import BLOCK_BYTES
from feedline.formats.tables.arrow_columns import arrow, to_column, to_spec
from feedline.formats.tables.parquet_index import ArrowStream, IndexedParquet
from feedline.io import remote
from feedline.io.files import File, Paths, StorageOptions, find_files, identity, looking_at
from feedline.io.local import may_hold

MOST_FOOTERS = 256
"""Up to this many files, all footers are read at the start, and the parts are row groups. Beyond it they are files."""

_MOST_BLOCK_ROWS = 8192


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
def _opened(file: File, footer: Any = None) -> Iterator[Any]:
    pa, ranges = arrow(), _Ranges(file)
    if not file.remote:
        file.open().close()
    try:
        with ranges if file.remote or not may_hold(ranges) else pa.OSFile(file.path) as stream:
            buffer = (4 if file.remote else 1) * BLOCK_BYTES
            yield arrow("parquet").ParquetFile(
                stream, metadata=footer, buffer_size=buffer, pre_buffer=False, page_checksum_verification=True
            )
    except (pa.ArrowException, OSError) as error:
        if is_machine_fault(error):
            raise
        raise ValueError(
            f"the file is damaged, cut short or no Parquet file ({str(error).strip().rstrip('.')})"
        ) from error


def _footer(file: File) -> tuple[Any, Any]:
    with looking_at("Parquet", file), _opened(file) as reader:
        return reader.metadata, reader.schema_arrow


def _plain(kind: Any) -> Any:
    return kind.value_type if arrow().types.is_dictionary(kind) else kind


def _wider(kind: Any, other: Any) -> Any:
    """The type that holds the values of both, or None."""
    pa = arrow()
    if kind == other:
        return kind
    try:
        schemas = [pa.schema([("column", one)]) for one in (kind, other)]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return None


def _cast(array: Any, kind: Any) -> Any:
    """None where values would change: Arrow's own checks let it round floats, parse text and make 2 true."""
    pa, found = arrow(), _plain(array.type)
    checked = pa.types.is_integer(kind) and (pa.types.is_integer(found) or pa.types.is_floating(found))
    offsets_only = str(found).replace("large_", "") == str(kind).replace("large_", "")
    try:
        return array.cast(kind) if checked or offsets_only or _wider(kind, found) == kind else None
    except pa.ArrowException:
        return None


def _named(schema: Any) -> list[str]:
    return [name for name in schema.names if not re.fullmatch(r"__index_level_\d+__", name)]


class Parquet(ArrowStream, builtin=True):
    def __init__(
        self, paths: Paths, columns: Sequence[str] | None = None, storage_options: StorageOptions = None
    ) -> None:
        self.files = files = find_files("dataset_files", paths, storage_options, (".parquet", ".parq", ".pq"))
        looked_at = files if len(files) <= MOST_FOOTERS else files[:1]
        footers = remote.each(_footer, looked_at, files[0].remote)
        self._footers = {file: footer for file, (footer, _) in zip(looked_at, footers, strict=True)}
        footer, schema = footers[0]
        self.columns = checks.names("columns", _named(schema) if columns is None else columns)
        if absent := [name for name in self.columns if name not in schema.names]:
            raise ValueError(f"columns names {absent[0]!r}, but {files[0]} has the columns {schema.names}")
        self._types = {name: _plain(schema.field(name).type) for name in self.columns}
        unread: dict[str, File] = {}
        for file, (_, other) in zip(looked_at, footers, strict=True):
            for name in () if other == schema else _named(other):
                if (kind := self._types.get(name)) is None:
                    unread.setdefault(name, file)
                elif (wider := _wider(kind, _plain(other.field(name).type))) is not None:
                    self._types[name] = wider
        if columns is None and unread:
            name, file = next(iter(unread.items()))
            warn(f"column {name!r} of {file} is not read, since {files[0]} lacks it; pass columns= to choose")
        unpacked = sum(footer.row_group(group).total_byte_size for group in range(footer.num_row_groups))
        self._row_bytes = max(1, unpacked // max(1, footer.num_rows))
        self._parts = (
            [part for file in files for part in self._groups(file)] if looked_at is files else list(map(Part, files))
        )

    def _groups(self, file: File) -> Iterator[Part]:
        footer, first = self._footers[file], 0
        for group in range(footer.num_row_groups):
            if rows := footer.row_group(group).num_rows:
                yield Part(file, group, first, rows)
            first += rows

    def parts(self) -> Sequence[Part]:
        return self._parts

    def count(self) -> int | None:
        return self._count

    @functools.cached_property
    def _count(self) -> int | None:
        return sum(part.rows or 0 for part in self._parts) if len(self.files) <= MOST_FOOTERS else None

    def weight(self, part: Part) -> int:
        return part.rows or part.file.size

    def row_bytes(self) -> int:
        return int(self._row_bytes)

    def identity(self) -> str:
        return identity(self.files)

    def specs(self) -> Sequence[Spec]:
        return [to_spec(self._types[name]) for name in self.columns]

    def schema(self) -> Any:
        return arrow().schema([(name, self._types[name]) for name in self.columns])

    def locate(self, part: Part, record: int) -> str:
        return f"row {part.first + record:,} of {part.file}"

    def narrowed(self, names: Collection[str]) -> Self:
        narrow = copy.copy(self)
        narrow.columns = tuple(name for name in self.columns if name in names)
        return narrow

    def read_tasks(self, part: Part, offset: int | None) -> Iterator[ReadTask]:
        return (functools.partial(_block, batch, row) for row, batch in self.batches(part, offset or 0))

    def batches(self, part: Part, offset: int = 0) -> Iterator[tuple[int, Any]]:
        """Arrow batches from row `offset` of the part on, each with the number of its first row."""
        size = max(1, min(_MOST_BLOCK_ROWS, BLOCK_BYTES // self._row_bytes))
        with _opened(part.file, self._footers.get(part.file)) as reader:
            if absent := [name for name in self._types if name not in reader.schema_arrow.names]:
                raise ValueError(f"the file has no column {absent[0]!r}, which the first file has; pass columns=")
            row = 0
            for group in range(reader.num_row_groups) if part.group is None else [part.group]:
                end = row + reader.metadata.row_group(group).num_rows
                for batch in (
                    reader.iter_batches(size, [group], self.columns, use_threads=False) if end > offset else ()
                ):
                    if row + len(batch) > offset:
                        yield max(row, offset), self._conformed(batch.slice(max(0, offset - row)))
                    row += len(batch)
                if end > offset and row != end:
                    raise ValueError(f"the file is damaged: row group {group} ends {end - row:,} rows early")
                row = end

    def _conformed(self, batch: Any) -> Any:
        pa, arrays = arrow(), []
        for name in self.columns:
            array, kind = batch.column(name), self._types[name]
            if (found := array.type) != kind and (array := _cast(array, kind)) is None:
                raise ValueError(f"column {name!r} is {found} here, but {kind} in the first file")
            array.validate(full=True)
            arrays.append(array)
        return pa.RecordBatch.from_arrays(arrays, schema=self.schema())

    def indexed(self) -> Source:
        return IndexedParquet(self)


def _block(batch: Any, row: int) -> list[Block]:
    return [Block([to_column(array) for array in batch.columns], row)]
