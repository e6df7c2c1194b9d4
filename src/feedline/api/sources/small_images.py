"""The constructors for MNIST, Fashion-MNIST and CIFAR."""

import os
from typing import Any, ClassVar

from feedline.api.arguments import SAMPLED_SOURCE
from feedline.api.base import parallel
from feedline.api.dataset import Dataset
from feedline.api.sources.options import sample
from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.formats.images.cifar import Cifar10, Cifar100
from feedline.formats.images.mnist import FashionMnist, Mnist
from feedline.io.files import StorageOptions
from feedline.io.paths import folder_path
from feedline.plan.leaves import Read


class _SmallImageDataset(Dataset):
    _source: ClassVar[type[Mnist | Cifar10 | Cifar100]]

    def __init__(
        self,
        dataset_dir: str | os.PathLike[str],
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        *,
        storage_options: StorageOptions = None,
    ) -> None:
        usage = checks.choice("usage", "all" if usage is None else usage, ("train", "test", "all"))
        source = self._source(folder_path("dataset_dir", dataset_dir), usage, storage_options)
        rows = Read(source, parallel(num_parallel_workers))
        super().__init__(sample(rows, shuffle, sampler, num_samples, num_shards, shard_id, cache))


@shared_args(SAMPLED_SOURCE)
class MnistDataset(_SmallImageDataset):
    """MNIST's IDX files, plain or gzipped. Columns: `image` uint8 (28, 28, 1) and `label` uint32.

    Args:
        dataset_dir: the folder with the files, or the `root` that torchvision downloaded them to.
        usage: the split to read: "train", "test" or "all". The default is "all", with the test rows first.
        num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id, cache: shared; see help().
        storage_options: shared; see help().
    """

    _source = Mnist


@shared_args(MnistDataset)
class FashionMnistDataset(_SmallImageDataset):
    """Fashion-MNIST's IDX files, plain or gzipped. Columns: `image` uint8 (28, 28, 1) and `label` uint32.

    Args:
        dataset_dir, usage, num_samples, num_parallel_workers, shuffle, sampler, num_shards: shared; see help().
        shard_id, cache, storage_options: shared; see help().
    """

    _source = FashionMnist


@shared_args(SAMPLED_SOURCE)
class Cifar10Dataset(_SmallImageDataset):
    """CIFAR-10, in the binary or the Python edition. Columns: `image` uint8 (32, 32, 3) and `label` uint32.

    Args:
        dataset_dir: the folder with the batch files, or the one in which the archive was unpacked.
        usage: the split to read: "train", "test" or "all". The default is "all".
        num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id, cache: shared; see help().
        storage_options: shared; see help().
    """

    _source = Cifar10


@shared_args(SAMPLED_SOURCE)
class Cifar100Dataset(_SmallImageDataset):
    """CIFAR-100, in the binary or the Python edition. Columns: `image` uint8 (32, 32, 3), `coarse_label`, `fine_label`.

    Args:
        dataset_dir: the folder with the data files, or the one in which the archive was unpacked.
        usage: the split to read: "train", "test" or "all". The default is "all", with the test rows first.
        num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id, cache: shared; see help().
        storage_options: shared; see help().
    """

    _source = Cifar100
