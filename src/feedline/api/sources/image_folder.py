"""The constructor for a folder of images."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from feedline.api.arguments import SAMPLED_SOURCE
from feedline.api.base import parallel
from feedline.api.dataset import Dataset
from feedline.api.sources.options import decoded, sample
from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.formats.images.image_folder import ImageFolder
from feedline.io.files import StorageOptions
from feedline.io.paths import folder_path
from feedline.plan.leaves import Read


@shared_args(SAMPLED_SOURCE)
class ImageFolderDataset(Dataset):
    """Reads images from a folder that has one subfolder for each class.

    The columns are `image` (the file's bytes) and `label` (int32). Folders inside a class are read too. Hidden files,
    and files that are not named like images, are ignored.

    Args:
        dataset_dir: the path or URL of the folder that holds the class folders.
        num_samples, num_parallel_workers, shuffle, sampler, extensions, class_indexing, decode: shared; see help().
        num_shards, shard_id, cache, decrypt, storage_options: shared; see help().

    Example:
        >>> import feedline as fl
        >>> photos = fl.ImageFolderDataset("photos/train")
        >>> photos = photos.map([fl.vision.Decode(), fl.vision.Resize((32, 32))], "image")
        >>> images, labels = next(iter(photos.batch(8)))
        >>> images.shape, labels.shape
        ((8, 32, 32, 3), (8,))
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
