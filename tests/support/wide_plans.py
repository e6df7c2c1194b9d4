"""Random pipelines with every kind of node, and with bad rows, maps that work in place and empty inputs."""

import io
import itertools
import random
import warnings

import numpy as np
from torch.utils.data import IterableDataset

import feedline as fl
from feedline.datapipes import iter as pipes
from feedline.datapipes.planning import Build
from feedline.plan.node import walk
from feedline.torch import DataLoader
from feedline.torch.plans import design
from tests.support import plans
from tests.support.plans import Jitter, Parts, Squares, numbers
from tests.support.serial import Fails, run_serially


def refuse_some(x):
    if int(np.sum(x)) % 5 == 1:
        raise ValueError("a bad row")
    return x


class RefuseSome(fl.Transform):
    frees_gil = True

    def compute(self, x):
        return refuse_some(x)


class SomeUnreadable(Squares):
    def __getitem__(self, index):
        return super().__getitem__(refuse_some(index))


class Listed:
    """A sampler of the user's own."""

    def __init__(self, items):
        self.items = items

    def __iter__(self):
        return iter(self.items)


class ListedSamples(Listed, IterableDataset):
    pass


def bump(x):
    x += 1
    return x


def total(x):
    return np.int64(np.sum(x))


def tokens(x):
    return np.arange(x % 5) + x % 100


def weighed(*columns):
    """Two numbers that depend on every value of a packed row, and on its place."""
    sums = [np.dot(column, np.arange(len(column)) + 1) for column in columns]
    return sums[0], abs(np.dot(sums[1:], np.arange(1, len(sums))))


def children(x, y):
    return numbers(int(refuse_some(x)) % 3).map(lambda child: child + y, "x")


