"""The block parsers give what a plain loop over the lines would."""

import csv
import io
import itertools
import random
import warnings

import pytest

import feedline as fl
import feedline.datapipes as dp
from feedline.datapipes.iter import text
from tests.support.pipes import check_pipe, loader, wrap, write_tables

DIALECTS = [
    {},
    {"delimiter": ";"},
    {"delimiter": " ", "skipinitialspace": True},
    {"quoting": csv.QUOTE_NONE, "escapechar": "\\"},
    {"dialect": "excel-tab", "quotechar": "'"},
]


def until_failure(rows):
    found = []
    try:
        found.extend(rows)
    except (csv.Error, fl.DataError):
        found.append("failure")
    return found


@pytest.mark.parametrize("mode", ["t", "b"])
@pytest.mark.parametrize("options", DIALECTS)
def test_random_files_give_the_rows_of_the_csv_module(tmp_path, monkeypatch, mode, options):
    rng, path = random.Random(1), tmp_path / "a.csv"
    common, rare = (
        ["a", "é", "12", ",", ";", "\t", " ", "\n", "\n"],
        ['"', "'", "\\", "\r\n", "\r", "\0", "\x0b", "\u2028"],
    )
    for _ in range(60):
        monkeypatch.setattr(text, "_BLOCK_CHARACTERS", rng.choice([1, 20, 1000]))
        path.write_bytes("".join(rng.choices(common * 4 + rng.sample(rare, 2), k=rng.randrange(150))).encode())
        files, skip = wrap([path]).open_files(mode, "utf-8" if mode == "t" else None), rng.randrange(3)
        with open(path, "rb") if mode == "b" else open(path, encoding="utf-8") as file:
            lines = [line.decode() if mode == "b" else line for line in itertools.islice(file, skip, None)]
        assert until_failure(files.parse_csv(skip_lines=skip, **options)) == until_failure(csv.reader(lines, **options))
        as_dicts = {"restkey": "more", "restval": "-", **options}
        expected = until_failure(csv.DictReader(lines, **as_dicts))
        assert until_failure(files.parse_csv_as_dict(skip_lines=skip, **as_dicts)) == expected
        stripped = [line.strip("\r\n") for line in lines]
        assert list(files.readlines(skip_lines=skip, decode=True, return_path=False)) == stripped


def test_options():
    def files(content):
        return wrap([("f", io.BytesIO(content))])

    assert list(files(b"a,b\n1,2\n").parse_csv(skip_lines=1, return_path=True, as_tuple=True)) == [("f", ("1", "2"))]
    assert list(files(b'1,"x"\n').parse_csv(quoting=csv.QUOTE_NONNUMERIC)) == [[1.0, "x"]]
    assert list(files(b"1,2\n").parse_csv_as_dict(fieldnames="ab")) == [{"a": "1", "b": "2"}]
    assert list(files(b"\xef\xbb\xbfid\n\xe9\n").parse_csv_as_dict(errors="replace")) == [{"id": "\ufffd"}]
    assert list(files(b"\xe9\r\n").readlines(strip_newline=False)) == [("f", b"\xe9\r\n")]
    assert list(files(b'\xef\xbb\xbf{"a": 1}').parse_json_files(parse_int=str)) == [("f", {"a": "1"})]
    assert list(wrap([("f", ["x\n", "y"])]).readlines()) == [("f", "x"), ("f", "y")]


@pytest.mark.parametrize("shuffle", [None, True])
def test_parsing_resumes_within_and_between_files(tmp_path, monkeypatch, shuffle):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 900)
    write_tables(tmp_path, 3, 20)
    (tmp_path / "part1b.csv").touch()
    rows = check_pipe(lambda: dp.iter.FileLister(tmp_path).open_files().parse_csv_as_dict(), every=4, shuffle=shuffle)
    assert sorted(int(row["label"]) for row in rows) == list(range(60))


