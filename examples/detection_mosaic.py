"""Batches for an object detector from a COCO dataset, with mosaic augmentation.

python examples/detection_mosaic.py IMAGE_FOLDER ANNOTATIONS.json [--preview first_batch.png]
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import feedline as fl
from feedline import transforms, vision

SIZE = 416


def training_batches(images: Path, annotations: Path, batch_size: int = 4) -> fl.Dataset:
    augment = vision.Joint(
        [
            vision.Decode(),
            # Where the mosaic is not chosen, the row's own image goes on alone.
            transforms.RandomApply([vision.Mosaic(SIZE)], prob=0.8),
            vision.Letterbox(SIZE),
            vision.RandomAffine(0, (-0.1, 0.1, -0.1, 0.1), (0.8, 1.3), resample=vision.Inter.BILINEAR, fill_value=114),
            vision.RandomHorizontalFlip(),
            vision.RandomColorAdjust(brightness=0.3, saturation=0.5, hue=0.015),
        ],
        boxes="bbox",
        labels="category_id",
    )
    return (
        fl.CocoDataset(images, annotations)
        .project(["image", "bbox", "category_id"])
        .sample_with(3)
        .map(augment)
        .map(vision.ToTensor(), "image")
        .batch(batch_size, ragged=["bbox", "category_id"])
    )


def draw(images: np.ndarray, boxes: list[np.ndarray]) -> Image.Image:
    sheet = Image.fromarray((np.hstack(list(images.transpose(0, 2, 3, 1))) * 255).round().astype(np.uint8))
    pen = ImageDraw.Draw(sheet)
    for number, own in enumerate(boxes):
        for x, y, width, height in own + np.array([number * SIZE, 0, 0, 0]):
            pen.rectangle((x, y, x + width, y + height), outline="yellow", width=2)
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("--preview", type=Path, help="draw the first batch with its boxes into this file")
    arguments = parser.parse_args()

    with training_batches(arguments.images, arguments.annotations).loader(seed=0) as loader:
        if arguments.preview:
            images, boxes, _ = loader.peek()
            draw(images, boxes).save(arguments.preview)
        for epoch in range(2):
            for images, boxes, labels in loader:
                counts = [len(own) for own in boxes]
                print(
                    f"epoch {epoch}: {images.shape}, boxes {counts}, {len(np.unique(np.concatenate(labels)))} classes"
                )


if __name__ == "__main__":
    main()
