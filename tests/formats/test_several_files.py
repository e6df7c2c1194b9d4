"""Datasets of several files that disagree, overlap, or lie among other files."""

import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline.formats.tables import parquet_files
from feedline.formats.text import json_lines
from tests.support.record_files import FORMATS, numbers_of, open_files, write_parts


def values(dataset, **options):
    with dataset.loader(**options) as loader:
        return [tuple(np.asarray(value).tolist() for value in row) for row in loader]


def write_parquet(folder, *arrays):
    for number, array in enumerate(arrays):
        pq.write_table(pa.table({"a": array}), folder / f"{number}.parquet")


@pytest.mark.parametrize("kind", FORMATS)
def test_a_folder_leaves_out_backups_checksums_and_indexes(tmp_path, kind):
    write_parts(tmp_path, kind, [3])
    (path,) = tmp_path.iterdir()
    for ending in (".bak", ".idx", ".crc", ".sha256", "~"):
        with open(path, "rb") as original, open(f"{path}{ending}", "wb") as copy:
            copy.write(original.read())
    (tmp_path / "dataset_info.json").write_text('{"name": "shop"}')
    assert numbers_of(open_files(kind, tmp_path, shuffle=False)) == [0, 1, 2]


def test_rows_that_come_twice_by_accident_are_pointed_out(tmp_path):
    (path := tmp_path / "a.txt").write_text("1\n")
    assert len(fl.TextFileDataset([path, path])) == 2
    with pytest.warns(UserWarning, match="a.txt by two paths or patterns"):
        fl.TextFileDataset([path, tmp_path / "*.txt"])
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"1\n"))
    with pytest.warns(UserWarning, match="a.txt.gz and its unpacked copy"):
        fl.TextFileDataset(tmp_path)


def test_a_short_first_file_does_not_decide_the_columns_alone(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"a": 1}\n')
    (tmp_path / "b.jsonl").write_text('{"a": 2.5, "b": "x"}\n')
    assert values(fl.JsonLinesDataset(tmp_path)) == [(1.0, None), (2.5, "x")]
    (tmp_path / "a.csv").write_text("a,b\n1,2\n")
    (tmp_path / "b.csv").write_text("a,b\n1.5,3\n")
    assert values(fl.CSVDataset(tmp_path, column_types="infer", shuffle=False)) == [(1.0, 2), (1.5, 3)]


@pytest.mark.parametrize("by_arrow", [True, False])
def test_hashes_of_64_bits_stay_exact_in_a_batch(tmp_path, monkeypatch, by_arrow):
    if not by_arrow:
        monkeypatch.setattr(json_lines.JsonLines, "_by_arrow", lambda self, records: None)
    (tmp_path / "a.jsonl").write_text(f'{{"a": {2**64 - 1}}}\n{{"a": 1}}\n')
    assert values(fl.JsonLinesDataset(tmp_path).batch(2)) == [([2**64 - 1, 1],)]


@pytest.mark.parametrize("again", ["x,y", "\ufeffx,y", '"x","y"'])
@pytest.mark.parametrize("types", [None, {"x": "int32"}])
def test_the_header_of_a_joined_file_is_no_row(tmp_path, again, types):
    (tmp_path / "a.csv").write_text(f'x,y\n1,"a\nx,y\nb"\n{again}\n2,c\n', "utf-8")
    dataset = fl.CSVDataset(tmp_path, column_types=types, shuffle=False).project(["y"])
    with pytest.raises(fl.DataError, match="(?s)line 5 of .*(repeats the header|no int32)"):
        values(dataset)
    with pytest.warns(UserWarning):
        assert values(dataset, on_error="skip") == [("a\nx,y\nb",), ("c",)]


def test_a_header_under_column_names_is_pointed_out(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n")
    with pytest.warns(UserWarning, match="skip_rows=1"):
        fl.CSVDataset(tmp_path, column_names=["x", "y"])
    assert values(fl.CSVDataset(tmp_path, column_names=["x", "y"], skip_rows=1)) == [("1", "2")]


def test_hexadecimal_is_text_and_no_integer(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,0x10\n0xFF,b\n")
    with pytest.raises(fl.DataError, match="line 3 of .*'0xFF', which is no int8"):
        values(fl.CSVDataset(tmp_path, column_types={"x": "int8"}, shuffle=False))


@pytest.mark.parametrize(
    ("first", "second"),
    [([None], ["x"]), ([1], [2.5]), (np.float32([1]), [0.1]), (np.int8([1]), [300]), ([[]], [[1]])],
)
def test_parquet_takes_a_type_that_holds_all_files(tmp_path, first, second):
    write_parquet(tmp_path, first, second)
    dataset = fl.ParquetDataset(tmp_path)
    assert values(dataset) == [(first[0],), (second[0],)]
    assert np.asarray(dataset[1][0]).tolist() == second[0]


@pytest.mark.parametrize(("first", "second"), [([True], [2]), ([1], ["007"]), (["a"], [1]), (np.float32([1]), [0.1])])
def test_parquet_changes_no_value_to_fit_the_first_file(tmp_path, monkeypatch, first, second):
    monkeypatch.setattr(parquet_files, "MOST_FOOTERS", 1)
    write_parquet(tmp_path, first, second)
    with pytest.raises(fl.DataError, match="1.parquet.* here, but .* in the first file"):
        values(fl.ParquetDataset(tmp_path))


def test_a_parquet_column_that_the_first_file_lacks_is_pointed_out(tmp_path):
    write_parquet(tmp_path, [1])
    pq.write_table(pa.table({"a": [2], "b": [3]}), tmp_path / "1.parquet")
    with pytest.warns(UserWarning, match="'b' of .*1.parquet is not read"):
        fl.ParquetDataset(tmp_path)
    assert values(fl.ParquetDataset(tmp_path, ["a"])) == [(1,), (2,)]


def test_a_pattern_that_matches_one_mindrecord_shard_reads_only_that(tmp_path):
    fl.NumpySlicesDataset({"a": [1, 2]}, shuffle=False).save(tmp_path / "set[a]" / "x", 2)
    assert values(fl.MindDataset(tmp_path / "set*" / "x[1]")) == [(2,)]
    assert values(fl.MindDataset(tmp_path / "set[a]" / "x1", shuffle=False)) == [(1,), (2,)]


@pytest.mark.parametrize("file_type", ["mindrecord", "tfrecord"])
def test_saving_says_that_an_integer_is_too_large(tmp_path, file_type):
    with pytest.raises(fl.DataError, match="row 0 is uint64 past the range of int64"):
        fl.NumpySlicesDataset({"a": np.uint64([2**63])}).save(tmp_path / "x", file_type=file_type)
