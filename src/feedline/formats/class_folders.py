"""Lists a folder that has a subfolder for each class."""

import os
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.errors import warn
from feedline.formats.file_list import FileList
from feedline.io import listing
from feedline.io.files import File
from feedline.io.paths import with_slashes

_OTHER_KIND = "files of another kind"
_NO_CLASS = "files outside the class folders"
_NO_NUMBER = f"{listing.DANGLING}, and which get no class number"
_SPLITS = frozenset(("train", "val", "valid", "validation", "dev", "eval", "test"))
_BESIDE_SAMPLES = frozenset(
    b"txt md rst pdf html csv tsv json jsonl xml yaml yml toml ini cfg db log lab srt vtt xmp aae py sh ipynb md5 sha1 "
    b"sha256 bak tmp dvc url lnk zip tar gz tgz".split()
)


def _may_be_a_sample(name: bytes) -> bool:
    stem, _, extension = name.rpartition(b"/")[2].rpartition(b".")
    return bool(stem) and extension.lower() not in _BESIDE_SAMPLES


class _Listing:
    """The class folders' names, and their files. With `any_kind`, files without one of the `endings` are reported."""

    def __init__(self, root: File, endings: tuple[str, ...], any_kind: bool) -> None:
        self._root, self._any_kind = root, any_kind
        self._top, self._endings = os.fsencode(root.path).rstrip(b"/") + b"/", tuple(map(os.fsencode, endings))
        self.left_out = listing.LeftOut()
        self._remote: dict[str, list[bytes]] = {}
        if root.remote:
            for name in root.files(depth=None):
                folder, _, rest = name.partition("/")
                if rest:
                    self._remote.setdefault(folder, []).append(os.fsencode(name))
                else:
                    self._pass_over_loose(os.fsencode(name))
            self.folders = list(self._remote)
            return
        self.folders = []
        for entry in listing.visible_entries(self._top, "__MACOSX"):
            if listing.is_folder(entry):
                self.folders.append(os.fsdecode(entry.name))
            elif listing.is_dangling(entry):
                self.left_out.add(_NO_NUMBER, entry.name)
            else:
                self._pass_over_loose(entry.name)

    def _pass_over_loose(self, name: bytes) -> None:
        if name.lower().endswith(self._endings):
            self.left_out.add(_NO_CLASS, name)

    def files(self, folders: Collection[str]) -> list[list[bytes]]:
        if self._root.remote:
            return [self._samples(self._remote[folder]) for folder in folders]
        paths, cut = [self._top + os.fsencode(folder) for folder in folders], len(self._top)
        walk = listing.Walk(paths, self.left_out, "__MACOSX")
        return [self._samples(with_slashes(entry.path[cut:]) for entry in walk.files(path)) for path in paths]

    def _samples(self, names: Iterable[bytes]) -> list[bytes]:
        samples = []
        for name in names:
            if name.lower().endswith(self._endings):
                samples.append(name)
            elif _may_be_a_sample(name):
                if self._any_kind:
                    self.left_out.add(_OTHER_KIND, name)
            elif not self._root.remote and not os.path.exists(self._top + name):
                self.left_out.add(listing.DANGLING, name)
        return samples


class ClassFolders:
    """The files and their labels, in the order of their names' bytes.

    Without `extensions`, it takes the `usual` ones, or the `further` ones if it finds no such file. To take both
    would add rows to folders that checkpoints already count in.
    """

    def __init__(
        self,
        root: File,
        extensions: Collection[str] | None,
        usual: Collection[str],
        further: Collection[str],
        class_indexing: Mapping[str, int] | None,
    ) -> None:
        defaults = [usual, [*usual, *further]] if further else [usual]
        for kinds in [extensions] if extensions else defaults:
            endings = file_endings(kinds)
            listed = _Listing(root, endings, any_kind=not extensions)
            self.classes = _class_numbers(root, listed.folders, class_indexing)
            if any(found := listed.files(self.classes)):
                break
        else:
            raise ValueError(
                f"{root} has no {', '.join(kinds)} files in subfolders. Each class needs a folder of its "
                f"own, as in {root / 'cat' / '001'}{endings[0]}{listed.left_out.clause()}"
            )
        listed.left_out.report(str(root), "extensions= chooses the kinds of file, and class_indexing= fixes the labels")
        if not class_indexing:
            _warn_of_splits(root, self.classes, next(names[0] for names in found if names))
        self.labels = np.repeat(np.array(list(self.classes.values()), np.int32), list(map(len, found)))
        self.files = FileList(root, [name for names in found for name in names])


def _warn_of_splits(root: File, classes: Collection[str], sample: bytes) -> None:
    names = {name.lower(): name for name in classes}
    if "train" in names and names.keys() <= _SPLITS and sample.count(b"/") > 1:
        warn(
            f"the classes of {root} are {list(classes)}, which look like splits with the real classes inside them. "
            f"Pass one split, such as {root / names['train']}, or class_indexing= if these are the classes"
        )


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
