"""Objects behind fsspec URLs. A dropped connection continues from its offset; a short or changed object is an error."""

import contextlib
import glob
import io
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from feedline.core.errors import require
from feedline.io import http
from feedline.io.faults import FileChanged, may_pass, retrying
from feedline.io.paths import is_http, is_url, shown

T = TypeVar("T")
U = TypeVar("U")
Options = Mapping[str, Any] | None

_CONNECTIONS = 16
_MOST_STREAMS = 64
_streams: "weakref.WeakSet[Reader]" = weakref.WeakSet()
"""A stream keeps its socket between reads. While there are too many, each read is a request of its own."""
_VERSION_KEYS = ("ETag", "etag", "generation", "Last-Modified", "LastModified", "last_modified", "mtime")


def each(function: Callable[[T], U], items: Sequence[T], at_once: bool = True) -> list[U]:
    """Maps over requests, several at a time."""
    if len(items) < 2 or not at_once:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(min(_CONNECTIONS, len(items)), "feedline-request")
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


def filesystem(url: str, options: Options) -> tuple[Any, str]:
    """fsspec's file system for a URL, and the path in it. fsspec keeps one for each process and set of options."""
    fsspec = require("fsspec", "remote", f"Reading {shown(url)}")
    if is_http(url) or url.startswith("s3://"):
        require("aiohttp" if is_http(url) else "s3fs", "remote", f"Reading {shown(url)}")
    defaults = {"get_client": http.client} if is_http(url) else {}
    system, path = fsspec.core.url_to_fs(url, **defaults | dict(options or {}))
    return system, path


def open_object(url: str, options: Options, mode: str, arguments: Mapping[str, Any]) -> Any:
    """fsspec's own file object, for callers whose `mode` and `arguments` are those of its `open`."""
    system, path = filesystem(url, options)
    file = retrying(lambda: system.open(path, mode, **arguments), url)
    weakref.finalize(file, id, system)  # Keeps the file system, since an archive's closes its files when it is dropped.
    return file


def _version(details: Mapping[str, Any]) -> str:
    return next((str(details[key]) for key in _VERSION_KEYS if details.get(key)), "")


class _Object:
    """An object of any other store, where each read is a request."""

    def __init__(self, url: str, system: Any, path: str, begin: int, end: int) -> None:
        self._url, self._system, self._path = url, system, path
        self._file = self._system.open(self._path, "rb", cache_type="none")
        self.details = getattr(self._file, "details", None) or self._system.info(self._path)
        self.size: int | None = self.details["size"]
        self._file.seek(begin)

    def read(self, count: int) -> bytes:
        try:
            data = bytes(self._file.read(count))
        except OSError as error:
            if type(error).__name__ == "FileExpired":
                raise FileChanged(shown(self._url)) from None
            raise
        # S3 checks the version with each request. Other stores are asked after the last.
        if not self._url.startswith("s3") and self._file.tell() >= (self.size or 0):
            self._system.invalidate_cache(self._path)
            if _version(self._system.info(self._path)) != _version(self.details):
                raise FileChanged(shown(self._url))
        return data

    def close(self) -> None:
        self._file.close()


def describe(url: str, options: Options) -> tuple[int, str]:
    """An object's size and version."""

    def ask() -> tuple[int, str]:
        if not is_http(url):
            system, path = filesystem(url, options)
            system.invalidate_cache(path)
            details = system.info(path)
            if details["type"] == "directory":
                raise IsADirectoryError(f"{shown(url)} is a folder, not a file")
            return int(details["size"]), _version(details)
        # Signed URLs often refuse HEAD.
        with contextlib.closing(http.Response(url, *filesystem(url, options), 0, 1)) as response:
            if response.size is None:
                raise ValueError(f"{shown(url)} states no size, so a cut download would go unseen; download it first")
            return response.size, _version(response.details)

    return retrying(ask, url)


def search(pattern: str, options: Options, belongs: Callable[[str], bool]) -> list[tuple[str, int, str]]:
    """The URL, size and version of each object that a name, a glob or a folder stands for."""
    system, path = filesystem(pattern, options)
    if not ("*" in shown(pattern) if is_http(pattern) else glob.has_magic(path)):
        try:
            return [(pattern, *describe(pattern, options))]
        except FileNotFoundError:
            return []
        except IsADirectoryError:
            listing = retrying(lambda: system.find(path, detail=True), pattern)
            listing = {name: details for name, details in listing.items() if belongs(name.removeprefix(path))}
    else:
        system.invalidate_cache()
        listing = retrying(lambda: system.glob(path, detail=True), pattern)
    files = {name: details for name, details in listing.items() if details["type"] == "file"}
    if is_http(pattern):
        return each(lambda url: (url, *describe(url, options)), list(files))
    return [(_url_of(name, pattern, path), int(details["size"]), _version(details)) for name, details in files.items()]


