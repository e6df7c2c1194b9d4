"""torch's DataLoader on feedline's engine."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Generic, Self, TypeVar

import torch
from torch.utils.data import IterableDataset
from torch.utils.data._utils.pin_memory import pin_memory as pinned

from feedline.api.base import DatasetBase, MakesPlan
from feedline.core import checks
from feedline.core.errors import DataError, warn
from feedline.core.launchers import job_ranks
from feedline.io.file_cache import cache_settings
from feedline.plan.analysis.ranks import shares
from feedline.runtime import ON_ERROR, LostBatch, Statistics
from feedline.torch.adapter import PlanDataset
from feedline.torch.driver import Driver
from feedline.torch.epochs import UserObjects
from feedline.torch.ranks import mark_as_sharded, ranks_of_sampler
from feedline.torch.wrappers import Progress

T_co = TypeVar("T_co", covariant=True)

INSTALLED = "installed_by_feedline"
"""An attribute of the `__init__` that `install` or `feedline launch` puts in place of torch's."""
_OWN_DEFAULTS = {"seed": None, "on_error": "raise", "optimize": True, "self_sharding": None, "device": None}


class _Stream(IterableDataset):  # type: ignore[misc]
    """Shown to torch's checks of the arguments, in place of a plan without random access."""

    def __iter__(self) -> Iterator[Any]:
        return iter(())


