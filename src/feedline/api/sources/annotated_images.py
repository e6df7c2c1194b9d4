"""The constructors for images whose annotations are in files of their own."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from feedline.api.arguments import SAMPLED_SOURCE
from feedline.api.base import parallel
from feedline.api.dataset import Dataset
from feedline.api.sources.options import decoded, sample
from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.formats.images.celeba import PARTITIONS, CelebA
from feedline.formats.images.coco import TASKS, Coco
from feedline.formats.images.image_files import Decrypt, ImageFiles
from feedline.formats.images.manifest import USAGES, Manifest
from feedline.formats.images.voc import DecodeMask, VocDetection, VocSegmentation
from feedline.io.files import StorageOptions, file_path
from feedline.io.paths import folder_path
from feedline.plan.leaves import Read
from feedline.plan.rowwise import Map, Op


def _decrypt(decrypt: Any) -> Decrypt | None:
    return None if decrypt is None else checks.function("decrypt", decrypt)


@shared_args(SAMPLED_SOURCE)
class CelebADataset(Dataset):
    """Reads the CelebA faces and their attributes.

    The columns are `image` (the file's bytes) and `attr`, which holds the 40 attributes as uint32 values of 0 or 1.

    Args:
        dataset_dir: the folder with `list_attr_celeba.txt`. The images are in it, or in its `img_align_celeba`.
        num_parallel_workers, shuffle: shared; see help().
        usage: the partition to read: "train", "valid", "test" or "all".
        sampler, decode: shared; see help().
        extensions: the file endings to keep, such as `[".jpg"]`. By default, every listed image is kept.
        num_samples, num_shards, shard_id, cache, decrypt, storage_options: shared; see help().
    """

    def __init__(
        self,
        dataset_dir: str | os.PathLike[str],
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        usage: str = "all",
        sampler: Any = None,
        decode: bool = False,
        extensions: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        decrypt: Decrypt | None = None,
        *,
        storage_options: StorageOptions = None,
    ) -> None:
        source = CelebA(
            folder_path("dataset_dir", dataset_dir),
            checks.choice("usage", usage, (*PARTITIONS, "all")),
            checks.names("extensions", extensions) if extensions else None,
            _decrypt(decrypt),
            storage_options,
        )
        rows = decoded(Read(source, parallel(num_parallel_workers)), decode)
        super().__init__(sample(rows, shuffle, sampler, num_samples, num_shards, shard_id, cache))


@shared_args(SAMPLED_SOURCE)
class CocoDataset(Dataset):
    """Images with COCO annotations. Those without any are left out. After `image`, the columns depend on the task.

    - Detection: `bbox` float32 (n, 4) as x, y, width and height; `category_id` and `iscrowd` uint32 (n, 1).
    - Panoptic: the same, and `area`.
    - Stuff: `segmentation` float32, a row for each polygon or run-length mask, filled up with -1; its `iscrowd`.
    - Keypoint: `keypoints` float32 (n, 3 * points) and `num_keypoints`.
    - Captioning: `captions`, text (n, 1).

    Args:
        dataset_dir: the path or URL of the folder with the images.
        annotation_file: the path or URL of the JSON file, such as `instances_train2017.json`.
        task: which annotations to read: "Detection", "Panoptic", "Stuff", "Keypoint" or "Captioning".
        num_samples, num_parallel_workers, shuffle, decode, sampler, num_shards, shard_id: shared; see help().
        cache, extra_metadata, decrypt, storage_options: shared; see help().
        instance_masks: for Detection, adds `masks`: uint8 (n, height, width) of 0 and 1, a plane for each box, with the
            pixels that pycocotools gives.
        image_ids: adds `image_id`, which evaluation needs. It is int64, or text if any id is not an integer.
    """

    def __init__(
        self,
        dataset_dir: str | os.PathLike[str],
        annotation_file: str | os.PathLike[str],
        task: str = "Detection",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        extra_metadata: bool = False,
        decrypt: Decrypt | None = None,
        *,
        storage_options: StorageOptions = None,
        instance_masks: bool = False,
        image_ids: bool = False,
    ) -> None:
        if checks.boolean("instance_masks", instance_masks) and task != "Detection":
            raise ValueError(f'instance_masks gives a mask for each box, so it needs task="Detection", not {task!r}')
        source = Coco(
            folder_path("dataset_dir", dataset_dir),
            file_path("annotation_file", annotation_file, storage_options),
            checks.choice("task", task, TASKS),
            checks.boolean("extra_metadata", extra_metadata),
            _decrypt(decrypt),
            storage_options,
            instance_masks=instance_masks,
            image_ids=checks.boolean("image_ids", image_ids),
        )
        rows = decoded(Read(source, parallel(num_parallel_workers)), decode)
        super().__init__(sample(rows, shuffle, sampler, num_samples, num_shards, shard_id, cache))


@shared_args(SAMPLED_SOURCE)
class VOCDataset(Dataset):
    """A Pascal VOC folder. After `image`, the columns depend on the task.

    - Segmentation: `target`, the mask's file, or with `decode` its class numbers as (height, width).
    - Detection: `bbox` float32 (n, 4) as x, y, width and height; `label`, `difficult` and `truncate` uint32 (n, 1).
      Classes are numbered by name over all annotation files, so every usage has the same numbers.

    Args:
        dataset_dir: the folder with `ImageSets` and `JPEGImages`.
        task: which annotations to read: "Segmentation" or "Detection".
        usage: the split to read, such as "train" or "val". It names a list in `ImageSets`, without `.txt`.
        class_indexing: your own class numbers for Detection, as `{name: label}`. Objects of other classes are left out,
            and so are images that have only those.
        num_samples, num_parallel_workers, shuffle: shared; see help().
        decode: True gives `image` as RGB pixels, and a mask as its class numbers. Use it for masks, since
            `vision.Decode` would give their colours.
        sampler, num_shards, shard_id, cache, extra_metadata, decrypt, storage_options: shared; see help().
    """

    def __init__(
        self,
        dataset_dir: str | os.PathLike[str],
        task: str = "Segmentation",
        usage: str = "train",
        class_indexing: Mapping[str, int] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        extra_metadata: bool = False,
        decrypt: Decrypt | None = None,
        *,
        storage_options: StorageOptions = None,
    ) -> None:
        root, usage = folder_path("dataset_dir", dataset_dir), checks.instance("usage", usage, str)
        named = checks.boolean("extra_metadata", extra_metadata)
        source: ImageFiles
        if checks.choice("task", task, ("Segmentation", "Detection")) == "Detection":
            source = VocDetection(root, usage, class_indexing, named, _decrypt(decrypt), storage_options)
        elif class_indexing is None:
            source = VocSegmentation(root, usage, named, _decrypt(decrypt), storage_options)
        else:
            raise ValueError('class_indexing needs task="Detection", since masks hold their own class numbers')
        plan = Read(source, parallel(num_parallel_workers))
        masks = task == "Segmentation" and checks.boolean("decode", decode)
        rows = decoded(Map(plan, (Op(DecodeMask()),), ("target",), ("target",)) if masks else plan, decode)
        super().__init__(sample(rows, shuffle, sampler, num_samples, num_shards, shard_id, cache))


@shared_args(SAMPLED_SOURCE)
class ManifestDataset(Dataset):
    """Images listed in a manifest, by paths relative to it. Columns: `image` (the file's bytes) and `label` (int32).

    `label` is a scalar, or a vector in every row if any line has several classes. Classes are numbered by name over
    the whole file, so every usage has the same numbers.

    Args:
        dataset_file: the path or URL of the manifest. Each line is a JSON object with `source` (the image's path),
            `usage` and `annotation` (a list of objects with a class `name`).
        usage: which lines to read: "train", "eval" or "inference".
        num_samples, num_parallel_workers, shuffle, sampler: shared; see help().
        class_indexing: your own class numbers, as `{name: label}`. Other classes are left out, and so are lines that
            have only those.
        decode, num_shards, shard_id, cache, storage_options: shared; see help().
    """

    def __init__(
        self,
        dataset_file: str | os.PathLike[str],
        usage: str = "train",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        class_indexing: Mapping[str, int] | None = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        *,
        storage_options: StorageOptions = None,
    ) -> None:
        usage = checks.choice("usage", checks.instance("usage", usage, str).lower(), USAGES)
        source = Manifest(
            file_path("dataset_file", dataset_file, storage_options), usage, class_indexing, storage_options
        )
        rows = decoded(Read(source, parallel(num_parallel_workers)), decode)
        super().__init__(sample(rows, shuffle, sampler, num_samples, num_shards, shard_id, cache))
