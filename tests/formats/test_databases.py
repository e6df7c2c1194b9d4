"""SQLDataset, from_arrow and from_huggingface."""

import contextlib
import decimal
import pickle
import sqlite3
import threading

import numpy as np
import pyarrow as pa
import pytest

import feedline as fl
from feedline import vision
from feedline.testing import assert_same, check
from tests.support.cases import rows_of
from tests.support.images import encoded, textured

QUERY = "SELECT * FROM items ORDER BY id"


@pytest.fixture
def connect(tmp_path):
    """Opens a database of 2,500 rows. It counts the connections that are open, and the rows that were fetched."""

    class Connection(sqlite3.Connection):
        def close(self):
            super().close()
            connect.open -= 1

    def fetched(cursor, row):
        connect.fetched += 1
        return row

    def connect():
        connection = sqlite3.connect(tmp_path / "items.db", factory=Connection)
        connection.row_factory = fetched
        connect.open += 1
        return connection

    connect.open = connect.fetched = 0
    with contextlib.closing(connect()) as connection, connection:
        connection.execute("CREATE TABLE items (id INTEGER PRIMARY KEY, score, name, data)")
        rows = [(n, n / 4, f"名 {n}" if n else None, bytes([n % 256, 0])) for n in range(2500)]
        connection.executemany("INSERT INTO items VALUES (?, ?, ?, ?)", rows)
    return connect


def test_a_query_gives_its_columns_and_values(connect):
    dataset = fl.SQLDataset(connect, QUERY)
    assert dataset.get_col_names() == ["id", "score", "name", "data"]
    expected = [(np.int64(n), np.float64(n / 4), f"名 {n}" if n else None, bytes([n % 256, 0])) for n in range(2500)]
    assert_same(list(dataset), expected)
    assert connect.open == 0


def test_parameters_stay_values(connect):
    def ids(query, parameters):
        return [row[0] for row in fl.SQLDataset(connect, f"SELECT id FROM items WHERE {query}", parameters)]

    assert ids("name = ?", ["名 7"]) == ids("id = :n", {"n": 7}) == [7]
    assert ids("name = ?", ["' OR ''='"]) == []


def test_rows_are_fetched_as_they_are_needed_and_a_break_closes_the_connection(connect):
    endless = "WITH RECURSIVE n(x) AS (SELECT 0 UNION ALL SELECT x + 1 FROM n) SELECT x FROM n"
    with fl.SQLDataset(connect, endless).batch(10).loader(workers=0) as loader:
        assert next(iter(loader))[0].tolist() == list(range(10))
        assert connect.fetched < 20_000
    assert connect.open == 0


def test_a_query_shuffles_shards_and_resumes(connect):
    shards = [fl.SQLDataset(connect, QUERY, shuffle=True, num_shards=2, shard_id=n).project("id") for n in (0, 1)]
    ids = [row["id"] for shard in shards for row in rows_of(shard)]
    assert ids[:1250] != sorted(ids[:1250]) and sorted(ids) == list(range(2500))
    check(shards[0].batch(100), workers=(2,))
    check(fl.SQLDataset(connect, QUERY).project("id").batch(300), workers=(2,))


def test_a_pass_may_go_on_in_another_thread(connect):
    rows, rest = iter(fl.SQLDataset(connect, QUERY).loader(workers=0)), []
    next(rows)
    thread = threading.Thread(target=lambda: rest.extend(rows))
    thread.start()
    thread.join()
    assert len(rest) == 2499


def test_other_drivers_rows_and_types(connect):
    def like_postgres():
        connection = connect()
        connection.row_factory = lambda cursor, row: {"a": decimal.Decimal("1.5"), "b": memoryview(row[1])}
        return connection

    assert_same(list(fl.SQLDataset(like_postgres, "SELECT 1 AS a, x'6100' AS b")), [(np.float64(1.5), b"a\0")])


def test_mistakes_are_named_and_nothing_is_committed(connect):
    with pytest.raises(ValueError, match="must be one that gives rows"):
        fl.SQLDataset(connect, "DELETE FROM items")
    with pytest.raises(ValueError, match="has the column 'id' twice"):
        fl.SQLDataset(connect, "SELECT id, id FROM items")
    with pytest.raises(sqlite3.OperationalError, match="no such table"):
        fl.SQLDataset(connect, "SELECT * FROM other")
    with contextlib.closing(connect()) as connection, pytest.raises(TypeError, match="connect must be a function"):
        fl.SQLDataset(connection, QUERY)
    assert connect.open == 0
    assert fl.SQLDataset(connect, QUERY).get_dataset_size() == 2500


