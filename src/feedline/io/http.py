"""Single HTTP requests. Trying again is the caller's part."""

import io
import re
from collections.abc import Mapping
from typing import Any, BinaryIO

from feedline.core.errors import require
from feedline.io.paths import shown

SILENCE_SECONDS = 60.0


async def client(**arguments: Any) -> Any:
    """Each open part holds a connection, so with aiohttp's limit of 100 a wide mix would wait on itself."""
    import aiohttp

    connector = arguments.pop("connector", None) or aiohttp.TCPConnector(limit=0)
    return aiohttp.ClientSession(connector=connector, **arguments)


def _refusal(url: str, status: int, reason: str) -> OSError:
    kinds = {401: PermissionError, 403: PermissionError, 404: FileNotFoundError, 410: FileNotFoundError}
    error = kinds.get(status, OSError)(f"{shown(url)} answered {status} {reason}")
    error.status = status  # type: ignore[attr-defined]
    return error


class Response:
    """The body of one GET. It streams, so a server that ignores ranges costs one pass, not one for each block."""

    def __init__(self, url: str, system: Any, path: str, begin: int, end: int) -> None:
        import aiohttp
        from fsspec.asyn import sync

        arguments = {"timeout": aiohttp.ClientTimeout(sock_connect=SILENCE_SECONDS, sock_read=SILENCE_SECONDS)}
        span = f"bytes={begin}-{end - 1}"
        headers = {**system.kwargs.get("headers", {}), "Accept-Encoding": "identity", "Range": span}

        async def get() -> Any:
            session = await system.set_session()
            given = arguments | system.kwargs | {"headers": headers, "auto_decompress": False}
            return await session.get(system.encode_url(path), **given)

        self._loop, self._sync = system.loop, sync
        self._response = response = sync(self._loop, get)
        self.details = response.headers
        ranged = re.fullmatch(r"bytes (?:(\d+)-\d+|\*)/(\d+)", response.headers.get("Content-Range", ""))
        self.size: int | None = int(ranged[2]) if ranged else response.content_length
        self._unwanted = begin - (int(ranged[1] or begin) if ranged else 0)
        if response.status == 416 and not ranged:
            self.size = 0
        if response.status >= 400 and response.status != 416:
            self.close()
            raise _refusal(url, response.status, response.reason)

    def read(self, count: int) -> bytes:
        while self._unwanted > 0 and (passed := self._next(self._unwanted)):
            self._unwanted -= len(passed)
        return self._next(count)

    def _next(self, count: int) -> bytes:
        return bytes(self._sync(self._loop, self._response.content.read, count))

    def close(self) -> None:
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
        raise _refusal(url, response.status_code, response.reason)
    return io.BufferedReader(_Body(response, url), 2**16)
