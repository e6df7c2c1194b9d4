"""Keeps frame indexes in the cache directory, one small file for each video.

A file's index is named by its path, and holds the size and version that it was made for, so a changed video replaces
its index. Bytes have no name but their digest, and a stream of them need never repeat. So their indexes stay in
memory, except for the few that took a whole decode to make.
"""

import contextlib
import dataclasses
import functools
import hashlib
import json
import os
import secrets
import zlib
from fractions import Fraction
from pathlib import Path

import numpy as np

from feedline.core import config
from feedline.core.errors import warn
from feedline.io.files import File
from feedline.io.media import Media, pyav
from feedline.video.index import FrameIndex
from feedline.video.indexing import build_index
from feedline.video.pictures import Picture

FORMAT = 1
_MOST_BYTES_REMEMBERED = 2**15


def to_bytes(index: FrameIndex, version: str) -> bytes:
    """A line of JSON and then the differences between neighbouring numbers, which compress to almost nothing."""
    facts = {
        "format": FORMAT,
        "version": version,
        "frames": len(index),
        "tick": str(index.tick),
        "picture": dataclasses.astuple(index.picture),
        "regular": index.regular,
    }
    numbers = np.concatenate([index.packets, index.times, index.starts.T.ravel()])
    return zlib.compress(json.dumps(facts).encode() + b"\n" + np.diff(numbers, prepend=0).astype("<i8").tobytes())


def from_bytes(data: bytes, version: str) -> FrameIndex | None:
    """None if it is damaged, or made for another version of the video."""
    try:
        line, _, differences = zlib.decompress(data).partition(b"\n")
    except zlib.error:
        return None
    facts = json.loads(line)
    if (facts["format"], facts["version"]) != (FORMAT, version):
        return None
    count, numbers = facts["frames"], np.cumsum(np.frombuffer(differences, "<i8"))
    packets, times, starts = np.split(numbers, [count, 2 * count + 1])
    picture = Picture(*facts["picture"])
    return FrameIndex(packets, times, starts.reshape(6, -1).T, Fraction(facts["tick"]), picture, facts["regular"])


@functools.lru_cache(maxsize=4096)
def _remembered(name: str) -> list[bytes]:
    """A place for one index. It needs no lock, which a fork could leave held."""
    return [b""]


def index_of(media: Media, max_pixels: int) -> FrameIndex:
    content = media.content
    # Another FFmpeg may cut the same file into other packets.
    version = f"{media.size} {pyav().library_versions['libavformat']}"
    if isinstance(content, File):
        name, version = hashlib.sha256(os.fsencode(content.path)).hexdigest(), f"{version} {content.version}"
    else:
        name = hashlib.sha256(content).hexdigest()
    path = config.cache_directory() / "indexes" / "frames" / name[:2] / name[2:32]
    memory = [b""] if isinstance(content, File) else _remembered(name)
    if (index := from_bytes(memory[0] or _read(path), version)) is not None:
        return index
    index = build_index(media, max_pixels)
    data = to_bytes(index, version)
    if len(data) <= _MOST_BYTES_REMEMBERED:
        memory[0] = data
    if isinstance(content, File) or not (index.regular and memory[0]):
        _write(path, data)
    return index


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _write(path: Path, data: bytes) -> None:
    """Workers may write the same index at once. It has a checksum, so a crash can only cost building it again."""
    draft = path.with_suffix(f".{secrets.token_hex(4)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        draft.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        _warn_once(path.parents[1], error.strerror)


@functools.cache
def _warn_once(folder: Path, reason: str | None) -> None:
    warn(
        f"frame indexes cannot be kept in {folder} ({reason}), so each clip builds one again. "
        "Set FEEDLINE_CACHE_DIR to a folder that can be written"
    )
