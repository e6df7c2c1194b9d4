"""Keeps the remote files that an index is built from, so that the rows need no second download."""

import errno
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from feedline.core.columns import Array
from feedline.formats.index_store import Advance
from feedline.io import fetching, supply
from feedline.io.files import File
from feedline.io.mapping import FileMapping

MOST_BYTES = 4 * 2**30
_SHARE_OF_FREE_SPACE = 0.25
_FILES_AHEAD = 8


def in_turn(files: Sequence[File]) -> Iterator[File]:
    """Each file, while the first blocks of the next few are on their way."""
    fetcher, claims = fetching.current.get(), list[fetching.Claim]()
    ahead = max(1, min(_FILES_AHEAD, fetcher.memory // 4 // supply.BLOCK))
    try:
        for number, file in enumerate(files):
            coming = files[number + len(claims) : number + ahead]
            claims += [fetcher.claim([(other, 0, supply.BLOCK)] if other.remote else []) for other in coming]
            yield file
            claims.pop(0).close()
    finally:
        for claim in claims:
            claim.close()


def copied(files: Sequence[File], folder: Path, advance: Advance) -> list[Array]:
    """Downloads the files if they are small enough. Reads come from the copies for as long as the result is kept.

    The copy has no name on the disk, so nothing is left of it however the process ends. A file cache makes it needless.
    """
    total = sum(file.size for file in files)
    room = min(MOST_BYTES, shutil.disk_usage(folder).free * _SHARE_OF_FREE_SPACE)
    if fetching.current.get().supply.cache is not None or not 0 < total <= room:
        return []
    try:
        # Beside `folder`, which is renamed later: on Windows the file has a name while it is mapped.
        with tempfile.TemporaryFile(dir=folder.parent) as copy:
            for file in in_turn(files):
                with file.open() as stream:
                    while data := stream.read1(supply.BLOCK):  # type: ignore[attr-defined]
                        advance(copy.write(data))
            copy.flush()
            content = FileMapping(copy.fileno()).view()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        return []
    views, at = [], 0
    for file in files:
        views.append(content[at : at + file.size])
        supply.copies[file.path, file.seen] = views[-1]
        at += file.size
    return views
