"""Lists local folders: each once, however many links lead to it, and with one warning for all that is left out."""

import glob
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import AnyStr, Generic

from feedline.core.errors import is_machine_fault
from feedline.core.notices import Notice, report
from feedline.core.system import POSIX
from feedline.io.paths import with_slashes

DANGLING = "links whose target is missing"
UNREADABLE = "folders that cannot be read"
REPEATED = "links to what is read anyway"
_MOST_EXAMPLES = 3


class LeftOut:
    """What a listing passed over, by reason."""

    def __init__(self) -> None:
        self._paths: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def add(self, reason: str, path: str | bytes) -> None:
        self._paths[reason][os.fsdecode(path)] = None

    def summary(self) -> str:
        lines = []
        for reason, paths in sorted(self._paths.items()):
            more = f" and {len(paths) - _MOST_EXAMPLES:,} more" * (len(paths) > _MOST_EXAMPLES)
            lines.append(f"{reason}: {', '.join(sorted(paths)[:_MOST_EXAMPLES])}{more}")
        return "; ".join(lines)

    def clause(self) -> str:
        """For the end of an error about finding nothing."""
        return f". Left out were {self.summary()}" if self._paths else ""

    def report(self, place: str, advice: str) -> None:
        if count := sum(map(len, self._paths.values())):
            finding = f"{count:,} {'entry is' if count == 1 else 'entries are'} left out ({self.summary()})"
            report(Notice(f"left out of {place}", finding, advice, place))


def is_dangling(entry: os.DirEntry[AnyStr]) -> bool:
    return entry.is_symlink() and not os.path.exists(entry.path)


def is_folder(entry: os.DirEntry[AnyStr]) -> bool:
    """A link in a loop, or into a closed folder, makes `is_dir` raise."""
    return os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir()


def visible_entries(folder: AnyStr, skipped: str = "") -> list[os.DirEntry[AnyStr]]:
    dot, other = (b".", os.fsencode(skipped)) if isinstance(folder, bytes) else (".", skipped)
    with os.scandir(folder) as entries:
        visible = (entry for entry in entries if entry.name[:1] != dot and entry.name != other)
        return sorted(visible, key=lambda entry: entry.name)


class Walk(Generic[AnyStr]):
    """Goes through some `roots`, in the order of their names. Of two ways to a folder, it takes that without a link."""

    def __init__(self, roots: Iterable[AnyStr], left_out: LeftOut, skipped: str = "") -> None:
        self._left_out, self._skipped = left_out, skipped
        self._own = {os.fsdecode(os.path.realpath(root)) for root in roots if not os.path.islink(root)}
        self._seen: set[str] = set()

    def _comes_anyway(self, real: str) -> bool:
        while real not in self._own:
            real, name = os.path.split(real)
            if not name or name.startswith("."):
                return False
        return True

    def files(self, folder: AnyStr) -> Iterator[os.DirEntry[AnyStr]]:
        """Everything below it that is no folder, dangling links too."""
        real = os.fsdecode(os.path.realpath(folder))
        if real in self._seen or (os.path.islink(folder) and self._comes_anyway(real)):
            self._left_out.add(REPEATED, folder)
            return
        self._seen.add(real)
        try:
            entries = visible_entries(folder, self._skipped)
        except OSError as error:
            if is_machine_fault(error):
                raise
            self._left_out.add(UNREADABLE, folder)
            return
        for entry in entries:
            if is_folder(entry):
                yield from self.files(entry.path)
            else:
                yield entry


def matches(pattern: str, left_out: LeftOut) -> list[str]:
    """`glob`, which itself passes over closed folders and dangling links in silence."""
    steps = with_slashes(pattern).split("/")
    first = next((number for number, step in enumerate(steps) if glob.has_magic(step)), len(steps))
    for depth in range(first, len(steps)):
        above = os.sep.join(steps[:depth]) or (os.sep if depth else os.curdir)
        for path in glob.glob(above, recursive=True) if depth > first else [above]:
            if os.path.isdir(path) and not os.access(path, os.R_OK | os.X_OK, effective_ids=POSIX):
                left_out.add(UNREADABLE, path)
            elif os.path.islink(path) and not os.path.exists(path) and not os.path.splitext(path)[1]:
                left_out.add(DANGLING, path)
    return glob.glob(pattern, recursive=True)


def each_once(paths: list[str], left_out: LeftOut) -> list[str]:
    """The files among these, without those that a link merely repeats.

    Two links to a file that lies elsewhere both stay: stores that keep equal files once make such links.
    """
    folders = {folder: os.path.realpath(folder) for folder in set(map(os.path.dirname, paths))}
    kept: dict[str, str] = {}
    for path in sorted(paths, key=lambda path: (folders[top := os.path.dirname(path)] != os.path.abspath(top), path)):
        real = os.path.join(folders[os.path.dirname(path)], os.path.basename(path))
        if not os.path.isfile(path):
            if not os.path.exists(path):
                left_out.add(DANGLING if os.path.islink(path) else UNREADABLE, path)
        elif kept.setdefault(real, path) != path:
            left_out.add(REPEATED, path)
    for real, path in list(kept.items()):
        if os.path.islink(path) and os.path.realpath(path) in kept:
            left_out.add(REPEATED, kept.pop(real))
    return list(kept.values())
