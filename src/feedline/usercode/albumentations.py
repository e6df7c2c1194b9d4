"""Seeds albumentations along with the global generators.

Each of its transforms holds two generators, which every worker would copy. They are reached through attributes of
two base classes, so that is where we step in, and no transform has to be found. While user code is seeded, those
attributes give generators that come from its key. At any other time they give the transform's own, untouched.
"""

import contextlib
import functools
import random
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from feedline.core.rng import combine

ATTRIBUTES: dict[str, Callable[[int], Any]] = {"py_random": random.Random, "random_generator": np.random.default_rng}
_BASES = {
    "albumentations.core.transforms_interface": "BasicTransform",
    "albumentations.core.composition": "BaseCompose",
}

_taken_over: list[type] = []
_seeds_before_worker: "weakref.WeakKeyDictionary[Any, Any]" = weakref.WeakKeyDictionary()


class Draws:
    """The generators of one seeded stretch of user code, made when they are first needed."""

    def __init__(self, key: int) -> None:
        self._key = key
        self._shared: dict[str, Any] = {}
        self.apart: weakref.WeakKeyDictionary[Any, dict[str, Any]] = weakref.WeakKeyDictionary()
        """Of the transforms that have a seed, or that the user's code has given generators during this stretch."""

    def generator(self, transform: Any, name: str) -> Any:
        seed = _seeds_before_worker.get(transform, vars(transform).get("seed"))
        made = self._shared if seed is None and transform not in self.apart else self.apart.setdefault(transform, {})
        if name not in made:
            # Two pipelines with one seed stay in step, as people arrange for an image and its mask.
            made[name] = ATTRIBUTES[name](combine(self._key, "albumentations", str(seed)))
        return made[name]


class _Current(threading.local):
    draws: Draws | None = None
    starting_worker = False


current = _Current()


def _attribute(name: str) -> property:
    def get(transform: Any) -> Any:
        if current.draws is not None:
            return current.draws.generator(transform, name)
        if name not in vars(transform):
            raise AttributeError(name)
        return vars(transform)[name]

    def put(transform: Any, generator: Any) -> None:
        vars(transform)[name] = generator
        if current.draws is not None:
            current.draws.apart.setdefault(transform, {})[name] = generator

    return property(get, put)


def _watched(method: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(method)
    def set_random_seed(transform: Any, seed: Any) -> None:
        if current.starting_worker:
            _seeds_before_worker.setdefault(transform, vars(transform).get("seed"))
        method(transform, seed)
        if seed is None and current.draws is not None:
            # A transform that is made for each sample has just taken its generators from the system.
            current.draws.apart.pop(transform, None)

    return set_random_seed


def _take_over() -> None:
    for module, name in _BASES.items():
        base: Any = getattr(sys.modules.get(module), name, None)
        # Older versions have no such method, and draw from the global generators.
        if base not in _taken_over and hasattr(base, "set_random_seed"):
            _taken_over.append(base)
            base.set_random_seed = _watched(base.set_random_seed)
            for attribute in ATTRIBUTES:
                setattr(base, attribute, _attribute(attribute))


def seed(key: int) -> None:
    if "albumentations" in sys.modules:
        if len(_taken_over) < len(_BASES):
            _take_over()
        current.draws = Draws(key)


def is_transform(value: Any) -> bool:
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for module, name in _BASES.items())


@contextlib.contextmanager
def ignoring_seeds() -> Iterator[None]:
    """For a `worker_init_fn`, whose seeds would make a batch depend on the worker that reads it."""
    current.starting_worker = True
    try:
        yield
    finally:
        current.starting_worker = False
