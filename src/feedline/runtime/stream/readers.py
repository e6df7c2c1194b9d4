"""The cursor of an iterable-style dataset: one reader, or one for each worker, a batch from each in order."""

import functools
import weakref
from collections import deque
from concurrent.futures import Future
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

import numpy as np

from feedline.core.chunk import Chunk, Failure
from feedline.core.describe import qualified_name
from feedline.core.errors import warn
from feedline.core.rng import as_keys
from feedline.core.system import POSIX
from feedline.plan.batching import UnequalMembers
from feedline.plan.leaves import ReadBatches
from feedline.runtime.index.access import sample_keys
from feedline.runtime.settings import Settings
from feedline.runtime.stage.window import await_result
from feedline.runtime.stream.cursor import Cursor, InputStates, Scope, Span, State, lost_batch
from feedline.usercode.batches import BatchReader, Reading, Start
from feedline.usercode.copying import owned
from feedline.usercode.witness import not_repeated

if TYPE_CHECKING:
    from feedline.runtime.workers.group import WorkerGroup
    from feedline.runtime.workers.simulated import SimulatedGroup

    Group = WorkerGroup | SimulatedGroup


def _stop_all(groups: "list[Group]") -> None:
    while groups:
        groups.pop().stop()


class Readers:
    """What lasts from pass to pass: whether the dataset splits itself, once that is known, and persistent workers."""

    def __init__(self, reader: BatchReader, settings: Settings, splits: bool | None) -> None:
        self.reader, self.settings, self.splits = reader, settings, splits
        self._kept: list[Group] = []
        self.close = functools.partial(_stop_all, self._kept)
        weakref.finalize(self, self.close).atexit = False

    def _start(self, size: int) -> "Group":
        # Imported here, since they bring in multiprocessing and cloudpickle.
        from feedline.runtime.workers import group, simulated

        if POSIX:
            return group.WorkerGroup([self.reader], size, self.settings, addressed=True)
        self.settings.tell_of_no_processes()
        return simulated.SimulatedGroup([self.reader], size, self.settings)

    def acquire(self, size: int) -> "Group":
        if self._kept and self._kept[-1].size == size and self._kept[-1].recovers():
            return self._kept.pop()
        self.close()
        return self._start(size)

    def release(self, group: "Group") -> None:
        self.close()
        self._kept.append(group)
        group.abandon()
        if not self.settings.persistent:
            self.close()


class ReaderState(TypedDict):
    items: int
    ended: NotRequired[bool]
    errors: NotRequired[bool]
    seen: NotRequired[list[int]]
    dataset: NotRequired[Any]
    iterator: NotRequired[Any]


class ReadersState(TypedDict):
    batch: int
    turn: int
    """The reader that is next."""
    readers: list[ReaderState | None]


