import numpy as np
import pytest
import scipy.stats

import feedline as fl
from feedline import audio
from feedline.core import native
from tests.support.signals import sound


@pytest.mark.parametrize(("kind", "axis"), [(audio.FrequencyMasking, 0), (audio.TimeMasking, 1)])
def test_masks_are_uniform_in_width_and_place(kind, axis):
    ones = np.ones((12, 12))
    assert np.flatnonzero((kind(False, 3, 2, -1)(ones) == -1).all(axis=1 - axis)).tolist() == [2, 3, 4]
    masks = [np.flatnonzero(~kind(True, 4).compute(ones, fl.Rng(key)).any(axis=1 - axis)) for key in range(2000)]
    assert all((np.diff(mask) == 1).all() for mask in masks)
    for counts, size in [
        (np.bincount(list(map(len, masks))), 5),
        (np.bincount([m[0] for m in masks if len(m) == 4]), 9),
    ]:
        assert len(counts) == size
        assert scipy.stats.chisquare(counts).pvalue > 0.001


@pytest.mark.skipif(not native.ACTIVE, reason="needs the native kernels")
@pytest.mark.parametrize("rates", [(8000, 16000), (44100, 16000), (48000, 8000), (9513, 8000)])
@pytest.mark.parametrize("samples", [1, 7, 20011])
def test_resampling_gives_the_same_bytes_without_the_native_kernel(rates, samples, monkeypatch):
    operator, stereo = audio.Resample(*rates), sound(samples, channels=(2,))
    expected = operator(stereo)
    monkeypatch.setattr(native, "ACTIVE", False)
    assert operator(stereo).tobytes() == expected.tobytes()


def test_clips_shorter_than_a_frame_or_a_mask_still_work():
    assert audio.MelSpectrogram(n_mels=8)(np.ones(3)).shape == (8, 1)
    assert audio.TimeMasking(True, 100)(np.ones((8, 1))).shape == (8, 1)
    with pytest.raises(ValueError, match="3 samples, fewer than n_fft"):
        audio.Spectrogram(center=False)(np.ones(3))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: audio.Spectrogram(400, 512), "win_length must be from 1 to 400"),
        (lambda: audio.Spectrogram(window="round"), "window must be a WindowType"),
        (lambda: audio.MelSpectrogram(8000, f_min=5000), "f_min must be below f_max, 4000"),
        (lambda: audio.MFCC(melkwargs={"hop": 3}), "a key of melkwargs"),
        (lambda: audio.MFCC(n_mfcc=200), "n_mfcc must be from 1 to 128"),
        (lambda: audio.Resample(44100.5), "orig_freq must be a whole number"),
        (lambda: audio.LowpassBiquad(8000, 5000), "cutoff_freq must be from 0 to 4000"),
        (lambda: audio.LFilter([0, 1], [1, 1]), "must not be 0"),
        (lambda: audio.InverseSpectrogram(hop_length=500), "leave gaps"),
    ],
)
def test_a_bad_argument_is_refused_at_once(make, message):
    with pytest.raises(ValueError, match=message):
        make()
