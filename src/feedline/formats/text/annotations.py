"""Reads the text files that describe a dataset, however an editor saved them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from feedline.core.errors import DataError
from feedline.io.files import File
from feedline.io.text import MARK, decode

_DECLARED = re.compile(rb"\s*<\?xml[^>]*encoding=[\"']([\w.-]+)")


def read_text(path: File) -> str:
    """UTF-8, UTF-16, UTF-32, or the encoding that an XML file declares."""
    data = path.read()
    declared = _DECLARED.match(data[:200])
    try:
        return decode(data, declared[1].decode() if declared else None)
    except ValueError as error:
        raise DataError(f"{path}, {error}.") from None


def read_lines(path: File) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, without the spaces around them, and their numbers."""
    # Not splitlines(), which also breaks at U+2029 and the like.
    lines = read_text(path).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return ((number, text) for number, line in enumerate(lines, 1) if (text := line.strip().lstrip(MARK)))


def parse_json(text: str, path: File, first_line: int = 1, **options: Any) -> Any:
    try:
        return json.loads(text, **options)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise DataError(f"{path}, {place}: it is not valid JSON: {error.msg}.") from None
    except (RecursionError, ValueError) as error:
        raise DataError(f"{path}, line {first_line}: its JSON cannot be read: {error}.") from None


def member(record: Any, key: str, *kinds: type) -> Any:
    """A required member of a JSON object. The caller adds the place to the ValueError."""
    if not isinstance(record, dict):
        raise ValueError(f"it is {record!r:.40}, where an object with {key!r} should be")
    if key not in record:
        raise ValueError(f"it has no {key!r}")
    if type(record[key]) not in kinds:
        words = {str: "text", list: "a list", dict: "an object", int: "an integer", float: "a number"}
        raise ValueError(f"its {key!r} is {record[key]!r:.40}, not {' or '.join(words[kind] for kind in kinds)}")
    return record[key]
