"""A fast, deterministic, resumable input pipeline for model training.

Start from a source, such as `ImageFolderDataset`, `CSVDataset` or `GeneratorDataset`. Chain the methods of `Dataset`,
such as `map`, `shuffle` and `batch`, and loop over its `loader()`. The operators for `map` are in `vision`, `audio`,
`video`, `text`, `feature` and `transforms`. For a PyTorch dataset, use `feedline.torch.DataLoader`.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from feedline import config, debug, transforms, vision
from feedline.api.caching import DatasetCache
from feedline.api.dataset import Dataset
from feedline.api.loader import Loader
from feedline.api.mixing import mix
from feedline.api.ordering import zip_datasets as zip
from feedline.api.plan_files.reading import from_json
from feedline.api.plan_files.serializing import deserialize, serialize
from feedline.core import left_out as _left_out
from feedline.core.errors import DataError, FeedlineWarning
from feedline.core.kernel import Kernel
from feedline.core.rng import Rng
from feedline.core.source import BadRecord, Block, Source, StreamSource
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.core.workspace import current_epoch
from feedline.plan.batching import BatchInfo
from feedline.plan.samplers import (
    DistributedSampler,
    PKSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    Shuffle,
    SubsetRandomSampler,
    SubsetSampler,
    WeightedRandomSampler,
)
from feedline.runtime import WorkerLost, merge_states

if TYPE_CHECKING:
    from feedline import audio, feature, mindrecord, text, video
    from feedline.api.graph import GraphData, OutputFormat, SamplingStrategy
    from feedline.api.sources.annotated_images import CelebADataset, CocoDataset, ManifestDataset, VOCDataset
    from feedline.api.sources.audio_folder import AudioFolderDataset
    from feedline.api.sources.databases import SQLDataset, from_arrow, from_huggingface
    from feedline.api.sources.image_folder import ImageFolderDataset
    from feedline.api.sources.mds import MDSDataset
    from feedline.api.sources.mindrecord import MindDataset
    from feedline.api.sources.python import GeneratorDataset, NumpySlicesDataset, PaddedDataset, from_source
    from feedline.api.sources.records import TFRecordDataset, WebDataset
    from feedline.api.sources.schema import Schema
    from feedline.api.sources.small_images import Cifar10Dataset, Cifar100Dataset, FashionMnistDataset, MnistDataset
    from feedline.api.sources.tables import (
        CLUEDataset,
        CSVDataset,
        JsonDataset,
        JsonLinesDataset,
        ParquetDataset,
        TextFileDataset,
    )
    from feedline.api.sources.tokens import TokenDataset
    from feedline.api.sources.video_folder import VideoFolderDataset

__version__ = "0.2.0"

__all__ = [
    "AudioFolderDataset",
    "BadRecord",
    "BatchInfo",
    "Block",
    "CLUEDataset",
    "CSVDataset",
    "CelebADataset",
    "Cifar10Dataset",
    "Cifar100Dataset",
    "CocoDataset",
    "DataError",
    "Dataset",
    "DatasetCache",
    "DistributedSampler",
    "FashionMnistDataset",
    "FeedlineWarning",
    "GeneratorDataset",
    "GraphData",
    "ImageFolderDataset",
    "JsonDataset",
    "JsonLinesDataset",
    "Kernel",
    "Loader",
    "MDSDataset",
    "ManifestDataset",
    "MindDataset",
    "MnistDataset",
    "NumpySlicesDataset",
    "OutputFormat",
    "PKSampler",
    "PaddedDataset",
    "ParquetDataset",
    "RandomSampler",
    "Rng",
    "SQLDataset",
    "Sampler",
    "SamplingStrategy",
    "Schema",
    "SequentialSampler",
    "Shuffle",
    "Source",
    "Spec",
    "StreamSource",
    "SubsetRandomSampler",
    "SubsetSampler",
    "TFRecordDataset",
    "TextFileDataset",
    "TokenDataset",
    "Transform",
    "VOCDataset",
    "VideoFolderDataset",
    "WebDataset",
    "WeightedRandomSampler",
    "WorkerLost",
    "audio",
    "config",
    "current_epoch",
    "debug",
    "deserialize",
    "feature",
    "from_arrow",
    "from_huggingface",
    "from_json",
    "from_source",
    "merge_states",
    "mindrecord",
    "mix",
    "serialize",
    "text",
    "transforms",
    "video",
    "vision",
    "zip",
]

# A program uses few of these, and importing them all would delay its first batch.
_FAMILIES = ("audio", "feature", "mindrecord", "text", "video")
_SOURCES = {
    "api.graph": ("GraphData", "OutputFormat", "SamplingStrategy"),
    "api.sources.annotated_images": ("CelebADataset", "CocoDataset", "ManifestDataset", "VOCDataset"),
    "api.sources.audio_folder": ("AudioFolderDataset",),
    "api.sources.databases": ("SQLDataset", "from_arrow", "from_huggingface"),
    "api.sources.image_folder": ("ImageFolderDataset",),
    "api.sources.mds": ("MDSDataset",),
    "api.sources.mindrecord": ("MindDataset",),
    "api.sources.python": ("GeneratorDataset", "NumpySlicesDataset", "PaddedDataset", "from_source"),
    "api.sources.records": ("TFRecordDataset", "WebDataset"),
    "api.sources.schema": ("Schema",),
    "api.sources.small_images": ("Cifar10Dataset", "Cifar100Dataset", "FashionMnistDataset", "MnistDataset"),
    "api.sources.tables": (
        "CLUEDataset",
        "CSVDataset",
        "JsonDataset",
        "JsonLinesDataset",
        "ParquetDataset",
        "TextFileDataset",
    ),
    "api.sources.tokens": ("TokenDataset",),
    "api.sources.video_folder": ("VideoFolderDataset",),
}

sys.meta_path.append(_left_out.MissingModules())

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _FAMILIES:
            return importlib.import_module(f"feedline.{name}")
        for module, names in _SOURCES.items():
            if name in names:
                return globals().setdefault(name, getattr(importlib.import_module(f"feedline.{module}"), name))
        raise _left_out.missing(__name__, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
