"""Replaces functions of other libraries for as long as any thread needs it."""

import functools
import threading
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from feedline.core.system import at_fork
from feedline.deferred.state import current
from feedline.deferred.tally import Event


class Patch(NamedTuple):
    """`replace` gets what `owner`, a class, a module or a dict, has under `name`."""

    owner: Any
    name: Any
    replace: Callable[[Any], Any]

    def own(self) -> Any:
        """None for a method that is inherited."""
        return (self.owner if isinstance(self.owner, dict) else vars(self.owner)).get(self.name)

    def in_effect(self) -> Any:
        return self.owner.get(self.name) if isinstance(self.owner, dict) else getattr(self.owner, self.name, None)

    def __str__(self) -> str:
        return "a kernel of torchvision" if isinstance(self.owner, dict) else f"{self.owner.__name__}.{self.name}"

    def put(self, value: Any) -> None:
        if isinstance(self.owner, dict):
            self.owner[self.name] = value
        elif value is None:
            delattr(self.owner, self.name)
        else:
            setattr(self.owner, self.name, value)


def _is_the_librarys_own(function: Any) -> bool:
    # By its globals, since a wrapper copies `__module__`.
    function = function.fget if isinstance(function, property) else function
    package = getattr(function, "__globals__", {}).get("__name__", "").partition(".")[0]
    if package == "feedline" and hasattr(function, "__wrapped__"):
        return _is_the_librarys_own(function.__wrapped__)
    return package in ("PIL", "torchvision")


def shortcut(owner: Any, name: Any, attempt: Callable[..., Any], label: str | None = None) -> Patch:
    """Inside a block, `attempt` is tried first. It returns NotImplemented for a call that it leaves to the original."""
    event = (Event.RAN, label or "")

    def replace(plain: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(plain)
        def call(*arguments: Any, **keywords: Any) -> Any:
            if (block := current.block) is not None:
                try:
                    result = attempt(*arguments, **keywords)
                except TypeError as error:
                    # With no deeper frame the arguments did not fit, and the original should say so.
                    if error.__traceback__ and error.__traceback__.tb_next:
                        raise
                    result = NotImplemented
                if result is not NotImplemented:
                    if label:
                        block.tally[event] += 1
                    return result
            return plain(*arguments, **keywords)

        return call

    return Patch(owner, name, replace)


class PatchSet:
    """Patches that are in place from the first `hold` to the last `release`."""

    def __init__(self, patches: Iterable[Patch]) -> None:
        self._patches = list(patches)
        self._lock = threading.Lock()
        self._holders = 0
        self._swaps: list[tuple[Patch, Any, Any]] = []
        self.originals: list[Any] = []
        """A new list whenever somebody else has changed one of them."""
        at_fork(before=self._lock.acquire, after_in_parent=self._lock.release, after_in_child=self._lock.release)

    def hold(self) -> None:
        with self._lock:
            if not self._holders:
                self._install()
            self._holders += 1

    def release(self) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                for patch, own, ours in self._swaps:
                    if patch.own() is ours:
                        patch.put(own)

    def replaced_by_others(self) -> list[Patch]:
        """Those whose original is not the library's function, so that a shortcut would skip somebody's code."""
        pairs = zip(self._patches, self.originals, strict=True)
        return [patch for patch, plain in pairs if plain is not None and not _is_the_librarys_own(plain)]

    def _install(self) -> None:
        found = list(map(Patch.in_effect, self._patches))
        if found != self.originals:
            self.originals = found
            pairs = zip(self._patches, found, strict=True)
            self._swaps = [(patch, patch.own(), patch.replace(plain)) for patch, plain in pairs if plain is not None]
        for patch, _, ours in self._swaps:
            patch.put(ours)
