"""Prints how often each usual recipe takes the GIL for a batch: `python gil_count.py FOLDER WORKERS BATCH...`.

It needs gil_count.c in LD_PRELOAD.
"""

import ctypes
import json
import sys
import time

import feedline as fl
from feedline import transforms, vision

CROP = [vision.Decode(), vision.RandomResizedCrop(48), vision.RandomHorizontalFlip()]
TAIL = [vision.Normalize([124, 116, 104], [58, 57, 57]), vision.HWC2CHW()]
JITTER = vision.RandomColorAdjust(0.4, 0.4, 0.4, 0.1)


def recipe(*middle, last=(), mix=None):
    def build(photos, batch):
        batches = photos.map([*CROP, *middle, *TAIL, *last], "image").batch(batch)
        return batches if mix is None else batches.map(mix, ["image", "label"])

    return build


def two_views(photos, batch):
    colour = [transforms.RandomApply([JITTER], 0.8), vision.RandomGrayscale(), vision.RandomGaussianBlur(9)]
    view = [*CROP, *colour, transforms.RandomApply([vision.Solarize(128)]), *TAIL]
    return photos.map(vision.Views([view, view]), "image", ["a", "b"]).batch(batch)


RECIPES = {
    "fused": recipe(),
    "jitter and rotation": recipe(JITTER, vision.RandomRotation(15)),
    "affine": recipe(vision.RandomAffine(15, (-0.1, 0.1), (0.8, 1.2), 5, vision.Inter.BILINEAR)),
    "shift and scale": recipe(vision.RandomAffine(0, (-0.1, 0.1), (0.8, 1.2))),
    "RandAugment": recipe(vision.RandAugment()),
    "bicubic RandAugment": recipe(vision.RandAugment(interpolation=vision.Inter.BICUBIC)),
    "TrivialAugment": recipe(vision.TrivialAugmentWide()),
    "grey and blur": recipe(transforms.RandomApply([JITTER]), vision.RandomGrayscale(), vision.GaussianBlur(9)),
    "three greys": recipe(vision.Grayscale(3)),
    "erasing": recipe(last=[vision.RandomErasing(1.0)]),
    "erasing with noise": recipe(last=[vision.RandomErasing(1.0, value="random")]),
    "MixUp": recipe(mix=vision.MixBatch(1000, cutmix_alpha=0)),
    "CutMix": recipe(mix=vision.MixBatch(1000, mixup_alpha=0)),
    "two views": two_views,
}


def main(folder, workers, *batches):
    counter = ctypes.PyDLL(None)
    counter.find_gil()
    before = counter.gil_releases()
    for _ in range(100):
        time.sleep(0)
    counts = {"100 sleeps": counter.gil_releases() - before}
    # No thread is then made to let go for having held it long.
    sys.setswitchinterval(1000)
    for name, build in RECIPES.items():
        for batch in map(int, batches):
            loader = build(fl.ImageFolderDataset(folder).repeat(1000), batch).loader(seed=0, workers=int(workers))
            with loader:
                rows = iter(loader)
                for _ in range(4):
                    next(rows)
                before = counter.gil_releases()
                for _ in range(8):
                    next(rows)
                counts.setdefault(name, []).append((counter.gil_releases() - before) / 8)
    print(json.dumps(counts))


if __name__ == "__main__":
    main(*sys.argv[1:])
