import json
import pickle
import shutil
import sqlite3
import struct
from contextlib import closing

import numpy as np
import pytest

import feedline as fl
from feedline.formats.records.mindrecord import offsets
from feedline.formats.records.mindrecord.fields import pack_integers, unpack_integers
from feedline.formats.records.mindrecord.shard import Shard
from feedline.io.files import find_file
from feedline.testing import assert_same, check
from tests.support.cases import rows_of
from tests.support.mutation import check_mutations, mutations


def make_rows(count):
    return [(bytes([n]) * n + b"\0", np.int32(n % 3), f"名{n}", np.arange(n % 4) * 300**2) for n in range(count)]


def save(path, count=12, num_files=1):
    dataset = fl.GeneratorDataset(make_rows(count), ["data", "label", "name", "tokens"], shuffle=False)
    return dataset.save(path, num_files)


def read(paths, **options):
    return list(fl.MindDataset(paths, shuffle=False, **options).loader(workers=0))


def patch(path, at, data):
    with open(path, "r+b") as file:
        file.seek(at)
        file.write(data)


def test_integers_are_packed_as_the_format_says():
    assert pack_integers(np.array([1, -2, 300, 70000, 5])).hex() == "00000005" "0600" "01fe2c017011010005"  # fmt: skip
    edges = [[sign * 2**bits + step for sign in (1, -1) for step in (-1, 0)] for bits in (7, 15, 31)]
    rows = [[], *edges, [2**63 - 1, -(2**63), 0]]
    values, counts = unpack_integers([pack_integers(np.array(row, np.int64)) for row in rows], "x")
    assert (values.tolist(), counts.tolist()) == ([value for row in rows for value in row], [0, 4, 4, 4, 3])
    assert len(pack_integers(np.array(edges[0]))) == 4 + 1 + (1 + 2 + 2 + 1)


def test_empty_arrays_and_trailing_nuls_survive(tmp_path):
    assert_same(read(save(tmp_path / "x")), make_rows(12))
    assert read(fl.GeneratorDataset([(b"",)] * 2, ["data"]).save(tmp_path / "y")) == [(b"",)] * 2


def test_it_shuffles_shards_samples_and_resumes(tmp_path):
    paths = save(tmp_path / "x", 30, 3)
    dataset = fl.MindDataset(paths[1], num_shards=2, shard_id=1)
    check(dataset.padded_batch(4))
    assert_same(rows_of(pickle.loads(pickle.dumps(dataset))), rows_of(dataset))
    assert_same(rows_of(fl.from_json(dataset.to_json())), rows_of(dataset))
    by_name = {row[2]: row for row in make_rows(30)}
    rows = list(fl.MindDataset(tmp_path / "x*"))
    assert_same(rows, [by_name.pop(row[2]) for row in rows])
    assert not by_name
    assert sorted(row[1] for row in fl.MindDataset(paths, sampler=fl.PKSampler(2))) == [0, 0, 1, 1, 2, 2]


def test_padded_samples_follow_the_rows(tmp_path):
    options = {"columns_list": ["name", "label"], "num_padded": 2, "num_shards": 2, "shard_id": 1}
    paths = save(tmp_path / "x", 4)
    rows = read(paths, padded_sample={"label": -1, "name": "pad"}, **options)
    assert_same(rows, [("名1", np.int32(1)), ("名3", np.int32(0)), ("pad", np.int32(-1))])
    with pytest.raises(ValueError, match="padded_sample has no value for the column 'name'"):
        read(paths, padded_sample={"label": -1}, **options)


def test_renamed_shards_are_read_and_never_mixed_with_the_old_names(tmp_path):
    save(tmp_path / "old", 12, 2)
    for path in list(tmp_path.iterdir()):
        path.rename(tmp_path / path.name.replace("old", "new"))
    save(tmp_path / "old", 4, 2)
    assert_same(read(tmp_path / "new1"), make_rows(12))
    (tmp_path / "new1").rename(tmp_path / "single")
    assert_same(read([tmp_path / "single"]), make_rows(12)[6:])
    with pytest.raises(fl.DataError, match="single was written as old1, one of 2 shards; name them all in a list"):
        read(tmp_path / "single")
    with pytest.raises(fl.DataError, match="one of 2 shards, and new1 is missing"):
        read(tmp_path / "new0")


