"""Tells the users' objects in a plan that a pass starts."""

from feedline.core.rng import combine
from feedline.plan.leaves import Iterate, Read
from feedline.plan.node import Node, walk
from feedline.usercode.objects import EpochHooks, IndexedObject
from feedline.usercode.seeding import IteratorContext


def _hooks(node: Node) -> EpochHooks | None:
    if isinstance(node, Read) and isinstance(node.source, IndexedObject):
        return node.source.hooks
    return node.on_epoch if isinstance(node, Iterate) and isinstance(node.on_epoch, EpochHooks) else None


def begin_epoch(plan: Node, seed: int, epoch: int) -> None:
    """An object with `on_epoch_end` goes through each epoch that it has missed, with the draws of that epoch."""
    for node in walk(plan):
        if not (hooks := _hooks(node)):
            node.begin_epoch(epoch)
            continue
        for each in hooks.way_to(epoch):
            # Not by node, so that objects which reshuffle alike, such as images and their labels, stay aligned.
            with IteratorContext(combine(seed, each, "hooks"), each):
                hooks(each)
