"""Runs whose batches and checkpoints were recorded from the release. Fingerprints hold these names, so they stay."""

import hashlib
import itertools
import json
import random
import warnings

import numpy as np
import torch
from PIL import Image
from torch.utils import data as torch_data
from torchvision import datasets, transforms

import feedline as fl
import feedline.datapipes as dp
from feedline import vision
from feedline.torch import DataLoader
from tests.support import stored_pipelines as stored
from tests.support.stored_pipelines import Noise, generator, numbers, tokens
from tests.support.torch_datasets import Rows, SplitStream, Stream
from tests.support.torch_draws import seed_torch

PHOTOS = str(stored.STORED / "data" / "photos")
SAVED_AFTER, MOST_BATCHES = 2, 48


def draws(x):
    return [int(x), random.randrange(1000), int(np.random.randint(1000)), int(torch.randint(1000, ()))]


def is_odd(x):
    return x % 2 == 1


def twice(x):
    return [x, x + random.randrange(1000)]


def add_draw(x, rng):
    return x * 1000 + int(rng.bit_generator.random_raw() % 1000)


def with_batch_number(values, info):
    return ([value * 100 + info.get_batch_num() for value in values],)


def growing(info):
    return 1 + info.get_batch_num() % 3


def drawing_generator():
    yield from ((draws(x),) for x in range(40))


class Reshuffled:
    def __init__(self):
        self.order, self.epoch = list(range(40)), None

    def __len__(self):
        return 40

    def __getitem__(self, index):
        return self.order[index] * 10 + self.epoch

    def set_epoch(self, epoch):
        self.epoch = epoch

    def on_epoch_end(self):
        random.shuffle(self.order)


class Chosen(fl.Sampler):
    def __iter__(self):
        return iter(random.sample(range(self.dataset_size), 30))


class Stateful(torch_data.IterableDataset):
    at = 0

    def __iter__(self):
        while self.at < 30:
            self.at += 1
            yield torch.tensor(draws(self.at))
        self.at = 0

    def state_dict(self):
        return {"at": self.at}

    def load_state_dict(self, state):
        self.at = state["at"]


class OwnImages(torch_data.Dataset):
    def __init__(self):
        self.paths = [path for path, _ in datasets.ImageFolder(PHOTOS).samples]
        self.transform = torchvision_recipe()

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.transform(Image.open(self.paths[index]).convert("RGB"))


class Doubler(dp.iter.IterDataPipe):
    def __init__(self, source):
        self.source = source

    def __iter__(self):
        for x in self.source:
            yield from twice(x)


def torchvision_recipe(*more):
    crop = [transforms.RandomResizedCrop(16), transforms.RandomHorizontalFlip()]
    return transforms.Compose([*crop, *more, transforms.PILToTensor()])


def photos(*operators):
    return fl.ImageFolderDataset(PHOTOS).map([vision.Decode(), *operators], "image")


def labelled(**arguments):
    return fl.NumpySlicesDataset({"x": np.arange(40), "label": np.arange(40) % 4}, **arguments)


def pipe(size=40):
    return dp.iter.IterableWrapper(range(size))


def sample_draws(index):
    return torch.tensor(draws(index))


def distributed(dataset):
    return DataLoader(dataset, 3, sampler=torch_data.DistributedSampler(dataset, 2, 1))


