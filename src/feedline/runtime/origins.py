"""One number for each record of a plan, from which a message can name the sample."""

import bisect
from collections import deque
from collections.abc import Sequence

from feedline.plan.leaves import RECORDS_PER_PART, Leaf, SourceLeaf
from feedline.plan.node import Node, walk

_PLACES_PER_FILE = 2**36
_MOST_NAMES = 2**17


class Origins:
    def __init__(self, plan: Node) -> None:
        self._starts: list[int] = []
        self._leaves: list[Leaf] = []
        self.bases: dict[str, int] = {}
        start = 0
        for node in walk(plan):
            if isinstance(node, Leaf):
                self._starts.append(start)
                self._leaves.append(node)
                self.bases[node.id] = start
                start += RECORDS_PER_PART * node.part_count()
        self._files: dict[tuple[str, str], int] = {}
        self._names: deque[tuple[int, Sequence[str]]] = deque()
        self._name_count = 0

    def remember(self, first: int, names: Sequence[str]) -> None:
        """The names of the latest records of a stream, which could not be read again for a message."""
        self._names.append((first, names))
        self._name_count += len(names)
        while self._name_count - len(self._names[0][1]) >= _MOST_NAMES:
            self._name_count -= len(self._names.popleft()[1])

    def in_file(self, name: str, unit: str) -> int:
        """The address of `unit` 0 of a file that is found only while the plan runs. Such addresses are negative."""
        return ~self._files.setdefault((name, unit), len(self._files)) * _PLACES_PER_FILE

    def in_files(self, origin: int) -> bool:
        """Whether the record is in the files of a built-in source."""
        leaf = self._leaves[bisect.bisect_right(self._starts, origin) - 1] if origin >= 0 else None
        return isinstance(leaf, SourceLeaf) and leaf.source.builtin and hasattr(leaf.source, "files")

    def name(self, origin: int) -> str:
        if origin < 0:
            file, number = divmod(origin, _PLACES_PER_FILE)
            name, unit = list(self._files)[~file]
            return f"{unit} {number} of {name}" if unit else name
        leaf = bisect.bisect_right(self._starts, origin) - 1
        place = self._leaves[leaf].locate(origin - self._starts[leaf])
        own = next((names[origin - first] for first, names in self._names if 0 <= origin - first < len(names)), None)
        return place if own is None else f"{place}, key {own!r}"