def test_shuffled_batches_of_plain_and_quoted_rows_resume(tmp_path):
    write_tables(tmp_path, 2, 20)
    (tmp_path / "quoted.csv").write_text('label\n"a,b",c\n')

    def make():
        return dp.iter.FileLister(tmp_path).open_files().parse_csv(return_path=True).shuffle(buffer_size=9).batch(4)

    assert ["a,b", "c"] in [row for batch in check_pipe(make) for _, row in batch]


def test_batches_of_rows_are_those_of_torchs_collation():
    from torch.utils.data import default_collate

    from feedline.torch import DataLoader

    def batches(content, **options):
        return list(DataLoader(wrap([("f", content)]).parse_csv(**options), batch_size=3))

    for content in (b"a,b\n,\n1,2\n3,\n", b"a\nb\n", b'a,"b,c"\nd,e\n', b"\n\n"):
        rows = list(csv.reader(content.decode().splitlines()))
        assert batches(content) == [default_collate(rows[at : at + 3]) for at in range(0, len(rows), 3)]
    assert batches(b"a,b\n", return_path=True) == [default_collate([("f", ["a", "b"])])]
    for uneven in (b"a,b\nc\nd,e,f\n", b"a\n\nb\n"):
        with pytest.raises(fl.DataError, match="equal size"):
            batches(uneven)


@pytest.mark.parametrize(
    ("content", "make", "message"),
    [
        (b'a\n"b\nb"\n"c"x\n', lambda files: files.open_files().parse_csv(strict=True), "line 4 of .*bad"),
        (b'a\n"1\n"\nx\n', lambda files: files.open_files().parse_csv(skip_lines=1).map(int, 0), "line 4 of .*bad"),
        (b"a\n" * 9000 + b"\xe9\n", lambda files: files.open_files("t", "utf-8").readlines(), "line 9001 of .*0xe9"),
        (b"a\n\xe9\n", lambda files: files.open_files("b").parse_csv(errors="strict"), "line 2 of .*encoding"),
        (b"a\n" + b"x" * 200_000, lambda files: files.open_files().parse_csv(), "line 2 of .*field limit"),
        (b"[1,\n2,,]", lambda files: files.open_files().parse_json_files(), "line 2, column 3 of .*bad"),
        (b"{}\n{}", lambda files: files.open_files().parse_json_files(), "JSON Lines"),
    ],
    ids=range(7),
)
def test_errors_name_the_file_and_the_line(tmp_path, content, make, message):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(fl.DataError, match=message):
        list(make(dp.iter.FileLister(tmp_path)))


def test_skipping_a_broken_or_missing_file_goes_on_with_the_next(tmp_path):
    (tmp_path / "a").write_text('1\n"2"x\n3\n')
    (tmp_path / "c").write_text("4\n")
    rows = loader(wrap([tmp_path / name for name in "abc"]).open_files().parse_csv(strict=True), on_error="skip")
    with pytest.warns(fl.FeedlineWarning):
        assert list(rows) == [["1"], ["4"]]
    assert sorted(error.operator for error in rows.errors) == ["open_files", "parse_csv(strict=True)"]


def test_bytes_that_the_default_drops_are_reported(tmp_path):
    (tmp_path / "old.csv").write_bytes("tea,1\ncafé,2\nmilk,3\n".encode("latin-1"))
    files = dp.iter.IterableWrapper([str(tmp_path / "old.csv")]).open_files("b")
    with pytest.warns(fl.FeedlineWarning, match=r"line 2 of .*old.csv: bytes that are not utf-8 .* 0xe9. Pass the"):
        assert list(files.parse_csv()) == [["tea", "1"], ["caf", "2"], ["milk", "3"]]
    with warnings.catch_warnings(action="error"):
        assert list(files.parse_csv(encoding="latin-1"))[1] == ["café", "2"]
        assert list(files.parse_csv(errors="replace"))[1] == ["caf\ufffd", "2"]
