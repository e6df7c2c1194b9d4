"""A graph in memory, and the queries that GNN training makes of it."""

import enum
import os
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from feedline.core import checks, config, workspace
from feedline.core.columns import Array
from feedline.core.rng import Rng, combine
from feedline.formats.graph import sampling
from feedline.formats.graph.from_arrays import graph_from_arrays
from feedline.formats.graph.from_records import graph_from_records
from feedline.formats.graph.structure import Elements, FeatureName, Graph, integers, runs
from feedline.formats.records.mindrecord.source import MindRecord
from feedline.io.files import Paths, StorageOptions, file_path
from feedline.io.paths import local_path

E = TypeVar("E", bound=enum.IntEnum)
Seed = int | np.random.Generator | None


class OutputFormat(enum.IntEnum):
    """The layouts of `GraphData.get_all_neighbors`.

    Attributes:
        NORMAL: a row for each node, with the node itself, its neighbours, and then -1 as padding.
        COO: a (node, neighbour) pair for each edge.
        CSR: two arrays: where each node's neighbours start, and all the neighbours.
    """

    NORMAL = 0
    COO = 1
    CSR = 2


class SamplingStrategy(enum.IntEnum):
    """How `GraphData.get_sampled_neighbors` draws.

    Attributes:
        RANDOM: draws evenly, and repeats a neighbour only after all were used.
        EDGE_WEIGHT: draws independently, in proportion to the weights of the edges.
    """

    RANDOM = 0
    EDGE_WEIGHT = 1


def _member(name: str, value: Any, kind: type[E]) -> E:
    if isinstance(value, int) and value in list(kind):
        return kind(value)
    raise ValueError(f"{name} must be one of {', '.join(f'{kind.__name__}.{m.name}' for m in kind)}, not {value!r}")


def _ids(name: str, values: Any) -> Array:
    if not (ids := integers(name, values)).size:
        raise ValueError(f"{name} must not be empty")
    return ids


def _rows(name: str, values: Any, elements: Elements, pairs: bool = False) -> Array:
    ids = _ids(name, values)
    if ids.ndim == 0 or ids.shape[1:] != ((2,) if pairs else ()):
        expected = "(source, destination) pairs" if pairs else "ids"
        raise ValueError(f"{name} must be a list of {expected}, not of shape {ids.shape}")
    rows = elements.rows(ids)
    if (rows < 0).any():
        raise ValueError(f"{name} holds {ids[rows < 0][0]}, but the graph has no {elements.kind} with that id")
    return rows


def _type(name: str, value: Any, elements: Elements) -> int:
    return checks.choice(name, checks.integer(name, value), elements.counts)


def _steps(name: str, values: Any, most: int) -> tuple[Any, ...]:
    if not 1 <= len(steps := checks.sequence(name, values)) <= most:
        raise ValueError(f"{name} must have 1 to {most} items, not {len(steps)}")
    return steps


def _features(name: str, ids: Any, feature_types: Any, elements: Elements) -> list[Array]:
    rows = elements.rows(_ids(name, ids))
    if not (wanted := checks.sequence("feature_types", feature_types)):
        raise ValueError("feature_types must not be empty")
    if unknown := [feature for feature in wanted if feature not in elements.features]:
        raise ValueError(f"the {elements.kind}s have no feature {unknown[0]!r}, only {_feature_names(elements)}")
    return [elements.features[feature].of(rows) for feature in wanted]


def _feature_names(elements: Elements) -> list[FeatureName]:
    return sorted(elements.features, key=lambda name: (isinstance(name, str), name))


