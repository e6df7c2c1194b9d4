"""Log-mel batches with SpecAugment, from recordings of spoken digits that are named like 7_jackson_0.wav.

python examples/log_mel_batches.py FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile

import feedline as fl
from feedline import audio, transforms

RATE = 16000


def batches(folder: Path, seconds: float = 16.0, augment: bool = True) -> fl.Dataset:
    paths = sorted(folder.glob("*.wav"))
    recordings = {
        "features": [path.name for path in paths],
        "duration": [soundfile.info(path).duration for path in paths],
        "digit": [int(path.name.partition("_")[0]) for path in paths],
    }
    steps = [
        transforms.ReadFile(folder),
        audio.Decode(RATE, mono=True),
        audio.MelSpectrogram(RATE, n_fft=400, hop_length=160, n_mels=64),
        audio.AmplitudeToDB(),
    ]
    if augment:
        steps += [audio.FrequencyMasking(True, 8), audio.TimeMasking(True, 10)]
    # The batches are chosen by duration, and only then is any file read.
    return fl.NumpySlicesDataset(recordings).map(steps, "features").batch_by_size(seconds, "duration")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    with batches(parser.parse_args().folder).loader(seed=0) as loader:
        for features, durations, digits in loader:
            print(f"{features.shape}: {np.sum(durations):.2f} s of the digits {digits.tolist()}")


if __name__ == "__main__":
    main()
