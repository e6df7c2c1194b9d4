"""Run by torchrun: the language-model example, noting each batch. Arguments: folder, step to die at, and its own."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import torch.distributed as dist

from examples import language_model

if __name__ == "__main__":
    folder, last_step = Path(sys.argv[1]), int(sys.argv[2])
    size, rank = int(os.environ["WORLD_SIZE"]), int(os.environ["RANK"])

    def train_step(step, batch):
        rows = [None] * size
        dist.all_gather_object(rows, batch["input_ids"])
        if rank == 0:
            np.save(folder / f"step{step}.npy", np.stack(rows, axis=1).reshape(-1, rows[0].shape[1]))
        if step == last_step:
            dist.barrier()
            os.kill(os.getpid(), signal.SIGKILL)

    language_model.train_step = train_step
    dist.init_process_group("gloo", init_method=(folder / f"group{size}").as_uri(), world_size=size, rank=rank)
    language_model.main(sys.argv[3:])
