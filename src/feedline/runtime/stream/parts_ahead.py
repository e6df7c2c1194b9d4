"""Claims the remote bytes of the parts that a scan comes to next."""

from collections.abc import Iterable

from feedline.core.source import ParallelStream, StreamSource
from feedline.io.fetching import Claim, Fetcher
from feedline.io.supply import BLOCK

MOST_PARTS = 32


class PartsAhead:
    def __init__(self, source: StreamSource, fetcher: Fetcher) -> None:
        self._source = source if isinstance(source, ParallelStream) and source.builtin else None
        self._fetcher = fetcher
        self._claims: dict[int, Claim] = {}

    def expect(self, now: list[int], later: Iterable[int]) -> None:
        """`now` are the parts that are about to be read side by side. Claims on any earlier ones end."""
        if (source := self._source) is None:
            return
        memory, parts, old = self._fetcher.memory, source.parts(), self._claims
        self._claims = {}
        for part in now:
            ranges = source.remote_ranges(parts[part])
            self._claims[part] = self._fetcher.claim(ranges, max(BLOCK, memory // 2 // len(now)))
        room = memory // 4
        for part in later:
            if room < BLOCK:
                break
            self._claims[part] = claim = self._fetcher.claim(source.remote_ranges(parts[part]), room)
            room -= claim.bytes
        # The new claims share the requests of the old ones, so these end last.
        for claim in old.values():
            claim.close()

    def begun(self, now: list[int]) -> None:
        """A single block has been read by then."""
        for part in now:
            if part in self._claims and len(self._claims[part].requests) == 1:
                self._claims.pop(part).close()

    def close(self) -> None:
        while self._claims:
            self._claims.popitem()[1].close()