class GraphData:
    """A directed graph with typed nodes and edges, from a MindRecord dataset with a row for each.

    Ids come back as int32, or as int64 if the graph has larger ones, and -1 stands for "none". A node's neighbours
    are the destinations of its edges, in the order of the edges.

    The random queries take a `seed`, which may also be a NumPy generator. Without one, each call draws anew: inside
    a pipeline by the loader's seed and the sample, and outside it by the graph's `seed` or `config.set_seed`.

    Args:
        dataset_file: the path or URL of a MindRecord graph file. Any one shard stands for all of them.
        num_parallel_workers: checked, but without effect here.
        working_mode: must be "local", since each process holds the whole graph in its own memory.
        hostname: accepted and ignored, since there is no graph server.
        port: accepted and ignored, since there is no graph server.
        num_client: accepted and ignored, since there is no graph server.
        auto_shutdown: accepted and ignored, since there is no graph server.
        seed: the seed of random queries outside a pipeline. By default it comes from `config.set_seed`.
        storage_options: the settings for reading URLs, as a dict in the form of fsspec.
    """

    def __init__(
        self,
        dataset_file: Paths,
        num_parallel_workers: int | None = None,
        working_mode: str = "local",
        hostname: str = "127.0.0.1",
        port: int = 50051,
        num_client: int = 1,
        auto_shutdown: bool = True,
        *,
        seed: int | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        checks.optional_integer("num_parallel_workers", num_parallel_workers, 1)
        if working_mode != "local":
            raise ValueError(f'working_mode must be "local", not {working_mode!r}: each process holds the graph itself')
        records = MindRecord(dataset_file, storage_options=storage_options)
        self._hold(graph_from_records(records, records.shards[0].file.name), seed)

    def _hold(self, graph: Graph, seed: int | None) -> Self:
        self._graph = graph
        self._seed = checks.optional_integer("seed", seed, 0, 2**64 - 1)
        self._calls: tuple[int | None, int] = (None, 0)
        return self

    @classmethod
    def from_arrays(
        cls,
        sources: ArrayLike,
        destinations: ArrayLike,
        *,
        node_ids: ArrayLike | None = None,
        node_types: ArrayLike | None = None,
        node_features: Mapping[Any, ArrayLike] | None = None,
        edge_ids: ArrayLike | None = None,
        edge_types: ArrayLike | None = None,
        edge_weights: ArrayLike | None = None,
        edge_features: Mapping[Any, ArrayLike] | None = None,
        seed: int | None = None,
    ) -> Self:
        """Makes a graph from arrays with an entry for each edge or node.

        Args:
            sources: the id of the node at which each edge starts.
            destinations: the id of the node at which each edge ends. For an undirected graph, list both directions.
            node_ids: the id of each node. By default they count from 0 if the nodes have types or features, and
                otherwise are those that the edges name.
            node_types: an integer type for each node. By default all are 0.
            node_features: `{number or name: array}`, with a row for each node. The arrays are not copied.
            edge_ids: the id of each edge. By default they count from 0.
            edge_types: an integer type for each edge. By default all are 0.
            edge_weights: a weight for each edge, for `SamplingStrategy.EDGE_WEIGHT`. By default all are 1.
            edge_features: `{number or name: array}`, with a row for each edge. The arrays are not copied.
            seed: the seed of random queries outside a pipeline.

        Example:
            >>> import feedline as fl
            >>> graph = fl.GraphData.from_arrays([0, 0, 1], [1, 2, 2])
            >>> graph.get_all_neighbors([0, 1], 0).tolist()
            [[0, 1, 2], [1, 2, -1]]
        """
        nodes, edges = (node_ids, node_types, node_features), (edge_ids, edge_types, edge_weights, edge_features)
        return cls.__new__(cls)._hold(graph_from_arrays(sources, destinations, *nodes, *edges), seed)

    @classmethod
    def from_sql(
        cls,
        database: str | os.PathLike[str],
        nodes: str = "nodes",
        edges: str = "edges",
        *,
        node_id: str = "id",
        source: str = "source",
        destination: str = "destination",
        seed: int | None = None,
    ) -> Self:
        """Makes a graph from two tables or views in a SQLite file.

        Both tables may have a column `type`, and the edges also `id` and `weight`. Every other column of numbers, or of
        JSON lists of numbers, is a feature under the column's name: int64, or float32 if any is not an integer.

        Args:
            database: the path of the SQLite file.
            nodes: the name of the table with a row for each node.
            edges: the name of the table with a row for each edge.
            node_id: the column of `nodes` that holds the ids.
            source: the column of `edges` with the node at which an edge starts.
            destination: the column of `edges` with the node at which an edge ends.
            seed: the seed of random queries outside a pipeline.
        """
        from feedline.formats.graph.from_tables import graph_from_tables

        names = {"nodes": nodes, "edges": edges, "node_id": node_id, "source": source, "destination": destination}
        texts = [checks.instance(argument, name, str) for argument, name in names.items()]
        path = file_path("database", local_path("database", database))
        return cls.__new__(cls)._hold(graph_from_tables(path, *texts), seed)

    def _rng(self, seed: Seed) -> Rng:
        if isinstance(seed, np.random.Generator):
            return Rng(int(seed.integers(2**63)))
        if seed is not None:
            return Rng(combine(checks.integer("seed", seed, 0, 2**64 - 1), "graph"))
        if workspace.current.epoch is not None:
            # A count of calls would depend on the workers. NumPy's global generator is seeded for the sample.
            return Rng(int(np.random.randint(2**63, dtype=np.uint64)))
        if (seed := config.chosen_seed() if self._seed is None else self._seed) is None:
            return Rng(secrets.randbits(64))
        self._calls = (seed, self._calls[1] + 1 if self._calls[0] == seed else 0)
        return Rng(combine(seed, "graph", self._calls[1]))

    def _count(self, name: str, value: Any) -> int:
        return checks.integer(name, value, 1, len(self._graph.nodes))

    def get_all_nodes(self, node_type: int) -> Array:
        """The ids of all nodes of one type, in their given order.

        Args:
            node_type: the type to list. It is 0 in a graph without types.
        """
        nodes = self._graph.nodes
        return nodes.ids(self._graph.members(_type("node_type", node_type, nodes)))

    def get_all_edges(self, edge_type: int) -> Array:
        """The ids of all edges of one type, in their given order.

        Args:
            edge_type: the type to list. It is 0 in a graph without types.
        """
        edges = self._graph.edges
        return edges.ids(np.flatnonzero(edges.types == _type("edge_type", edge_type, edges)))

    def get_nodes_from_edges(self, edge_list: ArrayLike) -> Array:
        """The source and the destination of each edge, as an array of shape (N, 2).

        Args:
            edge_list: the ids of N edges.
        """
        graph = self._graph
        rows = _rows("edge_list", edge_list, graph.edges)
        return graph.nodes.ids(np.stack([graph.sources[rows], graph.destinations[rows]], axis=1))

    def get_edges_from_nodes(self, node_list: ArrayLike) -> Array:
        """The id of the first edge between each pair of nodes, or -1 where there is none.

        Args:
            node_list: a list of (source, destination) pairs of node ids.
        """
        graph = self._graph
        return graph.edges.ids(graph.first_edges(*_rows("node_list", node_list, graph.nodes, pairs=True).T))

    def get_all_neighbors(
        self, node_list: ArrayLike, neighbor_type: int, output_format: OutputFormat = OutputFormat.NORMAL
    ) -> Any:
        """The neighbours of one type, in one of three layouts.

        - NORMAL: (N, 1 + the largest count), each row the node itself, its neighbours, and then -1.
        - COO: (E, 2) pairs of a node and a neighbour.
        - CSR: two arrays, where each node's neighbours start, and all the neighbours.

        Args:
            node_list: the ids of the N nodes to look up.
            neighbor_type: the node type of the neighbours to return.
            output_format: the `OutputFormat` that chooses among the layouts above.
        """
        nodes, layout = self._graph.nodes, _member("output_format", output_format, OutputFormat)
        rows = _rows("node_list", node_list, nodes)
        adjacency = self._graph.adjacency(_type("neighbor_type", neighbor_type, nodes))
        starts, sizes = adjacency.spans(rows)
        places, owners = runs(starts, sizes)
        found = adjacency.targets[places]
        if layout is OutputFormat.COO:
            return nodes.ids(np.stack([rows[owners], found], axis=1))
        if layout is OutputFormat.CSR:
            return (np.cumsum(sizes) - sizes).astype(np.int32 if len(found) < 2**31 else np.int64), nodes.ids(found)
        table = np.full((len(rows), 1 + sizes.max()), -1)
        table[:, 0], table[owners, 1 + places - starts[owners]] = rows, found
        return nodes.ids(table)

    def get_sampled_neighbors(
        self,
        node_list: ArrayLike,
        neighbor_nums: Sequence[int],
        neighbor_types: Sequence[int],
        strategy: SamplingStrategy = SamplingStrategy.RANDOM,
        *,
        seed: Seed = None,
    ) -> Array:
        """Samples the neighbourhood of each node, hop by hop.

        The result has the shape (N, 1 + n1 + n1 * n2 + ...): the node, and then each hop, grouped by parent. A parent
        with nothing to draw from gets -1s.

        Args:
            node_list: the ids of the N nodes to start from.
            neighbor_nums: how many neighbours to draw for each parent, at each of up to six hops.
            neighbor_types: the node type to draw at each hop.
            strategy: the `SamplingStrategy`, which draws evenly or by the weights of the edges.
            seed: an integer or a NumPy generator that decides the draws. Without one, each call draws anew.
        """
        nodes = self._graph.nodes
        counts = [self._count("neighbor_nums", count) for count in _steps("neighbor_nums", neighbor_nums, 6)]
        types = [
            _type("neighbor_types", t, nodes) for t in checks.sequence("neighbor_types", neighbor_types, [len(counts)])
        ]
        weighted = _member("strategy", strategy, SamplingStrategy) is SamplingStrategy.EDGE_WEIGHT
        hops, rng = [_rows("node_list", node_list, nodes)[:, None]], self._rng(seed)
        for count, node_type in zip(counts, types, strict=True):
            drawn = sampling.neighbors(self._graph.adjacency(node_type), hops[-1].ravel(), count, weighted, rng)
            hops.append(drawn.reshape(len(hops[0]), -1))
        return nodes.ids(np.concatenate(hops, axis=1))

    def get_neg_sampled_neighbors(
        self, node_list: ArrayLike, neg_neighbor_num: int, neg_neighbor_type: int, *, seed: Seed = None
    ) -> Array:
        """Samples nodes that are not neighbours, as negative examples.

        Each row holds the node, and then nodes that are neither it nor its neighbours, or -1s if there are none.

        Args:
            node_list: the ids of the nodes to draw for.
            neg_neighbor_num: how many to draw for each node.
            neg_neighbor_type: the node type to draw from.
            seed: an integer or a NumPy generator that decides the draws. Without one, each call draws anew.
        """
        nodes = self._graph.nodes
        rows, count = _rows("node_list", node_list, nodes), self._count("neg_neighbor_num", neg_neighbor_num)
        node_type = _type("neg_neighbor_type", neg_neighbor_type, nodes)
        drawn = sampling.non_neighbors(self._graph, rows, count, node_type, self._rng(seed))
        return nodes.ids(np.column_stack([rows, drawn]))

    def random_walk(
        self,
        target_nodes: ArrayLike,
        meta_path: Sequence[int],
        step_home_param: float = 1.0,
        step_away_param: float = 1.0,
        default_node: int = -1,
        *,
        seed: Seed = None,
    ) -> Array:
        """Makes a node2vec walk from each node. The result has the shape (N, 1 + len(meta_path)).

        Args:
            target_nodes: the ids of the N nodes to start from.
            meta_path: the node type that each step goes to, for up to 80 steps.
            step_home_param: node2vec's p. A step back has the weight 1 / p, where a step to a candidate of the step
                before has 1.
            step_away_param: node2vec's q. A step to any other node has the weight 1 / q.
            default_node: the id that fills a row after a dead end.
            seed: an integer or a NumPy generator that decides the draws. Without one, each call draws anew.
        """
        nodes = self._graph.nodes
        rows = _rows("target_nodes", target_nodes, nodes)
        types = [_type("meta_path", node_type, nodes) for node_type in _steps("meta_path", meta_path, 80)]
        home = checks.number("step_home_param", step_home_param, 0.0001, 1e30)
        away = checks.number("step_away_param", step_away_param, 0.0001, 1e30)
        limits = np.iinfo(nodes.ids(rows).dtype)
        filler = checks.integer("default_node", default_node, limits.min, limits.max)
        path = sampling.walks(self._graph, rows, types, home, away, self._rng(seed))
        ids = nodes.ids(path)
        ids[path < 0] = filler
        return ids

    def get_node_feature(self, node_list: ArrayLike, feature_types: Sequence[FeatureName]) -> list[Array]:
        """Looks up features of nodes. It returns an array for each, with the shape of the ids and then of the feature.

        Args:
            node_list: node ids, in an array of any shape. An id without the feature, such as -1, gives zeros.
            feature_types: the names or numbers of the features.
        """
        return _features("node_list", node_list, feature_types, self._graph.nodes)

    def get_edge_feature(self, edge_list: ArrayLike, feature_types: Sequence[FeatureName]) -> list[Array]:
        """Looks up features of edges. It returns an array for each, with the shape of the ids and then of the feature.

        Args:
            edge_list: edge ids, in an array of any shape. An id without the feature, such as -1, gives zeros.
            feature_types: the names or numbers of the features.
        """
        return _features("edge_list", edge_list, feature_types, self._graph.edges)

    def graph_info(self) -> dict[str, Any]:
        """A dict with the types of the nodes and edges, their counts, and the names of their features."""
        nodes, edges = self._graph.nodes, self._graph.edges
        return {
            "node_type": list(nodes.counts),
            "edge_type": list(edges.counts),
            "node_num": dict(nodes.counts),
            "edge_num": dict(edges.counts),
            "node_feature_type": _feature_names(nodes),
            "edge_feature_type": _feature_names(edges),
            "graph_feature_type": [],
        }

    def __repr__(self) -> str:
        return f"<GraphData: {len(self._graph.nodes):,} nodes, {len(self._graph.edges):,} edges>"
