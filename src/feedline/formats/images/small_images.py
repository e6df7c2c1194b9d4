"""What MNIST and CIFAR have in common: a few files, whose images are all held in one array."""

import bisect
import re
from collections.abc import Mapping, Sequence

import numpy as np

from feedline.core.columns import Array
from feedline.formats.packed import digest_of, offsets_of
from feedline.formats.tables.arrays import Arrays
from feedline.io.files import File


def find_files(root: File, subfolders: Sequence[str], pattern: str) -> list[File]:
    """The matching files of `root`, or else of the first of the folders that a download would have made in it."""
    for folder in (root, *(root / subfolder for subfolder in subfolders)):
        if files := [folder / name for name in folder.files() if re.fullmatch(pattern, name)]:
            return files
    return []


class SmallImages(Arrays, builtin=True):
    """`files` maps each path to its images and its label columns."""

    def __init__(self, label_columns: Sequence[str], files: Mapping[File, Sequence[Array]], classes: int) -> None:
        images, *labels = zip(*files.values(), strict=True)
        self._paths, self._starts, self._classes = list(map(str, files)), offsets_of(map(len, images)).tolist(), classes
        pixels = np.empty((self._starts[-1], *images[0].shape[1:]), np.uint8)
        for start, part in zip(self._starts, images, strict=False):
            # A channel at a time, which turns planes into pixels several times as fast as one assignment.
            for channel in range(pixels.shape[-1]):
                pixels[start : start + len(part), ..., channel] = part[..., channel]
        columns = [np.concatenate(parts).astype(np.uint32) for parts in labels]
        super().__init__(("image", *label_columns), [pixels, *columns])
        self.label_columns = tuple(label_columns)

    def identity(self) -> str:
        """It comes from the rows and not from the files, so it is the same for all editions of a dataset."""
        pixels, *labels = map(np.asarray, self.values)
        return digest_of(pixels[:: max(1, len(pixels) // 64)], *labels)

    def locate(self, index: int) -> str:
        file = bisect.bisect_right(self._starts, index) - 1
        return f"image {index - self._starts[file]} of {self._paths[file]}"

    def num_classes(self) -> int:
        return self._classes
