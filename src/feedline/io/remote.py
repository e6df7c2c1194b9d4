"""Objects behind fsspec URLs. A dropped connection continues from its offset; a short or changed object is an error."""

import contextlib
import errno
import glob
import io
import re
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from feedline.core.errors import is_machine_fault, require
from feedline.io.local import FileChanged

T = TypeVar("T")
U = TypeVar("U")
Options = Mapping[str, Any] | None

PAUSES = (0.05, 0.25, 1.0, 3.0, 8.0)
"""Seconds between tries. The count starts again whenever bytes arrive."""

_SILENCE_SECONDS = 60
_CONNECTIONS = 16
_URL = re.compile(r"(?:\w+::)*(?!file:)[A-Za-z][\w+.-]+://")
_VERSION_KEYS = ("ETag", "etag", "generation", "Last-Modified", "LastModified", "last_modified", "mtime")
# The clients share no base class, and importing them all to name their errors would need them all installed.
_NETWORK_ERRORS = {"ClientConnectionError", "ClientPayloadError", "HTTPClientError", "ConnectionError"}
_NETWORK_ERRORS |= {"IncompleteReadError", "ResponseStreamingError", "FSTimeoutError"}


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def _is_http(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def shown(url: str) -> str:
    """Without the password and the query, which often holds a signature."""
    if not is_url(url):
        return url
    return re.sub(r"://[^/@:]*:[^/]*@", "://", url.partition("?")[0] if _is_http(url) else url)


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
    if _is_http(url) or url.startswith("s3://"):
        require("aiohttp" if _is_http(url) else "s3fs", "remote", f"Reading {shown(url)}")
    defaults = {"get_client": _http_client} if _is_http(url) else {}
    system, path = fsspec.core.url_to_fs(url, **defaults | dict(options or {}))
    return system, path


async def _http_client(**arguments: Any) -> Any:
    """Each open part holds a connection, so with aiohttp's limit of 100 a wide mix would wait on itself."""
    import aiohttp

    connector = arguments.pop("connector", None) or aiohttp.TCPConnector(limit=0)
    return aiohttp.ClientSession(connector=connector, **arguments)


def _may_pass(error: BaseException | None) -> bool:
    while error is not None:
        status = getattr(error, "status", None)
        if isinstance(status, int):
            return status >= 500 or status in (408, 429)
        if _NETWORK_ERRORS & {kind.__name__ for kind in type(error).__mro__}:
            return True
        if isinstance(error, OSError) and (is_machine_fault(error) or error.errno == errno.EBUSY):
            return True
        error = error.__cause__
    return False


def patiently(url: str, action: Callable[[], T], place: str = "") -> T:
    """Tries again after faults of the network, then raises a ConnectionError, which is never skipped."""
    pauses = iter(PAUSES)
    while True:
        try:
            return action()
        except Exception as error:
            if not _may_pass(error):
                raise
            if (pause := next(pauses, None)) is None:
                cause = f"{type(error).__name__}: {error}".replace(url, shown(url))
                raise ConnectionError(f"{shown(url)} failed {len(PAUSES) + 1} times{place}: {cause}") from error
            time.sleep(pause)


def _version(details: Mapping[str, Any]) -> str:
    return next((str(details[key]) for key in _VERSION_KEYS if details.get(key)), "")


class _Response:
    """The body of one GET. It streams, so a server that ignores ranges costs one pass, not one for each block."""

    def __init__(self, url: str, options: Options, begin: int, end: int) -> None:
        system, path = filesystem(url, options)
        import aiohttp
        from fsspec.asyn import sync

        arguments = {"timeout": aiohttp.ClientTimeout(sock_connect=_SILENCE_SECONDS, sock_read=_SILENCE_SECONDS)}
        span = f"bytes={begin}-{end - 1}"
        headers = {**system.kwargs.get("headers", {}), "Accept-Encoding": "identity", "Range": span}

        async def get() -> Any:
            session = await system.set_session()
            given = arguments | system.kwargs | {"headers": headers, "auto_decompress": False}
            return await session.get(system.encode_url(path), **given)

        self._loop, self._sync = system.loop, sync
        self._response = response = sync(self._loop, get)
        self.version = _version(response.headers)
        ranged = re.fullmatch(r"bytes (?:(\d+)-\d+|\*)/(\d+)", response.headers.get("Content-Range", ""))
        self.size: int | None = int(ranged[2]) if ranged else response.content_length
        self._unwanted = begin - (int(ranged[1] or begin) if ranged else 0)
        if response.status == 416 and not ranged:
            self.size = 0
        if response.status >= 400 and response.status != 416:
            self.close()
            kinds = {401: PermissionError, 403: PermissionError, 404: FileNotFoundError, 410: FileNotFoundError}
            error = kinds.get(response.status, OSError)(f"{shown(url)} answered {response.status} {response.reason}")
            error.status = response.status  # type: ignore[attr-defined]
            raise error

    def read(self, count: int) -> bytes:
        while self._unwanted > 0 and (passed := self._next(self._unwanted)):
            self._unwanted -= len(passed)
        return self._next(count)

    def _next(self, count: int) -> bytes:
        return bytes(self._sync(self._loop, self._response.content.read, count))

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._response.close)


