"""The two JPEG recipes in each library, as its experts write them: batch 64, float32 CHW, all cores, no cache.

Each function takes a folder and whether to train, and returns one epoch of image batches.
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.case import CORES

BATCH = 64
MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]


def _listing(folder: Path) -> tuple[list[str], list[int]]:
    classes = sorted(folder.iterdir())
    pairs = [(str(path), label) for label, name in enumerate(classes) for path in sorted(name.iterdir())]
    return [path for path, _ in pairs], [label for _, label in pairs]


def feedline_loader(folder: Path, train: bool, draft: bool = False, seed: int = 0) -> Any:
    # Processes share a JPEG index only if its budget is the same, so no other run has filled this one.
    os.environ["FEEDLINE_JPEG_INDEX"] = str(2**30 + os.getpid())
    import feedline as fl
    from feedline import vision

    crop = [vision.RandomResizedCrop(224), vision.RandomHorizontalFlip()]
    steps = [vision.Decode(), *(crop if train else [vision.Resize(256), vision.CenterCrop(224)])]
    if draft:
        steps[:2] = [vision.RandomCropDecodeResize(224, draft=True)]
    dataset = fl.ImageFolderDataset(folder, shuffle=train).map([*steps, vision.Normalize(MEAN, STD), vision.HWC2CHW()])
    return dataset.batch(BATCH).loader(seed=seed)


def feedline(folder: Path, train: bool) -> Iterable[Any]:
    return (images for images, _ in feedline_loader(folder, train))


def torchvision(folder: Path, train: bool) -> Iterable[Any]:
    import torch
    from torchvision import datasets, io
    from torchvision.transforms import v2

    # Tensors of uint8 from the start, as torchvision's guide advises.
    crop = [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()] if train else [v2.Resize(256), v2.CenterCrop(224)]
    transform = v2.Compose([*crop, v2.ToDtype(torch.float32), v2.Normalize(MEAN, STD, inplace=True)])
    dataset = datasets.ImageFolder(folder, transform, loader=lambda path: io.decode_image(path, mode="RGB"))
    return (images for images, _ in torch.utils.data.DataLoader(dataset, BATCH, train, num_workers=CORES))


def mindspore(folder: Path, train: bool) -> Iterable[Any]:
    import mindspore.dataset as ds
    from mindspore.dataset import vision

    ds.config.set_num_parallel_workers(CORES)
    if train:
        steps = [vision.RandomCropDecodeResize(224), vision.RandomHorizontalFlip()]
    else:
        steps = [vision.Decode(), vision.Resize(256), vision.CenterCrop(224)]
    dataset = ds.ImageFolderDataset(str(folder), shuffle=train)
    dataset = dataset.map([*steps, vision.Normalize(MEAN, STD), vision.HWC2CHW()], "image").batch(BATCH)
    return (images for images, _ in dataset.create_tuple_iterator(num_epochs=1, output_numpy=True, do_copy=False))


def dali(folder: Path, train: bool) -> Iterator[Any]:
    from nvidia.dali import fn, pipeline_def

    @pipeline_def(batch_size=BATCH, num_threads=CORES, device_id=None, seed=0)
    def pipeline() -> Any:
        files, labels = fn.readers.file(file_root=str(folder), random_shuffle=train, initial_fill=BATCH, name="files")
        if train:
            images = fn.decoders.image_random_crop(files, random_area=[0.08, 1.0], random_aspect_ratio=[0.75, 4 / 3])
            images, mirror = fn.resize(images, size=[224, 224]), fn.random.coin_flip()
        else:
            images, mirror = fn.resize(fn.decoders.image(files), resize_shorter=256), 0
        return fn.crop_mirror_normalize(images, crop=(224, 224), mean=MEAN, std=STD, mirror=mirror), labels

    built = pipeline()
    built.build()
    for _ in range(built.epoch_size("files") // BATCH):
        yield built.run()[0]


def turboloader(folder: Path, train: bool) -> Iterable[Any]:
    """It reads the tar beside the folder. It has no centre crop, so it runs only the training recipe."""
    import turboloader

    assert train
    loader = turboloader.DataLoader(
        str(folder.with_suffix(".tar")), BATCH, CORES, shuffle=True, transform=turboloader.ImageNetNormalize(),
        image_size=224, output_format="pytorch", train_aug=True,
    )  # fmt: skip
    return (images for images, _ in loader)


def tensorflow(folder: Path, train: bool) -> Iterable[Any]:
    import tensorflow as tf

    def load(path: Any, label: Any) -> Any:
        data = tf.io.read_file(path)
        shape = tf.image.extract_jpeg_shape(data)
        if train:
            begin, size, _ = tf.image.sample_distorted_bounding_box(
                shape, tf.zeros([1, 0, 4]), min_object_covered=0, aspect_ratio_range=(0.75, 4 / 3),
                area_range=(0.08, 1.0), max_attempts=10, use_image_if_no_bounding_boxes=True,
            )  # fmt: skip
            window = tf.concat([begin[:2], size[:2]], 0)
        else:
            side = tf.reduce_min(shape[:2]) * 224 // 256
            window = tf.stack([(shape[0] - side) // 2, (shape[1] - side) // 2, side, side])
        image = tf.image.resize(tf.image.decode_and_crop_jpeg(data, window, channels=3), [224, 224])
        if train:
            image = tf.image.random_flip_left_right(image)
        return (tf.transpose(image, [2, 0, 1]) - tf.reshape(MEAN, [3, 1, 1])) / tf.reshape(STD, [3, 1, 1]), label

    files = tf.data.Dataset.from_tensor_slices(_listing(folder))
    files = files.shuffle(files.cardinality()) if train else files
    dataset = files.map(load, tf.data.AUTOTUNE, deterministic=False).batch(BATCH).prefetch(tf.data.AUTOTUNE)
    return (images for images, _ in dataset)


def grain(folder: Path, train: bool) -> Iterable[Any]:
    import cv2
    import grain
    import numpy as np

    cv2.setNumThreads(0)
    mean, scale = np.float32(MEAN).reshape(3, 1, 1), 1 / np.float32(STD).reshape(3, 1, 1)

    def crop(image: Any, rng: Any) -> Any:
        height, width = image.shape[:2]
        for _ in range(10 if train else 0):
            area, ratio = height * width * rng.uniform(0.08, 1), np.exp(rng.uniform(np.log(0.75), np.log(4 / 3)))
            h, w = round((area / ratio) ** 0.5), round((area * ratio) ** 0.5)
            if 0 < h <= height and 0 < w <= width:
                top, left = rng.integers(height - h + 1), rng.integers(width - w + 1)
                return image[top : top + h, left : left + w]
        side = min(height, width) * 224 // 256
        return image[(height - side) // 2 :, (width - side) // 2 :][:side, :side]

    def load(item: Any, rng: Any) -> Any:
        image = cv2.resize(crop(cv2.imread(item[0], cv2.IMREAD_COLOR_RGB), rng), (224, 224))
        if train and rng.random() < 0.5:
            image = cv2.flip(image, 1)
        planes = image.transpose(2, 0, 1).astype(np.float32, order="C")
        planes -= mean
        planes *= scale
        return planes, item[1]

    files = grain.MapDataset.source(list(zip(*_listing(folder), strict=True))).seed(0)
    dataset = (files.shuffle() if train else files).random_map(load).batch(BATCH)
    return (images for images, _ in dataset.to_iter_dataset(grain.ReadOptions(CORES, 2 * CORES)))
