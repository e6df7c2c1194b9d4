"""Which input of a mix gives the row at any position, as a pure function.

The output is cut into rounds. Each holds the weights as exactly as whole rows can, in an order drawn for that round.
Where the weights change, by a schedule or at a resume, a new phase starts with rounds of its own.
"""

import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from feedline.core.permutation import Positions, permute
from feedline.core.rng import Keys, combine_all
from feedline.plan.node import INFINITE

ROUND = 256
"""Changing it changes the order of every mix."""

_BITS = 30
_ROUNDS_AT_ONCE = 256


@dataclass(frozen=True)
class Setting:
    """The inputs and weights of a mix, from the row at which a loader began to use them.

    Attributes:
        schedule: pairs of the rows or tokens so far, from 0, and a weight for each name.
        before: the rows that each input gave before `start`.
        length: where the mix would have ended with this setting.
    """

    names: tuple[str, ...]
    schedule: tuple[tuple[int, tuple[float, ...]], ...]
    start: int = 0
    before: Mapping[str, int] = field(default_factory=dict)
    length: int = INFINITE

    def entry_at(self, amount: int) -> int:
        return bisect.bisect_right(self.schedule, amount, key=lambda entry: entry[0]) - 1

    def weights(self, entry: int) -> dict[str, float]:
        return {name: weight for name, weight in zip(self.names, self.schedule[entry][1], strict=True) if weight}

    @cached_property
    def phases(self) -> list["Phase"]:
        """For weights that count rows."""
        first = self.entry_at(self.start)
        starts = [self.start, *(amount for amount, _ in self.schedule[first + 1 :] if amount < self.length)]
        phases, before = [], dict(self.before)
        for entry, (start, end) in enumerate(zip(starts, [*starts[1:], self.length], strict=True), first):
            phases.append(Phase(start, end - start, self.weights(entry), before))
            before = phases[-1].rows_after(end - start)
        return phases

    def natural_length(self, sizes: Mapping[str, int], stop: str) -> int:
        def over(total: int) -> bool:
            phase = next(phase for phase in reversed(self.phases) if phase.start <= total)
            rows = phase.rows_after(total - phase.start)
            if stop == "first":
                return any(rows.get(name, 0) > size for name, size in sizes.items())
            return all(rows.get(name, 0) >= sizes[name] for name in self.phases[-1].weights)

        found = bisect.bisect_left(range(INFINITE), True, self.start, key=over)
        return max(self.start, found - 1) if stop == "first" and found < INFINITE else found


