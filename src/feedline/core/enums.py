"""The check for arguments that are members of an enumeration."""

import enum
from typing import Any, TypeVar

E = TypeVar("E", bound=enum.Enum)


def member(name: str, value: Any, kind: type[E]) -> E:
    """Also takes the member's name as text, and a member of MindSpore's enumeration of the same name."""
    key = value.name if isinstance(value, enum.Enum) and type(value).__name__ == kind.__name__ else value
    if isinstance(key, str) and key.upper() in kind.__members__:
        return kind[key.upper()]
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"{name} must be a {kind.__name__} ({', '.join(kind.__members__)}), not {value!r}")
