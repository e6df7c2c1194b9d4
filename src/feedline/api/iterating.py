"""The `Dataset` methods that run it."""

import os
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from feedline.api import mindspore_model
from feedline.api.arguments import STEP
from feedline.api.base import DatasetBase
from feedline.api.epoch_iterator import EpochIterator
from feedline.api.habits import refuses_habits
from feedline.api.loader import FROM_CONFIG, Loader, count_rows, one_pass
from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.plan.analysis.ranks import shares
from feedline.plan.node import Node
from feedline.plan.rowwise import Select
from feedline.runtime import SEED_BITS, EpochCounter, Purpose, choose_seed


@dataclass(eq=False)
class _InitStep:
    """One call of `set_init_step`."""

    step: int

    def place(self, plan: Node) -> tuple[int, int]:
        """Its epoch, and its step in that epoch."""
        return divmod(self.step, max(count_rows(plan), 1)) if self.step and not plan.endless else (0, self.step)


class OwnPasses:
    """The passes that are made over a dataset without a loader. They are no part of the plan."""

    _followed: _InitStep | None = None

    def __init__(self) -> None:
        self._epochs = EpochCounter()
        self._drawn: int | None = None
        self._told: set[str] = set()

    def reach(self, epoch: int) -> None:
        self._epochs.set(max(epoch, self._epochs.epoch))

    def next_pass(
        self, plan: Node, init: _InitStep | None, as_dict: bool = False, tensors: bool = False
    ) -> Iterator[Any]:
        self._drawn = secrets.randbits(SEED_BITS) if self._drawn is None else self._drawn
        given = mindspore_model.global_seed() if tensors else None
        seed = choose_seed(bool(shares(plan)), lambda: (self._drawn or 0) if given is None else given)
        skip = 0
        if init is not None and init is not self._followed:
            (epoch, skip), self._followed = init.place(plan), init
            self._epochs.set(epoch)
        settings = {"told": self._told}
        return one_pass(plan, seed, self._epochs.take(), Purpose.PASS, skip, as_dict=as_dict, _settings=settings)


