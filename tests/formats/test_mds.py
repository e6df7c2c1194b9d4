"""The shards in `tests/stored/mds` were written by Mosaic's own package, from the rows of `write.py` there."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline.testing import check
from tests.support.servers import http_server

STORED = Path(__file__).parents[1] / "stored" / "mds"
WRITER = runpy.run_path(str(STORED / "write.py"))
SAFE = [name for name in WRITER["EVERY"] if name != "object"]


def numbers(dataset, **settings):
    return [int(row["n"]) for row in dataset.loader(as_dict=True, **settings)]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED / "every", tmp_path / "every")


def test_every_encoding():
    rows, decode = list(fl.MDSDataset(STORED / "every", SAFE).loader(as_dict=True)), fl.vision.Decode()
    assert len(rows) == 12
    for n, row in enumerate(rows):
        written, pixels = WRITER["row"](n), WRITER["pixels"](n)
        for name in ("n", "blob", "note", "meta", "half", "small", "big", "ratio", "price", "strip"):
            assert row[name] == written[name], name
        for name in ("any", "typed", "fixed"):
            np.testing.assert_array_equal(row[name], written[name], strict=True)
        assert len(row["frames"]) == n % 3 and decode(row["jpeg"]).shape == pixels.shape
        for image in (row["pixels"], *map(decode, [row["png"], *row["frames"]])):
            np.testing.assert_array_equal(image, pixels, strict=True)
        assert (row["n"].dtype, row["half"].dtype, row["small"].dtype) == (np.int64, np.float16, np.uint8)


def test_a_pickled_column_is_refused():
    with pytest.raises(ValueError, match="'object' .* is pickled.* Name the others in columns="):
        fl.MDSDataset(STORED / "every")


@pytest.mark.parametrize("name", ["every", "zstd", "gz", "bz2", "br", "snappy"])
def test_streams_and_shuffles_from_a_disk_and_a_server(name):
    with http_server() as server:
        server.files = {path.name: path.read_bytes() for path in (STORED / name).iterdir()}
        local, remote = (fl.MDSDataset(top, ["note", "n"]) for top in (STORED / name, f"{server.url}?signed=1"))
        assert numbers(local) == numbers(remote) == list(range(12)) and len(remote) == 12
        assert numbers(local.shuffle(), seed=1) == numbers(remote.shuffle(), seed=1) != list(range(12))
    check(local.batch(5), workers=())


def test_an_index_needs_only_the_tables_of_offsets():
    with http_server() as server:
        server.files = {path.name: path.read_bytes() for path in (STORED / "every").iterdir()}
        dataset = fl.MDSDataset(server.url, ["n"])
        server.sent = 0
        assert dataset[7] == (7,) and server.sent < 2000


def test_a_damaged_sample_and_a_cut_shard(folder):
    shard = folder / "shard.00001.mds"
    data = bytearray(shard.read_bytes())
    data[int.from_bytes(data[4:8], "little")] += 1
    shard.write_bytes(data[:-5])
    first = 12 - int.from_bytes(data[:4], "little")
    for dataset in (fl.MDSDataset(folder, ["n"]), fl.MDSDataset(folder, ["n"], shuffle=True)):
        with pytest.raises(fl.DataError, match=r"shard\.00001\.mds.*(sample is damaged|cut short)"):
            numbers(dataset)
        with pytest.warns(fl.FeedlineWarning):
            assert sorted(numbers(dataset, on_error="skip")) == [n for n in range(11) if n != first]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "csv"}, "only MDS is read"),
        ({"samples": 99}, "does not begin with the 99 samples"),
        ({"raw_data": {"basename": "../secret", "bytes": 1}}, "outside its folder"),
        ({"raw_data": {"basename": "gone.mds", "bytes": 1}}, "is missing.*gone.mds"),
        ({"raw_data": None}, "no index of MDS shards"),
    ],
)
def test_a_wrong_index(folder, change, message):
    index = json.loads((folder / "index.json").read_text())
    index["shards"][1] |= change
    (folder / "index.json").write_text(json.dumps(index))
    with pytest.raises((ValueError, fl.DataError), match=message):
        numbers(fl.MDSDataset(folder, ["n"]))
