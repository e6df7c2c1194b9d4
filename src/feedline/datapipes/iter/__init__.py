"""Iterable pipes. Most are also methods of every `IterDataPipe`."""

from feedline.datapipes.base import IterableWrapper, IterDataPipe, MapToIterConverter
from feedline.datapipes.iter.archives import (
    Bz2FileLoader,
    Decompressor,
    TarArchiveLoader,
    WebDataset,
    XzFileLoader,
    ZipArchiveLoader,
)
from feedline.datapipes.iter.batching import (
    Batcher,
    BucketBatcher,
    Grouper,
    InBatchShuffler,
    MaxTokenBucketizer,
    UnBatcher,
)
from feedline.datapipes.iter.caching import EndOnDiskCacheHolder, InMemoryCacheHolder, OnDiskCacheHolder
from feedline.datapipes.iter.decoding import RoutedDecoder
from feedline.datapipes.iter.elements import BatchMapper, Collator, Filter, FlatMapper, Mapper, ThreadPoolMapper
from feedline.datapipes.iter.files import FileLister, FileOpener, HashChecker, Saver, ShardExpander, StreamReader
from feedline.datapipes.iter.forking import Demultiplexer, Forker, UnZipper
from feedline.datapipes.iter.joining import (
    Concater,
    IterKeyZipper,
    MapKeyZipper,
    Multiplexer,
    MultiplexerLongest,
    SampleMultiplexer,
    Zipper,
    ZipperLongest,
)
from feedline.datapipes.iter.ordering import (
    Cycler,
    Header,
    LengthSetter,
    Prefetcher,
    RandomSplitter,
    Repeater,
    ShardingFilter,
    Shuffler,
)
from feedline.datapipes.iter.remote import FSSpecFileLister, FSSpecFileOpener, FSSpecSaver, HttpReader
from feedline.datapipes.iter.reshaping import Dropper, Enumerator, Flattener, IndexAdder, Rows2Columnar, Slicer
from feedline.datapipes.iter.text import CSVDictParser, CSVParser, JsonParser, LineReader, ParagraphAggregator
from feedline.datapipes.iter.tfrecord import TFRecordLoader

# The names of TorchData 0.3.
Extractor = Decompressor
FileLoader = FileOpener
TarArchiveReader = TarArchiveLoader
XzFileReader = XzFileLoader
ZipArchiveReader = ZipArchiveLoader

__all__ = [
    "BatchMapper",
    "Batcher",
    "BucketBatcher",
    "Bz2FileLoader",
    "CSVDictParser",
    "CSVParser",
    "Collator",
    "Concater",
    "Cycler",
    "Decompressor",
    "Demultiplexer",
    "Dropper",
    "EndOnDiskCacheHolder",
    "Enumerator",
    "Extractor",
    "FSSpecFileLister",
    "FSSpecFileOpener",
    "FSSpecSaver",
    "FileLister",
    "FileLoader",
    "FileOpener",
    "Filter",
    "FlatMapper",
    "Flattener",
    "Forker",
    "Grouper",
    "HashChecker",
    "Header",
    "HttpReader",
    "InBatchShuffler",
    "InMemoryCacheHolder",
    "IndexAdder",
    "IterDataPipe",
    "IterKeyZipper",
    "IterableWrapper",
    "JsonParser",
    "LengthSetter",
    "LineReader",
    "MapKeyZipper",
    "MapToIterConverter",
    "Mapper",
    "MaxTokenBucketizer",
    "Multiplexer",
    "MultiplexerLongest",
    "OnDiskCacheHolder",
    "ParagraphAggregator",
    "Prefetcher",
    "RandomSplitter",
    "Repeater",
    "RoutedDecoder",
    "Rows2Columnar",
    "SampleMultiplexer",
    "Saver",
    "ShardExpander",
    "ShardingFilter",
    "Shuffler",
    "Slicer",
    "StreamReader",
    "TFRecordLoader",
    "TarArchiveLoader",
    "TarArchiveReader",
    "ThreadPoolMapper",
    "UnBatcher",
    "UnZipper",
    "WebDataset",
    "XzFileLoader",
    "XzFileReader",
    "ZipArchiveLoader",
    "ZipArchiveReader",
    "Zipper",
    "ZipperLongest",
]
