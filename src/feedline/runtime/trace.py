"""Which records a row is made of. A row has one origin, so in a traced pass a joined row gets an address of its own."""

from collections.abc import Iterable

import numpy as np

from feedline.core.permutation import Positions

_FIRST = -(2**62)


class Trace:
    def __init__(self) -> None:
        self._members: dict[int, list[int]] = {}

    def joined(self, groups: Iterable[Positions]) -> Positions:
        """A new origin for each group of origins."""
        first = _FIRST + len(self._members)
        self._members.update(enumerate((group.tolist() for group in groups), first))
        return np.arange(first, _FIRST + len(self._members))

    def members(self, origin: int) -> list[int]:
        return self._members.get(origin, [origin])

    def records(self, origin: int) -> list[int]:
        if origin not in self._members:
            return [origin]
        return list(dict.fromkeys(record for member in self._members[origin] for record in self.records(member)))
