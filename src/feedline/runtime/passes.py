"""The passes of one loader: which epoch comes next, and how far the consumer has come in the current one."""

import atexit
import enum
import functools
import itertools
import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from feedline.core.chunk import Chunk
from feedline.core.errors import DataError, warn
from feedline.deferred import Visits
from feedline.plan.analysis.ranks import shares
from feedline.runtime.epochs import Checkpoint, EpochCounter
from feedline.runtime.failures import FailureLog
from feedline.runtime.program import Program
from feedline.runtime.seeking import Landmarks, refuse_to_disturb, seek
from feedline.runtime.stage.cursor import Stage
from feedline.runtime.state.mix_records import records_in
from feedline.runtime.stream.cursor import Cursor, LostBatch, Mark, Span

Deliver = Callable[[Chunk], Iterable[Any]]
"""Turns a chunk into what the user gets: one item for each row."""

Delivered = tuple[Iterator[Any], Mark]

_EPOCHS_REMEMBERED = 2
_MOST_AHEAD = 16
_everyone: "weakref.WeakSet[Passes]" = weakref.WeakSet()


class Purpose(enum.StrEnum):
    EPOCHS = "epochs"
    """Pass after pass. A wholly built-in plan starts on the next one while the last batches are being used."""
    PASS = "pass"
    """A single one."""
    LOOK = "look"
    """One that the library takes for itself, and that gives no warnings about ranks."""


class _OneAhead:
    """Calls `pull` one call early. An exception still arrives at its own place."""

    def __init__(self, pull: Callable[[], Delivered | None]) -> None:
        self._pull = pull
        self._waiting: list[Delivered | Exception | None] = []

    def __call__(self) -> Delivered | None:
        current = self._waiting.pop() if self._waiting else self._pull()
        if isinstance(current, Exception):
            raise current
        if current is not None:
            try:
                self._waiting.append(self._pull())
            except Exception as error:
                self._waiting.append(error)
        return current


@dataclass(eq=False)
class _Pass:
    start: Checkpoint
    mark: Mark | None = None
    given: int = 0
    earlier: int = 0
    """The rows of this pass that came before those of `mark`."""
    rows: "weakref.ref[Iterator[Any]] | None" = None
    open: bool = False
    finished: bool = False
    recent: deque[tuple[int, Mark]] = field(default_factory=lambda: deque(maxlen=_MOST_AHEAD + 1))
    """The latest marks, each with the number of rows before it."""

    def checkpoint(self) -> Checkpoint:
        if self.mark is None:
            return self.start
        return Checkpoint(
            self.start.seed, self.start.epoch, self.mark(self.given), self.start.step + self.earlier + self.given
        )