DATASETS = {
    "draws in a map": lambda: numbers().map(draws).batch(4),
    "draws in a map, unbatched": lambda: numbers().map(draws),
    "draws in a map on a stream": lambda: generator().map(draws).filter(np.any).batch(4),
    "draws in a generator": lambda: fl.GeneratorDataset(drawing_generator, "x").batch(3),
    "draws in an indexed object": lambda: fl.GeneratorDataset(Rows(draws), "x").batch(3),
    "epoch hooks": lambda: fl.GeneratorDataset(Reshuffled(), "x", shuffle=False).batch(3),
    "random_map": lambda: numbers().random_map(add_draw).batch(5),
    "filter": lambda: numbers().filter(is_odd).batch(3),
    "index, buffer shuffle": lambda: numbers(shuffle=False).shuffle(7).map(Noise()),
    "index, split": lambda: numbers().split([0.75, 0.25], seed=3)[0].map(Noise()),
    "index, concat and zip": lambda: (
        (numbers(shuffle=False) + numbers(shuffle=False))
        .zip(numbers(shuffle=False).rename("x", "y").repeat(2))
        .shuffle()
        .map(Noise())
    ),
    "index, masked shard": lambda: numbers().shard(3, 2, mask_column="real").batch(4),
    "index, shuffled batches": lambda: numbers().batch(3).shuffle().map(Noise()),
    "index, cached": lambda: numbers().map(np.negative).cache().map(Noise()).batch(4),
    "index, cached filter": lambda: numbers().filter(is_odd).cache().map(Noise()).batch(4),
    "sample_with": lambda: numbers().map(Noise()).sample_with(2),
    "per_batch_map": lambda: numbers().batch(growing, per_batch_map=with_batch_number),
    "padded_batch": lambda: numbers().map(tokens).padded_batch(4, length_columns={"x": "n"}),
    "pack without splitting": lambda: numbers().map(tokens).pack(6, "x", split=False).batch(2),
    "sharded batch_by_size": lambda: numbers().map(tokens).batch_by_size(8, "x", window=16).shard(2, 1),
    "sampler, own": lambda: numbers(sampler=Chosen()).map(Noise()),
    "sampler, of batches": lambda: fl.GeneratorDataset(Rows(), "x", batch_sampler=[[3, 1], [2], [9, 8, 7], [0]]),
    "sampler, sequential": lambda: numbers(sampler=fl.SequentialSampler(3, 20)),
    "sampler, with replacement": lambda: numbers(sampler=fl.RandomSampler(True, 30)).map(Noise()),
    "sampler, subset": lambda: numbers(sampler=fl.SubsetRandomSampler([1, 5, 5, 9, 30])).map(Noise()),
    "sampler, weighted": lambda: numbers(sampler=fl.WeightedRandomSampler(np.arange(40.0), 20)),
    "sampler, weighted and distinct": lambda: numbers(sampler=fl.WeightedRandomSampler(np.arange(40.0), 20, False)),
    "sampler, by class": lambda: labelled(sampler=fl.PKSampler(3, shuffle=True)),
    "sampler, distributed": lambda: numbers(sampler=fl.DistributedSampler(3, 1)),
    "csv, shuffled": lambda: fl.CSVDataset(stored.files("?.csv")),
    "text, shuffled": lambda: fl.TextFileDataset(stored.files("?.csv")),
    "tfrecord, shuffled": lambda: fl.TFRecordDataset(stored.files("rows.tfrecord")),
    "parquet, shuffled": lambda: fl.ParquetDataset(stored.files("rows.parquet"), shuffle=True),
    "parquet, fully shuffled": lambda: fl.ParquetDataset(stored.files("rows.parquet")).shuffle(),
    "tar, shuffled": lambda: fl.WebDataset(stored.files("rows.tar.gz"), shuffle=True),
    "mindrecord": lambda: fl.MindDataset(str(stored.STORED.parent / "api" / "saved" / "sample.mindrecord")).repeat(3),
    "images, training": lambda: photos(
        vision.RandomResizedCrop(16), vision.RandomHorizontalFlip(), vision.Rescale(0.5, 1), vision.HWC2CHW()
    ).batch(2),
    "images, evaluation": lambda: photos(vision.Resize(20), vision.CenterCrop(16)).batch(2),
    "images, augmented": lambda: photos(
        vision.RandomResizedCrop(16), vision.RandomColorAdjust(0.4, 0.4, 0.4, 0.1), vision.RandomRotation(20)
    ).batch(2),
}
TORCH = {
    "draws": lambda: DataLoader(Rows(sample_draws), 3, shuffle=True, seed=7),
    "draws, in workers": lambda: DataLoader(Rows(sample_draws), 3, shuffle=True, num_workers=2, seed=7),
    "draws, unbatched": lambda: DataLoader(Rows(sample_draws), None, seed=7),
    "seed from torch": lambda: DataLoader(Rows(sample_draws), 3, shuffle=True),
    "seed from a generator": lambda: DataLoader(Rows(), 3, True, generator=torch.Generator().manual_seed(5)),
    "weighted sampler": lambda: DataLoader(Rows(), 3, sampler=torch_data.WeightedRandomSampler(range(23), 20), seed=7),
    "distributed sampler": lambda: distributed(Rows(sample_draws, 40)),
    "batch sampler": lambda: DataLoader(Rows(sample_draws), batch_sampler=[[3, 1], [2], [9, 8, 7], [0]], seed=7),
    "collate_fn": lambda: DataLoader(Rows(), 4, True, collate_fn=twice_each, drop_last=True, seed=7),
    "epoch hooks": lambda: DataLoader(Reshuffled(), 3, seed=7),
    "iterable with draws": lambda: DataLoader(Stream(sample_draws), 3, num_workers=2, seed=7),
    "iterable that shards itself": lambda: DataLoader(SplitStream(sample_draws), 3, num_workers=2, seed=7),
    "iterable with a state": lambda: DataLoader(Stateful(), 3, seed=7),
    "a Dataset": lambda: DataLoader(numbers(shuffle=False).map(Noise()), 4, shuffle=True, seed=7),
    "lowered": lambda: DataLoader(datasets.ImageFolder(PHOTOS, torchvision_recipe()), 2, True, seed=7),
    "not lowered": lambda: DataLoader(datasets.ImageFolder(PHOTOS, torchvision_recipe()), 2, seed=7, optimize=False),
    "own images": lambda: DataLoader(OwnImages(), 2, True, seed=7),
}
PIPES = {
    "shuffle": lambda: pipe().shuffle(buffer_size=8).map(draws).batch(3),
    "own pipe": lambda: Doubler(pipe(100)),
    "flatmap": lambda: pipe().flatmap(twice).filter(is_odd),
    "demux": lambda: dp.iter.Concater(*pipe().demux(2, is_odd)),
    "map-style": lambda: dp.map.SequenceWrapper(range(40)).shuffle().map(draws),
    "bucketbatch": lambda: pipe().bucketbatch(3, batch_num=2),
    "cycle and header": lambda: pipe(7).shuffle().cycle().header(30),
}


