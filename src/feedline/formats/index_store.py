"""Where indexes are kept: a folder for each, in the cache directory, which appears whole or not at all.

A folder is named by the dataset's paths and settings, then by its files' sizes and versions. So changed data never
meets an old index, and the new one replaces it. A URL counts in whole, with its query. Where a store gives no versions,
an index serves only the datasets that were made before it.
"""

import contextlib
import dataclasses
import filecmp
import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from feedline.core import config
from feedline.core.describe import digest
from feedline.core.errors import require, warn
from feedline.core.notices import Collecting, Notice, summarized
from feedline.core.source import ParallelStream, Source
from feedline.core.spec import Spec
from feedline.io.files import File, look_at
from feedline.io.staging import drafted

FORMAT = 1
_NOTICES = "notices.json"
_QUIET_SECONDS = 1.0
_WAIT_IN_SILENCE = 30

Advance = Callable[[int], None]
S = TypeVar("S", bound=ParallelStream)


class IndexedStream(Source, Generic[S], builtin=True):
    """The rows of a stream, through an index that each process opens when it first needs it, as `_index`."""

    frees_gil = True

    def __init__(self, source: S) -> None:
        self.source = source
        self.columns, self.files = source.columns, source.files

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_index", "_copies")}

    @property
    def label(self) -> str:
        return self.source.label

    def identity(self) -> str:
        return self.source.identity()

    def specs(self) -> Sequence[Spec]:
        return self.source.specs()

    def narrowed(self, names: Collection[str]) -> Self | None:
        source = self.source.narrowed(names)
        return None if source is None else type(self)(source)


def stored_index(
    files: Sequence[File], settings: Sequence[Any], build: Callable[[Path, Advance], dict[str, Any]]
) -> tuple[Path, dict[str, Any]]:
    """The index's folder and facts. If there is none, one process builds it and the others wait.

    `build` fills a folder, reports the stored bytes that it has got through, and returns facts that fit JSON.
    """
    root = config.cache_directory() / "indexes"
    key = digest(str(FORMAT), repr(list(settings)), *(file.path for file in look_at(files)))
    folder = root / f"{key}-{digest(*(f'{file.size} {file.version}' for file in files))}"
    since = max((file.seen for file in files if file.remote and not file.version), default=0)
    if (facts := _facts(folder, since)) is not None:
        return folder, facts
    with _locked(root / f"{key}.lock", files[0]):
        if (facts := _facts(folder, since)) is not None:
            return folder, facts
        unproven = _facts(folder, 0) is not None
        for stale in root.glob(f"{key}-*"):
            if not (unproven and stale == folder):
                shutil.rmtree(stale, ignore_errors=True)
        # Under this name, a draft that a killed process leaves is among the next one's stale folders.
        with drafted(folder, draft := root / f"{key}-draft"):
            draft.mkdir()
            title, total = f"Indexing {os.path.basename(files[0].name)}", sum(file.size for file in files)
            with _progress(title, total) as advance, Collecting() as notices:
                facts = build(draft, advance)
            facts |= {"format": FORMAT, "sizes": {path.name: path.stat().st_size for path in sorted(draft.iterdir())}}
            (draft / "index.json").write_text(json.dumps(facts), "utf-8")
            if notices:
                (draft / _NOTICES).write_text(json.dumps(list(map(dataclasses.astuple, summarized(notices)))), "utf-8")
            if unproven:
                _take_place(draft, folder)
            os.utime(draft / "index.json", ns=(time.time_ns(),) * 2)
    return folder, facts


def _take_place(draft: Path, folder: Path) -> None:
    """Files that have come out the same stay the very same, since other processes may be reading them."""
    for name in filecmp.cmpfiles(draft, folder, os.listdir(draft), shallow=False)[0]:
        os.replace(folder / name, draft / name)
    shutil.rmtree(folder)


def stored_notices(folder: Path) -> list[Notice]:
    """What the reader reported while the index was built. Every later user of it must hear that too."""
    path = folder / _NOTICES
    return [Notice(*fields) for fields in json.loads(path.read_bytes())] if path.exists() else []


def _facts(folder: Path, since: int) -> dict[str, Any] | None:
    try:
        facts: dict[str, Any] = json.loads((folder / "index.json").read_bytes())
        whole = all((folder / name).stat().st_size == size for name, size in facts["sizes"].items())
        whole = whole and (not since or (folder / "index.json").stat().st_mtime_ns >= since)
        return facts if whole and facts["format"] == FORMAT else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


@contextlib.contextmanager
def _locked(path: Path, file: File) -> Iterator[None]:
    filelock = require("filelock", "formats", "A full shuffle of files")
    lock = filelock.FileLock(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(_WAIT_IN_SILENCE)
    except filelock.Timeout:
        warn(f"waiting for another process, which is building the index of {file}")
        lock.acquire()
    except OSError as error:
        advice = "Set FEEDLINE_CACHE_DIR to a folder that can be written"
        raise OSError(error.errno, f"cannot keep an index in {path.parent}: {error.strerror}. {advice}") from error
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def _progress(title: str, total: int) -> Iterator[Advance]:
    """A bar on a terminal, or one line in a log, and neither for a short wait."""
    started, done = time.monotonic(), 0
    show: Advance | None = None
    with contextlib.ExitStack() as stack:

        def advance(count: int) -> None:
            nonlocal done, show
            done += count
            if show is None and time.monotonic() - started >= _QUIET_SECONDS:
                show = stack.enter_context(_display(title, total))
            if show is not None:
                show(done)

        yield advance


@contextlib.contextmanager
def _display(title: str, total: int) -> Iterator[Advance]:
    from rich import console, markup, progress

    terminal = console.Console(stderr=True)
    if not (terminal.is_terminal or terminal.is_jupyter):
        print(f"{title}: {total / 1e6:,.0f} MB in all, only this once", file=sys.stderr)
        yield lambda done: None
        return
    columns = (*progress.Progress.get_default_columns(), progress.DownloadColumn())
    with progress.Progress(*columns, console=terminal, transient=True) as bar:
        task = bar.add_task(markup.escape(title), total=total)
        yield lambda done: bar.update(task, completed=done)
