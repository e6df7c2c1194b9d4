"""An HTTP server and an S3 server on loopback, for the tests of remote files."""

import contextlib
import hashlib
import http.server
import json
import logging
import re
import socket
import struct
import threading
import time
import urllib.parse

RESET = -1


def tag_of(data):
    return hashlib.sha256(data).hexdigest()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, target = self.server, self.path[1:]
        name = target if target in server.files else urllib.parse.unquote(target.partition("?")[0])
        span = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")) if server.ranges else None
        begin = int(span[1]) if span else 0
        with server.lock:
            server.requests.append((name, begin))
            server.log.append((time.monotonic(), self.path, self.headers))
            status = server.statuses.pop() if server.statuses else server.refuse(name)
            server.at_once += 1
            server.most_at_once = max(server.most_at_once, server.at_once)
        time.sleep(server.delay)
        with server.lock:
            server.at_once -= 1
        with contextlib.suppress(ConnectionError):
            self.answer(status, name, span, begin)

    do_HEAD = do_POST = do_GET

    def send(self, status, body=b"", headers=(), cut=None):
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[:cut])

    def answer(self, status, name, span, begin):
        server = self.server
        if status == RESET:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return self.connection.close()
        if status:
            return self.send(status, headers=server.error_headers)
        if (special := server.route(self, name)) is not None:
            return self.send(*special)
        if (data := server.files.get(name)) is None:
            return self.send(404)
        body = data[begin : int(span[2]) + 1 if span and span[2] else None]
        headers = {"ETag": f'"{tag_of(data)}"', "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"} if server.tags else {}
        if span:
            headers["Content-Range"] = f"bytes {begin}-{begin + len(body) - 1}/{len(data)}"
        cut = len(body[: server.drop_after][: max(0, server.stop_at - begin)])
        with server.lock:
            server.sent += cut * (self.command != "HEAD")
        return self.send(206 if span else 200, body, headers, cut)

    def log_message(self, *arguments):
        pass


class _Server(http.server.ThreadingHTTPServer):
    request_queue_size = 512


@contextlib.contextmanager
def http_server():
    """Serves `.files` under `.url`, after `.delay` seconds. It lists `.requests`, and counts the bytes `.sent`.

    It hangs up after `.drop_after` bytes of each answer and at byte `.stop_at` of each file. It first answers with the
    errors in `.statuses`, and then with what `.refuse(name)` gives, if anything; RESET stands for a reset connection.
    """
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.files, server.requests, server.statuses, server.log, server.error_headers = {}, [], [], [], {}
        server.ranges, server.tags, server.drop_after, server.stop_at = True, True, None, 2**62
        server.delay = server.sent = server.at_once = server.most_at_once = 0
        server.refuse, server.route, server.lock = lambda name: None, lambda request, name: None, threading.Lock()
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.top, server.prefix, server.options = server.url, "", None
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


def put(server, name, data):
    """The URL of a new or changed object, on any kind of `http_server`."""
    server.files[server.prefix + name] = data
    return f"{server.top}/{name}"


@contextlib.contextmanager
def s3_server():
    """An `http_server` that is also a bucket, at `.top` with `.options`. Unlike moto's, it can be made to fail."""

    def listing(request, name):
        query = dict(urllib.parse.parse_qsl(request.path.partition("?")[2]))
        if "list-type" not in query:
            return None
        prefix, after = query.get("prefix", ""), query.get("continuation-token") or query.get("start-after", "")
        keys = [key for name in sorted(server.files) if (key := name[5:]).startswith(prefix) and key > after]
        folders = {key[: key.index("/", len(prefix)) + 1] for key in keys if "/" in key[len(prefix) :]}
        folders = folders if query.get("delimiter") else ()
        keys = [key for key in keys if not key.startswith(tuple(folders))]
        parts = [f"<CommonPrefixes><Prefix>{folder}</Prefix></CommonPrefixes>" for folder in sorted(folders)]
        for key, data in ((key, server.files[f"data/{key}"]) for key in keys[:1000]):
            parts.append(f'<Contents><Key>{key}</Key><Size>{len(data)}</Size><ETag>"{tag_of(data)}"</ETag></Contents>')
        if len(keys) > 1000:
            parts.append(f"<IsTruncated>true</IsTruncated><NextContinuationToken>{keys[999]}</NextContinuationToken>")
        return 200, f"<ListBucketResult><KeyCount>{len(parts)}</KeyCount>{''.join(parts)}</ListBucketResult>".encode()

    with http_server() as server:
        server.top, server.prefix, server.route = "s3://data", "data/", listing
        server.options = {"endpoint_url": server.url, "key": "testing", "secret": "testing"}
        yield server


@contextlib.contextmanager
def hub_server():
    """The dataset `team/set` on a Hugging Face Hub, which sends downloads on to its `.storage` as the real one does."""

    def entry(path):
        data = server.files[path]
        large = {"oid": tag_of(data), "size": len(data), "pointerSize": 130}
        return {"type": "file", "path": path, "size": len(data), "oid": tag_of(data + b"pointer")[:40], "lfs": large}

    def route(request, name):
        if name.startswith("api/datasets/team/set/tree/main"):
            return 200, json.dumps([entry(path) for path in sorted(server.files)]).encode()
        if name.startswith("api/datasets/team/set"):
            return 200, b'{"id": "team/set"}'
        if (data := server.files.get(name.removeprefix("datasets/team/set/resolve/main/"))) is None:
            return None
        server.storage.files[tag := tag_of(data)] = data
        return 302, b"", {"Location": f"{server.storage.url}/{tag}?Signature=a%2Fb", "X-Linked-ETag": f'"{tag}"'}

    with http_server() as server, http_server() as server.storage:
        server.top, server.route = "hf://datasets/team/set", route
        server.options = {"endpoint": server.url, "token": "hf_testing"}
        yield server


class Bucket:
    """`url` and `options` go to a dataset. `reads` lists (key, Range header) for each GET of an object."""

    url = "s3://data"

    def __init__(self, endpoint, reads):
        import s3fs

        self.options = {"endpoint_url": endpoint, "key": "testing", "secret": "testing"}
        self.reads = reads
        self._system = s3fs.S3FileSystem(skip_instance_cache=True, **self.options)
        self._system.mkdirs("data", exist_ok=True)

    def put(self, key, data):
        self._system.pipe_file(f"data/{key}", data)
        return f"{self.url}/{key}"


@contextlib.contextmanager
def s3_bucket():
    """Takes seconds to start, so use it in a fixture of module scope."""
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    moto, reads = DomainDispatcherApplication(create_backend_app), []

    def application(request, respond):
        if request["REQUEST_METHOD"] == "GET" and request["PATH_INFO"].startswith("/data/"):
            reads.append((request["PATH_INFO"].removeprefix("/data/"), request.get("HTTP_RANGE")))
        return moto(request, respond)

    server = make_server("127.0.0.1", 0, application, threaded=True)
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield Bucket(f"http://127.0.0.1:{server.server_port}", reads)
    finally:
        server.shutdown()
        thread.join()