@pytest.mark.parametrize("fault", ["missing", "garbage", "stale", "shifted"])
def test_an_index_that_is_wrong_is_not_used(tmp_path, fault):
    paths, index = save(tmp_path / "x"), tmp_path / "x.db"
    if fault == "shifted":
        with closing(sqlite3.connect(index)) as database, database:
            database.execute("UPDATE INDEXES SET PAGE_OFFSET_BLOB = PAGE_OFFSET_BLOB + 1 WHERE ROW_ID = 5")
    elif fault == "missing":
        index.unlink()
    else:
        save(tmp_path / "y", 9)
        index.write_bytes(b"garbage" * 99 if fault == "garbage" else (tmp_path / "y.db").read_bytes())
    before = sorted(tmp_path.iterdir())
    assert_same(read(paths), make_rows(12))
    assert sorted(tmp_path.iterdir()) == before


def test_a_damaged_length_fails_its_row_or_without_an_index_its_group(tmp_path):
    (path,) = save(tmp_path / "x")
    start = Shard(find_file(path)).groups[0].blob.start
    patch(path, start, struct.pack("<Q", 2**60))
    with pytest.raises(
        fl.DataError, match=f"row 0 of {path}.*the length at byte {start:,} is 1,152,921,504,606,846,976"
    ):
        read(path)
    with pytest.warns(fl.FeedlineWarning):
        assert len(rows_of(fl.MindDataset(path), on_error="skip")) == 11
    (tmp_path / "x.db").unlink()
    patch(path, start, struct.pack("<Q", 2**61))
    with pytest.raises(fl.DataError, match=f"row 0 of {path}.*from byte {start:,} on, do not add up"):
        read(path)
    assert len(read(path, columns_list=["label"])) == 12


def test_a_damaged_header_is_refused_with_its_offset(tmp_path):
    save(path := tmp_path / "x")
    data = path.read_bytes()
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])

    def with_header(**changes):
        text = json.dumps(header | changes).encode()
        return struct.pack("<Q", len(text)) + text + data[8 + len(text) :]

    many = [page | {"end_row_id": 2**39} for page in header["page"]]
    for content, cause in {
        data[:-1]: f"byte {len(data) - 1:,}: the file ends here, but its rows go on to byte {len(data):,}",
        struct.pack("<Q", 2**40) + data[8:]: "byte 0: its header claims 1,099,511,627,776 bytes, and the limit is 134,",
        b"": "byte 0: it starts with b'', so it is not MindRecord",
        with_header(version="4.0"): "byte 8: .*its version is '4.0'",
        with_header(page=many): "byte 8: .*the rows of group 0 do not fit its pages",
    }.items():
        path.write_bytes(content)
        with pytest.raises(fl.DataError, match=f"/x, {cause}"):
            fl.MindDataset(path)
    with pytest.raises(fl.DataError, match="is the index of a MindRecord file"):
        fl.MindDataset(tmp_path / "x.db")


def test_columns_and_schemas_must_agree(tmp_path):
    paths = save(tmp_path / "x") + fl.NumpySlicesDataset({"label": np.int32([7])}).save(tmp_path / "y")
    with pytest.raises(fl.DataError, match="/y and .*/x differ in the field 'data'"):
        read(paths)
    assert read(paths, columns_list=["label"])[-1] == (7,)
    with pytest.raises(ValueError, match=r"columns_list names \['image'\], but .* has the fields \['data', 'label'"):
        read(paths, columns_list=["image"])


@pytest.mark.parametrize("part", ["header", "raw", "blob"])
def test_mutated_files_are_read_or_refused(tmp_path, part):
    save(path := tmp_path / "records", 4)
    header = range(8 + int.from_bytes(path.read_bytes()[:8], "little"))
    places = header if part == "header" else range(*getattr(Shard(find_file(path)).groups[0], part))
    check_mutations(path, lambda: read(path), 100, places)
    (tmp_path / "records.db").unlink()
    check_mutations(path, lambda: read(path), 50, places)


def test_a_mutated_index_never_changes_a_row(tmp_path):
    paths, index = save(tmp_path / "records", 4), tmp_path / "records.db"
    for data in mutations(index.read_bytes(), 150, np.flatnonzero(np.fromfile(index, np.uint8)).tolist()):
        index.write_bytes(data)
        assert_same(read(paths), make_rows(4))


def test_a_large_dataset_is_indexed_once_and_again_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(offsets, "_FEW_ROWS", 5)
    monkeypatch.setenv("FEEDLINE_CACHE_DIR", str(tmp_path / "cache"))
    paths = save(tmp_path / "data" / "x", 12, 2)
    assert_same(read(paths), make_rows(12))
    with monkeypatch.context() as unable:
        unable.setattr(offsets, "_shard_offsets", None)
        assert_same(read(paths), make_rows(12))
    shutil.rmtree(tmp_path / "data")
    assert_same(read(save(tmp_path / "data" / "x", 9, 2)), make_rows(9))
    assert [path.stat().st_size for path in (tmp_path / "cache").rglob("offsets.bin")] == [9 * 32]
