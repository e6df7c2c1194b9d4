"""The records of torchvision's datasets as sources. An index that a `Subset` repeats is a record of its own."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.core.columns import Array, Column, take
from feedline.core.describe import digest
from feedline.core.permutation import Positions
from feedline.core.source import RowSource, Source
from feedline.io.local import FilePath, read_file
from feedline.io.sizes import file_sizes


class _Records(Source, builtin=True):
    columns = ("image", "label")

    def __init__(self, name: str, labels: Array) -> None:
        self._name = name
        self.labels = labels
        # The constructor's arguments would keep a string for each file alive, and travel to every worker.
        self._call = ((), {})

    @property
    def label(self) -> str:
        return self._name

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return self._name


class ListedFiles(_Records, RowSource, builtin=True):
    """Image files. The paths are packed into one string, which forked workers share."""

    file_column = "image"
    slow_identity = True

    def __init__(self, name: str, labels: Array, root: Any, paths: Sequence[Any]) -> None:
        super().__init__(name, labels)
        self._root = os.path.join(os.fsencode(root), b"")
        self._paths = os.fsencode("\0".join(["", *map(os.fsdecode, paths), ""]))
        self._edges = np.flatnonzero(np.frombuffer(self._paths, np.uint8) == 0)
        self._identity: str | None = None

    def _path(self, index: int) -> bytes:
        return self._paths[self._edges[index] + 1 : self._edges[index + 1]]

    def read_row(self, index: int) -> tuple[Array, Any]:
        return read_file(self._path(index)), self.labels[index]

    def read_paths(self, indices: Positions) -> Sequence[Column]:
        return [FilePath(self._path(index)) for index in indices.tolist()], self.labels[indices]

    def locate(self, index: int) -> str:
        return os.fsdecode(self._path(index))

    def identity(self) -> str:
        if self._identity is None:
            names = np.frombuffer(self._paths.replace(b"\0", b""), np.uint8)
            sizes = file_sizes(b"", names, self._edges - np.arange(len(self._edges)))
            relative = self._paths.replace(b"\0" + self._root, b"\0")
            self._identity = digest(relative, sizes.tobytes(), self.labels.tobytes())
        return self._identity


class HeldImages(_Records, builtin=True):
    """The rows `records` of the dataset's own array of images, which is not copied."""

    def __init__(self, name: str, labels: Array, images: Array, records: Positions) -> None:
        super().__init__(name, labels)
        self._images = images
        self._records = records

    def read(self, indices: Positions) -> Sequence[Column]:
        return take(self._images, self._records[indices]), self.labels[indices]

    def locate(self, index: int) -> str:
        return f"index {self._records[index]} of {self.label}"

    def identity(self) -> str:
        return digest(str(self._images.shape), self._records.tobytes(), self.labels.tobytes())
