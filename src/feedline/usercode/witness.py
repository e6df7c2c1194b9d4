"""A checksum of what an iterator has given, by which a replay that gives something else is noticed.

It covers the first items and then ever fewer, so it costs next to nothing. It leaves out what may differ between two
faithful runs: the folders in paths, and the last digits of floats.
"""

import bisect
import itertools
import numbers
import os
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from feedline.core.describe import qualified_name
from feedline.core.errors import warn

_FIRST = 16
_RANK_NAMES = ("rank", "process_index", "_index", "shard_id", "num_shards")
_DEEPEST, _WIDEST, _LONGEST = 4, 16, 1024


def _parts(value: Any, depth: int = 0) -> Iterator[bytes]:
    if isinstance(value, PurePath):
        value = value.name
    if isinstance(value, str):
        if value[1:2] == ":" and os.path.isabs(value):
            value = "/" + os.path.basename(value)
        is_path = value.startswith("/") or "://" in value[:12]
        yield (value.rpartition("/")[2].partition("?")[0] if is_path else value[:_LONGEST]).encode(errors="replace")
    elif isinstance(value, bytes | bytearray):
        yield b"%d" % len(value) + value[:_LONGEST]
    elif isinstance(value, numbers.Integral):
        yield b"%x" % int(value)
    elif isinstance(value, float | np.floating):
        yield b"%.3g" % value
    elif depth == _DEEPEST:
        return
    elif isinstance(value, np.ndarray):
        yield from _parts([*value.shape], depth)
        yield from _parts(value.flat[:: max(1, value.size // _WIDEST)].tolist(), depth)
    elif issubclass(type(value), getattr(sys.modules.get("torch"), "Tensor", ())):
        try:
            array = value.detach().numpy()
        except (TypeError, RuntimeError):
            return
        yield from _parts(array, depth)
    elif isinstance(value, dict | Mapping):
        # By name, since a dict that was made from a set has another order in each process.
        for name in sorted(name for name in itertools.islice(value, 4 * _WIDEST) if isinstance(name, str)):
            yield from _parts(value[name], depth + 1)
    elif isinstance(value, list | tuple):
        for item in value[:_WIDEST]:
            yield from _parts(item, depth + 1)
    elif hasattr(type(value), "getbands"):
        yield from _parts(value.size, depth)


def _job_rank() -> int:
    distributed = sys.modules.get("torch.distributed")
    if distributed is not None and distributed.is_available() and distributed.is_initialized():
        return int(distributed.get_rank())
    return int(rank) if (rank := os.environ.get("RANK", "")).isdecimal() else 0


class Witness:
    """Call `see` with the item whose number is `due`, before anything can change it.

    `rank` is given where the items may differ from rank to rank. `saved` is what `after` gave for a checkpoint.
    """

    def __init__(self, rank: int = 0, name: str = "", saved: Any = None) -> None:
        self.due = 0
        self._numbers: list[int] = []
        self._sums = [0]
        self._rank, self._name, self._saved = rank, name, saved

    def see(self, number: int, item: Any) -> None:
        self._numbers.append(number)
        self._sums.append(zlib.crc32(b",".join(_parts(item)), self._sums[-1]))
        self.due = number + 1 + number // _FIRST

    def runs(self, items: Iterator[Any], start: int, end: int) -> Iterator[Iterable[Any]]:
        """Items `start` to `end`, in runs, so that no Python runs for those that it does not see."""
        while start < end:
            if start < self.due:
                yield itertools.islice(items, min(self.due, end) - start)
                start = self.due
            elif (item := next(items, self)) is self:
                return
            else:
                self.see(start, item)
                yield (item,)
                start += 1

    def after(self, count: int) -> list[int]:
        """What a state keeps of the first `count` items: this rank, and their checksum."""
        return [self._rank, self._sums[bisect.bisect_left(self._numbers, count)]]

    def contradicts(self, count: int) -> bool:
        """Trainers load rank 0's state on every rank, and another rank may well have other items."""
        saved = self._saved
        return bool(saved) and saved[0] == self._rank and list(saved) != self.after(count)

    def check(self, count: int) -> None:
        """Warns if the replay of `count` items was not what the checkpoint had seen."""
        if self.contradicts(count):
            warn(not_repeated(self._name))


def witness_of_sampler(sampler: Any, saved: Any) -> Witness | None:
    """None for one that knows its rank, since every rank has the same state of it."""
    if any(hasattr(each, name) for each in (sampler, getattr(sampler, "sampler", None)) for name in _RANK_NAMES):
        return None
    return Witness(_job_rank(), qualified_name(sampler), saved)


def not_repeated(name: str) -> str:
    return (
        f"{name} was replayed to reach the checkpoint, and gave other items than before, so the rest of this epoch may "
        "repeat some samples and lack others. Give its shuffles a seed (for webdataset: seed=, detshuffle=True and "
        "shuffle(seed=...)), draw from the global generators, or give it state_dict() and load_state_dict()"
    )