def _url_of(name: str, listed: str, path: str) -> str:
    """The URL of a name in the listing of the URL `listed`, whose `path` lacks the host and any chained protocols."""
    links = listed.split("::")
    place = next((number for number, link in enumerate(links) if "://" in link), None)
    if place is None or is_url(name):
        return name
    head = links[place].rpartition(path)[0] if path and path in links[place] else links[place].split("//")[0] + "//"
    return "::".join([*links[:place], head + name, *links[place + 1 :]])


def names_below(url: str, options: Options, depth: int | None) -> list[str]:
    """The relative names of the objects in a folder, down to `depth`."""
    system, path = filesystem(url.rstrip("/"), options)
    system.invalidate_cache()
    return [name.removeprefix(path).lstrip("/") for name in retrying(lambda: system.find(path, maxdepth=depth), url)]


def entries(url: str, options: Options, wanted: Callable[[str], bool]) -> list[str]:
    """The sorted URLs of a folder's files and folders whose paths are `wanted`. A file stands for itself."""
    system, path = filesystem(url, options)
    system.invalidate_cache(path)
    if not is_http(url) and retrying(lambda: system.isfile(path), url):
        return [url]
    names = sorted(retrying(lambda: system.ls(path, detail=False), url))
    return [_url_of(name, url, path) for name in names if wanted(name)]


class Reader(io.RawIOBase):
    """Reads an object of known size and version, up to `end` if that is given. Tries start anew when bytes arrive."""

    def __init__(
        self, url: str, size: int, version: str, options: Options, offset: int = 0, end: int | None = None
    ) -> None:
        self._url, self._size, self._version, self._options = url, size, version, options
        self._position, self._end = offset, size if end is None else min(size, end)
        self._span = self._stop = size
        self._connection: http.Response | _Object | None = None
        if end is None:
            _streams.add(self)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        target = offset + (0, self._position, self._size)[whence]
        if target != self._position:
            self._disconnect()
            self._position = target
        return target

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self._end - self._position)
        if count <= 0:
            return 0
        if len(_streams) > _MOST_STREAMS and self in _streams:
            self._disconnect()
            (data,) = read_ranges(self._url, self._size, self._version, self._options, [(self._position, count)])
        else:
            data = retrying(lambda: self._receive(count), self._url, f" at byte {self._position:,} of {self._size:,}")
        buffer[: len(data)] = data
        self._position += len(data)
        if self._position == self._stop:
            self._disconnect()
            self._span *= 2
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(2**22), b""))

    def _receive(self, count: int) -> bytes:
        try:
            if self._connection is None:
                kind = http.Response if is_http(self._url) else _Object
                self._stop = min(self._end, self._position + self._span)
                self._connection = found = kind(
                    self._url, *filesystem(self._url, self._options), self._position, self._stop
                )
                replaced = self._version and _version(found.details) not in ("", self._version)
                if replaced or found.size not in (None, self._size):
                    raise FileChanged(shown(self._url), self._size, found.size)
            if not (data := self._connection.read(count)):
                raise ConnectionError("the object ends early")
            return data
        except BaseException as error:
            self._disconnect()
            # What a broken answer had buffered is lost, so a link that keeps breaking needs shorter answers.
            self._span = max(2**12, min(self._span, 2**22) // 4)
            if isinstance(error, FileNotFoundError | PermissionError):
                raise ConnectionError(f"it can no longer be read ({error})") from error
            raise

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    def close(self) -> None:
        _streams.discard(self)
        self._disconnect()
        super().close()


def read_whole(url: str, options: Options) -> bytes:
    """A small object of unknown size in one request. If that breaks, it is read like a large one, from offsets."""
    system, path = filesystem(url, options)
    try:
        return bytes(system.cat_file(path))
    except Exception as error:
        if not may_pass(error):
            raise
    try:
        size, version = describe(url, options)
    except ValueError:
        # Without a size there are no ranges.
        return bytes(retrying(lambda: system.cat_file(path), url))
    return read_ranges(url, size, version, options, [(0, size)])[0]


def read_ranges(url: str, size: int, version: str, options: Options, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
    def read(span: tuple[int, int]) -> bytes:
        offset, length = span
        with io.BufferedReader(Reader(url, size, version, options, offset, offset + length)) as stream:
            return stream.read(length)

    return each(read, ranges)
