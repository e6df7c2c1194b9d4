"""Our loader under Hugging Face Accelerate, whose own `prepare` would replace it by one of torch's."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import RandomSampler

from feedline.core.errors import DataError, require
from feedline.torch.dataloader import DataLoader
from feedline.torch.installing import converted
from feedline.torch.plans import Sampling
from feedline.torch.wrappers import Progress


def _data_parallel_ranks(accelerator: Any) -> tuple[int, int]:
    """Ranks that share a model's layers get the same batches. Accelerate works that out only for a loader."""
    probe = require("accelerate.data_loader", "torch", "prepare").prepare_data_loader(
        torch.utils.data.DataLoader([0]),
        num_processes=accelerator.num_processes,
        process_index=accelerator.process_index,
        **({"torch_device_mesh": mesh} if (mesh := getattr(accelerator, "torch_device_mesh", None)) else {}),
    )
    return getattr(probe.batch_sampler, "num_processes", 1), getattr(probe.batch_sampler, "process_index", 0)


def _divide(accelerator: Any, loader: DataLoader[Any]) -> int | None:
    """Gives each rank its share. Returns the size of all ranks' batches together, if padding comes last in them."""
    from accelerate.data_loader import BatchSamplerShard
    from accelerate.utils import broadcast_object_list

    count, index = _data_parallel_ranks(accelerator)
    if count == 1 or (loader._shards_itself and not loader.distributed):
        return None
    if (seed := broadcast_object_list([loader.seed])[0]) != loader.seed:
        loader.seed = seed
    split, size = accelerator.split_batches, getattr(loader.batch_sampler, "batch_size", None)
    if split and (size is None or size % count):
        raise ValueError(f"split_batches needs a batch size that {count} ranks can share, and it is {size}")
    shuffled = Sampling.of(loader).sampler is None and isinstance(loader.sampler, RandomSampler)
    if loader.distributed or loader._iterable or loader.batch_sampler is None or shuffled:
        loader.distributed, loader._ranks = True, (count, index)
        if split:
            loader.batch_sampler.batch_size //= count
        return None
    # Batch by batch, so that what the ranks gather is in the sampler's order.
    shard = BatchSamplerShard(loader.batch_sampler, count, index, split, accelerator.even_batches)
    vars(loader)["batch_sampler"] = shard
    return size and size * (1 if split else count)


class _Epochs:
    """Tells Accelerate of each pass and its last batch, which `accumulate` and `gather_for_metrics` ask for."""

    def __init__(self, accelerator: Any, gathered_size: int | None) -> None:
        self._state, self._gathered_size = accelerator.gradient_state, gathered_size
        self._device = accelerator.device if accelerator.device_placement else None
        self._non_blocking = accelerator.non_blocking

    def __call__(self, loader: DataLoader[Any], batches: Iterator[Any], progress: Progress) -> Iterator[Any]:
        from accelerate.utils import send_to_device

        shown = _Pass()
        if self._gathered_size and not loader.batch_sampler.drop_last:
            rows: Any = getattr(loader.batch_sampler.batch_sampler, "sampler", loader.dataset)
            shown.remainder = len(rows) % self._gathered_size
        self._state._add_dataloader(shown)
        progress.held += 1
        try:
            following = next(batches, shown)
            while (batch := following) is not shown:
                try:
                    following = next(batches, shown)
                except DataError:
                    yield self._placed(batch, send_to_device)
                    raise
                shown.end_of_dataloader = progress.last = following is shown
                yield self._placed(batch, send_to_device)
            progress.last = False
        finally:
            self._state._remove_dataloader(shown)

    def _placed(self, batch: Any, send: Any) -> Any:
        return batch if self._device is None else send(batch, self._device, self._non_blocking)


class _Pass:
    """What Accelerate reads of the loader that is running."""

    end_of_dataloader = False
    remainder = -1


def adopt(accelerator: Any, given: Any) -> DataLoader[Any]:
    """All of `prepare` but the checkpoints."""
    loader = converted(given)
    if loader._around is None:
        loader._around = _Epochs(accelerator, _divide(accelerator, loader))
        if accelerator.device_placement and accelerator.device.type == "cuda" and loader.device is None:
            loader.device = accelerator.device
    return loader


class RankFiles:
    """A file for each rank's state, since on a stream each is at a place of its own."""

    def __init__(self, accelerator: Any, name: str) -> None:
        self._pattern = f"{name}_{{}}_of_{{}}.pt"
        self._own = self._pattern.format(accelerator.process_index, accelerator.num_processes)

    def save(self, folder: str | Path, state: Mapping[str, Any]) -> None:
        Path(folder).mkdir(parents=True, exist_ok=True)
        torch.save(state, Path(folder, self._own))

    def load(self, folder: str | Path) -> Any:
        """This rank's, or else that of rank 0, or None."""
        files = [Path(folder, self._own), *Path(folder).glob(self._pattern.format(0, "*"))]
        return next((torch.load(file, weights_only=True) for file in files if file.is_file()), None)


class _Registered:
    """Accelerate saves a registered object on one rank only, and loads that on all."""

    def __init__(self, accelerator: Any, loader: DataLoader[Any]) -> None:
        self._loader, self._own = loader, None
        self._files = RankFiles(accelerator, f"feedline_{len(accelerator._custom_objects)}")
        accelerator.register_for_checkpointing(self)
        if accelerator.num_processes > 1:
            accelerator.register_save_state_pre_hook(self._before_saving)
            accelerator.register_load_state_pre_hook(self._before_loading)

    def _before_saving(self, models: Any, weights: Any, folder: str) -> None:
        self._files.save(folder, self.state_dict())

    def _before_loading(self, models: Any, folder: str) -> None:
        self._own = self._files.load(folder)

    def state_dict(self) -> dict[str, Any]:
        return self._loader.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._loader.load_state_dict(self._own or state)


def _keep_through_skipping(accelerator: Any, loader: DataLoader[Any]) -> None:
    """`skip_first_batches` would rebuild the loader as torch's, without its shard."""
    other = accelerator.skip_first_batches

    def skip_first_batches(dataloader: Any, num_batches: int = 0) -> Any:
        if dataloader is not loader:
            return other(dataloader, num_batches)
        loader._driver.start_at(num_batches)
        return loader

    accelerator.skip_first_batches = skip_first_batches


def prepare(accelerator: Any, loader: Any) -> DataLoader[Any]:
    """Does for a loader what `accelerator.prepare` does, but keeps it on feedline's engine.

    Each rank gets its share of the batches, on its device. `accelerator.save_state` and `load_state` include the
    loader's position. Call it on every rank.

    Args:
        accelerator: your script's `accelerate.Accelerator`, which gives the ranks and the device.
        loader: feedline's DataLoader, which is changed and returned, or torch's, from which one is made.
    """
    if getattr(loader, "_around", None) is None:
        loader = adopt(accelerator, loader)
        _Registered(accelerator, loader)
        _keep_through_skipping(accelerator, loader)
    return converted(loader)
