"""Finding the objects behind URLs: their sizes and versions, and listings."""

import contextlib
import contextvars
import glob
import io
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from feedline.io import traffic
from feedline.io.clients import store_of
from feedline.io.faults import Refused, retrying
from feedline.io.paths import is_http, is_url, links, shown
from feedline.io.stores import Options, filesystem
from feedline.io.versions import version_in

T = TypeVar("T")
U = TypeVar("U")

_AT_ONCE = 32


def each(function: Callable[[T], U], items: Sequence[T], at_once: bool = True) -> list[U]:
    """Maps over requests, several at a time."""
    if len(items) < 2 or not at_once:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(min(_AT_ONCE, len(items)), "feedline-request")
    context = contextvars.copy_context()
    try:
        return list(pool.map(lambda item: context.copy().run(function, item), items))
    finally:
        pool.shutdown(cancel_futures=True)


class _Buffered(io.BufferedReader):
    """fsspec's own `readline` copies a block for each line, and its `readlines` takes no size."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self.raw, name)


def open_object(url: str, options: Options, mode: str, arguments: Mapping[str, Any]) -> Any:
    """fsspec's own file object, for callers whose `mode` and `arguments` are those of its `open`."""
    system, path = filesystem(url, options)
    file = retrying(lambda: system.open(path, mode, **arguments), url)
    weakref.finalize(file, id, system)  # Keeps the file system, since an archive's closes its files when it is dropped.
    if "r" not in mode or not hasattr(inner := getattr(file, "buffer", file), "cache"):
        return file
    # fsspec's file moves on only after a read has succeeded, so a read can be tried again.
    read = inner.read
    inner.read = lambda *size: retrying(lambda: read(*size), url)
    return _Buffered(file) if file is inner else file


def _asking(question: Callable[[], T], url: str, wanted: Callable[[], bool] | None = None) -> T:
    def ask() -> T:
        traffic.counter.get().add(requests=1)
        return question()

    return retrying(ask, url, wanted=wanted)


def describe(url: str, options: Options, wanted: Callable[[], bool] | None = None) -> tuple[int, str]:
    """An object's size and version."""
    return _asking(lambda: store_of(url, options).describe(url), url, wanted)


def is_pattern(url: str) -> bool:
    return "*" in shown(url) if is_http(url) else glob.has_magic(url)


def list_names(urls: list[str], options: Options) -> dict[str, tuple[int, str]]:
    """The size and version of those of many objects that a few listings show, if the store allows listings."""
    with contextlib.suppress(Refused, FileNotFoundError, NotImplementedError):
        return _asking(lambda: store_of(urls[0], options).list_names(urls), urls[0])
    return {}


def search(pattern: str, options: Options, belongs: Callable[[str], bool]) -> list[tuple[str, int, str]]:
    """The URL, size and version of each object that a name, a glob or a folder stands for.

    As on a disk, a name with brackets or a question mark is a glob only if nothing has that very name.
    """
    system, path = store_of(pattern, options).locate(pattern)
    is_glob, is_folder = is_pattern(path), False
    if not (is_glob and "*" in path):
        try:
            return [(pattern, *describe(pattern, options))]
        except IsADirectoryError:
            is_folder = True
        except FileNotFoundError:
            if not is_glob:
                return []
        except Refused:
            # S3 refuses to call an object missing for those who may list only some folders.
            if not is_glob:
                raise
    system.invalidate_cache()
    listing = _asking(lambda: (system.find if is_folder else system.glob)(path, detail=True), pattern)
    files = {
        name: details
        for name, details in listing.items()
        # An object whose name ends in a slash only marks a folder.
        if details["type"] == "file" and not name.endswith("/") and (not is_folder or belongs(name.removeprefix(path)))
    }
    if is_http(pattern):
        return each(lambda url: (url, *describe(url, options)), list(files))
    return [
        (_url_of(name, pattern, path), int(details["size"]), version_in(details)) for name, details in files.items()
    ]


def _url_of(name: str, listed: str, path: str) -> str:
    """The URL of a name in the listing of the URL `listed`, whose `path` lacks the host and any chained protocols."""
    parts = links(listed)
    place = next((number for number, link in enumerate(parts) if "://" in link), None)
    if place is None or is_url(name):
        return name
    head = parts[place].rpartition(path)[0] if path and path in parts[place] else parts[place].split("//")[0] + "//"
    return "::".join([*parts[:place], head + name, *parts[place + 1 :]])


def names_below(url: str, options: Options, depth: int | None) -> list[str]:
    """The relative names of the objects in a folder, down to `depth`."""
    system, path = store_of(url, options).locate(url.rstrip("/"))
    system.invalidate_cache()
    return [name.removeprefix(path).lstrip("/") for name in _asking(lambda: system.find(path, maxdepth=depth), url)]


def entries(url: str, options: Options, wanted: Callable[[str], bool]) -> list[str]:
    """The sorted URLs of a folder's files and folders whose paths are `wanted`. A file stands for itself."""
    system, path = filesystem(url, options)
    system.invalidate_cache(path)
    if not is_http(url) and retrying(lambda: system.isfile(path), url):
        return [url]
    names = sorted(retrying(lambda: system.ls(path, detail=False), url))
    return [_url_of(name, url, path) for name in names if wanted(name)]
