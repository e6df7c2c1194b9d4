"""Interleaving inputs by weight.

Which input gives the row at any position is a pure function, so a mix of random-access inputs has random access. The
output is cut into rounds. Each holds the weights as exactly as whole rows can, in an order drawn for that round.
"""

import bisect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from feedline.core.permutation import Positions, permute
from feedline.core.rng import Keys, combine_all
from feedline.plan.leaves import Read
from feedline.plan.node import INFINITE, Ids, walk
from feedline.plan.structure import Merge

ROUND = 256
"""Changing it changes the order of every mix."""

_BITS = 30


@dataclass(frozen=True, eq=False)
class Mix(Merge):
    """An input that runs out ends the mix if `stop` is "first", and otherwise starts again.

    With `frozen`, that key alone decides the order, in every loader and epoch.
    """

    tag = "Mix"
    reuses_rows = True

    weights: tuple[float, ...]
    stop: str
    frozen: int | None = None
    id: str = ""

    @cached_property
    def _shares(self) -> list[int]:
        """Each input's share of the rows that those before it leave, in fixed point."""
        rests = np.cumsum(self.weights[::-1])[::-1].tolist()
        shares = [round(2**_BITS * weight / rest) for weight, rest in zip(self.weights, rests, strict=True)]
        return [*(min(max(share, 1), 2**_BITS - 1) for share in shares[:-1]), 2**_BITS]

    def taken(self, totals: Positions) -> Positions:
        """For each number of rows, how many of them each input gives. No count falls as the total grows."""
        counts = np.empty((len(totals), len(self.parts)), np.int64)
        for part, share in enumerate(self._shares):
            high, low = totals >> _BITS, totals & (2**_BITS - 1)
            counts[:, part] = high * share + ((low * share + 2 ** (_BITS - 1)) >> _BITS)
            totals = totals - counts[:, part]
        return counts

    def rounds(self, numbers: Positions, keys: Keys, length: int) -> tuple[Positions, Positions]:
        """For each place of each round: the input that fills it, and the position in that input's repeated rows.

        `keys` has one item for all rounds, or one for each. Places past `length` hold nothing of use.
        """
        starts = numbers * ROUND
        sizes = np.minimum(ROUND, length - starts)
        before = self.taken(starts)
        counts = self.taken(starts + sizes) - before
        counts[:, -1] += ROUND - sizes
        # Sorted by input, the rows of a round take the places that a permutation gives them, in rising order.
        owners = np.repeat(np.tile(np.arange(len(self.parts)), len(numbers)), counts.ravel()).reshape(-1, ROUND)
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

    @cached_property
    def _known_lengths(self) -> dict[tuple[int, ...], int]:
        return {}

    @cached_property
    def _open_ended(self) -> bool:
        """Known lengths change the last round, so those that only a cache has found out must not count."""
        return self.stop != "never" and any(isinstance(node, Read) and node.uncounted for node in walk(self))

    @property
    def indexed(self) -> bool:
        return super().indexed and not self._open_ended

    @property
    def folds(self) -> bool:
        return super().folds and not self._open_ended

    def length(self) -> int | None:
        if self.stop == "never":
            return INFINITE
        sizes = tuple(size for part in self.parts if (size := part.length()) is not None)
        if len(sizes) < len(self.parts) or self._open_ended:
            return None
        if sizes not in self._known_lengths:
            self._known_lengths[sizes] = self._length_for(np.array(sizes))
        return self._known_lengths[sizes]

    def outlasts(self, endless_inputs: list[bool]) -> bool:
        return all(endless_inputs) if self.stop == "first" else any(endless_inputs)

    def _length_for(self, sizes: Positions) -> int:
        def over(total: int) -> bool:
            taken = self.taken(np.array([total]))[0]
            return bool((taken > sizes).any() if self.stop == "first" else (taken >= sizes).all())

        found = bisect.bisect_left(range(INFINITE), True, key=over)
        return found - 1 if self.stop == "first" and found < INFINITE else found

    @property
    def reshuffles(self) -> bool:
        return self.frozen is None

    def fixed(self, key: Callable[[], int]) -> Self:
        return replace(self, frozen=key()) if self.reshuffles else self

    def numbered(self, ids: Ids) -> Self:
        return replace(self, id=ids("mix"))

    def describe(self) -> str:
        total = sum(self.weights)
        shares = ", ".join(f"{weight / total:.9g}" for weight in self.weights)
        return f"Mix({shares}; stop {self.stop})" + ("" if self.frozen is None else f" fixed by {self.frozen}")
