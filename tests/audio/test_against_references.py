"""Each deterministic operator on a spoken digit, against librosa, SciPy, or its definition."""

import numpy as np
import pytest
import scipy.signal

from feedline import audio
from feedline.audio import BorderType, FadeShape, GainType, MelType, NormType, ScaleType, WindowType

librosa = pytest.importorskip("librosa")

RATE = 8000


@pytest.fixture(scope="module")
def digit(shared_data):
    return audio.Decode(mono=True)((shared_data / "formats/audio/digits/0_jackson_0.wav").read_bytes())


def assert_close(ours, theirs, tolerance=1e-5):
    """The tolerance is a share of the largest value."""
    assert ours.shape == theirs.shape
    assert np.abs(ours - theirs).max() <= tolerance * np.abs(theirs).max()


def as_complex(pairs):
    return pairs[..., 0] + 1j * pairs[..., 1]


@pytest.mark.parametrize("window", WindowType)
@pytest.mark.parametrize("border", [*BorderType, None])
def test_spectrogram_is_librosas(digit, window, border):
    ours = audio.Spectrogram(256, 201, 80, 0, window, 0, center=bool(border), pad_mode=border or BorderType.EDGE)(digit)
    theirs = librosa.stft(
        digit,
        n_fft=256,
        win_length=201,
        hop_length=80,
        window=("kaiser", 12) if window is WindowType.KAISER else window.value,
        center=bool(border),
        pad_mode=border.value if border else "edge",
    )
    assert_close(as_complex(ours), theirs)


@pytest.mark.parametrize(("scale", "norm"), [(MelType.HTK, NormType.NONE), (MelType.SLANEY, NormType.SLANEY)])
@pytest.mark.parametrize("power", [1.0, 2.0])
def test_mel_spectrogram_is_librosas(digit, scale, norm, power):
    both = np.stack([digit, digit[::-1]])
    filters = {
        "n_mels": 40,
        "fmin": 50,
        "fmax": 3800,
        "htk": scale is MelType.HTK,
        "norm": {NormType.SLANEY: "slaney"}.get(norm),
    }
    theirs = librosa.feature.melspectrogram(
        y=both, sr=RATE, n_fft=400, hop_length=200, pad_mode="reflect", power=power, **filters
    )
    ours = audio.MelSpectrogram(RATE, f_min=50, f_max=3800, n_mels=40, power=power, norm=norm, mel_scale=scale)(both)
    assert_close(ours, theirs)
    assert_close(audio.MelScale(40, RATE, 50, 3800, 201, norm, scale)(audio.Spectrogram(power=power)(both)), theirs)


def test_decibels_and_cepstra_are_librosas(digit):
    mels = audio.MelSpectrogram(RATE, n_mels=40)(digit)
    levels = librosa.power_to_db(mels)
    assert_close(audio.AmplitudeToDB()(mels), levels)
    assert_close(
        audio.AmplitudeToDB(ScaleType.MAGNITUDE, 2, 1e-3, 50)(mels),
        librosa.amplitude_to_db(mels, ref=2, amin=1e-3, top_db=50),
    )
    assert_close(audio.DBToAmplitude(2, 0.5)(levels), librosa.db_to_amplitude(levels, ref=2))
    assert_close(audio.MFCC(RATE, 13, melkwargs={"n_mels": 40})(digit), librosa.feature.mfcc(S=levels, n_mfcc=13))
    assert_close(audio.ComputeDeltas(7)(levels), librosa.feature.delta(levels, width=7, mode="nearest"))


@pytest.mark.parametrize(
    "options",
    [{}, {"n_fft": 255, "win_length": 200, "hop_length": 70, "pad": 9, "normalized": True}, {"onesided": False}],
)
def test_the_inverse_spectrogram_recovers_the_waveform(digit, options):
    pairs = audio.Spectrogram(power=None, **options)(digit)
    inverse = audio.InverseSpectrogram(len(digit), **options)
    assert_close(inverse(pairs), digit)
    assert_close(inverse(as_complex(pairs)), digit)


def test_griffin_lim_is_librosas(digit):
    magnitudes = audio.Spectrogram(power=1)(digit.astype(np.float64))
    theirs = librosa.griffinlim(magnitudes, n_iter=6, hop_length=200, pad_mode="reflect", init=None)
    assert_close(audio.GriffinLim(n_iter=6, power=1, rand_init=False)(magnitudes), theirs)
    again = audio.Spectrogram(power=1)(audio.GriffinLim(n_iter=60, power=1)(magnitudes))
    assert np.linalg.norm(again - magnitudes) < 0.2 * np.linalg.norm(magnitudes)


