"""The one file type, for disks and fsspec URLs, and how the files of a dataset are found.

A `File` that was found remembers its size and version, and refuses to be read once they differ: offsets in checkpoints
and indexes would then point at other records. It holds no handle, so it can go to any worker.
"""

import contextlib
import io
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np

from feedline.core.columns import Array
from feedline.core.describe import digest
from feedline.core.errors import DataError, explain_error, warn
from feedline.io import fetching, listing, local, remote
from feedline.io.download import END
from feedline.io.faults import FileChanged, retrying
from feedline.io.paths import (
    checked_path,
    expand_braces,
    is_url,
    joined,
    origin,
    path_text,
    shown,
    split_query,
    with_slashes,
)
from feedline.io.remote_stream import RemoteStream

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]
StorageOptions = Mapping[str, Any] | None

_PATHS = "a path, a pattern or a list of them"
_MOST_LOOKS = 32
"""Up to this many URLs are looked at one by one, when a dataset is made."""
_PACKED = re.compile(r"\.(gz|zst|zstd|bz2|xz)$")
_SIDE_FILE = re.compile(r"(\.(bak|old|orig|tmp|part|lock|crc|md5|sha\d+|idx|index)|~|^dataset_infos?\.json)$")


@dataclass(frozen=True)
class File:
    """A file or a folder, at a path or a URL. Its `size` is negative until it is `found`."""

    path: str
    options: StorageOptions = field(default=None, repr=False, compare=False)
    size: int = -1
    version: str = ""
    given: str = ""
    seen: int = field(default=0, repr=False, compare=False)
    """When a remote file was found, in nanoseconds. What was kept of it earlier may be of other content."""

    @property
    def known(self) -> bool:
        """Whether its size and version can be had without a request."""
        return self.size >= 0

    @property
    def name(self) -> str:
        """For messages: as the user gave it, without a URL's password and query."""
        return self.given or shown(self.path)

    def __str__(self) -> str:
        return self.name

    def __truediv__(self, name: str) -> "File":
        return File(joined(self.path, name), self.options) if name else self

    @property
    def parent(self) -> "File":
        path, query = split_query(self.path)
        return File(os.path.dirname(path) + query, self.options)

    @property
    def basename(self) -> str:
        return os.path.basename(split_query(self.path)[0])

    @property
    def remote(self) -> bool:
        return is_url(self.path)

    def found(self) -> "File":
        if self.size >= 0:
            return self
        if self.remote:
            return File(self.path, self.options, *remote.describe(self.path, self.options), seen=time.time_ns())
        status = os.stat(self.path)
        if os.path.isdir(self.path):
            raise IsADirectoryError(f"{self.path} is a folder, not a file")
        return File(os.path.abspath(self.path), None, status.st_size, str(status.st_mtime_ns), self.path)

    def is_file(self) -> bool:
        try:
            return self.found().size >= 0 if self.remote else os.path.isfile(self.path)
        except (FileNotFoundError, IsADirectoryError):
            return False

    def files(self, depth: int | None = 1) -> list[str]:
        """The sorted relative names of the files down to `depth`, without hidden ones. A missing folder has none."""
        if self.remote:
            names = remote.names_below(self.path, self.options, depth)
        else:
            names = []
            for parent, folders, files in os.walk(self.path):
                prefix = with_slashes(os.path.join(parent, "").removeprefix(os.path.join(self.path, "")))
                names += [prefix + name for name in files]
                if depth is not None and prefix.count("/") + 1 >= depth:
                    folders.clear()
        visible = (name for name in names if name and "/." not in f"/{name}" and "/__MACOSX/" not in f"/{name}")
        return sorted(visible, key=lambda name: os.fsencode(name).split(b"/"))

    def open(self, offset: int = 0, hold: bool = True) -> BinaryIO:
        """The stored bytes, buffered and seekable. A stream that may lie idle should not `hold` a descriptor."""
        if self.remote:
            return io.BufferedReader(RemoteStream(self.found(), offset), 2**16)
        stream = local.buffered(self.open_descriptor(), hold)
        if offset:
            stream.seek(offset)
        return stream

    def open_descriptor(self) -> io.FileIO:
        """For a local file that is closed again at once."""
        file = retrying(lambda: io.FileIO(self.path))
        status = os.fstat(file.fileno())
        if self.size >= 0 and (status.st_size, str(status.st_mtime_ns)) != (self.size, self.version):
            file.close()
            raise FileChanged(self.name, self.size, status.st_size)
        return file

    def read_ranges(self, ranges: Iterable[tuple[int, int]]) -> list[bytes]:
        """The bytes of each (offset, length). A range is cut at the file's end, so no claimed size is allocated."""
        found = self.found()
        wanted = [(min(offset, found.size), max(0, min(length, found.size - offset))) for offset, length in ranges]
        if self.remote:
            return fetching.current.get().read_ranges(found, [(begin, begin + length) for begin, length in wanted])
        with io.BufferedReader(self.open_descriptor()) as stream:

            def read(offset: int, length: int) -> bytes:
                stream.seek(offset)
                return stream.read(length)

            return retrying(lambda: [read(*span) for span in wanted])

    def read(self, offset: int = 0, length: int | None = None) -> bytes:
        return self.read_ranges([(offset, 2**63 if length is None else length)])[0]

    def read_sample(self) -> Array:
        """All of a file that is one of many: in a single request, unless the connection drops."""
        if not self.remote:
            return local.read_file(self.path)
        data = self.read() if self.known else fetching.current.get().read(self, 0, END)
        return np.frombuffer(bytearray(data), np.uint8)

    def as_sample(self) -> fetching.Range:
        """What `read_sample` will ask for."""
        return self, 0, END


