"""Which cursor runs which node."""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from typing import Any, TypeVar

from feedline.plan.node import Node
from feedline.runtime import cursors
from feedline.runtime.cursor import Cursor, Scope, State

C = TypeVar("C", bound=Callable[[Any, Scope, State | None], Cursor])


@functools.singledispatch
def open_cursor(node: Node, scope: Scope, state: State | None) -> Cursor:
    raise NotImplementedError(f"{node.describe()} cannot run as a stream")


@functools.singledispatch
def may_fault(node: Node) -> bool:
    """Whether its cursor may yield marked rows, which a stage must take out before anyone looks at values."""
    return False


@functools.cache
def load_cursors() -> None:
    """Imports every module of this package, each of which registers its own cursors."""
    for module in pkgutil.iter_modules(cursors.__path__):
        importlib.import_module(f"{cursors.__name__}.{module.name}")


def cursor_for(kind: type[Node]) -> Callable[[C], C]:
    def register(cursor: C) -> C:
        open_cursor.register(kind, cursor)
        return cursor

    return register
