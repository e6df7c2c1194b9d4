"""Holds tasks back in front of a section while their remote bytes are on the way, so that no worker waits for them."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from feedline.core.chunk import Chunk
from feedline.core.permutation import Positions
from feedline.io.fetching import CONNECTIONS, Claim, Fetcher, Range
from feedline.plan.caching import Cached
from feedline.plan.leaves import Read
from feedline.plan.node import Node, walk
from feedline.runtime.stage.feeds import Task
from feedline.runtime.stage.task import Env, Selection, TaskFunction

_MOST_REQUESTS = 4 * CONNECTIONS
_MOST_TASKS = 256
_FILLING_SECONDS = 0.005


def remote_reads(feed: Node) -> list[Read]:
    """Those beneath a cache are left out, since it may have their rows."""
    nodes = walk(feed, lambda node: not isinstance(node, Cached))
    return [node for node in nodes if isinstance(node, Read) and node.source.builtin and node.source.is_remote]


def ranges_of(function: TaskFunction, reads: Sequence[Read], env: Env, value: Selection | Chunk) -> Iterator[Range]:
    """What a task will read, as far as its input tells."""
    if isinstance(value, Chunk):
        yield from function.steps[0].remote_ranges(value) if len(value) else ()
        return
    assert function.access is not None
    asked: list[tuple[Node, Positions]] = []
    function.access.fetch(value, replace(env, only_origins=True, asked=asked))
    for node, indices in asked:
        if isinstance(node, Read) and node in reads:
            yield from node.source.remote_ranges(indices)


class FetchAhead:
    """Gives its upstream's tasks in order. Each takes its claim along, which ends when the task is done."""

    def __init__(
        self,
        upstream: Callable[[int], Task | None],
        ranges: Callable[[Selection | Chunk], Iterator[Range]],
        fetcher: Fetcher,
    ) -> None:
        self._upstream, self._ranges, self._fetcher = upstream, ranges, fetcher
        self._tasks: deque[Task] = deque()
        self._given: list[Claim] = []
        self._ended = False
        self._error: Exception | None = None

    @property
    def idle(self) -> bool:
        return not self._tasks

    def __call__(self, want: int) -> Task | None:
        self._given = [claim for claim in self._given if claim.requests]
        deadline, taken = time.perf_counter() + _FILLING_SECONDS, 0
        # A slow upstream gains one task a call, so that the first batch does not wait for them all.
        while not self._ended and self._has_room() and (taken < 2 or time.perf_counter() < deadline):
            self._take(want)
            taken += 1
        if not self._tasks:
            if self._error is not None:
                raise self._error
            return None
        task = self._tasks.popleft()
        self._given += [task.claim] if task.claim else []
        return task

    def _has_room(self) -> bool:
        if not self._tasks:
            return True
        claims = [task.claim for task in self._tasks if task.claim and task.claim.requests]
        if not claims or len(self._tasks) >= _MOST_TASKS or sum(len(one.requests) for one in claims) >= _MOST_REQUESTS:
            return False
        return sum(claim.bytes for claim in (*self._given, *claims, claims[-1])) <= self._fetcher.memory

    def _take(self, want: int) -> None:
        try:
            task = self._upstream(want)
        except Exception as error:
            task, self._error = None, error
        if task is None:
            self._ended = True
            return
        self._tasks.append(task)
        if not self._fetcher.warm:
            try:
                task.claim = self._fetcher.claim(self._ranges(task.value))
            except Exception:
                return  # The task meets the same error, at its place.

    def close(self) -> None:
        self._ended = True
        for claim in (*self._given, *(task.claim for task in self._tasks if task.claim)):
            claim.close()
        self._tasks.clear()
