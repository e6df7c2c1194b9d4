"""Every reader of text knows the same byte-order marks."""

import io
import json

import pytest

import feedline as fl
from feedline import text
from feedline.io.text import as_utf8, decode, encoding_of

ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_mark_decides_in_every_reader(tmp_path, encoding):
    (path := tmp_path / "a.txt").write_bytes("\ufeffnée\r\n狗\r\n".encode(encoding))
    assert decode(path.read_bytes(), "cp1252") == "née\r\n狗\r\n"
    assert text.Vocab.from_file(path).vocab() == {"née": 0, "狗": 1}
    assert [str(line) for (line,) in fl.TextFileDataset(path, shuffle=False, encoding="cp1252")] == ["née", "狗"]
    plan = fl.TextFileDataset(path).to_json()
    assert json.loads(fl.from_json(f"\ufeff{plan}".encode(encoding)).to_json()) == json.loads(plan)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_offsets_count_the_mark_as_stored_checkpoints_do(encoding):
    data = "\ufeffa\n".encode(encoding)
    found = encoding_of(data).removesuffix("-sig")
    assert as_utf8(io.BytesIO(data), found).read() == b"\xef\xbb\xbfa\n"


def test_utf8_that_begins_with_a_nul_is_not_taken_for_utf16(tmp_path):
    (path := tmp_path / "a.txt").write_bytes(b"\0\nfirst\nsecond\n")
    assert text.Vocab.from_file(path).vocab() == {"\0": 0, "first": 1, "second": 2}
    assert [str(line) for (line,) in fl.TextFileDataset(path, shuffle=False)][1:] == ["first", "second"]
