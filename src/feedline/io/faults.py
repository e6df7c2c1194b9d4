"""Faults that are not the data's, and the one policy for trying again after them."""

import contextlib
import errno
import logging
import random
import sys
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

from feedline.core.errors import PipelineMistake, is_machine_fault
from feedline.io import traffic
from feedline.io.paths import origin, shown, without_secrets

T = TypeVar("T")

PAUSES = (0.05, 0.25, 1.0, 2.0, 4.0, *[8.0] * 11)
"""Seconds between tries, give or take a quarter: over 70 in all. A disk and a refusal get the first three."""
LONGEST_RETRY_AFTER = 300.0

_SHORT_TRIES = 3
_TRIES_IN_SILENCE = 5
# The clients share no base class, and importing them all to name their errors would need them all installed.
_NETWORK_ERRORS = {"ClientConnectionError", "ClientPayloadError", "HTTPClientError", "ConnectionError"}
_NETWORK_ERRORS |= {"IncompleteReadError", "ResponseStreamingError", "FSTimeoutError", "TransportError"}
_PASSING_CODES = {"RequestTimeout", "SlowDown", "Throttling", "ThrottlingException"}
_TOKEN_CODES = {"ExpiredToken", "InvalidToken", "TokenRefreshRequired"}

_log = logging.getLogger("feedline")
_jitter = random.SystemRandom()  # The global generator belongs to the user's code.
_closed_until: dict[str, float] = {}
"""For each host that has sent Retry-After. All requests to it wait, not only the one that was told to."""
_warned_at: dict[str, float] = {}
_patient = ContextVar("patient", default=True)


class FileChanged(PipelineMistake):
    """A file is no longer what the dataset found. No sample is to blame, so none is skipped."""

    def __init__(self, name: str, size: int | None = None, size_now: int | None = None) -> None:
        super().__init__(name, size, size_now)

    def __str__(self) -> str:
        name, size, size_now = self.args
        sizes = "" if size_now in (None, size) else f" (from {size:,} to {size_now:,} bytes)"
        return f"{name} has changed{sizes} since the dataset was made; make the dataset again"


class Refused(ConnectionError, PermissionError):
    """The store does not accept the credentials. That is no sample's fault either."""


class Unwanted(ConnectionAbortedError):
    """Nobody waits for a request any more."""


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _answer(error: BaseException) -> tuple[int | None, str, Any]:
    """The HTTP status behind an error of any client, the store's own code for it, and the answer's headers."""
    for cause in _causes(error):
        response = getattr(cause, "response", None)
        if isinstance(response, dict) and "ResponseMetadata" in response:
            facts, code = response["ResponseMetadata"], response.get("Error", {}).get("Code", "")
            return facts.get("HTTPStatusCode"), code, facts.get("HTTPHeaders") or {}
        own = "code" if type(cause).__name__ == "HttpError" else "status"  # That of gcsfs.
        for holder, name in ((cause, own), (cause, "status_code"), (response, "status_code")):
            if isinstance(status := getattr(holder, name, None), int) and 400 <= status < 600:
                return status, "", getattr(holder, "headers", None) or {}
    return None, "", {}


def status_of(error: BaseException) -> int | None:
    return _answer(error)[0]


def may_pass(error: BaseException) -> bool:
    import ssl

    status, code, _ = _answer(error)
    if status is not None:
        return status >= 500 or status in (408, 429) or code in _PASSING_CODES
    return not any(isinstance(cause, ssl.CertificateError | Refused | Unwanted) for cause in _causes(error)) and any(
        _NETWORK_ERRORS & {kind.__name__ for kind in type(cause).__mro__}
        or (isinstance(cause, OSError) and (is_machine_fault(cause) or cause.errno == errno.EBUSY))
        for cause in _causes(error)
    )


def is_refusal(error: BaseException) -> bool:
    status, code, _ = _answer(error)
    return status in (401, 403) or code in _TOKEN_CODES or isinstance(error, PermissionError)


