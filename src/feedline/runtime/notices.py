"""Turns the notices of a loader's readers and workers into warnings, one for each topic."""

from collections.abc import Iterable
from dataclasses import replace

from feedline.core.notices import Notice, being_collected, report, summarized
from feedline.runtime.stream.cursor import Opener


def tell(program: Opener, notices: Iterable[Notice]) -> None:
    """A place that is still a number is a sample's origin. Whoever collects around a whole pass gets every notice."""
    told = program.settings.told
    for notice in summarized(notices):
        if being_collected() or notice.topic not in told:
            named = isinstance(notice.place, int) and program.origins.name(notice.place)
            report(replace(notice, place=named) if named else notice)
            # Only now, so that a warning that was made an error stops the next pass too.
            told.add(notice.topic)
