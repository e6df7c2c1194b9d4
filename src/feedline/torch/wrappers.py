"""Recognizes the wrappers that fetch a batch ahead of the training loop, so that a checkpoint does not count it.

Neither Lightning nor timm tells a loader of that, so they are known by the function that asks for the first batch.
"""

import sys
import weakref
from collections.abc import Iterator
from types import FrameType
from typing import Any

_DEEPEST = 12
_LIGHTNING = ("_PrefetchDataFetcher.__iter__", "_PrefetchDataFetcher.__next__")
_LIGHTNING_START = "_FitLoop.setup_data"
_TIMM = ("PrefetchLoader.__iter__", "NaFlexPrefetchLoader.__iter__")


def _callers() -> Iterator[tuple[str, FrameType]]:
    frame: FrameType | None = sys._getframe(2)
    for _ in range(_DEEPEST):
        if frame is None:
            return
        yield frame.f_code.co_qualname, frame
        frame = frame.f_back


class _Running:
    """It is put among a generator's variables, and so lives until that generator ends."""


class Progress:
    """How many batches of a pass the training loop has got, where that is not how many the loader has given.

    Attributes:
        held: the batches that a wrapper keeps back while there are more to come.
        last: whether the loop is at the last batch, although the wrapper has seen the pass end.
        epoch: the trainer's, where it starts a pass before it announces that.
    """

    def __init__(self) -> None:
        self.given = self.held = 0
        self.ended = self.last = False
        self.epoch: int | None = None
        self._running: weakref.ref[_Running] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Progress, ()

    def forget(self) -> None:
        """The pass no longer says where the loader is."""
        self.held, self.last, self._running = 0, False, None

    def look_at_callers(self) -> None:
        for name, frame in _callers():
            if name in _TIMM:
                self.held += 1
            elif name in _LIGHTNING and (fetcher := frame.f_locals["self"]).length is None:
                self.held += fetcher.prefetch_batches
            elif name == _LIGHTNING_START:
                self.epoch = frame.f_locals["self"].epoch_progress.current.processed

    def end(self) -> None:
        self.ended = True
        for name, frame in _callers() if self.held else ():
            if name in _TIMM:
                running = frame.f_locals["feedline_running"] = _Running()
                self._running = weakref.ref(running)

    @property
    def consumed(self) -> int | None:
        """None where the loader's own position is right."""
        if not self.ended:
            return max(0, self.given - self.held) if self.held else None
        return self.given if self.last or (self._running is not None and self._running() is not None) else None
