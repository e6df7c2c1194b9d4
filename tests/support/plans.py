"""Small sources and operators, and pipelines put together from them at random."""

import random
import time
import warnings

import numpy as np

import feedline as fl


class Jitter(fl.Transform):
    """Adds a draw, so that a wrong key shows."""

    random = True
    frees_gil = True

    def compute(self, value, rng):
        return value + np.int64(rng.below(1000) * 1000)


class Dawdle(fl.Transform):
    """Makes tasks finish out of order."""

    frees_gil = True

    def compute(self, value):
        if time.perf_counter_ns() % 7 == 0:
            time.sleep(0.0005)
        return value


class Squares:
    def __init__(self, size):
        self.size = size

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return index * index, index


class Parts(fl.StreamSource):
    """Numbers in blocks of three. Those in `bad` are unreadable."""

    columns = ("x", "y")
    frees_gil = True

    def __init__(self, sizes, bad=()):
        self.sizes, self.bad = sizes, bad

    def parts(self):
        return list(range(len(self.sizes)))

    def read(self, part, offset):
        at = offset or 0
        while at < self.sizes[part]:
            values = [100 * part + record for record in range(at, min(at + 3, self.sizes[part]))]
            good = next((count for count, value in enumerate(values) if value in self.bad), len(values))
            yield fl.Block([np.array(values[:good])] * 2, at) if good else fl.BadRecord(ValueError("bad record"), at)
            at += good or 1


def numbers(size, shuffle=False):
    return fl.NumpySlicesDataset({"x": np.arange(size), "y": np.arange(size) % 5}, shuffle=shuffle)


def generated(size):
    return fl.GeneratorDataset(lambda: ((value, -value) for value in range(size)), ["x", "y"])


def _total(value):
    return int(np.sum(value))


def _children(x, y):
    return fl.NumpySlicesDataset({"x": [x + n for n in range(_total(x) % 4)], "y": [y] * (_total(x) % 4)}, shuffle=True)


def _source(rng):
    size = rng.choice([0, 1, 2, 7, 12, 23, 40])
    return rng.choice(
        [
            lambda: numbers(size, shuffle=rng.random() < 0.5),
            lambda: numbers(size, shuffle=True),
            lambda: fl.GeneratorDataset(Squares(size), ["x", "y"]),
            lambda: generated(size),
            lambda: fl.from_source(Parts([size // 2, 0, size // 3, 4]), shuffle=rng.random() < 0.5),
        ]
    )()


def any_shard(data, rng):
    count = rng.randint(1, 4)
    remainder = rng.choice(["pad", "pad", "drop", "uneven"])
    if rng.random() < 0.7:
        return data.shard(count, rng.randrange(count), remainder=remainder)
    masked = data.shard(count, rng.randrange(count), remainder=remainder, mask_column="real")
    return masked.map(lambda y, real: y * 2 + real, ["y", "real"], "y").project(["x", "y"])


def any_step(data, rng):
    return rng.choice(
        [
            lambda: data.map([Dawdle(), Jitter()], "x"),
            lambda: data.map(Jitter(), "y").map(fl.transforms.TypeCast("int64"), "y"),
            lambda: data.map([lambda x: x + 1, Jitter(), lambda x: x * 3], "x"),
            lambda: data.random_map(lambda x, generator: x + generator.integers(9), "x"),
            lambda: data.map(lambda x, y: (y, x), ["x", "y"]),
            lambda: data.filter(lambda x: _total(x) % 3 > 0, "x"),
            lambda: data.shuffle(),
            lambda: data.shuffle(rng.choice([1, 2, 3, 5, 8, 12])),
            lambda: data.repeat(rng.randint(1, 3)),
            lambda: data.skip(rng.randint(0, 5)),
            lambda: data.take(rng.randint(0, 30)),
            lambda: data.split([0.3, 0.7], rng.random() < 0.7)[rng.randrange(2)],
            lambda: any_shard(data, rng),
        ]
    )()


def _row_step(data, rng, depth):
    def zipped():
        other = _rows(rng, depth - 1).rename(["x", "y"], ["u", "v"])
        return data.zip(other).project(["x", "v"]).rename("v", "y")

    steps = [
        lambda: data.flat_map(_children, output_columns=["x", "y"]),
        lambda: data.batch(rng.randint(1, 5), rng.random() < 0.3).unbatch(),
    ]
    return rng.choice([*steps, zipped, lambda: data + _rows(rng, depth - 1)] if depth else steps)()


def _extended(data, step):
    try:
        return step()
    except ValueError:  # Sharding twice, or splitting too few rows.
        return data


def _rows(rng, depth):
    data = _source(rng)
    for _ in range(rng.randint(0, 2 + depth)):
        data = _extended(data, lambda d=data: any_step(d, rng) if rng.random() < 0.75 else _row_step(d, rng, depth))
    return data


def random_pipeline(seed):
    rng = random.Random(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fl.FeedlineWarning)
        data, ending = _rows(rng, 2), rng.random()
        if ending < 0.5:
            data = data.batch(rng.randint(1, 6), rng.random() < 0.3)
        elif ending < 0.7:
            data = data.bucket_batch_by_length("x", [2, 4], [2, 5, 3], lambda x: x % 6, drop_remainder=ending < 0.55)
        for _ in range(rng.randint(0, 2)):
            data = _extended(data, lambda d=data: any_step(d, rng))
    return data
