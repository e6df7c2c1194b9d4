import bz2
import contextlib
import gzip
import lzma
import zipfile

import fsspec
import pyarrow as pa
import pytest

import feedline as fl
from feedline.io import faults
from feedline.io.files import find_files
from feedline.io.paths import expand_braces
from feedline.testing import check
from tests.support.record_files import FORMATS, content, numbers_of, open_files
from tests.support.servers import http_server, s3_bucket

PACKERS = {"gzip": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
PACKERS["zstd"] = lambda data: pa.compress(data, "zstd", asbytes=True)


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(faults, "PAUSES", (0,) * 5)


@pytest.fixture
def server():
    with http_server() as running:
        yield running


@pytest.fixture(scope="module")
def bucket():
    with s3_bucket() as running:
        yield running


def test_braces():
    assert expand_braces("a-{08..10}.{x,y}")[::2] == ["a-08.x", "a-09.x", "a-10.x"]
    assert expand_braces("{9..10}{z}") == ["9{z}", "10{z}"]
    with pytest.raises(ValueError, match="limit of 10,000,000 files"):
        expand_braces("{0..99999999999}")


def test_paths_globs_and_folders(tmp_path):
    for name in ("b.csv", "a [1].csv", "deep/c.CSV.gz", ".hidden.csv", "_SUCCESS", "notes.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("x")

    def names(paths):
        return [file.path.removeprefix(f"{tmp_path}/") for file in find_files("files", paths, None, (".csv",))]

    assert names(tmp_path) == ["a [1].csv", "b.csv", "deep/c.CSV.gz"]
    assert (
        names([f"file://{tmp_path}/b.csv", tmp_path / "a [1].csv"]) == names(tmp_path / "*.csv") == names(tmp_path)[:2]
    )
    with pytest.raises(ValueError, match=r"files: there is no file at .*/z\.csv"):
        names(f"{tmp_path}/{{b,z}}.csv")
    with pytest.raises(TypeError, match="files must be a path"):
        names(7)


@pytest.mark.parametrize("packing", PACKERS)
def test_compression_is_known_by_content_and_its_end_is_checked(tmp_path, packing):
    data = b"".join(PACKERS[packing](content("jsonl", numbers)) for numbers in (range(50), range(50, 99)))
    (tmp_path / "whole").write_bytes(data)
    assert numbers_of(fl.JsonLinesDataset(tmp_path / "whole")) == list(range(99))
    (tmp_path / "cut").write_bytes(data[:-3])
    cause = f"cut.*the {packing} data is damaged or cut short"
    with pytest.raises(fl.DataError, match=cause):
        numbers_of(fl.JsonLinesDataset(tmp_path / "cut"))
    with pytest.warns(fl.FeedlineWarning, match=cause) as caught:
        kept = numbers_of(fl.JsonLinesDataset(tmp_path / "cut"), on_error="skip")
    assert kept and kept == list(range(len(kept))) and f"at line {len(kept) + 1}," in str(caught[0].message)


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_over_http(server, kind):
    server.files = {f"数据 {part}.{kind}": content(kind, range(20 * part, 20 * part + 20)) for part in range(2)}
    dataset = open_files(kind, f"{server.url}/数据 {{0..1}}.{kind}")
    assert numbers_of(dataset) == list(range(40))
    shuffled = numbers_of(dataset.shuffle())
    assert sorted(shuffled) == list(range(40)) != shuffled


@pytest.mark.parametrize("kind", ["csv", "parquet", "tar"])
def test_s3(bucket, kind):
    for part in range(2):
        bucket.put(f"{kind}/{part}.{kind}", content(kind, range(9 * part, 9 * part + 9)))
    for paths in (f"{bucket.url}/{kind}", f"{bucket.url}/{kind}/*.{kind}"):
        assert numbers_of(open_files(kind, paths, storage_options=bucket.options)) == list(range(18))


def test_a_shuffled_remote_stream_keeps_the_one_rule(server):
    server.files = {f"{part}": gzip.compress(content("txt", range(20 * part, 20 * part + 20))) for part in range(2)}
    check(fl.TextFileDataset(f"{server.url}/{{0..1}}").batch(16), workers=())


def test_other_file_systems(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("in/a.txt", "1\n2\n")
    assert numbers_of(open_files("txt", f"zip://in/*.txt::{tmp_path}/all.zip")) == [1, 2]
    fsspec.filesystem("memory").pipe_file(f"/{tmp_path.name}/a.txt", b"3\n")
    assert numbers_of(open_files("txt", f"memory://{tmp_path.name}/*.txt")) == [3]


@pytest.mark.parametrize("pack", [bytes, lambda data: gzip.compress(data, 0)])
def test_a_dropped_connection_continues_from_its_offset(server, pack):
    server.files["a"] = pack(content("txt", range(600), padding=1000))
    server.drop_after = 100_000
    assert numbers_of(open_files("txt", f"{server.url}/a")) == list(range(600))
    assert server.requests[-1][1] >= len(server.files["a"]) - server.drop_after


def test_a_server_that_ignores_ranges(server):
    server.files["a"], server.ranges = content("csv", range(40)), False
    check(open_files("csv", f"{server.url}/a").batch(16), workers=())
    assert numbers_of(open_files("csv", f"{server.url}/a")) == list(range(40))


def test_a_busy_server_is_asked_again(server):
    server.files["a"], server.statuses = b"1\n", [503, 429, 500]
    assert numbers_of(open_files("txt", f"{server.url}/a")) == [1]


def test_a_short_object_is_an_error_after_bounded_retries_and_is_never_skipped(server):
    server.files["a"] = content("txt", range(400))
    dataset = open_files("txt", f"{server.url}/a?signature=secret")
    server.stop_at = 1000
    with pytest.raises(ConnectionError, match=r"/a failed 6 times at byte [\d,]+ of") as caught:
        numbers_of(dataset, on_error="skip")
    assert len(server.requests) < 20 and "secret" not in str(caught.value)


@pytest.mark.parametrize("changed", [b"7\n8\n", b"7\n"])
def test_a_changed_object_is_an_error(server, bucket, changed):
    server.files["a"] = b"1\n2\n"
    datasets = [open_files("txt", f"{server.url}/a")]
    datasets.append(open_files("txt", bucket.put("changing", b"1\n2\n"), storage_options=bucket.options))
    server.files["a"] = changed
    bucket.put("changing", changed)
    for dataset in datasets:
        with pytest.raises(fl.DataError, match="has changed"):
            numbers_of(dataset, on_error="skip")


def test_an_s3_object_that_changes_between_two_reads(bucket):
    (file,) = find_files("files", bucket.put("big", b"1" * 2**21), bucket.options)
    with file.open() as stream:
        stream.read(10)
        bucket.put("big", b"2" * 2**21)
        with pytest.raises(ValueError, match="big has changed"):
            stream.read()


def test_missing_and_forbidden_objects(server, bucket):
    for url, options in ((f"{server.url}/none", None), (f"{bucket.url}/none", bucket.options)):
        with pytest.raises(ValueError, match="there is no file at .*/none"):
            fl.TextFileDataset(url, storage_options=options)
    server.statuses = [403]
    with pytest.raises(PermissionError, match="answered 403"):
        fl.TextFileDataset(f"{server.url}/none")


def test_more_open_files_than_the_client_s_usual_limit(server):
    server.files["a"] = bytes(2**20)
    (file,) = find_files("files", f"{server.url}/a")
    with contextlib.ExitStack() as stack:
        assert all(stack.enter_context(file.open()).raw.read(1) == b"\0" for _ in range(110))
