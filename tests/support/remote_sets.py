"""The same rows as tar shards and as single files, on a disk and on a server."""

import numpy as np

import feedline as fl
from tests.support.record_files import tar_of
from tests.support.servers import put

WORK = ("streamed", "shuffled", "files")
SHARDS, ROWS = 3, 20


def blob(number, size):
    return np.random.default_rng(number).bytes(size + number)


def publish(server, folder=None, size=1000):
    """Returns the bytes of all shards."""
    files = {f"one/{n}.bin": blob(n, size) for n in range(SHARDS * ROWS)}
    shards = {
        f"{shard}.tar": tar_of((f"{n}.bin", files[f"one/{n}.bin"]) for n in range(shard * ROWS, (shard + 1) * ROWS))
        for shard in range(SHARDS)
    }
    for name, data in (files | shards).items():
        put(server, name, data)
        if folder is not None:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(data)
    return sum(map(len, shards.values()))


def dataset(work, top, options=None):
    if work == "files":
        names = fl.NumpySlicesDataset({"bin": [f"{top}/one/{n}.bin" for n in range(SHARDS * ROWS)]})
        return names.map(fl.transforms.ReadFile(storage_options=options))
    shuffle = fl.Shuffle.PARTIAL if work == "streamed" else False
    shards = fl.WebDataset(f"{top}/{{0..{SHARDS - 1}}}.tar", ["bin"], shuffle=shuffle, storage_options=options)
    return shards.shuffle() if work == "shuffled" else shards


def contents(rows):
    return [bytes(row[0]) for row in rows]
