"""Plain text and JSON Lines."""

import gzip
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl
from feedline.core import native
from feedline.formats.records import framing
from feedline.formats.text import json_lines, lines
from feedline.testing import assert_same

TEXTS = ["first 中文", "a\u2029b\u2028c\x85d", "last"]
SAVED = {
    "clean": lambda text: text.encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF and blank lines": lambda text: text.replace("\n", "\r\n\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "packed UTF-16": lambda text: gzip.compress(text.encode("utf-16")),
}
SEEDED = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize("variant", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_rows(tmp_path, variant):
    path = tmp_path / "文 本"
    path.write_bytes(SAVED[variant]("".join(f"{text}\n" for text in TEXTS)))
    assert list(fl.TextFileDataset(path, shuffle=False)) == [(text,) for text in TEXTS]
    assert fl.TextFileDataset(path)[1] == (TEXTS[1],)
    path.write_bytes(SAVED[variant]("".join(json.dumps({"t": text}, ensure_ascii=False) + "\n" for text in TEXTS)))
    assert list(fl.JsonLinesDataset(path)) == [(text,) for text in TEXTS]


@pytest.mark.parametrize(("data", "encoding"), [(b"a\n\xff\nb", None), (b"a\n\x81\nb", "cp1252")])
def test_bytes_that_are_no_text_spoil_only_their_line(tmp_path, data, encoding):
    (tmp_path / "a").write_bytes(data)
    dataset = fl.TextFileDataset(tmp_path / "a", shuffle=False, encoding=encoding)
    with pytest.warns(fl.FeedlineWarning, match="line 2.*not valid text"):
        assert list(dataset.loader(on_error="skip")) == [("a",), ("b",)]


def test_a_line_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(lines.Lines, "limit", 2**20)
    (tmp_path / "a").write_bytes(b"a\n" + b"b" * 2**23)
    with pytest.raises(fl.DataError, match="at line 2, the record is longer than the limit of 1 MiB"):
        list(fl.TextFileDataset(tmp_path / "a"))


@pytest.mark.skipif(not native.ACTIVE, reason="compares with the native kernel")
@settings(SEEDED, max_examples=600)
@given(st.text('a,"\r\n ', max_size=14), st.booleans(), st.sampled_from([(False, None), (True, None), (True, b",")]))
def test_native_and_python_find_the_same_lines(text, final, rules):
    cutter = lines.Lines(rules[0], b" ", rules[1])

    def outcome():
        cut = cutter.cut(text.encode(), final)
        return cut.spans.tolist(), cut[1:], cutter.misquoted(text.encode())

    expected = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(native, "ACTIVE", False)
        assert outcome() == expected


def write_json(path, *rows):
    path.write_text("".join(row if isinstance(row, str) else json.dumps(row) + "\n" for row in rows))
    return path


def test_json_values(tmp_path):
    first = {"n": 1, "x": 1, "day": "2024-01-01", "ids": [1, 2], "words": ["a"], "meta": {"k": 1}}
    second = {"meta": {"other": [1]}, "x": 2.5, "ids": [], "words": [], "day": None}
    expected = [
        (np.int64(1), np.float64(1), "2024-01-01", np.array([1, 2]), np.array(["a"]), {"k": 1}),
        (None, np.float64(2.5), None, np.array([], np.int64), np.array([], str), {"other": [1]}),
    ]
    dataset = fl.JsonLinesDataset(write_json(tmp_path / "a", first, second))
    assert_same(list(dataset), expected, "by Python")
    assert_same(list(dataset.project(list(first)[:5])), [row[:5] for row in expected], "by Arrow")


def test_a_later_value_of_another_type_is_kept_as_it_is(tmp_path, monkeypatch):
    monkeypatch.setattr(framing, "BLOCK_BYTES", 20)
    path = write_json(tmp_path / "a", *({"n": n} for n in [1, 2, 3, 4.5, "12abc", 2**70, 7]))
    assert [n for (n,) in fl.JsonLinesDataset(path)] == [1, 2, 3, 4.5, "12abc", 2**70, 7]


SCALARS = st.none() | st.booleans() | st.integers(-(2**64), 2**64) | st.floats() | st.text(max_size=3)
SAMPLES = [1, 0.5, "a", True, [1], [0.5], ["a"], [True]]


@SEEDED
@given(st.sampled_from(SAMPLES), SCALARS | st.lists(SCALARS, max_size=2) | st.sampled_from([*SAMPLES, "12", "\udc00"]))
def test_arrow_and_python_give_the_same_values(tmp_path_factory, sample, value):
    folder = tmp_path_factory.mktemp("json")
    write_json(folder / "0.json", {"v": sample})
    write_json(folder / "1.json", {"v": value})
    expected = list(fl.JsonLinesDataset(folder).loader(workers=0))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_lines.JsonLines, "_by_arrow", lambda *_: None)
        assert_same(list(fl.JsonLinesDataset(folder).loader(workers=0)), expected, "rows")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1}\n\n{"a": 2,}\n', "line 3.*not valid JSON"),
        ('{"a": 1}\n{"a": 2} {"a": 3}\n', "line 2.*Extra data"),
        ('{"a": 1}\nnull\n', "line 2.*holds the value null"),
        ('{"a": 1}\n{"a": ' + "[" * 100_000 + "}\n", "line 2.*nested too deeply"),
        ('[{"a": 1}, {"a": 2}]', "line 1.*holds an array"),
        ('[\n  {"a": 1},\n  {"a": 2}\n]', "line 1.*each object must be on one line"),
        ("", "holds no rows"),
    ],
    ids=range(7),
)
def test_what_is_no_json_lines_is_refused(tmp_path, text, message):
    with pytest.raises(fl.DataError, match=message):
        list(fl.JsonLinesDataset(write_json(tmp_path / "a", text)))


def test_columns_choose_and_order(tmp_path):
    path = write_json(tmp_path / "a", {"a": 1, "b": "x", "c": 3})
    assert list(fl.JsonLinesDataset(path, ["c", "b"])) == [(3, "x")]
    with pytest.raises(ValueError, match=r"names 'd'.*\['a', 'b', 'c'\]"):
        fl.JsonLinesDataset(path, ["d"])
