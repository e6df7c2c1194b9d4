"""However many inputs a mix has, the descriptors that it holds stay few."""

import gc
import gzip
import os

import numpy as np
import pytest

import feedline as fl
import feedline.datapipes as dp
from feedline.formats.records import framing
from feedline.formats.records.mindrecord import offsets
from feedline.io import local
from feedline.io.files import find_file
from feedline.io.mapping import map_file
from tests.support.pipes import open_under, wrap
from tests.support.record_files import FORMATS, content, number_of, open_files
from tests.support.servers import http_server

INPUTS, HOLDERS, ROWS = 12, 3, 8


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch, tmp_path):
    gc.collect()
    monkeypatch.setenv("FEEDLINE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(local, "_MOST_HOLDERS", HOLDERS)
    monkeypatch.setattr(framing, "BLOCK_BYTES", 64)


def rows_and_most_open(rows, folder):
    found, most = [], 0
    for row in rows:
        found.append(row)
        most = max(most, len(open_under(folder)))
    return found, most


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize("kind", [*FORMATS, "txt.gz"])
def test_a_mix_of_files(tmp_path, kind, indexed):
    path, kind = tmp_path / f"a.{kind}", kind.removesuffix(".gz")
    path.write_bytes((gzip.compress if path.suffix == ".gz" else bytes)(content(kind, range(ROWS), padding=40)))
    inputs = [open_files(kind, path).shuffle() if indexed else open_files(kind, path) for _ in range(INPUTS)]
    rows, most = rows_and_most_open(fl.mix(inputs, stop="all").loader(workers=0, seed=0), tmp_path)
    assert set(map(number_of, rows)) == set(range(ROWS)) and len(rows) >= INPUTS * ROWS
    assert most <= (0 if indexed else HOLDERS)


def test_a_mix_of_mindrecord_files(tmp_path, monkeypatch):
    monkeypatch.setattr(offsets, "_FEW_ROWS", 0)
    fl.NumpySlicesDataset({"n": np.arange(ROWS)}, shuffle=False).save(str(tmp_path / "a.mindrecord"))
    mixed = fl.mix([fl.MindDataset(tmp_path / "a.mindrecord") for _ in range(INPUTS)], stop="all")
    rows, most = rows_and_most_open(mixed.loader(workers=0, seed=0), tmp_path)
    assert (set(map(number_of, rows)), most) == (set(range(ROWS)), 0)
    assert list((tmp_path / "cache").rglob("offsets.bin"))


def test_pipes_side_by_side(tmp_path, monkeypatch):
    monkeypatch.setattr(dp.iter.text, "_BLOCK_CHARACTERS", 1)
    (tmp_path / "a").write_text("1\n2\n3\n")
    pipes = [wrap([tmp_path / "a"]).open_files().readlines(return_path=False) for _ in range(INPUTS)]
    rows, most = rows_and_most_open(dp.iter.Multiplexer(*pipes), tmp_path)
    assert rows == sorted("123" * INPUTS) and most <= HOLDERS


def test_many_remote_streams_keep_no_answer_open():
    with http_server() as server:
        server.files["a"] = data = np.random.default_rng(0).bytes(2**21 + 5)
        file = find_file(f"{server.url}/a")
        with file.open() as one, file.open(7) as other:
            assert (one.read(9), other.read(9)) == (data[:9], data[7:16])
            assert one.raw._download is other.raw._download is None
            assert one.read() == data[9:]


def test_a_mapped_file_is_shared_and_outlives_its_name(tmp_path):
    (path := tmp_path / "a").write_bytes(b"abc")
    read, written = map_file(path)[1:], map_file(path, writable=True)
    assert not open_under(tmp_path) and not read.flags.writeable
    os.unlink(path)
    written[1] = ord("x")
    assert read.tobytes() == b"xc"
    path.touch()
    assert map_file(path).view("<i8").size == 0
