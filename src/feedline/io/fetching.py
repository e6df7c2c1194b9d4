"""The scheduler of a loader's downloads.

Whoever knows what will be read makes a `Claim` on those ranges. They are fetched in the order of the claims, many at a
time, and stay in memory until the claim ends. A read takes what was claimed, and fetches anything else itself. So a
claim changes only when bytes arrive: a wrong or missing one costs time, and never gives a wrong byte.
"""

import contextlib
import functools
import threading
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, Self

from feedline.core.system import at_fork
from feedline.io import remote, traffic
from feedline.io.clients import store_of
from feedline.io.download import END
from feedline.io.faults import FileChanged, Unwanted
from feedline.io.file_cache import FileCache
from feedline.io.paths import shown
from feedline.io.request_pool import RequestPool
from feedline.io.supply import BLOCK, Content, Remote, Supply, Wanted
from feedline.io.versions import differ

Range = tuple[Remote, int, int]
"""A file, a first byte and an end. The end `END` stands for all of a sample, which is fetched in one request."""

MEMORY = 128 * 2**20
CONNECTIONS = 128
_SERIAL_CONNECTIONS = 8
_WARM_READS = 512
_LARGE_SAMPLE = 2**24


class _Request:
    __slots__ = ("begin", "claims", "done", "end", "file", "result")

    def __init__(self, file: Remote, begin: int, end: int) -> None:
        self.file, self.begin, self.end, self.claims = file, begin, end, 1
        self.result: Content | BaseException | None = None
        self.done = threading.Lock()
        self.done.acquire()

    def wait(self) -> Content | BaseException | None:
        if self.result is None:
            with self.done:
                pass
        return self.result


class Claim:
    """`bytes` is the memory that it may come to hold."""

    def __init__(self, fetcher: "Fetcher") -> None:
        self._fetcher = fetcher
        self.requests: list[_Request] = []
        self.bytes = 0

    def close(self) -> None:
        requests, self.requests = self.requests, []
        if requests:
            self._fetcher.release(requests)

    __del__ = close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def blocks(begin: int, end: int) -> Iterator[tuple[int, int]]:
    """A range, cut at the edges of blocks."""
    while begin < end:
        stop = end if end == END else min(end, begin - begin % BLOCK + BLOCK)
        yield begin, stop
        begin = stop


