import io
import os
import subprocess
import sys
import tarfile
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline.formats.records.mindrecord import writer
from feedline.formats.tables import parquet_writer
from feedline.testing import assert_same
from tests.support.cases import rows_of
from tests.support.images import write_image_folder
from tests.support.peers import assert_peer_reads

TYPES = ("mindrecord", "tfrecord", "parquet", "tar")
STORED = Path(__file__).with_name("saved")
each_type = pytest.mark.parametrize("kind", TYPES)


def dataset_of(rows, stream=False):
    values = [tuple(row.values()) for row in rows]
    return fl.GeneratorDataset(iter(values) if stream else values, list(rows[0]), shuffle=False)


def sample_rows(count=5):
    return [
        {
            "boxes": np.arange(4 * (n % 3 + 1), dtype=np.float32).reshape(-1, 4) / 4,
            "data": bytes([n % 256, 255, 0]),
            "label": np.int64(n * (-(2**33)) + 1),
            "name": f"名 {n}\n",
            "score": np.float32(n / 8),
            "tokens": np.arange(n % 4 + 1, dtype=np.int32) * -300 * n,
        }
        for n in range(count)
    ]


def schema_of(row):
    schema = fl.Schema()
    for name, value in row.items():
        if isinstance(value, str | bytes):
            schema.add_column(name, *(("string", []) if isinstance(value, str) else ("uint8", [-1])))
        else:
            schema.add_column(name, value.dtype, [-1, *value.shape[1:]] if value.ndim else [])
    return schema


def load(kind, paths, like):
    """The rows, with the types of the row `like` restored where the format does not keep them."""
    if kind == "mindrecord":
        return rows_of(fl.MindDataset(paths, list(like), shuffle=False), workers=0)
    if kind == "parquet":
        return rows_of(fl.ParquetDataset(paths), workers=0)
    dataset = fl.WebDataset(paths) if kind == "tar" else fl.TFRecordDataset(paths, schema_of(like), shuffle=False)

    def restored(value, model):
        if isinstance(model, bytes) or kind == "tfrecord":
            return bytes(value) if isinstance(model, bytes) else value
        return np.load(io.BytesIO(value)) if isinstance(model, np.ndarray) else type(model)(value.decode())

    fold = str.lower if kind == "tar" else str
    return [
        {name: restored(row[fold(name)], model) for name, model in like.items()} for row in rows_of(dataset, workers=0)
    ]


def random_rows(rng, kind):
    def numbers(dtype, shape):
        if np.dtype(dtype).kind == "f":
            return (rng.normal(size=shape) * 10.0 ** rng.integers(-30, 30)).astype(dtype)[()]
        limits = np.iinfo(dtype)
        return (rng.integers(limits.min, limits.max, shape, dtype, True) >> dtype(rng.integers(limits.bits)))[()]

    def maker():
        dtype = rng.choice([np.int32, np.int64, np.float32, *([] if kind == "tfrecord" else [np.float64])])
        inner = tuple(rng.integers(1, 4, rng.integers(1, 3)))
        return rng.choice(
            [
                lambda: rng.bytes(rng.choice([0, 1, 9, 20_000])),
                lambda: "".join(rng.choice(list("a é\n\u2029名😀\"'"), rng.integers(0, 9))),
                lambda: numbers(dtype, (1,))[0],
                lambda: numbers(dtype, (rng.integers(0, 40),)),
                lambda: numbers(dtype, (rng.integers(1, 4), *inner)),
            ]
        )

    makers = {name: maker() for name in rng.permutation(["Z", "a_1", "id", "x", "2d"])[: rng.integers(1, 6)].tolist()}
    return [{name: make() for name, make in makers.items()} for _ in range(rng.integers(1, 30))]


@each_type
@pytest.mark.parametrize("seed", range(12))
def test_random_rows_come_back_in_order(tmp_path, monkeypatch, kind, seed):
    monkeypatch.setattr(writer, "_USUAL_PAGE", 2**15)
    monkeypatch.setattr(parquet_writer, "_GROUP_ROWS", 7)
    rng = np.random.default_rng([seed, TYPES.index(kind)])
    rows, count = random_rows(rng, kind), int(rng.choice([1, 3, 11]))
    paths = dataset_of(rows, stream=seed % 2).save(tmp_path / "新 的" / f"x.{kind}", count, kind)
    assert len(paths) == count
    assert_same(load(kind, paths, rows[0]), rows)


