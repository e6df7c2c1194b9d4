"""Keeps a DataLoader's seed and epoch, and a `Loader` that matches its attributes as they are now.

torch reads a loader's attributes and its dataset anew for each epoch, and scripts rely on that.
"""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import torch

from feedline.api.loader import Loader
from feedline.core.errors import warn
from feedline.core.rng import combine
from feedline.plan.analysis.ranks import shares
from feedline.plan.node import walk
from feedline.runtime import SEED_BITS, EpochCounter, choose_seed
from feedline.torch.epochs import UserObjects
from feedline.torch.plans import Design, Sampling, design
from feedline.torch.workers import WorkerStart
from feedline.torch.wrappers import Progress
from feedline.usercode.generators import own_generators
from feedline.usercode.hooks import keeps_state, length_of

if TYPE_CHECKING:
    from feedline.torch.dataloader import DataLoader

_ATTRIBUTES = (
    *("num_workers", "collate_fn", "timeout", "worker_init_fn", "prefetch_factor"),
    *("on_error", "max_errors", "optimize", "self_sharding", "distributed", "device"),
    *("file_cache", "file_cache_limit"),
)
# Less than torch's 2, since here no batch waits behind a slow one while another worker is idle.
_PREFETCH = 1.5


def _draw(generator: Any, keep: bool) -> int:
    """The draw that torch's DataLoader makes for each epoch."""
    source = torch.default_generator if generator is None else generator
    if not keep:
        source = torch.Generator(source.device).set_state(source.get_state())
    return int(torch.empty((), dtype=torch.int64, device=source.device).random_(generator=source))


def _warn_of_unsaved_draws(loader: "DataLoader[Any]") -> None:
    if not (loader._has_plan or loader._iterable or keeps_state(loader._source)):
        found = own_generators([loader._source, loader.collate_fn])
        if found.holder is not None and not found.reseeded:
            warn(
                f"{found.holder} holds a random generator of its own, which is in no checkpoint. The rows go on where "
                "they stopped, but their draws differ. Draw from the global `random`, `np.random` or `torch` instead"
            )


@dataclasses.dataclass
class _Engine:
    loader: Loader
    design: Design
    start: WorkerStart
    made_from: list[Any]

    def fits(self, seed: int, made_from: list[Any]) -> bool:
        lowered = self.design.lowered
        return self.loader.seed == seed and self.made_from == made_from and not (lowered and lowered.changed())


