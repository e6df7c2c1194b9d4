"""What a DataLoader tells the user's dataset and samplers between epochs, and what it saves of them."""

import base64
import copy
import zlib
from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict

import torch

from feedline.runtime import fits
from feedline.usercode.hooks import EpochHooks, keeps_state


class _Stored(TypedDict):
    begun: int | None
    told: Any
    samplers: list[dict[str, str]]
    passes: NotRequired[list[int]]
    dataset: NotRequired[Any]


class UserObjects:
    """`begun` is the epoch of the latest pass, and `told` what the user passed to a sampler's `set_epoch` for it."""

    def __init__(self, dataset: Any, iterable: bool, samplers: list[Any], own_sampler: Any) -> None:
        self._dataset, self._iterable = dataset, iterable
        samplers = list({id(each): each for each in samplers if each is not None and each is not dataset}.values())
        self._samplers = [each for each in samplers if each is not own_sampler]
        self.dataset_hooks, self.sampler_hooks = EpochHooks(dataset), EpochHooks(*samplers, listens=True)
        self._ending = bool(self.dataset_hooks.ending or self.sampler_hooks.ending)
        self._at_start: list[dict[str, Any]] = []
        self._passes: list[int] = []
        """The epochs so far, which need not count up from 0. Kept only where `on_epoch_end` may have to be replayed."""
        self.begun: int | None = None
        self.told: int | None = None

    @property
    def changing(self) -> bool:
        """Whether we change the dataset between passes."""
        return bool(self.dataset_hooks) or keeps_state(self._dataset)

    def begin(self, seed: int, epoch: int, told: int | None) -> None:
        for hooks in (self.dataset_hooks, self.sampler_hooks):
            hooks.begin(seed, epoch)
        self._at_start = [_sampler_state(sampler) for sampler in self._samplers]
        if epoch != self.begun and self._ending:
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
        if not fits(state, _Stored):
            raise ValueError("this is not a state from DataLoader.state_dict(): its 'torch' is missing or damaged")

    def load(self, state: Mapping[str, Any], seed: int) -> None:
        self.begun, self.told, self._at_start = state["begun"], state["told"], list(state["samplers"])
        for sampler, saved in zip(self._samplers, self._at_start, strict=False):
            if "generator" in saved and isinstance(generator := getattr(sampler, "generator", None), torch.Generator):
                data = bytearray(zlib.decompress(base64.b64decode(saved["generator"])))
                generator.set_state(torch.frombuffer(data, dtype=torch.uint8))
        if "dataset" in state and keeps_state(self._dataset):
            self._dataset.load_state_dict(copy.deepcopy(state["dataset"]))
        replayed = [self.sampler_hooks, *([] if keeps_state(self._dataset) else [self.dataset_hooks])]
        done, self._passes = len(self._passes), []
        if self.begun is not None and self._ending:
            self._passes = list(state.get("passes", range(self.begun + 1)))
        for hooks in (self.dataset_hooks, self.sampler_hooks):
            if hooks in replayed and hooks.ending:
                # The only way to where it was: through the ends of the same epochs, with the same draws.
                for epoch in self._passes[done:]:
                    hooks.begin(seed, epoch)
            hooks.epoch = self.begun


def _sampler_state(sampler: Any) -> dict[str, Any]:
    state: dict[str, Any] = {}
    if isinstance(generator := getattr(sampler, "generator", None), torch.Generator):
        state["generator"] = base64.b64encode(zlib.compress(generator.get_state().numpy().tobytes())).decode()
    return state
