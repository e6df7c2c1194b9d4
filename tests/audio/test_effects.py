"""What a comparison with MindSpore cannot check."""

import numpy as np
import pytest

from feedline import audio
from feedline.core.rng import Rng
from tests.support.signals import sound


def late_voice(lead, noise=0.002):
    """A hummed note with overtones, after `lead` samples of noise."""
    time = np.arange(6000) / 8000
    note = sum(np.sin(2 * np.pi * 180 * overtone * time) / overtone for overtone in range(1, 12)) / 5
    return (np.concatenate([np.zeros(lead), note]) + noise * Rng(0).normals(lead + 6000)).astype(np.float32)


# The samples that SoX 14.4's `vad` cuts from the same sounds.
@pytest.mark.parametrize(
    ("lead", "options", "cut"),
    [(6000, {}, 5200), (13111, {}, 12000), (20000, {"pre_trigger_time": 0.1, "trigger_level": 9}, 18400)],
)
def test_vad_cuts_where_sox_does(lead, options, cut):
    voice = late_voice(lead)
    assert np.array_equal(audio.Vad(8000, **options)(voice), voice[cut:])


def test_vad_follows_the_earliest_channel_and_leaves_nothing_of_noise():
    early, late = late_voice(6000), late_voice(14000)[:12000]
    assert audio.Vad(8000)(np.stack([late, early])).shape == (2, len(audio.Vad(8000)(early)))
    assert audio.Vad(8000)(late).shape == (0,)


@pytest.mark.parametrize("norm", list(audio.NormType))
def test_the_inverse_of_the_mel_scale_has_those_mels(norm):
    forward = audio.MelScale(20, 8000, norm=norm)
    mels = forward(audio.Spectrogram()(sound(1600, channels=(2,))))
    estimate = audio.InverseMelScale(201, 20, 8000, norm=norm)(mels)
    assert estimate.shape == (2, 201, 9) and estimate.min() >= 0
    assert np.abs(forward(estimate) - mels).max() < 2e-3 * mels.max()


@pytest.mark.parametrize(("density", "deviation"), [("RPDF", 0.458), ("GPDF", 0.577)])
def test_random_dither_keeps_a_level_between_two_steps(density, deviation):
    steps = audio.Dither(density).compute(np.full(20000, 0.3 / 2**15), Rng(0)) * 2**15
    assert np.array_equal(steps, steps.round())
    assert (steps.mean(), steps.std()) == pytest.approx((0.3, deviation), abs=0.015)


def test_random_masks_lie_along_their_axis():
    for axis, across in ((1, 1), (2, 0)):
        masks = [audio.MaskAlongAxisIID(4, 0, axis).compute(np.ones((9, 12)), Rng(key)) == 0 for key in range(60)]
        assert all(np.array_equal(mask.any(across), mask.all(across)) for mask in masks)
        assert {int(mask.all(across).sum()) for mask in masks} == {0, 1, 2, 3, 4}


def test_complex_arrays_silence_and_a_single_channel_are_taken():
    values = np.array([3 + 4j, -2j], np.complex64)
    magnitudes, phases = audio.Magphase()(values)
    assert (magnitudes.tolist(), phases.tolist()) == ([5, 2], pytest.approx(np.angle(values).tolist()))
    assert not audio.SpectralCentroid(8000)(np.zeros(900)).any()
    assert np.array_equal(audio.Flanger(8000)(sound()), audio.Flanger(8000)(sound()[None])[0])
