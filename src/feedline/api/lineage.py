"""Which datasets were made from which.

A plan never changes, but MindSpore's `use_sampler` and `add_sampler` change a dataset in place, and with it every
pipeline that was built on it. Those are made again from the calls that made them.
"""

import itertools
import weakref
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

IN_PLACE = ("add_sampler", "use_sampler")


@dataclass
class Lineage:
    inputs: tuple[Any, ...] = ()
    make: Callable[[], Any] | None = None
    dependents: weakref.WeakSet[Any] = field(default_factory=weakref.WeakSet)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A copy of a dataset stands alone."""
        return Lineage, ()


class HasLineage:
    # A slot keeps it out of `vars`, and so out of the names of caches.
    __slots__ = ("_known_lineage",)
    _known_lineage: Lineage

    @property
    def _lineage(self) -> Lineage:
        if not hasattr(self, "_known_lineage"):
            self._known_lineage = Lineage()
        return self._known_lineage


def _datasets_in(arguments: list[Any]) -> Iterator[HasLineage]:
    for value in arguments:
        items = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else [value]
        yield from (item for item in items if isinstance(item, HasLineage))


def link(result: HasLineage, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Notes that this call gave `result`."""
    lineage = result._lineage
    lineage.inputs, lineage.make = tuple(_datasets_in([*args, *kwargs.values()])), lambda: function(*args, **kwargs)
    for dataset in lineage.inputs:
        dataset._lineage.dependents.add(result)


def own_changes(dataset: Any) -> list[Any]:
    """The calls that have changed it since it was made."""
    return [*itertools.takewhile(lambda call: call.name in IN_PLACE, reversed(dataset._calls))][::-1]


def remake_dependents(changed: HasLineage) -> None:
    for dependent in list(changed._lineage.dependents):
        fresh = dependent._lineage.make()
        for call in own_changes(dependent):
            getattr(fresh, call.name)(*call.args, **call.kwargs)
        vars(dependent).update({name: value for name, value in vars(fresh).items() if name != "_passes"})
        remake_dependents(dependent)
