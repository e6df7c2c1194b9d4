"""The `Dataset` methods that run it."""

import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from feedline.api.arguments import STEP
from feedline.api.base import DatasetBase
from feedline.api.loader import Loader, one_pass
from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.plan.analysis.ranks import shares
from feedline.plan.node import Node
from feedline.plan.rowwise import Select
from feedline.runtime import SEED_BITS, EpochCounter, Purpose, choose_seed


class OwnPasses:
    """The passes that are made over a dataset without a loader. They are no part of the plan."""

    def __init__(self) -> None:
        self._epochs = EpochCounter()
        self._drawn: int | None = None
        self._told: set[str] = set()

    def next_pass(self, plan: Node, as_dict: bool = False) -> Iterator[Any]:
        self._drawn = secrets.randbits(SEED_BITS) if self._drawn is None else self._drawn
        seed = choose_seed(bool(shares(plan)), lambda: self._drawn or 0)
        return one_pass(plan, seed, self._epochs.take(), Purpose.PASS, as_dict=as_dict, _settings={"told": self._told})


class EpochIterator:
    """An iterator that, once it has ended, starts the next epoch when it is used again."""

    def __init__(self, start: Callable[[], Iterator[Any]], columns: Sequence[str], num_epochs: int) -> None:
        if checks.integer("num_epochs", num_epochs, -1) == 0:
            raise ValueError("num_epochs must be at least 1, or -1 for no limit")
        self._start, self._columns, self._limit = start, list(columns), num_epochs
        self._started = 0
        self._rows: Iterator[Any] | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self._rows is None:
            if self._started == self._limit:
                raise RuntimeError(f"this iterator was made with num_epochs={self._limit}, and has given them all")
            self._rows, self._started = self._start(), self._started + 1
        try:
            row = next(self._rows)
        except BaseException:
            self._rows = None
            raise
        if isinstance(row, dict):
            return {name: _as_numpy(value) for name, value in row.items()}
        return [_as_numpy(value) for value in row]

    def get_col_names(self) -> list[str]:
        return list(self._columns)

    def stop(self) -> None:
        """Drops the current pass, and stops its workers."""
        self._rows = None


def _as_numpy(value: Any) -> Any:
    """A `str` still, but one that has `.item()`, which code written for MindSpore calls."""
    return np.str_(value) if type(value) is str else value


class IteratingMethods(DatasetBase):
    _passes: OwnPasses

    def loader(
        self,
        *,
        seed: int | None = None,
        workers: int | None = None,
        executor: str = "auto",
        output: str = "numpy",
        as_dict: bool = False,
        device: Any = None,
        on_error: str = "raise",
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
                another.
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
        return Loader(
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

    def __iter__(self) -> Iterator[Any]:
        """One epoch of tuples. Each call gives the next epoch."""
        return self._passes.next_pass(self._plan)

    @shared_args(STEP)
    def create_tuple_iterator(
        self,
        columns: str | Sequence[str] | None = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> EpochIterator:
        """Makes an iterator in MindSpore's style, which yields each row as a list of NumPy values.

        Args:
            columns: the columns to yield, in order. By default all.
            num_epochs, output_numpy, do_copy: shared; see help().
        """
        plan = self._plan
        if columns is not None:
            plan = Select(plan, *[self._columns("columns", columns)] * 2)
        return EpochIterator(lambda: self._passes.next_pass(plan), plan.columns, num_epochs)

    @shared_args(STEP)
    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> EpochIterator:
        """Makes an iterator in MindSpore's style, which yields each row as a dict of NumPy values.

        Args:
            num_epochs, output_numpy, do_copy: shared; see help().
        """
        return EpochIterator(lambda: self._passes.next_pass(self._plan, as_dict=True), self._plan.columns, num_epochs)


# `Loader` cannot name the method itself, since this module imports it.
shared_args(IteratingMethods.loader)(Loader)
