"""Counts of what became of the images, for `explain()`."""

from collections import Counter
from enum import StrEnum


class Event(StrEnum):
    DEFERRED = "deferred"
    RAN = "ran on feedline's kernels"
    FORCED = "needed Pillow's own pixels"
    REFUSED = "decoded by Pillow"
    OFF = "off"


Tally = Counter[tuple[Event, str]]
"""By event, and the call or the reason."""


def summary(tally: Tally) -> list[str]:
    """Lines for people to read; none if no JPEG was loaded."""
    if reasons := [reason for event, reason in tally if event is Event.OFF]:
        return [f"off, since {reasons[0]}"]
    if not tally:
        return []
    count = tally[Event.DEFERRED, ""]
    lines = [f"{count:,} JPEG file{'s' * (count != 1)} deferred"]
    for wanted in (Event.RAN, Event.FORCED, Event.REFUSED):
        if found := [f"{name} ({times:,})" for (event, name), times in tally.most_common() if event is wanted]:
            lines.append(f"{wanted}: {', '.join(found)}")
    return lines
