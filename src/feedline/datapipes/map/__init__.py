"""Pipes with random access. Most are also methods of every `MapDataPipe`."""

from feedline.datapipes.base import MapDataPipe
from feedline.datapipes.map.pipes import (
    Batcher,
    Concater,
    InMemoryCacheHolder,
    IterToMapConverter,
    Mapper,
    SequenceWrapper,
    Shuffler,
    UnZipper,
    Zipper,
)

__all__ = [
    "Batcher",
    "Concater",
    "InMemoryCacheHolder",
    "IterToMapConverter",
    "MapDataPipe",
    "Mapper",
    "SequenceWrapper",
    "Shuffler",
    "UnZipper",
    "Zipper",
]
