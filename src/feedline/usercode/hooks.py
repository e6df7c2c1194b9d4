"""The optional methods of users' datasets and samplers, and the calls that we make to them between epochs."""

import functools
import inspect
import threading
import weakref
from collections.abc import Callable
from typing import Any

from feedline.core.rng import combine
from feedline.usercode.seeding import IteratorContext


def length_of(owner: Any) -> int | None:
    try:
        return len(owner)
    except (TypeError, NotImplementedError):
        return None


def keeps_state(owner: Any) -> bool:
    return all(callable(getattr(owner, name, None)) for name in ("state_dict", "load_state_dict"))


class _Forwarding(threading.local):
    active = False


_forwarding = _Forwarding()
_watches: "weakref.WeakValueDictionary[int, EpochWatch]" = weakref.WeakValueDictionary()
"""By the id of the object. Nothing is kept in an object whose class has the method, so its copies are its own."""


class EpochWatch:
    """The user's own calls of one object's `set_epoch`. It stands in for that method where the class has none."""

    def __init__(self, method: Callable[..., Any] | None = None) -> None:
        self.method = method
        self.calls = 0
        self.epoch: Any = None

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if not _forwarding.active:
            self.calls, self.epoch = self.calls + 1, next(iter((*arguments, *keywords.values())), None)
        return None if self.method is None else self.method(*arguments, **keywords)


def _note(owner: Any, *arguments: Any, **keywords: Any) -> None:
    if (watch := _watches.get(id(owner))) is not None:
        watch(*arguments, **keywords)


def _watch_class(kind: Any, method: Callable[..., Any]) -> None:
    @functools.wraps(method)
    def set_epoch(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        _note(self, *arguments, **keywords)
        return method(self, *arguments, **keywords)

    if as_written(method) is method:
        vars(set_epoch)["watched_by_feedline"] = method
        next(base for base in kind.__mro__ if "set_epoch" in vars(base)).set_epoch = set_epoch


def as_written(value: Any) -> Any:
    """A method without the wrapper through which it is watched."""
    return vars(value).get("watched_by_feedline", value) if inspect.isfunction(value) else value


def watch_epoch(owner: Any, earlier: EpochWatch | None = None) -> EpochWatch:
    """Starts to notice the user's calls. `earlier` is the watch that was copied along with `owner`."""
    attributes, method = getattr(owner, "__dict__", {}), inspect.getattr_static(owner, "set_epoch", None)
    if isinstance(method, EpochWatch):
        return method
    if "set_epoch" in attributes or not inspect.isfunction(method):
        watch = EpochWatch(getattr(owner, "set_epoch", None))
        if isinstance(attributes, dict):
            attributes["set_epoch"] = watch
        return watch
    if id(owner) in _watches:
        return _watches[id(owner)]
    _watch_class(type(owner), method)
    watch = _watches[id(owner)] = earlier or EpochWatch()
    if hasattr(owner, "__weakref__"):
        weakref.finalize(owner, id, watch).atexit = False  # It lives as long as its object.
    if earlier is None and any(base.__name__ == "DistributedSampler" for base in type(owner).__mro__):
        # It may have been given its epoch before it was given to us.
        watch.calls = int(type(attributes.get("epoch")) is int and attributes["epoch"] > 0)
    return watch


def _has_method(owner: Any, name: str) -> bool:
    method = getattr(owner, name, None)
    return callable(method.method if isinstance(method, EpochWatch) else method)


class EpochHooks:
    """Calls `on_epoch_end()` between epochs, and `set_epoch(epoch)` before each unless the user ever has.

    Several owners are one thing in layers, such as a batch sampler and its sampler. Without `ends`, only `set_epoch`
    is called. With `listens`, an owner that lacks it is given one, since trainers announce epochs only to those.
    """

    def __init__(self, *owners: Any, ends: bool = True, listens: bool = False) -> None:
        self.ending = [owner for owner in owners if ends and _has_method(owner, "on_epoch_end")]
        self._setting = [owner for owner in owners if _has_method(owner, "set_epoch")]
        self._watches = [(owner, watch_epoch(owner)) for owner in (owners if listens else self._setting)]
        self._calls = [watch.calls for _, watch in self._watches]
        self.epoch: int | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for owner, watch in self._watches:
            if inspect.isfunction(inspect.getattr_static(type(owner), "set_epoch", None)):
                watch_epoch(owner, watch)

    def __bool__(self) -> bool:
        return bool(self.ending or self._setting)

    def announced(self) -> int | None:
        """The epoch that the user has passed to an owner since this was last asked."""
        calls, self._calls = self._calls, [watch.calls for _, watch in self._watches]
        epochs = (watch.epoch for (_, watch), seen in zip(self._watches, calls, strict=True) if watch.calls != seen)
        return next((epoch for epoch in epochs if type(epoch) is int and 0 <= epoch < 2**62), None)

    def catch_up(self, seed: int, epoch: int) -> None:
        """Begins `epoch`, after `on_epoch_end` has run for each one before it."""
        first = 0 if self.epoch is None else self.epoch + 1
        for each in range(min(first, epoch) if self.ending else epoch, epoch + 1):
            self.begin(seed, each)

    def begin(self, seed: int, epoch: int) -> None:
        if not self:
            return
        outer, _forwarding.active = _forwarding.active, True
        try:
            # Not by object, so that those which reshuffle alike, such as images and their labels, stay aligned.
            with IteratorContext(combine(seed, epoch, "hooks"), epoch):
                for owner in self.ending if self.epoch not in (None, epoch) else ():
                    owner.on_epoch_end()
                self.tell(epoch)
        finally:
            _forwarding.active = outer
        self.epoch = epoch

    def tell(self, epoch: int) -> None:
        if not any(watch.calls and _has_method(owner, "set_epoch") for owner, watch in self._watches):
            for owner in self._setting:
                owner.set_epoch(epoch)
