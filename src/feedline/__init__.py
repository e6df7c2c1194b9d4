"""A fast, deterministic, resumable input pipeline for model training."""

from feedline import audio, config, text, transforms, vision
from feedline.api.dataset import Dataset
from feedline.api.loader import Loader
from feedline.api.mixing import *  # noqa: F403
from feedline.api.ordering import zip_datasets as zip
from feedline.api.sources.collections import *  # noqa: F403
from feedline.api.sources.image_folder import ImageFolderDataset
from feedline.api.sources.python import GeneratorDataset, NumpySlicesDataset, PaddedDataset, from_source
from feedline.api.sources.records import *  # noqa: F403
from feedline.api.sources.tables import *  # noqa: F403
from feedline.core.errors import DataError, FeedlineWarning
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

__version__ = "0.1.0"

__all__ = [
    "BadRecord",
    "BatchInfo",
    "Block",
    "DataError",
    "Dataset",
    "DistributedSampler",
    "FeedlineWarning",
    "GeneratorDataset",
    "ImageFolderDataset",
    "Loader",
    "NumpySlicesDataset",
    "PKSampler",
    "PaddedDataset",
    "RandomSampler",
    "Rng",
    "Sampler",
    "SequentialSampler",
    "Shuffle",
    "Source",
    "Spec",
    "StreamSource",
    "SubsetRandomSampler",
    "SubsetSampler",
    "Transform",
    "WeightedRandomSampler",
    "audio",
    "config",
    "current_epoch",
    "from_source",
    "text",
    "transforms",
    "vision",
    "zip",
]
