"""What a reader decides from the first rows is checked against the rest, and told once."""

import decimal
import gzip
import json
import re
import tracemalloc
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline.core import native
from feedline.datapipes.iter import IterableWrapper
from feedline.formats.records import framing
from feedline.formats.records.example_message import example_class
from feedline.formats.records.tfrecord_framing import frame
from feedline.formats.tables import parquet_files
from feedline.formats.text.lines import Lines
from feedline.testing import check
from tests.support.image_sets import coco_document, write_coco, write_manifest, write_voc
from tests.support.record_files import tar_of

BIG = 2**53 + 1


@pytest.fixture
def saved(tmp_path):
    def saved(name, content):
        (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return saved


def read(make, epochs=1, **settings):
    """The rows of the last epoch, and all warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with make().loader(**{"seed": 0} | settings) as loader:
            rows = [[tuple(np.asarray(value).tolist() for value in row) for row in loader] for _ in range(epochs)]
    return rows[-1], [str(found.message) for found in caught if found.category is fl.FeedlineWarning]


def table(path, **arguments):
    return lambda: fl.CSVDataset(path, **{"shuffle": False} | arguments)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("settings", [{"workers": 0}, {"workers": 2}, {"workers": 2, "executor": "processes"}])
def test_a_late_code_is_told_once_with_its_line(saved, monkeypatch, shuffle, settings):
    monkeypatch.setattr(framing, "BLOCK_BYTES", 2**13)
    path = saved("a.csv", "note,zip\n" + '"007, x",10001\n' * 1500 + "y,02134\n" + "z,1\n" * 1500)
    rows, (told,) = read(table(path, column_types="infer", shuffle=shuffle), epochs=2, **settings)
    assert len(rows) == 3001
    assert told.startswith(f"line 1,502 of {path}: column 'zip' has '02134'")
    assert "column_types" in told


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize(
    ("cell", "code"),
    [("-007", 1), ('"01"', 1), (" 01", 1), ("+4915112345678", 1), ("0.05", 0), ("1e-05", 0), ("+1", 0), ("100", 0)],
)
def test_only_codes_among_numbers_are_told(saved, delimiter, cell, code):
    lines = ["day,x,code", *["2024-01-05,1.5,007"] * 1000, f"2024-02-03,{cell},008"]
    path = saved("a.csv", "\n".join(lines).replace(",", delimiter))
    rows, told = read(table(path, column_types="infer", decimal="."))
    assert len(told) == code and rows[-1][1:] == (float(cell.strip('"')), "008")


def test_integers_are_exact_or_refused(saved):
    early = saved("a.csv", f"id,phone\n3.0,+4915112345678\n{BIG},+4915112345679\n")
    assert read(table(early, column_types="infer"))[0][1] == (str(BIG), "+4915112345679")
    late = saved("b.csv", "id,v\n,1\n" + "7,1\n" * 1000 + f"{BIG},1\n")
    with pytest.raises(fl.DataError, match=f"line 1,003 of .*'{BIG}', which float64 rounds.*column_types"):
        read(table(late, column_types="infer"))
    assert "rounds" in read(table(late, column_types={"id": "float64"}))[1][0]


@pytest.mark.parametrize(
    ("content", "message", "settling"),
    [
        ("text\nHello, world\n1, 2\nNo, thanks\n", "line 1 .*'text' is taken for a title", {"skip_rows": 1}),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "line 1 .*'5.1' looks like the values", {"skip_rows": 0}),
        ("a1.jpg,x\na2.jpg,y\n", "'a1.jpg' looks like the values", {"column_names": ["path", "label"]}),
        ("good,pos\nbad,neg\nfine,pos\n", "'pos' looks like the values", {"skip_rows": 0}),
        ("name;ids\nx;3,10\n", "'3,10' in column 'ids' is read as a number", {"decimal": "."}),
        ("a,b\n1,2\n,\n\n3,4\n", "line 3 .*blank row is left out .and at least 1 more", {"keep_blank": True}),
        ("a\n1\n\n", "line 3 .*blank row", {"keep_blank": True}),
    ],
)
def test_a_guess_that_drops_or_retypes_names_the_argument(saved, content, message, settling):
    path = saved("a.csv", content)
    (told,) = read(table(path, column_types="infer"))[1]
    assert re.search(message, told) and next(iter(settling)) in told
    assert not read(table(path, column_types="infer", **settling))[1]


@pytest.mark.parametrize(
    "content",
    ["land,2019,2020\nx,1,2\n", ",0,1,2\n0,4,5,6\n", "x1,x2\n1,2\n", 'a,b\r\n"x\r\n\r\ny",2\r\n\r\n', "a,b\n"],
)
def test_an_ordinary_table_gives_no_warning(saved, content):
    assert not read(table(saved("a.csv", content), column_types="infer"))[1]


def test_a_title_in_a_later_file_is_told(saved):
    paths = [saved("a.csv", "a,b\n1,2\n"), saved("b.csv", "May\na,b\n3,4\n")]
    rows, (told,) = read(table(paths))
    assert rows == [("1", "2"), ("3", "4")] and "b.csv: 'May' is taken for a title" in told


@pytest.mark.parametrize("content", ["A;B\n1;4;\n2;5;\n", "A,B,\n1,4\n2,5\n"])
def test_a_trailing_delimiter_adds_no_column(saved, content):
    assert read(table(saved("a.csv", content))) == ([("1", "4"), ("2", "5")], [])


@pytest.mark.parametrize("block", [7, 2**20])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_blank_rows_can_be_kept(saved, monkeypatch, block, end):
    monkeypatch.setattr(framing, "BLOCK_BYTES", block)
    lines = ["", "one", "", "", "four", ""]
    text = fl.TextFileDataset(saved("a.txt", end.join(lines) + end), shuffle=False, keep_blank=True)
    assert [line for (line,) in text] == lines == [text[row][0] for row in range(len(text.shuffle()))]
    path = saved("a.csv", end.join(["a,b", "", '"x\n\ny",1', ",", "  ", "z,2"]))
    rows = fl.CSVDataset(path, column_defaults=["-", 0], shuffle=False, keep_blank=True)
    assert list(rows) == [("-", 0), ("x\n\ny", 1), ("-", 0), ("-", 0), ("z", 2)] == [rows[row] for row in range(5)]
    check(rows, workers=())


@pytest.mark.parametrize("shuffle", [False, True])
def test_blank_lines_are_told_to_each_user_of_an_index(saved, shuffle):
    path = saved("a.txt", "one\n\nthree\n\n")
    for _ in range(2):
        (told,) = read(lambda: fl.TextFileDataset(path, shuffle=shuffle))[1]
        assert told.startswith(f"line 2 of {path}: a blank row is left out. Pass keep_blank=True")


def test_words_in_a_column_of_numbers_are_refused_at_once(saved):
    with pytest.raises(fl.DataError, match="column 'a' of .* is declared int32.*'cat'"):
        fl.CSVDataset(saved("a.csv", "a,b\n" + "cat,1\n" * 200), column_types={"a": "int32"})


@pytest.mark.parametrize("other", [1, {"k": 1}])
@pytest.mark.parametrize(
    ("late", "message"),
    [({"extra": "x"}, "the keys ['extra'] are not read"), ({"n": 2.5}, "'n' has 2.5"), ({"f": BIG}, f"'f' has {BIG}")],
)
def test_a_late_json_key_or_type_is_told(saved, monkeypatch, other, late, message):
    monkeypatch.setattr(framing, "BLOCK_BYTES", 512)
    usual = {"n": 1, "f": 0.5, "other": other}
    path = saved("a.jsonl", "\n".join(map(json.dumps, [usual] * 99 + [usual | late] * 30)))
    rows, (told,) = read(lambda: fl.JsonLinesDataset(path))
    assert told.startswith(f"line 100 of {path}") and message in told
    assert rows[-1] == tuple((usual | late)[name] for name in usual)


def test_json_columns_that_change_places_are_told(saved):
    path = saved("a.jsonl", '{"answer": 1}\n{"question": 2, "answer": 3}\n')
    assert "not ['question', 'answer']" in read(lambda: fl.JsonLinesDataset(path))[1][0]
    assert read(lambda: fl.JsonLinesDataset(path, ["question", "answer"])) == ([(None, 1), (2, 3)], [])


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("block", [16, 2**20])
def test_one_json_array_with_nested_fields(saved, monkeypatch, indent, block):
    monkeypatch.setattr(framing, "BLOCK_BYTES", block)
    texts = ["a", '}]{[ \\"', "\\", "é\\\\", ""]
    items = [{"t": text, "meta": {"score": n, "tags": [[n]]}} for n, text in enumerate(texts)] + [{"meta": None}]
    path = saved("a.json", json.dumps(items, indent=indent, ensure_ascii=False).encode("utf-8-sig"))
    dataset = fl.JsonDataset(path, ["t", "meta.score"])
    assert list(dataset) == [*zip(texts, range(5), strict=True), (None, None)] == [dataset[row] for row in range(6)]
    check(dataset, workers=())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"a": 1}, {"a": 2', "cut short"),
        ('[{"a": 1}, 7, {"a": 2}]', "has '7'"),
        ('[{"a": 1}] [{"a": 2}]', "one array"),
        ('{"a": [1]}', "starts with an object"),
    ],
)
def test_what_is_not_one_array_of_objects_is_refused(saved, content, message):
    with pytest.raises(fl.DataError, match=f"a.json.*{message}"):
        list(fl.JsonDataset(saved("a.json", content)))


def test_tar_members_that_come_late_or_are_missing(saved):
    shards = [saved("0.tar", tar_of([("a.jpg", b"1")])), saved("1.tar", tar_of([("b.jpg", b"2"), ("b.txt", b"x")]))]
    assert "sample 'b' also has ['txt']" in read(lambda: fl.WebDataset(shards))[1][0]
    assert list(fl.WebDataset(shards, optional=["txt"])) == [(b"1", None, "a"), (b"2", b"x", "b")]
    assert list(fl.WebDataset(shards, ["txt", "jpg"], optional=True)) == [(None, b"1"), (b"x", b"2")]


def example(**features):
    message = example_class()()
    for name, value in features.items():
        message.features.feature[name].int64_list.value.append(value)
    return frame(message.SerializeToString())


@pytest.mark.parametrize("kernels", {native.ACTIVE, False})
def test_a_late_feature_is_told(saved, monkeypatch, kernels):
    monkeypatch.setattr(native, "ACTIVE", kernels)
    path = saved("a.tfrecord", example(a=1) + example(a=2, b=3))
    assert "record 1 of" in read(lambda: fl.TFRecordDataset(path))[1][0]
    assert not read(lambda: fl.TFRecordDataset(path, columns_list=["a"]))[1]


@pytest.mark.parametrize("most_footers", [1, 256])
def test_parquet_columns_that_only_some_files_have(tmp_path, monkeypatch, most_footers):
    monkeypatch.setattr(parquet_files, "MOST_FOOTERS", most_footers)
    pq.write_table(pa.table({"x": [1]}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"x": [2], "t": ["b"]}), tmp_path / "b.parquet")
    for make in (lambda: fl.ParquetDataset(tmp_path), lambda: fl.ParquetDataset(tmp_path).shuffle()):
        (told,) = read(make)[1]
        assert told.startswith(f"column 't' of {tmp_path}/b.parquet is not read")
    assert read(lambda: fl.ParquetDataset(tmp_path, ["t", "x"])) == ([(None, 1), ("b", 2)], [])


@pytest.mark.parametrize("shuffle", [False, True])
def test_an_error_names_the_key_of_a_tar_sample(saved, shuffle):
    path = saved("a.tar", tar_of([("cat.cls", b"1"), ("dog_917.cls", b"<html>")]))
    with pytest.raises(fl.DataError, match="record 1 of .*a.tar, key 'dog_917'"):
        list(fl.WebDataset(path, ["cls"], shuffle=shuffle).map(int))


@pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(
    ("kind", "pack"), [("tar", bytes), ("tar", gzip.compress), ("tfrecord", bytes), ("jsonl", gzip.compress)]
)
def test_the_rest_of_a_cut_shard_can_be_skipped(saved, monkeypatch, kind, pack, shuffle):
    monkeypatch.setattr(framing, "BLOCK_BYTES", 3000)
    noise = np.random.default_rng(0)

    def shard(numbers):
        if kind == "tar":
            return pack(
                tar_of([item for n in numbers for item in ((f"{n}.a", b"%d" % n), (f"{n}.b", noise.bytes(99)))])
            )
        if kind == "tfrecord":
            return b"".join(example(a=n) for n in numbers)
        return pack("".join(json.dumps({"a": n, "b": noise.bytes(99).hex()}) + "\n" for n in numbers).encode())

    cut = shard(range(20))
    paths = [saved("0", cut[:20]), saved("1", cut[: len(cut) // 2 + 1]), saved("2", shard(range(20, 25)))]
    source = {"tar": fl.WebDataset, "tfrecord": fl.TFRecordDataset, "jsonl": fl.JsonLinesDataset}[kind]
    dataset = source(paths, shuffle=shuffle).project("a").map(lambda a: int(np.ravel(a)[0]))
    with pytest.raises(fl.DataError, match="cut short"):
        list(dataset)
    loader = dataset.loader(on_error="skip")
    numbers = sorted(number for (number,) in loader)
    assert numbers == [*range(len(numbers) - 5), *range(20, 25)] and 10 <= len(numbers) < 20
    assert ["The rest of the file cannot be read" in str(error) for error in loader.errors] == [True, True]
    check(dataset, workers=(), on_error="skip")


def test_a_changed_file_is_the_one_that_is_blamed(saved):
    paths = [saved(name, "line\n" * 20) for name in ("a.txt", "b.txt")]
    loader = fl.TextFileDataset(paths).batch(40).loader(seed=0, workers=0)
    list(loader)
    saved("b.txt", "other\n")
    for _ in range(6):
        with pytest.raises(fl.DataError, match="b.txt has changed") as caught:
            list(loader)
        assert "b.txt" in caught.value.sample


@pytest.mark.parametrize(("start", "message"), [(b"", "longer than the limit"), (b'"\n', "quote is never closed")])
def test_an_overlong_line_costs_little_more_than_the_limit(saved, monkeypatch, start, message):
    monkeypatch.setattr(Lines, "limit", 2**25)
    path = saved("a.csv", gzip.compress(b"a\n" + b"b\n" * 9 + start) + gzip.compress(b"x" * 2**22, 1) * 40)
    dataset = fl.CSVDataset(path, shuffle=False)
    tracemalloc.start()
    try:
        with pytest.raises(fl.DataError, match=message):
            list(dataset.loader(workers=0, on_error="skip"))
        assert tracemalloc.get_traced_memory()[1] < 1.5 * Lines.limit
    finally:
        tracemalloc.stop()


def test_loops_over_a_dataset_warn_once(saved):
    dataset = fl.TextFileDataset(saved("a.txt", "a\n\nb\n"), shuffle=False)
    with warnings.catch_warnings():
        warnings.simplefilter("error", fl.FeedlineWarning)
        for _ in range(2):
            with pytest.raises(fl.FeedlineWarning, match="blank row"):
                list(dataset)
    with pytest.warns(fl.FeedlineWarning, match="blank row") as caught:
        assert [len(list(rows)) for rows in (dataset, dataset, dataset.create_dict_iterator())] == [2, 2, 2]
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("content", "doubted"),
    [
        ("img/cat.jpg,cat\nimg/dog.JPG,dog\nimg/cow.png,cow\n", True),
        ("ann@example.org,Ann\nbob@example.org,Bob\n", True),
        ("https://example.org/x,one\nhttp://example.org/yy,two\n", True),
        ("a3f9c1d2e4b5,x\n99ab3c4d5e6f,y\n", True),
        ("one,True\ntwo,False\n", True),
        ("Ann,1950,2001\nBob,1961,2011\n", True),
        ("image.path,label\na.jpg,cat\nb.jpg,dog\n", False),
        ("country,1990,2000,2010\nA,1.5,2.5,3.5\n", False),
        (",0,1\n0,1.5,2.5\n1,3.5,4.5\n", False),
        ("word,tag\nword,N\n" + "".join(f"{a}{b},N\n" for a in "abcdefgh" for b in "abcdefgh"), False),
    ],
)
def test_a_header_is_doubted_only_if_it_is_like_the_data(saved, content, doubted):
    rows, told = read(table(saved("a.csv", content)))
    assert len(rows) == content.count("\n") - 1
    assert ["looks like the values" in message for message in told] == [True] * doubted


def test_an_id_in_a_narrow_float_column_is_told(saved):
    _, (told,) = read(table(saved("a.csv", f"id,v\n1,1\n{BIG},1\n"), column_defaults=[0.0, 0.0]))
    assert re.match(f"line 3 .*'{BIG}', which float32 rounds", told)


@pytest.mark.parametrize(("digits", "scale"), [(9, 2), (14, 6), (17, 2), (30, 18), (5, 30)])
def test_decimals_become_the_nearest_floats(digits, scale):
    rows = np.random.default_rng(0).integers(0, 10, (300, digits))
    numbers = [decimal.Decimal((n % 2, tuple(row), -scale)) for n, row in enumerate(rows.tolist())]
    dataset = fl.from_arrow(pa.table({"price": pa.array([*numbers, None], pa.decimal128(38, scale))}))
    np.testing.assert_array_equal(next(iter(dataset.batch(301)))[0], [*map(float, numbers), np.nan])


def test_masked_and_pandas_values_are_missing():
    pd = pytest.importorskip("pandas")
    columns = {
        "count": np.ma.array([1, 2], mask=[0, 1]),
        "size": np.ma.array([1.5, 2.5], mask=[0, 1]),
        "flag": pd.Series([True, None], dtype="boolean"),
        "name": pd.Series(["x", np.nan]),
    }
    (first, second), _ = read(lambda: fl.NumpySlicesDataset(columns, shuffle=False))
    np.testing.assert_equal([first, second], [(1, 1.5, True, "x"), (None, np.nan, None, None)])


def test_images_without_annotations_are_told(tmp_path):
    rows, (told,) = read(lambda: fl.CocoDataset(tmp_path, write_coco(tmp_path)))
    assert len(rows) == 2 and "without annotations are left out: 1 of 3, such as '图 1.jpg'" in told
    rows, (told,) = read(lambda: fl.ManifestDataset(write_manifest(tmp_path, [["dog"], [], []])))
    assert len(rows) == 1 and "left out: 1, such as '图 片/1.jpg'" in told


def test_coco_categories_of_one_name_are_told(tmp_path):
    document = coco_document()
    document["categories"].append({"id": 9, "name": "cat"})
    assert (
        "1 and 9 are both named 'cat'" in read(lambda: fl.CocoDataset(tmp_path, write_coco(tmp_path, document)))[1][0]
    )


def test_voc_tells_of_a_damaged_file_that_shifts_the_labels(tmp_path):
    write_voc(tmp_path)
    assert not read(lambda: fl.VOCDataset(tmp_path, "Detection"))[1]
    (tmp_path / "Annotations" / "c.xml").write_text("<annotation><object><name>ant")
    _, (told,) = read(lambda: fl.VOCDataset(tmp_path, "Detection"))
    assert re.search("c.xml: it is not valid XML.*numbered without that file.*class_indexing", told)
    assert not read(lambda: fl.VOCDataset(tmp_path, "Detection", class_indexing={"cat": 0}))[1]


def test_a_pipe_tells_of_a_quote_that_swallows_the_file(saved):
    def rows(content):
        return list(IterableWrapper([str(saved("a.csv", content))]).open_files("b").parse_csv())

    with pytest.warns(fl.FeedlineWarning, match="line 2 of .*a.csv: a quote is never closed"):
        assert rows('a,b\n"1,2\n3,4\n') == [["a", "b"], ["1,2\n3,4\n"]]
    with warnings.catch_warnings():
        warnings.simplefilter("error", fl.FeedlineWarning)
        assert rows('a,b\n"1\n2","3"') == [["a", "b"], ["1\n2", "3"]]


def test_a_pipe_tells_of_a_name_that_stands_twice_in_the_header(saved):
    pipe = IterableWrapper([str(saved("a.csv", "a,b,a\n1,2,3\n"))]).open_files("b").parse_csv_as_dict()
    with pytest.warns(fl.FeedlineWarning, match="a.csv: the header has 'a' twice"):
        assert list(pipe) == [{"a": "3", "b": "2"}]


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_shard_without_bytes_is_told(saved, shuffled):
    files = [saved("0.tar", tar_of([("a.txt", b"x")])), saved("1.tar", b"")]
    rows, told = read(lambda: fl.WebDataset(files).shuffle() if shuffled else fl.WebDataset(files))
    assert len(rows) == len(told) == 1 and "1.tar: the file is empty" in told[0]


@pytest.mark.parametrize(
    ("source", "name", "content"), [(fl.CSVDataset, "a.csv", "x\n1\n"), (fl.JsonLinesDataset, "a.jsonl", '{"x": 1}\n')]
)
def test_partitions_that_are_not_read_are_told(tmp_path, saved, source, name, content):
    for year in (2023, 2024):
        (tmp_path / f"year={year}").mkdir()
    files = [saved(f"year={year}/{name}", content) for year in (2023, 2024)]
    rows, told = read(lambda: source(files))
    assert len(rows) == 2 and len(told) == 1 and "the partition 'year' is not read" in told[0]
    assert read(lambda: source(files[:1]))[1] == []


@pytest.mark.parametrize("quote", ["", '"'])
def test_cr_cr_lf_is_one_line_end_wherever_blocks_are_cut(saved, monkeypatch, quote):
    monkeypatch.setattr(framing, "BLOCK_BYTES", 61)
    lines = ["a,b", *(f"{quote}{n}{quote},x" for n in range(300))]
    clean, doubled = saved("a.csv", "\n".join(lines)), saved("b.csv", "\r\r\n".join([*lines, ""]))
    assert read(table(doubled)) == ([(str(n), "x") for n in range(300)], []) == read(table(clean))
    assert read(lambda: fl.TextFileDataset(doubled, shuffle=False)) == ([(line,) for line in lines], [])
    _, (told,) = read(table(saved("c.csv", "a,b\r\r\n1,2\r\r\n\r\r\n3,4\r\r\n")))
    assert "a blank row is left out." in told


@pytest.mark.parametrize("values", [[1, True, 3], [0.5, False, None], [[1, 2], [3, True], [4, 5]]])
def test_json_flags_among_numbers_are_told(saved, values):
    path = saved("a.jsonl", "".join(json.dumps({"a": value, "b": True, "c": [1, "x"]}) + "\n" for value in values))
    _, (told,) = read(lambda: fl.JsonLinesDataset(path))
    assert told.startswith(f"line 2 of {path}: column 'a' mixes numbers with true or false")
