"""Trains a small network, and goes on from its checkpoint after a kill, to the very same weights.

python examples/train_and_resume.py run --kill-at 13
python examples/train_and_resume.py run
"""

import argparse
import os
import signal
from pathlib import Path

import torch
from shapes import BATCH, accuracy, network, shape_sets

from feedline.torch import DataLoader

EPOCHS = 5
SAVE_EVERY = 5


def train(folder: Path, kill_at: int | None = None) -> None:
    train_set, valid_set = shape_sets(folder / "shapes")
    model = network()
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    loader = DataLoader(train_set, batch_size=BATCH, shuffle=True)
    parts = {"model": model, "optimizer": optimizer, "loader": loader}

    checkpoint, step = folder / "checkpoint.pt", 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        for name, part in parts.items():
            part.load_state_dict(saved[name])
        step = saved["step"]
        print(f"resumed at step {step}, in epoch {loader.epoch}")

    for epoch in range(loader.epoch, EPOCHS):
        for images, labels in loader:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
            step += 1
            if step % SAVE_EVERY == 0:
                # Written aside and renamed, so that a kill never leaves half a checkpoint.
                torch.save({"step": step} | {name: part.state_dict() for name, part in parts.items()}, folder / "new")
                os.replace(folder / "new", checkpoint)
            if step == kill_at:
                os.kill(os.getpid(), signal.SIGKILL)
        print(f"epoch {epoch}: accuracy {accuracy(model, valid_set):.2f}", flush=True)
    torch.save(model.state_dict(), folder / "weights.pt")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="for the pictures, the checkpoint and the weights")
    parser.add_argument("--kill-at", type=int, metavar="STEP", help="the process kills itself after this step")
    train(**vars(parser.parse_args()))