class _Unseen(File):
    """One of many objects that no listing shows. It is looked at when its size or version is first needed."""

    def __init__(self, path: str, options: StorageOptions, size: int = -1, version: str = "", **others: Any) -> None:
        vars(self).update({"path": path, "options": options, "seen": time.time_ns()} | others)
        if size >= 0:
            vars(self)["_facts"] = (size, version)

    @property
    def known(self) -> bool:
        return "_facts" in vars(self)

    def _look(self) -> tuple[int, str]:
        if not self.known:
            vars(self).setdefault("_facts", fetching.current.get().describe(self))
        facts: tuple[int, str] = vars(self)["_facts"]
        return facts

    size = property(lambda self: self._look()[0])
    version = property(lambda self: self._look()[1])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Unseen) and other.path == self.path

    def __hash__(self) -> int:
        return hash(self.path)

    def __repr__(self) -> str:
        return f"File({self.name!r})"


def look_at(files: Sequence[File]) -> Sequence[File]:
    """Before the sizes of all are needed, asks for the unknown ones side by side."""
    remote.each(File.found, [file for file in files if not file.known])
    return files


def find_file(path: PathLike, options: StorageOptions = None) -> File:
    """One file, by its exact name."""
    return File(path_text("path", path, _PATHS), options).found()


def find_exactly(files: Sequence[File]) -> list[File]:
    """Files that are named in full, in their order."""
    urls = [file.path for file in files if file.remote]
    listed = _many(urls, files[0].options) if urls else {}
    return remote.each(lambda file: listed[file.path][0] if file.path in listed else file.found(), files, bool(urls))


def file_path(name: str, value: Any, options: StorageOptions = None) -> str:
    if not (file := File(checked_path(name, value), options)).is_file():
        raise ValueError(f"{name} {file} {'is not a file' if os.path.exists(file.path) else 'does not exist'}")
    return file.path


