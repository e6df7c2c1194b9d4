"""A graph from the user's arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from feedline.core.columns import Array
from feedline.formats.graph.structure import Elements, Feature, FeatureName, Graph, integers


def _sized(name: str, array: Array, count: int, vectors: bool = False) -> Array:
    if array.shape[:1] != (count,) or (array.ndim > 1 and not vectors):
        raise ValueError(
            f"{name} must have one {'row' if vectors else 'value'} for each of {count:,}, not {array.shape}"
        )
    return array


def _numbers(name: str, values: Any) -> Array:
    if (array := np.asarray(values)).dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold numbers, not {array.dtype.name} values")
    return array


def _features(kind: str, features: Any) -> dict[FeatureName, Array]:
    if features is None:
        return {}
    if not isinstance(features, Mapping) or not all(isinstance(name, int | str) for name in features):
        raise TypeError(f"{kind}_features must be a dict from a feature's number or name to an array")
    return {name: _numbers(f"{kind}_features[{name!r}]", values) for name, values in features.items()}


def _elements(kind: str, ids: Array, count: int, types: Any, features: dict[FeatureName, Array]) -> Elements:
    numbers = np.zeros(count, np.int64) if types is None else integers(f"{kind}_types", types)
    vectors = {}
    for name, values in features.items():
        _sized(f"{kind}_features[{name!r}]", values, count, vectors=True)
        vectors[name] = Feature(values[:, None] if values.ndim == 1 else values)
    return Elements(kind, _sized(f"{kind}_ids", ids, count), _sized(f"{kind}_types", numbers, count), vectors)


def graph_from_arrays(
    sources: Any,
    destinations: Any,
    node_ids: Any,
    node_types: Any,
    node_features: Any,
    edge_ids: Any,
    edge_types: Any,
    edge_weights: Any,
    edge_features: Any,
) -> Graph:
    starts = integers("sources", sources)
    count = len(_sized("sources", starts, starts.size))
    ends = _sized("destinations", integers("destinations", destinations), count)
    features = _features("node", node_features)
    described = [*features.values(), *([] if node_types is None else [integers("node_types", node_types)])]
    if node_ids is not None:
        ids = integers("node_ids", node_ids).copy()
    else:
        ids = np.arange(len(np.atleast_1d(described[0]))) if described else np.union1d(starts, ends)
    nodes = _elements("node", ids, ids.size, node_types, features)
    ids = np.arange(count) if edge_ids is None else integers("edge_ids", edge_ids).copy()
    edges = _elements("edge", ids, count, edge_types, _features("edge", edge_features))
    weights = np.ones(count) if edge_weights is None else _numbers("edge_weights", edge_weights).astype(np.float64)
    return Graph(nodes, edges, starts, ends, _sized("edge_weights", weights, count))
