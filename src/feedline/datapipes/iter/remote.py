"""Pipes for files behind URLs."""

import functools
import os
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.core.errors import explain_error, warn
from feedline.datapipes.arguments import PIPE
from feedline.datapipes.base import IterDataPipe, Planned, as_pipe, functional_datapipe
from feedline.datapipes.iter.files import Lister, Saver, is_text, mask_list, matches, open_local, write_into
from feedline.datapipes.planning import Build
from feedline.datapipes.steps import BuiltIn, mapped
from feedline.datapipes.streams import StreamWrapper, layered, set_aside, stream_of
from feedline.io import http
from feedline.io.faults import retrying
from feedline.io.paths import shown, without_secrets
from feedline.io.remote import entries, open_object
from feedline.io.stores import filesystem
from feedline.plan.node import Node
from feedline.plan.pipes import Piped, Run


def _objects_under(masks: Sequence[str], options: Mapping[str, Any], root: Any) -> Iterator[str]:
    yield from entries(
        os.fspath(root), options, lambda name: matches(name, masks) or matches(posixpath.basename(name), masks)
    )


@functional_datapipe("list_files_by_fsspec")
@shared_args(PIPE)
class FSSpecFileLister(Lister):
    """Gives the URLs of what one or more fsspec folders hold, in sorted order.

    As a method, it is `pipe.list_files_by_fsspec`.

    Args:
        root: the URL of a folder, a list of them, or a pipe of them. In the method form, it is the pipe.
        masks: shared; see help().
        **kwargs: the settings of the file system, such as keys or an endpoint.
    """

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
@shared_args(PIPE)
class FSSpecFileOpener(Planned[tuple[str, StreamWrapper]]):
    """Gives a `(url, stream)` pair for each URL that fsspec can open.

    As a method, it is `pipe.open_files_by_fsspec` or `pipe.open_file_by_fsspec`.

    Args:
        source_datapipe: shared; see help().
        mode: "r", "rt" or "t" for text, and "rb" or "b" for bytes.
        kwargs_for_open: shared; see help().
        **kwargs: the settings of the file system, such as keys or an endpoint.
    """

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
@shared_args(PIPE)
class FSSpecSaver(Saver):
    """Writes each `(name, content)` pair to a URL through fsspec, and gives that URL.

    As a method, it is `pipe.save_by_fsspec`.

    Args:
        source_datapipe: shared; see help().
        mode: "w" to replace a file, "a" to append to it, or "x" to refuse one that exists. Add "b" for bytes.
        filepath_fn: a function from a name to the URL to write. By default the name is the URL.
        kwargs_for_open: shared; see help().
        **kwargs: the settings of the file system, such as keys or an endpoint.
    """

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
@shared_args(PIPE)
class HttpReader(Planned[tuple[str, StreamWrapper]]):
    """Gives a `(url, stream)` pair for each URL. The request is sent when the stream is read.

    As a method, it is `pipe.read_from_http`.

    Args:
        source_datapipe: shared; see help().
        timeout: the seconds of silence after which a request fails, by default 60.
        skip_on_error: True downloads each URL at once, and leaves it out with a warning if that fails.
        **kwargs: further arguments for `requests.get`, such as `headers`.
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
                warn(f"{shown(url)} was skipped: {without_secrets(explain_error(error))}")
                continue
            yield url, layered(content, name=shown(url))
            run.settle()
