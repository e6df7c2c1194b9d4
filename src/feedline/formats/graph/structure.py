"""A directed graph with typed nodes and edges, as compressed adjacency arrays.

Users name nodes and edges by id. In here they are rows, counted from 0 in the given order, and the row -1 is "none".
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.core.columns import Array

FeatureName = int | str


def integers(name: str, values: Any) -> Array:
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} must be an array or a list of integers, and its rows differ in length") from None
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers of at most 64 bits, not {array.dtype.name} values")
    if array.size and array.dtype == np.uint64 and array.max() >= 2**63:
        raise ValueError(f"{name} holds {array.max()}, which does not fit int64")
    return array.astype(np.int64, copy=False)


def runs(starts: Array, sizes: Array) -> tuple[Array, Array]:
    """The places in runs of these starts and sizes, one run after another, and the number of each place's run."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return np.arange(len(owners)) + (starts - np.cumsum(sizes) + sizes)[owners], owners


def find(ascending: Array, wanted: Array) -> Array:
    """The first place of each wanted value, or -1."""
    if not len(ascending):
        return np.full(wanted.shape, -1)
    places = np.minimum(np.searchsorted(ascending, wanted), len(ascending) - 1)
    return np.where(ascending[places] == wanted, places, -1)


@dataclass(frozen=True)
class Feature:
    """`values` has a vector for each of `rows`, which ascend, or for every row if that is None."""

    values: Array
    rows: Array | None = None

    def of(self, rows: Array) -> Array:
        places = rows if self.rows is None else find(self.rows, rows)
        if not len(self.values):
            return np.zeros((*rows.shape, *self.values.shape[1:]), self.values.dtype)
        result: Array = self.values.take(places, axis=0)
        result[places < 0] = 0
        return result


class Elements:
    """The nodes, or the edges: their ids, types and features."""

    def __init__(self, kind: str, ids: Array, types: Array, features: Mapping[FeatureName, Feature]) -> None:
        self.kind, self.types, self.features = kind, types, dict(features)
        self._order: Array | None = None if (ids[1:] > ids[:-1]).all() else np.argsort(ids, kind="stable")
        self._ascending = ids if self._order is None else ids[self._order]
        for repeated in self._ascending[1:][self._ascending[1:] == self._ascending[:-1]][:1]:
            raise ValueError(f"two {kind}s have the id {repeated}")
        if (ids == -1).any():
            raise ValueError(f'a {kind} has the id -1, which stands for "none"')
        narrow = not len(ids) or (self._ascending[0] >= -(2**31) and self._ascending[-1] < 2**31)
        # The last id is what the row -1 finds.
        self._ids = np.append(ids, -1).astype(np.int32 if narrow else np.int64)
        self.counts: dict[int, int] = dict(
            zip(*(a.tolist() for a in np.unique(types, return_counts=True)), strict=True)
        )

    def __len__(self) -> int:
        return len(self.types)

    def ids(self, rows: Array) -> Array:
        return np.asarray(self._ids[rows])

    def rows(self, ids: Array) -> Array:
        """-1 for an id that is unknown."""
        if len(self) and int(self._ascending[-1]) - int(self._ascending[0]) == len(self) - 1:
            first, last = self._ascending[[0, -1]]
            places = np.where((ids >= first) & (ids <= last), ids - first, -1)
        else:
            places = find(self._ascending, ids)
        return places if self._order is None else np.where(places < 0, -1, self._order[places])


@dataclass(frozen=True)
class Adjacency:
    """The edges into nodes of one type, grouped by source, and in their given order within a source."""

    offsets: Array
    targets: Array
    weights: Array

    def spans(self, nodes: Array) -> tuple[Array, Array]:
        """Where each node's edges start, and how many there are."""
        starts = self.offsets[nodes]
        return starts, np.where(nodes < 0, 0, self.offsets[nodes + 1] - starts)

    @functools.cached_property
    def cumulative(self) -> Array:
        return cumulative_shares(self.weights, np.diff(self.offsets))


def cumulative_shares(weights: Array, sizes: Array) -> Array:
    """A running sum from 0, in which each run of weights adds up to 1, so that heavy runs do not drown light ones."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    totals = np.bincount(owners, weights, len(sizes))
    return np.concatenate([[0.0], np.cumsum(weights / np.where(totals > 0, totals, 1)[owners])])


class Graph:
    def __init__(self, nodes: Elements, edges: Elements, sources: Array, destinations: Array, weights: Array) -> None:
        if not len(nodes):
            raise ValueError("the graph has no nodes")
        self.nodes, self.edges, self.weights = nodes, edges, weights
        self.sources, self.destinations = nodes.rows(sources), nodes.rows(destinations)
        for edge in np.flatnonzero((self.sources < 0) | (self.destinations < 0))[:1]:
            missing = sources[edge] if self.sources[edge] < 0 else destinations[edge]
            ends = f"{sources[edge]} to {destinations[edge]}"
            raise ValueError(f"edge {edges.ids(edge)} leads from {ends}, but there is no node {missing}")
        for edge in np.flatnonzero(~((weights >= 0) & (weights < np.inf)))[:1]:
            raise ValueError(f"edge {edges.ids(edge)} has the weight {weights[edge]}, not a finite number from 0 up")
        self._adjacency: dict[int, Adjacency] = {}
        self._members: dict[int, Array] = {}

    def members(self, node_type: int) -> Array:
        if node_type not in self._members:
            self._members[node_type] = np.flatnonzero(self.nodes.types == node_type)
        return self._members[node_type]

    def adjacency(self, node_type: int) -> Adjacency:
        if node_type not in self._adjacency:
            edges = np.flatnonzero(self.nodes.types[self.destinations] == node_type)
            edges = edges[np.argsort(self.sources[edges], kind="stable")]
            offsets = np.concatenate([[0], np.cumsum(np.bincount(self.sources[edges], minlength=len(self.nodes)))])
            self._adjacency[node_type] = Adjacency(offsets, self.destinations[edges], self.weights[edges])
        return self._adjacency[node_type]

    @functools.cached_property
    def _pairs(self) -> tuple[Array, Array]:
        keys = self.sources * len(self.nodes) + self.destinations
        order = np.argsort(keys, kind="stable")
        return keys[order], np.append(order, -1)

    def first_edges(self, sources: Array, destinations: Array) -> Array:
        keys, edges = self._pairs
        return np.asarray(edges[find(keys, sources * len(self.nodes) + destinations)])
