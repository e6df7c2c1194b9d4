"""A folder or a file of a dataset that is laid out in folders, on disk or behind an fsspec URL."""

import os
from dataclasses import dataclass, field
from typing import Any

from feedline.io import remote
from feedline.io.files import StorageOptions, find_file
from feedline.io.local import retrying


def checked_path(name: str, value: Any) -> str:
    """A URL, or an absolute path, so that a later `chdir` cannot lose it."""
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} must be a path, not {value!r}")
    path = os.fsdecode(value)
    return path if remote.is_url(path) else os.path.abspath(os.path.expanduser(path.removeprefix("file://")))


def local_path(name: str, value: Any) -> str:
    if remote.is_url(path := checked_path(name, value)):
        raise ValueError(f"{name} must be on a local or mounted disk, not at {remote.shown(path)}")
    return path


def folder_path(name: str, value: Any) -> str:
    """An object store has no folders, so a wrong URL shows when its files are looked for."""
    if not remote.is_url(path := checked_path(name, value)) and not os.path.isdir(path):
        raise ValueError(f"{name} {path} {'is not a folder' if os.path.exists(path) else 'does not exist'}")
    return path


def file_path(name: str, value: Any, options: StorageOptions = None) -> str:
    if not (file := Location(checked_path(name, value), options)).is_file():
        raise ValueError(f"{name} {file} {'is not a file' if os.path.exists(file.path) else 'does not exist'}")
    return file.path


@dataclass(frozen=True)
class Location:
    path: str
    options: StorageOptions = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        return remote.shown(self.path)

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.path.rstrip('/')}/{name}", self.options) if name else self

    @property
    def parent(self) -> "Location":
        return Location(os.path.dirname(self.path), self.options)

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def remote(self) -> bool:
        return remote.is_url(self.path)

    def is_file(self) -> bool:
        if not self.remote:
            return os.path.isfile(self.path)
        try:
            find_file(self.path, self.options)
        except (FileNotFoundError, IsADirectoryError):
            return False
        return True

    def read(self) -> bytes:
        if self.remote:
            return find_file(self.path, self.options).read()

        def read() -> bytes:
            with open(self.path, "rb") as file:
                return file.read()

        return retrying(read)

    def read_small(self) -> bytes:
        """In a single request, unless the connection drops."""
        return remote.read_whole(self.path, self.options) if self.remote else self.read()

    def files(self, depth: int | None = 1) -> list[str]:
        """The sorted relative names of the files down to `depth`, without hidden ones. A missing folder has none."""
        if self.remote:
            system, path = remote.filesystem(self.path.rstrip("/"), self.options)
            system.invalidate_cache()
            found = remote.patiently(self.path, lambda: system.find(path, maxdepth=depth))
            names = [name.removeprefix(path).lstrip("/") for name in found]
        else:
            names = []
            for parent, folders, files in os.walk(self.path):
                prefix = os.path.join(parent, "").removeprefix(os.path.join(self.path, ""))
                names += [prefix + name for name in files]
                if depth is not None and prefix.count(os.sep) + 1 >= depth:
                    folders.clear()
        visible = (name for name in names if name and "/." not in f"/{name}" and "/__MACOSX/" not in f"/{name}")
        return sorted(visible, key=lambda name: os.fsencode(name).split(b"/"))
