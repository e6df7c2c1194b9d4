"""The orders behind samplers, which choose rows instead of only moving them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from feedline.core.describe import describe
from feedline.core.permutation import Positions
from feedline.core.rng import Keys, Rng, combine_all, first_draws
from feedline.plan.orders import Located, Order, next_laps


def count_occurrences(indices: Positions) -> Positions:
    """For each item, how many equal ones come before it."""
    order = np.argsort(indices, kind="stable")
    ascending = indices[order]
    result = np.empty(len(indices), np.int64)
    result[order] = np.arange(len(indices)) - np.searchsorted(ascending, ascending)
    return result


@dataclass(frozen=True, eq=False)
class Pick(Order):
    tag = "Pick"
    indices: Positions

    @cached_property
    def _occurrences(self) -> Positions:
        return count_occurrences(self.indices)

    def length(self, size: int) -> int:
        return len(self.indices)

    def locate(self, positions: Positions, laps: Keys, size: int, keys: Keys) -> Located:
        return self.indices[positions], next_laps(laps, self._occurrences[positions])

    def __str__(self) -> str:
        return f"Pick({describe(self.indices)})"


@dataclass(frozen=True, eq=False)
class Draw(Order):
    """`count` independent draws, uniform or by weight."""

    tag = "Draw"

    count: int
    weights: NDArray[np.float64] | None = None
    random = True

    @cached_property
    def _cumulative(self) -> NDArray[np.float64] | None:
        return None if self.weights is None else np.cumsum(self.weights)

    def length(self, size: int) -> int:
        return self.count if size else 0

    def locate(self, positions: Positions, laps: Keys, size: int, keys: Keys) -> Located:
        draws = first_draws(combine_all(keys, positions))
        if self._cumulative is None:
            chosen = (draws * size).astype(np.int64)
        else:
            chosen = np.searchsorted(self._cumulative, draws * self._cumulative[-1], side="right")
        return chosen, next_laps(laps, positions)

    def __str__(self) -> str:
        return f"Draw({self.count}, weights={describe(self.weights)})"


@dataclass(frozen=True, eq=False)
class Table(Order):
    """An order that has to be worked out whole, once for each key."""

    _latest: dict[int, Positions] = field(default_factory=dict, init=False, repr=False)
    random = True

    def build(self, rng: Rng) -> Positions:
        raise NotImplementedError

    def locate(self, positions: Positions, laps: Keys, size: int, keys: Keys) -> Located:
        result = np.empty_like(positions)
        for key in np.unique(keys).tolist():
            table = self._latest.get(key)
            if table is None:
                self._latest.clear()
                table = self._latest[key] = self.build(Rng(key))
            chosen = np.broadcast_to(keys == np.uint64(key), positions.shape)
            result[chosen] = table[positions[chosen]]
        return result, laps


@dataclass(frozen=True, eq=False)
class DrawDistinct(Table):
    """Weighted draws without replacement: a race in which each row's time is exponential in its weight."""

    tag = "DrawDistinct"

    count: int
    weights: NDArray[np.float64]

    def length(self, size: int) -> int:
        return self.count

    def build(self, rng: Rng) -> Positions:
        runners = np.flatnonzero(self.weights)
        times = -np.log1p(-rng.randoms(len(runners))) / self.weights[runners]
        return runners[np.argsort(times, kind="stable")[: self.count]]

    def __str__(self) -> str:
        return f"DrawDistinct({self.count}, weights={describe(self.weights)})"


@dataclass(frozen=True, eq=False)
class PerClass(Table):
    """`each` rows from each of `classes` classes. A class with fewer rows repeats them."""

    tag = "PerClass"

    members: tuple[Positions, ...]
    each: int
    classes: int
    shuffle: bool

    def length(self, size: int) -> int:
        return self.each * self.classes

    def build(self, rng: Rng) -> Positions:
        order = rng.permutation(len(self.members)) if self.shuffle else np.arange(len(self.members))
        groups = (self.members[number] for number in order[: self.classes])
        return np.concatenate(
            [np.resize(rows[rng.permutation(len(rows))] if self.shuffle else rows, self.each) for rows in groups]
        )

    def locate(self, positions: Positions, laps: Keys, size: int, keys: Keys) -> Located:
        return super().locate(positions, laps, size, keys)[0], next_laps(laps, positions % self.each)

    def __str__(self) -> str:
        return f"PerClass({self.each} of {self.classes} classes, shuffle={self.shuffle})"
