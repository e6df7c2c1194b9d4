"""Where a range of a remote object comes from: the file cache, the copy made for an index, or the store."""

import contextlib
import os
import time
import weakref
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from feedline.io import remote, traffic
from feedline.io.download import END, Download
from feedline.io.file_cache import FileCache
from feedline.io.stores import Options

BLOCK = 2**21
"""Objects are fetched and cached in blocks of this size. It is part of the cache's format."""

Wanted = Callable[[], bool]


class Remote(Protocol):
    """A `File` at a URL."""

    @property
    def path(self) -> str: ...

    @property
    def options(self) -> Options: ...

    @property
    def size(self) -> int: ...

    @property
    def version(self) -> str: ...

    @property
    def seen(self) -> int: ...

    @property
    def known(self) -> bool: ...


class Content(NamedTuple):
    """Some bytes, and the size and version of the object that they are from."""

    data: bytes
    size: int
    version: str


copies: "weakref.WeakValueDictionary[tuple[str, int], NDArray[np.uint8]]" = weakref.WeakValueDictionary()
"""The content of objects that were downloaded to index them, by URL and `seen`, for as long as the index is open."""


def _place(file: Remote) -> tuple[str, str]:
    """An object's folder and its whole address. The same bucket may be at several endpoints."""
    options = file.options or {}
    endpoint = options.get("endpoint_url") or (options.get("client_kwargs") or {}).get("endpoint_url") or ""
    return file.path.partition("?")[0].rpartition("/")[0], f"{endpoint} {file.path}"


class Supply:
    """A range lies within one block, or is the whole of a sample: an object that was not looked at before."""

    def __init__(self, cache: FileCache | None, since: int) -> None:
        self.cache, self._since = cache, since

    def _block_path(self, cache: FileCache, file: Remote, begin: int) -> str:
        folder, address = _place(file)
        return cache.path(folder, f"{address} {file.size} {file.version} {begin // BLOCK}")

    def is_near(self, file: Remote, begin: int, end: int) -> bool:
        """Whether `near` is likely to have it."""
        if self.cache is None:
            return bool(copies) and (file.path, file.seen) in copies
        if end != END and not file.known:
            return False
        try:
            path = self.cache.path(*_place(file)) if end == END else self._block_path(self.cache, file, begin)
            return os.stat(path).st_mtime_ns >= (self._since if end == END else 0 if file.version else file.seen)
        except OSError:
            return False

    def near(self, file: Remote, begin: int, end: int) -> Content | None:
        """The range, if it needs no request."""
        if (cache := self.cache) is None:
            copy = copies.get((file.path, file.seen))
            return None if copy is None else Content(copy[begin:end].tobytes(), file.size, file.version)
        if end == END:
            entry = cache.read(cache.path(*_place(file)))
            if entry is None or entry.confirmed < self._since:
                return None
            size, version = len(entry.data), entry.note.partition(" ")[2]
        else:
            size, version, start = file.size, file.version, begin - begin % BLOCK
            path = self._block_path(cache, file, begin)
            entry = cache.read(path, begin - start, min(end, size) - start, min(BLOCK, size - start))
            # Without a version, only bytes that came after the dataset was made are known to be its own.
            if entry is None or (not version and entry.confirmed < file.seen):
                return None
        traffic.counter.get().add(cached_bytes=len(entry.data))
        return Content(entry.data, size, version)

    def fill(self, file: Remote, begin: int, buffer: memoryview) -> int:
        """Reads from the cache straight into the buffer, at most to the end of a block. Returns 0 for a miss."""
        if self.cache is None or not file.version:
            return 0
        first = begin % BLOCK
        size = min(BLOCK, file.size - begin + first)
        part = buffer[: size - first]
        if self.cache.read(self._block_path(self.cache, file, begin), first, first + len(part), size, part) is None:
            return 0
        traffic.counter.get().add(cached_bytes=len(part))
        return len(part)

    def fetch(self, file: Remote, begin: int, end: int, wanted: Wanted, download: Download | None = None) -> Content:
        """A stream that must be read in order brings its own `download`."""
        if self.cache is None:
            return _download(file, begin, end, wanted, download)
        if end == END:
            return self._fetch_sample(self.cache, file, wanted)
        start, path = begin - begin % BLOCK, self._block_path(self.cache, file, begin)
        size = min(BLOCK, file.size - start)
        with self.cache.drafting(path, wanted) as draft:
            if (found := self.near(file, begin, end)) is not None:
                return found
            # For a part of a block, all of it is taken while there is room: its other parts are needed later.
            if draft is not None and self.cache.reserve(draft, size, displace=min(end, file.size) - begin == size):
                asked = time.time_ns()
                block = _download(file, start, start + size, wanted, download)
                self.cache.write(draft, path, block.data, b"", asked)
                return block._replace(data=block.data[begin - start : end - start])
        return _download(file, begin, end, wanted, download)

    def _fetch_sample(self, cache: FileCache, file: Remote, wanted: Wanted) -> Content:
        path = cache.path(*_place(file))
        with cache.drafting(path, wanted) as draft:
            if (entry := cache.read(path)) is not None:
                size, version = len(entry.data), entry.note.partition(" ")[2]
                fresh = entry.confirmed >= self._since
                if fresh or (version and remote.describe(file.path, file.options, wanted) == (size, version)):
                    if not fresh:
                        cache.confirm(path)
                    traffic.counter.get().add(cached_bytes=size)
                    return Content(entry.data, size, version)
            asked = time.time_ns()
            content = _download(file, 0, END, wanted, None)
            note = f"{content.size} {content.version}".encode(errors="replace")
            if draft is not None and cache.reserve(draft, content.size + len(note), displace=False):
                cache.write(draft, path, content.data, note, asked)
            return content


def _download(file: Remote, begin: int, end: int, wanted: Wanted, given: Download | None) -> Content:
    if copies and (copy := copies.get((file.path, file.seen))) is not None:
        return Content(copy[begin:end].tobytes(), file.size, file.version)
    if given is not None:
        return Content(given.read(begin, end), given.size, given.version)
    facts = (file.size, file.version) if file.known else (-1, "")
    with contextlib.closing(Download(file.path, file.options, *facts, wanted)) as download:
        return Content(download.read(begin, end), download.size, download.version)
