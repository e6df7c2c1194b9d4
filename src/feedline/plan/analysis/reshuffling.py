"""Plans derived from a plan by changing how it shuffles."""

import itertools
from dataclasses import replace

from feedline.core.rng import combine
from feedline.plan.leaves import Read, Scan
from feedline.plan.node import INFINITE, Node, rewrite, walk
from feedline.plan.orders import Permute, PermuteFiles, Window
from feedline.plan.structure import Merge, Reorder, order_of


def reshuffles(plan: Node) -> bool:
    """Whether its order changes with the seed or the epoch."""
    return any(node.reshuffles for node in walk(plan))


def _is_implicit_shuffle(node: Node) -> bool:
    order = order_of(node)
    return isinstance(order, Permute | Window) and order.implicit


def indexed_scan(scan: Scan, stream: Node | None) -> Node | None:
    source = None if scan.share else scan.source.indexed()
    if source is None:
        return None
    rows = Read(source, stream=stream)
    return Reorder(rows, Permute(implicit=True)) if scan.shuffle_parts else rows


def _for_good(node: Node) -> Node:
    """Files that a cache has indexed would now be indexed without it too."""
    return replace(node, stream=None) if isinstance(node, Read) and node.stream is not None else node


def with_random_access(node: Node) -> Node | None:
    """The same rows with their files indexed, or None if that would not give random access."""
    if node.indexed:
        return rewrite(node, _for_good) if any(_for_good(each) is not each for each in walk(node)) else node
    if isinstance(node, Scan):
        return indexed_scan(node, None)
    if node.drops_rows or not node.inputs:
        return None
    inputs = [found for child in node.inputs if (found := with_random_access(child)) is not None]
    if len(inputs) < len(node.inputs):
        return None
    result = node.with_inputs(inputs)
    return result if result.indexed else None


def fully_shuffled(node: Node) -> Node:
    if node.endless:
        raise ValueError("an endless dataset cannot be shuffled fully; shuffle before repeat, or give a buffer_size")
    return _shuffled_by_index(node) or Reorder(node, Window(INFINITE))


def _shuffled_by_index(node: Node) -> Node | None:
    if (indexed := with_random_access(node)) is not None:
        return Reorder(indexed, Permute())
    # Filtering a permutation leaves a permutation of the rest, so the shuffle can go first and needs no buffer.
    if node.ignores_order and (below := _shuffled_by_index(node.inputs[0])) is not None:
        return node.with_inputs([below])
    return None


def _without_default_shuffle(node: Node) -> Node:
    if _is_implicit_shuffle(node):
        return _without_default_shuffle(node.inputs[0])
    if node.row_wise or isinstance(node, Merge):
        return node.with_inputs([_without_default_shuffle(child) for child in node.inputs])
    return node


def fixed_order(plan: Node, seed: int) -> Node:
    """The plan in one order for every loader and epoch. A source's default shuffle goes, and `seed` fixes the rest."""
    numbers = itertools.count()

    def key() -> int:
        return combine(seed, "fixed", next(numbers))

    return rewrite(_without_default_shuffle(plan), lambda node: node.fixed(key))


def stored_order(plan: Node) -> Node:
    """The plan without the shuffles that change from epoch to epoch."""

    def strip(node: Node) -> Node:
        if isinstance(node, Reorder) and node.reshuffles and node.order.shuffles:
            return node.input
        return node.in_stored_order() if isinstance(node, Scan) else node

    return rewrite(plan, strip)


def across_files(plan: Node) -> Node | None:
    """The plan with a full shuffle for each one by files, as release 0.1.0 ran it, or None if it has none."""

    def widen(node: Node) -> Node:
        if isinstance(node, Reorder) and isinstance(node.order, PermuteFiles):
            return replace(node, order=Permute(node.order.implicit))
        return node

    return rewrite(plan, widen) if any(isinstance(order_of(node), PermuteFiles) for node in walk(plan)) else None
