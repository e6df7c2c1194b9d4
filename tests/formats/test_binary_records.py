"""TFRecord, WebDataset and Parquet files."""

import datetime
import gzip
import struct
import tarfile
import tracemalloc
import zlib

import numpy as np
import pyarrow as pa
import pytest

import feedline as fl
from feedline.core import native
from feedline.formats.records import framing
from feedline.formats.records.tfrecord_framing import checksum, frame
from feedline.formats.tables import parquet_files
from feedline.testing import assert_same, check
from tests.support.peers import Answers, whole
from tests.support.record_files import content, example, numbers_of, open_files, parquet_of, tar_of, write_parts


@pytest.fixture
def saved(tmp_path):
    def save(*pieces):
        (tmp_path / "数据 1").write_bytes(b"".join(pieces))
        return tmp_path / "数据 1"

    return save


@pytest.fixture(params=["native", "python"])
def _either_path(request, monkeypatch):
    monkeypatch.setattr(native, "ACTIVE", native.ACTIVE and request.param == "native")


def schema_of(**columns):
    schema = fl.Schema()
    for name, (kind, shape) in columns.items():
        schema.add_column(name, kind, shape)
    return schema


@pytest.mark.usefixtures("_either_path")
def test_features_become_vectors(saved):
    path = saved(
        frame(example(i=[-1, 2**62], f=[0.5], b=[b"ab"], many=[b"x"])),
        frame(example(i=[], f=[1.0, 2.0], b=[b""], many=[b"y", b""], extra=[1])),
    )
    expected = [
        (np.uint8([97, 98]), np.float32([0.5]), np.int64([-1, 2**62]), [b"x"]),
        (np.uint8([]), np.float32([1, 2]), np.int64([]), [b"y", b""]),
    ]
    assert_same(list(fl.TFRecordDataset(path, shuffle=False)), expected, "rows")


def test_numbers_that_are_not_packed(saved):
    path = saved(frame(bytes.fromhex("0a0d 0a0b 0a016e 1206 1a04 0807 0809")))
    assert_same(list(fl.TFRecordDataset(path)), [(np.int64([7, 9]),)], "rows")


@pytest.mark.usefixtures("_either_path")
def test_a_schema_gives_types_and_shapes_also_from_its_file(saved, tmp_path):
    path = saved(frame(example(n=[3], box=[1.0, 2.0, 3.0, 4.0], text=["中".encode()], other=[1])))
    schema = schema_of(text=("string", []), n=(np.uint8, []), box=("float32", [-1, 2]))
    (tmp_path / "schema.json").write_text(schema.to_json(), "utf-16")
    for given in (schema, tmp_path / "schema.json"):
        assert_same(list(fl.TFRecordDataset(path, given)), [("中", np.uint8(3), np.float32([[1, 2], [3, 4]]))], "rows")
    assert fl.GeneratorDataset([("a", 1, [[1, 2]])], schema=schema).get_col_names() == ["text", "n", "box"]


@pytest.mark.parametrize("text", ["{", "{}", '{"columns": {"a": {"type": "int33"}}}', '{"columns": [{"name": "a"}]}'])
def test_a_bad_schema_file_is_named(saved, text):
    with pytest.raises(ValueError, match="数据 1 is no schema file"):
        fl.Schema(saved(text.encode()))


@pytest.mark.usefixtures("_either_path")
@pytest.mark.parametrize(
    ("record", "message"),
    [
        (frame(example(n=[300])), "300, which does not fit the schema's int8"),
        (frame(example(n=[1, 2])), r"2 values, but the schema's shape is \[\]"),
        (frame(example(m=[1])), r"no feature 'n', only \['m'\]"),
        (frame(example(n=[1.5])), "stored as float_list"),
        (frame(b"\xff\xff"), "not an Example"),
        (frame(example(n=[5])).replace(b"\x01\x05", b"\x01\x06"), "does not match its checksum"),
    ],
    ids=range(6),
)
def test_a_bad_example_is_refused_with_its_offset_and_can_be_skipped(saved, record, message):
    good = frame(example(n=[1]))
    dataset = fl.TFRecordDataset(saved(good, record, good), schema_of(n=("int8", [])), shuffle=False)
    for rows in (dataset, dataset.shuffle()):
        with pytest.raises(fl.DataError, match=f"数据 1.*at byte {len(good)}, .*{message}"):
            list(rows)
        with pytest.warns(fl.FeedlineWarning):
            assert numbers_of(rows, on_error="skip") == [1, 1]


