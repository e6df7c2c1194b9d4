"""An HTTP server and an S3 server on loopback, for the tests of remote files."""

import contextlib
import hashlib
import http.server
import logging
import re
import threading
import urllib.parse


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, urllib.parse.unquote(self.path[1:].partition("?")[0])
        span = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")) if server.ranges else None
        begin = int(span[1]) if span else 0
        server.requests.append((name, begin))
        if server.statuses or name not in server.files:
            self.send_error(server.statuses.pop() if server.statuses else 404)
            return
        data = server.files[name]
        body = data[begin : int(span[2]) + 1 if span and span[2] else None]
        self.send_response(206 if span else 200)
        if span:
            self.send_header("Content-Range", f"bytes {begin}-{begin + len(body) - 1}/{len(data)}")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha256(data).hexdigest()}"')
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(body[: server.drop_after][: max(0, server.stop_at - begin)])

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def http_server():
    """Serves `.files` under `.url`, and lists `.requests`.

    It hangs up after `.drop_after` bytes of each answer and at byte `.stop_at` of each file, and first answers with
    the errors in `.statuses`.
    """
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.files, server.requests, server.statuses = {}, [], []
        server.ranges, server.drop_after, server.stop_at = True, None, 2**62
        server.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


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
