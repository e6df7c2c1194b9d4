"""Looks for random generators that users' objects hold themselves, which we cannot seed for each batch."""

import contextlib
import dis
import functools
import inspect
import random
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from feedline.core.describe import qualified_name
from feedline.usercode import albumentations

_LEVELS, _WIDEST_LEVEL = 9, 500
_MAKERS = frozenset({"default_rng", "RandomState", "Random", "Generator"})
_SEEDERS = frozenset({"seed", "manual_seed", "set_random_state"})
_LIBRARIES = (sysconfig.get_path("stdlib"), f"{Path(__file__).parents[1]}/", "/site-packages/", "/dist-packages/")


@dataclass(frozen=True)
class OwnGenerators:
    """`holder` names an object that has one. With `reseeded`, the user's code seeds or makes one after `__init__`."""

    holder: str | None = None
    reseeded: bool = False

    def __bool__(self) -> bool:
        return self.holder is not None or self.reseeded


def _is_users(function: Any) -> bool:
    return inspect.isfunction(function) and not any(part in function.__code__.co_filename for part in _LIBRARIES)


def _held(value: Any) -> Iterator[Any]:
    """Some of the objects that `value` refers to."""
    if inspect.isfunction(value):
        if _is_users(value):
            yield from (value.__globals__.get(name) for name in value.__code__.co_names)
        yield from value.__defaults__ or ()
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):
                yield cell.cell_contents
    elif inspect.ismethod(value):
        yield from (value.__self__, value.__func__)
    elif isinstance(value, functools.partial):
        yield from (value.func, *value.args, *value.keywords.values())
    elif isinstance(value, list | tuple):
        yield from value[:32]
    elif isinstance(value, dict):
        yield from value.values() if len(value) <= 64 else ()
    elif not (inspect.ismodule(value) or inspect.isclass(value)):
        seeded = albumentations.ATTRIBUTES if albumentations.is_transform(value) else ()
        attributes = list(getattr(value, "__dict__", {}).items())[:64]
        yield from (item for name, item in attributes if name not in seeded)
        for kind in type(value).__mro__[:-1]:
            yield from _class_members(kind)


@functools.lru_cache(maxsize=256)
def _class_members(kind: type) -> list[Any]:
    members = (item for name, item in vars(kind).items() if name not in ("__init__", "__post_init__"))
    return [item for item in members if _is_users(item) or _is_own_generator(item)]


def _is_own_generator(value: Any) -> bool:
    torch = sys.modules.get("torch")
    kinds = (np.random.Generator, np.random.RandomState, random.Random, getattr(torch, "Generator", random.Random))
    if not issubclass(type(value), kinds) or isinstance(value, random.SystemRandom):
        return False
    of_modules = (getattr(function, "__self__", None) for function in (random.random, np.random.random))
    return not any(value is shared for shared in (*of_modules, getattr(torch, "default_generator", None)))


def _keeps_a_new_generator(function: Any) -> bool:
    stores = (step.opname in ("STORE_ATTR", "STORE_GLOBAL") for step in dis.get_instructions(function))
    return not _MAKERS.isdisjoint(function.__code__.co_names) and any(stores)


def own_generators(roots: Iterable[Any], beyond: type | tuple[type, ...] = ()) -> OwnGenerators:
    """It follows attributes, closures and the globals of users' functions, but not objects of the types `beyond`."""
    level, seen, holder, made, seeded = list(roots), dict[int, Any](), None, False, False
    for _ in range(_LEVELS):
        new = {id(value): value for value in level if id(value) not in seen and not isinstance(value, beyond)}
        seen, level = seen | new, []
        for value in list(new.values())[:_WIDEST_LEVEL]:
            held = [item for item in _held(value) if not isinstance(item, str | int | float | None)]
            if holder is None and any(map(_is_own_generator, held)):
                holder = qualified_name(value)
            if _is_users(value):
                made = made or _keeps_a_new_generator(value)
                seeded = seeded or not _SEEDERS.isdisjoint(value.__code__.co_names)
            level += held
    return OwnGenerators(holder, made or (seeded and holder is not None))
