"""Lightning saves and restores a loader that has `state_dict`, so changing the import is the whole recipe.

python examples/with_lightning.py run [run/checkpoints/step=12.ckpt]
"""

import sys
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from shapes import BATCH, accuracy, network, shape_sets

from feedline.torch import DataLoader


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.model = network()

    def training_step(self, batch: Any) -> torch.Tensor:
        images, labels = batch
        return torch.nn.functional.cross_entropy(self.model(images), labels)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), 0.01)


def train(folder: Path, checkpoint: Path | None = None) -> torch.nn.Module:
    train_set, valid_set = shape_sets(folder / "shapes")
    classifier = Classifier()
    savers = [
        ModelCheckpoint(folder / "checkpoints", "{step}", every_n_train_steps=4, save_top_k=-1),
        ModelCheckpoint(folder / "checkpoints", "{epoch}", save_top_k=-1),
    ]
    trainer = lightning.Trainer(max_epochs=4, callbacks=savers, logger=False, enable_progress_bar=False)
    trainer.fit(classifier, DataLoader(train_set, batch_size=BATCH, shuffle=True), ckpt_path=checkpoint)
    print(f"accuracy {accuracy(classifier.model, valid_set):.2f}")
    return classifier.model


if __name__ == "__main__":
    train(*map(Path, sys.argv[1:] or ["run"]))