class Maker:
    """Every dataset that it passes on has the columns x and y, with one number in each."""

    def __init__(self, seed, with_bad_rows):
        self.rng, self.with_bad_rows = random.Random(seed), with_bad_rows

    def one_of(self, *makers, bad=()):
        return self.rng.choice([*makers, *(bad if self.with_bad_rows else ())])()

    def maybe(self, data, step):
        try:
            return step(data)
        except (ValueError, TypeError):  # Sharding twice, splitting too few rows, sampling a stream.
            return data

    def sampler(self, size):
        rng = self.rng
        indices, weights = rng.choices(range(size), k=9), [1, *rng.choices([0, 1, 2.5], k=size - 1)]
        return self.one_of(
            lambda: fl.RandomSampler(True, 8),
            lambda: fl.SubsetRandomSampler(indices),
            lambda: fl.WeightedRandomSampler(weights, 8),
            lambda: fl.WeightedRandomSampler(weights, replacement=False),
            lambda: fl.PKSampler(3, shuffle=rng.random() < 0.7, class_column="y"),
            lambda: fl.DistributedSampler(3, rng.randrange(3)),
            lambda: Listed(indices),
        )

    def source(self):
        rng = self.rng
        size, shuffle = rng.choice([0, 1, 2, 3, 7, 12, 17]), rng.random() < 0.5
        own = (SomeUnreadable if self.with_bad_rows else Squares)(size + 1)
        batches = [rng.choices(range(size + 1), k=rng.randint(1, 3)) for _ in range(4)]
        arrays = [(np.array([at, 1]), at) for at in range(size)]
        return self.one_of(
            lambda: numbers(size, shuffle),
            lambda: plans.generated(size),
            lambda: fl.from_source(Parts([size // 2, 0, size // 3]), shuffle=shuffle),
            lambda: fl.NumpySlicesDataset(
                {"x": np.arange(size + 1), "y": np.arange(size + 1) % 3}, sampler=self.sampler(size + 1)
            ),
            lambda: fl.GeneratorDataset(
                own,
                ["x", "y"],
                sampler=self.sampler(size + 1) if not self.with_bad_rows else Listed(batches[0] + batches[1]),
            ),
            lambda: fl.GeneratorDataset(own, ["x", "y"], batch_sampler=batches).unbatch(),
            lambda: self.in_place(fl.GeneratorDataset(arrays, ["x", "y"])),
            lambda: self.in_place(fl.GeneratorDataset(lambda: iter(arrays), ["x", "y"])),
            lambda: self.in_place(
                fl.NumpySlicesDataset({"x": np.arange(2 * size).reshape(size, 2), "y": np.arange(size)})
            ),
            bad=[
                lambda: fl.GeneratorDataset(own, ["x", "y"], shuffle=shuffle),
                lambda: fl.from_source(Parts([size, 0, 2], bad={0, 4, 5, 201}), shuffle=shuffle),
            ]
            * 2,
        )

    def in_place(self, data):
        """Steps that may hand out one array twice, and then a map that changes it."""
        shared = self.one_of(
            lambda: data,
            data.cache,
            lambda: data.repeat(2),
            lambda: self.maybe(data, lambda _: data.shard(3, 2)),
            bad=[lambda: data.map(refuse_some, "y")],
        )
        return shared.map(bump, "x").map(total, "x")

    def shard(self, data):
        return plans.any_shard(data, self.rng)

    def virtually_sharded(self, data):
        remainder = self.rng.choice(["pad", "drop", "uneven"])
        sharded = data.shard(2, self.rng.randrange(2), remainder=remainder, virtual_shards=4)
        divides_files = any(getattr(node, "virtual_shards", None) for node in walk(sharded._plan))
        return data if divides_files else sharded.shuffle(self.rng.choice([1, 3]))

    def by_size(self, data):
        data = data.map(lambda y: y % 4, "y").map(self.one_of(Jitter, bad=[RefuseSome]), "x")
        data = data.batch_by_size(6, "y", window=self.rng.choice([1, 5, 64]))
        return self.maybe(data, self.rng.choice([self.shard, self.jitter]))

    def jitter(self, data):
        return data.map(Jitter(), "x")

    def packed(self, data):
        rng = self.rng
        in_order = {"split": rng.random() < 0.5, "drop_remainder": rng.random() < 0.3}
        options = rng.choice([in_order, {"strategy": "best_fit", "window": rng.choice([1, 4, 64])}])
        if rng.random() < 0.6:
            options |= {"aligned": {"labels": -100}, "keep": "y"}
        data = data.map(tokens, "x").map(lambda x: (x, 3 * x), "x", ["x", "labels"])
        data = data.pack(rng.choice([3, 5]), "x", eos=rng.choice([None, 7]), **options)
        return data.map(weighed, data.get_col_names(), ["x", "y"])

    def summed(self, data):
        return data.map([lambda x, y: (np.dot(x, np.arange(len(x)) + 1), total(y))], ["x", "y"])

    def step(self, data, depth):
        rng = self.rng

        def other():
            return self.rows(depth - 1) if depth else self.source()

        def mixed():
            parts = [data, *(other() for _ in range(rng.randint(1, 2)))]
            first, later = ([rng.choice([1, 1, 2, 3.3]) for _ in parts] for _ in range(2))
            later[0] *= rng.random() < 0.7
            return fl.mix(
                dict(zip("abc", parts, strict=False)) if rng.random() < 0.3 else parts,
                first,
                stop=rng.choice(["first", "all"]),
                by=rng.choice([None, None, "y"]),
                schedule=rng.choice([None, [(rng.randint(1, 12), later)]]),
            )

        return self.one_of(
            *[lambda: plans.any_step(data, rng)] * 5,
            lambda: self.shard(data),
            data.cache,
            lambda: data.filter(lambda y: y % 3 < 2, "y").cache(),
            mixed,
            lambda: data + other(),
            lambda: data.zip(other().rename(["x", "y"], ["u", "v"])).project(["x", "v"]).rename("v", "y"),
            lambda: self.summed(data.sample_with(rng.randint(1, 3))),
            lambda: self.summed(
                self.maybe(data.batch(rng.randint(1, 4)), lambda batches: plans.any_step(batches, rng))
            ),
            lambda: self.summed(data.batch(lambda info: 1 + info.get_batch_num() % 3)),
            lambda: self.summed(self.by_size(data)),
            lambda: self.packed(data),
            lambda: self.in_place(data.map(lambda x: np.array([x, 1]), "x")),
            bad=[
                lambda: data.map(refuse_some, "x"),
                lambda: data.map([Jitter(), RefuseSome()], "y"),
                lambda: data.filter(lambda x: refuse_some(x) % 4 > 0, "x"),
                lambda: data.flat_map(children, output_columns=["x", "y"]),
                lambda: self.shard(data).map(RefuseSome(), "x"),
            ],
        )

    def rows(self, depth):
        data = self.source()
        for _ in range(self.rng.randint(depth, 1 + 2 * depth)):
            data = self.maybe(data, lambda data: self.step(data, depth))
        return data

    def dataset(self):
        data = self.rows(1)
        data = self.jitter(self.maybe(data, self.virtually_sharded) if self.rng.random() < 0.2 else data)
        return data.batch(self.rng.randint(1, 4)) if self.rng.random() < 0.4 else data

    def pipe_step(self, pipe):
        rng = self.rng
        return self.one_of(
            lambda: pipe.shuffle(buffer_size=4),
            lambda: pipe.map(lambda x: 3 * x + 1),
            lambda: pipe.filter(lambda x: x % 3 > 0),
            lambda: pipe.flatmap(lambda x: [x] * (x % 3)),
            lambda: pipe.batch(3).map(sum),
            lambda: pipe.cycle(2),
            lambda: pipe.header(rng.randint(0, 9)),
            lambda: pipe.enumerate().map(sum),
            lambda: pipe.in_memory_cache(),
            lambda: pipe.prefetch(3),
            lambda: pipe.set_length(5),
            lambda: pipes.Concater(*pipe.fork(2)),
            lambda: pipes.Multiplexer(*pipe.demux(2, lambda x: x % 2)),
            lambda: (
                pipe.map(lambda x: ("file", io.BytesIO(b"%d\n" % x * (x % 3)))).readlines(return_path=False).map(int)
            ),
            bad=[lambda: pipe.map(refuse_some)] * 3,
        )

    def pipe(self):
        size = self.rng.choice([0, 1, 7, 12])
        pipe = pipes.IterableWrapper(self.one_of(lambda: range(size), lambda: Listed(range(size))))
        for _ in range(self.rng.randint(1, 4)):
            pipe = self.pipe_step(pipe)
        return numbers(0)._derive(Build().plan(pipe))

    def torch_loader(self):
        rng, size = self.rng, self.rng.choice([1, 7, 12])
        samples = (SomeUnreadable if self.with_bad_rows else Squares)(size)
        batching = {"batch_size": 3, "drop_last": rng.random() < 0.3, "collate_fn": rng.choice([None, list])}
        loader = self.one_of(
            lambda: DataLoader(samples, shuffle=rng.random() < 0.7, **batching),
            lambda: DataLoader(samples, None, shuffle=True),
            lambda: DataLoader(samples, sampler=Listed(rng.choices(range(size), k=8)), **batching),
            lambda: DataLoader(samples, batch_sampler=[[size - 1, 0], [0], list(range(size))]),
            lambda: DataLoader(ListedSamples(range(size - 1)), **batching),
        )
        return numbers(0)._derive(design(loader, changing=False).plan)


def wide_pipeline(seed, on_error="raise"):
    """One that runs to its end in the first three epochs of that seed. Some come from the other front ends."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fl.FeedlineWarning)
        for attempt in itertools.count():
            maker = Maker(f"{seed} {on_error} {attempt}", on_error != "raise")
            data = {3: maker.pipe, 5: maker.torch_loader}.get(seed % 6, maker.dataset)()
            if sum(1 for _ in walk(data._plan)) > 30:
                continue
            try:
                epochs = [run_serially(data, seed, epoch, on_error) for epoch in range(3)]
            except Fails:
                continue
            if len(epochs[0]) <= 60:
                return data, epochs
