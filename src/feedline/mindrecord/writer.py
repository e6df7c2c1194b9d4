"""MindRecord files from batches of rows.

Encoded rows wait in a hidden folder until `commit`. Only then is the largest known, which decides the size of a page.
"""

import json
import os
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from feedline.core import checks
from feedline.core.errors import DataError, require
from feedline.formats.records.mindrecord.declared import fitted, parse_schema
from feedline.formats.records.mindrecord.fields import Field
from feedline.formats.records.mindrecord.pages import (
    MOST_INDEXED,
    SMALLEST_PAGE,
    Layout,
    Record,
    encode,
    indexable,
    schema_entry,
)
from feedline.formats.records.mindrecord.shard import LARGEST_HEADER, LARGEST_PAGE, MOST_SHARDS, shard_names
from feedline.formats.records.mindrecord.source import find_shards
from feedline.formats.records.mindrecord.writer import MindRecordWriter
from feedline.io.files import PathLike
from feedline.io.paths import local_path
from feedline.io.staging import staged
from feedline.mindrecord.reader import FileReader

_USUAL_PAGE = 2**25
_SMALLEST_HEADER = 2**14
# In the header, for one group of rows: the entries of its two pages.
_GROUP_ENTRY = 512


class FileWriter:
    """Writes MindRecord files, which MindSpore and `MindDataset` both read. They appear at `commit`, all at once.

    Used in a `with` block, it commits at the end of the block, unless that raised.

    Args:
        file_name: the path of the file. With several shards, each has its number appended.
        shard_num: the number of files, up to 1,000.
        overwrite: replaces an earlier dataset of this name, with all its shards.

    Raises:
        FileExistsError: the dataset exists, and `overwrite` is False.

    Example:
        ```py
        writer = FileWriter("train.mindrecord", shard_num=4)
        writer.add_schema({"label": {"type": "int32"}, "data": {"type": "bytes"}})
        writer.write_raw_data([{"label": 3, "data": jpeg_bytes}])
        writer.commit()
        ```
    """

    def __init__(self, file_name: PathLike, shard_num: int = 1, overwrite: bool = False) -> None:
        self._folder, self._name = os.path.split(local_path("file_name", file_name))
        self._names = shard_names(self._name, checks.integer("shard_num", shard_num, 1, MOST_SHARDS))
        self._overwrite = checks.boolean("overwrite", overwrite)
        self._pack = require("msgpack", "formats", "MindRecord").packb
        self._fields: dict[str, Field] = {}
        self._indexed: list[Field] = []
        self._description = ""
        self._least_header, self._least_page = _SMALLEST_HEADER, SMALLEST_PAGE
        self._waiting: tempfile.TemporaryDirectory[str] | None = None
        self._sizes = [0] * shard_num
        self._rows = self._largest = 0
        self._appending = self._committed = False
        self._ended: str | None = None
        os.makedirs(self._folder, exist_ok=True)
        self._replaced()

    @classmethod
    def open_for_append(cls, file_name: PathLike) -> Self:
        """Opens a dataset to add rows to it. It is copied, and stays as it was until `commit`.

        Args:
            file_name: any one of its shards.
        """
        shards = find_shards(local_path("file_name", file_name), None)
        first = shards[0]
        writer = cls(first.file.path, len(shards), overwrite=True)
        writer._names, writer._appending = [os.path.basename(shard.file.path) for shard in shards], True
        writer.add_schema({name: field.entry() for name, field in first.fields.items()}, first.description)
        writer._indexed = indexable(first.fields[entry["index_field"]] for entry in first.index_fields)
        for number, shard in enumerate(shards):
            rows = FileReader([shard.file.path]).get_next()
            writer._keep(number, (writer._encoded(row, at) for at, row in enumerate(rows)))
        return writer

    def add_schema(self, content: Mapping[str, Mapping[str, Any]], desc: str | None = None) -> int:
        """States the fields, once and before any row. It returns 0, the schema's number.

        Args:
            content: for each field's name, a dict with its "type": "int32", "int64", "float32", "float64", "string"
                or "bytes". An array of numbers also has a "shape", in which one side may be -1.
            desc: a note that is stored with the schema.
        """
        if self._fields:
            raise RuntimeError(f"{self._name} has its schema already, and can have only one")
        self._description = "" if desc is None else checks.instance("desc", desc, str)
        self._fields = parse_schema(content)
        # Floats are left out, since MindSpore would read them back from the index with fewer digits.
        self._indexed = indexable(field for field in self._fields.values() if "float" not in field.type)
        return 0

    def add_index(self, index_fields: Sequence[str]) -> None:
        """Chooses the fields that MindSpore can look rows up by. Without it, they are the integers and texts.

        Args:
            index_fields: up to 64 fields that are single numbers or texts, and whose names begin with a letter.
        """
        self._check_open("add_index")
        if self._rows:
            raise RuntimeError("add_index must come before the first row")
        names = checks.names("index_fields", index_fields)
        chosen = indexable(self._fields[checks.choice("an index field", name, self._fields)] for name in names)
        for name in set(names) - {field.name for field in chosen}:
            raise ValueError(
                f"{name!r} cannot be an index field. There can be {MOST_INDEXED}, each a single number or a text, "
                "with a name that begins with a letter, is not 'inc', and differs from the others in more than case"
            )
        self._indexed = chosen

    def set_header_size(self, header_size: int) -> None:
        """Sets the least room for each file's header. It is not needed: the header gets the room that it takes.

        Args:
            header_size: in bytes, from 16 KiB to 128 MiB.
        """
        self._least_header = checks.integer("header_size", header_size, _SMALLEST_HEADER, LARGEST_HEADER)

    def set_page_size(self, page_size: int) -> None:
        """Sets the least size of a page. It is not needed: pages are made to hold the largest row.

        Args:
            page_size: in bytes, from 32 KiB to 256 MiB.
        """
        self._least_page = checks.integer("page_size", page_size, SMALLEST_PAGE, LARGEST_PAGE)

    def write_raw_data(self, raw_data: Sequence[Mapping[str, Any]], parallel_writer: bool = False) -> None:
        """Adds rows. They are divided into consecutive runs, one for each shard, which keeps the shards even.

        Args:
            raw_data: a list of dicts with a value for each field; other keys are ignored. Numbers are converted to
                the field's type and shape. A row can have up to 256 MiB.
            parallel_writer: accepted for MindSpore's sake. It changes nothing.

        Raises:
            DataError: a row does not fit the schema. No row of this call is then added, and you may go on writing.
        """
        self._check_open("write_raw_data")
        checks.boolean("parallel_writer", parallel_writer)
        records = [self._encoded(row, at) for at, row in enumerate(checks.sequence("raw_data", raw_data))]
        shards, first, start = len(self._names), self._rows, 0
        share, extra = divmod(len(records), shards)
        for shard in range(shards):
            if count := share + ((shard - first) % shards < extra):
                self._keep(shard, records[start : start + count])
                start += count

    def commit(self) -> None:
        """Writes the files and their `.db` indexes, and ends the writing. It needs spare disk space for one shard."""
        if self._committed:
            return
        self._check_open("commit")
        schema = schema_entry(self._fields, self._description)
        page = max(self._least_page, self._largest, min(max(self._sizes) // 16, _USUAL_PAGE))
        page = 1 << (page - 1).bit_length()
        # Any two groups in a row fill more than a page.
        groups = 2 * max(self._sizes) // page + 1
        header = max(self._least_header, 2 * len(json.dumps([self._names, schema])) + (groups + 2) * _GROUP_ENTRY)
        layout = Layout(min(-(-header // 4096) * 4096, LARGEST_HEADER), page, self._indexed)
        self._replaced()
        try:
            with staged(self._folder, self._replaced) as stage:
                paths = [os.path.join(stage, name) for name in self._names]
                layout.write_headers(paths, [layout.write_rows(p, self._kept(n)) for n, p in enumerate(paths)], schema)
            self._committed = True
        finally:
            self._end("it is committed; use FileWriter.open_for_append" if self._committed else "its commit failed")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        if kind is None:
            self.commit()
        else:
            self._end("its `with` block failed")

    def _check_open(self, call: str) -> None:
        if self._ended or not self._fields:
            raise RuntimeError(f"{call} cannot go on with {self._name}: {self._ended or 'call add_schema first'}")

    def _end(self, why: str) -> None:
        self._ended = why
        if self._waiting is not None:
            self._waiting.cleanup()

    def _replaced(self) -> list[str]:
        if self._appending:
            names = (name + ending for name in self._names for ending in ("", ".db"))
            return [name for name in names if os.path.exists(os.path.join(self._folder, name))]
        found = MindRecordWriter.existing(self._folder, self._name, len(self._names))
        for path in (os.path.join(self._folder, name) for name in found):
            if os.path.isdir(path):
                raise IsADirectoryError(f"{path} is a folder; file_name must name a file in one")
            if not self._overwrite:
                raise FileExistsError(f"{path} exists; pass overwrite=True to replace that dataset")
        return found

    def _encoded(self, row: Any, at: int) -> Record:
        def unfit(cause: str) -> DataError:
            return DataError(f"{os.path.join(self._folder, self._name)} cannot take raw_data[{at}]: {cause}.")

        if not isinstance(row, Mapping):
            raise unfit(f"it is a {type(row).__name__}, not a dict")
        values = []
        for name, field in self._fields.items():
            if name not in row:
                raise unfit(f"it lacks the field {name!r}")
            try:
                values.append((field, fitted(field, row[name])))
            except ValueError as error:
                raise unfit(f"its field {name!r} {error}") from None
        if (record := encode(self._rows + at, values, self._indexed, self._pack)).size > LARGEST_PAGE:
            raise unfit(f"it has {record.size:,} bytes, and the limit is {LARGEST_PAGE:,}")
        return record

    def _spool(self, shard: int) -> str:
        if self._waiting is None:
            self._waiting = tempfile.TemporaryDirectory(prefix=".feedline-saving-", dir=self._folder)
        return os.path.join(self._waiting.name, str(shard))

    def _keep(self, shard: int, records: Iterable[Record]) -> None:
        try:
            with open(self._spool(shard), "ab") as file:
                for record in records:
                    pickle.dump(record, file, pickle.HIGHEST_PROTOCOL)
                    self._rows += 1
                    self._sizes[shard] += record.size
                    self._largest = max(self._largest, record.size)
        except BaseException:
            self._end("an earlier write failed half way")
            raise

    def _kept(self, shard: int) -> Iterator[Record]:
        if self._sizes[shard]:
            with open(self._spool(shard), "rb") as file:
                while file.peek(1):
                    yield pickle.load(file)
            os.unlink(file.name)
