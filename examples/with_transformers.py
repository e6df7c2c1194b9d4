"""Change the import of Hugging Face's `Trainer`. It then resumes from the loader's state instead of skipping batches.

python examples/with_transformers.py run [run/checkpoints/checkpoint-6]
"""

import sys
from pathlib import Path
from typing import Any

import torch
from shapes import BATCH, accuracy, network, shape_sets
from transformers import TrainingArguments

from feedline.torch import Trainer  # instead of transformers


class Classifier(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = network()

    def forward(self, pixel_values: torch.Tensor, labels: torch.Tensor) -> dict[str, torch.Tensor]:
        return {"loss": torch.nn.functional.cross_entropy(self.model(pixel_values), labels)}


def as_inputs(samples: list[Any]) -> dict[str, torch.Tensor]:
    return dict(zip(("pixel_values", "labels"), torch.utils.data.default_collate(samples), strict=True))


def train(folder: Path, checkpoint: Path | None = None) -> torch.nn.Module:
    train_set, valid_set = shape_sets(folder / "shapes")
    arguments = TrainingArguments(
        str(folder / "checkpoints"),
        per_device_train_batch_size=BATCH // 2,
        gradient_accumulation_steps=2,
        num_train_epochs=4,
        learning_rate=0.02,
        save_steps=2,
        report_to="none",
        disable_tqdm=True,
    )
    classifier = Classifier()
    trainer = Trainer(classifier, arguments, data_collator=as_inputs, train_dataset=train_set)
    trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    print(f"accuracy {accuracy(classifier.model, valid_set):.2f}")
    return classifier.model


if __name__ == "__main__":
    train(*map(Path, sys.argv[1:] or ["run"]))