class DataLoader(torch.utils.data.DataLoader, Generic[T_co]):  # type: ignore[misc]
    """A `torch.utils.data.DataLoader` that runs on feedline's engine. Change the import, and keep the rest of the
    script.

    For a map-style dataset it gives the same batches with any number of workers, and `state_dict` resumes it in the
    middle of an epoch. The arguments from `seed` on are feedline's own.

    Args:
        dataset: a torch dataset, map-style or iterable, or a feedline `Dataset` or DataPipe.
        batch_size: the number of samples in a batch. None turns batching off, as for a dataset that is batched already.
        shuffle: True gives a new order each epoch. It is feedline's own order, not the one that torch gives for the
            same seed.
        sampler: an iterable of indices that chooses the samples and their order, in place of `shuffle`.
        batch_sampler: an iterable of lists of indices, one for each batch. It takes the place of `batch_size`,
            `shuffle`, `sampler` and `drop_last`.
        num_workers: the number of workers, or 0 to run on the caller's thread. If you leave it out, a pipeline without
            code of yours gets every core, and your own code gets no worker.
        collate_fn: a function that makes a batch from a list of samples. By default they are stacked into tensors, as
            in torch.
        pin_memory: True copies each batch to pinned memory as it is delivered. `device` also overlaps the copy with
            training.
        drop_last: True leaves out the last batch if it is smaller than the others.
        timeout: the seconds to wait for a worker before an error names the sample, or 0 for no limit. It needs workers.
        worker_init_fn: a function that each worker process calls with its number when it starts. You need not seed
            anything in it, since the global generators are seeded for each batch.
        multiprocessing_context: how worker processes start: "fork", "spawn", or such a context object. "forkserver"
            acts as "spawn".
        generator: a `torch.Generator` from which the seed is drawn, if `seed` is not given.
        prefetch_factor: the tasks in flight for each worker, by default 1.5. A task is one batch, or several cheap
            ones.
        persistent_workers: True keeps the workers between epochs, so they do not see changes that you make to the
            dataset. They still restart if it has `set_epoch` or `on_epoch_end`, or if its length changes.
        pin_memory_device: accepted for torch scripts and ignored. Memory is pinned for the current accelerator.
        in_order: accepted for torch scripts and ignored. Batches always come in order.
        seed: the seed that decides the order and every draw. By default it comes from `generator`, or else from
            `feedline.config.set_seed`, or else from torch's global generator.
        on_error: "raise" raises at a bad sample and loses its batch, "skip" leaves it out, and "replace" takes another.
        max_errors: the most samples that an epoch may skip or replace: a number, a share below 1, or None.
        optimize: True runs stock torchvision datasets and transforms, and the Pillow calls of any other dataset, on
            feedline's kernels. False runs them as they are written.
        self_sharding: whether an iterable dataset splits itself among the workers. By default, it is taken to if it
            reads `get_worker_info()`. One that does not is read by a single worker.
        distributed: True deals the samples out among the ranks of the job, in place of a `DistributedSampler`.
        device: a torch device, such as "cuda", on which the tensors of each batch are delivered.
        file_cache: for a feedline dataset, a local folder that keeps the bytes of its remote files.
        file_cache_limit: that folder's size, such as "500GB". By default half of the room on its disk.

    Example:
        >>> import torch
        >>> from feedline.torch import DataLoader
        >>> dataset = torch.utils.data.TensorDataset(torch.arange(10))
        >>> loader = DataLoader(dataset, batch_size=4, shuffle=True, seed=0)
        >>> [len(numbers) for (numbers,) in loader]
        [4, 4, 2]
    """

    _ranks: tuple[int, int] | None = None
    """What `distributed` divides among, where that is not all the ranks of the job."""
    _around: Callable[["DataLoader[Any]", Iterator[Any], Progress], Iterator[Any]] | None = None
    """What `prepare` has put around each pass."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int | None = None,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Any = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
        seed: int | None = None,
        on_error: str = "raise",
        max_errors: float | None = 100,
        optimize: bool = True,
        self_sharding: bool | None = None,
        distributed: bool = False,
        device: Any = None,
        file_cache: str | os.PathLike[str] | None = None,
        file_cache_limit: int | str | None = None,
    ) -> None:
        self._source = dataset
        self._has_plan = isinstance(dataset, DatasetBase | PlanDataset | MakesPlan)
        stream = self._has_plan and not (isinstance(dataset, DatasetBase) and dataset._plan.indexed)
        self._iterable = stream or isinstance(dataset, IterableDataset)
        self._shuffle, self._prefetch_given = shuffle, prefetch_factor is not None
        super().__init__(
            _Stream() if stream else dataset,
            batch_size=batch_size,
            shuffle=None if stream else shuffle,
            sampler=sampler,
            batch_sampler=batch_sampler,
            num_workers=num_workers or 0,
            collate_fn=collate_fn,
            pin_memory=pin_memory,
            drop_last=drop_last,
            timeout=timeout,
            worker_init_fn=worker_init_fn,
            multiprocessing_context=multiprocessing_context,
            generator=generator,
            prefetch_factor=prefetch_factor,
            persistent_workers=persistent_workers,
            pin_memory_device=pin_memory_device,
        )
        if prefetch_factor == 0:
            raise ValueError("prefetch_factor must be at least 1")
        if timeout and num_workers == 0:
            raise ValueError("timeout needs num_workers > 0, since nothing can interrupt the caller's own thread")
        # Trainers rebuild a loader from `vars(loader)`, so the arguments stay there as they were given.
        self.__dict__.update(dataset=dataset, num_workers=num_workers)
        self.seed = seed
        self.in_order = in_order
        self.on_error = checks.choice("on_error", on_error, ON_ERROR)
        self.max_errors = checks.count_or_share("max_errors", max_errors)
        self.optimize = checks.boolean("optimize", optimize)
        self.self_sharding = None if self_sharding is None else checks.boolean("self_sharding", self_sharding)
        self.distributed = checks.boolean("distributed", distributed)
        self.device = device
        self.file_cache, self.file_cache_limit = file_cache, file_cache_limit
        cache_settings(file_cache, file_cache_limit)
        if self_sharding is not None and (self._has_plan or not self._iterable):
            raise ValueError("self_sharding is for an IterableDataset; this dataset is split by feedline")
        self._own_sampler = self.sampler if sampler is None else None
        if self._own_sampler is not None and (self.distributed or self._plan_ranks):
            mark_as_sharded(self._own_sampler)
        samplers = [self.sampler, batch_sampler, getattr(batch_sampler, "sampler", None)]
        objects = UserObjects(None if self._has_plan else dataset, self._iterable, samplers, self._own_sampler)
        self._driver = Driver(objects)

    @property
    def _plan_ranks(self) -> int | None:
        """The number of ranks, if the dataset is a plan that is sharded among several."""
        found = shares(self._source._plan) if isinstance(self._source, DatasetBase | PlanDataset) else []
        return next((count for count, _ in found if count > 1), None)

    @property
    def _shards_itself(self) -> bool:
        return bool(self._plan_ranks or ranks_of_sampler(self.batch_sampler) or ranks_of_sampler(self.sampler))

    @property
    def _is_accelerate_prepared(self) -> bool:
        """Accelerate asks this just before it replaces a loader by one of its own."""
        if self._around is None:
            own = {name: vars(self)[name] != default for name, default in _OWN_DEFAULTS.items()}
            lost = ", ".join(name for name, given in own.items() if given)
            if not hasattr(torch.utils.data.DataLoader.__init__, INSTALLED):
                lost = f"feedline's engine{lost and f' and its {lost}'}"
            if lost:
                warn(
                    f"accelerator.prepare builds a new DataLoader, which runs without {lost}. "
                    "Use loader = feedline.torch.prepare(accelerator, loader) instead"
                )
        return self._around is not None

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, prepared: bool) -> None:
        """Accelerate sets it on the loaders that it has kept."""

    @property
    def num_workers(self) -> int:
        """The number of workers that was asked for, or 0 if it was left out."""
        return self.__dict__["num_workers"] or 0

    @num_workers.setter
    def num_workers(self, count: int | None) -> None:
        self.__dict__["num_workers"] = count

    def check_worker_number_rationality(self) -> None:
        """Does nothing. torch's version warns about the number of its own workers, which are not used here."""

    def __iter__(self) -> Iterator[Any]:
        """The next epoch, or the rest of a loaded one. It starts when the first batch is asked for."""
        return self._get_iterator()

    def _get_iterator(self) -> Iterator[Any]:
        batches = _Batches(self)
        return batches if self._around is None else self._around(self, batches, batches.progress)

    def __len__(self) -> int:
        if self._has_plan or (self.distributed and not self._iterable):
            return len(self._driver.current or self._driver.engine(self).loader)
        batches: int = super().__len__()
        return -(-batches // (self._ranks or job_ranks())[0]) if self.distributed else batches

    @property
    def seed(self) -> int | None:
        """The seed in use, whether it was given, drawn or loaded from a state. You may set it."""
        return self._driver.seed(self)

    @seed.setter
    def seed(self, seed: int | None) -> None:
        self.__dict__["seed"] = None if seed is None else checks.integer("seed", seed, 0, 2**64 - 1)
        if "_driver" in self.__dict__:
            self._driver.forget_seed()

    @property
    def epoch(self) -> int:
        """The epoch of the unfinished pass, or else of the next one."""
        return self._driver.epoch

    @epoch.setter
    def epoch(self, epoch: int) -> None:
        self.set_epoch(epoch)

    @property
    def errors(self) -> list[DataError]:
        """The samples that the latest pass has skipped or replaced."""
        engine = self._driver.current
        return [] if engine is None else engine.errors

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next pass. A loaded position in that same epoch is kept.

        Args:
            epoch: the epoch's number, from 0. Together with the seed, it decides the order and the random draws.
        """
        self._driver.set_epoch(checks.integer("epoch", epoch, 0))

    def state_dict(self, *, consumed: int | None = None) -> dict[str, Any]:
        """The position after the last batch that was delivered, with the dataset's own state if it has one.

        Args:
            consumed: how many batches your loop has got since `iter`, if a prefetcher of yours takes them earlier.
                It may be up to 16 behind. The prefetchers of Lightning and timm are noticed without it.
        """
        return self._driver.state_dict(self, checks.optional_integer("consumed", consumed, 0))

    def load_state_dict(self, state: Mapping[str, Any], strict: bool = True) -> None:
        """Makes the next pass go on from a saved position.

        Args:
            state: what `state_dict` returned, in this run or an earlier one.
            strict: True refuses a state from another pipeline or other data. False keeps its position if that still
                means the same samples, and otherwise starts its epoch again.
        """
        self._driver.load_state_dict(self, state, strict)

    def explain(self) -> str:
        """The plan, where each step runs, what was lowered and what stopped that, and what a resume costs."""
        engine = self._driver.latest(self)
        notes = "".join(f"\n  {note}" for note in engine.design.notes)
        return engine.loader.explain() + (notes and f"\nLowering{notes}")

    def stats(self) -> Statistics:
        """What each step has cost so far, how long the consumer waited, and what would help. Print it."""
        return (self._driver.current or self._driver.engine(self).loader).stats()

    def close(self) -> None:
        """Ends any open pass, and stops the workers."""
        self._driver.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _Timeout(TimeoutError, RuntimeError):
    """Scripts written for torch catch RuntimeError."""


class _Batches:
    """Some trainers make the iterator before they announce the epoch, so nothing happens before the first `next`."""

    def __init__(self, loader: DataLoader[Any]) -> None:
        self._loader = loader
        self._rows: Iterator[Any] | None = None
        self._failed = False
        self.progress = Progress()

    def _reset(self, loader: DataLoader[Any], first_iter: bool = False) -> None:
        """torch's `__iter__`, which a subclass may call, uses the iterator of persistent workers again."""
        self._rows, self._failed, self.progress = None, False, Progress()

    def __iter__(self) -> Self:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        loader = self._loader
        if self._rows is None:
            self._pins = loader.pin_memory and loader.device is None and _can_pin()
            self._rows = loader._driver.begin(loader, self.progress)
        if self._failed:
            self._failed = False
            warn('the rest of this epoch is left out, since an error ended it. To go on instead, pass on_error="skip"')
        try:
            batch = next(self._rows)
        except StopIteration:
            self.progress.end()
            raise
        except DataError:
            self._failed = True
            raise
        except TimeoutError as error:
            if loader.timeout and type(error) is TimeoutError and not hasattr(error, "__notes__"):
                raise _Timeout(str(error)) from None
            raise
        self.progress.given += 1
        if type(batch) is LostBatch:
            del self, loader  # A kept traceback must not keep the workers.
            raise batch.pop()
        return pinned(batch) if self._pins else batch


def _can_pin() -> bool:
    accelerator = getattr(torch, "accelerator", torch.cuda)
    if accelerator.is_available() and not torch.backends.mps.is_available():
        return True
    warn("pin_memory=True has no effect, since there is no accelerator that uses pinned memory")
    return False
