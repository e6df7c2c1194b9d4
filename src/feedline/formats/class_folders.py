"""Lists a folder that has a subfolder for each class."""

import os
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array
from feedline.formats.packed import FileList


def local_path(name: str, value: Any) -> str:
    """An absolute path, so that a later `chdir` cannot lose it."""
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} must be a path, not {value!r}")
    if "://" in os.fsdecode(value):
        raise ValueError(f"{name} must be on a local or mounted disk, so copy {value} to one")
    return os.path.abspath(os.path.expanduser(os.fsdecode(value)))


def folder_path(name: str, value: Any) -> str:
    path = local_path(name, value)
    if not os.path.isdir(path):
        raise ValueError(f"{name} {path} {'is not a folder' if os.path.exists(path) else 'does not exist'}")
    return path


def file_path(name: str, value: Any) -> str:
    path = local_path(name, value)
    if not os.path.isfile(path):
        raise ValueError(f"{name} {path} {'is not a file' if os.path.exists(path) else 'does not exist'}")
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
    """The files and their labels, in the order of their names' bytes."""

    def __init__(self, root: str, extensions: Collection[str], class_indexing: Mapping[str, int] | None) -> None:
        top = os.path.join(os.fsencode(root), b"")
        self.classes = class_numbers(root, [os.fsdecode(e.name) for e in _visible(top) if e.is_dir()], class_indexing)
        endings = tuple(map(os.fsencode, file_endings(extensions)))
        found = [
            [path[len(top) :] for path in _files(top + os.fsencode(name), endings, frozenset([os.path.realpath(top)]))]
            for name in self.classes
        ]
        self.labels = class_labels(root, extensions, self.classes, list(map(len, found)))
        self.files = FileList(root, [name for names in found for name in names])


def file_endings(extensions: Collection[str]) -> tuple[str, ...]:
    return tuple("." + extension.lstrip(".").lower() for extension in extensions)


def class_labels(root: str, extensions: Collection[str], classes: Mapping[str, int], counts: list[int]) -> Array:
    if not any(counts):
        raise ValueError(
            f"{root} has no {', '.join(extensions)} files in subfolders. Each class needs a folder of its own, "
            f"as in {os.path.join(root, 'cat', '001')}{file_endings(extensions)[0]}"
        )
    return np.repeat(np.array(list(classes.values()), np.int32), counts)


def class_numbers(root: str, folders: list[str], class_indexing: Mapping[str, int] | None) -> dict[str, int]:
    given = checked_classes(class_indexing)
    if not given:
        return {name: number for number, name in enumerate(folders)}
    if missing := set(given) - set(folders):
        raise ValueError(f"class_indexing names {sorted(missing)}, but {root} has no such folder")
    return {name: given[name] for name in folders if name in given}


def checked_classes(class_indexing: Any, lowest: int = -(2**31)) -> dict[str, int]:
    """The `class_indexing` argument. It is empty if none was given."""
    if class_indexing is None:
        return {}
    if not isinstance(class_indexing, Mapping) or not all(isinstance(name, str) for name in class_indexing):
        raise TypeError(f"class_indexing must be a dict from class name to label, not {class_indexing!r}")
    return {
        name: checks.integer(f"the label of {name!r}", label, lowest, 2**31 - 1)
        for name, label in class_indexing.items()
    }
