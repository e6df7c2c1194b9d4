import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl
from feedline.formats.records import framing

CLEAN = 'id,score,name\n1,0.5,Zoë\n2,1234.5,"b, c\nd"\n3,-2.25,a\u2029b\n'
ROWS = [(1, 0.5, "Zoë"), (2, 1234.5, "b, c\nd"), (3, -2.25, "a\u2029b")]
LINES = ["id,score,name", "1,0.5,Zoë", '2,1234.5,"b, c\nd"', "3,-2.25,a\u2029b"]
SEMICOLONS = 'id;score;name\n1;0,5;Zoë\n2;1234,5;"b, c\nd"\n3;-2,25;a\u2029b\n'
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": "\r\n".join(LINES) + "\r\n",
    "CR": "\r".join(LINES),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "semicolons and decimal commas": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "Excel's hint": "sep=;\r\n" + SEMICOLONS,
    "blank rows": "\n" + "\n\n  \n,,\n".join(LINES) + "\n,,\n\n",
    "a title": "Scores 2024\n" + CLEAN,
    "a title with a comma": "Scores, by name\n\n" + SEMICOLONS,
    "a padded title": "Scores,,\n,,\n" + CLEAN,
    "export details": "Exported:,2024-01-01\nBy:,me\n\n" + CLEAN,
    "an empty last column": ",\n".join(LINES) + ",\n",
    "quoted and spaced names": CLEAN.replace("id,score,name", '"id", score ,"name"'),
    "spaces around numbers": CLEAN.replace(",0.5,", ", 0.5 ,"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, on_error="raise", **arguments):
        path = tmp_path / "我的 data [1]" / "表 1.CSV"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        dataset = fl.CSVDataset(path, **{"shuffle": False} | arguments)
        read.columns = dataset.get_col_names()
        return list(dataset.loader(on_error=on_error, workers=0))

    return read


@pytest.mark.parametrize("variant", SAVED)
@pytest.mark.parametrize("types", [{"column_types": "infer"}, {"column_defaults": [0, 0.0, ""], "shuffle": True}])
def test_a_file_as_people_save_it_gives_the_clean_rows(read, variant, types):
    assert sorted(read(SAVED[variant], **types)) == ROWS
    assert read.columns == ["id", "score", "name"]


@pytest.mark.parametrize(
    ("content", "message", "settling", "rows"),
    [
        ("a;b,c\n1;2,3\n", "could be ',' or ';'; pass field_delim", {"field_delim": ","}, [("1;2", 3)]),
        ("a;b\nx;1,234\n", "'1,234' could be .* pass decimal", {"decimal": ","}, [("x", 1.234)]),
        ("a;b\nx;1.234\n", "'1.234' could be .* pass decimal", {"decimal": "."}, [("x", 1.234)]),
        ("People\nlast,first\nDoe,Jo\n", "line 1 .* Pass skip_rows=1", {"skip_rows": 1}, [("Doe", "Jo")]),
        ("price\n1,5\n2,5\n", "skip_rows=0 and field_delim", {"field_delim": ";"}, [(1.5,), (2.5,)]),
        ("People\n\nname\nJo\n", "Pass skip_rows=2", {"skip_rows": 2}, [("Jo",)]),
        ("a,b\n中文,1\n".encode("gb18030"), "pass encoding=", {"encoding": "gb18030"}, [("中文", 1)]),
        ("a,b\nx,1\n".encode("utf-16-le"), 'encoding="utf-16-le"', {"encoding": "utf-16-le"}, [("x", 1)]),
        ('a\tb\n5" disk\t1\n', "quoted=False", {"quoted": False}, [('5" disk', 1)]),
        ("a,a\nx,1\n", "'a' twice; pass column_names", {"column_names": ["a", "b"], "skip_rows": 1}, [("x", 1)]),
    ],
)
def test_what_is_ambiguous_names_the_argument_that_settles_it(read, content, message, settling, rows):
    with pytest.raises(fl.DataError, match=f"表 1.CSV.*{message}"):
        read(content, column_types="infer")
    assert read(content, column_types="infer", **settling) == rows


