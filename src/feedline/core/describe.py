"""Text for parameters that is the same in every process and on every day. Fingerprints are made of it."""

import contextlib
import copy
import enum
import functools
import hashlib
import inspect
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from feedline.core import checks


def digest(*parts: bytes | str) -> str:
    hasher = hashlib.blake2b(digest_size=8)
    for part in parts:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        hasher.update(len(data).to_bytes(8, "little"))
        hasher.update(data)
    return hasher.hexdigest()


def qualified_name(value: Any) -> str:
    """Names a function or object. The module is left out, since a script is `__main__` only when run directly."""
    while isinstance(value, functools.partial):
        value = value.func
    return str(getattr(value, "__qualname__", None) or type(value).__qualname__)


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """For messages: "1 file", "2,048 files"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def describe(value: Any) -> str:
    if isinstance(value, Described):
        return repr(value)
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or value is ... or isinstance(value, bool | int | float | complex | str | bytes | slice | range):
        return _shortened(repr(value))
    if isinstance(value, np.ndarray):
        if value.size <= 16 or value.dtype.hasobject:
            return describe(value.tolist())
        return f"array({value.shape}, {digest(value.dtype.str, value.tobytes())})"
    if isinstance(value, list | tuple):
        return _shortened(f"[{', '.join(map(describe, value))}]")
    if isinstance(value, set | frozenset):
        return _shortened(f"{{{', '.join(sorted(map(describe, value)))}}}")
    if isinstance(value, Mapping):
        return _shortened(f"{{{', '.join(f'{describe(key)}: {describe(item)}' for key, item in value.items())}}}")
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if isinstance(value, np.dtype | type) or type(value).__module__.startswith("mindspore._c_expression"):
        # A type reads the same however it was spelled, since a plan file stores its name.
        with contextlib.suppress(TypeError):
            return repr(checks.dtype("", value).name)
    return qualified_name(value)


def _shortened(text: str) -> str:
    return text if len(text) <= 400 else f"{text[:60]}... {digest(text)}"


def own_copy(value: Any) -> Any:
    """An equal argument that shares no list, dict, set, array or tensor with this one."""
    kind = type(value)
    if kind in (list, tuple):
        return kind(value if set(map(type, value)) <= {str, int, float} else map(own_copy, value))
    if kind is dict:
        return {key: own_copy(item) for key, item in value.items()}
    if kind in (set, bytearray) or isinstance(value, np.ndarray):
        return copy.copy(value)
    return value.clone() if kind is getattr(sys.modules.get("torch"), "Tensor", None) else value


def _is_short(value: Any) -> bool:
    return len(value) <= 64 if type(value) is list else type(value) is np.ndarray and value.size <= 64


def _with_own_arguments(init: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(init)
    def initialize(self: Any, *args: Any, **kwargs: Any) -> None:
        given = (*args, *kwargs.values())
        args, kwargs = own_copy((args, kwargs))
        if type(self) in _BUILT_IN and type(self).__init__ is initialize:
            pairs = zip((*args, *kwargs.values()), given, strict=True)
            object.__setattr__(self, "_originals", [pair for pair in pairs if _is_short(pair[0])])
        if type(self).__init__ is initialize:
            object.__setattr__(self, "_call", (args, kwargs))
        init(self, *args, **kwargs)

    return initialize


_BUILT_IN: set[type] = set()


class Described:
    """Remembers its constructor's arguments, so that a subclass needs no code to be printed or fingerprinted.

    Each of feedline's own classes says `builtin=True` beside its bases. It is not inherited, since a user's subclass
    may be unsafe on threads, or compute something else than a kernel would.
    """

    _call: tuple[tuple[Any, ...], dict[str, Any]]
    _originals: Sequence[tuple[Any, Any]] = ()
    """Short lists and arrays, each with the one that it is a copy of. A cache's name tells which were one object."""
    _copies_arguments = True
    """The lists and arrays that a built-in one is given are copied, so that its caller may go on to change them."""

    def __init_subclass__(cls, builtin: bool = False, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if builtin:
            _BUILT_IN.add(cls)
            if cls._copies_arguments and "__init__" in vars(cls):
                cls.__init__ = _with_own_arguments(cls.__init__)  # type: ignore[method-assign]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        object.__setattr__(self, "_call", (args, kwargs))
        return self

    @property
    def builtin(self) -> bool:
        """Whether this is one of feedline's own classes. Your subclass of one is not."""
        return type(self) in _BUILT_IN

    @property
    def label(self) -> str:
        """The name in messages."""
        return type(self).__name__

    def given_arguments(self) -> dict[str, Any]:
        """The arguments that differ from their defaults, so that a parameter added later changes no fingerprint."""
        args, kwargs = self._call
        signature = inspect.signature(type(self).__init__)
        given = list(signature.bind(self, *args, **kwargs).arguments.items())[1:]
        return {name: value for name, value in given if not _is_default(value, signature.parameters[name].default)}

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={describe(value)}" for name, value in self.given_arguments().items())
        return f"{self.label}({arguments})"


def _is_default(value: Any, default: Any) -> bool:
    return default is not inspect.Parameter.empty and describe(value) == describe(default)
