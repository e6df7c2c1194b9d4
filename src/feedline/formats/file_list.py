"""The files of a source that has one for each row."""

import os
from collections.abc import Iterator, Sequence

import numpy as np

from feedline.core.columns import Array
from feedline.core.permutation import Positions
from feedline.formats.packed import Strings, digest_of
from feedline.io.fetching import Range
from feedline.io.files import File
from feedline.io.paths import joined
from feedline.io.sizes import file_sizes


class FileList:
    """A name is relative to `root`, or on a disk also absolute. It is never a URL, so no list can choose a host."""

    def __init__(self, root: File, names: Sequence[str] | Sequence[bytes]) -> None:
        self.names = Strings([os.fsencode(name) for name in names])
        self.remote = root.remote
        self._folder, self._options = root.path, root.options
        self._root = os.fsencode(root.path).rstrip(b"/") + b"/"
        self._identity: str | None = None

    def __len__(self) -> int:
        return len(self.names)

    def path(self, index: int) -> bytes:
        name = self.names[index]
        if self.remote:
            return os.fsencode(joined(self._folder, os.fsdecode(name)))
        absolute = name.startswith(b"/") or (name[1:2] == b":" and os.path.isabs(name))
        return name if absolute else self._root + name

    def file(self, index: int) -> File:
        return File(os.fsdecode(self.path(index)), self._options)

    def locate(self, index: int) -> str:
        return self.file(index).name

    def read(self, index: int) -> Array:
        return self.file(index).read_sample()

    def remote_ranges(self, indices: Positions) -> Iterator[Range]:
        return (self.file(index).as_sample() for index in indices.tolist())

    def identity(self) -> str:
        """A digest of the names, and of the sizes unless each would cost a request."""
        if self._identity is None:
            sizes = np.zeros(0, np.int64) if self.remote else file_sizes(self._root, *self.names.arrays())
            self._identity = digest_of(*self.names.arrays(), sizes)
        return self._identity
