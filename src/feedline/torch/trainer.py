"""Hugging Face's Trainer on our loader."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from feedline.api.base import DatasetBase
from feedline.core.errors import require, warn
from feedline.torch.accelerating import RankFiles, adopt
from feedline.torch.dataloader import DataLoader
from feedline.torch.installing import converted
from feedline.usercode.hooks import length_of

transformers = require("transformers", "torch", "feedline.torch.Trainer")

_FILES = "feedline"


class _ByName:
    """A collator takes dicts, and a dataset with named columns gives tuples."""

    def __init__(self, columns: Sequence[str], collate: Callable[[Any], Any]) -> None:
        self._columns, self._collate = columns, collate

    def __call__(self, rows: Any) -> Any:
        return self._collate([dict(zip(self._columns, row, strict=True)) for row in rows])


class _Named:
    """For a dataset that is batched already."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = columns

    def __call__(self, batch: Any) -> Any:
        one = len(self._columns) <= 1 and (isinstance(batch, dict) or isinstance(batch[0], dict))
        return (batch if isinstance(batch, dict) else batch[0]) if one else dict(zip(self._columns, batch, strict=True))


class Trainer(transformers.Trainer):  # type: ignore[misc,name-defined]
    """`transformers.Trainer`, with feedline's loader for training and evaluation.

    Each checkpoint holds the loader's position, and `train(resume_from_checkpoint=...)` goes on from there with the
    same order and the same augmentations. It also takes a `feedline.Dataset`.

    Args:
        *arguments: the positional arguments of `transformers.Trainer`, such as the model.
        loader_arguments: further arguments for `feedline.torch.DataLoader`, such as `{"on_error": "replace"}`.
        **keywords: the keyword arguments of `transformers.Trainer`, such as `train_dataset`.
    """

    def __init__(self, *arguments: Any, loader_arguments: dict[str, Any] | None = None, **keywords: Any) -> None:
        if not hasattr(transformers.Trainer, "get_resumed_dataloader"):
            raise ImportError(f"feedline.torch.Trainer needs a newer transformers than {transformers.__version__}")
        super().__init__(*arguments, **keywords)
        self._loader_arguments = dict(loader_arguments or {})
        self._train_loader: DataLoader[Any] | None = None
        self._positioned = False

    def _get_dataloader(self, *arguments: Any, **keywords: Any) -> Any:
        # The base class chooses the columns, the collator and the sampler, and hands its loader to `prepare`.
        self.accelerator.prepare = self._prepare_loader
        try:
            return super()._get_dataloader(*arguments, **keywords)
        finally:
            del self.accelerator.prepare

    def _prepare_loader(self, given: Any) -> DataLoader[Any]:
        seed = self.args.seed if self.args.data_seed is None else self.args.data_seed
        changes: dict[str, Any] = {"seed": seed, "num_workers": given.num_workers or None}
        if isinstance(given.dataset, DatasetBase):
            plan = given.dataset._plan
            if plan.grouped:
                changes |= {"batch_size": None, "drop_last": False, "sampler": None, "shuffle": None}
                changes["collate_fn"] = _Named(plan.columns)
            elif plan.named:
                changes["collate_fn"] = _ByName(plan.columns, given.collate_fn)
            if not plan.indexed:
                changes |= {"sampler": None, "shuffle": None}
        return adopt(self.accelerator, converted(given, **changes | self._loader_arguments))

    def get_train_dataloader(self) -> Any:
        self._train_loader, self._positioned = super().get_train_dataloader(), False
        return self._train_loader

    def _save_rng_state(self, output_dir: str) -> None:
        super()._save_rng_state(output_dir)
        if isinstance(self._train_loader, DataLoader):
            RankFiles(self.accelerator, _FILES).save(output_dir, self._train_loader.state_dict())

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        super()._load_optimizer_and_scheduler(checkpoint)
        loader = self._train_loader
        if checkpoint is None or self.args.ignore_data_skip or not isinstance(loader, DataLoader):
            return
        if (state := RankFiles(self.accelerator, _FILES).load(checkpoint)) is not None:
            loader.load_state_dict(state)
        elif (callback := self.state.stateful_callbacks.get("LoaderState")) is not None:
            # Where the manual's earlier recipe kept it. Its collator had another name.
            loader.load_state_dict(callback["attributes"]["saved"], strict=False)
        else:
            return
        self._positioned = True
        if length_of(loader) is None:
            # Without a length, the base class cannot tell how many epochs have gone by, and counts from 0 again.
            vars(loader)["set_epoch"] = functools.partial(_set_later_epoch, loader, loader.epoch)

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        if not isinstance(dataloader, DataLoader):
            return super().get_resumed_dataloader(dataloader, num_batches)
        if not self._positioned:
            warn(
                f"this checkpoint has no state of feedline's loader, so the first {num_batches:,} batches of the epoch "
                "are skipped. If another loader saved it, they are not the ones that were trained on"
            )
            dataloader._driver.start_at(num_batches)
        return dataloader


def _set_later_epoch(loader: DataLoader[Any], first: int, epoch: int) -> None:
    type(loader).set_epoch(loader, first + epoch)
