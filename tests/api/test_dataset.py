import pickle

import numpy as np
import pytest

import feedline as fl
from feedline.testing import assert_same, check
from tests.support.plans import Squares, generated, numbers


def column(dataset, place=0):
    return [np.asarray(row[place]).tolist() for row in dataset]


def sequences(*lengths):
    return fl.GeneratorDataset(lambda: ((np.arange(1, n + 1), n) for n in lengths), ["ids", "n"])


def test_map_puts_results_in_place_or_first():
    data = numbers(2)
    assert data.map(abs, "y", "z").get_col_names() == ["x", "z"]
    assert list(data.map(lambda y: (y + 1, y + 2), "y", ["a", "b"])) == [(1, 2, 0), (2, 3, 1)]
    assert list(data.map(lambda y: y + 5, "y", column_order=["y", "x"])) == [(5, 0), (6, 1)]
    with pytest.raises(fl.DataError, match="returned 2 values where 1 were expected"):
        list(data.map(lambda x: (x, x)).loader(on_error="skip"))


def test_map_rows_and_flat_map_learn_their_columns():
    totals = generated(3).map_rows(lambda row: {"sum": row["x"] - row["y"], "x": row["x"]})
    assert totals.loader(as_dict=True).peek().keys() == {"sum", "x"}
    assert column(totals) == [0, 2, 4]
    children = numbers(4).skip(1).flat_map(lambda x, y: fl.NumpySlicesDataset({"n": np.arange(x)}, shuffle=False))
    assert (children.get_col_names(), column(children)) == (["n"], [0, 0, 1, 0, 1, 2])


def test_length_is_exact_or_refused():
    assert len(numbers(10).repeat(3).skip(4).batch(4)) == 7
    odd = numbers(10).filter(lambda x, y: x % 2)
    for unknown in (odd, generated(3), numbers(3).repeat()):
        with pytest.raises(TypeError):
            len(unknown)
    assert odd.batch(2).get_dataset_size() == 3


def test_questions_about_a_pipeline():
    data = sequences(2, 3).repeat(2).batch(1).repeat(3)
    assert (data.get_batch_size(), data.get_repeat_count(), data.num_classes()) == (1, 6, None)
    assert data.output_shapes() == [[1, 2], [1]]
    assert data.output_shapes(estimate=True) == [[1, None], [1]]
    assert data.output_types() == [np.int64, np.int64]


def test_indexing_uses_stored_order():
    data = numbers(10, shuffle=True).map(lambda x: x * 2).shuffle(3)
    assert (data[3], data[-1]) == ((6, 3), (18, 4))
    with pytest.raises(IndexError):
        data[10]
    with pytest.raises(TypeError, match="no random access"):
        generated(3)[0]


@pytest.mark.parametrize(
    "make", [lambda: numbers(50, True), lambda: numbers(50).shuffle(), lambda: generated(50).shuffle(7)]
)
def test_parts_of_a_split_stay_disjoint_and_are_reshuffled(make):
    train, test = make().split([0.8, 0.2])
    orders = [column(train.loader(seed=seed)) for seed in range(3)]
    assert len({tuple(order) for order in orders}) == 3
    for order in orders:
        assert sorted(order + column(test)) == list(range(50))
    assert set(column(make().split([40, 10], seed=1)[1])) != set(column(test))


def test_a_split_does_not_depend_on_the_sources_default_shuffle():
    assert set(column(numbers(50, True).split([40, 10])[1])) == set(column(numbers(50).split([40, 10])[1]))


def test_a_buffer_shuffle_moves_rows_about_as_far_as_its_size():
    moves = np.array(column(generated(3000).shuffle(100).loader(seed=0))) - np.arange(3000)
    assert 25 < np.abs(moves).mean() < 100
    assert moves.max() < 100


def test_zip_warns_of_shuffled_inputs_and_concat_matches_columns_by_name():
    with pytest.warns(fl.FeedlineWarning, match="mispaired"):
        fl.zip((numbers(3, True), numbers(3).rename(["x", "y"], ["u", "v"])))
    assert column(numbers(2) + fl.PaddedDataset([{"y": 0, "x": 9}])) == [0, 1, 9]


def test_batch_size_and_per_batch_map_get_the_batch_number():
    def stamp(x, info):
        return ([value + 100 * info.get_batch_num() + 1000 * info.get_epoch_num() for value in x],)

    data = numbers(7).batch(lambda info: info.get_batch_num() + 1, per_batch_map=stamp, input_columns="x")
    assert column(data) == [[0], [101, 102], [203, 204, 205], [306]]
    assert column(data)[0] == [1000]
    check(data, workers=())
    check(numbers(30).batch(4, per_batch_map=stamp, input_columns="x"), workers=())


