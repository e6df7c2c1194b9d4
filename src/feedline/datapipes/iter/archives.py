"""Pipes for compressed files and archives. A member never depends on its archive's being open."""

import contextlib
import enum
import functools
import os
import re
import tarfile
import zipfile
from collections.abc import Callable, Generator, Iterator
from typing import Any

from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.datapipes.arguments import PIPE
from feedline.datapipes.base import IterDataPipe, Planned, as_pipe, functional_datapipe
from feedline.datapipes.planning import Build
from feedline.datapipes.steps import BuiltIn, mapped
from feedline.datapipes.streams import (
    IN_MEMORY_BYTES,
    StreamWrapper,
    binary,
    consumed,
    file_behind,
    layered,
    name_and_stream,
    set_aside,
    stream_of,
)
from feedline.io.compression import SEEKABLE
from feedline.io.paths import shown
from feedline.plan.node import Node
from feedline.plan.pipes import Parse, Parsed, ParseFailure, Piped, Run, with_length

_BLOCK_BYTES = 2**20
_BLOCK_MEMBERS = 256


class CompressionType(enum.Enum):
    GZIP = "gzip"
    LZMA = "lzma"
    TAR = "tar"
    ZIP = "zip"
    BZIP2 = "bz2"


def _open_tar(file: Any, mode: str = "r:*") -> tarfile.TarFile:
    seekable = hasattr(file, "seekable") and file.seekable()
    opener: Callable[..., tarfile.TarFile] = tarfile.open
    return opener(fileobj=file, mode=mode if seekable else "r|*" if mode == "r" else mode.replace(":", "|"))


def _open_zip(file: Any) -> zipfile.ZipFile:
    """Its table of contents is at its end."""
    return zipfile.ZipFile(file if file.seekable() else set_aside(file))


def _unpack(kind: str, file: Any) -> Any:
    return {**SEEKABLE, "lzma": SEEKABLE["xz"], "tar": _open_tar, "zip": _open_zip}[kind](binary(file))


_ENDINGS = {
    **dict.fromkeys((".tar", ".tar.gz", ".tar.xz", ".tar.bz2", ".tgz"), "tar"),
    ".gz": "gzip",
    ".xz": "lzma",
    ".bz2": "bz2",
    ".zip": "zip",
}


def _decompressed(kind: str | None, ending: str, element: Any) -> tuple[str, StreamWrapper]:
    name, stream = name_and_stream(element)
    spellings = (str(name).lower(), shown(str(name)).lower())
    kind = kind or next((found for text in spellings for end, found in _ENDINGS.items() if text.endswith(end)), None)
    if kind is None:
        raise ValueError(f"the name {shown(str(name))} tells no kind of compression; pass file_type")
    name = name.removesuffix(ending) if ending else name
    return name, layered(stream, functools.partial(_unpack, kind), name=str(name))


@functional_datapipe("extract")
@functional_datapipe("decompress")
@shared_args(PIPE)
class Decompressor(Planned[tuple[str, StreamWrapper]]):
    """Unpacks the stream of each `(name, stream)` pair. For a tar or a zip, the new stream is the open archive.

    As a method, it is `pipe.decompress` or `pipe.extract`.

    Args:
        source_datapipe: shared; see help().
        file_type: the format: "gzip", "lzma", "bz2", "tar" or "zip". By default the ending of each name tells.
    """

    types = CompressionType

    def __init__(self, source_datapipe: IterDataPipe[Any], file_type: str | CompressionType | None = None) -> None:
        self.source_datapipe = as_pipe("source_datapipe", source_datapipe)
        kind = file_type.value if isinstance(file_type, CompressionType) else file_type
        kinds = [known.value for known in CompressionType]
        self.file_type = None if kind is None else checks.choice("file_type", str(kind).lower(), kinds)

    def _node(self, build: Build) -> Node:
        return mapped(build.plan(self.source_datapipe), BuiltIn("decompress", _decompressed, self.file_type, ""))


