"""The datasets behind the plan files, disk caches and indexes that were recorded from the release."""

import gc
import os
import shutil

import numpy as np

import feedline as fl
from feedline import vision
from tests.release.runs import digest, some
from tests.support.stored_pipelines import STORED, Noise

# The names of caches and indexes depend on absolute paths and times. This path is the same in any folder.
HERE = "/proc/self/cwd"
_TIME = 1_700_000_000 * 10**9
OFFSET = 3


def lay_out(folder):
    shutil.copytree(STORED / "data", folder, dirs_exist_ok=True)
    for path in folder.rglob("*"):
        os.utime(path, ns=(_TIME, _TIME))


def numbers(**arguments):
    return fl.NumpySlicesDataset({"x": np.arange(12)}, **arguments)


def shifted(x):
    return [x + step + OFFSET for step in range(2)]


class Scaled:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, x):
        return x * self.factor


def count():
    yield from ((x,) for x in range(12))


def photos(*operators):
    return fl.ImageFolderDataset(f"{HERE}/photos").map([vision.Decode(), *operators], "image")


PLANS = {
    "images": lambda: photos(vision.RandomResizedCrop(16), vision.RandomHorizontalFlip(), vision.HWC2CHW()).batch(2),
    "tables": lambda: fl.CSVDataset(f"{HERE}/?.csv").repeat(2).shard(2, 1).batch(3, True),
    "mix": lambda: fl.mix([numbers(), numbers(sampler=fl.RandomSampler(True, 9))], [2, 1], stop="all").shuffle(5),
    "split": lambda: numbers().split([8, 4])[0].map(fl.transforms.TypeCast("int16")).padded_batch(3),
}
CACHES = {
    "arrays": lambda: numbers().map(fl.transforms.TypeCast("float32")).cache("rows"),
    "files": lambda: photos(vision.Resize((6, 6))).cache("rows").map(vision.RandomHorizontalFlip()),
    "stream of files": lambda: fl.JsonLinesDataset(f"{HERE}/*.jsonl.gz").batch(4).unbatch().cache("rows"),
    "indexed files": lambda: fl.TextFileDataset(f"{HERE}/0.csv").cache("rows"),
    "function": lambda: numbers().map(shifted).cache("rows"),
    "object": lambda: numbers().map(Scaled(3)).filter(bool).cache("rows"),
    "draws": lambda: numbers().map(Noise()).cache("rows"),
    "key": lambda: fl.GeneratorDataset(count, "x").map(shifted).cache("rows", key="v1"),
    "mix": lambda: fl.mix([numbers(), numbers().map(shifted).map(sum)]).cache("rows"),
}
INDEXES = {
    "text": lambda: fl.TextFileDataset(f"{HERE}/?.csv", shuffle=False).shuffle(),
    "csv": lambda: fl.CSVDataset(f"{HERE}/?.csv", shuffle=False).shuffle(),
    "json lines, compressed": lambda: fl.JsonLinesDataset(f"{HERE}/*.jsonl.gz").shuffle(),
    "tfrecord": lambda: fl.TFRecordDataset(f"{HERE}/rows.tfrecord", shuffle=False).shuffle(),
    "tar": lambda: fl.WebDataset(f"{HERE}/rows.tar.gz").shuffle(),
    "parquet": lambda: fl.ParquetDataset(f"{HERE}/rows.parquet").shuffle(),
}


def first_epoch(make):
    with make().loader(seed=7) as loader:
        result = digest(some(loader))
    del loader
    gc.collect()
    return result
