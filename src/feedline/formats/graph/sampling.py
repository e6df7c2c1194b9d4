"""Draws neighbours, non-neighbours and walks for many nodes at once, with no Python for each node."""

from collections.abc import Sequence

import numpy as np

from feedline.core.columns import Array
from feedline.core.rng import Rng
from feedline.formats.graph.structure import Adjacency, Graph, cumulative_shares, runs

_REJECTION_ROUNDS = 16


def _below(sizes: Array, rng: Rng) -> Array:
    return np.asarray(rng.randoms(sizes.size).reshape(sizes.shape) * sizes).astype(np.int64)


def _deal_shuffled(sizes: Array, count: int, rng: Rng) -> Array:
    rounds = -(-count // sizes)
    cards, decks = runs(np.zeros(rounds.sum(), np.int64), np.repeat(sizes, rounds))
    keys = decks << 31 | _below(np.full(len(decks), 2**31), rng)
    starts = np.cumsum(rounds * sizes) - rounds * sizes
    return np.asarray(cards[np.argsort(keys, kind="stable")][starts[:, None] + np.arange(count)])


def _deal_redrawn(sizes: Array, count: int, rng: Rng) -> Array:
    hands = _below(np.repeat(sizes[:, None], count, axis=1), rng)
    unsure = np.arange(len(sizes))
    while len(unsure):
        order = np.argsort(hands[unsure], axis=1, kind="stable")
        ascending = np.take_along_axis(hands[unsure], order, axis=1)
        rows, places = np.nonzero(ascending[:, 1:] == ascending[:, :-1])
        hands[unsure[rows], order[rows, places + 1]] = _below(sizes[unsure[rows]], rng)
        unsure = unsure[np.unique(rows)]
    return hands


def deal(sizes: Array, count: int, rng: Rng) -> Array:
    """`count` numbers below each size, none of which repeats before all were used; -1 where the size is 0.

    Small decks are shuffled whole. From large ones cards are drawn, and repeats drawn again, so that a node with a
    million neighbours costs no more than any other.
    """
    hands = np.full((len(sizes), count), -1)
    large = sizes > 3 * count
    small = ~large & (sizes > 0)
    hands[small] = _deal_shuffled(sizes[small], count, rng)
    hands[large] = _deal_redrawn(sizes[large], count, rng)
    return hands


def _by_share(cumulative: Array, starts: Array, sizes: Array, count: int, rng: Rng) -> Array:
    """`count` independent places in each run, in proportion to their weights; -1 where the run has no weight."""
    low, high = cumulative[starts, None], cumulative[starts + sizes, None]
    points = low + rng.randoms(len(starts) * count).reshape(-1, count) * (high - low)
    places = np.searchsorted(cumulative, np.minimum(points, np.nextafter(high, 0)), side="right") - 1
    return np.where(high > low, places, -1)


def _at(values: Array, places: Array) -> Array:
    return np.where(places < 0, -1, values[places]) if len(values) else np.full(places.shape, -1)


def neighbors(adjacency: Adjacency, nodes: Array, count: int, weighted: bool, rng: Rng) -> Array:
    starts, sizes = adjacency.spans(nodes)
    if weighted:
        return _at(adjacency.targets, _by_share(adjacency.cumulative, starts, sizes, count, rng))
    hands = deal(sizes, count, rng)
    return _at(adjacency.targets, np.where(hands < 0, -1, hands + starts[:, None]))


def non_neighbors(graph: Graph, nodes: Array, count: int, node_type: int, rng: Rng) -> Array:
    """Deals ranks among the allowed nodes, and then steps over the excluded ones, so nothing is drawn in vain."""
    members, adjacency = graph.members(node_type), graph.adjacency(node_type)
    places, owners = runs(*adjacency.spans(nodes))
    alike = np.flatnonzero(graph.nodes.types[nodes] == node_type)
    ranks = np.searchsorted(members, np.concatenate([adjacency.targets[places], nodes[alike]]))
    excluded = np.unique(np.concatenate([owners, alike]) * len(members) + ranks)
    sizes = np.bincount(excluded // len(members), minlength=len(nodes))
    hands = deal(len(members) - sizes, count, rng)
    # Less its place in its run, an excluded rank is the number of allowed nodes before it.
    thresholds = excluded - runs(np.zeros_like(sizes), sizes)[0]
    passed = np.searchsorted(thresholds, hands + np.arange(len(nodes))[:, None] * len(members), side="right")
    return _at(members, np.where(hands < 0, -1, hands + passed - (np.cumsum(sizes) - sizes)[:, None]))


def walks(graph: Graph, nodes: Array, meta_path: Sequence[int], home: float, away: float, rng: Rng) -> Array:
    path = np.full((len(nodes), 1 + len(meta_path)), -1)
    path[:, 0] = nodes
    for step, node_type in enumerate(meta_path):
        adjacency = graph.adjacency(node_type)
        if step == 0 or home == away == 1:
            path[:, step + 1] = _uniform(adjacency, path[:, step], rng)
        else:
            bias = _Bias(graph, node_type == meta_path[step - 1], 1 / home, 1 / away)
            path[:, step + 1] = bias.step(adjacency, path[:, step - 1], path[:, step], rng)
    return path


def _uniform(adjacency: Adjacency, nodes: Array, rng: Rng) -> Array:
    starts, sizes = adjacency.spans(nodes)
    return _at(adjacency.targets, np.where(sizes > 0, starts + _below(sizes, rng), -1))


class _Bias:
    """node2vec's step. Only if it goes to the same type as the step before can the two share candidates."""

    def __init__(self, graph: Graph, same_type: bool, back: float, onward: float) -> None:
        self._graph, self._same_type, self._back, self._onward = graph, same_type, back, onward

    def _weights(self, previous: Array, candidates: Array) -> Array:
        shared = self._same_type and self._graph.first_edges(previous, candidates) >= 0
        return np.where(candidates == previous, self._back, np.where(shared, 1.0, self._onward))

    def step(self, adjacency: Adjacency, previous: Array, current: Array, rng: Rng) -> Array:
        """Rejection costs the same at any degree. The few walks that it leaves weigh all their candidates."""
        chosen = np.full(len(current), -1)
        waiting = np.flatnonzero(adjacency.spans(current)[1])
        for _ in range(_REJECTION_ROUNDS):
            candidates = _uniform(adjacency, current[waiting], rng)
            bar = rng.randoms(len(waiting)) * max(self._back, self._onward, 1.0)
            accepted = bar < self._weights(previous[waiting], candidates)
            chosen[waiting[accepted]] = candidates[accepted]
            if not len(waiting := waiting[~accepted]):
                return chosen
        starts, sizes = adjacency.spans(current[waiting])
        places, owners = runs(starts, sizes)
        candidates = adjacency.targets[places]
        cumulative = cumulative_shares(self._weights(previous[waiting][owners], candidates), sizes)
        chosen[waiting] = candidates[_by_share(cumulative, np.cumsum(sizes) - sizes, sizes, 1, rng)[:, 0]]
        return chosen