@pytest.mark.parametrize("pack", [gzip.compress, zlib.compress])
def test_compression_is_detected(saved, pack):
    assert numbers_of(open_files("tfrecord", saved(pack(content("tfrecord", range(9)))), num_samples=2)) == [0, 1]


def test_a_length_that_begins_like_gzip(saved):
    data = example(n=[1], pad=[b"x" * (0x088B1F - 37)])
    assert frame(data).startswith(b"\x1f\x8b\x08")
    assert numbers_of(fl.TFRecordDataset(saved(frame(data)))) == [1]


@pytest.mark.skipif(not native.ACTIVE, reason="tests the native kernel")
@pytest.mark.parametrize("simd", [False, True])
def test_the_native_checksum_agrees_with_the_library_at_every_length(simd):
    data = b"".join(frame(example(b=[bytes(range(size))])) for size in range(40))
    native.kernels.allow_simd(simd)
    try:
        spans = native.kernels.cut_frames(data).reshape(-1, 3)
        ((_, lengths, _),) = native.kernels.read_examples(np.frombuffer(data, np.uint8), spans, ["b"], [1], False)
    finally:
        native.kernels.allow_simd(True)
    assert lengths.tolist() == list(range(40))


def claim(kind, size):
    if kind == "tfrecord":
        return struct.pack("<QI", size, checksum(struct.pack("<Q", size)))
    info = tarfile.TarInfo("big.n")
    info.size = size
    return info.tobuf(tarfile.GNU_FORMAT)


