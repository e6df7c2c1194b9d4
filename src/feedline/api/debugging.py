"""Debug mode: hooks that see the values before and after each operation of a `map`."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from feedline.core.docstrings import shared_args
from feedline.core.transform import Transform
from feedline.plan.node import Node, rewrite
from feedline.plan.rowwise import Map, Op


class DebugHook:
    """Looks at the values in a `map` while debug mode is on. Subclass it, and define `compute`.

    Args:
        prev_op_name: the name of the operation that it watches. The pipeline sets it, on a copy for each place.

    Attributes:
        is_first_op: whether it sees that operation's input, and not its output.
    """

    prev_op_name: str | None = None
    is_first_op: bool | None = None

    def __init__(self, prev_op_name: str | None = None) -> None:
        self.prev_op_name = prev_op_name

    def __call__(self, *args: Any) -> tuple[Any, ...]:
        """Prints the place, and calls `compute`.

        Args:
            *args: a value for each column.
        """
        if self.prev_op_name:
            print(f"{'Input' if self.is_first_op else 'Output'} of {self.prev_op_name}:", flush=True)
        self.compute(args)
        return args

    def compute(self, *args: Any) -> Any:
        """Looks at one row. Its result is not used.

        Args:
            *args: one argument, as in MindSpore: the tuple of the columns' values.
        """
        raise NotImplementedError(f"{type(self).__name__} must define compute()")


def _outline(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        return f"{value.dtype} of shape {value.shape}"
    if isinstance(value, Image.Image):
        return f"PIL image, {value.mode}, {value.width} wide and {value.height} high"
    return type(value).__name__ + (f" of length {len(value)}" if hasattr(value, "__len__") else "")


@shared_args(DebugHook)
class PrintMetaDataHook(DebugHook):
    """Prints the type and shape of each value.

    Args:
        prev_op_name: shared; see help().
    """

    def compute(self, *args: Any) -> None:
        for number, value in enumerate(args[0]):
            print(f"  column {number}: {_outline(value)}", flush=True)


@shared_args(DebugHook)
class PrintDataHook(DebugHook):
    """Prints each value.

    Args:
        prev_op_name: shared; see help().
    """

    def compute(self, *args: Any) -> None:
        for number, value in enumerate(args[0]):
            print(f"  column {number}: {np.asarray(value) if isinstance(value, Image.Image) else value}", flush=True)


class _Watch(Transform, builtin=True):
    _copies_arguments = False

    def __init__(self, hooks: Sequence[DebugHook], watched: Transform, before: bool) -> None:
        self._hooks, self._watched = list(map(copy.copy, hooks)), watched
        for hook in self._hooks:
            hook.prev_op_name, hook.is_first_op = watched.label, before

    @property
    def user_code(self) -> bool:
        """Like its neighbour, so that functions in a row stay one step, and draw what they do without hooks."""
        return self._watched.user_code

    def compute(self, *values: Any) -> Any:
        for hook in self._hooks:
            hook(*values)
        return values

    def __repr__(self) -> str:
        return "debug hooks"


def with_hooks(plan: Node, hooks: Sequence[DebugHook]) -> Node:
    """`plan` is numbered already, so the hooks change no draw."""

    def watch(op: Op, before: bool = False) -> Op:
        return replace(op, transform=_Watch(hooks, op.transform, before))

    def watched(node: Node) -> Node:
        if not isinstance(node, Map) or not (ops := node.plain_ops):
            return node
        return replace(node, ops=(watch(ops[0], True), *(each for op in ops for each in (op, watch(op)))))

    return rewrite(plan, watched) if hooks else plan
