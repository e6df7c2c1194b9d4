import warnings
from collections import UserDict

import numpy as np
import pyarrow as pa
import pytest

import feedline as fl

BIG = 2**53 + 1

pytestmark = pytest.mark.filterwarnings("error::feedline.FeedlineWarning")


def rows(*values):
    return fl.GeneratorDataset([(value,) for value in values], ["x"], shuffle=False)


def batches(dataset, **settings):
    return [batch[0] for batch in dataset.loader(**settings)]


@pytest.mark.parametrize("method", ["batch", "padded_batch"])
@pytest.mark.parametrize("values", [(BIG, 0.5), (np.float32(1), np.int64(BIG)), ([BIG], [1.5]), (-1, 2**64 - 1)])
def test_a_batch_never_rounds_an_integer(method, values):
    with pytest.raises(fl.DataError, match=r"has \d{16,20} in index \d.*would round"):
        batches(getattr(rows(*values), method)(2))


def test_numbers_that_fit_one_type_get_it():
    (hashes,) = batches(rows(BIG, 2**64 - 1).batch(2))
    assert hashes.dtype == np.uint64 and hashes.tolist() == [BIG, 2**64 - 1]
    assert batches(rows(np.uint64(BIG), -1).batch(2))[0].tolist() == [BIG, -1]
    assert batches(rows(1, 0.5).batch(2))[0].tolist() == [1.0, 0.5]
    assert batches(rows([BIG, 2**63]))[0].tolist() == [BIG, 2**63]
    assert batches(rows([BIG, 0.5]).padded_batch(1))[0].tolist() == [[BIG, 0.5]]
    assert batches(rows([1e300, float("nan")]))[0].dtype == np.float64


@pytest.mark.parametrize("settings", [{"workers": 0}, {"workers": 2, "executor": "processes"}, {"executor": "threads"}])
def test_a_missing_value_warns_once_and_names_its_row(settings):
    loader = fl.from_arrow(pa.table({"x": [1, 2, 3, None] * 50})).batch(2).loader(**settings)
    with warnings.catch_warnings(record=True) as caught, loader:
        warnings.simplefilter("always")
        assert list(loader)[1] == list(loader)[1] == ([3, None],)
    (message,) = (str(found.message) for found in caught if found.category is fl.FeedlineWarning)
    assert message.startswith("row 3 of the table: column 'x' has no value") and "fill=" in message


def test_bytes_and_ragged_columns_are_lists_anyway():
    assert batches(rows(b"a", None).batch(2)) == [[b"a", None]]
    assert batches(rows(1, None).batch(2, ragged="x")) == [[1, None]]


@pytest.mark.parametrize(
    ("kind", "fill", "dtype"),
    [("int32", -1, "int32"), ("uint8", -1, "int64"), ("int16", 0.5, "float64"), ("float32", 9, "float32")],
)
def test_fill_gives_every_batch_one_type(kind, fill, dtype):
    table = fl.from_arrow(pa.table({"x": pa.array([1, 2, 3, None, None, None], kind)}))
    found = batches(table.batch(2, fill={"x": fill}))
    assert [batch.tolist() for batch in found] == [[1, 2], [3, fill], [fill, fill]]
    assert {batch.dtype.name for batch in found} == {dtype}


def test_fill_of_text_arrays_and_dicts():
    assert batches(rows("a", None).batch(2, fill={"x": ""}))[0].tolist() == ["a", ""]
    assert batches(rows([1, 2], None).batch(2, fill={"x": 7}))[0].tolist() == [[1, 2], [7, 7]]
    (batch,) = batches(rows({"a": 1}, None, {"a": None}).batch(3, fill={"x.a": -1}))
    assert batch["a"].tolist() == [1, -1, -1]
    for fill in ([], 0):
        ((padded, lengths),) = rows([1, 2], None).padded_batch(2, fill={"x": fill}, length_columns={"x": "n"})
        assert (padded.tolist(), padded.dtype, lengths.tolist()) == ([[1, 2], [0, 0]], np.int64, [2, 0])
    with pytest.raises(fl.DataError, match="would round"):
        batches(rows(BIG, None).batch(2, fill={"x": float("nan")}))
    with pytest.raises(fl.DataError, match="but it holds int64"):
        batches(rows(1, None).batch(2, fill={"x": "none"}))
    with pytest.raises(ValueError, match="fill"):
        rows(1).batch(1, fill={"y": 0})


@pytest.mark.parametrize("container", [dict, UserDict])
def test_sequences_inside_dicts_are_padded(container):
    data = rows(container(ids=[5], labels=[5], weight=1.0), container(ids=[6, 7, 8], labels=[6, 7, 8], weight=2.0))
    padding = {"x": (None, 1), "x.labels": (None, -100)}
    ((batch, lengths),) = data.padded_batch(2, pad_info=padding, side="left", length_columns={"x": "n"})
    assert {key: value.tolist() for key, value in batch.items()} == {
        "ids": [[1, 1, 5], [6, 7, 8]],
        "labels": [[-100, -100, 5], [6, 7, 8]],
        "weight": [1.0, 2.0],
    }
    assert lengths.tolist() == [1, 3]
    buckets = batches(data.bucket_batch_by_length("x", [3, 5], [1, 1, 1], pad_to_bucket_boundary=True))
    assert [batch["ids"].tolist() for batch in buckets] == [[[5, 0]], [[6, 7, 8, 0]]]


def test_lists_of_dicts_stay_whole_and_unlike_dicts_warn():
    chats = [[UserDict(role="user")], [UserDict(role="user"), UserDict(role="assistant")]]
    assert batches(rows(*chats).padded_batch(2)) == [chats]
    with pytest.warns(fl.FeedlineWarning, match=r"index 1.*has the keys \['b'\]"):
        assert batches(rows({"a": 1}, {"b": 2}).batch(2)) == [[{"a": 1}, {"b": 2}]]


def test_unbatch_splits_the_values_of_any_mapping():
    assert batches(rows(UserDict(ids=[1, 2], mask=[3, 4])).unbatch()) == [{"ids": 1, "mask": 3}, {"ids": 2, "mask": 4}]


def test_text_that_would_waste_much_is_held_as_objects():
    texts = ["short"] * 99 + ["y" * 100_000]
    (batch,) = batches(rows(*texts).batch(100))
    assert batch.dtype == object and batch.tolist() == texts
    assert batches(rows(*texts[:99]).batch(99))[0].dtype == "U5"
    tokens = rows(" ".join(texts), "a b").map(fl.text.WhitespaceTokenizer())
    (padded,) = batches(tokens.padded_batch(2))
    assert padded.dtype == object and padded.tolist() == [texts, ["a", "b"] + [""] * 98]
    (padded,) = batches(rows(["a"] * 100, texts[-1:]).padded_batch(2))
    assert padded.dtype == object and padded[1].tolist() == texts[-1:] + [""] * 99
