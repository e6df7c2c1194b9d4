"""What the sources with one file for each image have in common."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from feedline.core.columns import Array, Column
from feedline.core.describe import digest
from feedline.core.permutation import Positions
from feedline.core.source import RowSource
from feedline.core.spec import Spec
from feedline.formats.file_list import FileList
from feedline.formats.packed import Ragged, digest_of
from feedline.io.fetching import Range
from feedline.io.local import FilePath

Decrypt = Callable[[str], bytes]

ENCODED = Spec((None,), np.dtype(np.uint8))


class ImageFiles(RowSource, builtin=True):
    """The column `image` holds a file's bytes, and the others what is known about it.

    Args:
        annotations: the other columns, each of which gives a row's value for its index.
        faults: why the annotations of some rows cannot be used. Such a row fails when it is read, like a bad image,
            so that `on_error` applies to it.
    """

    slow_identity = True

    def __init__(
        self,
        files: FileList,
        annotations: Mapping[str, Any],
        decrypt: Decrypt | None,
        faults: Mapping[int, str] | None = None,
    ) -> None:
        self.files = files
        self.annotations = dict(annotations)
        self.decrypt = decrypt
        self.faults = dict(faults or {})
        self.columns = ("image", *annotations)
        self.file_column = None if decrypt or files.remote else "image"
        self.is_remote = files.remote and not decrypt

    @property
    def user_code(self) -> bool:
        return self.decrypt is not None

    def __len__(self) -> int:
        return len(self.files)

    def read_row(self, index: int) -> Sequence[Any]:
        if index in self.faults:
            raise ValueError(self.faults[index])
        image = file_content(self.files, index, self.decrypt)
        return image, *(column[index] for column in self.annotations.values())

    def remote_ranges(self, indices: Positions) -> Iterable[Range]:
        for holder in (self.files, *self.annotations.values()):
            if hasattr(holder, "remote_ranges"):
                yield from holder.remote_ranges(indices)

    def read_paths(self, indices: Positions) -> Sequence[Column]:
        rows = indices.tolist()
        if self.faults and (faulty := self.faults.keys() & rows):
            raise ValueError(self.faults[min(faulty)])
        others = [
            column[indices] if isinstance(column, np.ndarray) else [column[row] for row in rows]
            for column in self.annotations.values()
        ]
        return [FilePath(self.files.path(row)) for row in rows], *others

    def whole_column(self, name: str) -> Array:
        column = self.annotations.get(name)
        return column if isinstance(column, np.ndarray) else super().whole_column(name)

    def locate(self, index: int) -> str:
        return self.files.locate(index)

    def num_classes(self) -> int | None:
        """Several names may share a label."""
        classes = self.class_indexing()
        return None if classes is None else len(set(map(str, classes.values())))

    def identity(self) -> str:
        arrays = (column.arrays() if hasattr(column, "arrays") else [column] for column in self.annotations.values())
        return digest(self.files.identity(), *(digest_of(*parts) for parts in arrays))

    def specs(self) -> Sequence[Spec]:
        return ENCODED, *map(_spec, self.annotations.values())


def _spec(column: Any) -> Spec:
    if isinstance(column, Ragged):
        values = column.arrays()[0]
        return Spec((None, *values.shape[1:]), values.dtype)
    return Spec(column.shape[1:], column.dtype) if isinstance(column, np.ndarray) else getattr(column, "spec", Spec())


def file_content(files: FileList, index: int, decrypt: Decrypt | None) -> Array:
    if decrypt is None:
        return files.read(index)
    return np.frombuffer(bytearray(decrypt(os.fsdecode(files.path(index)))), np.uint8)


class FileStems:
    """A column with the name of each file, up to its first dot."""

    NAME = "_meta-filename"

    def __init__(self, files: FileList) -> None:
        self._names = files.names

    def __getitem__(self, index: int) -> str:
        return os.fsdecode(self._names[index]).removeprefix("./").partition(".")[0]

    def arrays(self) -> tuple[Array, ...]:
        return ()