class IteratingMethods(DatasetBase):
    _passes: OwnPasses
    _own_init_step: _InitStep | None = None

    @refuses_habits
    def loader(
        self,
        *,
        seed: int | None = None,
        workers: int | None = None,
        executor: str = "auto",
        output: str = "numpy",
        as_dict: bool = False,
        device: Any = None,
        on_error: str = FROM_CONFIG,
        max_errors: float | None = 100,
        memory: int | str | None = None,
        timeout: float | None = None,
        optimize: bool = True,
        progress: bool = False,
        file_cache: str | os.PathLike[str] | None = None,
        file_cache_limit: int | str | None = None,
    ) -> Loader:
        """Makes the object that a training loop iterates. Only `seed` and `on_error` change what it yields.

        Args:
            seed: the seed that decides every shuffle and random draw. By default it comes from `config.set_seed`.
                Without that it is drawn, or is 0 for a sharded dataset, so that all ranks agree.
            workers: how many threads or processes do the work. By default, built-in steps get a thread for each
                available core, and your own functions run on the caller's thread. A number also moves your functions to
                that many processes, and 0 runs everything on the caller's thread.
            executor: where the steps run. "auto" chooses for each step. "inline" (the caller's thread), "threads",
                "processes" and "ray" apply to all of them.
            output: the kind of arrays to yield: "numpy", "torch", "jax" or "mindspore".
            as_dict: True yields `{column: value}` dicts instead of tuples.
            device: a torch device, such as "cuda", on which the batches then arrive as tensors.
            on_error: what to do with a bad sample: "raise" a `DataError`, "skip" the sample, or "replace" it with
                another. `config.set_error_samples_mode` changes the default.
            max_errors: how many samples an epoch may skip or replace. A float below 1 is a share of the rows so far
                (which count as at least 100), and None is no limit.
            memory: the bytes that prefetched results may take, as a number or as text such as "512MB". By default it is
                64 MiB for each worker, and at least 128 MiB. One task for each step runs whatever its size. Remote
                bytes that are fetched ahead take half of it, or by default another 128 MiB.
            timeout: seconds to wait for a worker before raising TimeoutError. Without it, a wait warns each minute.
            optimize: False runs the plan as it is written, and leaves your functions' Pillow calls to Pillow.
            progress: True shows a progress bar on standard error.
            file_cache: a local folder that keeps the bytes of remote files, for all ranks and later jobs.
            file_cache_limit: the most that `file_cache` may hold, such as "500GB". By default it is half of the room on
                its disk.

        Example:
            >>> import feedline as fl
            >>> dataset = fl.NumpySlicesDataset({"x": range(10)}).batch(4)
            >>> loader = dataset.loader(seed=0, as_dict=True)
            >>> for epoch in range(2):
            ...     print([len(batch["x"]) for batch in loader])
            [4, 4, 2]
            [4, 4, 2]
        """
        loader = Loader(
            self._plan,
            seed=seed,
            workers=workers,
            executor=executor,
            output=output,
            as_dict=as_dict,
            device=device,
            on_error=on_error,
            max_errors=max_errors,
            memory=memory,
            timeout=timeout,
            optimize=optimize,
            progress=progress,
            file_cache=file_cache,
            file_cache_limit=file_cache_limit,
        )
        if (init := self._init_step) is not None and init.step:
            epoch, skip = init.place(self._plan)
            loader.set_epoch(epoch)
            loader.skip(skip)
        return loader

    @property
    def _init_step(self) -> _InitStep | None:
        dataset = self
        while dataset._own_init_step is None and len(dataset._lineage.inputs) == 1:
            (dataset,) = dataset._lineage.inputs
        return dataset._own_init_step

    def set_init_step(self, init_step: int) -> None:
        """Makes the next loop, and each new loader, start where an earlier run stopped. It changes this dataset.

        The rest of that epoch comes first, and whole epochs follow. Datasets that are built on this one alone start at
        that step too. Both runs need the same seed, from `config.set_seed`.

        Args:
            init_step: how many batches the earlier run took, over all its epochs.
        """
        self._own_init_step = _InitStep(checks.integer("init_step", init_step, 0))

    def get_init_step(self) -> int:
        """The step from `set_init_step`, or 0."""
        return 0 if (init := self._init_step) is None else init.step

    def reset(self) -> None:
        """Does nothing, since each loop starts the next epoch by itself. MindSpore's `Model` calls it."""

    def _iterator(self, plan: Node, num_epochs: int, output_numpy: bool, as_dict: bool = False) -> EpochIterator:
        tensors, init = mindspore_model.wants_tensors(output_numpy), self._init_step
        self._passes.reach(mindspore_model.initial_epoch())
        return EpochIterator(
            lambda: self._passes.next_pass(plan, init, as_dict, tensors), plan.columns, num_epochs, tensors
        )

    def __iter__(self) -> Iterator[Any]:
        """One epoch of tuples. Each call gives the next epoch."""
        tensors = mindspore_model.wants_tensors(False)
        rows = self._passes.next_pass(self._plan, self._init_step, tensors=tensors)
        return (list(map(mindspore_model.as_tensor, row)) for row in rows) if tensors else rows

    @shared_args(STEP)
    def create_tuple_iterator(
        self,
        columns: str | Sequence[str] | None = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> EpochIterator:
        """Makes an iterator in MindSpore's style, which yields each row as a list.

        Args:
            columns: the columns to yield, in order. By default all.
            num_epochs, output_numpy, do_copy: shared; see help().
        """
        plan = self._plan
        if columns is not None:
            names = self._columns("columns", columns)
            plan = Select(plan, names, names)
        return self._iterator(plan, num_epochs, output_numpy)

    @shared_args(STEP)
    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> EpochIterator:
        """Makes an iterator in MindSpore's style, which yields each row as a dict.

        Args:
            num_epochs, output_numpy, do_copy: shared; see help().
        """
        return self._iterator(self._plan, num_epochs, output_numpy, as_dict=True)


# `Loader` cannot name the method itself, since this module imports it.
shared_args(IteratingMethods.loader)(Loader)
