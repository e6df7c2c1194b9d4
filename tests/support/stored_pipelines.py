"""The pipelines behind the samples in tests/stored. Fingerprints hold their names, so none of them may change.

`python -m tests.support.stored_pipelines` adds a sample for each new pipeline, and never rewrites one.
"""

import itertools
import json
import sqlite3
import warnings
from pathlib import Path

import numpy as np

import feedline as fl

STORED = Path(__file__).parents[1] / "stored"
CHECKPOINTS = STORED / "checkpoints-v1.json"
BEFORE, AFTER = 5, 6


class Noise(fl.Transform):
    random = frees_gil = True

    def compute(self, x, rng):
        return x * 100 + rng.below(100)


class Parts(fl.StreamSource):
    columns = ("x",)

    def parts(self):
        return range(4)

    def read(self, part, offset):
        for at in range(offset or 0, 8, 2):
            yield fl.Block([10 * part + np.arange(at, at + 2)], at)


class Backwards:
    def __iter__(self):
        return iter(range(39, -1, -1))


def count():
    yield from ((x,) for x in range(40))


def same(x):
    return x


def not_four(x):
    if x == 4:
        raise ValueError("four")
    return x


def tokens(x):
    return np.full(1 + x % 5, x)


def children(x):
    return fl.NumpySlicesDataset({"x": [x, -x, 2 * x]}, shuffle=False)


def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("create table rows (x)")
    connection.executemany("insert into rows values (?)", count())
    return connection


def numbers(**arguments):
    return fl.NumpySlicesDataset({"x": np.arange(40)}, **arguments)


def generator():
    return fl.GeneratorDataset(count, "x")


def files(pattern):
    return str(STORED / "data" / pattern)


def torch_loader(iterable, **arguments):
    import torch

    from feedline.torch import DataLoader

    class Counting(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(range(40))

    return DataLoader(Counting() if iterable else range(40), 3, **arguments)


def pipe_loader(build):
    from feedline.datapipes.iter import IterableWrapper
    from feedline.torch import DataLoader

    return DataLoader(build(IterableWrapper), None)


def zipped(first, second):
    return first.zip(second)


PIPES = {
    "mux": lambda wrap: wrap(range(20)).mux(wrap(range(100, 120))),
    "groupby": lambda wrap: wrap(range(40)).groupby(same, group_size=1, buffer_size=3),
    "parsed file": lambda wrap: wrap([files("0.csv")]).open_files().parse_csv(),
    "fork": lambda wrap: zipped(*wrap(Backwards()).fork(2)),
    "in memory": lambda wrap: wrap(range(40)).in_memory_cache(),
    "prefetch": lambda wrap: wrap(Backwards()).prefetch(4),
}

DATASETS = {
    "index": lambda: numbers().map(Noise()),
    "index, batched and sharded": lambda: numbers().repeat(3).shard(2, 1).map(Noise()).batch(3),
    "index, mixed": lambda: fl.mix([numbers(), numbers().map(np.negative)], [2, 1], stop="never"),
    "sampler": lambda: numbers(sampler=Backwards()).map(Noise()),
    "generator": lambda: generator().map(Noise()),
    "replay of user code": lambda: fl.from_source(Parts()).map(same).batch(2).unbatch(),
    "replay for a stand-in": lambda: generator().map(not_four),
    "parts, shuffled": lambda: fl.from_source(Parts(), shuffle=True),
    "parts of one rank": lambda: fl.from_source(Parts()).repeat().shard(2, 1),
    "window": lambda: generator().shuffle(4),
    "skip and take": lambda: generator().skip(3).take(30),
    "split": lambda: generator().split([25, 15])[0],
    "repeat": lambda: generator().take(3).repeat().map(Noise()),
    "dealt stream": lambda: generator().shard(3, 2),
    "concat": lambda: generator().take(2) + numbers(),
    "zip": lambda: generator().zip(numbers(shuffle=False).rename("x", "y")),
    "mix": lambda: fl.mix([generator().take(2), numbers()], stop="never"),
    "flat_map": lambda: numbers().flat_map(children),
    "buckets": lambda: numbers().map(tokens).bucket_batch_by_length("x", [3], [3, 2]),
    "batch_by_size": lambda: numbers().map(tokens).batch_by_size(8, "x", window=16),
    "pack": lambda: numbers().map(tokens).pack(4, "x", eos=99),
    "cached stream": lambda: generator().cache().map(Noise()),
    "cached stream, once whole": lambda: generator().take(3).cache().repeat(),
    "text": lambda: fl.TextFileDataset(files("0.csv"), shuffle=False),
    "csv": lambda: fl.CSVDataset(files("?.csv"), shuffle=False),
    "json lines, compressed": lambda: fl.JsonLinesDataset(files("*.jsonl.gz")),
    "json lines, side by side": lambda: fl.JsonLinesDataset(files("*.jsonl.gz"), shuffle=True),
    "parquet": lambda: fl.ParquetDataset(files("rows.parquet")),
    "tfrecord": lambda: fl.TFRecordDataset(files("rows.tfrecord"), shuffle=False),
    "tar": lambda: fl.WebDataset(files("rows.tar.gz")),
    "sql": lambda: fl.SQLDataset(database, "select x from rows order by x"),
}

DATASETS |= {
    "mix by name": lambda: fl.mix({"a": numbers(), "b": numbers()}, stop="never").shuffle(4),
    "best fit": lambda: numbers().map(tokens).pack(4, "x", strategy="best_fit", window=8),
    "mix by tokens": lambda: fl.mix({"a": generator().map(tokens), "b": numbers().map(tokens)}, by="x").pack(4, "x"),
    "virtual shards of an index": lambda: numbers().shard(2, 1, virtual_shards=4).map(Noise()),
    "virtual shards of a stream": lambda: generator().shard(1, 0, virtual_shards=3).shuffle(3),
    "virtual shards of files": lambda: fl.JsonLinesDataset(files("*.jsonl.gz"), shuffle=True).shard(virtual_shards=3),
    "virtual shards of ranges": lambda: fl.ParquetDataset(files("rows.parquet")).shard(virtual_shards=3),
}
LOADERS = {
    **{
        name: lambda name=name: DATASETS[name]().loader(seed=7, on_error="replace" if "stand-in" in name else "raise")
        for name in DATASETS
    },
    **{f"pipe, {name}": lambda name=name: pipe_loader(PIPES[name]) for name in PIPES},
    "torch, map-style": lambda: torch_loader(False, shuffle=True),
    "torch, iterable": lambda: torch_loader(True),
}


def plain(value):
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.decode() if isinstance(value, bytes) else value.tolist() if hasattr(value, "tolist") else value


def sample(loader):
    rows = iter(loader)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fl.FeedlineWarning)
        for _ in range(BEFORE):
            next(rows)
    return {"state": loader.state_dict(), "next": plain(list(itertools.islice(rows, AFTER)))}


if __name__ == "__main__":
    samples = json.loads(CHECKPOINTS.read_text()) if CHECKPOINTS.exists() else {}
    samples |= {name: sample(make()) for name, make in LOADERS.items() if name not in samples}
    lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in samples.items())
    CHECKPOINTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
