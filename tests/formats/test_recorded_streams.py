"""Text, CSV, CLUE and TFRecord files against the rows that MindSpore reads from them."""

import numpy as np
import pytest

import feedline as fl
from feedline.testing import assert_same
from tests.support.cases import check_case, digest, load_cases, open_case, rows_of

SOURCES = ("TextFileDataset", "CSVDataset", "CLUEDataset", "TFRecordDataset")
CASES = load_cases(*SOURCES)
REFUSED = load_cases(*SOURCES, file="refused.json")
DIFFERING = {"text-botchan_head", "csv-ms-default", "tfrecord-written"}
REFUSALS = {
    "clue-fewclue-cluewsc-test": r"line 1 of .*cluewsc/test.json.*the key 'idx' is missing",
    "clue-fewclue-tnews-test": r"line 1 of .*tnews/test.json.*the key 'keywords' is missing",
    "csv-ms-exception": r"exception.csv.*at line 3, a quote is never closed",
    "tfrecord-not-a-tfrecord": r"invalidFile.txt: at byte 0, .* is no TFRecord file",
}


@pytest.mark.parametrize("name", sorted(CASES.keys() - DIFFERING))
def test_the_stream_and_the_index_give_the_recorded_rows(name):
    dataset = open_case(CASES[name])
    rows = check_case(CASES[name], rows_of(dataset))
    assert_same(rows_of(dataset.split([1.0], randomize=False)[0]), rows, "through the index")


def test_text_loses_the_byte_order_mark_and_the_carriage_returns_that_mindspore_keeps(shared_data):
    case = CASES["text-botchan_head"]
    lines = (shared_data / "formats/text/botchan_head.txt").read_text("utf-8-sig").split("\n")
    texts = [row["text"] for row in rows_of(open_case(case))]
    assert texts == [line for line in lines if line]
    assert digest(f"\ufeff{texts[0]}\r") == case["digests"][0][0]


def test_column_defaults_fill_the_empty_fields_that_mindspore_leaves_empty(shared_data):
    rows = check_case(CASES["csv-ms-default"], differing=("c1", "c4"))
    assert [(row["c1"], row["c4"]) for row in rows] == [("x", "y"), ("a", "b")]


def test_byte_strings_keep_the_boundaries_that_mindspore_loses(shared_data):
    case = CASES["tfrecord-written"]
    rows = check_case(case, differing=("words",))
    texts = rows_of(open_case(CASES["tfrecord-written-schema"]))
    for row, text, recorded in zip(rows, texts, case["digests"], strict=True):
        assert [word.decode() for word in row["words"]] == text["words"].tolist()
        padded = [word.ljust(max(map(len, row["words"]))) for word in row["words"]]
        assert digest(np.frombuffer(b"".join(padded), np.uint8)) == recorded[-1]


@pytest.mark.parametrize("name", sorted(REFUSED.keys() - {"tfrecord-cvat"}))
def test_invalid_files_are_refused_with_file_place_and_cause(name):
    with pytest.raises(fl.DataError, match=REFUSALS[name]):
        rows_of(open_case(REFUSED[name]))


def test_the_cvat_export_is_read_although_it_holds_empty_byte_strings(shared_data):
    rows = rows_of(open_case(REFUSED["tfrecord-cvat"]))
    case = CASES["tfrecord-cvat-columns"]
    check_case(case, [{name: row[name] for name in case["columns"]} for row in rows])
    assert any(len(value) == 0 for value in rows[0].values())
