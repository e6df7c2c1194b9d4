"""The stretch of a recording that is wanted."""

from typing import NamedTuple

ENDLESS = 2**62
WARM_UP_SECONDS = 1
"""Lossy codecs carry state from frame to frame, so after a seek this much is decoded and dropped."""


class Part(NamedTuple):
    """In seconds."""

    offset: float = 0.0
    duration: float | None = None

    def samples(self, rate: int) -> tuple[int, int]:
        """The start and the stop."""
        start = round(self.offset * rate)
        return start, ENDLESS if self.duration is None else start + round(self.duration * rate)

    def within(self, length: int, rate: int) -> tuple[int, int]:
        """The same in a recording of known length. A part may end early, but must start inside."""
        start, stop = self.samples(rate)
        if start and start >= length:
            raise self.too_late(length, rate)
        return start, min(stop, length)

    def too_late(self, length: int, rate: int) -> ValueError:
        return ValueError(f"the offset is {self.offset:g} s, but the sound ends after {length / rate:g} s")
