"""Image files in a folder for each class."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from feedline.core.columns import Array, Column
from feedline.core.files import FilePath, read_file
from feedline.core.permutation import Positions
from feedline.core.source import RowSource
from feedline.core.spec import Spec
from feedline.formats.class_folders import ClassFolders

IMAGE_EXTENSIONS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp", ".avif"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".pnm", ".jp2"),
)


class ImageFolder(RowSource):
    columns = ("image", "label")
    label_columns = ("label",)

    def __init__(
        self,
        root: str,
        extensions: Collection[str] | None = None,
        class_indexing: Mapping[str, int] | None = None,
        decrypt: Callable[[str], bytes] | None = None,
    ) -> None:
        self.files = ClassFolders(root, extensions or IMAGE_EXTENSIONS, class_indexing)
        self.decrypt = decrypt
        self.file_column = None if decrypt else "image"

    @property
    def user_code(self) -> bool:
        return self.decrypt is not None

    def __len__(self) -> int:
        return len(self.files)

    def read_row(self, index: int) -> tuple[Array, Any]:
        if self.decrypt is None:
            return read_file(self.files.path(index)), self.files.labels[index]
        return np.frombuffer(bytearray(self.decrypt(self.locate(index))), np.uint8), self.files.labels[index]

    def read_paths(self, indices: Positions) -> Sequence[Column]:
        return [FilePath(self.files.path(index)) for index in indices.tolist()], self.files.labels[indices]

    def whole_column(self, name: str) -> Array:
        return self.files.labels if name == "label" else super().whole_column(name)

    def locate(self, index: int) -> str:
        return os.fsdecode(self.files.path(index))

    def identity(self) -> str:
        return self.files.identity

    def specs(self) -> Sequence[Spec]:
        return Spec((None,), np.dtype(np.uint8)), Spec((), np.dtype(np.int32))

    def class_indexing(self) -> dict[str, int]:
        return dict(self.files.classes)
