import zlib

import numpy as np
import pytest
import scipy.stats
from sklearn import datasets, impute, preprocessing

import feedline as fl
from feedline import feature
from feedline.core.rng import combine
from feedline.feature import statistics

PIN_TEXT = [604741, 683904, 656087]
PIN_INT = [79599, 611904]


def table(**columns):
    return fl.NumpySlicesDataset(columns, shuffle=False)


def applied(operator, dataset):
    return np.array([row[0] for row in dataset.map(operator)])


@pytest.fixture(scope="module")
def wine():
    """scikit-learn's wine measurements, repeated to span several batches, with gaps."""
    rng = np.random.default_rng(0)
    values = np.tile(datasets.load_wine().data, (30, 1)) * np.linspace(1, 2, 178 * 30)[:, None]
    values[rng.random(values.shape) < 0.1] = np.nan
    return values


@pytest.mark.parametrize(
    ("kind", "reference"),
    [
        (feature.Standardize, preprocessing.StandardScaler),
        (feature.MinMaxScale, preprocessing.MinMaxScaler),
        (feature.FillMissing, impute.SimpleImputer),
    ],
)
@pytest.mark.parametrize("columns", [0, slice(None)])
def test_a_fitted_operator_is_scikit_learns(wine, kind, reference, columns):
    values = np.column_stack([wine, np.full(len(wine), 0.1)])[:, columns]
    expected = reference().fit_transform(values.reshape(len(values), -1)).reshape(values.shape)
    fitted = kind.fit(table(x=values), "x")
    np.testing.assert_allclose(applied(fitted, table(x=values)), expected, atol=1e-6)
    np.testing.assert_allclose(kind(**fitted.given_arguments())(values), expected, atol=1e-6)


def test_statistics_stay_exact_far_from_zero():
    fitted = feature.Standardize.fit(table(x=1e12 + np.arange(10000) % 2), "x")
    assert fitted.given_arguments() == {"mean": 1e12 + 0.5, "std": pytest.approx(0.5)}


def test_buckets_are_scikit_learns_quantile_bins(wine):
    values = wine[wine[:, 0] > 0, :1]
    bins = preprocessing.KBinsDiscretizer(7, encode="ordinal", quantile_method="linear")
    fitted = feature.Bucketize.fit(table(x=wine[:, 0]), "x", buckets=7)
    assert np.array_equal(applied(fitted, table(x=values)), bins.fit_transform(values))
    assert feature.Bucketize([0.7, 2])(np.float32([0.6, 0.7, 2, 9])).tolist() == [0, 1, 2, 2]


def test_quantiles_of_a_long_sorted_column_come_from_a_fair_sample(monkeypatch):
    monkeypatch.setattr(statistics, "EXACT_QUANTILES", 8000)
    fitted = feature.Bucketize.fit(table(x=np.linspace(0, 1, 100_000)), "x", buckets=4)
    assert fitted.boundaries == pytest.approx([0.25, 0.5, 0.75], abs=0.025)


def test_categories_are_scikit_learns_ordinals():
    seen, asked = ["red", "blue", "grün", "red", "", None], ["grün", "pink", "red", "blue"]
    encoder = preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    expected = encoder.fit([[value] for value in seen if value]).transform([[value] for value in asked]).ravel()
    assert np.array_equal(applied(feature.CategoryLookup.fit(table(x=seen), "x", unknown=-1), table(x=asked)), expected)
    assert feature.CategoryLookup.fit(table(x=seen), "x", unknown="other", top_k=1)(asked).tolist() == [1, 1, 0, 1]
    assert applied(feature.FillMissing.fit(table(x=seen), "x"), table(x=seen))[-3:].tolist() == ["red"] * 3
    assert feature.CategoryLookup.fit(table(x=[np.array([7, 3]), np.array([5])]), "x").categories == [3, 5, 7]


def test_hashes_never_change():
    assert feature.HashBucket(10**6)(["red", "北京", ""]).tolist() == PIN_TEXT
    assert feature.HashBucket(10**6)(np.array([7, -1])).tolist() == PIN_INT
    assert feature.Cross(10**6)("red", 7) == combine(0, 1 << 63 | 3 << 32 | zlib.crc32(b"red"), 7) % 10**6
    assert {int(feature.HashBucket(10**6)(seven)) for seven in (7, 7.0, np.uint8(7), np.float32(7))} == {PIN_INT[0]}
    assert feature.HashBucket(10**6)([b"red", 7]).tolist() == [PIN_TEXT[0], PIN_INT[0]]


def test_hashes_fill_their_buckets_evenly():
    numbers = np.arange(10000)
    crossed = feature.Cross(64)(numbers // 100, numbers % 100)
    for buckets in (
        feature.HashBucket(64)(numbers * 64),
        feature.HashBucket(64)([f"user{n}" for n in numbers]),
        crossed,
    ):
        assert scipy.stats.chisquare(np.bincount(buckets, minlength=64)).pvalue > 0.001
    assert np.mean(crossed == feature.Cross(64)(numbers % 100, numbers // 100)) < 0.05


@pytest.mark.parametrize("names", [["a", "b"], ["a", "v", "b"], ["a"]])
def test_stack_gives_one_matrix_before_or_after_batching(names):
    columns = {"a": np.arange(4), "v": np.arange(12.0).reshape(4, 3), "b": np.array([True, False] * 2)}
    dataset, expected = table(**columns).project(names), np.column_stack([columns[name] for name in names])
    for stacked in (
        dataset.map(feature.Stack(), names, "x").batch(4),
        dataset.batch(4).map(feature.Stack(), names, "x"),
    ):
        ((matrix,),) = stacked
        assert matrix.dtype == np.float32
        assert np.array_equal(matrix, expected)


@pytest.mark.parametrize(
    ("dataset", "error", "message"),
    [
        (table(x=[np.nan, None]), ValueError, "'x' has no values to fit"),
        (table(x=[1.0, np.inf]), ValueError, "infinite"),
        (table(x=["1", "2"]), TypeError, "'x' cannot be fitted.*ToNumber"),
        (table(x=[1]).repeat(), ValueError, "endless"),
        (table(y=[1]), ValueError, "'x'"),
        ([1, 2], TypeError, "must be a Dataset"),
    ],
)
def test_a_column_that_cannot_be_fitted_is_named(dataset, error, message):
    with pytest.raises(error, match=message):
        feature.Standardize.fit(dataset, "x")
