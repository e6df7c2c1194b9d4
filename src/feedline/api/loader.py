"""The object that a training loop iterates, and saves in its checkpoints."""

import functools
import os
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn, Self

from feedline import optimizer
from feedline.api import mindspore_model
from feedline.api.debugging import with_hooks
from feedline.api.epoch_iterator import EpochIterator
from feedline.api.output import OUTPUTS, converters, delivery, device_delivery
from feedline.core import checks, config
from feedline.core.errors import DataError, warn
from feedline.io.fetching import MEMORY, Fetcher
from feedline.io.file_cache import cache_settings
from feedline.optimizer.offload_to_device import offload_to_device
from feedline.plan.analysis.ranks import shares, warn_if_out_of_step
from feedline.plan.analysis.reshuffling import across_files
from feedline.plan.analysis.stream_order import in_stream_order
from feedline.plan.node import INFINITE, Node, number
from feedline.plan.rowwise import OneToOne
from feedline.runtime import (
    EXECUTORS,
    ON_ERROR,
    CheckpointFormat,
    DeviceStep,
    Passes,
    Program,
    Purpose,
    Settings,
    Statistics,
    choose_seed,
    explain,
    gather,
    in_released_order,
    is_state_of,
    open_device,
    records_of,
    rows_in_epoch,
)


class _Default(str):
    """Tells a default from the same word that the caller has passed."""


FROM_CONFIG: str = _Default("raise")


def count_rows(plan: Node) -> int:
    while isinstance(plan, OneToOne):
        plan = plan.input
    length = plan.length()
    if plan.endless:
        raise ValueError("this dataset repeats without end, so it has no size")
    return sum(1 for _ in one_pass(plan, config.get_seed())) if length is None else length


def exact_length(plan: Node) -> int:
    length = plan.length()
    if length is None:
        raise TypeError("the length of this pipeline is not known without running it; get_dataset_size() counts it")
    if length >= INFINITE:
        raise TypeError("this pipeline repeats without end, so it has no length")
    return length