def test_collate_fn_and_ragged_columns():
    assert list(numbers(3).batch(2, collate_fn=len, output_columns="n")) == [(2,), (1,)]
    ids, n = sequences(1, 2).batch(2, ragged=["ids"]).loader().peek()
    assert_same((ids, n), ([np.array([1]), np.array([1, 2])], np.array([1, 2])))


def test_padded_batch():
    assert column(sequences(1, 3).padded_batch(2)) == [[[1, 0, 0], [1, 2, 3]]]
    cut = sequences(1, 3).padded_batch(2, pad_info={"ids": ([2], -1)}, length_columns={"ids": "length"})
    assert (column(cut), column(cut, 2)) == ([[[1, -1], [1, 2]]], [[1, 2]])


def test_buckets_pad_to_the_longest_or_to_their_boundary():
    data = sequences(1, 4, 2, 5, 1, 3)
    assert column(data.bucket_batch_by_length("ids", [3, 7], [2, 3, 1]), 1) == [[1, 2], [4, 5, 3], [1]]
    padded = data.bucket_batch_by_length("ids", [3, 7], [2, 3, 1], None, {"ids": ([None], 0)}, True, True)
    assert [ids.shape for ids, _ in padded] == [(2, 2), (3, 6)]


def test_generator_dataset_types_and_batch_sampler():
    typed = fl.GeneratorDataset(Squares(3), ["x", "y"], ["float32", np.int8])
    assert typed.output_types() == [np.float32, np.int8]
    picked = fl.GeneratorDataset(
        Squares(5), ["x", "y"], batch_sampler=[[4, 0], [2]], collate_fn=lambda x, y: (sum(x), y)
    )
    assert (column(picked), column(picked, 1), len(picked)) == ([16, 4], [[4, 0], [2]], 2)
    check(picked, workers=())


def test_numpy_slices_takes_one_column_a_tuple_or_a_dict():
    assert column(fl.NumpySlicesDataset([[1, 2], [3, 4]], shuffle=False)) == [[1, 2], [3, 4]]
    pair = fl.NumpySlicesDataset(([[1], [2, 3]], ["a", "b"]), shuffle=False)
    assert (pair.get_col_names(), column(pair), column(pair, 1)) == (
        ["column_0", "column_1"],
        [[1], [2, 3]],
        ["a", "b"],
    )


def test_a_dataset_can_be_pickled():
    data = numbers(9, True).map(fl.transforms.OneHot(9)).batch(2)
    assert_same(list(pickle.loads(pickle.dumps(data)).loader(seed=1)), list(data.loader(seed=1)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d.map(abs, "z"), r"'z', but the columns are \['x', 'y'\]"),
        (lambda d: d.map(fl.vision.Decode), "pass an instance"),
        (lambda d: d.map(abs, "x", "y"), "two columns named 'y'"),
        (lambda d: d.batch(0), "batch_size must be at least 1"),
        (lambda d: d.batch(2.0), "batch_size must be an integer"),
        (lambda d: d.repeat(0), "count must be at least 1"),
        (lambda d: d.repeat().shuffle(), "endless"),
        (lambda d: d.repeat().filter(max).shuffle(), "endless"),
        (lambda d: d.repeat().filter(max).get_dataset_size(), "without end"),
        (lambda d: fl.feature.Standardize.fit(d.repeat().filter(max), "x"), "endless"),
        (lambda d: d.split([3, 3]), "add up to 6"),
        (lambda d: d.split([0.99, 0.01]), "empty"),
        (lambda d: d.shard(2, 2), "shard_id must be from 0 to 1"),
        (lambda d: d + d.project("x"), "same columns"),
        (lambda d: d.bucket_batch_by_length("x", [3, 3], [1, 1, 1]), "rising"),
        (lambda d: fl.NumpySlicesDataset(([1], [1, 2])), "same number of rows"),
        (lambda d: fl.NumpySlicesDataset([1], shuffle=True, sampler=fl.RandomSampler()), "combined with shuffle"),
        (lambda d: fl.GeneratorDataset(lambda: [1, 2], "x", sampler=[0]), r"\.shuffle\(buffer_size\)"),
    ],
)
def test_a_bad_argument_raises_at_its_call(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(numbers(10))
