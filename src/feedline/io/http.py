"""Single HTTP requests. Trying again is the caller's part."""

import io
import re
from collections.abc import Coroutine, Mapping
from typing import Any, BinaryIO, TypeVar
from urllib.parse import quote

from feedline.core.errors import require
from feedline.io.paths import origin, shown
from feedline.io.versions import version_in

T = TypeVar("T")

SILENCE_SECONDS = 60.0

ignores_ranges: set[str] = set()
"""The hosts that have answered a request for a range with the whole object."""

_KEPT = re.compile(r"(?:%[0-9A-Fa-f]{2}|[\w!#$&'()*+,/:;=?@\[\]~.-])+|(.)", re.ASCII | re.DOTALL)


async def client(**arguments: Any) -> Any:
    """feedline limits its requests itself. With aiohttp's limit of 100, open streams could wait on each other."""
    import aiohttp

    connector = arguments.pop("connector", None) or aiohttp.TCPConnector(limit=0)
    defaults = {"requote_redirect_url": False, "read_bufsize": 2**21}
    return aiohttp.ClientSession(connector=connector, **defaults | arguments)


def as_written(url: str) -> Any:
    """Only what cannot be sent is escaped. aiohttp would also undo escapes, which breaks a signature."""
    import yarl

    if not url.split("/", 3)[2].isascii():
        return yarl.URL(url)
    return yarl.URL(
        _KEPT.sub(lambda part: quote(part[1], errors="surrogateescape") if part[1] else part[0], url), encoded=True
    )


def _refusal(url: str, status: int, reason: str, headers: Mapping[str, str]) -> OSError:
    kinds = {401: PermissionError, 403: PermissionError, 404: FileNotFoundError, 410: FileNotFoundError}
    error = kinds.get(status, OSError)(f"{shown(url)} answered {status} {reason}")
    vars(error).update(status=status, headers={"Retry-After": headers.get("Retry-After")})
    return error


class Response:
    """One GET of the bytes from `begin` to `end`, or without `end` of a whole object.

    What was asked for arrives in one visit to the event loop. If a server ignores ranges, its answer is streamed
    instead, so that it costs one pass and not one for each block.
    """

    def __init__(self, url: str, system: Any, begin: int, end: int | None, **arguments: Any) -> None:
        self._loop, self._pieces = system.loop, list[bytes]()
        self.size: int | None = None
        self._unwanted, self._streams = 0, False
        self._run(self._get(url, system, begin, end, system.kwargs | arguments))

    def _run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        import asyncio  # Here, since it takes long to import and local files do not need it.

        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _get(self, url: str, system: Any, begin: int, end: int | None, given: dict[str, Any]) -> None:
        import aiohttp

        headers = {**(given.get("headers") or {}), "Accept-Encoding": "identity"}
        if end is not None:
            headers["Range"] = f"bytes={begin}-{end - 1}"
        timeout = aiohttp.ClientTimeout(sock_connect=SILENCE_SECONDS, sock_read=SILENCE_SECONDS)
        given = {"timeout": timeout} | given | {"headers": headers, "auto_decompress": end is None}
        self._response = response = await (await system.set_session()).get(as_written(url), **given)
        self.details, self.address = response.headers, str(response.url)
        self.first_details = response.history[0].headers if response.history else self.details
        self.version = version_in(self.details)
        ranged = re.fullmatch(r"bytes (?:(\d+)-\d+|\*)/(\d+)", self.details.get("Content-Range", ""))
        if response.status >= 400:
            response.release()
            if response.status != 416:
                raise _refusal(url, response.status, response.reason, self.details)
            self.size = int(ranged[2]) if ranged else 0
            return
        self.size = int(ranged[2]) if ranged else response.content_length
        self._unwanted = begin - (int(ranged[1] or begin) if ranged else 0)
        if self._unwanted < 0 or (response.status == 206 and not ranged):
            response.close()
            raise OSError(f"{shown(url)} answered with another range than was asked for")
        if end is None and (self.size is None or "Content-Encoding" in self.details):
            self._pieces.append(await response.read())
            self.size = len(self._pieces[0])
        elif end is None or (ranged and not self._unwanted):
            await self._receive()
        else:
            self._streams = True
            if begin or self.size is None or self.size > end:
                ignores_ranges.add(origin(url))

    async def _receive(self) -> None:
        """What came before a break is kept. The caller finds the answer short, and goes on from there."""
        try:
            while piece := await self._response.content.readany():
                self._pieces.append(piece)
        except Exception:
            self._response.close()
            if not self._pieces:
                raise

    def read(self, count: int) -> bytes:
        if not self._streams:
            data, self._pieces = b"".join(self._pieces), []
            return data[:count]
        while self._unwanted > 0 and (passed := self._next(self._unwanted)):
            self._unwanted -= len(passed)
        return self._next(count)

    def _next(self, count: int) -> bytes:
        return bytes(self._run(self._response.content.read(count)))

    @property
    def goes_on(self) -> bool:
        return self._streams

    def close(self) -> None:
        if self._streams:
            self._loop.call_soon_threadsafe(self._response.close)


class _Body(io.RawIOBase):
    """A broken or short download is a fault of the network, which is never skipped."""

    def __init__(self, response: Any, url: str) -> None:
        self._response, self._url = response, url
        response.raw.enforce_content_length = True

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._response.raw.readinto(buffer))
        except Exception as error:
            place = f"after {self._response.raw.tell():,} bytes"
            raise ConnectionError(f"{shown(self._url)} broke off {place}: {error}") from error

    def close(self) -> None:
        self._response.close()
        super().close()


def download(url: str, arguments: Mapping[str, Any]) -> BinaryIO:
    """A body of any length, for callers whose `arguments` are those of `requests.get`."""
    headers = {"Accept-Encoding": "identity", **(arguments.get("headers") or {})}
    response = require("requests", "remote", "HttpReader").get(url, **{**arguments, "headers": headers, "stream": True})
    if response.status_code >= 400:
        response.close()
        raise _refusal(url, response.status_code, response.reason, response.headers)
    return io.BufferedReader(_Body(response, url), 2**16)
