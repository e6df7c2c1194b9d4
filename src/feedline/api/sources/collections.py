"""The sources for well-known datasets, MindRecord, databases and graphs."""

from feedline.api.graph import GraphData, OutputFormat, SamplingStrategy
from feedline.api.sources.annotated_images import CelebADataset, CocoDataset, ManifestDataset, VOCDataset
from feedline.api.sources.audio_folder import AudioFolderDataset
from feedline.api.sources.databases import SQLDataset, from_arrow, from_huggingface
from feedline.api.sources.mindrecord import MindDataset
from feedline.api.sources.small_images import Cifar10Dataset, Cifar100Dataset, FashionMnistDataset, MnistDataset

__all__ = [
    "AudioFolderDataset",
    "CelebADataset",
    "Cifar10Dataset",
    "Cifar100Dataset",
    "CocoDataset",
    "FashionMnistDataset",
    "GraphData",
    "ManifestDataset",
    "MindDataset",
    "MnistDataset",
    "OutputFormat",
    "SQLDataset",
    "SamplingStrategy",
    "VOCDataset",
    "from_arrow",
    "from_huggingface",
]
