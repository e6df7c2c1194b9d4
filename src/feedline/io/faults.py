"""Faults that are not the data's, and the one policy for trying again after them."""

import errno
import time
from collections.abc import Callable
from typing import TypeVar

from feedline.core.errors import PipelineMistake, is_machine_fault
from feedline.io.paths import shown

T = TypeVar("T")

PAUSES = (0.05, 0.25, 1.0, 3.0, 8.0)
"""Seconds between tries. A disk gets the first three."""

# The clients share no base class, and importing them all to name their errors would need them all installed.
_NETWORK_ERRORS = {"ClientConnectionError", "ClientPayloadError", "HTTPClientError", "ConnectionError"}
_NETWORK_ERRORS |= {"IncompleteReadError", "ResponseStreamingError", "FSTimeoutError"}


class FileChanged(PipelineMistake):
    """A file is no longer what the dataset found. No sample is to blame, so none is skipped."""

    def __init__(self, name: str, size: int | None = None, size_now: int | None = None) -> None:
        super().__init__(name, size, size_now)

    def __str__(self) -> str:
        name, size, size_now = self.args
        sizes = "" if size_now in (None, size) else f" (from {size:,} to {size_now:,} bytes)"
        return f"{name} has changed{sizes} since the dataset was made; make the dataset again"


def may_pass(error: BaseException | None) -> bool:
    while error is not None:
        if isinstance(status := getattr(error, "status", None), int):
            return status >= 500 or status in (408, 429)
        if _NETWORK_ERRORS & {kind.__name__ for kind in type(error).__mro__}:
            return True
        if isinstance(error, OSError) and (is_machine_fault(error) or error.errno == errno.EBUSY):
            return True
        error = error.__cause__
    return False


def retrying(action: Callable[[], T], url: str = "", place: str = "") -> T:
    """Calls `action` again after faults that may pass. The last fault of a `url` becomes a ConnectionError."""
    failed = 0
    while True:
        try:
            return action()
        except Exception as error:
            failed += 1
            if not may_pass(error) or (not url and failed > 3):
                raise
            if failed > len(PAUSES):
                cause = f"{type(error).__name__}: {error}".replace(url, shown(url))
                raise ConnectionError(f"{shown(url)} failed {failed} times{place}: {cause}") from error
            time.sleep(PAUSES[failed - 1])
