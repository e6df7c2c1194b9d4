"""Lists a folder that has a subfolder for each class."""

import os
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.errors import warn
from feedline.formats.file_list import FileList
from feedline.io.files import File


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


def _local_classes(root: File, endings: tuple[str, ...]) -> dict[str, Iterable[bytes]]:
    top, suffixes = os.path.join(os.fsencode(root.path), b""), tuple(map(os.fsencode, endings))
    above = frozenset([os.path.realpath(top)])
    folders = [entry for entry in _visible(top) if entry.is_dir()]
    return {os.fsdecode(f.name): (path[len(top) :] for path in _files(f.path, suffixes, above)) for f in folders}


def _remote_classes(root: File, endings: tuple[str, ...]) -> dict[str, list[bytes]]:
    classes: dict[str, list[bytes]] = {}
    for name in root.files(depth=None):
        if "/" in name:
            members = classes.setdefault(name.partition("/")[0], [])
            members += [os.fsencode(name)] if name.lower().endswith(endings) else []
    return classes


class ClassFolders:
    """The files and their labels, in the order of their names' bytes."""

    def __init__(self, root: File, extensions: Collection[str], class_indexing: Mapping[str, int] | None) -> None:
        endings = file_endings(extensions)
        folders = _remote_classes(root, endings) if root.remote else _local_classes(root, endings)
        self.classes = _class_numbers(root, list(folders), class_indexing)
        found = [list(folders[name]) for name in self.classes]
        if not any(found):
            raise ValueError(
                f"{root} has no {', '.join(extensions)} files in subfolders. Each class needs a folder of its own, "
                f"as in {root / 'cat' / '001'}{endings[0]}"
            )
        self.labels = np.repeat(np.array(list(self.classes.values()), np.int32), list(map(len, found)))
        self.files = FileList(root, [name for names in found for name in names])


def file_endings(extensions: Collection[str]) -> tuple[str, ...]:
    return tuple("." + extension.lstrip(".").lower() for extension in extensions)


def _class_numbers(root: File, folders: list[str], class_indexing: Mapping[str, int] | None) -> dict[str, int]:
    given = checked_classes(class_indexing)
    if not given:
        return {name: number for number, name in enumerate(folders)}
    if missing := set(given) - set(folders):
        raise ValueError(f"class_indexing names {sorted(missing)}, but {root} has no such folder")
    return {name: given[name] for name in folders if name in given}


def numbered_classes(names: Iterable[str], place: File) -> dict[str, int]:
    """Numbers names that people typed, and warns of a slip that makes two classes of one."""
    classes = {name: number for number, name in enumerate(sorted(set(names)))}
    seen: dict[str, str] = {}
    for name in classes:
        if (alike := seen.setdefault(unicodedata.normalize("NFKC", name).casefold().strip(" ."), name)) != name:
            warn(
                f"{place} has two classes, {alike!a} and {name!a}, that differ only in case, spacing or Unicode form. "
                "If they are one, give both the same label in class_indexing."
            )
    return classes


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
