"""Lists a folder that has a subfolder for each class."""

import functools
import hashlib
import os
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from feedline.core import checks


def folder_path(name: str, value: Any) -> str:
    """An existing local folder, as an absolute path, so that a later `chdir` cannot lose it."""
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} must be a path, not {value!r}")
    path = os.path.abspath(os.path.expanduser(os.fsdecode(value)))
    if not os.path.isdir(path):
        raise ValueError(f"{name} {path} {'is not a folder' if os.path.exists(path) else 'does not exist'}")
    return path


def _visible(folder: bytes) -> list[os.DirEntry[bytes]]:
    with os.scandir(folder) as entries:
        visible = (entry for entry in entries if not entry.name.startswith(b".") and entry.name != b"__MACOSX")
        return sorted(visible, key=lambda entry: entry.name)


def _files(folder: bytes, extensions: tuple[bytes, ...], above: frozenset[bytes]) -> Iterator[bytes]:
    real = os.path.realpath(folder)
    if real in above:
        return  # A link back to a folder that is being listed.
    for entry in _visible(folder):
        if entry.is_dir():
            yield from _files(entry.path, extensions, above | {real})
        elif entry.name.lower().endswith(extensions):
            yield entry.path


class ClassFolders:
    """The files and their labels, in the order of their names' bytes.

    The names are packed into one string. A million Python strings would take five times the memory, and each forked
    worker would copy them by merely counting references.
    """

    def __init__(self, root: str, extensions: Collection[str], class_indexing: Mapping[str, int] | None) -> None:
        self.root = os.path.join(os.fsencode(root), b"")
        folders = [os.fsdecode(entry.name) for entry in _visible(self.root) if entry.is_dir()]
        self.classes = _class_numbers(root, folders, class_indexing)
        endings = tuple(os.fsencode("." + extension.lstrip(".")).lower() for extension in extensions)
        names, lengths, counts = bytearray(), [np.zeros(1, np.int64)], []
        for name in self.classes:
            paths = _files(self.root + os.fsencode(name), endings, frozenset([os.path.realpath(self.root)]))
            found = [path[len(self.root) :] for path in paths]
            names += b"".join(found)
            lengths.append(np.fromiter(map(len, found), np.int64, len(found)))
            counts.append(len(found))
        if not names:
            raise ValueError(
                f"{root} has no {', '.join(extensions)} files in subfolders. Each class needs a folder of its own, "
                f"as in {os.path.join(root, 'cat', '001')}{os.fsdecode(endings[0])}"
            )
        self._names = bytes(names)
        self._offsets = np.cumsum(np.concatenate(lengths))
        self.labels = np.repeat(np.array(list(self.classes.values()), np.int32), counts)

    def __len__(self) -> int:
        return len(self.labels)

    def path(self, index: int) -> bytes:
        return self.root + self._names[self._offsets[index] : self._offsets[index + 1]]

    @functools.cached_property
    def identity(self) -> str:
        """A digest of the relative names, the sizes and the labels."""
        sizes = np.fromiter((_size(self.path(index)) for index in range(len(self))), np.int64, len(self))
        hasher = hashlib.blake2b(self._names, digest_size=8)
        for numbers in (self._offsets, sizes, self.labels):
            hasher.update(numbers.astype("<i8").tobytes())
        return hasher.hexdigest()


def _size(path: bytes) -> int:
    try:
        return os.stat(path).st_size
    except FileNotFoundError:
        return -1


def _class_numbers(root: str, folders: list[str], class_indexing: Mapping[str, int] | None) -> dict[str, int]:
    if not class_indexing:
        return {name: number for number, name in enumerate(folders)}
    if not isinstance(class_indexing, Mapping):
        raise TypeError(f"class_indexing must be a dict from folder name to label, not {class_indexing!r}")
    if missing := set(class_indexing) - set(folders):
        raise ValueError(f"class_indexing names {sorted(missing, key=str)}, but {root} has no such folder")
    return {
        name: checks.integer(f"the label of {name!r}", class_indexing[name], -(2**31), 2**31 - 1)
        for name in folders
        if name in class_indexing
    }
