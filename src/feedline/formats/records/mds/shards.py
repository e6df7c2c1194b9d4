"""`index.json`, which lists the shards, and the table of offsets with which each of them begins.

A shard holds its number of samples, an offset for each sample and one for the end, its settings, and the samples. All
numbers are little-endian uint32.
"""

import json
import posixpath
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.core.permutation import Positions
from feedline.formats.records.framing import Cut, as_spans
from feedline.io import text
from feedline.io.compression import open_content, read_up_to
from feedline.io.files import File

_COMPRESSIONS = {"br": "brotli", "bz2": "bz2", "gz": "gzip", "snappy": "snappy", "zstd": "zstd"}


@dataclass(frozen=True)
class Shard:
    """`size` is that of its content. A column's width is None where each sample states it."""

    file: File
    compression: str | None
    samples: int
    size: int
    columns: tuple[tuple[str, str, int | None], ...]
    """The name, the encoding and the width of each."""


def _below(folder: File, facts: Any) -> File:
    name: str = posixpath.normpath(facts["basename"])
    if name.startswith(("/", "../")) or "::" in name:
        raise ValueError(f"the shard {facts['basename']!r} lies outside its folder")
    return folder / name


def _shard(folder: File, facts: Any) -> Shard:
    if facts["format"] != "mds":
        raise ValueError(f"its shards have the format {facts['format']!r}, and only MDS is read")
    file, compression = _below(folder, facts["raw_data"]), None
    # Mosaic's reader unpacks the shards in its local folder, and may then delete the packed ones.
    if facts.get("compression") and (folder.remote or not file.is_file()):
        if (compression := _COMPRESSIONS.get(facts["compression"].partition(":")[0])) is None:
            raise ValueError(f"the compression {facts['compression']!r} is unknown")
        file = _below(folder, facts["zip_data"])
    columns = zip(facts["column_names"], facts["column_encodings"], facts["column_sizes"], strict=True)
    typed = tuple((str(name), str(encoding), int(width) if width else None) for name, encoding, width in columns)
    return Shard(file, compression, int(facts["samples"]), int(facts["raw_data"]["bytes"]), typed)


def listed_shards(index: File) -> list[Shard]:
    """Their files are not looked at yet."""
    try:
        listing = json.loads(text.decode(index.read()))
        if listing["version"] != 2:
            raise ValueError(f"it has version {listing['version']!r}, and only version 2 is read")
        return [_shard(index.parent, facts) for facts in listing["shards"]]
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"it is no index of MDS shards ({type(error).__name__}: {error})") from None


def sample_edges(shard: Shard) -> Positions:
    """Where each sample begins, and the last one ends."""
    length = 4 * (shard.samples + 2)
    if shard.compression is None:
        table = shard.file.read(0, length)
    else:
        with open_content(shard.file, 0, shard.compression) as stream:
            table = read_up_to(stream, length)
    numbers = np.frombuffer(table, "<u4", len(table) // 4).astype(np.int64)
    if len(table) < length or numbers[0] != shard.samples:
        raise ValueError(f"it does not begin with the {shard.samples:,} samples that index.json gives it")
    edges = numbers[1:]
    if edges[0] < length or edges[-1] != shard.size or (np.diff(edges) < 0).any():
        raise ValueError(f"its table of offsets is damaged, or does not fit the {shard.size:,} bytes in index.json")
    return edges


class ListedSamples:
    """The framing of one reading of a shard, which has come to the byte `position`."""

    unit = "byte"
    limit = 2**32

    def __init__(self, edges: Positions, position: int) -> None:
        self.edges, self._position = edges, position

    def cut(self, data: bytes, final: bool) -> Cut:
        first = int(np.searchsorted(self.edges, self._position))
        last = int(np.searchsorted(self.edges, self._position + len(data), side="right"))
        edges = self.edges[first:last] - self._position
        used = int(edges[-1])
        self._position += used
        needed = int(self.edges[last]) - self._position if last < len(self.edges) else 0
        return Cut(as_spans(np.stack([edges[:-1], edges[1:], edges[:-1]], axis=1)), used, used, needed)
