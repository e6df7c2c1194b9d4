"""Writes that appear whole or not at all: of one file or folder, or of all the files of a dataset."""

import contextlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator

from feedline.core.system import POSIX
from feedline.io.descriptors import open_file


def _flush(path: str) -> None:
    # Windows flushes only what is open for writing.
    descriptor = os.open(path, os.O_RDONLY) if POSIX else open_file(path, create=0o666)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def drafted(path: str | os.PathLike[str], draft: str | os.PathLike[str] | None = None) -> Iterator[str]:
    """A free name, by default a hidden one beside `path`. What a block that succeeds has made there moves to `path`.

    A folder's files are flushed to the disk first. A single file is not, since pipes write very many.
    """
    draft = os.fspath(draft or os.path.join(os.path.dirname(path), f".feedline-{secrets.token_hex(8)}"))
    try:
        yield draft
        for name in os.listdir(draft) if os.path.isdir(draft) else ():
            _flush(os.path.join(draft, name))
        os.replace(draft, path)
    except BaseException:
        with contextlib.suppress(OSError):
            (shutil.rmtree if os.path.isdir(draft) else os.unlink)(draft)
        raise


def _move_all(moves: list[tuple[str, str]]) -> None:
    """All of them, or none."""
    try:
        for source, target in moves:
            os.rename(source, target)
    except BaseException:
        for source, target in reversed(moves):
            if os.path.lexists(target) and not os.path.lexists(source):
                os.rename(target, source)
        raise


@contextlib.contextmanager
def staged(folder: str, replaced: Callable[[], list[str]]) -> Iterator[str]:
    """A hidden folder to write in. If the block succeeds, its files move to `folder`, and those of `replaced()` go.

    The first file arrives last and leaves first, so whoever finds it finds the whole dataset.
    """
    stage = tempfile.mkdtemp(prefix=".feedline-saving-", dir=folder)
    new, old = os.path.join(stage, "new"), os.path.join(stage, "old")
    try:
        os.mkdir(new)
        os.mkdir(old)
        yield new
        names = sorted(os.listdir(new), reverse=True)
        for name in names:
            _flush(os.path.join(new, name))
        moves = [(os.path.join(folder, name), os.path.join(old, name)) for name in replaced()]
        _move_all(moves + [(os.path.join(new, name), os.path.join(folder, name)) for name in names])
        with contextlib.suppress(OSError):  # Not every file system flushes folders.
            _flush(folder)
        shutil.rmtree(old)
    finally:
        # Old files that could not be moved back are the only copy.
        if not (os.path.isdir(old) and os.listdir(old)):
            shutil.rmtree(stage, ignore_errors=True)
