"""Warnings for pipelines that run, but almost surely not as their authors meant."""

import contextlib
import functools
import inspect
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from feedline.core.describe import qualified_name
from feedline.core.errors import warn
from feedline.core.source import Source
from feedline.plan.analysis.reshuffling import reshuffles
from feedline.plan.leaves import Read
from feedline.plan.node import Node, walk
from feedline.plan.orders import Permute, Repeat, Window
from feedline.plan.rowwise import split_row_wise
from feedline.plan.structure import Reorder, order_of


def warn_of_a_false_split(plan: Node, step: str) -> None:
    """For `take` and `skip`. A `take` alone on a source's default shuffle is only a look at some rows."""
    if plan.grouped or not reshuffles(plan) or any(isinstance(order_of(node), Repeat) for node in walk(plan)):
        return
    orders = [node.order for node in walk(plan) if isinstance(node, Reorder) and node.reshuffles]
    if step == "skip" or any(isinstance(order, Permute | Window) and not order.implicit for order in orders):
        warn(
            f"{step}() after a shuffle chooses other rows in each epoch, so as a split it leaks validation rows into "
            f"training. Use split(), or {step}() before the shuffle (sources take shuffle=False)"
        )


def warn_of_a_small_buffer(plan: Node, size: int) -> None:
    plan = split_row_wise(plan)[0]
    if not isinstance(plan, Read) or plan.user_code or size >= len(plan.source) / 2:
        return
    source = plan.source
    name = next((name for name in (*source.label_columns, "label") if name in source.columns), None)
    if name is None or (spec := plan.specs()[name]).shape != () or spec.dtype is None:
        return
    if type(source).whole_column is Source.whole_column:
        return  # It would have to read everything.
    labels = source.whole_column(name)
    runs = np.count_nonzero(labels[1:] != labels[:-1]) + 1
    if 1 < runs <= len(labels) / 2 and runs == len(np.unique(labels)):
        warn(
            f"shuffle({size}) is too small for {len(labels):,} rows that are sorted by class, so each batch will hold "
            "only a few classes. shuffle() without a size mixes them all, and costs no memory here"
        )


def _held(value: Any) -> Iterator[Any]:
    """Some of the objects that `value` refers to."""
    if inspect.isfunction(value):
        yield from (value.__globals__.get(name) for name in value.__code__.co_names)
        yield from value.__defaults__ or ()
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):
                yield cell.cell_contents
    elif inspect.ismethod(value):
        yield from (value.__self__, value.__func__)
    elif isinstance(value, functools.partial):
        yield from (value.func, *value.args, *value.keywords.values())
    elif isinstance(value, list | tuple):
        yield from value[:32]
    elif not (inspect.ismodule(value) or inspect.isclass(value) or isinstance(value, Node)):
        yield from list(getattr(value, "__dict__", {}).values())[:64]


def _is_own_generator(value: Any) -> bool:
    torch_generator = getattr(sys.modules.get("torch"), "Generator", random.Random)
    kinds = (np.random.Generator, np.random.RandomState, random.Random, torch_generator)
    of_modules = (getattr(function, "__self__", None) for function in (random.random, np.random.random))
    shared = (*of_modules, getattr(sys.modules.get("torch"), "default_generator", None))
    own = isinstance(value, kinds) and not isinstance(value, random.SystemRandom)
    return own and not any(value is generator for generator in shared)


def warn_of_own_generators(nodes: list[Node]) -> None:
    """For nodes whose user code runs on several workers."""
    level = [value for node in nodes for value in vars(node).values()]
    seen: set[int] = set()
    for _ in range(7):
        holders, level = [value for value in level[:500] if id(value) not in seen], []
        seen.update(map(id, holders))
        for holder in holders:
            held = list(_held(holder))
            if any(map(_is_own_generator, held)):
                warn(
                    f"{qualified_name(holder)} holds a random generator of its own, and runs on several workers. Their "
                    "draws will repeat, and depend on the worker count. Draw from the global `random`, `np.random` "
                    "or `torch`, which are seeded for you, or use random_map"
                )
                return
            level += held
