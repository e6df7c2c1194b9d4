"""Turns the notices of a loader's readers and workers into warnings, one for each topic."""

import weakref
from collections.abc import Iterable
from dataclasses import replace

from feedline.core.notices import Notice, being_collected, report, summarized
from feedline.runtime.stream.cursor import Opener

_told: weakref.WeakKeyDictionary[Opener, set[str]] = weakref.WeakKeyDictionary()


def tell(program: Opener, notices: Iterable[Notice]) -> None:
    """A place that is still a number is a sample's origin. Whoever collects around a whole pass gets every notice."""
    told = _told.setdefault(program, set())
    for notice in summarized(notices):
        if being_collected() or notice.topic not in told:
            told.add(notice.topic)
            named = isinstance(notice.place, int) and program.origins.name(notice.place)
            report(replace(notice, place=named) if named else notice)
