"""Pipes that list, open, check and write local files."""

import contextlib
import errno
import fnmatch
import functools
import hashlib
import itertools
import os
import shutil
import stat
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any

from feedline.core import checks, workspace
from feedline.core.columns import Column
from feedline.core.describe import digest
from feedline.core.docstrings import shared_args
from feedline.core.errors import PipelineMistake
from feedline.core.permutation import Positions
from feedline.core.source import Source
from feedline.core.system import TEXT_ENCODING
from feedline.datapipes.arguments import PIPE
from feedline.datapipes.base import IterDataPipe, Planned, as_pipe, functional_datapipe
from feedline.datapipes.planning import Build
from feedline.datapipes.steps import BuiltIn, expanded, in_order, mapped
from feedline.datapipes.streams import (
    AsText,
    StreamWrapper,
    consumed,
    file_behind,
    layered,
    name_and_stream,
    set_aside,
    stream_of,
)
from feedline.io.files import File, PathLike
from feedline.io.paths import expand_braces, shown, with_slashes
from feedline.io.staging import drafted
from feedline.io.text import known_encoding
from feedline.plan.leaves import Read
from feedline.plan.node import ELEMENT, Node
from feedline.plan.pipes import Parse, Parsed, with_length


def mask_list(masks: str | Sequence[str] | None) -> tuple[str, ...]:
    given = () if not masks else (masks,) if isinstance(masks, str) else checks.sequence("masks", masks)
    return tuple(checks.instance("masks", mask, str) for mask in given)


def matches(name: str, masks: Sequence[str]) -> bool:
    return not masks or any(fnmatch.fnmatch(name, mask) for mask in masks)


def _files_under(masks: Sequence[str], recursive: bool, absolute: bool, root: PathLike) -> Iterator[str]:
    top = os.path.abspath(root) if absolute else os.fspath(root)
    if os.path.isfile(top):
        yield from [top] * matches(os.path.basename(top), masks)
        return
    with os.scandir(top) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    yield from (entry.path for entry in entries if not entry.is_dir() and matches(entry.name, masks))
    for entry in entries if recursive else ():
        if entry.is_dir(follow_symlinks=False):
            yield from _files_under(masks, recursive, absolute, entry.path)


class Listing(Source, builtin=True):
    """The names that `find` gives for some roots, looked up anew for each pass."""

    columns = ELEMENT

    def __init__(self, find: Callable[[Any], Iterator[str]], roots: Sequence[Any], label: str) -> None:
        self._find, self._roots, self._label = find, roots, label
        self._names: list[str] | None = None
        self._epoch: int | None = None
        self._process = os.getpid()

    @property
    def label(self) -> str:
        return self._label

    @property
    def names(self) -> list[str]:
        epoch = workspace.current.epoch
        if os.getpid() != self._process and epoch is not None and epoch != self._epoch:
            self.begin_epoch(epoch)  # A persistent worker is not told of a new pass.
        if self._names is None:
            self._names = self._listed()
        return self._names

    def _listed(self) -> list[str]:
        return [name for root in self._roots for name in self._find(root)]

    def begin_epoch(self, epoch: int) -> None:
        if self._epoch is not None:
            self._names = self._listed()
        self._epoch = epoch

    def __len__(self) -> int:
        return len(self.names)

    def read(self, indices: Positions) -> Sequence[Column]:
        return [list(map(self.names.__getitem__, indices.tolist()))]

    def locate(self, index: int) -> str:
        return shown(self.names[index])

    def identity(self) -> str:
        names = list(map(with_slashes, self.names))
        start = os.path.commonprefix(names).rfind("/") + 1  # noqa: RUF071
        return digest(*(f"{name[start:]} {os.path.isfile(name) and os.path.getsize(name)}" for name in names))


class Lister(Planned[str]):
    """Roots that are known beforehand give random access to the names. Those of a pipe are listed as they come."""

    def __init__(self, root: Any, find: Callable[[Any], Iterator[str]], length: int = -1) -> None:
        self.datapipe = None
        self._roots: Sequence[Any] = [root]
        if isinstance(root, list | tuple):
            self._roots = [checks.instance("root", os.fspath(one), str) for one in root]
        elif not isinstance(root, str | os.PathLike):
            self.datapipe = as_pipe("root", root)
        self._find, self.length = find, checks.integer("length", length, -1)

    def _node(self, build: Build) -> Node:
        label = type(self).__name__
        if self.datapipe is None:
            return with_length(Read(Listing(self._find, self._roots, label)), self.length)
        return with_length(expanded(build.plan(self.datapipe), label, self._find, calls_user=False), self.length)