class Passes:
    """With `early`, each chunk goes to `deliver` before the one ahead is yielded, so that its copy overlaps a step."""

    def __init__(self, program: Program, seed: int, deliver: Deliver, purpose: Purpose, early: bool = False) -> None:
        self.program = program
        self.errors: list[DataError] = []
        self._deliver = deliver
        # On this thread, a `collate_fn` may fill the memory of the batch before, as it may under torch.
        self._early = early and (program.wholly_built_in or program.plan.named or bool(program.settings.workers))
        self._quiet = purpose == Purpose.LOOK
        self._run_on = program.wholly_built_in and purpose == Purpose.EPOCHS
        self._restored, self._epochs = Checkpoint(seed, 0, None), EpochCounter()
        self._current: _Pass | None = None
        self._landmarks: dict[int, Landmarks] = {}
        self._ahead: tuple[Checkpoint, Cursor, FailureLog] | None = None
        self._iterators: weakref.WeakSet[Generator[Any, None, None]] = weakref.WeakSet()
        self._wait_for: Callable[[Cursor], Span | None] = program.clock.wait_for
        if not program.wholly_built_in:
            visits = Visits(program.settings.defers_images, program.clock.images)
            self._wait_for = functools.partial(visits.run, program.clock.wait_for)
        _everyone.add(self)

    @property
    def _next(self) -> Checkpoint:
        restored = self._restored
        return Checkpoint(restored.seed, self._epochs.epoch, None) if self._epochs.loaded is None else restored

    @property
    def _unfinished(self) -> _Pass | None:
        return None if self._current is None or self._current.finished else self._current

    @property
    def start(self) -> Checkpoint:
        """The start of the unfinished pass, or else of the next one."""
        return self._next if (current := self._unfinished) is None else current.start

    def checkpoint(self) -> Checkpoint:
        return self._next if (current := self._unfinished) is None else current.checkpoint()

    def after(self, consumed: int) -> Checkpoint:
        """The checkpoint after that many rows of the latest pass, which has given a few more to a prefetcher."""
        run = self._current or _Pass(self._next)
        if consumed > (given := run.earlier + run.given) or (consumed and consumed < given - _MOST_AHEAD):
            raise ValueError(
                f"consumed is {consumed:,}, but the loader has given {given:,} batches since iter(), and can go back "
                f"by {_MOST_AHEAD} at most"
            )
        for earlier, mark in reversed(list(run.recent)):
            if earlier < consumed:
                return _Pass(run.start, mark, consumed - earlier, earlier).checkpoint()
        return run.start

    def restore(self, checkpoint: Checkpoint) -> None:
        self._restored, self._epochs = checkpoint, EpochCounter(checkpoint.epoch, checkpoint.position)
        self._current = None

    @property
    def latest(self) -> Checkpoint:
        """Like `checkpoint`, but a finished pass stays at its end."""
        return self._next if self._current is None else self._current.checkpoint()

    def skip(self, count: int) -> None:
        current = self._unfinished
        rows: Any = current and current.rows and current.rows()
        if rows is not None and rows.gi_frame is not None:
            deque(itertools.islice(rows, count), 0)
        else:
            start = self._next
            self.restore(seek(self.program, start, count) or Checkpoint(start.seed, start.epoch + 1, None))

    def before(self, epoch: int, step: int) -> Checkpoint:
        """The nearest known checkpoint from which that step can be reached."""
        refuse_to_disturb(self.program.plan, epoch, running=self._current is not None and self._current.open)
        known = self._landmarks.get(epoch) or Landmarks(self._next)
        if known.start.epoch == epoch and known.start.step <= step:
            return known.before(step)
        changed = (len(state["mix"]["course"]) > 1 for state in records_in(known.start.position))
        if known.start.epoch == epoch and any(changed):
            raise ValueError(
                f"the mix was changed at a resume, so this loader knows only the steps from {known.start.step:,}"
            )
        return Checkpoint(self._restored.seed, epoch, None)

    def set_epoch(self, epoch: int) -> None:
        self._epochs.set(epoch)
        if self._current is not None and not self._current.open:
            self._current = None

    def begin(self) -> Generator[Any, None, None]:
        self._current = _Pass(self._next)
        # A restored position waits for an iterator that is really used: trainers often make one and drop it.
        if self._next.position is None:
            self._epochs.take()
        iterator = self._rows(self._current)
        self._iterators.add(iterator)
        self._current.rows = weakref.ref(iterator)
        return iterator

    def peek(self) -> Any:
        if (span := self.program.first_span(self._next)) is None:
            raise ValueError("there is nothing to peek at: the next pass is empty")
        return next(iter(self._deliver(span.part(0, 1).chunk)))

    def _open(self, start: Checkpoint) -> tuple[Cursor, FailureLog]:
        if self._ahead is not None and self._ahead[0] == start:
            (_, cursor, log), self._ahead = self._ahead, None
            return cursor, log
        self._drop_ahead()
        return self.program.begin(start)

    def _drop_ahead(self) -> None:
        if self._ahead is not None:
            (_, cursor, _), self._ahead = self._ahead, None
            self.program.end(cursor, finished=False)

    def _start_ahead(self, cursor: Cursor) -> None:
        stages = [stage for stage in cursor.tree() if isinstance(stage, Stage) and not stage.inputs]
        if not stages or not all(stage.drained for stage in stages):
            return
        self._ahead = (self._next, *self.program.begin(self._next))
        for stage in self._ahead[1].tree():
            if isinstance(stage, Stage):
                stage.prime()

    def _delivered(self, cursor: Cursor) -> Delivered | None:
        if (span := self._wait_for(cursor)) is None:
            return None
        if self._run_on and self._ahead is None:
            self._start_ahead(cursor)
        first = span.chunk.columns[0]
        lost = type(first) is list and type(first[0]) is LostBatch
        return iter(first if lost else self._deliver(span.chunk)), span.mark

    def _rows(self, run: _Pass) -> Generator[Any, None, None]:
        if run.start.position is not None and run.start.position is self._epochs.loaded:
            self._epochs.take()
        cursor, log = self._open(run.start)
        self.errors, run.open = log.errors, True
        self._landmarks = dict(list(self._landmarks.items())[1 - _EPOCHS_REMEMBERED :])
        landmarks = self._landmarks[run.start.epoch] = Landmarks(run.start)
        pull: Callable[[], Delivered | None] = functools.partial(self._delivered, cursor)
        if self._early:
            pull = _OneAhead(pull)
        try:
            while (delivered := pull()) is not None:
                rows, mark = delivered
                del delivered
                row = next(rows)
                run.mark, run.given, run.earlier = mark, 1, run.earlier + run.given
                run.recent.append((run.earlier, mark))
                if (step := run.start.step + run.earlier + 1) >= landmarks.due:
                    landmarks.add(step, _Pass(run.start, mark, 1, run.earlier).checkpoint)
                yield row
                for run.given, row in enumerate(rows, 2):
                    yield row
                del rows, row
            run.finished = True
        except GeneratorExit:
            if run.earlier + run.given == 1 and run.start.position is None:
                self._warn_of_a_look()
            raise
        except Exception:
            if _left_behind():
                raise SystemExit from None  # The workers were stopped under it. This ends a thread without a word.
            raise
        finally:
            run.open = False
            self.program.clock.pause()
            if not run.finished:
                self._drop_ahead()
            self.program.end(cursor, run.finished)

    def _warn_of_a_look(self) -> None:
        plan = self.program.plan
        if not self._quiet and shares(plan) and plan.length() != 1:
            warn(
                "a sharded pass was dropped after its first batch. That used up an epoch, so this rank is out of "
                "step unless every rank did the same. To look at a batch, use loader.peek()"
            )

    def close(self) -> None:
        for iterator in list(self._iterators):
            if not iterator.gi_running:  # type: ignore[attr-defined]
                iterator.close()
        self._drop_ahead()
        self.program.close()


def _left_behind() -> bool:
    """Whether this is a daemon thread of a program that has ended."""
    awaited = any(thread.is_alive() and not thread.daemon for thread in threading.enumerate())
    return threading.current_thread().daemon and not (awaited or threading.main_thread().is_alive())


@atexit.register
def _close_all() -> None:
    # Later, while the interpreter takes its modules apart, the code that ends a pass may be gone.
    for passes in list(_everyone):
        passes._quiet = True
        passes.close()
