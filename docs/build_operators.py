"""Writes operators.md from the docstrings, and draws its pictures. Run it as `python docs/build_operators.py`."""

import enum
import importlib
import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from feedline.core.describe import Described

DOCS = Path(__file__).resolve().parent
sys.path.insert(0, str(DOCS.parent))

from docs.pictures import audio, vision  # noqa: E402

MODULES = ("vision", "video", "audio", "text", "feature", "transforms")
PAINTERS = {"vision": vision, "audio": audio}
FOLDER = "operators"

INTRODUCTION = """\
# Operators

<!-- Written by build_operators.py from the docstrings. Change those, and run it again. -->

Pass operators to `dataset.map`, alone or in a list, or call one on a value. Each checks its arguments when it is made,
never changes its input, and draws only from its sample's own generator. [Extending feedline](extending.md) shows how
to write one.

In each picture the input is on the left. Several results of a random operator are different draws. A sound is shown as
its waveform above its spectrogram, and an array of floats is stretched to the visible range.
"""


def exported(module: str) -> dict[str, Any]:
    package = importlib.import_module(f"feedline.{module}")
    return {name: getattr(package, name) for name in sorted(package.__all__, key=str.lower)}


def _default(value: Any) -> str:
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, type) and issubclass(value, np.generic):
        return f"numpy.{np.dtype(value).name}"
    if isinstance(value, tuple):
        return f"({', '.join(map(_default, value))})"
    return f"{value:.4g}" if isinstance(value, float) and len(repr(value)) > 12 else repr(value)


def signature(name: str, function: Any) -> str:
    words: list[str] = []
    for parameter in inspect.signature(function).parameters.values() if function is not object.__init__ else ():
        if parameter.kind is parameter.KEYWORD_ONLY and not any(word.startswith("*") for word in words):
            words.append("*")
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        default = "" if parameter.default is parameter.empty else f"={_default(parameter.default)}"
        if parameter.name != "self":
            words.append(f"{stars}{parameter.name}{default}")
    lines = [f"{name}("]
    for at, word in enumerate(words):
        if len(lines[-1]) + len(word) > 98:
            lines[-1:] = [lines[-1].rstrip(), "    "]
        lines[-1] += word + (", " if at + 1 < len(words) else "")
    return "\n".join(lines) + ")"


def prose(item: Any) -> str:
    """A docstring as Markdown: a block such as `Args:` becomes a list."""
    if not item.__doc__:
        raise ValueError(f"{item} has no docstring")
    text = re.sub(r"^(Args|Attributes):\n", "", inspect.cleandoc(item.__doc__), flags=re.M)
    text = re.sub(r"^    (\*?\w+(?:, \w+)*): ", r"- `\1`: ", text, flags=re.M)
    return re.sub(r"^        (?=\S)", "  ", text, flags=re.M)


def _methods(kind: type) -> Iterator[tuple[str, Any]]:
    """Those for users: every documented one of a plain class, and an operator's class methods."""
    for name, method in inspect.getmembers(kind, inspect.isroutine):
        for_users = inspect.ismethod(method) or not hasattr(kind, "compute") or name.startswith("add_")
        if for_users and not name.startswith("_") and method.__doc__ and not hasattr(Described, name):
            yield name, method


def _entry(module: str, name: str, item: Any) -> Iterator[str]:
    yield f"### {module}.{name}"
    if isinstance(item, enum.EnumType):
        yield prose(item)
        yield ", ".join(f"`{member}`" for member in item.__members__)
        return
    yield f"```py\n{signature(name, item.__init__ if isinstance(item, type) else item)}\n```"
    yield prose(item)
    for method_name, method in _methods(item):
        yield f"```py\n{signature(f'{name}.{method_name}', method)}\n```"
        yield prose(method)
    if module in PAINTERS and hasattr(item, "compute"):
        yield f"![The effect of {name}]({FOLDER}/{module}-{name}.jpg)  \n`{PAINTERS[module].EXAMPLES[name].code}`"


def page() -> str:
    parts = [INTRODUCTION.rstrip(), " · ".join(f"[{module}](#feedline{module})" for module in MODULES)]
    for module in MODULES:
        items = exported(module)
        parts += [f"## feedline.{module}", prose(sys.modules[f"feedline.{module}"])]
        parts.append(", ".join(f"[{name}](#{module}{name.lower()})" for name in items))
        for name, item in items.items():
            parts += _entry(module, name, item)
    return "\n\n".join(parts) + "\n"


def pictures() -> Iterator[tuple[str, Image.Image]]:
    for module, painter in PAINTERS.items():
        for name, example in painter.EXAMPLES.items():
            yield f"{module}-{name}.jpg", painter.draw(example)


def main() -> None:
    (DOCS / "operators.md").write_text(page(), encoding="utf-8")
    drawn = dict(pictures())
    (DOCS / FOLDER).mkdir(exist_ok=True)
    for path in (DOCS / FOLDER).glob("*.jpg"):
        path.unlink()
    for name, picture in drawn.items():
        picture.save(DOCS / FOLDER / name, quality=80, optimize=True, subsampling=0)


if __name__ == "__main__":
    main()
