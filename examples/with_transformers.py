"""A Hugging Face `Trainer` that keeps feedline's loader, and resumes from its state instead of skipping batches.

python examples/with_transformers.py run [run/checkpoints/checkpoint-6]
"""

import sys
from pathlib import Path
from typing import Any

import torch
from shapes import BATCH, accuracy, network, shape_sets
from transformers import Trainer, TrainerCallback, TrainingArguments
from transformers.trainer_callback import ExportableState

from feedline.torch import DataLoader


class LoaderState(TrainerCallback, ExportableState):
    """Puts the loader's state into each checkpoint's trainer_state.json."""

    saved: dict[str, Any] | None = None

    def on_step_end(self, *_: Any, train_dataloader: Any, **__: Any) -> None:
        self.saved = train_dataloader.state_dict()

    def state(self) -> dict[str, Any]:
        return {"args": {}, "attributes": {"saved": self.saved}}


class FeedlineTrainer(Trainer):
    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        self.add_callback(LoaderState)

    def get_train_dataloader(self) -> DataLoader[Any]:
        return DataLoader(
            self.train_dataset,
            batch_size=self.args.train_batch_size,
            shuffle=not isinstance(self.train_dataset, torch.utils.data.IterableDataset),
            num_workers=self.args.dataloader_num_workers or None,
            collate_fn=self.data_collator,
            drop_last=self.args.dataloader_drop_last,
            seed=self.args.seed if self.args.data_seed is None else self.args.data_seed,
            distributed=self.args.world_size > 1,
        )

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        dataloader.load_state_dict(self.state.stateful_callbacks["LoaderState"]["attributes"]["saved"])
        return dataloader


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
    trainer = FeedlineTrainer(classifier, arguments, data_collator=as_inputs, train_dataset=train_set)
    trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    print(f"accuracy {accuracy(classifier.model, valid_set):.2f}")
    return classifier.model


if __name__ == "__main__":
    train(*map(Path, sys.argv[1:] or ["run"]))
