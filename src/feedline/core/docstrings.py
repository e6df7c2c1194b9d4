"""Lets many docstrings share the explanation of a parameter, which is then written once."""

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

T = TypeVar("T")

SHARED = ": shared; see help()."


def shared_args(origin: Mapping[str, str] | Callable[..., Any]) -> Callable[[T], T]:
    """Replaces each line such as `shuffle, num_samples: shared; see help().` under `Args:` by an entry for each name.

    Args:
        origin: the explanations by name, or a class or function whose own docstring has them.
    """

    def explain(target: T) -> T:
        if target.__doc__:  # `python -OO` drops docstrings.
            known = origin if isinstance(origin, Mapping) else _entries(origin.__doc__ or "")
            target.__doc__ = "\n".join(_expanded(line, known) for line in target.__doc__.split("\n"))
        return target

    return explain


def _entries(docstring: str) -> dict[str, str]:
    section = docstring.partition("Args:\n")[2].partition("\n\n")[0]
    indent = " " * (len(section) - len(section.lstrip()))
    return dict(re.findall(rf"^{indent}(\w+): (.*(?:\n{indent} .*)*)", section, re.MULTILINE))


def _expanded(line: str, known: Mapping[str, str]) -> str:
    if not line.endswith(SHARED):
        return line
    indent = " " * (len(line) - len(line.lstrip()))
    names = line.strip().removesuffix(SHARED).split(", ")
    return "\n".join(
        f"{indent}{name}: " + f"\n{indent}    ".join(map(str.strip, known[name].split("\n"))) for name in names
    )