@each_type
def test_the_stored_sample_is_read_and_is_what_we_write(tmp_path, kind):
    rows, stored = sample_rows(), STORED / f"sample.{kind}"
    assert_same(load(kind, [stored], rows[0]), rows)
    (path,) = dataset_of(rows).save(tmp_path / stored.name, file_type=kind)
    if kind == "parquet":
        assert pq.read_table(path).equals(pq.read_table(stored))
    else:
        assert Path(path).read_bytes() == stored.read_bytes()


def test_files_are_named_and_filled_evenly(tmp_path):
    dataset = fl.NumpySlicesDataset({"n": np.arange(12)}, shuffle=False)
    paths = dataset.save(tmp_path / "x.mindrecord", 11)
    assert paths == [f"{tmp_path}/x.mindrecord{number:02}" for number in range(11)]
    assert [len(fl.MindDataset([path])) for path in paths] == [2] + [1] * 10
    assert dataset.save(tmp_path / "x.tar", 2, "tar")[1] == f"{tmp_path}/x-00001-of-00002.tar"
    with tarfile.open(tmp_path / "x-00001-of-00002.tar") as archive:
        assert [(m.name, archive.extractfile(m).read()) for m in archive][:2] == [
            ("000000006.n", b"6"),
            ("000000007.n", b"7"),
        ]


@each_type
def test_saved_images_decode_like_the_folder(tmp_path, kind):
    folder = fl.ImageFolderDataset(write_image_folder(tmp_path / "photos"), shuffle=False)
    readers = dict(zip(TYPES, (fl.MindDataset, fl.TFRecordDataset, fl.ParquetDataset, fl.WebDataset), strict=True))
    saved = readers[kind](folder.save(tmp_path / "x", 2, kind), shuffle=False)
    assert_same(*(list(rows.project("image").map(fl.vision.Decode())) for rows in (saved, folder)))


def test_narrow_types_are_widened_and_empty_arrays_keep_their_sides(tmp_path):
    rows = [
        {"a": np.uint32(2**32 - 1), "b": True, "boxes": np.zeros((n, 4), np.uint8), "ids": [7] * (2 - n)}
        for n in (0, 2)
    ]
    expected = [(np.int64(2**32 - 1), np.int32(1), np.zeros((n, 4), np.int32), np.full(2 - n, 7)) for n in (0, 2)]
    assert_same(list(fl.MindDataset(dataset_of(rows).save(tmp_path / "x"), shuffle=False)), expected)


def test_parquet_keeps_missing_values_text_lists_and_dicts(tmp_path):
    rows = [{"a": None, "words": ["x", "名"], "extra": {"n": 1}}, {"a": "text", "words": [], "extra": {"n": 2}}]
    paths = dataset_of(rows).save(tmp_path / "x.parquet", 2, "parquet")
    assert pq.read_table(paths).to_pylist() == rows


def test_tfrecord_warns_when_it_rounds(tmp_path):
    with pytest.warns(fl.FeedlineWarning, match="'x' is rounded from float64 to float32") as caught:
        dataset_of([{"exact": 0.5, "x": 0.1}] * 3).save(tmp_path / "x", 1, "tfrecord")
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("kind", "values", "cause"),
    [
        ("mindrecord", [1, 2, 2.5], "of row 2 is float64, but earlier rows made it int64"),
        ("mindrecord", [np.int32(1), 2**40], "of row 1 is int64, but earlier rows made it int32"),
        ("mindrecord", ["a", None], "of row 1 is None"),
        ("mindrecord", [np.ones((2, 2)), np.ones((3, 3))], "of row 1 has the shape .* only one side vary"),
        ("tfrecord", [1, "a"], "of row 1 is text, but earlier rows made it int64;"),
        ("tfrecord", [np.uint64(2**63)], "of row 0 is uint64"),
        ("tfrecord", [1e300], "of row 0 is too large for float32"),
        ("parquet", [1, 2, "a", 3], "of row 2 is text, which does not fit"),
        ("parquet", [1, 2, 3, 4, 5.5], "of row 4 is float64, which does not fit"),
        ("tar", [b"a", {1}], "of row 1 cannot be a file"),
    ],
)
def test_a_value_that_does_not_fit_is_named_and_nothing_is_left(tmp_path, monkeypatch, kind, values, cause):
    monkeypatch.setattr(parquet_writer, "_GROUP_ROWS", 4)
    with pytest.raises(fl.DataError, match=f"/x was not saved: column 'v' {cause}"):
        dataset_of([{"v": value} for value in values]).save(tmp_path / "x", 1, kind)
    assert not os.listdir(tmp_path)


