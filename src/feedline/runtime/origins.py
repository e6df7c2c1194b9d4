"""One number for each record of a plan, from which a message can name the sample."""

import bisect

from feedline.plan.leaves import RECORDS_PER_PART, Leaf, SourceLeaf
from feedline.plan.node import Node, walk

_PLACES_PER_FILE = 2**36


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
        return self._leaves[leaf].locate(origin - self._starts[leaf])
