"""Reads any row of a MindRecord dataset."""

import bisect
import copy
import glob
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feedline.core.columns import Array, Column, join, take
from feedline.core.errors import DataError, require
from feedline.core.permutation import Positions
from feedline.core.source import Source
from feedline.core.spec import Spec
from feedline.formats.packed import offsets_of
from feedline.formats.records.mindrecord.fields import NUMBERS, Buffer, Field, split_blob
from feedline.formats.records.mindrecord.offsets import DAMAGED, row_offsets
from feedline.formats.records.mindrecord.shard import PREFIX, Shard
from feedline.io import remote
from feedline.io.files import File, Paths, StorageOptions, find_file, find_files, identity
from feedline.io.paths import shown


def _shards(files: Sequence[File]) -> list[Shard]:
    return remote.each(Shard, files, any(file.remote for file in files))


def _with_siblings(shard: Shard) -> list[Shard]:
    if len(shard.siblings) == 1:
        return [shard]
    path, question, signature = shard.file.path.partition("?") if shard.file.remote else (shard.file.path, "", "")
    folder, name = os.path.split(path)
    old, width = shard.siblings[shard.number], len(str(len(shard.siblings) - 1))
    names = shard.siblings
    if name != old:
        # The old names may be other data by now. Shards that were renamed together still end in their numbers.
        if name[-width:] != old[-width:]:
            raise DataError(f"{shard.file} was written as {old}, one of {len(names)} shards; name them all in a list.")
        names = [name[:-width] + sibling[-width:] for sibling in names]

    def open_sibling(number: int) -> Shard:
        try:
            found = Shard(find_file(f"{folder}/{names[number]}{question}{signature}", shard.file.options))
        except FileNotFoundError:
            cause = f"{shard.file} is one of {len(names)} shards, and {names[number]} is missing"
            raise DataError(f"{cause}. To read only some shards, name them in a list.") from None
        if (found.number, found.siblings) != (number, shard.siblings):
            raise DataError(f"{found.file} is not shard {number} of the dataset that {shard.file} belongs to.")
        return found

    return remote.each(open_sibling, range(len(names)), shard.file.remote)


def find_shards(paths: Paths, options: StorageOptions) -> list[Shard]:
    """A single file stands for all the shards of its dataset. A list or a pattern means just the files it names."""

    def files(pattern: Any) -> list[File]:
        found = find_files("dataset_files", pattern, options)
        indexes = {f"{file.path}.db" for file in found}
        return [file for file in found if file.path not in indexes]

    if isinstance(paths, list | tuple) and paths:
        return _shards([file for path in paths for file in files(path)])
    shards = _shards(files(paths))
    given = os.path.basename(shown(str(paths)))
    pattern = glob.has_magic(given) and given != os.path.basename(shards[0].file.name)
    return _with_siblings(shards[0]) if len(shards) == 1 and not pattern else shards


def _parts(file: File, spans: Array) -> list[Buffer]:
    """The content of each (start, end), which ascend. Neighbours are read in one piece."""
    for start in spans[spans[:, 1] == DAMAGED, 0][:1]:
        raise ValueError(f"the lengths of the rows in its group, from byte {start:,} on, do not add up")
    firsts = np.flatnonzero(np.concatenate([[True], spans[1:, 0] != spans[:-1, 1]])).tolist()
    rows = spans.tolist()
    runs = [rows[first:last] for first, last in zip(firsts, [*firsts[1:], len(rows)], strict=True)]
    parts: list[Buffer] = []
    for run, piece in zip(runs, file.read_ranges((run[0][0], run[-1][1] - run[0][0]) for run in runs), strict=True):
        view, base = memoryview(piece), run[0][0]
        for start, end in run:
            part = view[start - base + PREFIX : end - base]
            if (stated := int.from_bytes(view[start - base : start - base + PREFIX], "little")) != len(part):
                raise ValueError(f"the length at byte {start:,} is {stated:,}, where {len(part):,} bytes belong to it")
            parts.append(part)
    return parts


def _maps(parts: list[Buffer]) -> list[dict[str, Any]]:
    unpack = require("msgpack", "formats", "MindRecord").unpackb
    try:
        maps = list(map(unpack, parts))
    except (ValueError, TypeError) as error:
        raise ValueError(f"its scalar fields are damaged: {str(error) or type(error).__name__}") from None
    if set(map(type, maps)) != {dict}:
        raise ValueError("its scalar fields are damaged: they are not a MessagePack map")
    return maps


