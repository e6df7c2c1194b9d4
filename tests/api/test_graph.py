import contextlib
import json
import pickle
import sqlite3
from collections import Counter

import numpy as np
import pytest

import feedline as fl
from feedline import GraphData, OutputFormat, SamplingStrategy
from feedline.testing import assert_same, check
from tests.support.cases import FORMATS, resolve

RECORDED = json.loads(path.read_text()) if (path := FORMATS / "graphs.json").exists() else []
DRAWS = 20_000


def numbered(mapping):
    return {int(key): value for key, value in mapping.items()}


def assert_shares(drawn, weights):
    """Each count is within five standard deviations of its expectation."""
    counts, total = Counter(drawn), sum(weights.values())
    assert counts.keys() <= weights.keys()
    for value, weight in weights.items():
        share = weight / total
        assert abs(counts[value] - len(drawn) * share) <= 5 * (len(drawn) * share * (1 - share)) ** 0.5, (value, counts)


@pytest.fixture(params=RECORDED, ids=lambda case: case["file"].rpartition("/")[2])
def recorded(request):
    case = request.param
    return GraphData(resolve(case["file"]), seed=0), {key: numbered(case[key]) for key in case if key != "file"}


def test_real_graphs_have_the_recorded_nodes_edges_and_features(recorded):
    graph, case = recorded
    info = graph.graph_info()
    for kind, listing, feature in [
        ("node", graph.get_all_nodes, graph.get_node_feature),
        ("edge", graph.get_all_edges, graph.get_edge_feature),
    ]:
        assert info[f"{kind}_type"] == sorted(case[f"{kind}s"])
        assert info[f"{kind}_num"] == {number: len(ids) for number, ids in case[f"{kind}s"].items()}
        assert info[f"{kind}_feature_type"] == sorted(case[f"{kind}_features"])
        for number, ids in case[f"{kind}s"].items():
            assert_same(listing(number), np.array(ids, np.int32))
        ids = [*(id for ids in case[f"{kind}s"].values() for id in ids), -1, 10**6]
        for number, stored in case[f"{kind}_features"].items():
            values = numbered(stored["values"])
            zeros = [0] * len(next(iter(values.values())))
            assert_same(feature([ids], [number]), [np.array([[values.get(id, zeros) for id in ids]], stored["dtype"])])
    ends = case["endpoints"]
    assert graph.get_nodes_from_edges(list(ends)).tolist() == list(ends.values())
    first = {tuple(pair): edge for edge, pair in reversed(ends.items())}
    nodes = [id for ids in case["nodes"].values() for id in ids]
    pairs = [(a, b) for a in nodes for b in nodes]
    assert graph.get_edges_from_nodes(pairs).tolist() == [first.get(pair, -1) for pair in pairs]


def test_real_graphs_have_the_recorded_neighbors(recorded):
    graph, case = recorded
    for kind, lists in case["neighbors"].items():
        lists = numbered(lists)
        nodes, widest = list(lists), max(map(len, lists.values()))
        table = [[node, *found, *[-1] * (widest - len(found))] for node, found in lists.items()]
        pairs = [[node, other] for node, found in lists.items() for other in found]
        assert_same(graph.get_all_neighbors(nodes, kind), np.array(table, np.int32))
        assert graph.get_all_neighbors(nodes, kind, OutputFormat.COO).tolist() == pairs
        starts, flat = graph.get_all_neighbors(nodes, kind, OutputFormat.CSR)
        assert [part.tolist() for part in np.split(flat, starts[1:])] == list(lists.values())

        for node, found in lists.items():
            weights = Counter()
            for edge, (source, destination) in case["endpoints"].items():
                if source == node and destination in found:
                    weights[destination] += case["edge_weights"][edge]
            drawn = graph.get_sampled_neighbors([node] * 500, [4], [kind], SamplingStrategy.EDGE_WEIGHT)
            assert_shares(drawn[:, 1:].ravel().tolist(), weights or {-1: 1})
            others = set(case["nodes"][kind]) - {node, *found}
            drawn = graph.get_neg_sampled_neighbors([node], max(1, len(others)), kind)[0].tolist()
            assert (drawn[0], sorted(drawn[1:])) == (node, sorted(others) or [-1])


def star(degree, **options):
    return GraphData.from_arrays([0] * degree, range(1, degree + 1), node_ids=range(50), seed=0, **options)


@pytest.mark.parametrize(("degree", "count"), [(3, 8), (4, 4), (5, 2), (7, 2), (40, 10)])
def test_random_neighbors_are_uniform_and_repeat_only_after_all_were_used(degree, count):
    drawn = star(degree).get_sampled_neighbors([0] * DRAWS, [count], [0])[:, 1:]
    for start in range(0, count, degree):
        assert (np.diff(np.sort(drawn[:, start : start + degree])) > 0).all()
    everyone = range(1, degree + 1)
    assert_shares(drawn[:, -1].tolist(), dict.fromkeys(everyone, 1))
    assert_shares(list(map(tuple, drawn[:, :2].tolist())), {(a, b): 1 for a in everyone for b in everyone if a != b})