@pytest.mark.parametrize("kind", ["tfrecord", "tar"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(("size", "message"), [(2**60, "limit of 2,048 MiB"), (2**30, "cut short")])
def test_a_claimed_length_is_never_allocated(saved, kind, pack, size, message):
    start = content(kind, range(2))[:4096] if kind == "tfrecord" else content(kind, range(2))[:4096] + bytes(1024)
    path = saved(pack(start + claim(kind, size) + bytes(2**21)))
    tracemalloc.start()
    try:
        with pytest.raises(fl.DataError, match=f"数据 1.*at byte {len(start):,}, .*{message}"):
            numbers_of(open_files(kind, path), on_error="raise" if message == "cut short" else "skip")
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("block", [512, 700, 2**20])
@pytest.mark.parametrize("format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT, tarfile.USTAR_FORMAT])
def test_tar_files_as_people_pack_them(saved, monkeypatch, format, block):
    monkeypatch.setattr(framing, "BLOCK_BYTES", block)
    folder = tarfile.TarInfo("v1.0")
    folder.type = tarfile.DIRTYPE
    key = "v1.0/" + "长" * 30 + "/" + "a b" * 20
    members = [(folder, b""), (f"{key}.JPG", b"1"), ("v1.0/._x.jpg", b"mac"), (f"{key}.seg.png", bytes(1024))]
    more = [("README", b"hello"), ("b.seg.png", b""), ("b.jpg", b"2")]
    dataset = fl.WebDataset(saved(tar_of(members, format), tar_of(more, format)))
    assert dataset.get_col_names() == ["jpg", "seg.png", "__key__"]
    assert list(dataset) == [(b"1", bytes(1024), key), (b"2", b"", "b")] == [dataset[0], dataset[1]]


def test_a_sample_that_lacks_a_member(saved):
    path = saved(tar_of([("a.jpg", b"1"), ("b.png", b"2")]))
    with pytest.raises(fl.DataError, match="at byte 0, sample 'a' has no 'png'.*neighbours"):
        list(fl.WebDataset(path))
    assert list(fl.WebDataset(path, ["jpg;png"])) == [(b"1",), (b"2",)]
    with pytest.raises(ValueError, match="names 'cls'"):
        fl.WebDataset(path, ["cls"])


def test_a_link_is_not_read_as_an_empty_file(saved):
    link = tarfile.TarInfo("b.jpg")
    link.type, link.linkname = tarfile.LNKTYPE, "a.jpg"
    with pytest.raises(fl.DataError, match="b.jpg is a link"):
        list(fl.WebDataset(saved(tar_of([("a.jpg", b"1"), (link, b"")]))))


@pytest.mark.parametrize("block", [1024, 2**20])
@pytest.mark.parametrize("size", [2048, 2100, 3072, 4096])
def test_a_tar_file_that_is_cut_between_members_is_refused(saved, monkeypatch, block, size):
    monkeypatch.setattr(framing, "BLOCK_BYTES", block)
    with pytest.raises(fl.DataError, match=r"at byte [\d,]+, the file is cut short"):
        list(fl.WebDataset(saved(content("tar", range(3))[:size])))


def test_parquet_values_depend_on_their_type_alone(saved):
    columns = {
        "n": pa.array([1, None], pa.int16()),
        "x": pa.array([None, 0.5], pa.float32()),
        "kind": pa.array(["a", "b"]).dictionary_encode(),
        "ids": [[1, 2], []],
        "grid": [[[1], [2]], [[3], [4]]],
        "image": [{"bytes": b"x", "side": 3}, None],
        "day": [datetime.date(2024, 1, 2)] * 2,
    }
    day, image = np.datetime64("2024-01-02"), {"bytes": b"x", "side": np.int64(3)}
    expected = [
        (np.int16(1), np.float32("nan"), "a", np.int64([1, 2]), np.int64([[1], [2]]), image, day),
        (None, np.float32(0.5), "b", np.int64([]), np.int64([[3], [4]]), None, day),
    ]
    for group in (1, 2):
        dataset = fl.ParquetDataset(saved(parquet_of(columns, row_group_size=group)))
        assert len(dataset) == 2
        assert_same(list(dataset), expected, "streamed")
        assert_same([dataset[0], dataset[1]], expected, "indexed")
    assert next(iter(dataset))[3].flags.writeable


def test_later_parquet_files_must_fit_the_first(tmp_path):
    for name, columns in enumerate([{"n": [1]}, {"m": [0], "n": pa.array([2], pa.int8())}, {"n": ["2"]}, {"m": [1]}]):
        (tmp_path / f"{name}.parquet").write_bytes(parquet_of(columns))
    assert_same(list(fl.ParquetDataset(tmp_path / "[01]*", ["n"])), [(np.int64(1),), (np.int64(2),)], "rows")
    assert list(fl.ParquetDataset(tmp_path / "[03]*", ["n"])) == [(1,), (None,)]
    for other, columns, message in ((2, ["n"], "'n' is string here, but int64"), (3, None, "no column 'n'")):
        with pytest.raises(fl.DataError, match=f"{other}.parquet.*{message}"):
            list(fl.ParquetDataset(tmp_path / f"[0{other}]*", columns))


def test_very_many_parquet_files_start_without_their_footers(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_files, "MOST_FOOTERS", 2)
    dataset = fl.ParquetDataset(write_parts(tmp_path, "parquet", [9, 9, 9]))
    assert "3 parts" in dataset.explain() and numbers_of(dataset) == list(range(27))
    assert len(dataset.shuffle()) == 27
    check(dataset, workers=())


def test_what_tensorflow_writes(saved, live_peer):
    setup = """if True:
        import pathlib, tensorflow as tf
        with tf.io.TFRecordWriter("a", "GZIP") as writer:
            for n in range(-3, 200):
                example = tf.train.Example()
                example.features.feature["n"].int64_list.value.append(n)
                writer.write(example.SerializeToString())
    """
    read = "pathlib.Path('a').read_bytes()"
    file = saved(bytes.fromhex(Answers(live_peer("tensorflow"), "their-tfrecord", setup, {read: whole}, {})[read]))
    assert numbers_of(open_files("tfrecord", file)) == list(range(-3, 200))


def test_large_records_are_the_same_through_the_index(saved):
    rng = np.random.default_rng(0)
    rows = [example(image=[rng.bytes(30_000 + n)], name=[b"%d" % n], tags=[b"a"] * n) for n in range(4)]
    dataset = fl.TFRecordDataset(saved(*map(frame, rows)), shuffle=False)
    indexed = list(dataset.split([1.0], randomize=False)[0])
    assert_same(indexed, list(dataset), "rows")
    assert indexed[0][0].flags.writeable