@functional_datapipe("list_files")
@shared_args(PIPE)
class FileLister(Lister):
    """Gives the paths of the files in one or more folders, always in sorted order.

    As a method, it is `pipe.list_files`.

    Args:
        root: a folder or a file, a list of them, or a pipe of them. In the method form, it is the pipe.
        masks: shared; see help().
        recursive: True also lists the folders inside. Links to folders are not followed.
        abspath: True gives absolute paths. False starts them with `root` as it was given.
        non_deterministic: accepted and ignored, since the order is always sorted.
        length: shared; see help().
    """

    def __init__(
        self,
        root: PathLike | Sequence[PathLike] | IterDataPipe[Any] = ".",
        masks: str | Sequence[str] = "",
        *,
        recursive: bool = False,
        abspath: bool = False,
        non_deterministic: bool = False,
        length: int = -1,
    ) -> None:
        options = (mask_list(masks), checks.boolean("recursive", recursive), checks.boolean("abspath", abspath))
        super().__init__(root, functools.partial(_files_under, *options), length)


@functional_datapipe("shard_expand")
@shared_args(PIPE)
class ShardExpander(Planned[str]):
    """The names that each pattern such as "train-{000..127}.tar" stands for.

    As a method, it is `pipe.shard_expand`.

    Args:
        source_datapipe: shared; see help().
    """

    def __init__(self, source_datapipe: IterDataPipe[str]) -> None:
        self.source_datapipe = as_pipe("source_datapipe", source_datapipe)

    def _node(self, build: Build) -> Node:
        return expanded(build.plan(self.source_datapipe), "shard_expand", expand_braces, calls_user=False)


def is_text(mode: str) -> bool:
    return "b" not in checks.choice("mode", mode, ("r", "rt", "t", "rb", "b"))


def open_local(text: bool, encoding: str | None, path: Any) -> tuple[str, StreamWrapper]:
    if not isinstance(path, str | os.PathLike):
        raise PipelineMistake(f"it needs paths, not {path!r:.80}")
    name = os.fspath(path)
    if stat.S_ISDIR(os.stat(name).st_mode):
        raise IsADirectoryError(errno.EISDIR, "a folder cannot be opened; list it with FileLister", name)
    return name, stream_of(File(name), *[AsText(encoding)] * text, name=name)


@functional_datapipe("open_files")
@shared_args(PIPE)
class FileOpener(Planned[tuple[str, StreamWrapper]]):
    r"""A `(path, stream)` pair for each path. The file itself is opened only when the stream is read.

    As a method, it is `pipe.open_files`.

    Args:
        datapipe: shared; see help().
        mode: "r", "rt" or "t" for text, and "rb" or "b" for bytes.
        encoding: the encoding of text files, such as "cp1252". It cannot be combined with a mode for bytes.
        length: shared; see help().

    Example:
        >>> from pathlib import Path
        >>> import feedline.datapipes as dp
        >>> _ = Path("points.csv").write_text("x,y\n1,2\n")
        >>> list(dp.iter.FileLister(".", "points.csv").open_files().parse_csv(skip_lines=1))
        [['1', '2']]
    """

    def __init__(
        self, datapipe: IterDataPipe[str], mode: str = "r", encoding: str | None = None, length: int = -1
    ) -> None:
        self.datapipe = as_pipe("datapipe", datapipe)
        if not is_text(mode) and encoding is not None:
            raise ValueError(f"mode {mode!r} gives bytes, so it takes no encoding")
        self.mode, self.encoding = mode, encoding and known_encoding(encoding)
        self.length = checks.integer("length", length, -1)

    def _node(self, build: Build) -> Node:
        step = BuiltIn("open_files", open_local, is_text(self.mode), self.encoding)
        return with_length(mapped(build.plan(self.datapipe), step), self.length)


