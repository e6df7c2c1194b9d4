"""What feedline raises and warns with, and which failures may be skipped."""

import contextlib
import errno
import functools
import importlib
import os
import pickle
import sys
import warnings
from inspect import ismemberdescriptor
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


class DataError(RuntimeError):
    """A sample could not be read or transformed.

    The original exception is its `__cause__`. It is also an instance of that exception's class, with its attributes,
    so an `except` clause that was written for the original still catches it.

    Args:
        message: the text that says what failed, where and why.
        operator: the name of the step that failed, if known. It is kept as an attribute.
        sample: the file or record that the sample came from, if known. It is kept as an attribute.
    """

    _original: type[Exception] | None = None

    def __init__(self, message: str, operator: str | None = None, sample: str | None = None) -> None:
        BaseException.__init__(self, message)
        self.operator = operator
        self.sample = sample


def data_error(message: str, operator: str, sample: str | None, cause: BaseException) -> DataError:
    """A `DataError` that is also of the class of `cause`, where Python lets the two be combined."""
    original = cause._original if isinstance(cause, DataError) else type(cause)
    error = DataError(message, operator, sample)
    # A loop would take these two for the end of the data.
    if original is not None and not issubclass(original, StopIteration | StopAsyncIteration):
        with contextlib.suppress(Exception):
            error = _combined(original, message, _attributes(cause) | vars(error))
    error.__cause__ = cause
    return error


def _attributes(error: BaseException) -> dict[str, Any]:
    """Those of built-in classes, such as `errno`, are not in the instance's dict."""
    members = (
        name for kind in type(error).__mro__ for name, member in vars(kind).items() if ismemberdescriptor(member)
    )
    found = {name: getattr(error, name) for name in members if hasattr(error, name)} | vars(error)
    return {name: value for name, value in found.items() if not name.startswith("__")}


@functools.lru_cache(maxsize=256)
def _combined_class(original: Any) -> type[DataError]:
    members = {"_original": original, "__str__": BaseException.__str__, "__reduce__": _reduce, "__module__": __name__}
    members["__setattr__"] = BaseException.__setattr__  # The original may be a frozen dataclass.
    return DataError if issubclass(DataError, original) else type("DataError", (DataError, original), members)


def _combined(original: Any, message: str, attributes: dict[str, Any]) -> DataError:
    kind = _combined_class(original)
    # The class's own constructors may want any arguments.
    base: Any = next(base for base in original.__mro__ if base.__module__ == "builtins")
    error: DataError = base.__new__(kind)
    error.args = (message,)
    for name, value in attributes.items():
        object.__setattr__(error, name, value)
    if isinstance(error, SyntaxError):
        error.msg = message  # A traceback shows this in place of `str(error)`.
    return error


def _reduce(error: DataError) -> tuple[Any, ...]:
    try:
        arguments = pickle.dumps((error._original, str(error), _attributes(error)))
    except Exception:
        return DataError, (str(error), error.operator, error.sample)
    return _unpickled, (arguments,), {"__notes__": list(getattr(error, "__notes__", []))}


def _unpickled(arguments: bytes) -> DataError:
    return _combined(*pickle.loads(arguments))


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
