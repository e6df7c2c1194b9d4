"""How readers and operators say that they guessed wrong, or left something out.

A reader declares a `Guess` for whatever it decides from a sample, and tells it when later data disagrees. It calls
`report` from wherever it runs. The notice travels with that piece of work, from any thread or process, and the loader
warns once for each topic. Outside a pass, `report` warns at once.
"""

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from feedline.core.errors import warn


@dataclass(frozen=True, slots=True)
class Notice:
    """`place` is a name, or a row's number that the caller will name. `count` is how many things were left out."""

    topic: str
    finding: str
    advice: str
    place: str | int | None = None
    count: int = 1

    def __str__(self) -> str:
        place = "" if self.place is None else f"{self.place}: "
        others = f" (and at least {self.count - 1:,} more)" if self.count > 1 else ""
        return f"{place}{self.finding}{others}. {self.advice}"


@dataclass(frozen=True)
class Guess:
    """`claim` says what was decided and from what, and `remedy` names the argument that settles it."""

    claim: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.claim[0].upper()}{self.claim[1:]}; {self.remedy}"

    def doubt(self, finding: str, place: str | int | None = None) -> None:
        """For data that can still be read under the guess, though perhaps not as its author meant."""
        report(Notice(self.claim, finding, str(self), place))

    def refusal(self, finding: str) -> ValueError:
        """For a row that the guess would change."""
        return ValueError(f"{finding}. {self}")


class _Collector(threading.local):
    notices: list[Notice] | None = None


_collector = _Collector()


def report(*notices: Notice) -> None:
    if _collector.notices is not None:
        _collector.notices += notices
        return
    for notice in notices:
        warn(str(notice))


def being_collected() -> bool:
    return _collector.notices is not None


class Collecting:
    """Holds back what this thread reports in the `with` block, as a list."""

    def __enter__(self) -> list[Notice]:
        self._outer, notices = _collector.notices, list[Notice]()
        _collector.notices = notices
        return notices

    def __exit__(self, *exception: object) -> None:
        _collector.notices = self._outer


@contextlib.contextmanager
def naming_rows(name: Callable[[int], str]) -> Iterator[None]:
    """Names the rows of the notices in the block. If it fails they are dropped, since it is then retried in parts."""
    with Collecting() as notices:
        yield
    report(*(replace(n, place=name(n.place)) if isinstance(n.place, int) else n for n in summarized(notices)))


def summarized(notices: Iterable[Notice]) -> list[Notice]:
    """The first of each topic, with the counts of those that say the same."""
    firsts: dict[str, Notice] = {}
    for notice in notices:
        if (first := firsts.get(notice.topic)) is None:
            firsts[notice.topic] = notice
        elif first.finding == notice.finding:
            firsts[notice.topic] = replace(first, count=first.count + notice.count)
    return list(firsts.values())
