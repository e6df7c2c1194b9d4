import datetime
import io
import json
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from feedline.formats.tables import safetensors_stream
from feedline.formats.tables.safetensors_stream import SafetensorsStream
from tests.support.frames import columns_of, frames
from tests.support.images import textured

STORED = Path(__file__).parents[1] / "stored/stream-v1.frames"

# The batch in the stored sample. The tests of the Java binding read it too.
SAMPLE = {
    "image": np.arange(12, dtype=np.float32).reshape(2, 3, 2) / 4,
    "flag": np.array([True, False, True]),
    "half": np.array([0.5, -2, 6e-8, np.inf, np.nan, 65504], np.float16),
    "double": np.float64(0.1),
    **{
        name: np.array([np.iinfo(name).min, np.iinfo(name).max], name)
        for name in ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
    },
    "empty": np.zeros((0, 3), np.int32),
    "spectrum": np.array([1 + 2j, 3 - 4j], np.complex64),
    "day": np.array(["1970-01-03", "NaT"], "datetime64[D]"),
    "猫": np.array([["a", ""], ["猫", "🐈"]]),
    "file": [b"\xff\0", b""],
    "boxes": [np.array([[1, 2], [3, 4]], np.int16), np.zeros((0, 2), np.int16), np.array([[5, 6]], np.int16)],
    "words": [np.array(["a", "bc"]), None, np.array(["def"])],
    "waves": [np.array([1j]), np.array([2, 3j])],
    "meta": {"id": np.array([7, 8]), "tags": [[1, "x"], None]},
    "nothing": None,
}


def written(batch):
    sink = io.BytesIO()
    stream = SafetensorsStream(sink, list(batch))
    stream.write(list(batch.values()), {"epoch": 3})
    stream.end({"epoch": 4})
    return sink.getvalue()


def assert_same(got, expected):
    if isinstance(expected, dict):
        assert list(got) == list(expected)
        got, expected = list(got.values()), list(expected.values())
    if isinstance(expected, list | tuple):
        for pair in zip(got, expected, strict=True):
            assert_same(*pair)
    elif expected is None or isinstance(expected, str | bytes):
        assert (got.item() if isinstance(got, np.ndarray) else got) == expected
    else:
        expected = np.asarray(expected)
        dtype = object if expected.dtype.kind in "US" else expected.dtype.newbyteorder("=")
        np.testing.assert_array_equal(got, expected.astype(dtype), strict=True)


def test_version_1_is_still_what_is_written():
    assert written(SAMPLE) == STORED.read_bytes()
    batch, (end, tensors) = frames(STORED.read_bytes())
    assert_same(columns_of(*batch), SAMPLE)
    assert (end, tensors) == ({"feedline_stream": "1", "__state__": '{"epoch": 4}', "__end__": "true"}, {})


def test_every_tensor_is_aligned():
    stream = written(SAMPLE)
    size, length = struct.unpack_from("<QQ", stream)
    header, (_, tensors) = json.loads(stream[16 : 16 + length]), next(frames(stream))
    assert size == 8 + length + sum(array.nbytes for array in tensors.values())
    assert {(8 + length + header[name]["data_offsets"][0]) % array.itemsize for name, array in tensors.items()} == {0}


@pytest.mark.parametrize(
    "value",
    [
        np.arange(24, dtype=">i4").reshape(2, 3, 4).T[::2],
        np.broadcast_to(np.float32(2), (2, 2)),
        np.array([[1j, 2]], np.complex128),
        np.array([5], "timedelta64[ms]"),
        np.datetime64("2020-01-01T00:00:01"),
        Image.fromarray(textured(3, 4)),
        "ends in\0",
        ["ends in\0", "b"],
        ["ends in\0", None],
        np.array([b"a", b"bc"]),
        np.array([], "U1"),
        [],
        [None, None],
        [np.int32(1), None, np.int32(3)],
        [1, 2.5, True, "a", b"b"],
        [np.ones(2, np.int8), np.ones(1, np.float32), np.ones((1, 1), np.float32)],
        [[np.ones(1), np.ones(2)], [("key", 1)]],
        [{"a": 1}, {"b": {"c": [0.5]}}],
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_safetensors_library_reads_back_each_kind_of_value(value):
    assert_same(columns_of(*next(frames(written({"x": value})))), {"x": value})


def test_objects_travel_as_what_they_hold():
    got = columns_of(*next(frames(written({"at": datetime.time(1, 2), "mixed": np.array([1, None], object)}))))
    assert_same(got, {"at": "01:02:00", "mixed": [1, None]})


def test_python_integers_are_not_rounded():
    assert_same(columns_of(*next(frames(written({"n": [1, 2**64 - 1]})))), {"n": np.array([1, 2**64 - 1], np.uint64)})


def test_a_long_ragged_column_is_a_few_tensors():
    _, tensors = next(frames(written({"ids": [np.arange(n % 5) if n % 7 else None for n in range(1000)]})))
    assert sorted(tensors) == ["ids", "ids.present", "ids.shapes"]


def test_a_column_keeps_its_name_whatever_the_others_need():
    batch = {"a": ["x"], "a.offsets": np.array([5]), "b": {"c": 1}, "b.c": 2, "__metadata__": 3, "__state__": 4}
    metadata, tensors = next(frames(written(batch)))
    assert_same(columns_of(metadata, tensors), batch)
    assert (tensors["a.offsets"], tensors["b.c"]) == (5, 2)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([1, 10**30], "column 'x': it holds 10{30}, which does not fit 64 bits"),
        ({"a": {1, 2}}, "column 'x': it holds a set; leave it out"),
        (np.zeros(1, "i4,i4"), "column 'x': .* safetensors has no type for"),
        (["\udcff"], "column 'x': .* surrogates not allowed"),
        ([[[n]] for n in range(99)], "for its 99 tensors, and safetensors allows 1,000; use smaller batches"),
    ],
)
def test_a_refused_batch_leaves_no_part_of_itself(value, message, monkeypatch):
    monkeypatch.setattr(safetensors_stream, "MAX_HEADER_BYTES", 1000)
    sink = io.BytesIO()
    with pytest.raises(ValueError, match=message):
        SafetensorsStream(sink, ["x"]).write([value], {})
    assert sink.getvalue() == b""