def twice_each(values):
    return [twice(value) for value in values]


class Loops:
    """A front end that is iterated without a loader, and so has no state."""

    def __init__(self, rows):
        self.rows = rows

    def __iter__(self):
        return iter(self.rows)


def seeded(rows):
    fl.config.set_seed(7)
    return Loops(rows)


RUNS = {
    **stored.LOADERS,
    **{name: lambda make=make: make().loader(seed=7) for name, make in DATASETS.items()},
    **{f"torch, {name}": make for name, make in TORCH.items()},
    **{f"pipe, {name}": lambda make=make: DataLoader(make(), None, seed=7) for name, make in PIPES.items()},
    "skip": lambda: numbers().map(stored.not_four).batch(4).loader(seed=7, on_error="skip"),
    "replace": lambda: numbers().map(stored.not_four).batch(4).loader(seed=7, on_error="replace"),
    "loop over a Dataset": lambda: seeded(numbers().map(draws)),
    "loop over a pipe": lambda: seeded(PIPES["shuffle"]()),
    "loop over a pipe, seed from torch": lambda: Loops(pipe().shuffle()),
    "loop over a pipe with a seed": lambda: Loops(pipe().shuffle().set_seed(3)),
    "to_torch": lambda: Loops(torch_data.DataLoader(numbers().map(Noise()).to_torch(), 3, num_workers=2)),
}


def plain(value):
    """Values with their types, as data that fits JSON."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return [str(value.dtype), plain(value.tolist())]
    return value.hex() if isinstance(value, bytes) else value


def digest(batches):
    text = json.dumps([plain(batch) for batch in batches])
    return f"{len(batches)} {hashlib.sha256(text.encode()).hexdigest()[:16]}"


def start(name):
    # A run that takes its seed from torch must not go on without it.
    (torch.manual_seed if "seed from torch" in name else seed_torch)(11)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fl.FeedlineWarning)
        return RUNS[name]()


def some(batches, count=MOST_BATCHES):
    return list(itertools.islice(batches, count))


def run(name):
    """The digests of two epochs, a state from inside the second, and the digest of what followed that state."""
    loader = start(name)
    first, batches = some(loader), iter(loader)
    before = some(batches, SAVED_AFTER)
    state = json.loads(json.dumps(loader.state_dict())) if hasattr(loader, "state_dict") else None
    rest = some(batches)
    return {"epochs": [digest(first), digest(before + rest)], "state": state, "rest": digest(rest)}


def kernels(name):
    """What was fused, which no digest shows."""
    lines = start(name).explain().splitlines()
    return [line.strip() for line in lines if line.strip().startswith(("fused into", "the kernel reads", "lowered"))]
