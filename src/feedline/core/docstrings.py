"""Lets many docstrings share the explanation of a parameter, which is then written once."""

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
            lines = target.__doc__.split("\n")
            target.__doc__ = "\n".join(_expanded(line, known) if line.endswith(SHARED) else line for line in lines)
        return target

    return explain


def _entries(docstring: str) -> dict[str, str]:
    section = docstring.partition("Args:\n")[2].partition("\n\n")[0]
    deeper = " " * (len(section) - len(section.lstrip()) + 1)
    found: dict[str, str] = {}
    name = ""
    for line in section.split("\n"):
        if line.startswith(deeper):
            found[name] += f"\n{line}"
        else:
            name, _, text = line.strip().partition(": ")
            found[name] = text
    return found


def _expanded(line: str, known: Mapping[str, str]) -> str:
    indent = " " * (len(line) - len(line.lstrip()))
    names = line.strip().removesuffix(SHARED).split(", ")
    return "\n".join(
        f"{indent}{name}: " + f"\n{indent}    ".join(map(str.strip, known[name].split("\n"))) for name in names
    )
