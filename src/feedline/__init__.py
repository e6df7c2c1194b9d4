"""A fast, deterministic, resumable input pipeline for model training."""

from feedline import audio, config, feature, text, transforms, video, vision
from feedline.api.caching import DatasetCache
from feedline.api.dataset import Dataset
from feedline.api.graph import GraphData, OutputFormat, SamplingStrategy
from feedline.api.loader import Loader
from feedline.api.mixing import mix
from feedline.api.ordering import zip_datasets as zip
from feedline.api.plan_files import catalogue as _catalogue
from feedline.api.plan_files.reading import from_json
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

__version__ = "0.1.0"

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
    "feature",
    "from_arrow",
    "from_huggingface",
    "from_json",
    "from_source",
    "merge_states",
    "mix",
    "text",
    "transforms",
    "video",
    "vision",
    "zip",
]

_catalogue.PUBLIC.update({name: globals()[name] for name in __all__})