def _retry_after(error: BaseException) -> float:
    """The header holds seconds or a date."""
    import email.utils

    headers = _answer(error)[2]
    text = headers.get("retry-after") or headers.get("Retry-After") or ""
    with contextlib.suppress(ValueError):
        seconds = (
            float(text) if text[:1].isdigit() else email.utils.parsedate_to_datetime(text).timestamp() - time.time()
        )
        return min(seconds, LONGEST_RETRY_AFTER)
    return 0.0


def _exiting() -> bool:
    """Python waits for the threads that read ahead before any `atexit` function could end their pass."""
    return bool(getattr(sys.modules.get("concurrent.futures.thread"), "_shutdown", False))


def _wait(seconds: float, wanted: Callable[[], bool]) -> None:
    end = time.monotonic() + seconds
    while wanted():
        if (left := end - time.monotonic()) <= 0:
            return
        if _exiting():
            break
        time.sleep(min(left, 0.25))
    raise Unwanted


def _cause(error: BaseException, url: str) -> str:
    if isinstance(error, FileNotFoundError):
        error = error.__cause__ or error
    return without_secrets(f"{type(error).__name__}: {error}".replace(url, shown(url))).partition("\n")[0]


def _final(error: Exception, url: str, place: str, tries: int) -> Exception:
    """Whatever a store or its client raises, only a missing object or bad content may pass for a bad sample."""
    if is_refusal(error):
        return Refused(f"{shown(url)} was refused{place}; its credentials may have expired. {_cause(error, url)}")
    # fsspec calls a file missing whenever an HTTP server fails to describe it.
    if isinstance(error, FileNotFoundError | IsADirectoryError) and not may_pass(error):
        return error if without_secrets(str(error)) == str(error) else type(error)(without_secrets(str(error)))
    of_the_client = type(error).__module__.startswith(("aiohttp", "botocore", "aiobotocore", "obstore", "http"))
    if of_the_client or isinstance(error, OSError) or may_pass(error) or status_of(error):
        times = f" {tries} times" if tries > 1 else ""
        return ConnectionError(f"{shown(url)} failed{times}{place}: {_cause(error, url)}")
    return error


@contextlib.contextmanager
def trying_once() -> Iterator[None]:
    """For reads that only improve a message, which may be about an outage."""
    outer = _patient.set(False)
    try:
        yield
    finally:
        _patient.reset(outer)


def retrying(action: Callable[[], T], url: str = "", place: str = "", wanted: Callable[[], bool] | None = None) -> T:
    """Calls `action` again after faults that may pass. The last fault of a `url` becomes a ConnectionError.

    With `wanted`, it is a download: it ends once that is false, and tries again after a refusal, for new credentials.
    """
    failed = 0
    while True:
        if _closed_until and url and (left := _closed_until.get(origin(url), 0.0) - time.monotonic()) > 0:
            _wait(left + _jitter.uniform(0, 0.25), wanted or (lambda: True))
            continue
        try:
            return action()
        except Exception as error:
            failed += 1
            passes = may_pass(error)
            tries = len(PAUSES) if passes and url else _SHORT_TRIES if passes or (wanted and is_refusal(error)) else 0
            if failed > tries or not _patient.get():
                if not url or (final := _final(error, url, place, failed)) is error:
                    raise
                break
            pause = PAUSES[max(failed - 1, getattr(error, "least_pause", 0))] * _jitter.uniform(0.75, 1.25)
            if url:
                _note(error, url, failed)
        _wait(pause, wanted or (lambda: True))
    # Raised out here, it has no link to the client's error, whose text may hold a signature.
    raise final


def _note(error: Exception, url: str, failed: int) -> None:
    traffic.counter.get().add(retries=1)
    host, now = origin(url), time.monotonic()
    if (seconds := _retry_after(error)) > 0:
        _closed_until[host] = max(_closed_until.get(host, 0.0), now + seconds)
    aloud = (failed >= _TRIES_IN_SILENCE or seconds > 10) and now - _warned_at.get(host, -60.0) >= 60
    if aloud:
        _warned_at[host] = now
    _log.log(logging.WARNING if aloud else logging.DEBUG, "trying %s again after %s", shown(url), _cause(error, url))