@functional_datapipe("read_from_stream")
@shared_args(PIPE)
class StreamReader(Planned[tuple[str, Any]]):
    """Reads each `(name, stream)` pair, and gives `(name, content)`. An empty stream gives nothing.

    As a method, it is `pipe.read_from_stream`.

    Args:
        datapipe: shared; see help().
        chunk: the size of the pieces to give, in bytes or characters. By default each stream is one piece.
    """

    def __init__(self, datapipe: IterDataPipe[Any], chunk: int | None = None) -> None:
        self.datapipe = as_pipe("datapipe", datapipe)
        self.chunk = checks.optional_integer("chunk", chunk, -1)

    def _node(self, build: Build) -> Node:
        unit = "" if self.chunk is None else "piece"
        return Parse(build.plan(self.datapipe), self._read, f"read_from_stream({self.chunk or ''})", unit)

    def _read(self, name: Any, stream: Any) -> Generator[Parsed, None, None]:
        count = 1 if self.chunk is None else max(1, 2**16 // max(1, self.chunk))
        with consumed(stream) as file:
            read = file.read if self.chunk is None else functools.partial(file.read, self.chunk)
            pieces, first = itertools.takewhile(len, iter(read, None)), 1
            while block := [(name, piece) for piece in itertools.islice(pieces, count)]:
                yield Parsed(block, range(first, first + len(block)))
                first += len(block)


def hash_of(hash_type: str, data: Any) -> str:
    """Of bytes, of text as UTF-8, or of what is left of a file."""
    hasher = hashlib.new(hash_type, usedforsecurity=False)
    whole = isinstance(data, str | bytes | bytearray)
    for piece in [data] if whole else itertools.takewhile(len, iter(lambda: data.read(2**20), None)):
        hasher.update(piece.encode() if isinstance(piece, str) else piece)
    return hasher.hexdigest()


def check_hash(hashes: Mapping[str, str], hash_type: str, name: str, data: Any) -> None:
    if name not in hashes:
        raise ValueError(f"hash_dict has no entry for {shown(str(name))!r}")
    if (found := hash_of(hash_type, data)) != hashes[name].lower():
        raise ValueError(f"the {hash_type} of {shown(str(name))} is {found}, but hash_dict says {hashes[name]}")


def _checked(hashes: Mapping[str, str], hash_type: str, element: Any) -> tuple[str, Any]:
    name, data = name_and_stream(element)
    if isinstance(data, str | bytes | bytearray):
        check_hash(hashes, hash_type, name, data)
        return name, data
    # What is checked must be what is read afterwards, and a download would come twice.
    if file_behind(data) is None:
        with consumed(data) as file:
            data = set_aside(file)
    with consumed(stream_of(stored) if (stored := file_behind(data)) else layered(data)) as file:
        check_hash(hashes, hash_type, name, file)
    return name, layered(data, name=name)


def hash_arguments(hash_dict: Any, hash_type: str) -> tuple[dict[str, str], str]:
    if not isinstance(hash_dict, Mapping):
        raise TypeError(f"hash_dict must map names to hex digests, not {hash_dict!r}")
    hashes = {os.fspath(name): checks.instance("a hash", value, str) for name, value in hash_dict.items()}
    return hashes, checks.choice("hash_type", hash_type, ("sha256", "md5"))


@functional_datapipe("check_hash")
@shared_args(PIPE)
class HashChecker(Planned[tuple[str, Any]]):
    """Checks the hash of each `(name, stream or content)` pair, and passes it on. A stream can still be read
    afterwards.

    As a method, it is `pipe.check_hash`.

    Args:
        source_datapipe: shared; see help().
        hash_dict: the expected hashes, as `{name: hex digest}`. Another digest, or a name without one, is an error.
        hash_type: shared; see help().
        rewind: accepted and ignored, since the stream always stays readable.
    """

    def __init__(
        self,
        source_datapipe: IterDataPipe[Any],
        hash_dict: Mapping[str, str],
        hash_type: str = "sha256",
        rewind: bool = True,
    ) -> None:
        self.source_datapipe = as_pipe("source_datapipe", source_datapipe)
        self.hash_dict, self.hash_type = hash_arguments(hash_dict, hash_type)

    def _node(self, build: Build) -> Node:
        step = BuiltIn("check_hash", functools.partial(_checked, self.hash_dict), self.hash_type)
        return mapped(build.plan(self.source_datapipe), step)


def write_mode(mode: str) -> str:
    return checks.choice("mode", mode, [kind + form for kind in "wax" for form in ("", "t", "b")])


def write_into(file: Any, data: Any) -> None:
    """Takes content, or a stream."""
    if isinstance(data, StreamWrapper) or hasattr(data, "read"):
        with consumed(data) as source:
            shutil.copyfileobj(source, file)
    else:
        file.write(data)


def write_file(path: str, mode: str, data: Any, check: Callable[[str], None] | None = None) -> None:
    """A file that is written anew appears whole or not at all, and only after `check` has passed its draft."""
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with drafted(path) if "w" in mode else contextlib.nullcontext(path) as draft:
        with open(draft, mode, encoding=None if "b" in mode else TEXT_ENCODING) as file:
            write_into(file, data)
        if check is not None:
            check(draft)


@functional_datapipe("save_to_disk")
@shared_args(PIPE)
class Saver(Planned[str]):
    """Writes each `(name, content)` pair to a local file, and gives the file's path. Missing folders are made.

    As a method, it is `pipe.save_to_disk`.

    Args:
        source_datapipe: shared; see help().
        mode: "w" to replace a file, "a" to append to it, or "x" to refuse one that exists. Add "b" for bytes.
        filepath_fn: a function from a name to the path to write. By default the name is the path.
    """

    def __init__(
        self, source_datapipe: IterDataPipe[Any], mode: str = "w", filepath_fn: Callable[[Any], Any] | None = None
    ) -> None:
        self.source_datapipe = as_pipe("source_datapipe", source_datapipe)
        self.mode = write_mode(mode)
        self.filepath_fn = filepath_fn and checks.function("filepath_fn", filepath_fn)

    def _node(self, build: Build) -> Node:
        return in_order(build.plan(self.source_datapipe), type(self).__name__, self._save)

    def _save(self, element: Any) -> Any:
        name, data = name_and_stream(element)
        path = self.filepath_fn(name) if self.filepath_fn else name
        self._write(os.fspath(path), data)
        return path

    def _write(self, path: str, data: Any) -> None:
        write_file(path, self.mode, data)
