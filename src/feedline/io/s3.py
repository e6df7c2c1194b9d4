"""S3. s3fs reads the options, finds the credentials and lists. obstore downloads, for a fifth of the CPU time.

s3fs also downloads where obstore cannot: with options that it lacks, in a forked process, where its threads are gone,
and after a failed try, since it does not show the headers of an error.
"""

import contextlib
import inspect
import os
import re
import sys
import threading
import time
from typing import Any

from feedline.core.system import at_fork
from feedline.io import http
from feedline.io.faults import is_refusal, status_of
from feedline.io.stores import Answer, Options, Store, Whole
from feedline.io.versions import version_in

_KEYS = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
_PLAIN_OPTIONS = {"anon", "key", "secret", "token", "username", "password", "profile", "endpoint_url", "use_ssl"}
_PLAIN_OPTIONS |= {"client_kwargs", "use_listings_cache", "skip_instance_cache", "default_block_size"}
_CREDENTIAL_SECONDS = 120.0
"""botocore renews credentials at least ten minutes before they expire."""
_PAGE = 1000

_obstore_works = True


def _after_fork() -> None:
    global _obstore_works
    _obstore_works = "obstore" not in sys.modules


at_fork(after_in_child=_after_fork)


class S3Store(Store):
    def __init__(self, url: str, options: Options) -> None:
        self._url, self._lock = url, threading.Lock()
        self._replaced: list[Any] = []
        self._connect(options)

    def _connect(self, options: Options) -> None:
        # With the clients' own tries, each of ours would be 25 requests.
        once = {"max_pool_connections": 128, "retries": {"total_max_attempts": 1}}
        chosen = {**(options or {}), "config_kwargs": once | dict((options or {}).get("config_kwargs") or {})}
        super().__init__(self._url, chosen)
        self.options, self._system = options, self.locate(self._url)[0]
        self._system.retries = 1
        given = self._system.storage_options
        self._plain = (
            given["config_kwargs"] == once
            and given.keys() <= {*_PLAIN_OPTIONS, "config_kwargs"}
            and (given.get("client_kwargs") or {}).keys() <= {*_KEYS, "endpoint_url", "region_name"}
        )
        self._fast: Any = None
        self._connected, self._signed = time.monotonic(), -_CREDENTIAL_SECONDS

    def _renew_credentials(self) -> None:
        """Reads them again, from the file or the environment in which another program may have replaced them."""
        with self._lock:
            if time.monotonic() - self._connected > 1:
                # Other threads' requests may still be using it.
                self._replaced = [*self._replaced[-3:], self._system]
                self._connect(self.options)

    def _obstore(self) -> Any:
        if self._plain and _obstore_works and time.monotonic() - self._signed > _CREDENTIAL_SECONDS:
            with self._lock:
                if time.monotonic() - self._signed > _CREDENTIAL_SECONDS:
                    self._fast, self._signed = self._open_obstore(), time.monotonic()
        return self._fast if self._plain and _obstore_works else None

    def _open_obstore(self) -> Any:
        from fsspec.asyn import sync

        try:
            from obstore import store
        except ImportError:
            return None
        system, bucket = self._system, self._system.split_path(self._url)[0]
        meta = system.connect().meta
        config: Any = {"region": meta.region_name if meta.region_name not in (None, "aws-global") else "us-east-1"}
        if re.fullmatch(r"https://s3([.-][a-z]{2}-[a-z]+-\d)?\.amazonaws\.com", meta.endpoint_url):
            with contextlib.suppress(OSError, KeyError):
                config["region"] = system.call_s3("head_bucket", Bucket=bucket)["BucketRegion"]
        else:
            config["endpoint"] = meta.endpoint_url
        if system.anon:
            config["skip_signature"] = True
        elif (keys := sync(system.loop, _credentials, system)) is None:
            return None
        else:
            config["credential_provider"] = lambda: keys
        silence = f"{http.SILENCE_SECONDS:.0f}s"
        client: Any = {"allow_http": True, "timeout": "1day", "connect_timeout": silence, "read_timeout": silence}
        try:
            return store.S3Store(bucket, client_options=client, retry_config={"max_retries": 0}, **config)
        except Exception:
            return None

    def get(self, url: str, begin: int, end: int | None, again: bool) -> Answer:
        key = url.split("/", 3)[-1]
        # obstore would tidy such a name into that of another object.
        tidy = "?versionId=" not in key and not {"", ".", ".."} & set(key.split("/"))
        if again or not tidy or (fast := self._obstore()) is None:
            return self._get_by_s3fs(url, begin, end)
        try:
            result = fast.get(key, options=None if end is None else {"range": (begin, end)})
            meta = result.meta
            return Whole(bytes(result.bytes()), meta["size"], meta["e_tag"] or "")
        except FileNotFoundError:
            raise FileNotFoundError(f"there is no object at {url}") from None
        except Exception as error:
            text = str(error).partition("\n")[0]
        status = int(found[1]) if (found := re.search(r"status code: (\d{3})", text)) else 0
        if status >= 500 or status == 429 or (not status and re.search("HTTP error|body error|timed out", text)):
            fault = ConnectionError(text)
            # A Retry-After header goes unseen here, so the pause is the second that it usually asks for.
            vars(fault).update(status=status, least_pause=2 if status in (429, 503) else 0)
            raise fault
        answer = self._get_by_s3fs(url, begin, end)
        if status != 416 and answer.size:
            # s3fs can do what obstore cannot, such as follow a redirect. That may change with the next credentials.
            self._fast = None
        return answer

    def _get_by_s3fs(self, url: str, begin: int, end: int | None) -> Answer:
        from fsspec.asyn import sync

        system = self._system
        bucket, key, version = system.split_path(url)
        asked = {"Bucket": bucket, "Key": key, **system.req_kw} | ({"VersionId": version} if version else {})
        try:
            answer = system.call_s3(
                "get_object", **asked, **{} if end is None else {"Range": f"bytes={begin}-{end - 1}"}
            )
        except OSError as error:
            if status_of(error) == 416:
                return Whole(b"", *self.describe(url))
            if is_refusal(error):
                self._renew_credentials()
            raise
        data, span = sync(system.loop, _body, answer["Body"]), answer.get("ContentRange")
        size = int(span.rpartition("/")[2]) if span else len(data)
        return Whole(data if span else data[begin:end], size, version_in(answer))

    def list_names(self, urls: list[str]) -> dict[str, tuple[int, str]]:
        """Lists only the stretch of keys from the first to the last, and gives up if that holds mostly others."""
        top = "/".join(urls[0].split("/", 3)[:3]) + "/"
        keys = {url.removeprefix(top) for url in urls if url.startswith(top)}
        if not keys:
            return {}
        first, last, found = min(keys), max(keys), dict[str, tuple[int, str]]()
        prefix = os.path.commonprefix([first, last])  # noqa: RUF071
        asked = {"Bucket": top.split("/")[2], "Prefix": prefix, "StartAfter": first[:-1], **self._system.req_kw}
        for _ in range(1 + 8 * len(keys) // _PAGE):
            page = self._system.call_s3("list_objects_v2", **asked)
            items = page.get("Contents", [])
            found |= {top + item["Key"]: (item["Size"], version_in(item)) for item in items if item["Key"] in keys}
            if not page.get("IsTruncated") or (items and items[-1]["Key"] >= last):
                break
            asked["ContinuationToken"] = page["NextContinuationToken"]
        return found


async def _body(stream: Any) -> bytes:
    try:
        return bytes(await stream.read())
    finally:
        if inspect.isawaitable(closing := stream.close()):
            await closing


async def _credentials(system: Any) -> dict[str, Any] | None:
    key, secret, token = (system.client_kwargs.get(name) for name in _KEYS)
    key, secret, token = key or system.key, secret or system.secret, token or system.token
    if key is None:
        if (found := await system.session.get_credentials()) is None:
            return None
        key, secret, token = (await found.get_frozen_credentials())[:3]
    return {"access_key_id": key, "secret_access_key": secret, "token": token, "expires_at": None}
