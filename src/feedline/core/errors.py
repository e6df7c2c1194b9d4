"""What feedline raises and warns with, and which failures may be skipped."""

import errno
import importlib
import os
import sys
import warnings
from types import FrameType
from typing import Any

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep

_MACHINE_ERRNOS = frozenset(
    getattr(errno, name)
    for name in (
        *("EIO", "EMFILE", "ENFILE", "ENOMEM", "ENOSPC", "ESTALE", "EAGAIN", "ENOTCONN"),
        *("ENETDOWN", "ENETUNREACH", "EHOSTDOWN", "EHOSTUNREACH"),
    )
)


class DataError(Exception):
    """A sample could not be read or transformed. The original exception is its `__cause__`."""

    def __init__(self, message: str, operator: str | None = None, sample: str | None = None) -> None:
        super().__init__(message)
        self.operator = operator
        self.sample = sample


class FeedlineWarning(UserWarning):
    """The pipeline runs, but probably not as its author meant."""


class PipelineMistake(ValueError):
    """A failure that the pipeline causes, not the sample, so that skipping the sample would only hide it."""


def is_machine_fault(error: BaseException) -> bool:
    """Whether the same sample would have loaded on a healthy machine. Such failures are never skipped."""
    if isinstance(error, MemoryError | ConnectionError | TimeoutError | ImportError):
        return True
    if isinstance(error, OSError) and error.errno in _MACHINE_ERRNOS:
        return True
    return error.__cause__ is not None and error.__cause__ is not error and is_machine_fault(error.__cause__)


def explain_error(error: BaseException) -> str:
    """The cause as a clause. The type is left out where the message is a sentence of its own."""
    if isinstance(error, StopIteration):
        return "it raised StopIteration"
    text = str(error).rstrip(".")
    if text and isinstance(error, ValueError | TypeError | DataError):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def warn(message: str) -> None:
    """Warns from the user's line, however deep in the package the call is."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FeedlineWarning, stacklevel=level)


def require(module: str, extra: str, purpose: str) -> Any:
    """Imports an optional dependency, or says how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(f"{purpose} needs {module}. Install it with: pip install 'feedline[{extra}]'") from error
