import numpy as np

from feedline import audio
from tests.support.operator_cases import Case
from tests.support.signals import encoded, sound

WAVES = [(sound(1600),), (sound(1201, 1, (2,)),), (sound(900, 2).astype(np.float64),)]
POWERS = [(audio.Spectrogram(64)(wave),) for (wave,) in WAVES]
PAIRS = [(audio.Spectrogram(64, power=0)(wave),) for (wave,) in WAVES]
UNDECODED = (b"RIFF",), ("got bytes", "add audio.Decode first")
UNFRAMED = WAVES[0], (r"got float32\[1600\]", "add Spectrogram")

ON_WAVES = [
    audio.AllpassBiquad(8000, 900),
    audio.BandpassBiquad(8000, 900),
    audio.BandrejectBiquad(8000, 900),
    audio.Biquad(0.5, 0.2, 0.1, 1, 0.3, 0.2),
    audio.EqualizerBiquad(8000, 900, 6),
    audio.HighpassBiquad(8000, 900),
    audio.LowpassBiquad(8000, 900),
    audio.LFilter([1, -0.5], [0.5, 0]),
    audio.Filtfilt([1, -0.5], [0.5, 0]),
    audio.DBToAmplitude(1, 0.5),
    audio.Fade(300, 500),
    audio.Gain(3),
    audio.Vol(3),
    audio.MuLawEncoding(),
    audio.MuLawDecoding(),
    audio.Resample(8000, 11025),
    audio.PitchShift(8000, 2),
    audio.Spectrogram(63, pad=5),
    audio.Spectrogram(64, power=0, center=False, onesided=False),
    audio.MelSpectrogram(8000, 128, n_mels=20),
    audio.WhisperFeatures(),
    audio.MFCC(8000, 13, melkwargs={"n_mels": 20}),
    *(audio.BandBiquad(8000, 900), audio.BassBiquad(8000, 6), audio.TrebleBiquad(8000, -6), audio.DeemphBiquad(44100)),
    *(audio.RiaaBiquad(48000), audio.Contrast(), audio.DCShift(0.7, 0.05), audio.Overdrive(), audio.Dither()),
    *(
        audio.Dither(audio.DensityFunction.GPDF, True),
        audio.Flanger(8000, regen=40),
        audio.Phaser(8000),
        audio.Vad(8000),
    ),
    *(audio.DetectPitchFrequency(8000, win_length=4), audio.SpectralCentroid(8000), audio.LFCC(8000, 20, 13)),
]
CASES = [
    Case(audio.Decode(), [(encoded(wave),) for (wave,) in WAVES], ("a.wav",), ("got str", "ReadFile")),
    Case(
        audio.Decode(16000, True),
        [(encoded(wave, format="FLAC"),) for (wave,) in WAVES],
        WAVES[0],
        ("leave Decode out",),
    ),
    Case(
        audio.Decode(duration=0.05),
        [(encoded(wave), np.float32(0.01)) for (wave,) in WAVES],
        (encoded(WAVES[0][0]), "0:01"),
        ("offset must be a number",),
    ),
    *(Case(operator, WAVES, *UNDECODED) for operator in ON_WAVES),
    Case(audio.AmplitudeToDB(), POWERS, *UNDECODED),
    Case(audio.ComputeDeltas(), POWERS, *UNDECODED),
    Case(audio.MelScale(10, n_stft=33), POWERS, (np.ones((201, 4)),), ("has 201 frequencies", "set it to n_fft")),
    Case(audio.GriffinLim(64, 2), POWERS, *UNFRAMED),
    Case(audio.FrequencyMasking(True, 9), POWERS, *UNFRAMED),
    Case(audio.TimeMasking(True, 9), POWERS, *UNFRAMED),
    Case(audio.SlidingWindowCmn(9, 3, norm_vars=True), POWERS, *UNFRAMED),
    Case(audio.InverseSpectrogram(n_fft=64), PAIRS, POWERS[0], (r"got float32\[33, 51\]", r"Spectrogram\(power=0\)")),
    Case(audio.TimeStretch(n_freq=33, fixed_rate=1.3), PAIRS, *UNFRAMED),
    Case(audio.PhaseVocoder(1.3, np.arange(33.0)[:, None]), PAIRS, *UNFRAMED),
    *(Case(operator, PAIRS, *UNFRAMED) for operator in (audio.Angle(), audio.ComplexNorm(2), audio.Magphase())),
    Case(audio.InverseMelScale(65, 33, max_iter=5), POWERS, (np.ones((9, 4)),), ("has 9 bands", "set it to that")),
    Case(audio.MaskAlongAxis(2, 5, 0, 1), POWERS, *UNFRAMED),
    Case(audio.MaskAlongAxisIID(9, 0, 2), POWERS, *UNFRAMED),
]
