"""Aligned and kept columns, and best-fit."""

import itertools
import json

import numpy as np
import pytest

import feedline as fl
from feedline.testing import check
from tests.api.test_sequences import Jitter, documents

STRATEGIES = [{}, {"split": False}, {"strategy": "best_fit", "window": 16}]


def labelled(rows):
    columns = {"name": [f"d{at}" for at in range(len(rows))], "input_ids": rows, "labels": [-row for row in rows]}
    return fl.NumpySlicesDataset(columns | {"weight": [row / 4 for row in rows]}, shuffle=False)


def segments(row):
    return [np.flatnonzero(row["segment_ids"] == n) for n in range(1, row["segment_ids"].max() + 1)]


@pytest.mark.parametrize("options", STRATEGIES)
@pytest.mark.parametrize("eos", [None, 2])
def test_each_token_comes_once_with_its_own_values(options, eos):
    rows = documents()
    packed = labelled(rows).pack(32, eos=eos, aligned={"labels": -100, "weight": 0.0}, keep="name", **options)
    assert packed.get_col_names() == ["input_ids", "segment_ids", "positions", "labels", "weight", "name"]
    found = {f"d{at}": [] for at in range(len(rows))}
    for row in packed.loader(as_dict=True):
        ids = row["input_ids"]
        assert row["labels"].tolist() == np.where(ids >= 10, -ids, -100).tolist()
        assert row["weight"].tolist() == np.where(ids >= 10, ids / 4, 0).tolist()
        for name, places in zip(row["name"], segments(row), strict=True):
            assert row["positions"][places].tolist() == list(range(len(places)))
            found[name].append(ids[places].tolist())
    for tokens, pieces in zip(rows, found.values(), strict=True):
        whole = tokens.tolist() + [eos] * (eos is not None)
        assert sorted(itertools.chain(*pieces)) == sorted(whole)
        assert not options or sorted(pieces) == sorted(whole[at : at + 32] for at in range(0, len(whole), 32))


@pytest.mark.parametrize("options", STRATEGIES)
def test_they_keep_the_one_rule_and_resume(options):
    packed = labelled(documents()).shuffle().pack(32, aligned={"labels": -100}, keep=["name"], **options)
    check(packed.map(Jitter(), "input_ids").batch(3))


def test_a_batch_has_a_list_of_kept_values_for_each_row():
    rows = fl.NumpySlicesDataset({"input_ids": [[1], [2], [3, 4]], "n": [7, 8, 9]}, shuffle=False)
    assert next(iter(rows.pack(2, keep="n").batch(2).loader(output="torch")))[3] == [[7, 8], [9]]


@pytest.mark.parametrize(("median", "length"), [(400, 2048), (1200, 2048), (40, 8192)])
def test_best_fit_fills_its_rows(median, length):
    sizes = np.random.default_rng(0).lognormal(np.log(median), 1, 5000).astype(int) + 1
    rows = fl.NumpySlicesDataset({"input_ids": [np.ones(size, np.int8) for size in sizes]}, shuffle=False)
    filled = [ids.sum() for ids, _, _ in rows.pack(length, strategy="best_fit")]
    assert sum(filled) == sizes.sum()
    assert len(filled) <= np.ceil(sizes.sum() / (0.98 * length))


def test_best_fit_takes_windows_of_empty_sequences():
    rows = fl.NumpySlicesDataset({"input_ids": [np.arange(n == 7) for n in range(12)]}, shuffle=False)
    assert [ids.tolist() for _, ids, _ in rows.pack(2, strategy="best_fit", window=3)] == [[1, 0]]


def test_origins_names_the_members_of_a_best_fit_row(tmp_path):
    (tmp_path / "a.jsonl").write_text(
        "".join(json.dumps({"input_ids": [n] * (1 + n % 7)}) + "\n" for n in range(1, 40))
    )
    loader = fl.JsonLinesDataset(tmp_path / "a.jsonl").pack(8, strategy="best_fit", window=10).batch(2).loader()
    for step, (batch, _, _) in enumerate(list(loader)):
        for ids, names in zip(batch, loader.origins(step), strict=True):
            assert names == [f"line {n} of {tmp_path / 'a.jsonl'}" for n in dict.fromkeys(ids[ids > 0].tolist())]


@pytest.mark.parametrize("steps", [1, 5, 12])
def test_a_mix_beneath_best_fit_can_change(steps):
    def loader(weights):
        parts = {
            name: fl.NumpySlicesDataset({"x": [[base + n] * (1 + n % 7) for n in range(500)]}, shuffle=False)
            for name, base in (("a", 1000), ("b", 2000), ("c", 3000))
        }
        mixed = fl.mix(parts, weights, by="x")
        return mixed.pack(8, "x", strategy="best_fit", window=10).loader()

    first, second = loader({"a": 1, "b": 1, "c": 0}), loader({"a": 0, "b": 0, "c": 1})
    rows = list(itertools.islice(first, steps))
    second.load_state_dict(first.state_dict())
    tokens = np.concatenate([ids[ids > 0] for ids, _, _ in (*rows, *second)])
    for base in (1000, 2000, 3000):
        own = np.sort(tokens[tokens // 1000 == base // 1000]) - base
        assert own.tolist() == [n for n in range(500 if base == 3000 else own[-1] + 1) for _ in range(1 + n % 7)]


def test_mistakes_are_named():
    rows = labelled(documents())
    with pytest.raises(fl.DataError, match=r"index 0.*'name' needs a number for each"):
        list(rows.pack(8, aligned={"name": 0}))
    with pytest.raises(fl.DataError, match=r"pad it with 0\.0"):
        list(rows.pack(8, aligned={"weight": 0}))
    with pytest.raises(TypeError, match="dict from columns to pad values"):
        rows.pack(8, aligned=["labels"])
    with pytest.raises(ValueError, match="only one of"):
        rows.pack(8, aligned={"labels": 0}, keep="labels")
    with pytest.raises(ValueError, match="no remainder"):
        rows.pack(8, strategy="best_fit", drop_remainder=True)
