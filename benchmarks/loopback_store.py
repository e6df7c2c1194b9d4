"""A folder as a distant store on loopback: plain HTTP, and enough of S3 to read and list. Each answer comes late.

It runs in a process of its own and sends files with `sendfile`, since it shares the cores with what is measured.
"""

import asyncio
import contextlib
import json
import os
import re
import subprocess
import sys
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

DELAY = 0.030
_COUNTS = {"requests": 0, "bytes": 0}
_DATE = "Mon, 01 Jan 2024 00:00:00 GMT"


def _tag(status: os.stat_result) -> str:
    return f'"{status.st_size:x}{status.st_mtime_ns:x}"'


def _listing(bucket: Path, query: dict[str, str]) -> bytes:
    """ListObjectsV2, in pages of 1,000 like S3's."""
    prefix, after = query.get("prefix", ""), query.get("continuation-token", "")
    top = bucket / prefix.rpartition("/")[0]
    keys = {os.path.relpath(f"{folder}/{name}", bucket) for folder, _, names in os.walk(top) for name in names}
    keys = {key for key in keys if key.startswith(prefix)}
    if query.get("delimiter"):
        keys = {prefix + "".join(key.removeprefix(prefix).partition("/")[:2]) for key in keys}
    left = sorted(key for key in keys if key > after)
    page, parts = left[: int(query.get("max-keys", 1000))], []
    for key in page:
        if key.endswith("/"):
            parts.append(f"<CommonPrefixes><Prefix>{key}</Prefix></CommonPrefixes>")
            continue
        status = (bucket / key).stat()
        facts = f"<Size>{status.st_size}</Size><ETag>{_tag(status)}</ETag>"
        parts.append(f"<Contents><Key>{key}</Key>{facts}<LastModified>2024-01-01T00:00:00Z</LastModified></Contents>")
    if len(page) < len(left):
        parts.append(f"<IsTruncated>true</IsTruncated><NextContinuationToken>{page[-1]}</NextContinuationToken>")
    return f"<ListBucketResult><KeyCount>{len(page)}</KeyCount>{''.join(parts)}</ListBucketResult>".encode()


class _Connection(asyncio.Protocol):
    def __init__(self, root: str, delay: float) -> None:
        self.root, self.delay, self.received = root, delay, b""

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self.received += data
        if self.received.endswith(b"\r\n\r\n"):
            request, self.received = self.received.decode(), b""
            asyncio.get_running_loop().call_later(self.delay, self.answer, request)

    def send(self, status: int, length: int, body: bytes = b"", headers: str = "") -> None:
        self.transport.write(f"HTTP/1.1 {status} -\r\nContent-Length: {length}\r\n{headers}\r\n".encode() + body)

    def answer(self, request: str) -> None:
        if self.transport.is_closing():
            return
        method, target, _ = request.split(" ", 2)
        name, _, query = target.partition("?")
        path = self.root + urllib.parse.unquote(name)
        if name == "/counts":
            return self.send(200, len(body := json.dumps(_COUNTS).encode()), body)
        _COUNTS["requests"] += 1
        if "list-type" in query:
            return self.send(200, len(body := _listing(Path(path), dict(urllib.parse.parse_qsl(query)))), body)
        if ".." in path or not os.path.isfile(path):
            return self.send(404, 0)
        status, span = os.stat(path), re.search(r"(?i)\nrange: bytes=(\d+)-(\d*)", request)
        begin, end = (int(span[1]), min(int(span[2] or 2**62) + 1, status.st_size)) if span else (0, status.st_size)
        headers = f"ETag: {_tag(status)}\r\nLast-Modified: {_DATE}\r\nAccept-Ranges: bytes\r\n"
        headers += f"Content-Range: bytes {begin}-{end - 1}/{status.st_size}\r\n" if span else ""
        self.send(206 if span else 200, end - begin, headers=headers)
        if method == "GET":
            _COUNTS["bytes"] += end - begin
            self.send_file(
                os.open(path, os.O_RDONLY), os.dup(self.transport.get_extra_info("socket").fileno()), begin, end
            )

    def send_file(self, file: int, socket: int, begin: int, end: int) -> None:
        loop = asyncio.get_running_loop()
        loop.remove_writer(socket)
        try:
            while begin < end:
                begin += os.sendfile(socket, file, begin, end - begin)
        except BlockingIOError:
            return loop.add_writer(socket, self.send_file, file, socket, begin, end)
        except ConnectionError:
            pass
        os.close(file)
        os.close(socket)


async def _serve(root: str, delay: float) -> None:
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: _Connection(root, delay), "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    # It ends with its parent, which holds the other end of this pipe.
    await loop.run_in_executor(None, sys.stdin.read)


@contextlib.contextmanager
def serving(root: Path, delay: float = DELAY) -> Iterator[str]:
    """The server's URL. Each folder in `root` is a bucket."""
    command = [sys.executable, __file__, str(root), str(delay)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout is not None
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            # Forked workers may still hold the pipe.
            server.terminate()


def counts(url: str) -> dict[str, int]:
    """The requests that it has answered, and the bytes of files in them."""
    with urllib.request.urlopen(f"{url}/counts") as answer:
        return dict(json.load(answer))


if __name__ == "__main__":
    asyncio.run(_serve(sys.argv[1], float(sys.argv[2])))
