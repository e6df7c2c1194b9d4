"""DINO's ten views of each image: two large crops and eight small ones, from one decode.

python examples/multi_crop.py IMAGE_FOLDER
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

import feedline as fl
from feedline import transforms, vision

SMALL_VIEWS = 8


def view(size: int, scale: tuple[float, float], blur: float, solarize: float = 0.0) -> list[Any]:
    return [
        vision.RandomResizedCrop(size, scale, interpolation=vision.Inter.BICUBIC),
        vision.RandomHorizontalFlip(),
        transforms.RandomApply([vision.RandomColorAdjust(0.4, 0.4, 0.2, 0.1)], prob=0.8),
        vision.RandomGrayscale(0.2),
        vision.RandomGaussianBlur(13, sigma=(0.1, 2.0), prob=blur),
        transforms.RandomApply([vision.Solarize(128)], prob=solarize),
        vision.Normalize([123.7, 116.3, 103.5], [58.4, 57.1, 57.4]),
        vision.HWC2CHW(),
    ]


def training_batches(folder: Path, batch_size: int = 16) -> fl.Dataset:
    large = [view(224, (0.4, 1.0), blur=1.0), view(224, (0.4, 1.0), blur=0.1, solarize=0.2)]
    pipelines = large + [view(96, (0.05, 0.4), blur=0.5)] * SMALL_VIEWS
    names = [f"view{number}" for number in range(len(pipelines))]
    images = fl.ImageFolderDataset(folder).project("image")
    return images.map([vision.Decode(), vision.Views(pipelines)], "image", names).batch(batch_size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="class folders of images")
    with training_batches(parser.parse_args().folder).loader(seed=0) as loader:
        for epoch in range(2):
            for views in loader:
                # A model takes all views of one size in one call.
                large, small = np.concatenate(views[:2]), np.concatenate(views[2:])
                print(f"epoch {epoch}: large {large.shape}, small {small.shape}, mean {large.mean():.5f}")


if __name__ == "__main__":
    main()