class Fetcher:
    """A copy in another process has the same settings, and its own threads and counts."""

    def __init__(
        self, memory: int = MEMORY, folder: str | None = None, limit: int | None = None, since: int | None = None
    ) -> None:
        self.memory = memory
        self._arguments = (memory, folder, limit, since or time.time_ns())
        self.supply = Supply(None if folder is None else FileCache(folder, limit), self._arguments[3])
        self.is_copy = since is not None
        self._start()
        _fetchers.add(self)

    def _start(self) -> None:
        self.counter = traffic.Counter()
        self.held = 0
        """The bytes of all requests that are claimed."""
        self.streams: weakref.WeakSet[Any] = weakref.WeakSet()
        self.sample_bytes: float | None = None
        self._requests: dict[str, dict[tuple[int, int], _Request]] = {}
        self._near_reads = self._abandoned = 0
        # The garbage collector may end a claim on a thread that holds the lock.
        self._lock = threading.RLock()
        self._pools = (RequestPool(_SERIAL_CONNECTIONS), RequestPool(CONNECTIONS))

    def __reduce__(self) -> tuple[Any, ...]:
        return _copy, self._arguments

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        """Makes it the fetcher of all that this thread reads."""
        outer = current.set(self), traffic.counter.set(self.counter)
        try:
            yield
        finally:
            current.reset(outer[0])
            traffic.counter.reset(outer[1])

    def abandon(self) -> None:
        """Ends the tries of the reads that have begun, since no pass waits for them."""
        self._abandoned += 1

    def until_abandoned(self) -> Wanted:
        begun = self._abandoned
        return lambda: self._abandoned == begun

    def finish_pass(self) -> None:
        if self.supply.cache is not None:
            self.supply.cache.finish_pass()

    @property
    def in_use(self) -> bool:
        return any(self.counter.total)

    @property
    def warm(self) -> bool:
        """Whether the latest reads all came from the disk, so that claims would only cost time."""
        return self._near_reads > _WARM_READS

    def claim(self, ranges: Iterable[Range], most: int | None = None) -> Claim:
        """Starts to fetch the ranges, or the first of them that fit into `most` bytes."""
        claim = Claim(self)
        for file, first, last in ranges:
            for begin, end in blocks(first, min(last, file.size) if file.known else last):
                size = int(self.sample_bytes or _LARGE_SAMPLE // 16) if end == END else end - begin
                if most is not None and claim.bytes + size > most:
                    return claim
                if (request := self._request(file, begin, end)) is not None:
                    claim.requests.append(request)
                    claim.bytes += size
        return claim

    def _request(self, file: Remote, begin: int, end: int) -> _Request | None:
        with self._lock:
            if (request := self._find(file, begin, end)) is not None:
                request.claims += 1
                return request
        if self.supply.is_near(file, begin, end):
            return None
        pool = self._pools[store_of(file.path, file.options).parallel]
        with self._lock:
            request = self._requests.setdefault(file.path, {})[begin, end] = _Request(file, begin, end)
            self.held += 0 if end == END else end - begin
            self._near_reads = 0
        pool.submit(functools.partial(self._run, request, pool))
        return request

    def _find(self, file: Remote, begin: int, end: int) -> _Request | None:
        if not (requests := self._requests.get(file.path)):
            return None
        start = begin - begin % BLOCK
        found = requests.get((begin, end)) or (None if end == END else requests.get((start, start + BLOCK)))
        if found is None and end != END:
            found = next((one for one in list(requests.values()) if one.begin <= begin and end <= one.end != END), None)
        # Two datasets may know one URL at different times, or with different rights.
        same = found is not None and (found.file.seen, found.file.options) == (file.seen, file.options)
        return found if same else None

    def release(self, requests: Sequence[_Request]) -> None:
        with self._lock:
            for request in requests:
                request.claims -= 1
                if request.claims:
                    continue
                self.held -= 0 if request.end == END else request.end - request.begin
                of_file = self._requests.get(request.file.path, {})
                if of_file.get((request.begin, request.end)) is request:
                    del of_file[request.begin, request.end]
                    if not of_file:
                        del self._requests[request.file.path]

    def _run(self, request: _Request, pool: RequestPool) -> None:
        def wanted() -> bool:
            return request.claims > 0 and not pool.stopped

        # The pool's threads work for this fetcher alone.
        traffic.counter.set(self.counter)
        try:
            if wanted():
                request.result = content = self.supply.fetch(request.file, request.begin, request.end, wanted)
                if request.end == END:
                    self.sample_bytes = 0.95 * (self.sample_bytes or content.size) + 0.05 * content.size
        except Unwanted:
            pass
        except BaseException as error:
            request.result = error
        finally:
            request.done.release()

    def claimed(self, file: Remote, begin: int, end: int) -> bool:
        return self._find(file, begin, end) is not None

    def read(self, file: Remote, begin: int, end: int) -> bytes:
        """A range within one block, or a sample."""
        request, wanted = self._find(file, begin, end), self.until_abandoned()
        # The claim may be another reader's, and end before its bytes arrive.
        if request is None or (result := request.wait()) is None:
            if (content := self.supply.near(file, begin, end)) is not None:
                self._near_reads += 1
                return content.data
            if not wanted():
                raise Unwanted
            self._near_reads = 0
            return self.supply.fetch(file, begin, end, wanted).data
        if isinstance(result, BaseException):
            raise result
        if end != END and (result.size != file.size or differ(result.version, file.version)):
            raise FileChanged(shown(file.path), file.size, result.size)
        return result.data[begin - request.begin : end - request.begin]

    def read_span(self, file: Remote, begin: int, end: int) -> bytes:
        if begin // BLOCK == (end - 1) // BLOCK:
            return self.read(file, begin, end) if begin < end else b""
        return self.read_ranges(file, [(begin, end)])[0]

    def read_ranges(self, file: Remote, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
        """Each (begin, end), which lie within the file. They are fetched side by side."""
        pieces = [list(blocks(*span)) for span in ranges]
        several = sum(map(len, pieces)) > 1 and not self.warm
        with self.claim((file, *span) for span in ranges if several):
            return [b"".join([self.read(file, *piece) for piece in parts]) for parts in pieces]

    def describe(self, file: Remote) -> tuple[int, str]:
        """The size and version of a file that was not looked at. A request for its first block tells them too."""
        if self.supply.cache is None and (request := self._find(file, 0, BLOCK)) is not None:
            if isinstance(result := request.wait(), Content):
                return result.size, result.version
            if isinstance(result, ConnectionError):
                raise result
        return remote.describe(file.path, file.options)


def claiming(ranges: Iterable[Range]) -> Claim:
    """For a task that is about to read the ranges. Whatever keeps them from being claimed, the reads report."""
    fetcher = current.get()
    with contextlib.suppress(Exception):
        return fetcher.claim(() if fetcher.warm else ranges, fetcher.memory)
    return Claim(fetcher)


@functools.lru_cache(maxsize=8)
def _copy(*arguments: Any) -> Fetcher:
    return Fetcher(*arguments)


def _after_fork() -> None:
    for fetcher in _fetchers:
        for pool in fetcher._pools:
            pool.forget()
        if fetcher.supply.cache is not None:
            fetcher.supply.cache.forget_credit()
        fetcher.is_copy = True
        fetcher._start()


_fetchers: "weakref.WeakSet[Fetcher]" = weakref.WeakSet()
at_fork(after_in_child=_after_fork)
current: ContextVar[Fetcher] = ContextVar("fetcher", default=Fetcher())  # noqa: B039
"""That of the loader for which this thread is working. Reads outside a loader share one without a cache."""
