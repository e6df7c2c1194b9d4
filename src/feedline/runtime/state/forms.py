"""Whether data from outside has the form that a TypedDict declares. Integers are counts, and so never negative."""

import functools
import math
import numbers
import types
import typing
from collections.abc import Mapping
from typing import Any

State = Mapping[str, Any]
"""The position of any cursor or feed. Each declares its own as a TypedDict, whose keys are part of the format."""

_fields = functools.cache(typing.get_type_hints)


def fits(value: Any, form: Any) -> bool:
    """It does not look inside a `State`, which is for the cursor beneath to judge."""
    origin, arguments = typing.get_origin(form), typing.get_args(form)
    if typing.is_typeddict(form):
        fields = _fields(form)
        keys_fit = isinstance(value, Mapping) and form.__required_keys__ <= value.keys() <= fields.keys()
        return keys_fit and all(fits(item, fields[name]) for name, item in value.items())
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, option) for option in arguments)
    if origin is list:
        return isinstance(value, list | tuple) and all(fits(item, arguments[0]) for item in value)
    if origin is dict:
        return isinstance(value, Mapping) and all(fits(item, arguments[1]) for item in value.values())
    if form is float:
        return isinstance(value, numbers.Real) and 0 <= float(value) < math.inf
    if origin is typing.Literal:
        return any(value is option for option in arguments)
    if form is int:
        return isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= 0
    return form is Any or isinstance(value, origin or form)