class Loader:
    """Runs a dataset for a training loop. Make one with `Dataset.loader`.

    Each loop over it is the next epoch. `state_dict` saves its position, and `load_state_dict` resumes from there with
    exactly the batches that would have followed. Use it in a `with` block to stop its workers at the end.

    Args:
        plan: the dataset's internal description, which `Dataset.loader` supplies.
        seed, workers, executor, output, as_dict, device, on_error, max_errors, memory, timeout: shared; see help().
        optimize, progress, file_cache, file_cache_limit: shared; see help().

    Example:
        >>> import feedline as fl
        >>> dataset = fl.NumpySlicesDataset({"x": range(10)}).batch(2)
        >>> with dataset.loader(seed=0) as loader:
        ...     print(len(loader), sum(int(x.sum()) for (x,) in loader), loader.epoch)
        5 45 1
    """

    def __init__(
        self,
        plan: Node,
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
        _purpose: Purpose = Purpose.EPOCHS,
        _offload: bool | None = None,
        _settings: Mapping[str, Any] | None = None,
        _released_order: bool = False,
    ) -> None:
        self._arguments = {name: value for name, value in locals().items() if name not in ("self", "plan")}
        if not isinstance(plan, Node):
            raise TypeError("make a Loader with dataset.loader(), or give a torch dataset to feedline.torch.DataLoader")
        if on_error is FROM_CONFIG:
            on_error = config.chosen_on_error()
        if config.get_debug_mode():
            workers, optimize = 0, False
        ahead = MEMORY if memory is None else checks.byte_count("memory", memory) // 2
        self._fetcher = Fetcher(ahead, *cache_settings(file_cache, file_cache_limit))
        settings = Settings(
            checks.optional_integer("workers", workers, 0),
            checks.choice("executor", executor, EXECUTORS),
            checks.choice("on_error", on_error, ON_ERROR),
            checks.count_or_share("max_errors", max_errors),
            None if memory is None else checks.byte_count("memory", memory),
            None if timeout is None else checks.positive("timeout", timeout),
            fetcher=self._fetcher,
            **{"defers_images": optimize, **(_settings or {})},
        )
        seed = choose_seed(bool(shares(plan))) if seed is None else checks.integer("seed", seed, 0, 2**64 - 1)
        self._progress = checks.boolean("progress", progress)
        self._written, self._purpose = plan, _purpose
        with self._fetcher.serving():
            ordered = plan if _released_order else in_stream_order(plan)
        self._plan, self._reordered = number(ordered), ordered is not plan
        self._rows_in_epoch = functools.lru_cache(1)(functools.partial(rows_in_epoch, self._plan))
        checks.choice("output", output, OUTPUTS)
        self._as_dict = checks.boolean("as_dict", as_dict)
        if device is not None and output not in ("numpy", "torch"):
            raise ValueError(f'device= delivers torch tensors, so it cannot be combined with output="{output}"')
        self._device = None if device is None else open_device(device)
        runnable, self._notes = self._plan, ["turned off"]
        steps: dict[str, DeviceStep] = {}
        if checks.boolean("optimize", optimize):
            moved: list[str] = []
            if self._device is not None and (not self._device.is_host if _offload is None else _offload):
                runnable, steps = offload_to_device(runnable, moved)
            with self._fetcher.serving():
                runnable, notes = optimizer.optimize(runnable)
            self._notes = moved + notes
        if _purpose != Purpose.LOOK:
            runnable = with_hooks(runnable, config.chosen_debug_hooks())
        program = Program(runnable, settings)
        if self._device is None:
            deliver = delivery(plan, converters(plan, output), as_dict)
        else:
            deliver = device_delivery(plan, as_dict, self._device, steps)
            program.buffers.new_memory = self._device.new_memory or program.buffers.new_memory
        self._passes = Passes(program, seed, deliver, _purpose, early=self._device is not None and not plan.live)
        if _purpose != Purpose.LOOK:
            with self._fetcher.serving():
                warn_if_out_of_step(self._plan, on_error)

    def __iter__(self) -> Iterator[Any]:
        """Starts the next epoch, or goes on from a loaded state."""
        if self._purpose == "epochs":
            self._format.prepare()
        if self._device is not None:
            self._device.begin_pass()
        rows = self._passes.begin()
        return _with_progress(rows, self._plan.length(), self.epoch) if self._progress else rows

    def __len__(self) -> int:
        """The rows or batches of a whole epoch in which no sample is skipped."""
        with self._fetcher.serving():
            length = exact_length(self._written)
            return self._rows_in_epoch(self.seed, self.epoch) if self._plan.length() is None else length

    def __bool__(self) -> bool:
        return True

    @property
    def epoch(self) -> int:
        """The epoch of the unfinished pass, or else of the next one."""
        return self._passes.start.epoch

    @property
    def seed(self) -> int:
        """The seed in use, whether it was given, drawn or loaded from a state."""
        return self._passes.start.seed

    @property
    def errors(self) -> list[DataError]:
        """The samples that the latest pass has skipped or replaced."""
        return list(self._passes.errors)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next pass. A loaded position in that same epoch is kept.

        Args:
            epoch: the epoch's number, from 0. Together with the seed, it decides the order and the random draws.
        """
        self._passes.set_epoch(checks.integer("epoch", epoch, 0))

    def peek(self) -> Any:
        """What the next pass will give first, without starting it."""
        if self._device is not None:
            self._device.begin_pass()
        return self._passes.peek()

    def skip(self, batches: int) -> None:
        """Steps over the next batches, inside the loop or before it. It stops at the end of the epoch.

        They count as delivered, in `state_dict()` too. Call it on every rank.

        Args:
            batches: the number of batches to step over.
        """
        self._passes.skip(checks.integer("batches", batches, 0))

    def origins(self, step: int, epoch: int | None = None) -> list[list[str]]:
        """The files and records in a batch: for each of its samples, the names of the records that it was made from.

        It reads that batch again, and on a stream a few of those before it.

        Args:
            step: the batch's number in its epoch, from 0, also across resumes.
            epoch: the epoch of that batch. By default it is that of the latest pass.
        """
        passes, step = self._passes, checks.integer("step", step, 0)
        epoch = passes.latest.epoch if epoch is None else checks.integer("epoch", epoch, 0)
        if (found := records_of(self._plan, passes.program, passes.before(epoch, step), step)) is None:
            raise IndexError(f"epoch {epoch} ends before step {step:,}")
        return found

    @functools.cached_property
    def _format(self) -> CheckpointFormat:
        skips = self._passes.program.settings.on_error == "skip"
        return CheckpointFormat(self._plan, skips, self._arguments["_released_order"])

    def state_dict(self, *, consumed: int | None = None) -> dict[str, Any]:
        """The position after the last batch that was delivered, as small data that fits JSON.

        Args:
            consumed: how many batches your loop has got since `iter`, if a prefetcher takes them earlier. It may be up
                to 16 behind.

        Example:
            >>> import feedline as fl
            >>> dataset = fl.NumpySlicesDataset({"x": range(6)}, shuffle=False).batch(2)
            >>> loader = dataset.loader()
            >>> batches = iter(loader)
            >>> first = next(batches)
            >>> resumed = dataset.loader()
            >>> resumed.load_state_dict(loader.state_dict())
            >>> [x.tolist() for (x,) in resumed]
            [[2, 3], [4, 5]]
        """
        if consumed is not None:
            return self._format.write(self._passes.after(checks.integer("consumed", consumed, 0)))
        return self._format.write(self._passes.checkpoint())

    def load_state_dict(self, state: Mapping[str, Any], strict: bool = True) -> None:
        """Makes the next pass go on from a saved position, with the seed that it was saved with.

        Args:
            state: what `state_dict` or `merge_states` returned. The number of workers may have changed since.
            strict: True refuses a state from another pipeline or other data. False keeps its position if that still
                means the same rows, and otherwise starts its epoch again. The weights and the inputs of a mix with
                names may change in either case.
        """
        with self._fetcher.serving():
            self._keep_released_order(state, checks.boolean("strict", strict))
            self._passes.restore(self._format.read(state, strict))

    def _keep_released_order(self, state: Any, strict: bool) -> None:
        """A run that began with release 0.1.0 can only go on in that release's order, where ours differs."""
        fully_shuffled = across_files(self._written)
        if fully_shuffled is None and not (self._reordered and in_released_order(state)):
            return
        if is_state_of(state, number(earlier := fully_shuffled or self._written), strict):
            if fully_shuffled is not None:
                warn("this state is from a run that shuffled across files, so this loader goes on doing so")
            self.close()
            vars(self).pop("_format", None)
            self._arguments["_released_order"] = True
            Loader.__init__(self, earlier, **self._arguments)

    @functools.cached_property
    def _size(self) -> int:
        with self._fetcher.serving():
            return count_rows(self._plan)

    def get_dataset_size(self) -> int:
        """The batches in an epoch, for MindSpore's `Model`. Where `len` cannot tell, it runs once to count them."""
        return self._size if self._written.length() is None else len(self)

    def create_tuple_iterator(
        self, *, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> EpochIterator:
        """Makes the iterator through which MindSpore's `Model` reads this loader. It gives lists of tensors.

        Args:
            num_epochs: how many loops it is good for, or -1 for any number.
            output_numpy: True leaves the values as the loader gives them.
            do_copy: accepted for MindSpore and ignored.
        """
        if self._as_dict:
            raise ValueError("MindSpore's Model needs tuples, so make the loader without as_dict")
        if self.epoch < (first := mindspore_model.initial_epoch()):
            self.set_epoch(first)
        return EpochIterator(self.__iter__, self._plan.columns, num_epochs, tensors=not output_numpy)

    def reset(self) -> None:
        """Does nothing. MindSpore's `Model` calls it after each epoch."""

    def explain(self) -> str:
        """The plan, where each step runs, what the optimizer did or refused, and what a resume costs."""
        return explain(self._plan, self._passes.program, self._notes)

    def stats(self) -> Statistics:
        """What each step has cost so far, how long the consumer waited, and what would help. Print it."""
        return gather(self._passes.program, self._passes.latest.position)

    def close(self) -> None:
        """Ends any open pass, and stops the workers."""
        self._passes.close()
        if self._device is not None:
            self._device.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Loader cannot be pickled: save its state_dict(), or pass the Dataset to the other process")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def one_pass(
    plan: Node, seed: int, epoch: int = 0, purpose: Purpose = Purpose.LOOK, skip: int = 0, **settings: Any
) -> Iterator[Any]:
    if "on_error" not in settings:
        settings["max_errors"] = None  # There is no argument with which to raise the limit.
    loader = Loader(plan, seed=seed, _purpose=purpose, **settings)
    loader.set_epoch(epoch)
    if skip:
        loader.skip(skip)
    return iter(loader)


def _with_progress(rows: Iterator[Any], length: int | None, epoch: int) -> Iterator[Any]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bar:
        task = bar.add_task(f"epoch {epoch}", total=length if length is not None and length < INFINITE else None)
        for row in rows:
            bar.advance(task)
            yield row
