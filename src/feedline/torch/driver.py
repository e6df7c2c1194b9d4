"""Keeps a DataLoader's seed and epoch, and a `Loader` that matches its attributes as they are now.

torch reads a loader's attributes and its dataset anew for each epoch, and scripts rely on that.
"""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import torch

from feedline.api.loader import Loader
from feedline.core import config
from feedline.core.rng import combine
from feedline.plan.analysis.ranks import shares
from feedline.plan.leaves import Read
from feedline.plan.node import walk
from feedline.runtime import Settings
from feedline.torch.epochs import UserObjects
from feedline.torch.iterable_style import keeps_state
from feedline.torch.map_style import length_of
from feedline.torch.plans import Design, Sampling, design
from feedline.torch.workers import WorkerStart
from feedline.usercode.objects import IndexedObject

if TYPE_CHECKING:
    from feedline.torch.dataloader import DataLoader

_ATTRIBUTES = (
    *("num_workers", "collate_fn", "timeout", "worker_init_fn", "prefetch_factor"),
    *("on_error", "max_errors", "optimize", "self_sharding", "distributed", "device"),
)
# Less than torch's 2, since here no batch waits behind a slow one while another worker is idle.
_PREFETCH = 1.5
# With at most this many bits, a seed survives any JSON reader.
_SEED_BITS = 53


