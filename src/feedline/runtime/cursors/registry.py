"""Which cursor runs which node."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from feedline.plan.node import Node
from feedline.runtime.cursor import Cursor, Scope, State

C = TypeVar("C", bound=Callable[[Any, Scope, State | None], Cursor])


@functools.singledispatch
def open_cursor(node: Node, scope: Scope, state: State | None) -> Cursor:
    raise NotImplementedError(f"{node.describe()} cannot run as a stream")


@functools.singledispatch
def may_fault(node: Node) -> bool:
    """Whether its cursor may yield marked rows, which a stage must take out before anyone looks at values."""
    return False


def cursor_for(kind: type[Node]) -> Callable[[C], C]:
    def register(cursor: C) -> C:
        open_cursor.register(kind, cursor)
        return cursor

    return register
