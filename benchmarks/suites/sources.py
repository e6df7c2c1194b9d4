"""CIFAR-10 against the peers, and MindRecord files of JPEGs against our own speed on a folder."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmarks.case import CORES, Case, Contender, rate
from benchmarks.suites.images import photographs
from benchmarks.suites.lowered import patches

BATCH = 128
MEAN, STD = [125.3, 123.0, 113.9], [63.0, 62.1, 66.7]


def cifar_files(data: Path, folder: Path) -> None:
    import numpy as np

    patches(data, folder)
    planes = np.load(folder / "patches.npy").transpose(0, 3, 1, 2).reshape(5, 10_000, -1)
    labels = (np.arange(10_000) % 10).astype(np.uint8)
    for number, batch in enumerate(planes, 1):
        np.column_stack([labels, batch]).tofile(folder / f"data_batch_{number}.bin")


def _speed(batches: Iterable[Any]) -> float:
    return rate(batches, lambda batch: len(batch[0]), warm_up=4)


def _augmentations(vision: Any) -> list[Any]:
    return [vision.RandomCrop(32, 4), vision.RandomHorizontalFlip(), vision.Normalize(MEAN, STD), vision.HWC2CHW()]


def feedline_cifar(folder: Path) -> float:
    import feedline as fl

    dataset = fl.Cifar10Dataset(folder, "train").map(_augmentations(fl.vision), "image").batch(BATCH)
    return _speed(dataset.repeat(15).loader(seed=0))


def mindspore_cifar(folder: Path) -> float:
    import mindspore.dataset as ds

    ds.config.set_num_parallel_workers(CORES)
    dataset = ds.Cifar10Dataset(str(folder), "train").map(_augmentations(ds.vision), "image").batch(BATCH)
    return _speed(dataset.create_tuple_iterator(num_epochs=1, output_numpy=True, do_copy=False))


def tensorflow_cifar(by_batch: bool, folder: Path) -> float:
    """The usual recipe maps each image. The quicker one crops and flips a whole batch with two gathers."""
    import numpy as np
    import tensorflow as tf

    def one(image: Any, label: Any) -> Any:
        image = tf.image.random_crop(tf.pad(image, [[4, 4], [4, 4], [0, 0]]), [32, 32, 3])
        return tf.image.random_flip_left_right(image), label

    def many(images: Any, labels: Any) -> Any:
        count, steps = tf.shape(images)[0], tf.range(32)
        rows = tf.random.uniform([count, 1], 0, 9, tf.int32) + steps
        flipped = tf.random.uniform([count, 1]) < 0.5
        columns = tf.random.uniform([count, 1], 0, 9, tf.int32) + tf.where(flipped, 31 - steps, steps)
        images = tf.gather(tf.pad(images, [[0, 0], [4, 4], [4, 4], [0, 0]]), rows, axis=1, batch_dims=1)
        return tf.gather(images, columns, axis=2, batch_dims=1), labels

    def normalize(images: Any, labels: Any) -> Any:
        planes = tf.cast(tf.transpose(images, [0, 3, 1, 2]), tf.float32)
        return (planes - tf.reshape(MEAN, [3, 1, 1])) / tf.reshape(STD, [3, 1, 1]), labels

    records = np.concatenate([np.fromfile(path, np.uint8) for path in sorted(folder.glob("*.bin"))]).reshape(-1, 3073)
    images = records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    dataset = tf.data.Dataset.from_tensor_slices((images, records[:, 0])).shuffle(len(records))
    if by_batch:
        dataset = dataset.repeat(2).batch(BATCH).map(many, tf.data.AUTOTUNE, deterministic=False)
    else:
        dataset = dataset.map(one, tf.data.AUTOTUNE, deterministic=False).batch(BATCH)
    return _speed(dataset.map(normalize, tf.data.AUTOTUNE, deterministic=False).prefetch(tf.data.AUTOTUNE))


def jpeg_records(data: Path, folder: Path) -> None:
    import feedline as fl

    photographs(data, folder / "photos", 20)
    fl.ImageFolderDataset(folder / "photos").save(folder / "photos.mindrecord", 4)


def jpegs(records: bool, folder: Path) -> float:
    import feedline as fl
    from feedline import vision

    source = fl.MindDataset(folder / "photos.mindrecord0") if records else fl.ImageFolderDataset(folder / "photos")
    crop = [vision.Decode(), vision.RandomResizedCrop(224), vision.RandomHorizontalFlip()]
    return _speed(source.map([*crop, vision.Normalize(MEAN, STD), vision.HWC2CHW()], "image").batch(64).loader(seed=0))


CIFAR = {
    "feedline": Contender(feedline_cifar),
    "MindSpore": Contender(mindspore_cifar, "mindspore"),
    "tf.data": Contender(functools.partial(tensorflow_cifar, False), "tensorflow"),
    "tf.data, by batch": Contender(functools.partial(tensorflow_cifar, True), "tensorflow"),
}
JPEGS = {"MindRecord": Contender(functools.partial(jpegs, True)), "folder": Contender(functools.partial(jpegs, False))}

CASES = [
    Case("cifar-10", "img/s", cifar_files, CIFAR, bar=10),
    Case("mindrecord-jpeg", "img/s", jpeg_records, JPEGS, bar=0.9),
]
