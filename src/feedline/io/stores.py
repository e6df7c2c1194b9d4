"""A client for each kind of store, and the single requests that it makes. Trying again is the caller's part."""

import contextlib
import functools
from collections.abc import Mapping
from typing import Any, Protocol

from feedline.core.errors import require
from feedline.io import http
from feedline.io.faults import FileChanged, may_pass
from feedline.io.paths import is_http, links, shown
from feedline.io.versions import differ, version_in

Options = Mapping[str, Any] | None

_PACKAGES = {"http": "aiohttp", "https": "aiohttp", "s3": "s3fs", "s3a": "s3fs"}


class Answer(Protocol):
    """The answer to one request, with the size and the version of the whole object."""

    size: int | None
    version: str

    @property
    def goes_on(self) -> bool:
        """Whether it can be read further, even past the end that was asked for. Otherwise one `read` gives it all."""

    def read(self, count: int) -> bytes: ...

    def close(self) -> None: ...


def filesystem(url: str, options: Options, **defaults: Any) -> tuple[Any, str]:
    """fsspec's file system for a URL, and the path in it."""
    fsspec = require("fsspec", "remote", f"Reading {shown(url)}")
    if package := _PACKAGES.get(url.partition("://")[0]):
        require(package, "remote", f"Reading {shown(url)}")
    if is_http(url):
        system = fsspec.filesystem("http", **{"get_client": http.client} | defaults | dict(options or {}))
        system.encode_url = http.as_written
        return system, url
    # url_to_fs takes every "::" for a chain of protocols.
    start = url if len(links(url)) > 1 else url.partition("::")[0]
    system, path = fsspec.core.url_to_fs(start, **defaults | dict(options or {}))
    return system, path if start == url else system._strip_protocol(url)


class _OpenFile:
    goes_on = True

    def __init__(self, url: str, system: Any, path: str, begin: int, end: int | None) -> None:
        self._url, self._system, self._path = url, system, path
        self._file = system.open(path, "rb", cache_type="none")
        details = getattr(self._file, "details", None) or system.info(path)
        self.size: int | None = details["size"]
        self.version = version_in(details)
        self._file.seek(begin)

    def read(self, count: int) -> bytes:
        data = bytes(self._file.read(count))
        # The store does not say which version these bytes are of, so it is asked afterwards.
        if self.version:
            self._system.invalidate_cache(self._path)
            if differ(version_in(self._system.info(self._path)), self.version):
                raise FileChanged(shown(self._url))
        return data

    def close(self) -> None:
        self._file.close()


class Whole:
    """An answer that has arrived."""

    goes_on = False

    def __init__(self, data: bytes, size: int | None, version: str) -> None:
        self._data, self.size, self.version = data, size, version

    def read(self, count: int) -> bytes:
        return self._data[:count]

    def close(self) -> None:
        pass


class Store:
    """Any protocol that fsspec knows.

    One client serves all threads where fsspec's is made for that. The others, such as FTP's or an archive's, are
    kept by fsspec for each thread, and are not `parallel`: a stream is read from them in order, through one open file.
    """

    def __init__(self, url: str, options: Options, **defaults: Any) -> None:
        self.options, self._shared = options, None
        system = filesystem(url, options, **defaults)[0]
        self.parallel = (system.async_impl and len(links(url)) == 1) or type(self) is not Store
        if self.parallel:
            self._shared = system = filesystem(url, options, skip_instance_cache=True, **defaults)[0]
            # fsspec leaves out a folder whose listing fails, without a word.
            name = "_walk" if system.async_impl else "walk"
            setattr(system, name, functools.partial(getattr(system, name), on_error=_raise_if_passing))

    def locate(self, url: str) -> tuple[Any, str]:
        """The file system, and the path in it."""
        if self._shared is None:
            return filesystem(url, self.options)
        return self._shared, url if is_http(url) else self._shared._strip_protocol(url)

    def describe(self, url: str) -> tuple[int, str]:
        system, path = self.locate(url)
        system.invalidate_cache(path)
        details = system.info(path)
        if details["type"] == "directory":
            raise IsADirectoryError(f"{shown(url)} is a folder, not a file")
        return int(details["size"]), version_in(details)

    def get(self, url: str, begin: int, end: int | None, again: bool) -> Answer:
        """Without `end`, the whole object. With `again`, the last try has failed."""
        return _OpenFile(url, *self.locate(url), begin, end)

    def list_names(self, urls: list[str]) -> dict[str, tuple[int, str]]:
        """The size and version of those of many objects that a few listings show."""
        system, paths = self.locate(urls[0])[0], {self.locate(url)[1]: url for url in urls}
        folders = {path.rpartition("/")[0] for path in paths}
        if 8 * len(folders) > len(paths):
            return {}
        system.invalidate_cache()
        listed = (details for folder in folders for details in system.ls(folder, detail=True))
        files = (details for details in listed if details["type"] == "file" and details["name"] in paths)
        return {paths[details["name"]]: (int(details["size"]), version_in(details)) for details in files}


def _raise_if_passing(error: Exception) -> None:
    if may_pass(error):
        raise error


class HttpStore(Store):
    def describe(self, url: str) -> tuple[int, str]:
        # Signed URLs often refuse HEAD.
        with contextlib.closing(self.get(url, 0, 1, False)) as answer:
            return stated_size(url, answer), answer.version

    def get(self, url: str, begin: int, end: int | None, again: bool) -> Answer:
        return http.Response(url, self._shared, begin, end)

    def list_names(self, urls: list[str]) -> dict[str, tuple[int, str]]:
        return {}


def stated_size(url: str, answer: Answer) -> int:
    if answer.size is None:
        raise ValueError(f"{shown(url)} states no size, so a cut download would go unseen; download it first")
    return answer.size