def test_a_resume_past_the_end_of_a_shrunken_table_is_an_error(connect):
    with fl.SQLDataset(connect, QUERY).batch(2100).loader() as loader:
        next(iter(loader))
        state = loader.state_dict()
    with contextlib.closing(connect()) as connection, connection:
        connection.execute("DELETE FROM items WHERE id >= 100")
    loader = fl.SQLDataset(connect, QUERY).batch(2100).loader()
    loader.load_state_dict(state)
    with pytest.raises(fl.DataError, match="now gives 100 rows"):
        list(loader)


def test_an_arrow_table_of_many_batches_is_read_in_any_order():
    table = pa.table(
        {"id": range(50), "text": [f"t{n}" for n in range(50)], "tokens": [[n] * (n % 4) for n in range(50)]}
    )
    pieces = [table.slice(begin, size) for begin, size in [(0, 1), (1, 0), (1, 30), (31, 19)]]
    dataset = fl.from_arrow(pa.concat_tables(pieces), shuffle=True)
    rows = list(dataset)
    assert sorted(row[0] for row in rows) == list(range(50)) != [row[0] for row in rows]
    assert_same(rows, [(n, f"t{n}", np.full(n % 4, n)) for n, _, _ in rows])
    check(dataset.padded_batch(7))
    assert [row[0] for row in fl.from_arrow(table.to_batches()[0], num_shards=5, shard_id=1)] == list(range(1, 50, 5))
    with pytest.raises(TypeError, match="must be an Arrow table"):
        fl.from_arrow({"id": [1]})


def test_an_arrow_table_is_not_copied():
    table = pa.concat_tables([pa.table({"x": np.arange(10**5)})] * 100)
    default, pool = pa.default_memory_pool(), pa.proxy_memory_pool(pa.default_memory_pool())
    pa.set_memory_pool(pool)
    test_an_arrow_table_is_not_copied.pool = pool  # Buffers may outlive the test, and they point to their pool.
    try:
        assert len(rows_of(fl.from_arrow(table, shuffle=True, num_samples=1000), workers=0)) == 1000
    finally:
        pa.set_memory_pool(default)
    assert 0 < pool.max_memory() < table.nbytes / 100


@pytest.fixture(scope="module")
def datasets():
    return pytest.importorskip("datasets")


def test_hugging_face_selections_labels_and_images(datasets, tmp_path):
    images = [textured(9, 11, seed=seed) for seed in range(6)]
    (tmp_path / "0.png").write_bytes(encoded(images[0], "PNG"))
    files = [
        {"bytes": None, "path": str(tmp_path / "0.png")},
        *({"bytes": encoded(i, "PNG"), "path": None} for i in images[1:]),
    ]
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=["cat", "dog"]))
    table = datasets.Dataset.from_dict({"image": files, "label": [0, 1] * 3}, features)
    dataset = fl.from_huggingface(table.select([5, 0, 2]))
    assert_same(list(dataset.map(vision.Decode(), "image")), [(images[n], np.int64(n % 2)) for n in (5, 0, 2)])
    assert dataset.get_class_indexing() == {"cat": 0, "dog": 1}
    assert fl.from_huggingface(table.with_format("numpy", ["label"])).get_col_names() == ["label"]
    with pytest.raises(ValueError, match="other data"):
        fl.from_huggingface(table.select([1, 0, 2])).loader().load_state_dict(dataset.loader().state_dict())
    with pytest.raises(TypeError, match=r"pass one, as in dataset\['train'\]"):
        fl.from_huggingface(datasets.DatasetDict(train=table))
    with pytest.raises(ValueError, match="pass the dataset's transform to map_rows"):
        fl.from_huggingface(table.with_transform(dict))


def test_a_hugging_face_dataset_on_disk_stays_there(datasets, tmp_path):
    datasets.Dataset.from_dict({"x": np.arange(10**5)}).save_to_disk(tmp_path / "data")
    stored = datasets.load_from_disk(tmp_path / "data")
    dataset = fl.from_huggingface(stored, shuffle=True, num_samples=300).batch(50)
    check(dataset)
    sent = pickle.dumps(dataset)
    assert len(sent) < 20_000
    assert_same(rows_of(pickle.loads(sent)), rows_of(dataset))
    assert [row[0] for row in fl.from_huggingface(stored.to_iterable_dataset(), num_samples=3)] == [0, 1, 2]
