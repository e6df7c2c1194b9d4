"""Pipelines whose caches index streams of files.

`python -m tests.support.cached_files`, run with release 0.1.0, recorded their states in tests/stored.
"""

import itertools
import json
import tempfile
from pathlib import Path

import feedline as fl

STATES = Path(__file__).parents[1] / "stored" / "checkpoints-of-cached-files.json"
BEFORE, AFTER = 5, 30


def lay_out(folder):
    """The files that start with w are read in two waves of several rounds. Long lines give some a wrong pace."""
    sizes = {"a0": 7, "a1": 0, "a2": 12, "b0": 23, "c0": 400, "d0": 500}
    sizes |= {f"w{number:02}": number % 7 * 170 for number in range(36)}
    for number, (name, size) in enumerate(sizes.items()):
        space = " " * (40 if number % 5 == 0 else 0)
        (folder / f"{name}.jsonl").write_text("".join(f'{{"x": {10000 * number + x}{space}}}\n' for x in range(size)))
    return lambda name, **options: fl.JsonLinesDataset(folder / f"{name}*.jsonl", **options)


RELEASED = {
    "mix": lambda files: fl.mix([files("a"), files("b")]).cache(),
    "mix of caches": lambda files: fl.mix([files("a").cache(), files("b").cache()], stop="all").batch(2),
    "shuffle": lambda files: files("a", shuffle=fl.Shuffle.PARTIAL).cache(),
    "shard": lambda files: files("b").cache().shard(3, 2),
}


def following(loader):
    """The next rows, on into later epochs."""
    rows = itertools.chain.from_iterable(itertools.repeat(loader))
    return [x.tolist() for (x,) in itertools.islice(rows, AFTER)]


def _sample(dataset):
    loader = dataset.loader(seed=4)
    list(itertools.islice(loader, BEFORE))
    state, resumed = loader.state_dict(), dataset.loader()
    resumed.load_state_dict(state)
    return {"state": state, "next": following(resumed)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        read = lay_out(Path(scratch))
        STATES.write_text(json.dumps({name: _sample(make(read)) for name, make in RELEASED.items()}) + "\n")
