"""Which names are public. The reference shows these, and a test makes sure that each is explained."""

import enum
import importlib
import inspect
from collections.abc import Iterator
from typing import Any

import feedline
from feedline.core.describe import Described

MODULES = [
    f"feedline{suffix}"
    for suffix in (
        *("", ".config", ".vision", ".video", ".audio", ".text", ".feature", ".transforms", ".torch", ".testing"),
        *(".mindrecord", ".debug"),
        *(".datapipes", ".datapipes.iter", ".datapipes.map", ".datapipes.utils"),
    )
]


def exported(module: str) -> dict[str, Any]:
    """A module's classes and functions by their full names, in alphabetical order."""
    found = importlib.import_module(module)
    values = {f"{module}.{name}": getattr(found, name) for name in sorted(found.__all__, key=str.lower)}
    return {path: value for path, value in values.items() if inspect.isclass(value) or inspect.isroutine(value)}


def is_ours(value: Any) -> bool:
    return value.__module__.partition(".")[0] == "feedline"


def _extended(kind: type) -> type | None:
    """The public base class whose entry explains the methods that they share."""
    from feedline.datapipes.classes import IterDataPipe, MapDataPipe

    bases = (feedline.Dataset, feedline.Transform, feedline.Sampler, IterDataPipe, MapDataPipe)
    return next((base for base in bases if base in kind.__mro__[1:]), None)


def members(kind: Any) -> dict[str, Any]:
    """A class's methods and properties for users, without those that its public base class explains."""
    if not inspect.isclass(kind) or issubclass(kind, enum.Enum):
        return {}
    base, found = _extended(kind), {}
    for owner in filter(is_ours, kind.__mro__):
        for name, member in vars(owner).items():
            if name.startswith("_") or hasattr(base or Described, name):
                continue
            # An operator's other methods are how it talks to the kernels.
            if base is feedline.Transform and not (isinstance(member, classmethod) or name.startswith("add_")):
                continue
            if inspect.isfunction(member) or isinstance(member, classmethod | staticmethod | property):
                found[name] = getattr(kind, name)
    return found


def everything() -> Iterator[tuple[str, Any]]:
    for module in MODULES:
        for path, value in exported(module).items():
            yield path, value
            yield from ((f"{path}.{name}", member) for name, member in members(value).items())
