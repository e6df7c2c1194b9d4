"""Tables as other libraries write and hold them. An awkward value comes back equal, or there is a message."""

import csv
import decimal
import json
import math
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline.formats.records import framing
from feedline.formats.tables import parquet_files
from feedline.testing import check

BIG = 2**53 + 1
ROWS = 1100

# What most rows hold, and what a few others do.
AWKWARD = {
    "big id": ("int", [BIG]),
    "big id and gap": ("int", [None, BIG]),
    "gap": ("int", [None]),
    "hash": ("int", [2**64 - 1]),
    "big id among floats": ("float", [BIG]),
    "fraction among integers": ("int", [2.5]),
    "postal code": ("digits", ["02134"]),
    "telephone": ("digits", ["+4915112345678"]),
    "pair": ("digits", ["3,10"]),
    "prose": ("word", ['a "b",\nc; d', " e ", "é\u2028"]),
}
USUAL = {"int": int, "float": lambda n: n + 0.5, "digits": str, "word": lambda n: f"w{n}"}


def python_csv(path, columns):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def objects(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def arrow_table(columns):
    unsigned = 2**64 - 1 in columns["x"]
    return pa.table({name: pa.array(values, pa.uint64() if unsigned else None) for name, values in columns.items()})


def pandas_frame(columns):
    return pd.DataFrame({name: pd.array(values) for name, values in columns.items()})


def as_csv(path):
    return fl.CSVDataset(path, column_types="infer", shuffle=False)


def slices(data):
    return fl.NumpySlicesDataset(data, shuffle=False)


WRITERS = {
    "python csv": (python_csv, as_csv),
    "python jsonl": (lambda path, c: path.write_text("\n".join(map(json.dumps, objects(c)))), fl.JsonLinesDataset),
    "python json": (lambda path, c: path.write_text(json.dumps(objects(c), indent=1)), fl.JsonDataset),
    "python lists": (lambda path, c: c, slices),
    "pandas csv": (lambda path, c: pandas_frame(c).to_csv(path, index=False), as_csv),
    "pandas jsonl": (lambda path, c: pandas_frame(c).to_json(path, orient="records", lines=True), fl.JsonLinesDataset),
    "pandas parquet": (lambda path, c: pandas_frame(c).to_parquet(path), fl.ParquetDataset),
    "pandas frame": (lambda path, c: pandas_frame(c), slices),
    "polars csv": (lambda path, c: pl.from_arrow(arrow_table(c)).write_csv(path), as_csv),
    "polars json": (lambda path, c: pl.from_arrow(arrow_table(c)).write_json(path), fl.JsonDataset),
    "polars parquet": (lambda path, c: pl.from_arrow(arrow_table(c)).write_parquet(path), fl.ParquetDataset),
    "polars frame": (lambda path, c: pl.from_arrow(arrow_table(c)), slices),
    "polars series": (lambda path, c: pl.from_arrow(arrow_table(c)).to_dict(), slices),
    "arrow csv": (lambda path, c: pyarrow.csv.write_csv(arrow_table(c), path), as_csv),
    "arrow table": (lambda path, c: arrow_table(c), fl.from_arrow),
}


def same(written, read):
    if written is None:
        return read is None or read == "" or (isinstance(read, float) and math.isnan(read))
    return str(written) == str(read) if isinstance(written, str) or isinstance(read, str) else written == read


@pytest.mark.parametrize("writer", WRITERS)
def test_an_awkward_value_comes_back_equal_or_with_a_message(tmp_path, monkeypatch, writer):
    monkeypatch.setattr(framing, "BLOCK_BYTES", 2**12)
    (write, open_data), equal, rng = WRITERS[writer], 0, np.random.default_rng(list(writer.encode()))
    for number, (name, (usual, odd)) in enumerate([*AWKWARD.items()] * 2):
        if name == "big id among floats" and not writer.startswith("python"):
            continue  # The library itself would round it.
        values = [USUAL[usual](n) for n in rng.integers(1, 10**5, ROWS).tolist()]
        early = number < len(AWKWARD)
        for value, row in zip(odd, rng.choice(50, len(odd), replace=False).tolist(), strict=True):
            values[row if early else -1 - row] = value
        columns = {"x": values} | ({"row": list(range(ROWS))} if rng.random() < 0.7 else {})
        held = write(path := tmp_path / f"{number}.data", columns)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", fl.FeedlineWarning)
            try:
                batches = open_data(path if path.exists() else held).batch(64).loader(workers=0)
                read = [np.asarray(value).tolist() for batch in batches for value in batch[0]]
            except fl.DataError as error:
                assert path.name in str(error) or "'x'" in str(error)
                continue
        if len(read) == ROWS and all(map(same, values, read)):
            equal += 1
        else:
            assert any(found.category is fl.FeedlineWarning for found in caught), (name, early)
            assert BIG not in values, "a warning does not excuse a changed integer"
    assert equal >= 9


@pytest.mark.parametrize("shuffle", [False, True])
def test_polars_types_come_in_through_arrow(shuffle):
    frame = pl.DataFrame(
        {
            "id": [BIG, 5],
            "city": pl.Series(["a", "b"], dtype=pl.Categorical),
            "size": pl.Series(["s", None], dtype=pl.Enum(["s", "l"])),
            "words": [["x" * 20], []],
            "meta": [{"raw": b"1"}, {"raw": b"2"}],
        }
    )
    for dataset in (fl.from_arrow(frame, shuffle=shuffle), fl.NumpySlicesDataset(frame, shuffle=shuffle)):
        rows = sorted(dataset.loader(as_dict=True), key=lambda row: -row["id"])
        assert [row | {"words": row["words"].tolist()} for row in rows] == frame.to_dicts()


def test_a_frame_as_one_matrix_is_never_rounded():
    assert fl.NumpySlicesDataset(pl.DataFrame({"a": [1], "b": [0.5]}), "x")[0][0].tolist() == [1, 0.5]
    with pytest.raises(ValueError, match=f"{BIG}, which one type for all would round"):
        fl.NumpySlicesDataset((pd.DataFrame({"a": [BIG], "b": [0.5]}), [0]))


def test_ids_that_are_stored_as_decimals_stay_whole():
    table = pa.table({"id": pa.array([decimal.Decimal(BIG), decimal.Decimal(5)], pa.decimal128(38, 0))})
    assert [value.item() for (value,) in fl.from_arrow(table)] == [BIG, 5]


def test_a_column_that_arrow_cannot_read_is_not_skipped_row_by_row(monkeypatch):
    from feedline.formats.tables import arrow_table as module

    def refuse(array):
        if pa.types.is_string(array.type):
            raise pa.ArrowNotImplementedError("no kernel")
        return array.to_pylist()

    monkeypatch.setattr(module, "to_column", refuse)
    loader = fl.from_arrow(pa.table({"n": range(500), "t": ["a"] * 500})).loader(on_error="skip", workers=0)
    with pytest.raises(fl.DataError, match="columns {'t': 'string'}"):
        list(loader)
    assert not loader.errors


@pytest.fixture
def partitioned(tmp_path):
    rows = [
        {"n": n, "year": 2020 + n % 2, "label": ["a/b", "07", None][n % 3], "meta": {"score": n / 2}} for n in range(60)
    ]
    pq.write_to_dataset(pa.Table.from_pylist(rows), tmp_path, partition_cols=["year", "label"], row_group_size=4)
    return tmp_path, rows


@pytest.mark.parametrize("most_footers", [1, 256])
@pytest.mark.parametrize(
    ("filters", "keeps"),
    [
        (None, lambda row: True),
        ([("year", "=", 2021), ("n", ">", 40)], lambda row: row["year"] == 2021 and row["n"] > 40),
        ([[("label", "in", ["07"])], [("n", "<", 3)]], lambda row: row["label"] == "07" or row["n"] < 3),
        (pc.field("meta", "score") >= 25, lambda row: row["n"] >= 50),
    ],
)
def test_partitions_nested_fields_and_filters(partitioned, monkeypatch, most_footers, filters, keeps):
    monkeypatch.setattr(parquet_files, "MOST_FOOTERS", most_footers)
    folder, rows = partitioned
    dataset = fl.ParquetDataset(folder, ["meta.score", "label"], filters=filters)
    expected = [(row["meta"]["score"], row["label"]) for row in rows if keeps(row)]
    assert sorted(dataset) == expected == sorted(dataset.shuffle())
    assert dataset.get_dataset_size() == len(expected)
    check(dataset.batch(7, ragged="label"), workers=())


def test_filters_leave_row_groups_unread_and_are_checked_at_once(partitioned):
    folder, _ = partitioned
    assert (
        "Parquet(3 parts)" in fl.ParquetDataset(folder, ["n"], filters=[("year", "=", 2020), ("n", "<", 6)]).explain()
    )
    for filters in ([("yaer", "=", 2020)], [("label", "=", 7)], [("n", "~", 1)]):
        with pytest.raises(ValueError, match="filters"):
            fl.ParquetDataset(folder, ["n"], filters=filters)
    with pytest.warns(fl.FeedlineWarning, match=r"'year' of .* is not read, nor \['label'\].*columns="):
        assert fl.ParquetDataset(folder).get_col_names() == ["n", "meta"]


def test_a_polars_struct_series_keeps_its_keys():
    rows = [{"a": 1, "b": 2.5}, {"a": 3, "b": 4.5}]
    assert [row for (row,) in fl.NumpySlicesDataset({"meta": pl.Series(rows)}, shuffle=False)] == rows


@pytest.mark.parametrize("kind, values", [(pl.Int128, [1, 2]), (pl.List(pl.Int128), [[1], [2]])])
@pytest.mark.parametrize("make", [fl.from_arrow, fl.NumpySlicesDataset, lambda f: fl.NumpySlicesDataset(f.to_dict())])
def test_128_bit_integers_are_refused_by_name(make, kind, values):
    with pytest.raises(TypeError, match=r"column 'wide' is .*Int128.*cast it to Int64"):
        make(pl.DataFrame({"a": [1, 2], "wide": pl.Series(values, dtype=kind)}))
