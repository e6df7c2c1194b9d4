"""Run by torchrun: fits a line for one epoch, with a checkpoint after each step. Arguments: folder, step to die at."""

import json
import os
import signal
import sys
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist

import feedline as fl

ROWS, GLOBAL_BATCH = 120, 12


class Noise(fl.Transform):
    random = frees_gil = True

    def compute(self, x, rng):
        return x + rng.normal(0, 0.1)


def training_data():
    x = np.linspace(-1, 1, ROWS)
    return fl.NumpySlicesDataset({"x": x, "y": 3 * x, "id": np.arange(ROWS)})


def gradient(weight, x, y):
    weight = weight.clone().requires_grad_()
    (((weight * x - y) ** 2).sum() / GLOBAL_BATCH).backward()
    return weight.grad


def train(folder, last_step):
    batches = training_data().shard().map(Noise(), "x").batch(GLOBAL_BATCH // dist.get_world_size())
    loader = batches.loader(output="torch")
    saved = {"weight": 0.0, "steps": []}
    if (folder / "checkpoint.json").exists():
        saved = json.loads((folder / "checkpoint.json").read_text())
        loader.load_state_dict(saved["data"])
    weight = torch.tensor(saved["weight"], dtype=torch.float64)
    for x, y, ids in loader:
        if len(saved["steps"]) == last_step:
            dist.barrier()
            os.kill(os.getpid(), signal.SIGKILL)
        dist.all_reduce(change := gradient(weight, x, y))
        weight -= 0.5 * change
        shares = [None] * dist.get_world_size()
        dist.all_gather_object(shares, list(zip(ids.tolist(), x.tolist(), strict=True)))
        steps = [*saved["steps"], sorted(row for share in shares for row in share)]
        saved = {"weight": weight.item(), "steps": steps, "data": loader.state_dict()}
        if dist.get_rank() == dist.get_world_size() - 1:
            (folder / "checkpoint.json").write_text(json.dumps(saved))


def evaluate(folder):
    """Over 7 rows, through a cache that the ranks share."""

    def note(x):
        with open(folder / "computed", "a") as file:
            file.write(".")
        return x

    rows = fl.NumpySlicesDataset({"x": np.arange(7)}).map(note).cache(key=str(folder))
    loader = rows.shard(remainder="pad", mask_column="real").batch(2).loader(output="torch")
    for _ in range(3):
        counts = torch.zeros(7, dtype=torch.int64)
        for x, real in loader:
            dist.all_reduce(step := torch.bincount(x[real], minlength=7))
            counts += step
        if dist.get_rank() == 0 and loader.epoch == 1:
            (folder / "computed").write_text("")
        dist.barrier()
    (folder / f"counts{dist.get_rank()}.json").write_text(json.dumps(counts.tolist()))


if __name__ == "__main__":
    place = Path(sys.argv[1])
    size, rank = int(os.environ["WORLD_SIZE"]), int(os.environ["RANK"])
    dist.init_process_group("gloo", init_method=(place / f"group{size}").as_uri(), world_size=size, rank=rank)
    train(place, int(sys.argv[2]))
    evaluate(place)
    dist.destroy_process_group()
