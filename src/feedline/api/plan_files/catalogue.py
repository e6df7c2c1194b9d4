"""Every name that a plan file may use. Loading looks names up here and nowhere else."""

import enum
import functools
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from feedline.api.calls import step_methods
from feedline.core.describe import Described

VERSION = 1

LEFT_OUT = frozenset({"self", "storage_options", "callbacks"})
"""Storage options hold secrets, and can name code to load. The machine that runs a plan supplies its own. The
callbacks of `map` are always empty."""

_NEED_CODE = frozenset(
    {"GeneratorDataset", "SQLDataset", "filter", "flat_map", "map_rows", "random_map", "text.PythonTokenizer"}
)
_ABSTRACT = frozenset({"Dataset", "Sampler", "Source", "StreamSource", "Transform"})


@dataclass(frozen=True)
class Catalogue:
    sources: dict[str, Callable[..., Any]]
    steps: dict[str, Callable[..., Any]]
    objects: dict[str, type]
    enums: dict[str, type[enum.Enum]]

    @functools.cached_property
    def names(self) -> dict[type, str]:
        return {kind: name for name, kind in reversed([*self.objects.items(), *self.enums.items()])}


def exported() -> dict[str, Any]:
    package = sys.modules["feedline"]
    return {name: getattr(package, name) for name in package.__all__}


@functools.cache
def catalogue() -> Catalogue:
    public = exported()
    for family in ("transforms", "vision", "video", "text", "audio", "feature"):
        public |= {f"{family}.{name}": getattr(public[family], name) for name in public[family].__all__}
    classes = {
        name: kind for name, kind in public.items() if inspect.isclass(kind) and name not in _NEED_CODE | _ABSTRACT
    }
    return Catalogue(
        sources={name: kind for name, kind in classes.items() if issubclass(kind, public["Dataset"])}
        | {name: public[name] for name in ("mix", "from_arrow")},
        steps={name: method for name, method in step_methods(public["Dataset"]).items() if name not in _NEED_CODE},
        objects={name: kind for name, kind in classes.items() if issubclass(kind, Described)},
        enums={name: kind for name, kind in classes.items() if issubclass(kind, enum.Enum)},
    )


def parameters(target: Any) -> dict[str, inspect.Parameter]:
    found = inspect.signature(target.__init__ if inspect.isclass(target) else target).parameters
    plain = inspect.isclass(target) and target.__init__ is object.__init__
    return {} if plain else {name: parameter for name, parameter in found.items() if name not in LEFT_OUT}
