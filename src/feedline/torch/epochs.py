"""What a DataLoader tells the user's dataset and samplers between epochs, and what it saves of them."""

import base64
import copy
import zlib
from collections.abc import Mapping
from typing import Any

import torch

from feedline.core.rng import combine
from feedline.torch.iterable_style import keeps_state
from feedline.usercode.objects import EpochHooks, watch_epoch
from feedline.usercode.seeding import IteratorContext


class UserObjects:
    """`begun` is the epoch of the latest pass, and `told` what the user passed to a sampler's `set_epoch` for it."""

    def __init__(self, dataset: Any, iterable: bool, samplers: list[Any], own_sampler: Any) -> None:
        self._dataset, self._iterable = dataset, iterable
        samplers = list({id(each): each for each in samplers if each is not None and each is not dataset}.values())
        self._samplers = [each for each in samplers if each is not own_sampler]
        self._dataset_hooks, self._sampler_hooks = EpochHooks(dataset), EpochHooks(*samplers)
        # Trainers announce an epoch only to a sampler that has a `set_epoch`, so each is given one.
        self._watches = [watch for each in samplers if (watch := watch_epoch(each)) is not None]
        self._calls = [watch.calls for watch in self._watches]
        self._at_start: list[dict[str, Any]] = []
        self._passes: list[int] = []
        """The epochs so far, which need not count up from 0. Kept only where `on_epoch_end` may have to be replayed."""
        self.begun: int | None = None
        self.told: int | None = None

    @property
    def changing(self) -> bool:
        """Whether we change the dataset between passes."""
        return bool(self._dataset_hooks) or keeps_state(self._dataset)

    @property
    def has_hooks(self) -> bool:
        return bool(self._dataset_hooks)

    def announced(self) -> int | None:
        """The epoch that the user has passed to a sampler since this was last asked."""
        calls, self._calls = self._calls, [watch.calls for watch in self._watches]
        epochs = (watch.epoch for watch, before in zip(self._watches, calls, strict=True) if watch.calls != before)
        return next((epoch for epoch in epochs if type(epoch) is int and 0 <= epoch < 2**62), None)

    def begin(self, seed: int, epoch: int, told: int | None) -> None:
        for hooks in (self._dataset_hooks, self._sampler_hooks):
            _call(hooks, seed, epoch)
        self._at_start = [_sampler_state(sampler) for sampler in self._samplers]
        if epoch != self.begun and (self._dataset_hooks.ends_epochs or self._sampler_hooks.ends_epochs):
            self._passes.append(epoch)
        self.begun, self.told = epoch, told

    def save(self, epoch: int, inside: bool) -> dict[str, Any]:
        """Samplers run ahead of the loop, so `inside` a pass they are saved as it found them, and replayed."""
        samplers = self._at_start if epoch == self.begun else [_sampler_state(each) for each in self._samplers]
        state: dict[str, Any] = {"begun": self.begun, "told": self.told, "samplers": copy.deepcopy(samplers)}
        if self._passes != list(range(len(self._passes))):
            state["passes"] = list(self._passes)
        if keeps_state(self._dataset) and not (self._iterable and inside):
            state["dataset"] = copy.deepcopy(self._dataset.state_dict())
        return state

    @staticmethod
    def check(state: Any) -> None:
        if not (isinstance(state, Mapping) and {"begun", "told", "samplers"} <= state.keys()):
            raise ValueError("this is not a state from DataLoader.state_dict(): its 'torch' is missing or damaged")

    def load(self, state: Mapping[str, Any], seed: int) -> None:
        self.begun, self.told, self._at_start = state["begun"], state["told"], list(state["samplers"])
        for sampler, saved in zip(self._samplers, self._at_start, strict=False):
            if "generator" in saved and isinstance(generator := getattr(sampler, "generator", None), torch.Generator):
                data = bytearray(zlib.decompress(base64.b64decode(saved["generator"])))
                generator.set_state(torch.frombuffer(data, dtype=torch.uint8))
        if "dataset" in state and keeps_state(self._dataset):
            self._dataset.load_state_dict(copy.deepcopy(state["dataset"]))
        replayed = [self._sampler_hooks, *([] if keeps_state(self._dataset) else [self._dataset_hooks])]
        done, self._passes = len(self._passes), []
        if self.begun is not None and (self._dataset_hooks.ends_epochs or self._sampler_hooks.ends_epochs):
            self._passes = list(state.get("passes", range(self.begun + 1)))
        for hooks in (self._dataset_hooks, self._sampler_hooks):
            if hooks in replayed and hooks.ends_epochs:
                # The only way to where it was: through the ends of the same epochs, with the same draws.
                for epoch in self._passes[done:]:
                    _call(hooks, seed, epoch)
            hooks.epoch = self.begun


def _call(hooks: EpochHooks, seed: int, epoch: int) -> None:
    if hooks:
        with IteratorContext(combine(seed, epoch, "hooks"), epoch):
            hooks(epoch)


def _sampler_state(sampler: Any) -> dict[str, Any]:
    state: dict[str, Any] = {}
    if isinstance(generator := getattr(sampler, "generator", None), torch.Generator):
        state["generator"] = base64.b64encode(zlib.compress(generator.get_state().numpy().tobytes())).decode()
    return state