@pytest.mark.parametrize(
    ("cell", "kind", "message"),
    [
        ("12abc", "int32", "'12abc', which is no int32"),
        ("3.9", "int32", "'3.9', which is no int32"),
        ("2147483648", "int32", "which is no int32"),
        ("-1", "uint8", "which is no uint8"),
        ("", "int64", "no value.*column_defaults"),
        ("1.5x", "float32", "which is no float32"),
        ("1e50", "float32", "too large for float32"),
        ("1e999", "float64", "too large for float64"),
        ('"1,5"', "float32", 'pass decimal=","'),
        ('"1,234.5"', "float32", "thousands"),
        ("1,2", "float32", "3 fields, not 2"),
        ('"1"2', "int32", "a quote stands in the middle"),
    ],
)
def test_a_bad_value_is_refused_with_its_line_and_can_be_skipped(read, cell, kind, message):
    content = f'a,b\n"x\ny",1\n\nz,{cell}\nw,2\n'
    with pytest.raises(fl.DataError, match=f"line 5 of .*表 1.CSV.*{message}"):
        read(content, column_types={"b": kind})
    with pytest.warns(fl.FeedlineWarning, match=message):
        assert read(content, "skip", column_types={"b": kind}) == [("x\ny", 1), ("w", 2)]


def test_inferred_types(read):
    content = f"i,f,gap,zip,flag,mixed,huge\n1,1,3,007,true,12abc,{2**70}\n-2,inf,n/a,12,False,12,1\n"
    first, second = read(content, column_types="infer")
    assert [type(value) for value in first] == [np.int64, np.float64, np.float64, str, np.bool_, str, str]
    assert first == (1, 1.0, 3.0, "007", True, "12abc", str(2**70))
    assert np.isinf(second[1]) and np.isnan(second[2])


def test_defaults_fill_empty_fields(read):
    assert read("a,b,c\n,,x\n1,2.5,\n", column_defaults=[7, 0.5, "none"]) == [(7, 0.5, "x"), (1, 2.5, "none")]


def test_a_data_frame_s_index_gets_a_name(read):
    assert read(",a\n0,x\n") == [("0", "x")] and read.columns == ["column_0", "a"]


def test_a_header_of_numbers_warns(read):
    with pytest.warns(fl.FeedlineWarning, match="pass column_names"):
        assert read("1,2\n3,4\n") == [("3", "4")]


def test_files_may_differ_in_form_but_not_in_header(tmp_path):
    for name, variant in enumerate(["CRLF", "UTF-16", "a title"]):
        saved = SAVED[variant]
        (tmp_path / f"{name}.csv").write_bytes(saved if isinstance(saved, bytes) else saved.encode())
    (tmp_path / "3.csv").write_text("")
    assert sorted(fl.CSVDataset(tmp_path, column_types="infer")) == sorted(ROWS * 3)
    (tmp_path / "4.csv").write_text("score,id,name\n1,2,x\n")
    with pytest.raises(fl.DataError, match=r"4\.csv.*its header is \['score'"):
        list(fl.CSVDataset(tmp_path))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"field_delim": "::"}, "one ASCII character"),
        ({"column_defaults": [0]}, "has 1 values"),
        ({"column_types": {"age": int}}, "names 'age'"),
        ({"column_types": "guess"}, "'infer'"),
        ({"encoding": "klingon"}, "text encoding"),
        ({"decimal": ";"}, "decimal must be"),
    ],
)
def test_bad_arguments(read, arguments, message):
    with pytest.raises(ValueError, match=message):
        read(CLEAN, **arguments)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(*[st.text(',;"\r\n \ta中\ufeff\u2028', max_size=5)] * 3), max_size=8),
    st.sampled_from(",;\t"),
    st.integers(1, 40),
)
def test_whatever_python_writes_is_read_back_wherever_blocks_end(tmp_path_factory, rows, delimiter, block):
    rows, text = [("x", "y", "z"), *rows], io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(framing, "BLOCK_BYTES", block)
        dataset = fl.CSVDataset(path, delimiter, column_names=["a", "b", "c"], shuffle=False)
        assert list(dataset.loader(workers=0)) == rows


def test_a_stray_word_among_inferred_numbers_warns(read):
    with pytest.warns(fl.FeedlineWarning, match="'b' .* read as text, since it has '#DIV/0!'"):
        assert read("a;b\nx;0,5\ny;#DIV/0!\nz;1,5\n", column_types="infer")[0] == ("x", "0,5")


def test_a_very_wide_table(read):
    names = [f"{number:0300}x" for number in range(1000)]
    assert read(";".join(names) + "\n" + ";".join(["1"] * 1000), column_types="infer") == [(1,) * 1000]
    assert read.columns == names
