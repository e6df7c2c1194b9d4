"""A picture of each audio operator's effect."""

import functools
import io
from typing import Any

import numpy as np
import soundfile
from PIL import Image, ImageDraw, ImageOps

from docs.pictures.strip import Example, examples, stretched, strip
from feedline import audio
from feedline.core.rng import Rng

RATE = 16000
WIDTH, HEIGHT, WAVE_HEIGHT = 160, 104, 40

# fmt: off
EXAMPLES = examples(
    wave=[
        "AllpassBiquad(16000, 1000, 8)", "BandpassBiquad(16000, 2000, 4)", "BandrejectBiquad(16000, 3000, 0.3)",
        "Biquad(0.5, 0, 0.5, 1, 0, 0)", "EqualizerBiquad(16000, 4000, 20, 2)", "Fade(7000, 7000)", "Gain(-12)",
        "Filtfilt([1, -0.7], [0.3, 0])", "HighpassBiquad(16000, 4000)", "LFilter([1, -0.9], [0.1, 0])",
        "LowpassBiquad(16000, 800)", "MFCC(n_mfcc=16, melkwargs={'n_mels': 40})", "MelSpectrogram(n_mels=48)",
        "MuLawEncoding(16)", "PitchShift(16000, 7)", "Resample(16000, 8000)", "Spectrogram()", "Vol(4)",
        "WhisperFeatures()", "BandBiquad(16000, 2000, 4)", "BassBiquad(16000, -20, 1000)", "TrebleBiquad(16000, 18)",
        "DeemphBiquad(44100)", "RiaaBiquad(44100)", "Contrast()", "DCShift(0.4)", "Overdrive()", "Dither()",
        "Flanger(16000, regen=70, width=100, speed=2)", "Phaser(16000, decay=0.8, mod_speed=2)",
        "LFCC(n_filter=40, n_lfcc=16)", "SpectralCentroid(16000)", "DetectPitchFrequency(16000, win_length=5)",
    ],
    late=["Vad(16000)"],
    mels=["InverseMelScale(201, 48, max_iter=200)"],
    file=["Decode(mono=True)"],
    codes=["MuLawDecoding(16)"],
    power=["AmplitudeToDB()", "GriffinLim()", "MelScale(48)"],
    spectrum=[
        "InverseSpectrogram()", "TimeStretch(fixed_rate=1.5)", "Angle()", "ComplexNorm(2)", "Magphase(2)",
        "PhaseVocoder(1.5, [3.1416 * k for k in range(201)])",
    ],
    decibels=[
        "ComputeDeltas()", "DBToAmplitude(1, 1)", "FrequencyMasking(True, 60, mask_value=-40)",
        "TimeMasking(True, 30, mask_value=-40)", "MaskAlongAxis(40, 30, -40, 1)", "MaskAlongAxisIID(30, -40, 2)",
    ],
    frames=["SlidingWindowCmn(20, 10, center=True)"],
)
# fmt: on
# These are about the scale of the values, so powers are not shown in decibels for them.
_LINEAR = ("AmplitudeToDB", "DBToAmplitude")


@functools.cache
def sound() -> np.ndarray:
    """One second: three plucked notes under a rising whistle, with a little noise."""
    time = np.arange(RATE) / RATE
    since, pitch = time % (1 / 3), np.array([330, 495, 660])[(time * 3).astype(int)]
    notes = sum(np.sin(2 * np.pi * pitch * overtone * since) / overtone for overtone in range(1, 9))
    whistle = np.sin(2 * np.pi * (800 * time + 3200 * time**2))
    return (0.4 * notes * np.exp(-9 * since) + 0.06 * whistle + 0.004 * Rng(0).normals(RATE)).astype(np.float32)


def _input(given: str) -> Any:
    wave, file = sound(), io.BytesIO()
    soundfile.write(file, wave, RATE, format="WAV")
    power = audio.Spectrogram()(wave)
    decibels = audio.AmplitudeToDB()(power)
    return {
        "wave": wave,
        "file": file.getvalue(),
        "codes": audio.MuLawEncoding(16)(wave),
        "late": np.concatenate([0.004 * Rng(1).normals(RATE // 2).astype(np.float32), wave[: RATE // 2]]),
        "power": power,
        "mels": audio.MelScale(48)(power),
        "spectrum": audio.Spectrogram(power=0)(wave),
        "decibels": decibels,
        "frames": decibels.T,
    }[given]


def _heat(levels: np.ndarray, width: int, height: int) -> Image.Image:
    grey = Image.fromarray(levels[::-1]).resize((width, height), Image.Resampling.BOX)
    return ImageOps.colorize(grey, (15, 10, 50), (255, 240, 150), (190, 55, 110))


def _loudness(power: np.ndarray) -> np.ndarray:
    return np.interp(10 * np.log10(power + 1e-12), (-35, 30), (0, 255)).astype(np.uint8)


def _wave(wave: np.ndarray) -> Image.Image:
    wave = stretched(wave) / 127.5 - 1 if wave.dtype.kind == "i" else wave
    width, middle = round(WIDTH * len(wave) / RATE), WAVE_HEIGHT / 2
    tile = Image.new("RGB", (width, HEIGHT), (235, 238, 245))
    for x, part in enumerate(np.array_split(wave, width)):
        ImageDraw.Draw(tile).line((x, middle * (1 - part.max()), x, middle * (1 - part.min())), (40, 70, 140))
    tile.paste(_heat(_loudness(audio.Spectrogram()(wave)), width, HEIGHT - WAVE_HEIGHT), (0, WAVE_HEIGHT))
    return tile


def _curve(hertz: np.ndarray) -> Image.Image:
    tile = Image.new("RGB", (WIDTH, HEIGHT), (235, 238, 245))
    heights = HEIGHT * (1 - 0.9 * hertz / hertz.max())
    ImageDraw.Draw(tile).line(list(zip(np.linspace(0, WIDTH, len(hertz)), heights, strict=True)), (40, 70, 140), 2)
    return tile


def _tile(value: Any, example: Example) -> Image.Image:
    array = sound() if isinstance(value, bytes) else value.T if example.given == "frames" else value
    if example.code.startswith("Whisper") and array.ndim == 2:
        array = array[:, :100]  # The rest is padding.
    if example.code.startswith(("SpectralCentroid", "DetectPitch")) and array.size < RATE:
        return _curve(array.ravel())
    if array.ndim == 1:
        return _wave(array)
    if array.ndim == 3 or array.dtype.kind == "c":
        array = (np.abs(array) ** 2).reshape(*array.shape[:2], -1).sum(axis=2)
    in_decibels = array.min() >= 0 and not example.code.startswith(_LINEAR)
    levels = _loudness(array) if in_decibels else stretched(array.clip(*np.quantile(array, (0.02, 0.995))))
    return _heat(levels, 2 * array.shape[1], HEIGHT)


def draw(example: Example) -> Image.Image:
    operator, value = example.operator(audio), _input(example.given)
    results = [operator.run((value,), Rng(key))[0] for key in range(2 if operator.random else 1)]
    return strip([_tile(value, example)], [_tile(result, example) for result in results])