@pytest.mark.parametrize("rate", [0.8, 1.3])
def test_time_stretch_is_librosas(digit, rate):
    pairs = audio.Spectrogram(power=0)(digit.astype(np.float64))
    theirs = librosa.phase_vocoder(as_complex(pairs), rate=rate, hop_length=200)
    assert_close(as_complex(audio.TimeStretch(fixed_rate=rate)(pairs)), theirs)


@pytest.mark.parametrize("steps", [-5, 3, 12])
def test_pitch_shift_moves_a_tone(steps):
    tone = np.sin(2 * np.pi * 440 * np.arange(RATE) / RATE)
    assert abs(np.abs(np.fft.rfft(audio.PitchShift(RATE, steps)(tone))).argmax() - 440 * 2 ** (steps / 12)) <= 1


@pytest.mark.parametrize(("up", "down"), [(2, 1), (1, 3), (160, 441)])
def test_resample_is_scipys_with_the_same_filter(digit, up, down):
    ours = audio.Resample(100 * down, 100 * up, audio.ResampleMethod.KAISER_WINDOW, 10, 1.0, 5.0)(digit)
    # SciPy rescales its filter to a gain of exactly 1.
    assert_close(ours, scipy.signal.resample_poly(digit, up, down), 2e-3)


S = 1 / 0.6
ANALOG = {
    audio.LowpassBiquad(RATE, 900, 0.6): ([1], [1, S, 1]),
    audio.HighpassBiquad(RATE, 900, 0.6): ([1, 0, 0], [1, S, 1]),
    audio.BandpassBiquad(RATE, 900, 0.6): ([S, 0], [1, S, 1]),
    audio.BandpassBiquad(RATE, 900, 0.6, True): ([1, 0], [1, S, 1]),
    audio.BandrejectBiquad(RATE, 900, 0.6): ([1, 0, 1], [1, S, 1]),
    audio.AllpassBiquad(RATE, 900, 0.6): ([1, -S, 1], [1, S, 1]),
    audio.EqualizerBiquad(RATE, 900, 40 * np.log10(2), 0.6): ([1, 2 * S, 1], [1, S / 2, 1]),
}


@pytest.mark.parametrize("operator", ANALOG, ids=repr)
def test_each_biquad_is_scipys_bilinear_transform_of_its_analog_filter(digit, operator):
    b, a = scipy.signal.bilinear(*ANALOG[operator], fs=0.5 / np.tan(np.pi * 900 / RATE))
    theirs = np.clip(scipy.signal.lfilter(b, a, digit), -1, 1)
    assert_close(operator(digit), theirs)
    assert_close(audio.Biquad(*b, *a)(digit), theirs)


def test_filters_run_forward_or_both_ways(digit):
    b, a = scipy.signal.butter(4, 0.3)
    quiet_ends = np.pad(digit, 200) * 5
    assert_close(audio.LFilter(a, b, False)(quiet_ends), scipy.signal.sosfilt(scipy.signal.tf2sos(b, a), quiet_ends))
    assert_close(audio.Filtfilt(a, b)(quiet_ends), np.clip(scipy.signal.filtfilt(b, a, quiet_ends), -1, 1), 1e-4)


def test_mu_law_is_librosas(digit):
    codes = audio.MuLawEncoding()(digit)
    assert np.abs(codes - (librosa.mu_compress(digit, quantize=False) + 1) * 127.5).max() <= 0.5001
    assert_close(audio.MuLawDecoding()(codes), librosa.mu_expand(codes / 127.5 - 1, quantize=False))


def test_gains_and_fades_follow_their_definitions(digit):
    assert_close(audio.Gain(20)(digit), digit * 10)
    for gain, unit in [(10, GainType.AMPLITUDE), (100, GainType.POWER), (20, GainType.DB)]:
        assert_close(audio.Vol(gain, unit)(digit), np.clip(digit * 10, -1, 1))
    middles = [np.sqrt(0.5), 0.5, 0.5, 1 + np.log10(0.6), 0.5 / np.sqrt(2)]
    for shape, middle in zip(FadeShape, middles, strict=True):
        assert audio.Fade(3, 5, shape)(np.ones(9))[[0, 1, 3, 6, 8]] == pytest.approx([0, middle, 1, middle, 0])


def test_sliding_means_cover_the_stated_frames(digit):
    frames = audio.MFCC(RATE, 5, melkwargs={"n_mels": 20})(digit).T
    behind, around = audio.SlidingWindowCmn(8, 4)(frames), audio.SlidingWindowCmn(8, 4, True, True)(frames)
    for at, window in {0: frames[:4], 5: frames[:6], 20: frames[12:21]}.items():
        assert_close(behind[at], frames[at] - window.mean(axis=0), 1e-4)
    for at, window in {0: frames[:8], 10: frames[6:14], -1: frames[-8:]}.items():
        assert_close(around[at], (frames[at] - window.mean(axis=0)) / window.std(axis=0), 1e-4)