class _Loader(Planned[tuple[str, StreamWrapper]]):
    def __init__(self, datapipe: IterDataPipe[Any], length: int = -1) -> None:
        self.datapipe = as_pipe("datapipe", datapipe)
        self.length = checks.integer("length", length, -1)

    def _node(self, build: Build) -> Node:
        return with_length(self._load(build.plan(self.datapipe)), self.length)

    def _load(self, files: Node) -> Node:
        raise NotImplementedError


@functional_datapipe("load_from_bz2")
@shared_args(PIPE)
class Bz2FileLoader(_Loader):
    """Unpacks each stream, and takes ".bz2" off its name.

    As a method, it is `pipe.load_from_bz2`.

    Args:
        datapipe, length: shared; see help().
    """

    def _load(self, files: Node) -> Node:
        return mapped(files, BuiltIn("load_from_bz2", _decompressed, "bz2", ".bz2"))


@functional_datapipe("read_from_xz")
@functional_datapipe("load_from_xz")
@shared_args(PIPE)
class XzFileLoader(_Loader):
    """Unpacks each stream, and takes ".xz" off its name.

    As a method, it is `pipe.load_from_xz` or `pipe.read_from_xz`.

    Args:
        datapipe, length: shared; see help().
    """

    def _load(self, files: Node) -> Node:
        return mapped(files, BuiltIn("load_from_xz", _decompressed, "lzma", ".xz"))


def _open_member(member: tarfile.TarInfo | zipfile.ZipInfo, archive: Any) -> Any:
    if isinstance(member, tarfile.TarInfo):
        return tarfile.TarFile(fileobj=archive).extractfile(member)
    return zipfile.ZipFile(archive).open(member)


def _in_blocks(archive: Any, members: Iterator[tuple[str, int, StreamWrapper]]) -> Generator[Parsed, None, None]:
    """`members` gives the name, size and content of each. Those before a damaged one are still delivered."""
    block: list[Any] = []
    size, first, failure = 0, 1, None
    try:
        for inner, length, content in members:
            if os.path.normpath(inner.replace("\\", "/").lstrip("/")).split(os.sep)[0] == "..":
                raise ValueError(f"the name of its member {inner!r} leads out of the archive")
            # An absolute name would otherwise replace the archive's.
            content.name = os.path.normpath(os.path.join(archive, inner.lstrip("/")))
            block.append((content.name, content))
            size += length
            if size >= _BLOCK_BYTES or len(block) == _BLOCK_MEMBERS:
                yield Parsed(block, range(first, first + len(block)))
                block, size, first = [], 0, first + len(block)
    except Exception as error:
        failure = error
    yield Parsed(block, range(first, first + len(block)))
    if failure is not None:
        raise ParseFailure(first + len(block)) from failure


class _CheckedHeader(tarfile.TarInfo):
    """`tarfile` takes a damaged or cut header for the end of the archive."""

    @classmethod
    def frombuf(cls, buf: Any, encoding: str, errors: str) -> Any:
        try:
            return super().frombuf(buf, encoding, errors)
        except tarfile.HeaderError as error:
            if len(buf) == tarfile.BLOCKSIZE and not any(buf):
                raise
            cause = "it is cut short" if len(buf) < tarfile.BLOCKSIZE else f"a header is damaged ({error})"
            raise tarfile.ReadError(cause) from None


def _inside(file: Any) -> Any:
    return file.file_obj if isinstance(file, StreamWrapper) else file