def _draw(generator: Any, keep: bool) -> int:
    """The draw that torch's DataLoader makes for each epoch."""
    source = torch.default_generator if generator is None else generator
    if not keep:
        source = torch.Generator(source.device).set_state(source.get_state())
    return int(torch.empty((), dtype=torch.int64, device=source.device).random_(generator=source))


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
        self._restored: dict[str, Any] | None = None
        """A loaded state inside a pass, until that pass goes on."""
        self.next_epoch = 0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_engine": None}

    @property
    def current(self) -> Loader | None:
        return None if self._engine is None else self._engine.loader

    def seed(self, loader: "DataLoader[Any]") -> int:
        """Settles the seed, if that has not happened yet."""
        if self._seed is None:
            self._seed = self._proposed_seed(loader)
        return self._seed

    def forget_seed(self) -> None:
        self._seed = self._restored = None

    def _proposed_seed(self, loader: "DataLoader[Any]") -> int:
        if (given := vars(loader)["seed"]) is not None:
            return int(given)
        ranks_must_agree = loader.distributed or (loader._has_plan and shares(self._design(loader)[0].plan))
        chosen = config.chosen_seed()
        if ranks_must_agree or (chosen is not None and loader.generator is None):
            return chosen or 0
        return combine(_draw(loader.generator, keep=False), "seed") % (1 << _SEED_BITS)

    def _design(self, loader: "DataLoader[Any]") -> tuple[Design, Settings]:
        context, workers = loader.multiprocessing_context, vars(loader)["num_workers"]
        settings = Settings(
            workers,
            timeout=loader.timeout or None,
            prefetch=loader.prefetch_factor,
            start_method=None if context is None else context.get_start_method(),
            initializer=WorkerStart(loader._source, loader.worker_init_fn),
            persistent=loader.persistent_workers and not self._objects.has_hooks,
        )
        found = design(loader, settings, self._objects.changing)
        if loader.timeout and not (workers or loader._has_plan or "executor" in found.arguments):
            raise ValueError("timeout needs num_workers > 0, since nothing can interrupt the caller's own thread")
        lowered = found.lowered is not None and found.lowered.plan is not None
        if not workers and (keeps_state(loader._source) or not (lowered or loader._has_plan)):
            # Without workers torch reads nothing ahead, so a loop may steer its dataset or sampler at each step.
            settings = dataclasses.replace(settings, memory=1)
        sources = (node.source for node in walk(found.plan) if isinstance(node, Read))
        if any(isinstance(source, IndexedObject) and source.hooks for source in sources):
            settings = dataclasses.replace(settings, persistent=False)
        if settings.prefetch == 2 and not loader._prefetch_given:
            settings = dataclasses.replace(settings, prefetch=None if "executor" in found.arguments else _PREFETCH)
        return found, settings

    def engine(self, loader: "DataLoader[Any]") -> _Engine:
        seed = self._proposed_seed(loader) if self._seed is None else self._seed
        size = None if loader._has_plan or loader._iterable else length_of(loader._source)
        sampling = Sampling.of(loader)
        made_from = [
            *(vars(loader)[name] for name in _ATTRIBUTES),
            *(loader.multiprocessing_context, size, id(sampling.sampler), sampling.size, sampling.drop_last),
        ]
        old = self._engine
        if old is not None and old.fits(seed, made_from):
            return old
        found, settings = self._design(loader)
        assert isinstance(settings.initializer, WorkerStart)
        hidden = ("prefetch", "start_method", "initializer", "persistent")
        made = Loader(
            found.plan,
            seed=seed,
            workers=settings.workers,
            on_error=loader.on_error,
            max_errors=loader.max_errors,
            memory=settings.memory,
            timeout=settings.timeout,
            **found.arguments | ({} if loader.device is None else {"device": loader.device}),
            _settings={name: getattr(settings, name) for name in hidden},
        )
        if self._restored is not None:
            made.load_state_dict(self._restored, strict=False)
        made.set_epoch(self.next_epoch)
        self._engine = _Engine(made, found, settings.initializer, made_from)
        return self._engine

    def latest(self, loader: "DataLoader[Any]") -> _Engine:
        """An engine for the attributes as they are now, which does not replace the one that has the position."""
        running = self._engine
        found = self.engine(loader)
        if self._seed is not None and running is not None:
            self._engine = running
        return found

    def set_epoch(self, epoch: int) -> None:
        if epoch != self.next_epoch:
            self.next_epoch, self._restored = epoch, None
        if self.current is not None:
            self.current.set_epoch(epoch)

    def begin(self, loader: "DataLoader[Any]") -> Iterator[Any]:
        objects, seed = self._objects, self.seed(loader)
        told = objects.announced()
        if told is not None and self._restored is None:
            # A sampler may be told the same epoch twice, and the augmentations should still be new.
            self.set_epoch(max(told, self.next_epoch))
        elif told is not None and told != (self.next_epoch if objects.told is None else objects.told):
            self.set_epoch(max(told, self.next_epoch + 1))
        epoch = self.next_epoch
        if self._restored is None and vars(loader)["seed"] is None:
            # As under torch, each epoch takes one number, so the trainer's own draws do not depend on a resume.
            _draw(loader.generator, keep=True)
        objects.begin(seed, epoch, told)
        engine = self.engine(loader)
        engine.start.seed = combine(seed, epoch, "workers") % 2**62
        engine.loader.set_epoch(epoch)
        self.next_epoch, self._restored = epoch + 1, None
        return iter(engine.loader)

    def state_dict(self, loader: "DataLoader[Any]") -> dict[str, Any]:
        seed = self.seed(loader)
        made = self.current if self.current is not None and self.current.seed == seed else self.engine(loader).loader
        state = made.state_dict()
        return state | {"torch": self._objects.save(state["epoch"], state["position"] is not None)}

    def load_state_dict(self, loader: "DataLoader[Any]", state: Mapping[str, Any], strict: bool) -> None:
        made = self.engine(loader).loader
        if isinstance(state, Mapping) and "version" in state:
            UserObjects.check(state.get("torch"))
        made.load_state_dict(state, strict)
        loaded = made.state_dict()
        self._seed, self.next_epoch = made.seed, made.epoch
        self._restored = None if loaded["position"] is None else loaded
        # Persistent workers would not see what the dataset is about to be given.
        self.close()
        self._objects.load(state["torch"], made.seed)

    def close(self) -> None:
        if self._engine is not None:
            self._engine.loader.close()
            if self._engine.design.readers is not None:
                self._engine.design.readers.close()