class _Object:
    """An object of any other store, where each read is a request."""

    def __init__(self, url: str, options: Options, begin: int, end: int) -> None:
        self._system, self._path = filesystem(url, options)
        self._url = url
        self._file = self._system.open(self._path, "rb", cache_type="none")
        details = getattr(self._file, "details", None) or self._system.info(self._path)
        self.size: int | None = details["size"]
        self.version = _version(details)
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
            if _version(self._system.info(self._path)) != self.version:
                raise FileChanged(shown(self._url))
        return data

    def close(self) -> None:
        self._file.close()


def describe(url: str, options: Options) -> tuple[int, str]:
    """An object's size and version."""

    def ask() -> tuple[int, str]:
        if not _is_http(url):
            system, path = filesystem(url, options)
            system.invalidate_cache(path)
            details = system.info(path)
            if details["type"] == "directory":
                raise IsADirectoryError(f"{shown(url)} is a folder, not a file")
            return int(details["size"]), _version(details)
        # Signed URLs often refuse HEAD.
        with contextlib.closing(_Response(url, options, 0, 1)) as response:
            if response.size is None:
                raise ValueError(f"{shown(url)} states no size, so a cut download would go unseen; download it first")
            return response.size, response.version

    return patiently(url, ask)


def search(pattern: str, options: Options, belongs: Callable[[str], bool]) -> list[tuple[str, int, str]]:
    """The URL, size and version of each object that a name, a glob or a folder stands for."""
    system, path = filesystem(pattern, options)
    if not ("*" in shown(pattern) if _is_http(pattern) else glob.has_magic(path)):
        try:
            return [(pattern, *describe(pattern, options))]
        except FileNotFoundError:
            return []
        except IsADirectoryError:
            listing = patiently(pattern, lambda: system.find(path, detail=True))
            listing = {name: details for name, details in listing.items() if belongs(name.removeprefix(path))}
    else:
        system.invalidate_cache()
        listing = patiently(pattern, lambda: system.glob(path, detail=True))
    files = {name: details for name, details in listing.items() if details["type"] == "file"}
    if _is_http(pattern):
        return each(lambda url: (url, *describe(url, options)), list(files))
    links = pattern.split("::")
    place = next(number for number, link in enumerate(links) if "://" in link)
    # What comes before the path, such as a host, is not in the listing's names.
    head = links[place].rpartition(path)[0] if path and path in links[place] else links[place].split("//")[0] + "//"
    return [
        ("::".join([*links[:place], head + name, *links[place + 1 :]]), int(details["size"]), _version(details))
        for name, details in files.items()
    ]


class RemoteReader(io.RawIOBase):
    """Reads an object of known size and version, up to `end` if that is given."""

    def __init__(
        self, url: str, size: int, version: str, options: Options, offset: int = 0, end: int | None = None
    ) -> None:
        self._url, self._size, self._version, self._options = url, size, version, options
        self._position, self._end = offset, size if end is None else min(size, end)
        self._span = self._stop = size
        self._connection: _Response | _Object | None = None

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
        data = patiently(self._url, lambda: self._receive(count), f" at byte {self._position:,} of {self._size:,}")
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(2**22), b""))

    def _receive(self, count: int) -> bytes:
        try:
            if self._position == self._stop:
                self._disconnect()
                self._span *= 2
            if self._connection is None:
                kind = _Response if _is_http(self._url) else _Object
                self._stop = min(self._end, self._position + self._span)
                self._connection = found = kind(self._url, self._options, self._position, self._stop)
                if found.size not in (None, self._size) or (self._version and found.version not in ("", self._version)):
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
        self._disconnect()
        super().close()


def read_whole(url: str, options: Options) -> bytes:
    """A small object of unknown size in one request. If that breaks, it is read like a large one, from offsets."""
    system, path = filesystem(url, options)
    try:
        return bytes(system.cat_file(path))
    except Exception as error:
        if not _may_pass(error):
            raise
    try:
        size, version = describe(url, options)
    except ValueError:
        # Without a size there are no ranges.
        return bytes(patiently(url, lambda: system.cat_file(path)))
    return read_ranges(url, size, version, options, [(0, size)])[0]


def read_ranges(url: str, size: int, version: str, options: Options, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
    def read(span: tuple[int, int]) -> bytes:
        offset, length = span
        with io.BufferedReader(RemoteReader(url, size, version, options, offset, offset + length)) as stream:
            return stream.read(length)

    return each(read, ranges)
