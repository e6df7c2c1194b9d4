"""One number for each record of a plan, from which a message can name the sample."""

import bisect
from collections.abc import Callable

from feedline.core.describe import qualified_name
from feedline.plan.leaves import Iterate, Leaf, Read, Scan
from feedline.plan.node import Node, walk

RECORDS_PER_PART = 2**38
"""With 2**63 addresses in all, a plan can name 33 million parts of 274 billion records each."""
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
                self._namers.append(_namer(node))
                self.bases[node.id] = start
                start += RECORDS_PER_PART * _parts(node)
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


def _parts(node: Leaf) -> int:
    if isinstance(node, Scan):
        return max(1, len(node.source.parts()))
    return min(node.length() // RECORDS_PER_PART + 1, 2**20) if isinstance(node, Read) else 1


def _namer(node: Leaf) -> Callable[[int], str]:
    if isinstance(node, Read):
        return node.source.locate
    if isinstance(node, Scan):
        source = node.source
        return lambda at: source.locate(source.parts()[at // RECORDS_PER_PART], at % RECORDS_PER_PART)
    name = qualified_name(node.owner) if isinstance(node, Iterate) else node.describe()
    return lambda at: f"item {at} of {name}"