def test_hops_are_grouped_by_parent_and_end_in_minus_one():
    graph = GraphData.from_arrays([0, 0, 1, 1], [1, 2, 3, 4], node_types=[0, 1, 1, 2, 2])
    for strategy in SamplingStrategy:
        rows = graph.get_sampled_neighbors([0] * 50 + [4], [2, 3], [1, 2], strategy).tolist()
        assert rows.pop() == [4] + [-1] * 8
        for row in rows:
            for parent, children in zip(row[1:3], (row[3:6], row[6:]), strict=True):
                assert set(children) <= {1: {3, 4}, 2: {-1}}[parent]


def test_weights_of_zero_are_never_drawn_and_huge_ones_drown_no_other_node():
    graph = GraphData.from_arrays([0, 1, 1, 1, 2], [1, 0, 2, 3, 0], edge_weights=[1e30, 1e-9, 0, 3e-9, 0], seed=0)
    drawn = graph.get_sampled_neighbors([1] * DRAWS + [2], [1], [0], SamplingStrategy.EDGE_WEIGHT)[:, 1].tolist()
    assert drawn.pop() == -1
    assert_shares(drawn, {0: 1, 3: 3})


def test_negative_samples_are_uniform_and_use_the_last_candidate():
    assert_shares(star(30).get_neg_sampled_neighbors([0] * DRAWS, 3, 0)[:, 3].tolist(), dict.fromkeys(range(31, 50), 1))
    graph = GraphData.from_arrays([0, 0, 3, 3], [1, 1, 1, 2], node_types=[0, 1, 1, 0])
    assert graph.get_neg_sampled_neighbors([0, 3, 1], 2, 1).tolist() == [[0, 2, 2], [3, -1, -1], [1, 2, 2]]


@pytest.mark.parametrize(("home", "away"), [(1, 1), (0.5, 4), (3, 0.25), (1000, 50)])
def test_walks_follow_node2vec(home, away):
    edges = [(0, 1), (0, 2), (1, 0), (1, 2), (1, 3), (1, 4), *[(1, 5)] * 40]
    graph = GraphData.from_arrays(*zip(*edges, strict=True), seed=0)
    walks = graph.random_walk([0] * DRAWS, [0, 0], home, away, default_node=-7)
    assert_shares(walks[:, 1].tolist(), {1: 1, 2: 1})
    assert set(walks[walks[:, 1] == 2, 2].tolist()) == {-7}
    assert_shares(walks[walks[:, 1] == 1, 2].tolist(), {0: 1 / home, 2: 1, 3: 1 / away, 4: 1 / away, 5: 40 / away})


def test_a_walk_keeps_to_its_types_and_shares_no_candidates_across_them():
    graph = GraphData.from_arrays([0, 0, 1, 1, 1], [1, 2, 2, 3, 4], node_types=[0, 1, 2, 2, 1], seed=0)
    walks = graph.random_walk([0] * DRAWS, [1, 2], step_away_param=10)
    assert_shares(list(map(tuple, walks.tolist())), {(0, 1, 2): 1, (0, 1, 3): 1})


def test_results_keep_their_axes_and_large_ids_and_types():
    graph = GraphData.from_arrays(
        [2**40], [5], node_ids=[2**40, 5], node_types=[300, 44], node_features={"x": [1.5, 2]}
    )
    assert_same(graph.get_all_neighbors([2**40], 44), np.array([[2**40, 5]]))
    assert_same(graph.get_all_neighbors([5], 300, OutputFormat.COO), np.zeros((0, 2), np.int64))
    assert_same(graph.get_all_edges(0), np.array([0], np.int32))
    assert_same(graph.get_node_feature([5], ["x"]), [np.array([[2.0]])])
    lonely = GraphData.from_arrays([], [], node_ids=[1, 2])
    assert lonely.get_sampled_neighbors([1], [1], [0], 1).tolist() == lonely.random_walk([1], [0]).tolist() == [[1, -1]]
    assert lonely.get_edges_from_nodes([(1, 2)]).tolist() == [-1]


def test_seeds_fix_the_draws_and_calls_differ():
    def draws(graph, **seed):
        return [graph.get_sampled_neighbors([0], [6], [0], **seed).tolist() for _ in range(2)]

    first, second = draws(star(40))
    assert first != second
    assert draws(pickle.loads(pickle.dumps(star(40)))) == [first, second]
    assert draws(star(40), seed=1) == [[[0, 9, 4, 28, 8, 39, 1]]] * 2  # Pinned, since users count on a seed.
    fl.config.set_seed(0)
    assert draws(GraphData.from_arrays([0] * 40, range(1, 41))) == [first, second]