class Driver:
    """Its methods take the DataLoader, which it does not hold, so that a dropped one stops its workers at once."""

    def __init__(self, objects: UserObjects) -> None:
        self._objects = objects
        self._seed: int | None = None
        self._engine: _Engine | None = None
        self.epochs = EpochCounter()
        self._progress = Progress()
        self._skipped = 0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_engine": None}

    @property
    def current(self) -> Loader | None:
        return None if self._engine is None else self._engine.loader

    @property
    def epoch(self) -> int:
        if self.current is None:
            return self.epochs.epoch
        behind = self._progress.consumed is not None and self._objects.begun is not None
        return (self._objects.begun or 0) if behind else self.current.epoch

    def seed(self, loader: "DataLoader[Any]") -> int:
        """Settles the seed, if that has not happened yet."""
        if self._seed is None:
            self._seed = self._proposed_seed(loader)
        return self._seed

    def forget_seed(self) -> None:
        self._seed = self.epochs.loaded = None

    def _proposed_seed(self, loader: "DataLoader[Any]") -> int:
        if (given := vars(loader)["seed"]) is not None:
            return int(given)
        ranks_must_agree = loader.distributed or (loader._has_plan and shares(self._design(loader).plan))
        return choose_seed(
            bool(ranks_must_agree),
            lambda: combine(_draw(loader.generator, keep=False), "seed") % 2**SEED_BITS,
            configured=loader.generator is None,
        )

    def _design(self, loader: "DataLoader[Any]") -> Design:
        return design(loader, self._objects.changing)

    def _settings(self, loader: "DataLoader[Any]", found: Design) -> dict[str, Any]:
        """torch's habits, as the engine's settings."""
        context, threads = loader.multiprocessing_context, "executor" in found.arguments
        if loader.timeout and not (loader.num_workers or loader._has_plan or threads):
            raise ValueError("timeout needs num_workers > 0, since nothing can interrupt the caller's own thread")
        planned = loader._has_plan or (found.lowered is not None and found.lowered.plan is not None)
        hooked = self._objects.dataset_hooks or any(node.hooks for node in walk(found.plan) if not node.inputs)
        prefetch = loader.prefetch_factor
        return {
            "prefetch": prefetch if prefetch != 2 or loader._prefetch_given else None if threads else _PREFETCH,
            "start_method": None if context is None else context.get_start_method(),
            "defers_images": loader.optimize,
            "initializer": WorkerStart(loader._source, loader.worker_init_fn),
            "persistent": loader.persistent_workers and not hooked,
            "reads_ahead": bool(loader.num_workers) or (planned and not keeps_state(loader._source)),
            "outlives_errors": True,
            "torch_names": True,
        }

    def engine(self, loader: "DataLoader[Any]") -> _Engine:
        seed = self._proposed_seed(loader) if self._seed is None else self._seed
        size = None if loader._has_plan or loader._iterable else length_of(loader._source)
        sampling = Sampling.of(loader)
        made_from = [
            *(vars(loader)[name] for name in _ATTRIBUTES),
            loader._ranks,
            *(loader.multiprocessing_context, size, id(sampling.sampler), sampling.size, sampling.drop_last),
        ]
        old = self._engine
        if old is not None and old.fits(seed, made_from):
            return old
        found = self._design(loader)
        settings = self._settings(loader, found)
        made = Loader(
            found.plan,
            seed=seed,
            workers=vars(loader)["num_workers"],
            on_error=loader.on_error,
            max_errors=loader.max_errors,
            timeout=loader.timeout or None,
            **found.arguments | ({} if loader.device is None else {"device": loader.device}),
            file_cache=loader.file_cache,
            file_cache_limit=loader.file_cache_limit,
            _settings=settings,
        )
        if self.epochs.loaded is not None:
            made.load_state_dict(self.epochs.loaded, strict=False)
        made.set_epoch(self.epochs.epoch)
        self._engine = _Engine(made, found, settings["initializer"], made_from)
        return self._engine

    def latest(self, loader: "DataLoader[Any]") -> _Engine:
        """An engine for the attributes as they are now, which does not replace the one that has the position."""
        running = self._engine
        found = self.engine(loader)
        if self._seed is not None and running is not None:
            self._engine = running
        return found

    def set_epoch(self, epoch: int) -> None:
        self.epochs.set(epoch)
        if self._progress.ended or epoch != self._objects.begun:
            self._progress.forget()
        if self.current is not None:
            self.current.set_epoch(epoch)

    def start_at(self, batch: int) -> None:
        """Makes the next pass leave out its first batches, unless a loaded state says where it starts."""
        self._skipped = batch

    def begin(self, loader: "DataLoader[Any]", progress: Progress) -> Iterator[Any]:
        objects, seed = self._objects, self.seed(loader)
        progress.look_at_callers()
        if progress.epoch is not None and progress.epoch > self.epochs.epoch:
            self.set_epoch(progress.epoch)
        self._progress = progress
        if (told := objects.sampler_hooks.announced()) is not None:
            self.epochs.follow(told, objects.told)
        epoch = self.epochs.epoch
        if self.epochs.loaded is None and vars(loader)["seed"] is None:
            # As under torch, each epoch takes one number, so the trainer's own draws do not depend on a resume.
            _draw(loader.generator, keep=True)
        objects.begin(seed, epoch, told)
        engine = self.engine(loader)
        engine.start.seed = combine(seed, epoch, "workers") % 2**62
        engine.loader.set_epoch(epoch)
        skipped, self._skipped = self._skipped * (self.epochs.loaded is None), 0
        self.epochs.take()
        if skipped:
            engine.loader.skip(skipped)
            if engine.loader.epoch != epoch:
                return iter(())
        return iter(engine.loader)

    def state_dict(self, loader: "DataLoader[Any]", consumed: int | None) -> dict[str, Any]:
        seed = self.seed(loader)
        made = self.current if self.current is not None and self.current.seed == seed else self.engine(loader).loader
        state = made.state_dict(consumed=self._progress.consumed if consumed is None else consumed)
        return state | {"torch": self._objects.save(state["epoch"], state["position"] is not None)}

    def load_state_dict(self, loader: "DataLoader[Any]", state: Mapping[str, Any], strict: bool) -> None:
        made = self.engine(loader).loader
        if isinstance(state, Mapping) and "version" in state:
            UserObjects.check(state.get("torch"))
        made.load_state_dict(state, strict)
        loaded = made.state_dict()
        self._seed, self.epochs = made.seed, EpochCounter(made.epoch, None if loaded["position"] is None else loaded)
        self._progress = Progress()
        if loaded["position"] is not None:
            _warn_of_unsaved_draws(loader)
        # Persistent workers would not see what the dataset is about to be given.
        self.close()
        self._objects.load(state["torch"], made.seed)

    def close(self) -> None:
        if self._engine is not None:
            self._engine.loader.close()