def test_tar_keeps_keys_but_refuses_those_that_would_be_misread(tmp_path):
    def save(*keys):
        return dataset_of([{"__key__": key, "txt": "a"} for key in keys]).save(tmp_path / "x", 1, "tar", overwrite=True)

    assert [row["__key__"] for row in rows_of(fl.WebDataset(save("v1.0/名", "b" * 200)))] == ["v1.0/名", "b" * 200]
    for keys in (["../up"], ["/root"], ["a.b"], ["a", "a"]):
        with pytest.raises(fl.DataError, match="column '__key__'"):
            save(*keys)


def test_bad_arguments_are_refused_before_anything_is_written(tmp_path):
    dataset = dataset_of([{"a b": 1}])
    for call, cause in [
        (lambda: dataset.save(tmp_path / "x"), "rename 'a b'"),
        (lambda: dataset.save(tmp_path / "x.parquet"), "pass file_type='parquet'"),
        (lambda: dataset.save(tmp_path / "x", 1001), "num_files must be from 1 to 1000"),
        (lambda: dataset.repeat().save(tmp_path / "x"), "repeats without end"),
        (lambda: dataset.filter(lambda value: False).save(tmp_path / "x"), "has no rows"),
        (lambda: dataset_of([{"x": 1, "X": 2}]).save(tmp_path / "x", 1, "tar"), "extensions are read in lower case"),
        (lambda: dataset.save("memory://x"), "must be on a local or mounted disk"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    assert not os.listdir(tmp_path)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@each_type
def test_nothing_is_overwritten_unless_asked_and_then_all_of_it(tmp_path, kind):
    rows = sample_rows()
    dataset_of(rows).save(tmp_path / "part12", 1, kind)
    neighbour = contents(tmp_path)
    dataset_of(rows).save(tmp_path / "part", 3, kind)
    before = contents(tmp_path)
    for count in (1, 2, 3):
        with pytest.raises(FileExistsError, match="pass overwrite=True"):
            dataset_of(rows[:2]).save(tmp_path / "part", count, kind)
    assert contents(tmp_path) == before
    paths = dataset_of(rows[:2]).save(tmp_path / "part", 2, kind, overwrite=True)
    assert_same(load(kind, paths, rows[0]), rows[:2])
    assert neighbour.items() <= contents(tmp_path).items()
    assert {name.removesuffix(".db") for name in os.listdir(tmp_path)} == {"part12", *map(os.path.basename, paths)}


@each_type
def test_a_failure_at_any_point_leaves_the_old_dataset(tmp_path, monkeypatch, kind):
    dataset = dataset_of(sample_rows())
    dataset.take(2).save(tmp_path / "x", 2, kind)
    before, rename = contents(tmp_path), os.rename
    with pytest.raises(fl.DataError, match="ZeroDivisionError"):
        dataset.map(lambda name: 1 // int(name != "名 4\n"), "name").save(tmp_path / "x", 2, kind, overwrite=True)
    assert contents(tmp_path) == before
    for failing in range(2 * len(before)):
        calls = iter(range(99))

        def interrupted(source, target, failing=failing, calls=calls):
            if next(calls) == failing:
                raise KeyboardInterrupt
            rename(source, target)

        monkeypatch.setattr(os, "rename", interrupted)
        with pytest.raises(KeyboardInterrupt):
            dataset.save(tmp_path / "x", 2, kind, overwrite=True)
        assert contents(tmp_path) == before


def test_a_killed_process_leaves_no_dataset(tmp_path):
    script = """if True:
        import glob, os, sys, feedline as fl
        def rows():
            for n in range(10**5):
                if glob.glob(sys.argv[1] + "/.*/*/*-00001-*"):
                    os._exit(9)
                yield (n,)
        class Sized:
            __iter__, __len__ = staticmethod(rows), lambda self: 10**5
        fl.GeneratorDataset(Sized(), ["n"]).save(sys.argv[1] + "/x.tar", 100, "tar")
    """
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    assert [name for name in os.listdir(tmp_path) if not name.startswith(".")] == []
    assert dataset_of(sample_rows()).save(tmp_path / "x.tar", 1, "tar")


@each_type
def test_memory_does_not_grow_with_the_dataset(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(writer, "_USUAL_PAGE", 2**20)
    monkeypatch.setattr(parquet_writer, "_GROUP_BYTES", 2**20)
    dataset = fl.GeneratorDataset(lambda: ((bytes(2**17),) for _ in range(500)), ["data"])
    dataset.take(1).save(tmp_path / "warm", 1, kind)
    tracemalloc.start()
    try:
        dataset.save(tmp_path / "x", 2, kind)
        assert tracemalloc.get_traced_memory()[1] < 500 * 2**17 / 4
    finally:
        tracemalloc.stop()


def test_a_row_larger_than_a_page_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_USUAL_PAGE", 2**15)
    with pytest.raises(ValueError, match="row 9 has 40,008 bytes, and a page holds 32,768"):
        dataset_of([{"data": bytes(size)} for size in [5000] * 9 + [40_000]]).save(tmp_path / "x")


def test_a_terminal_shows_progress_and_a_log_does_not(tmp_path, monkeypatch, capsys):
    dataset_of(sample_rows()).save(tmp_path / "quiet")
    assert capsys.readouterr().err == ""
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    dataset_of(sample_rows()).save(tmp_path / "[shown]")
    shown = capsys.readouterr().err
    assert "Saving [shown]" in shown and "5/5" in shown


def test_mindspore_reads_what_we_write(tmp_path, monkeypatch, live_peer):
    setup = """if True:
        import mindspore.dataset as ds
        def rows(name):
            found = ds.MindDataset(f"{folder}/{name}", shuffle=False).create_dict_iterator(1, True)
            return [{k: x.tobytes() if x.dtype.kind == "S" else x for k, x in row.items()} for row in found]
    """
    many = [row | {"data": row["data"] * 900, "name": row["name"] * 99} for row in sample_rows(300)]
    sets = [
        (sample_rows(), 1),
        (many, 3),
        (sample_rows(3), 11),
        *(([{name: row[name]} for row in sample_rows()], 1) for name in sample_rows()[0]),
    ]
    paths = [dataset_of(rows).save(tmp_path / f"set{n}.mindrecord", count)[0] for n, (rows, count) in enumerate(sets)]
    large = [{"data": bytes([n]) * 2**20, "label": np.int32(n)} for n in range(1, 40)]
    paths += dataset_of(large).save(tmp_path / "large")
    monkeypatch.setattr(writer, "_USUAL_PAGE", 2**15)
    paths += dataset_of(many).save(tmp_path / "paged")
    saved = [rows for rows, _ in sets] + [large, many]
    expected = {f"rows({os.path.basename(path)!r})": rows for path, rows in zip(paths, saved, strict=True)}
    assert_peer_reads(live_peer("mindspore"), "saved-mindrecord", setup, tmp_path, expected)


def test_tensorflow_reads_what_we_write(tmp_path, live_peer):
    setup = """if True:
        import glob, tensorflow as tf
        scalars = {"data": tf.string, "label": tf.int64, "name": tf.string, "score": tf.float32}
        features = {name: tf.io.FixedLenFeature([], kind) for name, kind in scalars.items()}
        features["boxes"] = tf.io.FixedLenSequenceFeature([4], tf.float32, allow_missing=True)
        features["tokens"] = tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True)
        records = tf.data.TFRecordDataset(sorted(glob.glob(f"{folder}/*")))
        dataset = records.map(lambda record: tf.io.parse_single_example(record, features))
    """
    rows = sample_rows(20)
    rows[3]["tokens"] = np.zeros(0, np.int32)
    dataset_of(rows).save(tmp_path / "x.tfrecord", 3, "tfrecord")
    wide = [row | {"name": row["name"].encode(), "tokens": row["tokens"].astype(np.int64)} for row in rows]
    expected = {"list(dataset.as_numpy_iterator())": wide}
    assert_peer_reads(live_peer("tensorflow"), "saved-tfrecord", setup, tmp_path, expected)
