"""A schema that the user states, and values made to fit it."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from feedline.formats.records.mindrecord.fields import NUMBERS, Field
from feedline.formats.writer import is_numeric, kind_of, plain


def parse_schema(content: Any) -> dict[str, Field]:
    if not isinstance(content, Mapping) or not content:
        raise TypeError(f'the schema must be a dict such as {{"label": {{"type": "int32"}}}}, not {content!r}')
    for name, entry in content.items():
        if not isinstance(name, str) or not re.fullmatch(r"\w+", name, re.ASCII):
            raise ValueError(f"a MindRecord field has only ASCII letters, digits and _, so rename {name!r}")
        if not isinstance(entry, Mapping) or set(entry) - {"shape"} != {"type"}:
            raise ValueError(f'field {name!r} must be a dict with a "type" and, for an array, a "shape", not {entry!r}')
        if entry["type"] not in (kinds := (*NUMBERS, "string", "bytes")):
            raise ValueError(f"the type of field {name!r} must be one of {', '.join(kinds)}, not {entry['type']!r}")
        if "shape" in entry and not (isinstance(entry["shape"], list | tuple) and entry["shape"]):
            raise ValueError(f"the shape of field {name!r} must be a list such as [-1, 4], not {entry['shape']!r}")
    return {name: Field.parse(name, entry) for name, entry in sorted(content.items())}


def fitted(field: Field, given: Any) -> Any:
    """The value in the field's type and shape. The only loss that it allows is the rounding of a float."""
    if field.type == "string":
        text = given.item() if isinstance(given, np.ndarray) and not given.ndim else given
        if isinstance(text, str):
            return text
    elif field.type == "bytes":
        if isinstance(data := plain(given), bytes):
            return data
    elif is_numeric(numbers := np.asarray(given)):
        with np.errstate(all="ignore"):
            cast = numbers.astype(field.type, copy=False)
        if (lost := cast != numbers if "int" in field.type else np.isinf(cast) != np.isinf(numbers)).any():
            raise ValueError(f"holds {numbers[lost][0]}, which {field.type} cannot hold")
        shape = field.shape or ()
        try:
            return cast.reshape(shape)
        except ValueError:
            raise ValueError(
                f"has the shape {numbers.shape}, which does not fit {list(shape) or 'one number'}"
            ) from None
    raise ValueError(f"is {kind_of(given)}, and the schema says {field.type}")