def _padding(field: Field, sample: Mapping[str, Any]) -> Any:
    if field.name not in sample:
        raise ValueError(f"padded_sample has no value for the column {field.name!r}")
    value = sample[field.name]
    if field.type in NUMBERS and np.can_cast(np.asarray(value).dtype, field.type, "same_kind"):
        return np.array(value, field.type)[()]
    if isinstance(value, {"string": str, "bytes": bytes}.get(field.type, ())):
        return value
    raise TypeError(f"padded_sample[{field.name!r}] must be of type {field.type}, not {value!r:.60}")


class MindRecord(Source, builtin=True):
    """After the rows of the files come `num_padded` copies of `padded_sample`."""

    def __init__(
        self,
        dataset_files: Paths,
        columns_list: Sequence[str] | None = None,
        padded_sample: Mapping[str, Any] | None = None,
        num_padded: int = 0,
        storage_options: StorageOptions = None,
    ) -> None:
        require("msgpack", "formats", "MindRecord")
        self.shards = find_shards(dataset_files, storage_options)
        first = self.shards[0]
        self.columns = tuple(columns_list or first.fields)
        if missing := [name for name in self.columns if name not in first.fields]:
            raise ValueError(f"columns_list names {missing}, but {first.file} has the fields {list(first.fields)}")
        for shard in self.shards:
            if odd := [
                n for n in columns_list or first.fields | shard.fields if shard.fields.get(n) != first.fields.get(n)
            ]:
                raise DataError(f"{shard.file} and {first.file} differ in the field {odd[0]!r}.")
        self._fields = [first.fields[name] for name in self.columns]
        self.label_columns = ("label",) if "label" in self.columns and "int" in first.fields["label"].type else ()
        self._starts = offsets_of([*(shard.rows for shard in self.shards), num_padded])
        self._padding = [_padding(field, padded_sample or {}) for field in self._fields] if num_padded else []
        self._offsets: Array | None = None

    def _rows_by_file(self) -> list[int]:
        return [shard.rows for shard in self.shards]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_offsets": None}

    def __len__(self) -> int:
        return int(self._starts[-1])

    @property
    def offsets(self) -> Array:
        if self._offsets is None:
            self._offsets = row_offsets(self.shards)
        return self._offsets

    def begin_epoch(self, epoch: int) -> None:
        # Here, and not in the first task, a fault of the cache is not taken for a bad row.
        self._offsets = self.offsets

    def read(self, indices: Positions) -> Sequence[Column]:
        order = np.argsort(indices, kind="stable")
        ascending = indices[order]
        edges = np.searchsorted(ascending, self._starts)
        touched = np.flatnonzero(np.diff(edges)).tolist()
        pieces = remote.each(
            lambda number: self._read_shard(number, ascending[edges[number] : edges[number + 1]]),
            touched,
            self.shards[0].file.remote,
        )
        columns = pieces[0] if len(pieces) == 1 else [join(parts) for parts in zip(*pieces, strict=True)]
        if (ascending == indices).all():
            return columns
        back = np.argsort(order)
        return [take(column, back) for column in columns]

    def _read_shard(self, number: int, rows: Positions) -> list[Column]:
        if number == len(self.shards):
            return [[v.copy() if isinstance(v, np.ndarray) else v for _ in rows] for v in self._padding]
        shard, offsets = self.shards[number], self.offsets[rows]
        maps, blobs = [], {}
        if not all(field.blob for field in self._fields):
            maps = _maps(_parts(shard.file, offsets[:, :2]))
        if any(field.blob for field in self._fields):
            fields = (split_blob(part, len(shard.blob_fields)) for part in _parts(shard.file, offsets[:, 2:]))
            blobs = dict(zip(shard.blob_fields, zip(*fields, strict=True), strict=True))
        return [
            field.blobs(blobs[field.name], shard.compressed)
            if field.blob
            else field.scalars([values.get(field.name) for values in maps])
            for field in self._fields
        ]

    def locate(self, index: int) -> str:
        number = bisect.bisect_right(self._starts.tolist(), index) - 1
        if number == len(self.shards):
            return "padded_sample"
        raw, _, blob, _ = self.offsets[index].tolist()
        return f"row {index - self._starts[number]:,} of {self.shards[number].file}, at bytes {raw:,} and {blob:,}"

    def identity(self) -> str:
        return " ".join([identity([shard.file for shard in self.shards]), *self.columns])

    def specs(self) -> Sequence[Spec]:
        # A padded sample may have any shape.
        return [Spec(None, field.spec.dtype) if self._padding else field.spec for field in self._fields]

    def whole_column(self, name: str) -> Array:
        if len(self.columns) == 1:
            return super().whole_column(name)
        # A sampler that goes by class must not read the images too.
        place, narrow = list(self.columns).index(name), copy.copy(self)
        narrow.columns, narrow._fields = (name,), [self._fields[place]]
        narrow._padding, narrow._offsets = self._padding[place : place + 1], self.offsets
        return narrow.whole_column(name)
