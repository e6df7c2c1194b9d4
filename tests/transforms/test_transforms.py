import itertools

import numpy as np
import pytest

import feedline as fl
from feedline import transforms as t
from feedline.core.spec import Spec
from tests.support.draws import assert_share, outcomes

VECTOR = np.array([4, 1, 4, 7], np.int16)
MATRIX = np.arange(6).reshape(2, 3)
WORDS = np.array(["b", "a", "b"])
LETTERS = [lambda text, letter=letter: text + letter for letter in "abc"]


@pytest.mark.parametrize(
    ("operator", "value", "expected"),
    [
        (t.Concatenate(prepend=[9], append=np.array([8, 7])), VECTOR, np.int16([9, 4, 1, 4, 7, 8, 7])),
        (t.Concatenate(append=["[SEP]"]), WORDS, np.array(["b", "a", "b", "[SEP]"])),
        (t.Fill(3), VECTOR, np.int16([3] * 4)),
        (t.Fill("long"), WORDS, np.array(["long"] * 3)),
        (t.Mask(t.Relational.LE, 4), VECTOR, VECTOR <= 4),
        (t.Mask(t.Relational.NE, "a", "float32"), WORDS, np.float32([1, 0, 1])),
        (t.OneHot(3), np.uint8([2, 0]), np.uint8([[0, 0, 1], [1, 0, 0]])),
        (t.OneHot(2, 0.5), 1, np.array([0.25, 0.75])),
        (t.PadEnd([3, 2], -1), MATRIX, np.array([[0, 1], [3, 4], [-1, -1]])),
        (t.PadEnd([None, 4]), MATRIX, np.array([[0, 1, 2, 0], [3, 4, 5, 0]])),
        (t.PadEnd([4]), WORDS, np.array(["b", "a", "b", ""])),
        (t.PadEnd([2], "<pad>"), np.array([], "U1"), np.array(["<pad>"] * 2)),
        (t.Slice(-1), VECTOR, np.int16([7])),
        (t.Slice([1, 0], [0, 2]), MATRIX, np.array([[3, 5], [0, 2]])),
        (t.Slice(..., slice(None, None, -2)), MATRIX, np.array([[2, 0], [5, 3]])),
        (t.TypeCast("int8"), np.array(["12", "-3"]), np.int8([12, -3])),
    ],
    ids=repr,
)
def test_results(operator, value, expected):
    np.testing.assert_array_equal(operator(value), expected, strict=True)


def test_unique_keeps_the_order_of_appearance():
    assert [part.tolist() for part in t.Unique()(VECTOR.reshape(2, 2))] == [[4, 1, 7], [0, 1, 0, 2], [2, 1, 1]]


def test_a_constant_that_does_not_fit_is_refused():
    for operator in (t.Fill(-1), t.PadEnd([9], 256), t.Concatenate(append=[300])):
        with pytest.raises(ValueError, match="uint8, which cannot hold"):
            operator(np.uint8([1, 2]))


def test_duplicates_share_no_memory():
    first, second = t.Duplicate()(VECTOR)
    assert first.tolist() == second.tolist() and not np.shares_memory(first, second)


@pytest.mark.parametrize(
    ("operator", "shares"),
    [
        (t.RandomApply(LETTERS, 0.3), {"abc": 0.3, "": 0.7}),
        (t.RandomChoice(LETTERS), dict.fromkeys("abc", 1 / 3)),
        (t.RandomOrder(LETTERS), {"".join(order): 1 / 6 for order in itertools.permutations("abc")}),
    ],
)
def test_containers_have_their_distributions(operator, shares):
    results = outcomes(operator, "")
    assert set(results) == set(shares)
    for text, share in shares.items():
        assert_share((result == text for result in results), share)


def test_a_container_states_only_what_holds_for_every_draw():
    assert t.RandomApply([t.PadEnd([5, 3])]).output_spec(Spec.of(MATRIX)) == Spec((None, 3), MATRIX.dtype)
    assert t.RandomChoice([t.TypeCast("f8"), t.Fill(1)]).output_spec(Spec.of(MATRIX)).dtype is None


def test_read_file_names_a_missing_file_and_can_skip_it(tmp_path):
    (tmp_path / "é 1.bin").write_bytes(b"\0abc")
    paths = fl.NumpySlicesDataset({"path": ["é 1.bin", "gone.bin", str(tmp_path / "é 1.bin")]}, shuffle=False)
    dataset = paths.map(t.ReadFile(tmp_path))
    with pytest.raises(fl.DataError, match="ReadFile failed.*gone.bin"):
        list(dataset)
    with pytest.warns(fl.FeedlineWarning):
        assert [data.tobytes() for (data,) in dataset.loader(on_error="skip")] == [b"\0abc"] * 2
