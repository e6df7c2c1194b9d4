"""Pipes treat a store's faults and a URL's signature as sources do."""

import gzip
import itertools
import socket
import traceback

import pytest

import feedline as fl
from tests.support.pipes import loader, wrap
from tests.support.record_files import tar_of
from tests.support.servers import put

pytestmark = pytest.mark.usefixtures("no_pauses")
SIGNATURE = "?sig=TOP%2fSECRET%3D%7E"
LINES = [str(number) for number in range(40)]


def lines_of(url, mode="r"):
    opened = wrap([url]).open_files_by_fsspec(mode, kwargs_for_open={"block_size": 16})
    return list(loader(opened.readlines(decode=True, return_path=False), on_error="skip"))


@pytest.mark.parametrize("mode", ["r", "rb"])
def test_a_read_through_fsspec_is_tried_again_with_the_url_as_written(server, mode):
    url, turns = put(server, "a", "\n".join(LINES).encode()) + SIGNATURE, itertools.count()
    server.refuse = lambda name: 503 if next(turns) % 2 else None
    assert lines_of(url, mode) == LINES
    assert {path for _, path, _ in server.log} == {f"/a{SIGNATURE}"}


@pytest.mark.parametrize("answered", [0, 1])
def test_an_outage_behind_fsspec_is_not_skipped(server, answered):
    url, turns = put(server, "a", "\n".join(LINES).encode()) + SIGNATURE, itertools.count()
    server.refuse = lambda name: 500 if next(turns) >= answered else None
    with pytest.raises(ConnectionError, match=r"failed \d+ times.*500") as caught:
        lines_of(url)
    assert "SECRET" not in "".join(traceback.format_exception(caught.value))


def test_a_host_that_is_down_shows_no_signature(caplog, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    caplog.set_level("DEBUG", "feedline")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        urls = wrap([f"http://127.0.0.1:{deaf.getsockname()[1]}/a{SIGNATURE}"])
        with pytest.raises(ConnectionError) as caught:
            list(urls.read_from_http().readlines())
        with pytest.warns(fl.FeedlineWarning, match="was skipped") as warned:
            assert not list(urls.read_from_http(skip_on_error=True))
    assert "SECRET" not in f"{caught.value} {warned[0].message} {caplog.text}"


@pytest.mark.parametrize(
    "step",
    [
        lambda files: files.load_from_zip(),
        lambda files: files.load_from_tar().parse_json_files(),
        lambda files: files.decompress(),
        lambda files: files.check_hash({"other": "0"}),
    ],
)
def test_a_bad_file_is_named_without_its_signature(server, step):
    url = put(server, "shard", tar_of([("a.json", b"{")]))
    with pytest.raises(fl.DataError, match="/shard") as caught:
        list(step(wrap([url + SIGNATURE]).open_files_by_fsspec("rb")))
    assert "SECRET" not in "".join(traceback.format_exception(caught.value))


def test_a_signature_does_not_hide_the_kind_of_compression(server):
    url = put(server, "a.gz", gzip.compress(b"abc")) + SIGNATURE
    ((_, stream),) = wrap([url]).open_files_by_fsspec("rb").decompress()
    assert stream.read() == b"abc" and "SECRET" not in repr(stream)


def test_a_binary_stream_gives_lines_and_keeps_fsspec_s_attributes(store):
    url = put(store, "a", b"1\n2\n3")
    opened = wrap([url]).open_files_by_fsspec("rb", **store.options or {})
    assert list(opened.readlines(return_path=False)) == [b"1", b"2", b"3"]
    ((_, stream),) = opened
    assert (stream.size, stream.read(2), stream.read(), stream.read()) == (5, b"1\n", b"2\n3", b"")
