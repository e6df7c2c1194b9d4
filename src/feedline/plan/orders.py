"""Orders: functions from a position in the output to a position in the input.

A row's `lap` says which occurrence of its record it is in the epoch. It is 0 for the first, and a hash otherwise. It
keys the shuffles beneath a repeat, and makes a record's second occurrence draw other augmentations.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from feedline.core.permutation import Positions, permute
from feedline.core.rng import Keys, as_keys, combine_all
from feedline.plan.node import INFINITE

Located = tuple[Positions, Keys]


def next_laps(laps: Keys, occurrences: Positions) -> Keys:
    if not occurrences.any():
        return laps
    return np.where(occurrences == 0, laps, combine_all(laps, occurrences))


class Order:
    """Subclasses are frozen dataclasses. `size` is always the length of the input."""

    tag: ClassVar[str]
    random: ClassVar[bool] = False
    divisible: ClassVar[bool] = False
    """Each rank may apply it to a share of the rows."""
    keyed_by_source: ClassVar[bool] = False
    """It draws with the id of the source beneath it, and takes none of its own."""

    @property
    def shuffles(self) -> bool:
        """Whether it gives every row once, in a random order."""
        return False

    @property
    def resume_cost(self) -> str | None:
        return None

    @property
    def sequential(self) -> bool:
        """Whether it reads its input from the start and leaves no gaps."""
        return False

    def length(self, size: int) -> int:
        return size

    def reach(self, count: int, size: int) -> int | None:
        """How many of the input's rows the first `count` depend on, or None if that is all of them."""
        return None

    def locate(self, positions: Positions, laps: Keys, size: int, keys: Keys) -> Located:
        """`laps` and `keys` have one item for all positions, or one for each."""
        raise NotImplementedError


@dataclass(frozen=True)
class Permute(Order):
    """A full shuffle. An `implicit` one is a source's default, which the user did not write."""

    tag = "Permute"
    shuffles = True

    implicit: bool = False
    random = True

    def locate(self, positions: Positions, laps: Keys, size: int, keys: Keys) -> Located:
        return permute(positions, size, keys), laps

    def __str__(self) -> str:
        return "Shuffle()"


@dataclass(frozen=True, kw_only=True)
class PermuteFiles(Permute):
    """Shuffles the order of files of `sizes` rows, or with `inside`, the rows of each. Rows past them stay last."""

    tag = "PermuteFiles"

    sizes: tuple[int, ...]
    inside: bool

    @cached_property
    def _starts(self) -> Positions:
        return np.cumsum([0, *self.sizes])

    def locate(self, positions: Positions, laps: Keys, size: int, keys: Keys) -> Located:
        result, keys = positions.copy(), np.broadcast_to(keys, positions.shape)
        starts, sizes = self._starts, np.diff(self._starts)
        for key in np.unique(keys):
            chosen = (keys == key) & (positions < starts[-1])
            order = np.arange(len(sizes)) if self.inside else permute(np.arange(len(sizes)), len(sizes), int(key))
            ends = np.cumsum(sizes[order])
            places = np.searchsorted(ends, positions[chosen], side="right")
            files = order[places]
            rows = positions[chosen] - (ends[places] - sizes[files])
            if self.inside:
                rows = permute(rows, sizes[files], combine_all(keys[chosen], files))
            result[chosen] = starts[files] + rows
        return result, laps

    def __str__(self) -> str:
        return f"Shuffle({'within' if self.inside else 'order of'} {len(self.sizes):,} files)"


