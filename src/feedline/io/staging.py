"""Makes a dataset's files appear only when all of them are whole."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator


def _flush(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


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
