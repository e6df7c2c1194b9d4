"""With Accelerate, give the loader to `feedline.torch.prepare`, since `accelerator.prepare` would replace it.

accelerate launch examples/with_accelerate.py run [run/checkpoints/12]
"""

import sys
from pathlib import Path

import torch
from accelerate import Accelerator
from shapes import BATCH, accuracy, network, shape_sets

from feedline.torch import DataLoader, prepare

EPOCHS = 4


def train(folder: Path, checkpoint: Path | None = None) -> torch.nn.Module:
    accelerator = Accelerator()
    with accelerator.main_process_first():
        train_set, valid_set = shape_sets(folder / "shapes")
    model = network()
    model, optimizer = accelerator.prepare(model, torch.optim.Adam(model.parameters(), 0.01))
    loader = prepare(accelerator, DataLoader(train_set, batch_size=BATCH, shuffle=True))
    if checkpoint is not None:
        accelerator.load_state(str(checkpoint))

    for _ in range(loader.epoch, EPOCHS):
        for images, labels in loader:
            optimizer.zero_grad()
            accelerator.backward(torch.nn.functional.cross_entropy(model(images), labels))
            optimizer.step()
            # Adam counts the steps, and is part of the checkpoint.
            step = int(next(iter(optimizer.state.values()))["step"])
            if step % 4 == 0:
                accelerator.save_state(str(folder / "checkpoints" / str(step)))
    model = accelerator.unwrap_model(model)
    accelerator.print(f"accuracy {accuracy(model, valid_set):.2f}")
    return model


if __name__ == "__main__":
    train(*map(Path, sys.argv[1:] or ["run"]))