@dataclass(frozen=True)
class Window(Order):
    """A shuffle through a buffer of `size` rows, in rounds, so that any position can be found without the rest.

    The first round reads `size` rows and each later one `step`. A round holds back `held` of the rows that it read,
    and gives out the others, mixed with those that the round before held back. The first round that runs short of
    rows gives out everything. So no row waits longer than one round, and a resume reads two rounds again.
    """

    tag = "Window"
    shuffles = True
    divisible = True

    size: int
    implicit: bool = False
    random = True

    @property
    def step(self) -> int:
        return (2 * self.size + 2) // 3

    @property
    def held(self) -> int:
        return self.size - self.step

    @property
    def resume_cost(self) -> str:
        return (
            "reads the whole epoch again"
            if self.size >= INFINITE
            else f"reads up to {2 * self.step + self.held:,} rows again"
        )

    def reach(self, count: int, size: int) -> int | None:
        return None if size < INFINITE else count and self.size + (count - 1) // self.step * self.step

    @staticmethod
    def round_keys(keys: Keys, rounds: Positions) -> tuple[Keys, Keys]:
        """The keys that choose the held rows, and that mix the outgoing ones."""
        return combine_all(keys, 2 * rounds), combine_all(keys, 2 * rounds + 1)

    def locate(self, positions: Positions, laps: Keys, size: int, keys: Keys) -> Located:
        step, held = self.step, self.held
        last = 0 if size < self.size else (size - self.size) // step + 1
        rounds = np.minimum(positions // step, last)
        outgoing = np.where(rounds == last, size - last * step, step)
        places = permute(positions - rounds * step, outgoing, self.round_keys(keys, rounds)[1])
        inherited = np.where(rounds == 0, 0, held)
        waited = places < inherited
        read_in = rounds - waited
        starts = np.where(read_in == 0, 0, held + read_in * step)
        ranks = np.where(waited, places, places - inherited + held)
        unsorted = read_in == last
        chosen = permute(
            np.where(unsorted, 0, ranks), np.where(read_in == 0, self.size, step), self.round_keys(keys, read_in)[0]
        )
        return starts + np.where(unsorted, places - inherited, chosen), laps

    def __str__(self) -> str:
        return "Shuffle(all)" if self.size >= INFINITE else f"Shuffle({self.size})"


@dataclass(frozen=True)
class Slice(Order):
    tag = "Slice"
    start: int = 0
    stop: int = INFINITE

    @property
    def sequential(self) -> bool:
        return self.start == 0

    def length(self, size: int) -> int:
        end = min(size, self.stop)
        return INFINITE if end >= INFINITE else max(0, end - self.start)

    def reach(self, count: int, size: int) -> int:
        return count and self.start + count

    def locate(self, positions: Positions, laps: Keys, size: int, keys: Keys) -> Located:
        return positions + self.start, laps

    def __str__(self) -> str:
        if self.stop >= INFINITE:
            return f"Skip({self.start})"
        return f"Slice({self.start}, {self.stop})" if self.start else f"Take({self.stop})"


@dataclass(frozen=True)
class Repeat(Order):
    tag = "Repeat"
    divisible = True
    count: int = INFINITE

    @property
    def sequential(self) -> bool:
        return True

    def length(self, size: int) -> int:
        return min(size * self.count, INFINITE)

    def locate(self, positions: Positions, laps: Keys, size: int, keys: Keys) -> Located:
        occurrences, inner = np.divmod(positions, size)
        return inner, next_laps(laps, occurrences)

    def __str__(self) -> str:
        return "Repeat()" if self.count >= INFINITE else f"Repeat({self.count})"


@dataclass(frozen=True)
class Shard(Order):
    """Deals the rows out like cards. `offset` rows are passed over first, after a resume on another rank count.

    It pads with the first rows of another lap, or with `pads_from_the_end`, with the last round's, as a stream does.
    """

    tag = "Shard"

    count: int
    index: int
    remainder: str = "pad"
    mask_column: str | None = None
    offset: int = 0
    pads_from_the_end: bool = False

    def length(self, size: int) -> int:
        if size >= INFINITE:
            return INFINITE
        rounds, extra = divmod(max(0, size - self.offset), self.count)
        return rounds + {"pad": extra > 0, "drop": False, "uneven": extra > self.index}[self.remainder]

    def reach(self, count: int, size: int) -> int:
        return count * self.count

    def dealt(self, positions: Positions) -> Positions:
        """Positions in the input. Those past its end are padding."""
        return positions * self.count + (self.offset + self.index)

    def locate(self, positions: Positions, laps: Keys, size: int, keys: Keys) -> Located:
        dealt = self.dealt(positions)
        if self.pads_from_the_end and (last := (size - self.offset) % self.count):
            return np.where(dealt < size, dealt, size - last + self.index % last), laps
        occurrences, inner = np.divmod(dealt, size)
        return inner, next_laps(laps, -occurrences)

    def __str__(self) -> str:
        return f"Shard({self.index} of {self.count}, {self.remainder})"


@dataclass(frozen=True)
class Split(Order):
    """The rows `start` to `stop` of a permutation of `total` rows that only `seed` decides."""

    tag = "Split"

    total: int
    start: int
    stop: int
    seed: int

    def length(self, size: int) -> int:
        if size != self.total:
            raise ValueError(f"this dataset had {self.total:,} rows when it was split, and has {size:,} now")
        return self.stop - self.start

    def locate(self, positions: Positions, laps: Keys, size: int, keys: Keys) -> Located:
        return permute(positions + self.start, self.total, as_keys(self.seed)), laps

    def keeps(self, positions: Positions) -> Positions:
        """For a stream: which of these input positions belong to the part."""
        inside = np.flatnonzero(positions < self.total)
        ranks = permute(positions[inside], self.total, as_keys(self.seed))
        return inside[(self.start <= ranks) & (ranks < self.stop)]

    def __str__(self) -> str:
        return f"Split({self.start} to {self.stop} of {self.total}, seed {self.seed})"