class RoundRobin(Cursor):
    form, counter = ReadersState, "batch"

    @classmethod
    def input_states(cls, node: ReadBatches, state: ReadersState) -> InputStates:
        # A reader that fails when it is opened loses a batch without an item.
        most = sum(reader["items"] + ("ended" in reader) for reader in state["readers"] if reader)
        return [] if state["turn"] < len(state["readers"]) and state["batch"] <= most else None

    def __init__(self, node: ReadBatches, scope: Scope, state: State | None) -> None:
        self._node, self._scope, self._settings = node, scope, scope.program.settings
        if node not in scope.program.kept:
            scope.program.kept[node] = Readers(node.reader, self._settings, node.splits)
        self._readers: Readers = scope.program.kept[node]
        workers, splits = self._settings.workers or 0, self._readers.splits
        count = len(state["readers"]) if state else max(1, workers * (splits is not False))
        if count > 1 and count != workers:
            saved = (
                f"{qualified_name(node.owner)} splits itself among the workers, and this state was saved with {count}"
            )
            if not workers:
                raise ValueError(f"{saved}. Resume with num_workers={count}")
            warn(f"{saved}, so that many finish this epoch")
        self._states: list[State | None] = list(state["readers"]) if state else [None] * count
        self._next: int = state["turn"] if state else 0
        self._number: int = state["batch"] if state else 0
        self._probing = state is None and splits is None and count > 1
        self._strayed = False
        self._waiting: dict[int, deque[Future[Reading]]] = {}
        # Passes that are open together each need an iterator of their own.
        self._inline = node.reader.fresh()
        self._group = self._readers.acquire(count) if workers else None

    def _start(self, reader: int) -> Start:
        env = self._scope.env
        start = Start(env.salt(self._node.id), env.epoch, reader, len(self._states), self._states[reader])
        return replace(start, probing=self._probing, defers_images=self._settings.defers_images)

    def _ended(self, reader: int) -> bool:
        return bool((self._states[reader] or {}).get("ended"))

    def _items(self, reader: int) -> int:
        return int((self._states[reader] or {}).get("items", 0))

    def _ask(self, group: "Group", reader: int) -> None:
        function = self._readers.reader
        if reader not in self._waiting:
            self._waiting[reader] = deque([group.submit(function, self._start(reader), reader)])
        while len(self._waiting[reader]) < (self._settings.prefetch or 2):
            self._waiting[reader].append(group.submit(function, None, reader))

    def _read(self, reader: int) -> Reading:
        if self._group is None:
            first, self._waiting = not self._waiting, {reader: deque()}
            reading = self._inline(self._start(reader) if first else None)
            if reading.batches and self._inline.may_refill and self._node is not self._scope.program.plan:
                reading.batches[0] = owned(reading.batches)  # The other ranks' batches are read before it is given.
            return reading
        if self._probing and getattr(self._settings.initializer, "worker_init_fn", None) is not None:
            # Worker 0 may be given the share that the dataset had anyway, so the change shows only in another.
            question = self._group.submit(self._readers.reader, replace(self._start(1), asking=True), 1)
            if not self._wait(1, question).alone:
                self._probing, self._readers.splits = False, True
        # Until it is known that the dataset splits itself, a second reader could take items that are then lost.
        for other in range(len(self._states)) if not (self._waiting or self._probing) else [reader]:
            if not self._ended(other):
                self._ask(self._group, other)
        reading = self._wait(reader, self._waiting[reader].popleft())
        if self._probing:
            self._probing, self._readers.splits = False, not reading.alone
            self._states = self._states[:1] if reading.alone else self._states
            for other in range(1, len(self._states)):
                self._ask(self._group, other)
        if not reading.state.get("ended"):
            self._ask(self._group, reader)
        return reading

    def _wait(self, reader: int, future: Future[Reading]) -> Reading:
        place = f"the batch from item {self._items(reader):,} of {qualified_name(self._node.owner)}"
        return await_result(future, self._settings.timeout, f"Worker {reader}", lambda: f"In flight: {place}.")

    def _mark(self) -> State:
        return {"batch": self._number, "turn": self._next, "readers": list(self._states)}

    def next(self, want: int) -> Span | None:
        while not all(map(self._ended, range(len(self._states)))):
            reader = self._next
            if self._ended(reader):
                self._next = (reader + 1) % len(self._states)
                continue
            reading = self._read(reader)
            self._scope.program.clock.images.update(reading.images)
            if reading.strayed and not self._strayed:
                self._strayed = True
                warn(not_repeated(qualified_name(self._node.owner)))
            before, base = self._mark(), self._scope.program.bases[self._node.id]
            first = self._items(reader)
            # No local may hold the error: its traceback leads to this frame, and the cycle would keep the callers'.
            if reading.failures and not self._scope.goes_on_after_errors(self._node):
                raise self._failure(reading.failures.pop(), base, first)
            self._states[reader], self._next = reading.state, (reader + 1) % len(self._states)
            if reading.failures:
                self._number += 1
                marks = (before, self._mark())
                return lost_batch(self._failure(reading.failures.pop(), base, first), marks.__getitem__)
            if reading.batches:
                keys = sample_keys(self._node.id, np.array([self._number]), as_keys(self._scope.lap))
                self._number += 1
                marks = (before, self._mark())
                return Span(Chunk([reading.batches], keys, np.array([base + first])), marks.__getitem__)
        return None

    def _failure(self, failure: tuple[str, Exception, int], base: int, first: int) -> BaseException:
        """An iterator seldom goes on after an exception, so `on_error` does not apply."""
        operator, error, item = failure
        if isinstance(error, UnequalMembers):
            error = UnequalMembers(error.template, tuple(base + first + member for member in error.members))
        return self._scope.log.exception(Failure(item, base + item, operator, error))

    def close(self) -> None:
        self._waiting.clear()
        self._inline = self._inline.fresh()
        if self._group is not None:
            group, self._group = self._group, None
            self._readers.release(group)