def find_files(argument: str, paths: Paths, options: StorageOptions = None, endings: Sequence[str] = ()) -> list[File]:
    """The files that paths, globs, brace patterns and folders name, sorted by path.

    A folder stands for the files in and below it whose names hold one of `endings`, except hidden ones and
    side files: backups, checksums and indexes.
    """
    if options is not None and not isinstance(options, Mapping):
        raise TypeError(f"storage_options must be a dict, not {type(options).__name__}")
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    if isinstance(paths, bytes | Mapping) or not isinstance(paths, Iterable):
        raise TypeError(f"{argument} must be {_PATHS}, not {paths!r}")
    patterns = [path_text(argument, path, _PATHS) for path in paths]
    if not patterns:
        raise ValueError(f"{argument} must name at least one file")
    files: list[File] = []
    named_by: dict[str, str] = {}
    left_out = listing.LeftOut()
    expanded = [[given] if os.path.exists(given) else expand_braces(given) for given in patterns]
    urls = list(dict.fromkeys(name for names in expanded for name in names if is_url(name)))
    matches = _many(urls, options)
    urls = [url for url in urls if url not in matches]
    matches |= zip(urls, remote.each(lambda url: _matches(url, options, endings, left_out), urls), strict=True)
    for given, names in zip(patterns, expanded, strict=True):
        for pattern in names:
            if not (found := matches[pattern] if pattern in matches else _matches(pattern, options, endings, left_out)):
                raise ValueError(f"{argument}: there is no file at {shown(pattern)}{left_out.clause()}")
            files += found
            if again := [file for file in found if named_by.setdefault(file.path, given) != given]:
                warn(f"{argument} reaches {again[0]} by two paths or patterns, so its rows come twice")
    left_out.report(shown(patterns[0]), "Restore or name the files that you need, or use a pattern without the others")
    if twins := [file for file in files if _PACKED.search(file.path) and _PACKED.sub("", file.path) in named_by]:
        warn(f"{argument} has {twins[0]} and its unpacked copy, so their rows come twice; use a pattern for one kind")
    return sorted(files, key=lambda file: with_slashes(file.path))


@contextlib.contextmanager
def looking_at(reader: str, file: File) -> Iterator[None]:
    """Turns a ValueError into a DataError that names the file, for reads outside a pass."""
    try:
        yield
    except ValueError as error:
        raise DataError(f"{reader} cannot read {file}: {explain_error(error)}.", reader, str(file)) from error


def identity(files: Sequence[File]) -> str:
    """For `Source.identity`: base names and sizes, so that it survives a move."""
    return digest(*(f"{os.path.basename(file.given) or file.basename} {file.size}" for file in look_at(files)))


def _many(urls: list[str], options: StorageOptions) -> dict[str, list[File]]:
    """The files for many exact URLs of one store, from a listing where there is one.

    Otherwise the first and the last are looked at, which shows a wrong pattern, and the others when they are needed.
    """
    stores: dict[str, list[str]] = {}
    for url in urls:
        if not remote.is_pattern(url):
            stores.setdefault(origin(url), []).append(url)
    found: dict[str, list[File]] = {}
    for names in stores.values():
        if len(names) <= _MOST_LOOKS:
            continue
        if listed := remote.list_names(names, options):
            found |= {url: [File(url, options, *facts, seen=time.time_ns())] for url, facts in listed.items()}
        elif all(File(url, options).is_file() for url in (names[0], names[-1])):
            found |= {url: [_Unseen(url, options)] for url in names}
    return found


def _belongs(relative: str, endings: Sequence[str], folder: str, left_out: listing.LeftOut) -> bool:
    steps = with_slashes(relative).strip("/").split("/")
    name = steps[-1].lower()
    if any(step.startswith(".") for step in steps) or "_temporary" in steps or _SIDE_FILE.search(name):
        return False
    fits = not endings or any(f"{end}." in f"{name}." or f"{end}-" in name for end in endings)
    # Spark's and Hadoop's own files, such as _SUCCESS, have no extension.
    if fits and name.startswith("_") and "." in name:
        left_out.add('names that start with "_"', f"{shown(folder).rstrip('/')}/{'/'.join(steps)}")
    return fits and not name.startswith("_")


def _matches(pattern: str, options: StorageOptions, endings: Sequence[str], left_out: listing.LeftOut) -> list[File]:
    if is_url(pattern):
        found = remote.search(pattern, options, lambda relative: _belongs(relative, endings, pattern, left_out))
        return [File(url, options, size, version, seen=time.time_ns()) for url, size, version in found]
    if os.path.isdir(pattern):
        names, top = [], os.path.join(pattern, "")
        for entry in listing.Walk([top], left_out).files(top):
            if _belongs(entry.path.removeprefix(top), endings, pattern, left_out):
                names.append(entry.path)
            elif "." not in entry.name and listing.is_dangling(entry):
                left_out.add(listing.DANGLING, entry.path)
    elif os.path.exists(pattern) and not os.path.isfile(pattern):
        raise ValueError(f"{pattern} is a pipe or a device, which cannot be read again; use GeneratorDataset for it")
    else:
        names = [pattern] if os.path.exists(pattern) else listing.matches(pattern, left_out)
    return [find_file(name) for name in listing.each_once(names, left_out)]
