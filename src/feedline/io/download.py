"""Bytes of one remote object. A dropped connection continues from its offset; a short or changed object is an error."""

import functools
from collections.abc import Callable

from feedline.io import http, traffic
from feedline.io.clients import store_of
from feedline.io.faults import FileChanged, retrying, status_of
from feedline.io.paths import origin, shown
from feedline.io.stores import Answer, Options, stated_size
from feedline.io.versions import differ

END = 2**62
"""As the end of a range: that of the object."""

_LONGEST_REQUEST = 2**24
_SHORTEST_REQUEST = 2**12


class Download:
    """A negative `size` is learned from the first answer, with the `version`. It gives up once it is not `wanted`."""

    def __init__(
        self, url: str, options: Options, size: int = -1, version: str = "", wanted: Callable[[], bool] = lambda: True
    ) -> None:
        self.size, self.version = size, version
        self._url, self._store, self._wanted = url, store_of(url, options), wanted
        self._answer: Answer | None = None
        self._position, self._span, self._failed = 0, _LONGEST_REQUEST, False

    @property
    def in_order(self) -> bool:
        """Whether a range costs as much as all the bytes before it, so that one download should read them all."""
        return not self._store.parallel or (bool(http.ignores_ranges) and origin(self._url) in http.ignores_ranges)

    def read(self, begin: int, end: int) -> bytes:
        """The count of tries starts anew whenever bytes arrive."""
        if begin != self._position:
            self.close()
        self._position, pieces = begin, []
        while self._position < (end if self.size < 0 else min(end, self.size)):
            place = "" if self.size < 0 else f" at byte {self._position:,} of {self.size:,}"
            pieces.append(retrying(functools.partial(self._receive, end), self._url, place, self._wanted))
            self._position += len(pieces[-1])
        return b"".join(pieces)

    def _ask(self, end: int) -> Answer:
        known, traffic_now = self.size >= 0, traffic.counter.get()
        whole = not known and (self._position, end) == (0, END) and self._span == _LONGEST_REQUEST
        stop = None if whole else min(end, self._position + self._span, self.size if known else END)
        traffic_now.add(requests=1)
        try:
            self._answer = answer = self._store.get(self._url, self._position, stop, self._failed)
        except FileNotFoundError:
            if known:
                raise OSError("it can no longer be read, since it is gone") from None
            raise
        if not known:
            self.size, self.version = stated_size(self._url, answer), answer.version
        elif differ(answer.version, self.version) or answer.size not in (None, self.size):
            raise FileChanged(shown(self._url), self.size, answer.size)
        return answer

    def _receive(self, end: int) -> bytes:
        try:
            answer = self._answer or self._ask(end)
            count = max(0, min(end, self.size) - self._position)
            data = answer.read(count) if count else b""
            if count and not data:
                raise ConnectionResetError("the object ends early")
        except BaseException as error:
            self.close()
            self._failed = True
            # What a broken answer had buffered is lost, so a link that keeps breaking needs shorter answers.
            if _broke_off(error):
                self._span = max(_SHORTEST_REQUEST, min(self._span, end - self._position, 2**20) // 4)
            raise
        short = len(data) < min(count, self._span) and not answer.goes_on
        traffic.counter.get().add(retries=short, downloaded_bytes=len(data))
        self._span, self._failed = min(2 * self._span, _LONGEST_REQUEST), False
        if not answer.goes_on or self._position + len(data) >= self.size:
            self.close()
        return data

    def close(self) -> None:
        answer, self._answer = self._answer, None
        if answer is not None:
            answer.close()


def _broke_off(error: BaseException) -> bool:
    """Whether an answer began and did not end. A busy or absent server is no reason for more, shorter requests."""
    names = ("ClientPayloadError", "IncompleteReadError", "ResponseStreamingError")
    return status_of(error) is None and (type(error).__name__ in names or "ends early" in str(error))
