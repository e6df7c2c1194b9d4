"""Batches for Mask R-CNN from a COCO dataset, with large-scale jitter.

python examples/instance_segmentation.py IMAGE_FOLDER ANNOTATIONS.json
"""

import argparse
from pathlib import Path

import feedline as fl
from feedline import vision

SIZE = 512
FOR_EACH_OBJECT = ["bbox", "category_id", "iscrowd", "masks"]


def training_batches(images: Path, annotations: Path, batch_size: int = 2) -> fl.Dataset:
    augment = vision.Joint(
        [
            vision.Decode(),
            vision.ScaleJitter(SIZE, (0.1, 2.0)),
            vision.RandomCrop(SIZE, pad_if_needed=True, fill_value=(124, 116, 104)),
            vision.RandomHorizontalFlip(),
        ],
        boxes="bbox",
        labels=["category_id", "iscrowd"],
        instance_masks="masks",
    )
    return (
        fl.CocoDataset(images, annotations, instance_masks=True, image_ids=True)
        .map(augment)
        .map(vision.ToTensor(), "image")
        .batch(batch_size, ragged=FOR_EACH_OBJECT)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("annotations", type=Path)
    arguments = parser.parse_args()

    with training_batches(arguments.images, arguments.annotations).loader(seed=0, as_dict=True) as loader:
        for batch in loader:
            for image_id, boxes, masks in zip(batch["image_id"], batch["bbox"], batch["masks"], strict=True):
                print(f"image {image_id}: {len(boxes)} boxes, masks {masks.shape}")


if __name__ == "__main__":
    main()
