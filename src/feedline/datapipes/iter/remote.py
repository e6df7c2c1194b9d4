"""Pipes for files behind URLs."""

import contextlib
import functools
import io
import os
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from feedline.core import checks
from feedline.core.errors import explain_error, require, warn
from feedline.datapipes.base import IterDataPipe, Planned, as_pipe, functional_datapipe
from feedline.datapipes.iter.files import Lister, Saver, is_text, mask_list, matches, open_local, write_into
from feedline.datapipes.planning import Build
from feedline.datapipes.steps import BuiltIn, mapped
from feedline.datapipes.streams import Recipe, StreamWrapper, set_aside
from feedline.io.remote import filesystem, is_url, patiently, shown
from feedline.plan.node import Node
from feedline.plan.pipes import Piped, Run

_SILENCE_SECONDS = 60.0


def _objects_under(masks: Sequence[str], options: Mapping[str, Any], root: Any) -> Iterator[str]:
    url = os.fspath(root)
    system, path = filesystem(url, options)
    system.invalidate_cache(path)
    if not url.startswith(("http://", "https://")) and patiently(url, lambda: system.isfile(path)):
        yield url
        return
    outer, _, rest = url.rpartition("::")
    scheme = rest.partition("://")[0] + "://" if "://" in rest else ""
    for name in sorted(patiently(url, lambda: system.ls(path, detail=False))):
        if matches(name, masks) or matches(posixpath.basename(name), masks):
            if is_url(name) or not scheme:
                yield name
            elif outer:
                link, _, inner = url.partition("::")
                yield f"{link.partition('://')[0]}://{name}::{inner}"
            else:
                # What comes before the path, such as a host, is not in the listing's names.
                yield (url.rpartition(path)[0] if path and path in url else scheme) + name


@functional_datapipe("list_files_by_fsspec")
class FSSpecFileLister(Lister):
    """The URLs of what one or more fsspec folders hold, in sorted order. `kwargs` go to the file system."""

    def __init__(self, root: Any, masks: str | Sequence[str] = "", **kwargs: Any) -> None:
        super().__init__(root, functools.partial(_objects_under, mask_list(masks), kwargs))


@dataclass(frozen=True)
class _Object(Recipe):
    url: str
    mode: str
    options: Mapping[str, Any]
    arguments: Mapping[str, Any]

    def open(self, stack: contextlib.ExitStack, held: bool) -> Any:
        system, path = filesystem(self.url, self.options)
        return stack.enter_context(patiently(self.url, lambda: system.open(path, self.mode, **self.arguments)))


def _open_object(options: Mapping[str, Any], arguments: Mapping[str, Any], text: bool, url: Any) -> Any:
    name = os.fspath(url)
    if (name.startswith("file://") or "://" not in name) and set(arguments) <= {"encoding"}:
        return name, open_local(text, arguments.get("encoding"), filesystem(name, options)[1])[1]
    return name, StreamWrapper(_Object(name, "r" if text else "rb", options, arguments), name=name)


@functional_datapipe("open_file_by_fsspec")
@functional_datapipe("open_files_by_fsspec")
class FSSpecFileOpener(Planned[tuple[str, StreamWrapper]]):
    """A `(url, stream)` pair for each URL. `kwargs` go to the file system, and `kwargs_for_open` to its `open`."""

    def __init__(
        self,
        source_datapipe: IterDataPipe[str],
        mode: str = "r",
        *,
        kwargs_for_open: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        self.source_datapipe = as_pipe("source_datapipe", source_datapipe)
        # The options may hold secrets, which must not reach a checkpoint's description of the plan.
        opener = functools.partial(_open_object, kwargs, dict(kwargs_for_open or {}))
        self._step = BuiltIn("open_files_by_fsspec", opener, is_text(mode))

    def _node(self, build: Build) -> Node:
        return mapped(build.plan(self.source_datapipe), self._step)


@functional_datapipe("save_by_fsspec")
class FSSpecSaver(Saver):
    """Writes each `(name, content)` to the URL `filepath_fn(name)`, and gives that URL."""

    def __init__(
        self,
        source_datapipe: IterDataPipe[Any],
        mode: str = "w",
        filepath_fn: Callable[[Any], Any] | None = None,
        *,
        kwargs_for_open: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(source_datapipe, mode, filepath_fn)
        self._options, self._arguments = kwargs, dict(kwargs_for_open or {})

    def _write(self, path: str, data: Any) -> None:
        system, inner = filesystem(path, self._options)
        with system.open(inner, self.mode, **self._arguments) as file:
            write_into(file, data)


class _Body(io.RawIOBase):
    """A response's bytes, with a broken or short download as a fault of the network, which is never skipped."""

    def __init__(self, response: Any, url: str) -> None:
        self._response, self._url, self._received = response, url, 0
        response.raw.enforce_content_length = True

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._response.raw.read(len(buffer))
        except Exception as error:
            raise ConnectionError(f"{shown(self._url)} broke off after {self._received:,} bytes: {error}") from error
        if not data:
            self._response.close()
        buffer[: len(data)] = data
        self._received += len(data)
        return len(data)


@dataclass(frozen=True)
class _Download(Recipe):
    url: str
    arguments: Mapping[str, Any]

    def open(self, stack: contextlib.ExitStack, held: bool) -> Any:
        return patiently(self.url, lambda: self.request(stack))

    def request(self, stack: contextlib.ExitStack) -> Any:
        requests = require("requests", "remote", "HttpReader")
        headers = {"Accept-Encoding": "identity", **(self.arguments.get("headers") or {})}
        response = requests.get(self.url, **{**self.arguments, "headers": headers, "stream": True})
        if response.status_code >= 400:
            response.close()
            error = OSError(f"{shown(self.url)} answered {response.status_code} {response.reason}")
            error.status = response.status_code  # type: ignore[attr-defined]
            raise error
        stack.callback(response.close)
        return io.BufferedReader(_Body(response, self.url), 2**16)


def _open_download(arguments: Mapping[str, Any], url: Any) -> tuple[str, StreamWrapper]:
    return url, StreamWrapper(_Download(checks.instance("a URL", url, str), arguments), name=shown(url))


@functional_datapipe("read_from_http")
class HttpReader(Planned[tuple[str, StreamWrapper]]):
    """A `(url, stream)` pair for each URL, which is requested when the stream is read. `kwargs` go to `requests.get`.

    With `skip_on_error`, each is downloaded at once, and left out with a warning if that fails.
    """

    def __init__(
        self, source_datapipe: IterDataPipe[str], timeout: Any = None, skip_on_error: bool = False, **kwargs: Any
    ) -> None:
        self.source_datapipe = as_pipe("source_datapipe", source_datapipe)
        self.skip_on_error = checks.boolean("skip_on_error", skip_on_error)
        self._arguments = {"timeout": _SILENCE_SECONDS if timeout is None else timeout, **kwargs}

    def _node(self, build: Build) -> Node:
        urls = build.plan(self.source_datapipe)
        if self.skip_on_error:
            return Piped((urls,), self._downloads, "read_from_http", expands=True)
        return mapped(urls, BuiltIn("read_from_http", functools.partial(_open_download, self._arguments)))

    def _downloads(self, run: Run) -> Iterator[tuple[str, StreamWrapper]]:
        for url in run.open():
            try:
                with contextlib.ExitStack() as stack:
                    content = set_aside(_Download(url, self._arguments).request(stack))
            except OSError as error:
                warn(f"{shown(url)} was skipped: {explain_error(error).replace(url, shown(url))}")
                continue
            yield url, StreamWrapper(content, name=shown(url))
            run.settle()
