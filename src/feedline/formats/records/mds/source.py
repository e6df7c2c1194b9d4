"""The rows of MDS shards. A sample holds the lengths of its columns that have no fixed width, and then their values."""

import struct
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Column
from feedline.core.errors import explain_error
from feedline.core.spec import Spec
from feedline.formats.records.framing import Records, Spans
from feedline.formats.records.mds.encodings import decoding
from feedline.formats.records.mds.shards import ListedSamples, listed_shards, sample_edges
from feedline.formats.records.record_files import Opening, RecordFiles
from feedline.io.files import File, PathLike, StorageOptions, find_exactly, looking_at
from feedline.io.paths import checked_path


class MDS(RecordFiles, builtin=True):
    prunes = True
    indexes_damage = True

    def __init__(
        self, directory: PathLike, columns: Sequence[str] | None = None, storage_options: StorageOptions = None
    ) -> None:
        folder = File(checked_path("directory", directory), storage_options)
        index = folder if folder.basename == "index.json" else folder / "index.json"
        if not index.is_file():
            raise ValueError(f"directory must hold the index.json of MDS shards, and there is none at {index}")
        with looking_at(self.label, index):
            if not (shards := [shard for shard in listed_shards(index) if shard.samples]):
                raise ValueError("it lists no samples")
            if other := next((shard for shard in shards if shard.columns != shards[0].columns), None):
                raise ValueError(f"{other.file} has other columns or encodings than {shards[0].file}")
            try:
                super().__init__(find_exactly([shard.file for shard in shards]))
            except FileNotFoundError as error:
                raise ValueError(f"a shard that it lists is missing ({error})") from None
        self._shards = {file.path: replace(shard, file=file) for shard, file in zip(shards, self.files, strict=True)}
        self._stored = {name: (encoding, width) for name, encoding, width in shards[0].columns}
        self._count = sum(shard.samples for shard in shards)
        self.lists_spans = not any(shard.compression for shard in shards)
        self._row_bytes = max(1, sum(shard.size for shard in shards) // self._count)
        self.columns = checks.names("columns", list(self._stored) if columns is None else columns)
        for name in self.columns:
            if name not in self._stored:
                raise ValueError(f"columns names {name!r}, but the shards of {index} have {list(self._stored)}")
            try:
                decoding(self._stored[name][0])
            except ValueError as error:
                raise ValueError(
                    f"the column {name!r} of {index} cannot be read: {error}. Name the others in columns="
                ) from None

    def specs(self) -> Sequence[Spec]:
        return [decoding(self._stored[name][0])[1] for name in self.columns]

    def count(self) -> int:
        return self._count

    def weight(self, part: File) -> int:
        return self._shards[part.path].samples

    def compression(self, file: File) -> str | None:
        return self._shards[file.path].compression

    def opening(self, file: File) -> Opening:
        edges = sample_edges(self._shards[file.path])
        start = int(edges[0])
        return Opening(ListedSamples(edges, start), self.compression(file), offset=start, place=start)

    def listed_spans(self, opening: Any) -> Spans:
        edges = opening.framing.edges
        return np.stack([edges[:-1], edges[1:], edges[:-1]], axis=1)

    def records(
        self, file: File, offset: Sequence[int] | None = None, opening: Any = None, reports: bool = False
    ) -> Generator[Records]:
        opening = opening or self.opening(file)
        framing = ListedSamples(opening.framing.edges, offset[0] if offset else opening.offset)
        return super().records(file, offset, replace(opening, framing=framing), reports)

    def parse(self, records: Records) -> Sequence[Column]:
        widths = [width for _, width in self._stored.values()]
        head, data = struct.Struct(f"<{widths.count(None)}I"), memoryview(records.data)
        found: list[list[memoryview]] = [[] for _ in widths]
        for begin, end, _ in records.spans.tolist():
            at = begin + head.size
            if at <= end:
                lengths = iter(head.unpack_from(data, begin))
                for values, width in zip(found, widths, strict=True):
                    values.append(data[at : (at := at + (width or next(lengths)))])
            if at != end:
                raise ValueError(f"the sample is damaged: it has {end - begin:,} bytes, and its columns {at - begin:,}")
        stored = dict(zip(self._stored, found, strict=True))
        return [self._decoded(name, stored[name]) for name in self.columns]

    def _decoded(self, name: str, values: list[memoryview]) -> Column:
        encoding = self._stored[name][0]
        try:
            return list(map(decoding(encoding)[0], values))
        except (ValueError, LookupError, ArithmeticError, RecursionError, struct.error) as error:
            raise ValueError(f"column {name!r} is no valid {encoding}: {explain_error(error)}") from None
