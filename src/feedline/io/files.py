"""Finds and opens the files of a dataset, on disk or behind an fsspec URL.

A `File` remembers the size and version that it had when it was found, and refuses to be read once they differ: offsets
in checkpoints and indexes would then point at other records. It holds no handle, so it can go to any worker.
"""

import contextlib
import glob
import io
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from feedline.core.describe import digest
from feedline.core.errors import DataError, explain_error, warn
from feedline.io import remote
from feedline.io.local import FileChanged, retrying

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]
StorageOptions = Mapping[str, Any] | None

MOST_FILES = 10_000_000
_BRACES = re.compile(r"\{(?:(\d+)\.\.(\d+)|([^{}]*,[^{}]*))\}")
_PACKED = re.compile(r"\.(gz|zst|zstd|bz2|xz)$")
_SIDE_FILE = re.compile(r"(\.(bak|old|orig|tmp|part|lock|crc|md5|sha\d+|idx|index)|~|^dataset_infos?\.json)$")


@dataclass(frozen=True)
class File:
    """`path` is absolute, or a URL. `name` is for messages, and leaves out a URL's password and query."""

    path: str
    size: int
    version: str
    name: str
    options: StorageOptions = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        return self.name

    @property
    def remote(self) -> bool:
        return remote.is_url(self.path)

    def open(self, offset: int = 0) -> BinaryIO:
        """The stored bytes, buffered and seekable."""
        if self.remote:
            raw = remote.RemoteReader(self.path, self.size, self.version, self.options, offset)
            return io.BufferedReader(raw, 2**20)
        stream = retrying(lambda: open(self.path, "rb"))  # noqa: SIM115
        try:
            self.check_unchanged(os.fstat(stream.fileno()))
            stream.seek(offset)
        except BaseException:
            stream.close()
            raise
        return stream

    def check_unchanged(self, status: os.stat_result) -> None:
        if (status.st_size, str(status.st_mtime_ns)) != (self.size, self.version):
            raise FileChanged(self.name, self.size, status.st_size)

    def read_ranges(self, ranges: Iterable[tuple[int, int]]) -> list[bytes]:
        """The bytes of each (offset, length). A range is cut at the file's end, so no claimed size is allocated."""
        wanted = [(offset, max(0, min(length, self.size - offset))) for offset, length in ranges]
        if self.remote:
            return remote.read_ranges(self.path, self.size, self.version, self.options, wanted)

        def read() -> list[bytes]:
            with self.open() as stream:
                pieces = []
                for offset, length in wanted:
                    stream.seek(min(offset, self.size))
                    pieces.append(stream.read(length))
                return pieces

        return retrying(read)

    def read(self, offset: int = 0, length: int | None = None) -> bytes:
        return self.read_ranges([(offset, self.size if length is None else length)])[0]


def find_file(path: PathLike, options: StorageOptions = None) -> File:
    """One file, by its exact name."""
    text = _text("path", path)
    if remote.is_url(text):
        return File(text, *remote.describe(text, options), remote.shown(text), options)
    status = os.stat(text)
    if os.path.isdir(text):
        raise IsADirectoryError(f"{text} is a folder, not a file")
    return File(os.path.abspath(text), status.st_size, str(status.st_mtime_ns), text)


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
        raise TypeError(f"{argument} must be a path, a pattern or a list of them, not {paths!r}")
    patterns = [_text(argument, path) for path in paths]
    if not patterns:
        raise ValueError(f"{argument} must name at least one file")
    files: list[File] = []
    named_by: dict[str, str] = {}
    for given in patterns:
        expanded = [given] if os.path.exists(given) else expand_braces(given)
        matches = remote.each(lambda pattern: _matches(pattern, options, endings), expanded, remote.is_url(given))
        for pattern, found in zip(expanded, matches, strict=True):
            if not found:
                raise ValueError(f"{argument}: there is no file at {remote.shown(pattern)}")
            files += found
            if again := [file for file in found if named_by.setdefault(file.path, given) != given]:
                warn(f"{argument} reaches {again[0]} by two paths or patterns, so its rows come twice")
    if twins := [file for file in files if _PACKED.search(file.path) and _PACKED.sub("", file.path) in named_by]:
        warn(f"{argument} has {twins[0]} and its unpacked copy, so their rows come twice; use a pattern for one kind")
    return sorted(files, key=lambda file: file.path)


@contextlib.contextmanager
def looking_at(reader: str, file: File) -> Iterator[None]:
    """Turns a ValueError into a DataError that names the file, for reads outside a pass."""
    try:
        yield
    except ValueError as error:
        raise DataError(f"{reader} cannot read {file}: {explain_error(error)}.", reader, str(file)) from error


def identity(files: Sequence[File]) -> str:
    """For `Source.identity`: base names and sizes, so that it survives a move."""
    return digest(*(f"{os.path.basename(file.name)} {file.size}" for file in files))


def expand_braces(pattern: str) -> list[str]:
    """`a-{08..10}.tar` and `{train,test}.csv` as a shell reads them."""
    choices: list[Sequence[str]] = []
    done, total = 0, 1
    for match in _BRACES.finditer(pattern):
        first, last, words = match.groups()
        total *= words.count(",") + 1 if words else abs(int(last) - int(first)) + 1
        if total > MOST_FILES:
            raise ValueError(f"{remote.shown(pattern)} names more than the limit of {MOST_FILES:,} files")
        if words:
            items = words.split(",")
        else:
            low, high = sorted((int(first), int(last)))
            items = [str(number).zfill(len(first) if first[0] == "0" else 0) for number in range(low, high + 1)]
        choices += [[pattern[done : match.start()]], items]
        done = match.end()
    return ["".join(pieces) + pattern[done:] for pieces in itertools.product(*choices)]


def _text(argument: str, path: Any) -> str:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{argument} must be a path, a pattern or a list of them, not {path!r}")
    text = os.fsdecode(path)
    return text if remote.is_url(text) else os.path.expanduser(text.removeprefix("file://"))


def _belongs(relative: str, endings: Sequence[str]) -> bool:
    steps = relative.replace(os.sep, "/").strip("/").split("/")
    name = f"{steps[-1].lower()}."
    hidden = any(step.startswith(".") for step in steps) or steps[-1].startswith("_") or "_temporary" in steps
    if hidden or _SIDE_FILE.search(steps[-1].lower()):
        return False
    return not endings or any(f"{end}." in name or f"{end}-" in name for end in endings)


def _matches(pattern: str, options: StorageOptions, endings: Sequence[str]) -> list[File]:
    if remote.is_url(pattern):
        found = remote.search(pattern, options, lambda relative: _belongs(relative, endings))
        return [File(url, size, version, remote.shown(url), options) for url, size, version in found]
    if os.path.isdir(pattern):
        inside = glob.glob("**", root_dir=pattern, recursive=True)
        names = [os.path.join(pattern, name) for name in inside if _belongs(name, endings)]
    elif os.path.exists(pattern) and not os.path.isfile(pattern):
        raise ValueError(f"{pattern} is a pipe or a device, which cannot be read again; use GeneratorDataset for it")
    else:
        names = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
    return [find_file(name) for name in names if os.path.isfile(name)]
