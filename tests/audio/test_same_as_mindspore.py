"""The same expressions with our operators and with MindSpore's.

Left out, because MindSpore 2.10 does not do what its manual says: Vad never detects a voice, Dither with GPDF
overwrites some samples, and InverseMelScale stops far from a solution. test_effects.py has those.
"""

import numpy as np
import pytest

from feedline import audio
from tests.support.peers import differences, nearly, on_both
from tests.support.signals import sound

# The largest difference allowed, as a share of the largest value.
TOLERANCES = {
    1e-4: [
        "AllpassBiquad(8000, 900.0, 0.5)(stereo)",
        "BandpassBiquad(8000, 900.0)(digit)",
        "BandpassBiquad(8000, 900.0, 0.3, True)(digit)",
        "BandrejectBiquad(8000, 900.0)(digit)",
        "Biquad(3.0, 0.2, 0.1, 1.1, 0.3, 0.2)(digit)",
        "EqualizerBiquad(8000, 900.0, 5.5)(digit)",
        "HighpassBiquad(8000, 900.0)(digit)",
        "LowpassBiquad(8000, 900.0)(digit)",
        *(
            f"{name}([1.0, -0.5, 0.1], [2.0, 0.3, 0.1], {clamp})(stereo)"
            for name in ("LFilter", "Filtfilt")
            for clamp in (True, False)
        ),
        "AmplitudeToDB()(powers)",
        "AmplitudeToDB(ScaleType.MAGNITUDE, 2.0, 1e-4, 40.0)(powers)",
        "DBToAmplitude(2.0, 0.5)(digit)",
        *(f"ComputeDeltas(7, BorderType.{mode.name})(powers)" for mode in audio.BorderType),
        *(f"Fade(900, 4500, FadeShape.{shape.name})(digit)" for shape in audio.FadeShape),
        "FrequencyMasking(False, 20, 5, 3.0)(powers)",
        "TimeMasking(False, 4, 5)(powers)",
        "Gain(9.0)(digit)",
        *(f"Vol(4.0, GainType.{kind.name})(digit)" for kind in audio.GainType),
        "MuLawEncoding()(digit)",
        "MuLawDecoding(64)(MuLawEncoding(64)(digit))",
        "Spectrogram()(stereo)",
        "Spectrogram()(digit.astype('float64'))",
        "Spectrogram(256, 200, 80, 30, power=1.0, normalized=True, center=False, onesided=False)(digit)",
        "Spectrogram(255, 100, power=0)(digit)",
        *(f"Spectrogram(window=WindowType.{window.name})(digit)" for window in audio.WindowType),
        *(f"Spectrogram(pad_mode=BorderType.{mode.name})(digit)" for mode in audio.BorderType),
        "InverseSpectrogram()(pairs)",
        "InverseSpectrogram(4000, normalized=True)(pairs)",
        "InverseSpectrogram(4000, pad=30)(pairs)",
        "MelScale(40, 8000)(powers)",
        "MelScale(30, 8000, 100.0, 3000.0, 201, NormType.SLANEY, MelType.SLANEY)(powers)",
        "MelSpectrogram()(stereo)",
        "MelSpectrogram(8000, 256, 200, 80, 50.0, 3500.0, 10, 40, power=1.0, normalized=True)(digit)",
        "MFCC()(digit)",
        "MFCC(8000, 13, 2, NormMode.NONE, True, dict(n_fft=256, win_length=200, hop_length=80, n_mels=30, pad=0,"
        " f_min=0.0, f_max=4000.0, window=WindowType.HAMMING, power=2.0, normalized=False, center=True, onesided=True,"
        " pad_mode=BorderType.REFLECT, norm=NormType.NONE, mel_scale=MelType.HTK))(stereo)",
        "Resample(8000, 16000)(stereo)",
        "Resample(44100, 16000)(digit)",
        "Resample(8000, 6000, ResampleMethod.KAISER_WINDOW, 16, 0.9, 8.0)(digit)",
        *(f"SlidingWindowCmn(30, 10, {center}, {norm})(levels)" for center in (True, False) for norm in (True, False)),
        "TimeStretch()(pairs[None])",
        *(f"BandBiquad(8000, 900.0, 0.5, {noise})(stereo)" for noise in (True, False)),
        *("BassBiquad(8000, 5.0, 400.0)(digit)", "TrebleBiquad(8000, -7.0, Q=0.4)(stereo)"),
        *("DeemphBiquad(44100)(digit)", "DeemphBiquad(48000)(stereo)"),
        *("Angle()(stereo.T.copy())", "ComplexNorm(1.5)(pairs)", "Magphase(2.0)(stereo.T.copy())"),
        *("Contrast()(stereo)", "Contrast(10.0)(digit)", "Overdrive()(stereo)", "Overdrive(5.0, 70.0)(digit)"),
        *("DCShift(0.7)(digit)", "DCShift(0.8, 0.05)(digit)", "DCShift(-0.8, 0.02)(stereo)"),
        *("Dither()(stereo)", "Dither(noise_shaping=True)(digit)"),
        *("Flanger(8000)(stereo)", "Flanger(8000, 3.0, 5.0, 60.0, 40.0, 4.0, 10.0)(np.stack([stereo, -stereo]))"),
        "Flanger(8000, regen=-50.0, speed=2.0, modulation=Modulation.TRIANGULAR,"
        " interpolation=Interpolation.QUADRATIC)(stereo)",
        *("Phaser(8000)(stereo)", "Phaser(8000, 0.8, 0.5, 4.0, 0.7, 2.0, False)(digit)"),
        *("DetectPitchFrequency(8000)(stereo)", "DetectPitchFrequency(8000, 0.02, 5, 100, 900)(digit)"),
        *("SpectralCentroid(8000)(stereo)", "SpectralCentroid(8000, 256, 200, 80, 9, WindowType.HAMMING)(digit)"),
        "LFCC()(digit)",
        "LFCC(8000, 30, 13, 50.0, 3500.0, 2, NormMode.NONE, True, dict(n_fft=256, win_length=200, hop_length=80,"
        " pad=0, window=WindowType.HAMMING, power=2.0, normalized=False, center=True, onesided=True,"
        " pad_mode=BorderType.REFLECT))(stereo)",
        *("MaskAlongAxis(3, 90, 2.0, 1)(powers)", "MaskAlongAxis(5, 9, 30.0, 2)(powers[0])"),
        *("create_dct(5, 9)", "create_dct(13, 40, NormMode.ORTHO)", "linear_fbanks(33, 100.0, 3000.0, 6, 8000)"),
        "melscale_fbanks(33, 0.0, 4000.0, 6, 8000)",
        "melscale_fbanks(201, 50.0, 7000.0, 20, 16000, NormType.SLANEY, MelType.SLANEY)",
    ],
    # MindSpore adds up its phases and feedback in float32, or draws random numbers.
    5e-3: [
        "TimeStretch(fixed_rate=1.3)(pairs)",
        "TimeStretch(100, 201, 0.8)(pairs)",
        "GriffinLim(n_iter=1, rand_init=False)(powers[0])",
        "GriffinLim(n_iter=4, momentum=0.0, rand_init=False)(powers[0])",
        "PitchShift(8000, 12)(digit)",
        "PitchShift(8000, -3)(digit)",
        "PhaseVocoder(1.3, np.linspace(0, np.pi * 200, 201, dtype='float32')[:, None])(pairs)",
        *(f"RiaaBiquad({rate})(digit)" for rate in (44100, 48000, 88200, 96000)),
        "Dither(DensityFunction.RPDF)(digit)",
    ],
}
CASES = {expression: tolerance for tolerance, expressions in TOLERANCES.items() for expression in expressions}


@pytest.fixture(scope="module")
def results(real_files, live_peer):
    digit, stereo = sound(5148), sound(6000, 1, (2,))
    if real_files:
        digit = audio.Decode(mono=True)((real_files / "formats/audio/digits/0_jackson_0.wav").read_bytes())
        stereo = audio.Decode()((real_files / "formats/audio/flac/21_samplerate_22050Hz.flac").read_bytes())
        stereo = stereo[:, 30000:36000].copy()
    powers = audio.Spectrogram()(stereo)
    levels = np.log(powers[0, :, :9] + 1e-6)
    values = {"digit": digit, "stereo": stereo, "powers": powers, "levels": levels - levels.mean()}
    values["pairs"] = audio.Spectrogram(power=0)(digit)
    setup = "from {ds}.audio.transforms import *\nfrom {ds}.audio.utils import *"
    return on_both(live_peer("mindspore"), None if real_files else "audio", setup, dict.fromkeys(CASES, nearly), values)


@pytest.mark.parametrize("expression", CASES)
def test_it_agrees_with_mindspore(results, expression):
    for apart, peak in differences(*results(expression)):
        assert apart.max() / peak <= CASES[expression]
