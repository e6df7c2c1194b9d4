"""WAV files to padded batches of log-mel spectrograms at 16 kHz."""

import functools
import random
import wave
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from benchmarks.case import CORES, Case, Contender, rate

BATCH = 32
RATE, N_FFT, HOP, MELS = 16000, 400, 160, 80


def long_clips(data: Path, folder: Path) -> None:
    """From one to five seconds at 44.1 kHz."""
    import soundfile

    samples, sample_rate = soundfile.read(data / "formats/audio/flac/60_mono_audio.flac", dtype="int16")
    rng = random.Random(0)
    for number in range(64):
        soundfile.write(folder / f"{number}.wav", samples[-rng.randint(sample_rate, 5 * sample_rate) :], sample_rate)
    _link_copies(sorted(folder.iterdir()), folder, 2048)


def spoken_digits(data: Path, folder: Path) -> None:
    """Half a second at 8 kHz, where the cost of each call counts most."""
    _link_copies(sorted((data / "formats/audio/digits").iterdir()), folder, 8192)


def _link_copies(files: list[Path], folder: Path, count: int) -> None:
    for number in range(count):
        (folder / f"copy-{number}.wav").symlink_to(files[number % len(files)].resolve())


def _steps(audio: Any, paths: list[str]) -> list[Any]:
    with wave.open(paths[0]) as file:
        resample = audio.Resample(file.getframerate(), RATE)
    return [resample, audio.MelSpectrogram(RATE, N_FFT, hop_length=HOP, n_mels=MELS), audio.AmplitudeToDB()]


def feedline(paths: list[str]) -> Iterable[Any]:
    import feedline as fl

    steps = [fl.transforms.ReadFile(), fl.audio.Decode(mono=True), *_steps(fl.audio, paths)]
    return (mels for (mels,) in fl.NumpySlicesDataset({"audio": paths}).map(steps).padded_batch(BATCH).loader())


def _read(path: str) -> tuple[Any, int]:
    import numpy as np

    with wave.open(path) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2") / np.float32(32768), file.getframerate()


class Waveforms:
    def __init__(self, paths: list[str]) -> None:
        self.paths = paths

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Any:
        return _read(self.paths[index])[0]


def mindspore(paths: list[str]) -> Iterable[Any]:
    import mindspore.dataset as ds
    from mindspore.dataset import audio

    ds.config.set_num_parallel_workers(CORES)
    clips = ds.GeneratorDataset(Waveforms(paths[: len(paths) // 8]), ["audio"])
    batches = clips.map(_steps(audio, paths), num_parallel_workers=CORES).padded_batch(BATCH, pad_info={})
    return (mels for (mels,) in batches.create_tuple_iterator(num_epochs=1, output_numpy=True, do_copy=False))


class LibrosaMels(Waveforms):
    """The filter bank and window are made once, and the resampler is soxr's cheapest that filters at all."""

    def __init__(self, paths: list[str]) -> None:
        import librosa

        super().__init__(paths)
        self.bank = librosa.filters.mel(sr=RATE, n_fft=N_FFT, n_mels=MELS, htk=True, norm=None)
        self.window = librosa.filters.get_window("hann", N_FFT).astype("float32")

    def __getitem__(self, index: int) -> Any:
        import librosa
        import torch

        samples, sample_rate = _read(self.paths[index])
        samples = librosa.resample(samples, orig_sr=sample_rate, target_sr=RATE, res_type="soxr_lq")
        spectra = librosa.stft(samples, n_fft=N_FFT, hop_length=HOP, window=self.window, pad_mode="reflect")
        return torch.from_numpy(librosa.power_to_db(self.bank @ abs(spectra) ** 2).T)


def librosa_in_torch(paths: list[str]) -> Iterable[Any]:
    import threadpoolctl
    import torch

    dataset: Any = LibrosaMels(paths)
    dataset[0]  # The workers inherit what it imports and compiles.
    threadpoolctl.threadpool_limits(1)
    pad = functools.partial(torch.nn.utils.rnn.pad_sequence, batch_first=True)
    return torch.utils.data.DataLoader(dataset, BATCH, shuffle=True, num_workers=CORES, collate_fn=pad)


def speed(batches: Callable[[list[str]], Iterable[Any]], folder: Path) -> float:
    return rate(batches(sorted(map(str, folder.glob("copy-*")))), len, warm_up=2)


CONTENDERS = {
    "feedline": Contender(functools.partial(speed, feedline)),
    "MindSpore": Contender(functools.partial(speed, mindspore), "mindspore"),
    "librosa": Contender(functools.partial(speed, librosa_in_torch)),
}
CASES = [
    Case("log-mel", "clips/s", long_clips, CONTENDERS, bar=1.5),
    Case("log-mel-short", "clips/s", spoken_digits, CONTENDERS, bar=1.5),
]
