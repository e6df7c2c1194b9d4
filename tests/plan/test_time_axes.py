"""Lengths and size budgets of sound count time."""

import json
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline import audio, transforms
from tests.support.signals import encoded, sound

SAMPLES, FRAMES = [1600, 8000, 16000], [11, 51, 101]
MELS = audio.MelSpectrogram(hop_length=160, n_mels=80)


def waves(channels=()):
    return fl.GeneratorDataset([(sound(count, channels=channels),) for count in SAMPLES], "x", shuffle=False)


def files():
    return waves((2,)).map(lambda wave: encoded(wave, 16000))


CASES = {
    "waveform": (waves, SAMPLES),
    "decoded channels": (lambda: files().map(audio.Decode()), SAMPLES),
    "decoded, then a function": (lambda: files().map([audio.Decode(), np.abs]), SAMPLES),
    "decoded and transposed": (lambda: files().map([audio.Decode(), np.transpose]), SAMPLES),
    "mels": (lambda: waves().map(MELS), FRAMES),
    "mels of channels": (lambda: waves((2,)).map([MELS, audio.AmplitudeToDB()]), FRAMES),
    "complex": (lambda: waves().map(audio.Spectrogram(hop_length=160, power=0)), FRAMES),
    "mfcc, renamed": (
        lambda: waves().map(audio.MFCC(melkwargs={"hop_length": 160}), "x", "y").rename("y", "x"),
        FRAMES,
    ),
    "a function keeps the layout": (lambda: waves().map(MELS).map(np.log1p).take(3), FRAMES),
    "a function transposes": (lambda: waves().map([MELS, np.transpose, audio.SlidingWindowCmn()]), FRAMES),
    "in a container": (lambda: waves().map([MELS, transforms.RandomApply([audio.TimeMasking(True, 5)])]), FRAMES),
    "joined and filtered": (lambda: waves().map(MELS).take(1).concat(waves().map(MELS).skip(1)).filter(np.any), FRAMES),
    "not sound": (lambda: waves().map(lambda wave: wave.reshape(-1, 8)), [200, 1000, 2000]),
}


@pytest.mark.parametrize("name", CASES)
def test_each_way_of_batching_counts_time(name):
    make, lengths = CASES[name]
    ((_, found),) = make().padded_batch(3, length_columns={"x": "length"})
    assert found.tolist() == lengths
    assert sorted(len(batch) for (batch,) in make().batch_by_size(2 * lengths[1], "x")) == [1, 2]
    boundaries = [lengths[1] + 3, lengths[2] + 5]
    buckets = [batch for (batch,) in make().bucket_batch_by_length("x", boundaries, [2] * 3, None, None, True)]
    assert [(len(batch), edge - 1 in batch.shape) for batch, edge in zip(buckets, boundaries, strict=True)] == [
        (2, True),
        (1, True),
    ]


def test_pad_info_gives_the_length_of_the_time_axis():
    mels, padding = waves().map(MELS), {"x": ([None, 60], 0)}
    ((_, lengths),) = mels.padded_batch(3, pad_info=padding, length_columns={"x": "length"})
    assert lengths.tolist() == [11, 51, 60]
    assert sorted(batch.shape for (batch,) in mels.batch_by_size(120, "x", pad_info=padding)) == [
        (1, 80, 60),
        (2, 80, 60),
    ]


def test_an_audio_folder_counts_samples(tmp_path):
    (tmp_path / "a").mkdir()
    for count in SAMPLES:
        (tmp_path / "a" / f"{count:05}.wav").write_bytes(encoded(sound(count)))
    (batch,) = fl.AudioFolderDataset(tmp_path).padded_batch(3, length_columns={"waveform": "length"})
    assert batch[-1].tolist() == SAMPLES


def numbered(operator, channels=lambda n: ()):
    rows = [(np.zeros((*channels(n), 160 * (7 * n % 40 + 5)), np.float32), n) for n in range(40)]
    return fl.GeneratorDataset(rows, ["x", "n"], shuffle=False).map(operator, "x")


BANDS = audio.MelSpectrogram(hop_length=160, n_mels=20)
SAVED_BY_FIRST_AXIS = {
    "size": lambda: numbered(BANDS).batch_by_size(100, "x", window=24),
    "padded": lambda: numbered(BANDS).batch_by_size(100, "x", window=24, pad_info={"x": ([25, None], 0)}),
    "buckets": lambda: numbered(BANDS).bucket_batch_by_length("x", [15, 30], [2, 5, 3]),
    "channels": lambda: numbered(audio.Spectrogram(hop_length=160), lambda n: [1 + (n % 3 > 0)]).bucket_batch_by_length(
        "x", [2, 30], [4, 3, 2]
    ),
}


@pytest.mark.parametrize("name", SAVED_BY_FIRST_AXIS)
def test_a_released_checkpoint_goes_on_with_the_rows_that_were_left(name):
    saved = json.loads((Path(__file__).parents[1] / "stored/checkpoints-by-first-axis.json").read_text())[name]

    def rest(state):
        loader = SAVED_BY_FIRST_AXIS[name]().loader(seed=0, workers=0)
        loader.load_state_dict(state)
        return [(numbers.tolist(), loader.state_dict()) for _, numbers in loader]

    batches, states = zip(*rest(saved["state"]), strict=True)
    assert sorted(sum(batches, saved["delivered"])) == list(range(40))
    for done, state in enumerate(states[:-1], 1):
        assert tuple(batch for batch, _ in rest(state)) == batches[done:]
