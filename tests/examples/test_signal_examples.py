import json
import sys

import numpy as np
import pytest

from examples import bert_inputs, log_mel_batches, tabular_inputs
from feedline import audio
from feedline.testing import check
from tests.support.signals import WORDS, write_tokenizer


@pytest.fixture
def printed(monkeypatch, capsys):
    def run(example, *arguments):
        monkeypatch.setattr(sys, "argv", ["example", *map(str, arguments)])
        example.main()
        return capsys.readouterr().out

    return run


def test_bert_inputs_spell_the_pairs_of_the_clue_sample(shared_data, tmp_path, printed):
    file = shared_data / "formats/clue/ms/afqmc/train.json"
    records = [json.loads(line) for line in file.read_text("utf-8").splitlines()]
    words = WORDS[:4] + sorted({character for r in records for character in r["sentence1"] + r["sentence2"]})
    tokenizer = write_tokenizer(tmp_path, words)
    (batch,) = bert_inputs.batches(file, tokenizer).loader(as_dict=True)
    found = []
    for ids, types, mask, label in zip(
        *map(batch.get, ["input_ids", "token_type_ids", "attention_mask", "labels"]), strict=True
    ):
        assert np.array_equal(mask, ids != 0)
        found.append((*("".join(words[i] for i in ids[(mask == 1) & (types == side)]) for side in (0, 1)), label))
    assert sorted(found) == sorted(
        (f"[CLS]{r['sentence1']}[SEP]", f"{r['sentence2']}[SEP]", int(r["label"])) for r in records
    )
    assert "'attention_mask': (3, " in printed(bert_inputs, file, "--tokenizer", tokenizer)


def test_log_mel_batches_hold_each_spoken_digit(shared_data, printed):
    folder = shared_data / "formats/audio/digits"
    batches = list(log_mel_batches.batches(folder, seconds=1.0, augment=False))
    assert sorted(digits.tolist() for _, _, digits in batches) == [[0], [3, 7]]
    for features, _, digits in batches:
        waveform = audio.Decode(16000, True)((folder / f"{digits[-1]}_jackson_0.wav").read_bytes())
        expected = audio.AmplitudeToDB()(audio.MelSpectrogram(hop_length=160, n_mels=64)(waveform))
        assert np.array_equal(features[-1, :, : expected.shape[1]], expected)
    check(log_mel_batches.batches(folder, seconds=1.0))
    assert printed(log_mel_batches, folder).startswith("(3, 64, 65)")


def test_tabular_inputs_are_scaled_by_the_training_rows(tmp_path, printed):
    rng = np.random.default_rng(0)
    lines = ["age,income,city,device,clicked"]
    for row in range(500):
        age = "" if row % 25 == 0 else rng.integers(18, 80)
        lines.append(f"{age},{rng.normal(5e4, 1e4):.2f},city {row % 5 if row % 10 else row},{'ab'[row % 2]},{row % 2}")
    (file := tmp_path / "visits.csv").write_text("\n".join(lines))
    training, validation = tabular_inputs.training_and_validation(file, 500)
    ((dense, cities, wide, clicked),), ((unseen_dense, unseen_cities, _, _),) = training, validation
    assert (dense.shape, unseen_dense.shape) == ((400, 2), (100, 2))
    assert dense.mean(axis=0) == pytest.approx([0, 0], abs=1e-5)
    assert dense[:, 1].std() == pytest.approx(1)
    assert unseen_cities.max() == cities.max() + 1
    assert len(set(wide)) == 16
    assert not set(wide[clicked == 0]) & set(wide[clicked == 1])
    assert "validation {'dense': 'float32[100, 2]'" in printed(tabular_inputs, file)
