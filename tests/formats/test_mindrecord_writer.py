"""`feedline.mindrecord`, alone and against MindSpore."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

import feedline as fl
from feedline.mindrecord import FileReader, FileWriter
from feedline.testing import assert_same
from tests.support.peers import AGAIN, assert_peer_reads, exactly, on_both

SCHEMA = {
    "boxes": {"type": "float32", "shape": [-1, 4]},
    "data": {"type": "bytes"},
    "id": {"type": "int64"},
    "ids": {"type": "int64", "shape": [-1]},
    "label": {"type": "int32"},
    "mask": {"type": "int32", "shape": [2, 3]},
    "name": {"type": "string"},
    "score": {"type": "float32"},
    "times": {"type": "float64", "shape": [2]},
    "weight": {"type": "float64"},
}


def row(n):
    return {
        "boxes": np.arange(4 * (n % 3 + 1), dtype=np.float32).reshape(-1, 4) / 8,
        "data": bytes([n % 256, 0, 255]) * (1 + 40 * n),
        "id": n * -(2**40),
        "ids": np.arange(n % 5 + 1) * 300**3,
        "label": n % 3,
        "mask": np.arange(6, dtype=np.int32).reshape(2, 3) - n,
        "name": f"名 '{n % 2}'",
        "score": n / 4,
        "times": np.array([n / 3, 1e300]),
        "weight": n / 7,
    }


ROWS = [row(n) for n in range(60)]


def write(path, batches, shards=1, index=None, **options):
    writer = FileWriter(path, shards, **options)
    writer.add_schema(SCHEMA, "a note")
    if index:
        writer.add_index(index)
    for batch in batches:
        writer.write_raw_data(batch)
    writer.commit()
    return writer


def numbers(path):
    return [found["id"] // -(2**40) for found in FileReader(path).get_next()]


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_every_type_comes_back_across_pages(tmp_path):
    write(tmp_path / "new" / "a", [ROWS])
    with FileReader(tmp_path / "new" / "a") as reader:
        assert (reader.len(), reader.schema()) == (60, SCHEMA)
        assert_same([next(reader.get_next()), *reader.get_next()], ROWS)
    assert list(FileReader(tmp_path / "new" / "a", columns=["name"]).get_next())[1] == {"name": "名 '1'"}
    assert names(tmp_path / "new") == ["a", "a.db"]


def test_each_batch_is_divided_and_single_rows_take_turns(tmp_path):
    write(tmp_path / "a", [ROWS[:7], *([one] for one in ROWS[7:11])], 3)
    assert [numbers([tmp_path / f"a{n}"]) for n in range(3)] == [[0, 1, 2, 9], [3, 4, 7, 10], [5, 6, 8]]
    assert len(fl.MindDataset(tmp_path / "a1")) == 11


def test_an_old_dataset_stays_until_the_commit_and_then_goes_whole(tmp_path):
    write(tmp_path / "a", [ROWS[:3]], 3)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        FileWriter(tmp_path / "a")
    with pytest.raises(KeyError), FileWriter(tmp_path / "a", 2, True) as writer:
        writer.add_schema(SCHEMA)
        writer.write_raw_data(ROWS[5:9])
        raise KeyError
    assert numbers(tmp_path / "a0") == [0, 1, 2] and len(names(tmp_path)) == 6
    writer = write(tmp_path / "a", [ROWS[5:9]], 2, overwrite=True)
    assert numbers(tmp_path / "a0") == [5, 6, 7, 8] and names(tmp_path) == ["a0", "a0.db", "a1", "a1.db"]
    writer.commit()
    with pytest.raises(RuntimeError, match="open_for_append"):
        writer.write_raw_data(ROWS)


def test_appending_keeps_the_rows_and_the_index(tmp_path):
    write(tmp_path / "a", [ROWS[:4]], 2, ["name", "score"])
    with FileWriter.open_for_append(tmp_path / "a1") as writer:
        writer.write_raw_data(ROWS[4:6])
        assert numbers(tmp_path / "a0") == [0, 1, 2, 3]
    assert_same(list(FileReader(tmp_path / "a0").get_next()), [ROWS[n] for n in (0, 1, 4, 2, 3, 5)])
    with closing(sqlite3.connect(tmp_path / "a1.db")) as index:
        assert index.execute("SELECT name_0, score_0 FROM INDEXES").fetchall()[2] == ("名 '1'", 1.25)
    assert names(tmp_path) == ["a0", "a0.db", "a1", "a1.db"]


def test_values_are_converted_where_nothing_is_lost(tmp_path):
    loose = {"label": np.float64(1), "mask": list(range(-1, 5)), "ids": np.uint8([7]), "boxes": [], "other": None}
    write(tmp_path / "a", [[ROWS[1] | loose | {"data": np.uint8([1, 0])}]])
    expected = ROWS[1] | {"ids": np.array([7]), "boxes": np.zeros((0, 4), np.float32), "data": b"\1\0"}
    assert_same(list(FileReader(tmp_path / "a").get_next()), [expected])


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (ROWS[1] | {"label": 2**31}, "'label' holds 2147483648, which int32 cannot hold"),
        (ROWS[1] | {"ids": [1, 2.5]}, "'ids' holds 2.5"),
        (ROWS[1] | {"score": 1e39}, "which float32 cannot hold"),
        (ROWS[1] | {"label": "3"}, "'label' is text, and the schema says int32"),
        (ROWS[1] | {"label": [1, 2]}, "does not fit one number"),
        (ROWS[1] | {"boxes": np.ones(6)}, r"shape \(6,\), which does not fit \[-1, 4\]"),
        (ROWS[1] | {"name": b"a"}, "'name' is bytes"),
        (ROWS[1] | {"data": None}, "'data' is None"),
        ({"label": 1}, "lacks the field 'boxes'"),
        ((1, 2), "tuple, not a dict"),
    ],
)
def test_a_row_that_does_not_fit_is_refused_with_its_batch(tmp_path, bad, cause):
    with FileWriter(tmp_path / "a") as writer:
        writer.add_schema(SCHEMA)
        with pytest.raises(fl.DataError, match=rf"a cannot take raw_data\[1\]: .*{cause}"):
            writer.write_raw_data([ROWS[0], bad])
        writer.write_raw_data([ROWS[2]])
    assert numbers(tmp_path / "a") == [2]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda w: w.write_raw_data(ROWS), "call add_schema first"),
        (lambda w: w.add_schema({"a b": {"type": "int32"}}), "rename 'a b'"),
        (lambda w: w.add_schema({"a": {"type": "uint8"}}), "one of int32"),
        (lambda w: w.add_schema({"a": "int32"}), 'a dict with a "type"'),
        (lambda w: w.add_schema({"a": {"type": "int32", "shape": 3}}), "must be a list"),
        (lambda w: w.add_schema({"a": {"type": "int32", "shape": [-1, -1]}}), "cannot have the shape"),
        (lambda w: [w.add_schema(SCHEMA), w.add_schema(SCHEMA)], "only one"),
        (lambda w: [w.add_schema(SCHEMA), w.add_index(["data"])], "'data' cannot be an index field"),
        (lambda w: [w.add_schema(SCHEMA), w.add_index(["lable"])], "not 'lable'"),
    ],
)
def test_wrong_calls_say_why(tmp_path, call, cause):
    with pytest.raises((ValueError, RuntimeError), match=cause):
        call(FileWriter(tmp_path / "a"))
    assert not names(tmp_path)


def test_a_damaged_row_is_named_after_the_good_ones(tmp_path):
    write(tmp_path / "a", [[ROWS[0], ROWS[0] | {"name": "spoil"}]])
    (tmp_path / "a").write_bytes((tmp_path / "a").read_bytes().replace(b"spoil", b"\xff" * 5))
    rows = FileReader(tmp_path / "a").get_next()
    assert_same(next(rows), ROWS[0])
    with pytest.raises(fl.DataError, match=r"row 1 of .*a, at bytes"):
        next(rows)


READING = """if True:
    import {ds} as ds
    from {root}.mindrecord import FileReader, FileWriter

    def records(name, **options):
        return list(FileReader(folder + name, **options).get_next())

    def batches(name, columns, **options):
        return list(ds.MindDataset(folder + name, columns, **options).create_dict_iterator(1, True))

    def converted(name, shards):
        writer = FileWriter(file_name=name, shard_num=shards, overwrite=True)
        writer.set_page_size(1 << 16)
        writer.add_schema(schema, "a note")
        writer.add_index(["label", "name"])
        writer.write_raw_data(rows[:12])
        writer.write_raw_data(rows[12:18])
        writer.commit()
        writer = FileWriter.open_for_append(name + "0" * (shards > 1))
        writer.write_raw_data(rows[18:24])
        writer.commit()
        reader = FileReader(name + "0" * (shards > 1))
        return reader.len(), reader.schema(), list(reader.get_next())
