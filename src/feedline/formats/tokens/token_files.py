"""Rows of one length from files of token ids."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.core import workspace
from feedline.core.columns import Array, Column
from feedline.core.errors import warn
from feedline.core.permutation import Positions
from feedline.core.source import Source
from feedline.core.spec import Spec
from feedline.formats.tokens.layouts import Layout, layout_of
from feedline.io.files import File, Paths, StorageOptions, find_files, identity, looking_at
from feedline.io.mapping import FileMapping

_MOST_MAPPED = 16_384
"""Linux allows a process about 65,000 mappings."""


def _find(paths: Any, options: StorageOptions) -> list[File]:
    """Megatron names a dataset by what its two files have in common, and a pattern may match both."""

    def completed(path: Any) -> Any:
        if not isinstance(path, str | os.PathLike) or os.path.isdir(path):
            return path
        name = os.fsdecode(path)
        tokens = f"{name.removesuffix('.idx')}.bin"
        is_prefix = not name.endswith((".bin", ".npy")) and not os.path.exists(name) and File(tokens, options).is_file()
        return tokens if is_prefix or name.endswith(".idx") else path

    named = list(dict.fromkeys(map(completed, paths))) if isinstance(paths, list | tuple) else completed(paths)
    found = find_files("dataset_files", named, options, (".bin", ".npy"))
    return [file for file in found if not file.path.endswith(".idx")]


class TokenFiles(Source, builtin=True):
    columns = ("input_ids",)

    def __init__(
        self, files: Paths, length: int, stride: int, dtype: np.dtype[Any] | None, options: StorageOptions
    ) -> None:
        self.files, self.length, self.stride = _find(files, options), length, stride
        self._layouts: list[Layout] = []
        for file in self.files:
            with looking_at("TokenDataset", file):
                self._layouts.append(layout_of(file, dtype))
        self._counts = [max(0, (layout.tokens - length) // stride + 1) for layout in self._layouts]
        self._starts = np.cumsum([0, *self._counts])
        self._mapped: dict[int, Array] = {}
        if short := [number for number, layout in enumerate(self._layouts) if layout.tokens < length]:
            others = f", nor do {len(short) - 1:,} more files" * (len(short) > 1)
            tokens = self._layouts[short[0]].tokens
            warn(f"{self.files[short[0]]} has {tokens:,} tokens, so it gives no row of {length:,}{others}")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_mapped": {}}

    def __len__(self) -> int:
        return int(self._starts[-1])

    def _rows_of(self, number: int) -> Array:
        """A view of all rows of a local file."""
        if (rows := self._mapped.get(number)) is not None:
            return rows
        offset, _, dtype = self._layouts[number]
        with self.files[number].open_descriptor() as file:
            content = FileMapping(file.fileno()).view()
        strides = (self.stride * dtype.itemsize, dtype.itemsize)
        rows = np.ndarray((self._counts[number], self.length), dtype, content.data, offset, strides)
        if len(self._mapped) < _MOST_MAPPED:
            self._mapped[number] = rows
        return rows

    def _read_from(self, number: int, rows: Positions) -> Array:
        if not self.files[number].remote:
            return self._rows_of(number)[rows]
        offset, _, dtype = self._layouts[number]
        starts = (offset + rows * (self.stride * dtype.itemsize)).tolist()
        parts = self.files[number].read_ranges((start, self.length * dtype.itemsize) for start in starts)
        return np.frombuffer(b"".join(parts), dtype).reshape(len(rows), self.length)

    def read(self, indices: Positions) -> Sequence[Column]:
        result = workspace.allocate((len(indices), self.length), np.dtype(np.int64))
        owners = np.searchsorted(self._starts, indices, side="right") - 1
        for number in np.unique(owners).tolist():
            own = np.flatnonzero(owners == number)
            places = slice(None) if len(own) == len(indices) else own
            result[places] = self._read_from(number, indices[own] - self._starts[number])
        return [result]

    def specs(self) -> Sequence[Spec]:
        return [Spec((self.length,), np.dtype(np.int64))]

    def identity(self) -> str:
        return identity(self.files)

    def locate(self, index: int) -> str:
        number = int(np.searchsorted(self._starts, index, side="right")) - 1
        first = (index - int(self._starts[number])) * self.stride
        return f"tokens {first} to {first + self.length - 1} of {self.files[number]}"

    def __repr__(self) -> str:
        types = "/".join(sorted({layout.dtype.name for layout in self._layouts}))
        return f"Tokens({types}, length={self.length}, stride={self.stride})"
