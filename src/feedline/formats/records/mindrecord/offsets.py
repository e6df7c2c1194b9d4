"""Where the rows of a shard are: from its `.db` index if that agrees with the header, or else by stepping through.

The result has four numbers a row: the start and the end of its raw part, and of its blob part. Each includes the
length in front. Where a group's lengths do not add up, its rows have the group's start and the end `DAMAGED`.
For all but small datasets it is kept in the cache as `offsets.bin`, in little-endian int64, and mapped from there.
"""

import contextlib
import itertools
import pathlib
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from feedline.core.columns import Array
from feedline.formats.index_store import Advance, stored_index
from feedline.formats.records.mindrecord.shard import PREFIX, Extent, Shard
from feedline.io import remote
from feedline.io.files import find_file
from feedline.io.mapping import map_file

DAMAGED = -1

_FEW_ROWS = 2**15
_FEW_BYTES = 2**28
_AT_ONCE = 16

_QUERY = """
    SELECT PAGE_ID_RAW * :page + PAGE_OFFSET_RAW, PAGE_ID_RAW * :page + PAGE_OFFSET_RAW_END,
           PAGE_ID_BLOB * :page + PAGE_OFFSET_BLOB, PAGE_ID_BLOB * :page + PAGE_OFFSET_BLOB_END
    FROM INDEXES ORDER BY ROW_ID LIMIT :rows
"""


def _connect(shard: Shard) -> sqlite3.Connection:
    path, question, signature = shard.file.path.partition("?") if shard.file.remote else (shard.file.path, "", "")
    index = find_file(f"{path}.db{question}{signature}", shard.file.options)
    if not index.remote:
        # Immutable, so that SQLite neither locks nor writes in the data's folder.
        return sqlite3.connect(f"{pathlib.Path(index.path).as_uri()}?immutable=1", uri=True)
    content, connection = index.read(), sqlite3.connect(":memory:")
    if content:
        connection.deserialize(content)
    return connection


def _from_index(shard: Shard) -> Array | None:
    try:
        with contextlib.closing(_connect(shard)) as connection:
            rows = connection.execute(_QUERY, {"page": shard.page_size, "rows": shard.rows})
            offsets = np.fromiter(itertools.chain.from_iterable(rows), np.int64).reshape(-1, 4) + shard.header_size
    except (FileNotFoundError, PermissionError, sqlite3.Error, TypeError, ValueError, OverflowError):
        return None
    if len(offsets) != shard.rows:
        return None
    done = 0
    for group in shard.groups:
        for extent, (starts, ends) in zip(
            group[1:], offsets[done : done + group.rows].T.reshape(2, 2, -1), strict=True
        ):
            gapless = (starts[0], ends[-1]) == extent and (starts[1:] == ends[:-1]).all()
            if not gapless or (ends - starts < PREFIX).any():
                return None
        done += group.rows
    return offsets


def _step_through(shard: Shard, extent: Extent, rows: int) -> Array:
    edges = [extent.start]
    with shard.file.open(extent.start) as stream:
        while len(edges) <= rows and edges[-1] + PREFIX <= extent.end:
            stream.seek(edges[-1])
            edges.append(edges[-1] + PREFIX + int.from_bytes(stream.read(PREFIX), "little"))
    if len(edges) <= rows or edges[-1] != extent.end:
        return np.tile([extent.start, DAMAGED], (rows, 1))
    return np.column_stack([edges[:-1], edges[1:]])


def _shard_offsets(shard: Shard) -> Array:
    if not shard.rows:
        return np.zeros((0, 4), np.int64)
    if (offsets := _from_index(shard)) is not None:
        return offsets
    return np.vstack([np.hstack([_step_through(shard, e, g.rows) for e in (g.raw, g.blob)]) for g in shard.groups])


def _each_shard(shards: Sequence[Shard]) -> Iterator[Array]:
    step = _AT_ONCE if shards[0].file.remote else 1
    for start in range(0, len(shards), step):
        yield from remote.each(_shard_offsets, shards[start : start + step])


def row_offsets(shards: Sequence[Shard]) -> Array:
    files, rows = [shard.file for shard in shards], sum(shard.rows for shard in shards)
    if not rows or (rows <= _FEW_ROWS and sum(file.size for file in files) <= _FEW_BYTES):
        return np.vstack(list(_each_shard(shards)))

    def build(folder: pathlib.Path, advance: Advance) -> dict[str, Any]:
        with open(folder / "offsets.bin", "wb") as table:
            for file, offsets in zip(files, _each_shard(shards), strict=True):
                table.write(offsets.astype("<i8").tobytes())
                advance(file.size)
        return {}

    folder, _ = stored_index(files, ["MindRecord"], build)
    return map_file(folder / "offsets.bin").view("<i8").reshape(rows, 4)