"""
ARRAYS = [name for name in SCHEMA if name != "data"]
ASKED = [
    *(f"records('/{name}')" for name in ("one", "many00", "indexed2", "appended0", "none")),
    "records('/indexed0', columns=['name', 'score', 'boxes'])",
    *(f"batches('/{name}', {ARRAYS}, shuffle=False)" for name in ("one", "many00", "indexed2", "appended0")),
    "batches('/indexed0', ['name', 'score'], shuffle=False)",
    *(f"converted('{name}', {shards})" for name, shards in (("alone", 1), ("sharded", 3))),
]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    write(folder / "one", [ROWS])
    write(folder / "many", [ROWS[:4], ROWS[4:9]], 11)
    write(folder / "indexed", [ROWS[:20], ROWS[20:]], 3, ["name", "score"])
    write(folder / "none", [])
    write(folder / "appended", [ROWS[:5]], 2)
    with FileWriter.open_for_append(folder / "appended0") as writer:
        writer.write_raw_data(ROWS[50:])
    return folder


@pytest.fixture(scope="module")
def results(written, live_peer):
    forms = dict.fromkeys([*ASKED, "content_hash(folder)"], exactly)
    values = {"folder": str(written), "rows": ROWS, "schema": SCHEMA}
    return on_both(live_peer("mindspore"), "mindrecord", READING, forms, values)


@pytest.mark.parametrize("expression", ASKED)
def test_mindspore_gets_the_same_rows(results, expression, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ours, theirs = results(expression)
    assert ours == theirs


def test_these_are_the_files_that_mindspore_read(results):
    ours, theirs = results("content_hash(folder)")
    assert ours == theirs, AGAIN


def test_mindspore_looks_rows_up_in_the_index(tmp_path, live_peer):
    setup = """if True:
        from mindspore.mindrecord import MindPage
        def ids(field, value):
            page = MindPage(folder + "/a0")
            page.category_field = field
            return sorted(row["id"] for row in page.read_at_page_by_name(value, 0, 99))
    """
    write(tmp_path / "a", [[row(n) | {"name": f"class {n % 2}"} for n in range(9)]], 2)
    found = {"ids('label', '1')": (7, 4, 1), "ids('name', 'class 1')": (7, 5, 3, 1)}
    expected = {expression: [ROWS[n]["id"] for n in places] for expression, places in found.items()}
    assert_peer_reads(live_peer("mindspore"), "mindrecord-index", setup, tmp_path, expected)
