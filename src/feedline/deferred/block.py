"""The stretch of a thread's work in which images are deferred."""

import functools
import sys
import time
import weakref
from collections import Counter
from collections.abc import Callable
from types import ModuleType
from typing import Any, Self, TypeVar

from feedline.deferred.patches import PatchSet
from feedline.deferred.state import current
from feedline.deferred.tally import Tally

_QUICK_SECONDS = 300e-6
_QUICK_VISITS = 32

T = TypeVar("T")


@functools.cache
def _loading() -> ModuleType:
    # It imports Pillow, which a program without images should not pay for.
    from feedline.deferred import loading

    return loading


def expect_images() -> None:
    """For code that hands Pillow images to the user's transforms without opening a file."""
    if (block := current.block) is not None and block.images is None:
        _loading().begin()


class Deferring:
    """A context manager for one use. Until an image is opened in it, it only watches files being opened.

    Args:
        on: false leaves all work to Pillow.
        tally: counts are added to it.
        settles: false keeps images deferred and the patches in place afterwards. It is for a worker process whose
            iterator still holds images between batches.
    """

    def __init__(self, on: bool = True, tally: Tally | None = None, settles: bool = True) -> None:
        self.on, self._settles = on, settles
        self.tally: Tally = Counter() if tally is None else tally
        self.images: weakref.WeakValueDictionary[int, Any] | None = None
        """Those that were given a stand-in; None until the first image."""
        self.stand_ins: weakref.WeakSet[Any] | None = None
        self._held: list[PatchSet] = []

    def hold(self, patches: PatchSet) -> None:
        patches.hold()
        self._held.append(patches)

    def __enter__(self) -> Self:
        if "PIL.Image" in sys.modules:
            self.hold(_loading().WATCH)
        self._outer, current.block = current.block, self if self.on else None
        return self

    def __exit__(self, *exception: object) -> None:
        current.block = self._outer
        if not self._settles:
            return
        # If this is interrupted, the patches stay, since the remaining images need them.
        if self.stand_ins:
            _loading().settle(self)
        while self._held:
            self._held.pop().release()


class Visits:
    """Puts a block around each call of a loader's `next`, except in a run of calls that are too quick for images.

    A block costs some microseconds, which would show where a whole batch costs only tens.
    """

    def __init__(self, on: bool, tally: Tally) -> None:
        self._on, self._tally = on, tally
        self._quick = 0

    def run(self, call: Callable[[Any], T], argument: Any) -> T:
        start = time.perf_counter()
        if self._quick < _QUICK_VISITS or self._tally:
            with Deferring(self._on, self._tally):
                result = call(argument)
        else:
            result = call(argument)
        self._quick = self._quick + 1 if time.perf_counter() - start < _QUICK_SECONDS else 0
        return result
