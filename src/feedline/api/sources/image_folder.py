"""The constructor for a folder of images."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from feedline.api.base import parallel
from feedline.api.dataset import Dataset
from feedline.api.sources.options import decoded, sample
from feedline.core import checks
from feedline.formats.images.image_folder import ImageFolder
from feedline.io.files import StorageOptions
from feedline.io.paths import folder_path
from feedline.plan.leaves import Read


class ImageFolderDataset(Dataset):
    """Images in one subfolder for each class. Columns: `image` (the file's bytes) and `label` (int32).

    Classes are numbered in the order of their names. Folders inside a class are read too. Hidden files, and files
    that are not named like images, are ignored.

    Args:
        extensions: the endings to accept instead, in any case.
        class_indexing: `{folder: label}`. Other folders are left out.
        decode: gives RGB pixels instead of bytes.
        decrypt: a function from a file's path to its bytes.
        storage_options: for fsspec, where `dataset_dir` is a URL.
    """

    def __init__(
        self,
        dataset_dir: str | os.PathLike[str],
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        extensions: Sequence[str] | None = None,
        class_indexing: Mapping[str, int] | None = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        decrypt: Callable[[str], bytes] | None = None,
        *,
        storage_options: StorageOptions = None,
    ) -> None:
        source = ImageFolder(
            folder_path("dataset_dir", dataset_dir),
            checks.names("extensions", extensions) if extensions else None,
            class_indexing,
            None if decrypt is None else checks.function("decrypt", decrypt),
            storage_options,
        )
        rows = decoded(Read(source, parallel(num_parallel_workers)), decode)
        super().__init__(sample(rows, shuffle, sampler, num_samples, num_shards, shard_id, cache))