@functional_datapipe("read_from_tar")
@functional_datapipe("load_from_tar")
@shared_args(PIPE)
class TarArchiveLoader(_Loader):
    """Gives a `(path, stream)` pair for each file in each tar. Open the archives with `open_files(mode="b")` first.

    As a method, it is `pipe.load_from_tar` or `pipe.read_from_tar`.

    Args:
        datapipe: shared; see help().
        mode: how `tarfile` opens them, such as "r|gz". The default detects any compression.
        length: shared; see help().
    """

    def __init__(self, datapipe: IterDataPipe[Any], mode: str = "r:*", length: int = -1) -> None:
        super().__init__(datapipe, length)
        if not re.fullmatch(r"r([:|](\*|gz|bz2|xz|tar|))?", checks.instance("mode", mode, str)):
            raise ValueError(f'mode must be one that tarfile reads with, such as "r:*" or "r|gz", not {mode!r}')
        self.mode = mode

    def _load(self, files: Node) -> Node:
        return Parse(files, lambda name, stream: _in_blocks(name, self._members(stream)), "load_from_tar", "member")

    def _members(self, stream: Any) -> Iterator[tuple[str, int, StreamWrapper]]:
        stored = file_behind(stream)
        with consumed(stream) as file, contextlib.ExitStack() as stack:
            if not isinstance(tar := _inside(file), tarfile.TarFile):
                tar = stack.enter_context(_open_tar(binary(file), self.mode))
            tar.tarinfo = _CheckedHeader
            while (member := tar.next()) is not None:
                tar.members.clear()  # type: ignore[attr-defined]
                if not member.isfile():
                    continue
                if member.size > IN_MEMORY_BYTES and stored and tar.fileobj is file:
                    yield member.name, member.size, stream_of(stored, functools.partial(_open_member, member))
                else:
                    yield member.name, member.size, set_aside(tar.extractfile(member), member.size)


@functional_datapipe("read_from_zip")
@functional_datapipe("load_from_zip")
@shared_args(PIPE)
class ZipArchiveLoader(_Loader):
    """Gives a `(path, stream)` pair for each file in each zip. Open the archives with `open_files(mode="b")` first.

    As a method, it is `pipe.load_from_zip` or `pipe.read_from_zip`.

    Args:
        datapipe, length: shared; see help().
    """

    def _load(self, files: Node) -> Node:
        return Parse(files, lambda name, stream: _in_blocks(name, self._members(stream)), "load_from_zip", "member")

    def _members(self, stream: Any) -> Iterator[tuple[str, int, StreamWrapper]]:
        stored = file_behind(stream)
        with consumed(stream) as file, contextlib.ExitStack() as stack:
            if not isinstance(archive := _inside(file), zipfile.ZipFile):
                archive = stack.enter_context(_open_zip(binary(file)))
            for member in archive.infolist():
                if member.file_size > IN_MEMORY_BYTES and stored:
                    yield member.filename, member.file_size, stream_of(stored, functools.partial(_open_member, member))
                elif not member.is_dir():
                    with archive.open(member) as content:
                        yield member.filename, member.file_size, set_aside(content, member.file_size)


@functional_datapipe("webdataset")
@shared_args(PIPE)
class WebDataset(Planned[dict[str, Any]]):
    """Joins neighbouring `(path, value)` pairs that differ only in their extension.

    A sample has the common part as "__key__", and each value under its extension, such as ".jpg".

    As a method, it is `pipe.webdataset`.

    Args:
        source_datapipe: shared; see help().
    """

    def __init__(self, source_datapipe: IterDataPipe[Any]) -> None:
        self.source_datapipe = as_pipe("source_datapipe", source_datapipe)

    def _node(self, build: Build) -> Node:
        return Piped((build.plan(self.source_datapipe),), _samples, "webdataset")


def _samples(run: Run) -> Iterator[dict[str, Any]]:
    sample: dict[str, Any] = {}
    origin = None
    for element in run.open():
        name, value = name_and_stream(element)
        path = os.fspath(name).replace("\\", "/")
        if (dot := path.find(".", path.rfind("/") + 1)) < 0:
            continue
        if not sample or path[:dot] != sample["__key__"]:
            origin, earlier = run.origin, origin
            if sample:
                run.origin = earlier
                yield sample
                run.settle(unread=1)
            sample = {"__key__": path[:dot]}
        sample[path[dot:]] = value
    if sample:
        run.origin = origin
        yield sample
