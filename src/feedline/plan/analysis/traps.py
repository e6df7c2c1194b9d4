"""Warnings for pipelines that run, but almost surely not as their authors meant."""

from typing import Any

import numpy as np

from feedline.core.errors import warn
from feedline.core.source import Source
from feedline.plan.analysis.reshuffling import reshuffles
from feedline.plan.leaves import Read
from feedline.plan.node import Node, walk
from feedline.plan.orders import Permute, Repeat, Window
from feedline.plan.rowwise import Map, split_row_wise
from feedline.plan.structure import Reorder, order_of
from feedline.usercode.generators import own_generators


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


def warn_of_another_rate(node: Map) -> None:
    """For a map whose operators get a sound at a rate that an earlier operator has set."""
    if all(step._rate_needed is None for step in node.transforms):
        return
    rate = None
    for each in split_row_wise(node)[1]:
        if not (isinstance(each, Map) and (each is node or each.writes[:1] == node.reads[:1])):
            continue
        for step in each.transforms:
            if each is node and rate and step._rate_needed not in (None, rate):
                warn(f"{step.label} needs {step._rate_needed} Hz, and gets {rate} Hz. Decode or resample to that rate")
            rate = step._rate_after(rate)


def check_own_generators(nodes: list[Node], worker_init_fn: Any) -> bool:
    """For nodes whose user code runs on several workers: whether it has generators that we cannot seed."""
    found = own_generators([worker_init_fn, *(value for node in nodes for value in vars(node).values())], beyond=Node)
    if found.holder is not None and not found.reseeded:
        warn(
            f"{found.holder} holds a random generator of its own, and runs on several workers. Their "
            "draws will repeat, and depend on the worker count. Draw from the global `random`, `np.random` "
            "or `torch`, which are seeded for you, or use random_map"
        )
    return bool(found)
