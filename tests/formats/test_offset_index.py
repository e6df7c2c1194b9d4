import gzip
import json
import multiprocessing
import os
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline.core import native
from feedline.formats import index_store
from feedline.io.files import find_files
from tests.support.record_files import FORMATS, number_of, numbers_of, open_files, write_parts


@pytest.fixture(autouse=True)
def indexes(tmp_path, monkeypatch, _own_defaults):
    monkeypatch.setenv("FEEDLINE_CACHE_DIR", str(tmp_path / "cache"))
    return lambda: sorted(path for path in (tmp_path / "cache/indexes").glob("*") if path.is_dir())


@pytest.mark.parametrize("kind", FORMATS)
def test_packed_files_start_without_an_index_and_get_one_for_a_full_shuffle(tmp_path, indexes, kind):
    paths = write_parts(tmp_path / "data", kind, [30, 20], bytes if kind == "parquet" else gzip.compress)
    dataset = open_files(kind, paths, shuffle=True)
    assert len(numbers_of(dataset)) == 50 and not indexes()
    full = pickle.loads(pickle.dumps(dataset.shuffle()))
    assert len(full) == 50 and sorted(numbers_of(full)) == list(range(50))
    assert number_of(dataset[41]) == 41
    assert len(indexes()) == 1 and len(list((tmp_path / "data").iterdir())) == 2


def test_the_python_path_reads_the_same_rows(tmp_path, monkeypatch):
    dataset = open_files("csv", write_parts(tmp_path / "data", "csv", [30, 20]), shuffle=True).repeat(2)
    expected = numbers_of(dataset)
    monkeypatch.setattr(native, "ACTIVE", False)
    assert numbers_of(dataset) == expected


def test_an_index_is_kept_until_the_data_changes(tmp_path, indexes):
    path = tmp_path / "a.txt"
    path.write_text("1\n2\n33\n")
    old = fl.TextFileDataset(path)
    assert len(old) == 3
    (first,) = indexes()
    built = first.stat().st_mtime_ns
    assert len(fl.TextFileDataset(path)) == 3 and first.stat().st_mtime_ns == built

    path.write_text("111\n22\n")
    os.utime(path, ns=(1, 1))
    assert sorted(numbers_of(fl.TextFileDataset(path))) == [22, 111]
    assert len(indexes()) == 1 and indexes() != [first]
    with pytest.raises(fl.DataError, match="a.txt has changed"):
        numbers_of(old, on_error="skip")


@pytest.mark.parametrize("name", ["spans.bin", "index.json"])
def test_a_damaged_index_is_rebuilt(tmp_path, indexes, name):
    paths = write_parts(tmp_path / "data", "txt", [9])
    assert len(fl.TextFileDataset(paths)) == 9
    os.truncate(indexes()[0] / name, 24)
    assert sorted(numbers_of(fl.TextFileDataset(paths))) == list(range(9))


def test_the_stored_form(tmp_path, indexes):
    (tmp_path / "a.txt").write_bytes(b"one\r\n\ntwo")
    (tmp_path / "b.txt").write_bytes(gzip.compress(b"three\n"))
    assert len(fl.TextFileDataset(tmp_path / "*.txt").shuffle()) == 3
    (folder,) = indexes()
    assert np.fromfile(folder / "spans.bin", "<i8").tolist() == [0, 3, 1, 6, 9, 3, 0, 5, 1]
    assert (folder / "content.bin").read_bytes() == b"three"
    facts = {"format": 1, "counts": [2, 1], "copied": [False, True], "sizes": {"content.bin": 5, "spans.bin": 72}}
    assert json.loads((folder / "index.json").read_text()) == facts


@pytest.mark.parametrize(("version", "expected"), [(1, ["ne", "tw"]), (2, ["one", "two"])])
def test_a_stored_index_is_used_only_in_its_own_format(tmp_path, indexes, version, expected):
    """The stored spans differ from those of a new index, to show which is read."""
    (tmp_path / "a.txt").write_bytes(b"one\ntwo")
    assert len(fl.TextFileDataset(tmp_path / "a.txt")) == 2
    (folder,) = indexes()
    np.array([1, 3, 1, 4, 6, 2], "<i8").tofile(folder / "spans.bin")
    facts = {"format": version, "counts": [2], "copied": [False], "sizes": {"content.bin": 0, "spans.bin": 48}}
    (folder / "index.json").write_text(json.dumps(facts))
    assert sorted(str(text) for (text,) in fl.TextFileDataset(tmp_path / "a.txt")) == expected


def test_the_stored_form_for_parquet(tmp_path, indexes):
    pq.write_table(pa.table({"n": [5, 6, 7]}), tmp_path / "a.parquet", row_group_size=2)
    assert fl.ParquetDataset(tmp_path / "a.parquet")[2][0] == 7
    (folder,) = indexes()
    rows = (folder / "rows.arrow").read_bytes()
    assert pa.ipc.open_file(rows).read_all().to_pydict() == {"n": [5, 6, 7]}
    facts = {"format": 1, "counts": [2, 1], "sizes": {"rows.arrow": len(rows)}}
    assert json.loads((folder / "index.json").read_text()) == facts


def _build_as_a_rank(path, everyone):
    def build(folder, advance):
        with open(f"{path}.log", "a") as log:
            log.write("built\n")
        multiprocessing.Event().wait(0.3)
        return {"answer": 42}

    everyone.wait()
    assert index_store.stored_index(find_files("path", path), [], build)[1]["answer"] == 42


@pytest.mark.filterwarnings("ignore:.*fork")
def test_ranks_that_start_together_build_it_once(tmp_path):
    (tmp_path / "a").write_text("x")
    context = multiprocessing.get_context("fork")
    everyone = context.Barrier(3)
    ranks = [context.Process(target=_build_as_a_rank, args=(tmp_path / "a", everyone)) for _ in range(3)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join()
    assert [rank.exitcode for rank in ranks] == [0] * 3
    assert (tmp_path / "a.log").read_text() == "built\n"


def test_a_failed_build_leaves_nothing(tmp_path, indexes):
    (tmp_path / "a.txt").write_bytes(gzip.compress(b"line\n" * 10**6)[:-9])
    with pytest.raises(fl.DataError, match="a.txt.*damaged or cut short"):
        len(fl.TextFileDataset(tmp_path / "a.txt", shuffle=False).shuffle())
    assert not indexes()


@pytest.mark.parametrize("terminal", ["0", "1"])
def test_a_long_build_shows_progress(tmp_path, monkeypatch, capsys, terminal):
    monkeypatch.setattr(index_store, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("TERM", "xterm")
    assert len(fl.TextFileDataset(write_parts(tmp_path / "data", "txt", [9]))) == 9
    shown = capsys.readouterr().err
    assert "Indexing 000.txt" in shown and ("100%" in shown) == (terminal == "1")


def test_a_cache_that_cannot_be_written_names_the_setting(tmp_path):
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(OSError, match="FEEDLINE_CACHE_DIR"):
        len(fl.TextFileDataset(write_parts(tmp_path / "data", "txt", [9])))
