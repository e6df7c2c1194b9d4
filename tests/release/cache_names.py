"""Plans whose caches' names were recorded from the release. A cache whose name changes is lost to its user."""

import contextlib
import functools
import json
import os
import shutil
import types
import wave
from pathlib import Path

import numpy as np
import pyarrow as pa

import feedline as fl
from feedline import vision
from feedline.plan.caching import CacheOptions
from feedline.plan.node import number
from feedline.runtime.cache.key import cache_key
from tests.release import files, operators, surface
from tests.release.files import HERE, shifted
from tests.support.stored_pipelines import STORED

MEAN = [0.5, 0.5, 0.5]
PHOTO = "photos/class0/0.jpg"


def lay_out(folder):
    box = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 2, 2], "iscrowd": 0}
    coco = {"images": [{"id": 1, "file_name": PHOTO}], "annotations": [box], "categories": [{"id": 1, "name": "a"}]}
    manifest = {"source": f"{HERE}/{PHOTO}", "usage": "train", "annotation": [{"name": "a", "type": "modelarts/x"}]}
    corners = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>3</xmax><ymax>3</ymax></bndbox>"
    contents = {
        "coco.json": json.dumps(coco).encode(),
        "list.manifest": json.dumps(manifest).encode(),
        "clue.json": b'{"sentence1": "a", "sentence2": "b", "label": "1"}',
        "cifar/data_batch_1.bin": bytes(3073),
        "mnist/train-images-idx3-ubyte": np.array([2051, 1, 28, 28], ">i4").tobytes() + bytes(784),
        "mnist/train-labels-idx1-ubyte": np.array([2049, 1], ">i4").tobytes() + bytes(1),
        "voc/ImageSets/Main/train.txt": b"a\n",
        "voc/Annotations/a.xml": f"<annotation><object><name>a</name>{corners}</object></annotation>".encode(),
        "voc/JPEGImages/a.jpg": (STORED / "data" / PHOTO).read_bytes(),
        "sounds/a/0.wav": b"",
    }
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    with wave.open(str(folder / "sounds/a/0.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16))
    shutil.copytree(STORED.parent / "api" / "saved", folder / "saved")
    files.lay_out(folder)


def numbers(**arguments):
    return files.numbers(**arguments or {"shuffle": False})


def count():
    return ((number,) for number in range(5))


class Counting:
    def __init__(self):
        self.split = "train"

    def __iter__(self):
        return count()

    def set_epoch(self, epoch):
        pass

    def on_epoch_end(self):
        pass


class Indexed:
    def __init__(self):
        self.split = "train"

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return index


class Doubled(fl.Transform):
    def compute(self, x):
        return 2 * x


def resized(image):
    return vision.Resize(4, vision.Inter.NEAREST)(image)


def children(x):
    return fl.NumpySlicesDataset({"x": [x, x]}, shuffle=False)


def one_draw(x, rng):
    return x + rng.integers(9)


def same_row(row):
    return row


def same_batch(values, info):
    return (values,)


def one_more(info):
    return 1 + info.get_batch_num()


def schema():
    result = fl.Schema()
    result.add_column("x", "int64")
    return result


def sequences():
    return numbers().map(shifted)


PLANS = {
    **{f"sampler {at}": lambda sampler=sampler: numbers(sampler=sampler()).split([0.5, 0.5], seed=1)[0].batch(2)
       for at, sampler in enumerate([
        lambda: fl.SubsetSampler([1, 5, 5, 2]),
        lambda: fl.RandomSampler(True, 8),
        lambda: fl.WeightedRandomSampler(np.arange(12.0), 6, False),
    ])},
    "by class": lambda: numbers(sampler=fl.PKSampler(2, class_column="x")).split([0.5, 0.5], seed=1)[0].batch(2),
    "strings": lambda: fl.NumpySlicesDataset({"x": ["a", "bc"], "y": [[1], [2]]}),
    "tuple of arrays": lambda: fl.NumpySlicesDataset((np.arange(3), np.ones((3, 2))), ["a", "b"]),
    "padded": lambda: fl.PaddedDataset([{"x": np.arange(2)}]),
    "arrow": lambda: fl.from_arrow(pa.table({"x": [1, 2]})),
    "images": lambda: fl.ImageFolderDataset(f"{HERE}/photos", decode=True, class_indexing={"class1": 0}),
    "one list twice": lambda: files.photos(vision.Normalize(MEAN, MEAN), vision.Normalize(MEAN, [1, 1, 1])),
    "random images": lambda: files.photos(vision.RandomResizedCrop(4), vision.RandomHorizontalFlip()),
    "csv": lambda: fl.CSVDataset(f"{HERE}/?.csv"),
    "csv as a stream": lambda: fl.CSVDataset([f"{HERE}/0.csv"], shuffle=False).take(5).batch(2),
    "text": lambda: fl.TextFileDataset(Path(HERE, "0.csv"), num_samples=3),
    "json lines": lambda: fl.JsonLinesDataset(f"{HERE}/*.jsonl.gz"),
    "json lines, one rank": lambda: fl.JsonLinesDataset(f"{HERE}/*.jsonl.gz").shard(2, 1),
    "json lines, indexed": lambda: fl.JsonLinesDataset(f"{HERE}/*.jsonl.gz").shuffle(),
    "tfrecord": lambda: fl.TFRecordDataset(f"{HERE}/rows.tfrecord"),
    "tfrecord with a schema": lambda: fl.TFRecordDataset(f"{HERE}/rows.tfrecord", schema()),
    "parquet": lambda: fl.ParquetDataset(f"{HERE}/rows.parquet"),
    "parquet, indexed": lambda: fl.ParquetDataset(f"{HERE}/rows.parquet").shuffle(),
    "tar": lambda: fl.WebDataset(f"{HERE}/rows.tar.gz"),
    "mindrecord": lambda: fl.MindDataset(f"{HERE}/saved/sample.mindrecord"),
    "coco": lambda: fl.CocoDataset(HERE, f"{HERE}/coco.json"),
    "manifest": lambda: fl.ManifestDataset(f"{HERE}/list.manifest"),
    "clue": lambda: fl.CLUEDataset(f"{HERE}/clue.json"),
    "cifar": lambda: fl.Cifar10Dataset(f"{HERE}/cifar"),
    "mnist": lambda: fl.MnistDataset(f"{HERE}/mnist"),
    "voc": lambda: fl.VOCDataset(f"{HERE}/voc", "Detection"),
    "sounds": lambda: fl.AudioFolderDataset(f"{HERE}/sounds"),
    "generator": lambda: fl.GeneratorDataset(count, "x"),
    "generator with types": lambda: fl.GeneratorDataset(count, ["x"], ["int8"]).random_map(one_draw),
    "iterable with hooks": lambda: fl.GeneratorDataset(Counting(), "x"),
    "indexed object": lambda: fl.GeneratorDataset(Indexed(), "x"),
    "own operator": lambda: numbers().map(Doubled()),
    "function that calls operators": lambda: files.photos(resized),
    "random_map": lambda: numbers().random_map(one_draw).filter(bool),
    "map_rows": lambda: numbers().map_rows(same_row),
    "flat_map": lambda: numbers().flat_map(children),
    "rename and project": lambda: numbers().rename("x", "y").project("y"),
    "zip": lambda: numbers().zip(numbers().rename("x", "y")),
    "concat": lambda: (numbers() + numbers()).skip(2).take(9).batch(2).map(shifted),
    "two caches": lambda: numbers().filter(bool).cache().batch(2),
    "per_batch_map": lambda: numbers().batch(one_more, per_batch_map=same_batch),
    "padded_batch": lambda: sequences().padded_batch(2, True, pad_info={"x": ([3], 9)}).map(len),
    "buckets": lambda: sequences().bucket_batch_by_length(["x"], [2], [2, 2]),
    "buckets by a function": lambda: sequences().bucket_batch_by_length(["x"], [2, 4], [2, 2, 2], len, None, True),
    "pack": lambda: sequences().pack(4, "x"),
    "batch_by_size": lambda: sequences().batch_by_size(4, "x"),
}  # fmt: skip


def folders(name):
    """The names without a key and with one, as far as the plan can do without."""
    for key in (None, "v1"):
        with contextlib.suppress(ValueError, fl.DataError), PLANS[name]().cache(".rows", key=key).loader() as loader:
            next(iter(loader))
    found = sorted(os.listdir(".rows"))
    shutil.rmtree(".rows")
    return found


def _name(operation):
    return cache_key(number(numbers().map(operation)._plan), CacheOptions(key="v1"))[:8]


def of_operator(text):
    return _name(operators.operators()[text].operator)


def of_public_name(path):
    """As a user's function or class that mentions it would hold it."""
    return _name(functools.partial(max, default=surface.resolve(path)))


def record(public_names):
    """Run it in a folder that was laid out."""
    values = {surface.resolve(path): path for path in reversed(public_names) if _may_be_mentioned(path)}
    on_one_column = [text for text, case in operators.operators().items() if not case.operator.input_columns]
    return {
        "plans": {name: folders(name) for name in PLANS},
        "operators": {text: of_operator(text) for text in on_one_column},
        "names": {path: of_public_name(path) for path in sorted(values.values())},
    }


def _may_be_mentioned(path):
    value = surface.resolve(path)
    if not isinstance(value, type | types.FunctionType) or "." in value.__qualname__:
        return False
    return value.__module__.startswith("feedline") and path.split(".")[1] not in ("datapipes", "torch", "testing")
