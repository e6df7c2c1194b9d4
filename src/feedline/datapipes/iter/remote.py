"""Pipes for files behind URLs."""

import functools
import os
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from feedline.core import checks
from feedline.core.errors import explain_error, warn
from feedline.datapipes.base import IterDataPipe, Planned, as_pipe, functional_datapipe
from feedline.datapipes.iter.files import Lister, Saver, is_text, mask_list, matches, open_local, write_into
from feedline.datapipes.planning import Build
from feedline.datapipes.steps import BuiltIn, mapped
from feedline.datapipes.streams import StreamWrapper, layered, set_aside, stream_of
from feedline.io import http
from feedline.io.faults import retrying
from feedline.io.paths import shown
from feedline.io.remote import entries, open_object
from feedline.io.stores import filesystem
from feedline.plan.node import Node
from feedline.plan.pipes import Piped, Run


def _objects_under(masks: Sequence[str], options: Mapping[str, Any], root: Any) -> Iterator[str]:
    yield from entries(
        os.fspath(root), options, lambda name: matches(name, masks) or matches(posixpath.basename(name), masks)
    )


@functional_datapipe("list_files_by_fsspec")
class FSSpecFileLister(Lister):
    """The URLs of what one or more fsspec folders hold, in sorted order. `kwargs` go to the file system."""

    def __init__(self, root: Any, masks: str | Sequence[str] = "", **kwargs: Any) -> None:
        super().__init__(root, functools.partial(_objects_under, mask_list(masks), kwargs))


def _open_object(options: Mapping[str, Any], arguments: Mapping[str, Any], text: bool, url: Any) -> Any:
    name = os.fspath(url)
    if (name.startswith("file://") or "://" not in name) and set(arguments) <= {"encoding"}:
        return name, open_local(text, arguments.get("encoding"), filesystem(name, options)[1])[1]
    opener = functools.partial(open_object, name, options, "r" if text else "rb", arguments)
    return name, stream_of(opener, name=name)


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
        with open_object(path, self._options, self.mode, self._arguments) as file:
            write_into(file, data)


def _open_download(arguments: Mapping[str, Any], url: Any) -> tuple[str, StreamWrapper]:
    request = functools.partial(http.download, checks.instance("a URL", url, str), arguments)
    return url, stream_of(functools.partial(retrying, request, url), name=shown(url))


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
        self._arguments = {"timeout": http.SILENCE_SECONDS if timeout is None else timeout, **kwargs}

    def _node(self, build: Build) -> Node:
        urls = build.plan(self.source_datapipe)
        if self.skip_on_error:
            return Piped((urls,), self._downloads, "read_from_http", expands=True)
        return mapped(urls, BuiltIn("read_from_http", functools.partial(_open_download, self._arguments)))

    def _downloads(self, run: Run) -> Iterator[tuple[str, StreamWrapper]]:
        for url in run.open():
            try:
                with http.download(url, self._arguments) as body:
                    content = set_aside(body)
            except OSError as error:
                warn(f"{shown(url)} was skipped: {explain_error(error).replace(url, shown(url))}")
                continue
            yield url, layered(content, name=shown(url))
            run.settle()