@dataclass(frozen=True)
class Phase:
    """`size` rows from row `start` of the mix, with one set of weights, all above 0."""

    start: int
    size: int
    weights: Mapping[str, float]
    before: Mapping[str, int]

    @cached_property
    def _shares(self) -> list[int]:
        """Each input's share of the rows that those before it leave, in fixed point."""
        weights = list(self.weights.values())
        rests = np.cumsum(weights[::-1])[::-1].tolist()
        shares = [round(2**_BITS * weight / rest) for weight, rest in zip(weights, rests, strict=True)]
        return [*(min(max(share, 1), 2**_BITS - 1) for share in shares[:-1]), 2**_BITS]

    def _taken(self, totals: Positions) -> Positions:
        """For each number of rows, how many of them each input gives. No count falls as the total grows."""
        counts = np.empty((len(totals), len(self.weights)), np.int64)
        for part, share in enumerate(self._shares):
            high, low = totals >> _BITS, totals & (2**_BITS - 1)
            counts[:, part] = high * share + ((low * share + 2 ** (_BITS - 1)) >> _BITS)
            totals = totals - counts[:, part]
        return counts

    def rows_after(self, total: int, more: Sequence[int] = ()) -> dict[str, int]:
        """The rows of each input if the phase ended after `total`, and then gave those of the inputs in `more`."""
        taken = self._taken(np.array([total]))[0] + np.bincount(np.array(more, int), minlength=len(self.weights))
        own = zip(self.weights, taken.tolist(), strict=True)
        return {**self.before, **{name: self.before.get(name, 0) + count for name, count in own}}

    def rounds(self, numbers: Positions, keys: Keys) -> tuple[Positions, Positions]:
        """For each row of each round: the input that gives it, and its position in that input's repeated rows.

        `keys` has one item for all rounds, or one for each. Rows past the phase's end hold nothing of use.
        """
        keys = combine_all(keys, self.start) if self.start else keys
        starts = numbers * ROUND
        sizes = np.minimum(ROUND, self.size - starts)
        before = self._taken(starts)
        counts = self._taken(starts + sizes) - before
        counts[:, -1] += ROUND - sizes
        before += [self.before.get(name, 0) for name in self.weights]
        # Sorted by input, the rows of a round take the places that a permutation gives them, in rising order.
        owners = np.repeat(np.tile(np.arange(len(self.weights)), len(numbers)), counts.ravel()).reshape(-1, ROUND)
        firsts = before - (np.cumsum(counts, axis=1) - counts)
        rows = np.arange(ROUND)
        indices = np.take_along_axis(firsts, owners, axis=1) + rows
        inside = rows < sizes[:, None]
        drawn = permute(
            np.where(inside, rows, 0).ravel(), np.repeat(sizes, ROUND), np.repeat(combine_all(keys, numbers), ROUND)
        )
        places = np.sort(owners * ROUND + np.where(inside, drawn.reshape(-1, ROUND), rows), axis=1) % ROUND
        result = np.empty((2, *owners.shape), np.int64)
        np.put_along_axis(result[0], places, owners, axis=1)
        np.put_along_axis(result[1], places, indices, axis=1)
        return result[0], result[1]

    def locate(self, positions: Positions, keys: Keys) -> Positions:
        """Two rows, which are those of `rounds` at these positions of the mix. `keys` has an item for each."""
        numbers, places = np.divmod(positions - self.start, ROUND)
        changes = np.concatenate([[True], (numbers[1:] != numbers[:-1]) | (keys[1:] != keys[:-1])])
        firsts, runs = np.flatnonzero(changes), np.cumsum(changes) - 1
        found = np.empty((2, len(numbers)), np.int64)
        for start in range(0, len(firsts), _ROUNDS_AT_ONCE):
            chosen = firsts[start : start + _ROUNDS_AT_ONCE]
            rows = slice(*np.searchsorted(runs, [start, start + _ROUNDS_AT_ONCE]))
            tables = self.rounds(numbers[chosen], keys[chosen])
            found[:, rows] = [table[runs[rows] - start, places[rows]] for table in tables]
        return found


class Course:
    """All settings of one pass, each of which holds until the next starts. The last has the mix's present inputs."""

    def __init__(self, settings: Sequence[Setting]) -> None:
        self.settings, self.length = tuple(settings), settings[-1].length

    @cached_property
    def _phases(self) -> list[Phase]:
        ends = [*(setting.start for setting in self.settings[1:]), INFINITE + 1]
        pairs = zip(self.settings, ends, strict=True)
        return [phase for setting, end in pairs for phase in setting.phases if phase.start < end]

    def phase_at(self, position: int) -> Phase:
        return self._phases[bisect.bisect_right(self._phases, position, key=lambda phase: phase.start) - 1]

    def locate(self, positions: Positions, keys: Keys) -> tuple[Positions, Positions]:
        """The number of each row's input, or -1 if that has been removed, and the row's position in that input."""
        names, found = self.settings[-1].names, np.empty((2, len(positions)), np.int64)
        keys = np.broadcast_to(keys, positions.shape)
        which = np.searchsorted([phase.start for phase in self._phases], positions, side="right") - 1
        for number in np.unique(which).tolist():
            phase, rows = self._phases[number], np.flatnonzero(which == number)
            owners, found[1, rows] = phase.locate(positions[rows], keys[rows])
            found[0, rows] = np.array([names.index(name) if name in names else -1 for name in phase.weights])[owners]
        return found[0], found[1]

    def progress(self, position: int, keys: Keys) -> tuple[dict[str, int], str | None]:
        """The rows that each input has given before this position, and the input of the last one."""
        if not position:
            return {}, None
        phase = self.phase_at(position - 1)
        number, last = divmod(position - 1 - phase.start, ROUND)
        owners = phase.rounds(np.array([number]), keys)[0][0, : last + 1].tolist()
        return phase.rows_after(number * ROUND, owners), list(phase.weights)[owners[-1]]
