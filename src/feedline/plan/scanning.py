"""The order in which a shuffled stream reads its parts, and the same order for rows with random access."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from feedline.core.permutation import Positions, permute
from feedline.core.rng import Keys, combine
from feedline.plan.orders import Located, Permute

WAVE = 32
"""The most parts that are read side by side. Changing it changes users' orders and checkpoints."""

_KEPT_SCANS = 4


def shuffled_parts(parts: Positions, key: int) -> Positions:
    return parts[permute(np.arange(len(parts)), len(parts), combine(key, "parts"))] if len(parts) else parts


def paces_of(weights: Sequence[int], round_rows: int) -> tuple[list[int], int]:
    """The rows that each part of a wave gives in a round, as fractions: their numerators, and one denominator."""
    total = max(1, sum(weights))
    # The floor keeps rounds from running empty where a weight is far too low.
    return [max(weight * round_rows, -(-total // 16)) for weight in weights], total


class Wave:
    """Parts of known `sizes`, read side by side. `starts` has the rows before each round, and after the last."""

    def __init__(self, parts: Positions, sizes: Positions, weights: Sequence[int], round_rows: int) -> None:
        self.parts, self.sizes = parts, sizes
        paces, self._total = paces_of(weights, round_rows)
        self._whole, self._rest = np.array([divmod(pace, self._total) for pace in paces]).T
        rounds = max(-(-size * self._total // pace) for size, pace in zip(sizes.tolist(), paces, strict=True))
        self.starts: Positions = np.minimum(self.due(np.arange(rounds + 1)), sizes).sum(axis=1)

    def due(self, rounds: Positions) -> Positions:
        """The rows that each part has been asked for before each of these rounds."""
        due: Positions = rounds[:, None] * self._whole + rounds[:, None] * self._rest // self._total
        return due

    def locate(self, positions: Positions) -> tuple[Positions, Positions]:
        """Each position's part, and its record in that part."""
        rounds = np.unique(np.searchsorted(self.starts, positions, side="right") - 1)
        before = np.minimum(self.due(rounds), self.sizes)
        counts = np.minimum(self.due(rounds + 1), self.sizes) - before
        starts = (self.starts[rounds, None] + np.cumsum(counts, axis=1) - counts).ravel()
        runs = np.searchsorted(starts, positions, side="right") - 1
        return self.parts[runs % len(self.parts)], before.ravel()[runs] + positions - starts[runs]


class KnownScan:
    """One pass of a shuffled stream whose files have been indexed. It goes in steps, each a part or a wave."""

    def __init__(self, indexed: Any, round_rows: int | None, key: int) -> None:
        self._stream, self._round_rows = indexed.source, round_rows
        self._firsts: Positions = indexed.part_starts
        self._sizes = np.diff(self._firsts)
        self._order = shuffled_parts(np.arange(len(self._sizes)), key)
        steps = -(-len(self._order) // WAVE) if round_rows else len(self._order)
        self.in_waves = steps < len(self._order)
        rows = np.zeros(steps + 1, np.int64)
        np.add.at(rows, 1 + np.arange(len(self._order)) % max(1, steps), self._sizes[self._order])
        self.starts: Positions = np.cumsum(rows)
        self._waves: dict[int, Wave] = {}

    def wave(self, step: int) -> Wave:
        if step not in self._waves:
            parts, names = self._order[step :: len(self.starts) - 1], self._stream.parts()
            weights = [self._stream.weight(names[part]) for part in parts.tolist()]
            self._waves[step] = Wave(parts, self._sizes[parts], weights, self._round_rows or 1)
        return self._waves[step]

    def records(self, positions: Positions) -> Positions:
        steps = np.searchsorted(self.starts, positions, side="right") - 1
        parts, records = self._order[steps], positions - self.starts[steps]
        for step in np.unique(steps).tolist() if self.in_waves else ():
            chosen = steps == step
            parts[chosen], records[chosen] = self.wave(step).locate(records[chosen])
        return self._firsts[parts] + records


@dataclass(frozen=True, kw_only=True)
class Scanned(Permute):
    """The rows of `source`, an indexed stream, in the order that the stream would give with its parts shuffled."""

    tag = "Scanned"
    keyed_by_source = True

    source: Any
    round_rows: int | None

    @cached_property
    def _scans(self) -> dict[int, KnownScan]:
        return {}

    def scan(self, key: int) -> KnownScan:
        if (found := self._scans.get(key)) is None:
            if len(self._scans) >= _KEPT_SCANS:
                self._scans.clear()
            found = self._scans[key] = KnownScan(self.source, self.round_rows, key)
        return found

    def locate(self, positions: Positions, laps: Keys, size: int, keys: Keys) -> Located:
        result, keys = np.empty_like(positions), np.broadcast_to(keys, positions.shape)
        for key in np.unique(keys):
            chosen = keys == key
            result[chosen] = self.scan(int(key)).records(positions[chosen])
        return result, laps

    def __str__(self) -> str:
        return "Shuffle(of parts" + (f", interleaved by {self.round_rows})" if self.round_rows else ")")
