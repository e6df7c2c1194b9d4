"""One number for each record of a plan, from which a message can name the sample."""

import bisect
from collections.abc import Callable

from feedline.plan.leaves import RECORDS_PER_PART, Leaf
from feedline.plan.node import Node, walk

_PLACES_PER_FILE = 2**36


class Origins:
    def __init__(self, plan: Node) -> None:
        self._starts: list[int] = []
        self._namers: list[Callable[[int], str]] = []
        self.bases: dict[str, int] = {}
        start = 0
        for node in walk(plan):
            if isinstance(node, Leaf):
                self._starts.append(start)
                self._namers.append(node.locate)
                self.bases[node.id] = start
                start += RECORDS_PER_PART * node.part_count()
        self._files: dict[tuple[str, str], int] = {}

    def in_file(self, name: str, unit: str) -> int:
        """The address of `unit` 0 of a file that is found only while the plan runs. Such addresses are negative."""
        return ~self._files.setdefault((name, unit), len(self._files)) * _PLACES_PER_FILE

    def name(self, origin: int) -> str:
        if origin < 0:
            file, number = divmod(origin, _PLACES_PER_FILE)
            name, unit = list(self._files)[~file]
            return f"{unit} {number} of {name}" if unit else name
        leaf = bisect.bisect_right(self._starts, origin) - 1
        return self._namers[leaf](origin - self._starts[leaf])