def test_sampling_in_a_pipeline_follows_the_one_rule():
    graph = star(40)
    batches = fl.NumpySlicesDataset({"node": np.zeros(12, int)}).batch(2)
    sampled = batches.map(lambda nodes: graph.get_sampled_neighbors(nodes, [5], [0]))
    assert len({row[0].tobytes() for row in sampled}) == 6
    check(sampled, workers=(2,))
    check(batches.random_map(lambda nodes, rng: graph.random_walk(nodes, [0], seed=rng)), executor="threads")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda g: g.get_all_nodes(3), "node_type must be one of 0, not 3"),
        (lambda g: g.get_all_neighbors([], 0), "node_list must not be empty"),
        (lambda g: g.get_all_neighbors([0, 77], 0), "holds 77, but the graph has no node"),
        (lambda g: g.get_all_neighbors([0.5], 0), "must hold integers"),
        (lambda g: g.get_edges_from_nodes([0, 1]), r"list of \(source, destination\) pairs"),
        (lambda g: g.get_sampled_neighbors([0], [51], [0]), "from 1 to 50, not 51"),
        (lambda g: g.get_sampled_neighbors([0], [1] * 7, [0] * 7), "1 to 6 items"),
        (lambda g: g.get_sampled_neighbors([0], [1, 1], [0]), "neighbor_types must have 2 items"),
        (lambda g: g.random_walk([0], [0], 0), "step_home_param must be from 0.0001"),
        (lambda g: g.get_node_feature([0], [1]), "have no feature 1"),
        (lambda g: GraphData("graph", working_mode="client"), 'working_mode must be "local"'),
        (lambda g: g.from_arrays([0], [9], node_ids=[0]), "edge 0 leads from 0 to 9, but there is no node 9"),
        (lambda g: g.from_arrays([0], [0], node_ids=[0, 0]), "two nodes have the id 0"),
        (lambda g: g.from_arrays([0], [1], edge_weights=[-1]), "edge 0 has the weight -1"),
        (lambda g: g.from_arrays([0], [1, 2]), "destinations must have one value for each of 1"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call(star(3))


def test_a_graph_from_sqlite_tables(tmp_path):
    path, odd = tmp_path / "图 #1?.db", 'my "edges"; --'
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript("""
            CREATE TABLE nodes (ID, type, name, vector, label);
            INSERT INTO nodes VALUES (30, 1, 'a', '[1, 2.5]', 4), (10, 1, 'b', NULL, 5), (20, 2, 'c', '[3, 4]', 6);
            CREATE TABLE "my ""edges""; --" (src, destination, weight);
            INSERT INTO "my ""edges""; --" VALUES (20, 30, 0), (20, 10, 0.5), (10, 20, 1);
        """)
        graph = GraphData.from_sql(path, edges=odd, source="src")
        assert graph.get_all_neighbors([20], 1).tolist() == [[20, 30, 10]]
        assert graph.get_sampled_neighbors([20], [3], [1], SamplingStrategy.EDGE_WEIGHT).tolist() == [[20, 10, 10, 10]]
        assert graph.graph_info()["node_feature_type"] == ["label", "vector"]
        expected = [np.array([[0, 0], [1, 2.5]], np.float32), np.array([[5], [4]])]
        assert_same(graph.get_node_feature([10, 30], ["vector", "label"]), expected)

        with pytest.raises(fl.DataError, match="no such table: edges"):
            GraphData.from_sql(path)
        with pytest.raises(fl.DataError, match="has no column 'source', only src, destination, weight"):
            GraphData.from_sql(path, edges=odd)
        database.execute("UPDATE nodes SET vector = '[1]' WHERE id = 20")
        with pytest.raises(fl.DataError, match=r"table 'nodes', row 3: its 'vector' is '\[1\]', not 2 numbers"):
            GraphData.from_sql(path, edges=odd, source="src")


def test_records_may_come_in_any_order_but_must_be_consistent(tmp_path):
    def graph(*rows):
        names = ["attribute", "first_id", "second_id", "third_id", "node_feature_index", "node_feature_1", "type"]
        fl.GeneratorDataset([(*row, 0) for row in rows], names, shuffle=False).save(tmp_path / "g", overwrite=True)
        return GraphData(tmp_path / "g")

    edge, other = ("e", 1, 7, 8, [-1], [0]), ("graph", 0, 0, 0, [-1], [0])
    seven, eight = ("n", 7, 0, 0, [1], [3, 4]), ("n", 8, 0, 0, [-1], [0])
    assert graph(edge, other, eight, seven).get_node_feature([7, 8], [1])[0].tolist() == [[3, 4], [0, 0]]
    with pytest.raises(fl.DataError, match="/g: edge 1 leads from 7 to 8, but there is no node 8"):
        graph(edge, seven)
    with pytest.raises(fl.DataError, match="node_feature_1 has 1 values for node 8, but 2 for those before"):
        graph(seven, ("n", 8, 0, 0, [1], [5]))
